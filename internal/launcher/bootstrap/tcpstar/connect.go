// Package tcpstar joins a job that has no launcher, from the variables of
// PyTorch's env:// rendezvous: RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT.
// Every rank keeps one authenticated TCP connection to rank 0, which gives the
// star topology of the name.
//
// The package owns those connections and rank 0's listener. They carry only
// fences, aborts and Finalize, never MPI messages.
package tcpstar

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/auth"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/launcher/bootstrap/exchange"
	"github.com/gompi/gompi/internal/launcher/frame"
	"github.com/gompi/gompi/internal/launcher/resume"
)

// SecretVariable holds the secret that the ranks prove to each other.
const SecretVariable = "GOMPI_SECRET"

const (
	// authPurpose goes into the HMAC of the handshake.
	authPurpose    = "meeting"
	handshakeLimit = 20 * time.Second
	// maxDenials is how many refused handshakes make a rank report a wrong secret.
	// One is not enough, since rank 0 may have hit resume.MaxStrangers.
	maxDenials = 5
)

// Config describes this rank and where rank 0 listens.
type Config struct {
	rank, size int
	host, port string
	key        [32]byte
	timeout    time.Duration
	encrypt    bool
	outage     time.Duration // the longest that is survived
	// exit stops this process once the job has failed.
	exit func(code int, cause string)
}

// ReadConfig reads a Config from the environment.
func ReadConfig(getenv func(string) string) (*Config, error) {
	rank, size, placeErr := exchange.ReadRankAndSize(getenv, "RANK", "WORLD_SIZE")
	port, portErr := exchange.ReadNumber(getenv, "MASTER_PORT", 1, 65535)
	host := strings.Trim(getenv("MASTER_ADDR"), "[] ")
	var hostErr error
	if host == "" {
		hostErr = errors.New("MASTER_ADDR is not set")
	}
	for _, err := range []error{placeErr, hostErr, portErr} {
		if err != nil {
			return nil, fmt.Errorf("cannot find the other ranks without a launcher: %w", err)
		}
	}
	settings, err := setting.Read(getenv)
	if err != nil {
		return nil, err
	}
	return &Config{
		rank: rank, size: size, host: host, port: strconv.Itoa(port),
		key:     sha256.Sum256([]byte(getenv(SecretVariable))),
		timeout: settings.JoinTimeout, encrypt: settings.Encrypt, outage: settings.FailureTimeout,
		exit: func(code int, cause string) {
			fmt.Fprintf(os.Stderr, "gompi: rank %d ends: %s\n", rank, cause)
			os.Exit(code)
		},
	}, nil
}

// Join returns once all ranks have connected to rank 0. From then on, the abort
// or death of another rank ends this process.
func (cfg *Config) Join() (*exchange.Client, error) {
	ctx, cancel := context.WithTimeout(context.Background(), cfg.timeout)
	defer cancel()
	e := newExchange(cfg.rank, cfg.size, cfg.outage)
	connect := cfg.dial
	if cfg.rank == 0 {
		connect = cfg.acceptRanks
	}
	var c *exchange.Client
	err := connect(ctx, e)
	if err == nil {
		c, err = exchange.NewClient(e, cfg.rank, cfg.size, nil, cfg.key[:])
	}
	if err != nil {
		e.Abort(1, err.Error())
		return nil, fmt.Errorf("rank %d cannot join the job: %w", cfg.rank, err)
	}
	go func() {
		<-e.closed
		if e.remoteAbort != nil {
			cfg.exit(e.remoteAbort.Code, e.remoteAbort.Text)
		}
	}()
	return c, nil
}

func (cfg *Config) party() *resume.Party {
	return &resume.Party{Secret: &cfg.key, Purpose: authPurpose, Self: cfg.rank, Encrypt: cfg.encrypt, Timeout: cfg.outage}
}

// dial connects to rank 0, which may not have started yet.
func (cfg *Config) dial(ctx context.Context, e *tcpExchange) error {
	address := net.JoinHostPort(cfg.host, cfg.port)
	var cause error
	denials := 0
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		conn, err := cfg.handshake(ctx, address)
		if err == nil {
			e.attach(0, cfg.host, conn)
			return nil
		}
		if errors.Is(err, resume.ErrEncryption) {
			return fmt.Errorf("cannot talk to rank 0: %w", err)
		}
		if errors.Is(err, auth.ErrDenied) {
			denials++
			if denials == maxDenials {
				return fmt.Errorf("%s is not rank 0 of a job with this %s: %w", address, SecretVariable, err)
			}
		}
		if cause == nil || !errors.Is(err, context.DeadlineExceeded) {
			cause = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("rank 0 did not answer at %s within %v (GOMPI_JOIN_TIMEOUT): %w", address, cfg.timeout, cause)
		case <-time.After(pause):
		}
	}
}

// handshake dials rank 0 once, authenticates, and sends this rank's host name
// and WORLD_SIZE.
func (cfg *Config) handshake(ctx context.Context, address string) (*resume.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeLimit)
	defer cancel()
	conn, err := cfg.party().Connect(ctx, []string{address}, 0)
	if err != nil {
		return nil, err
	}
	err = frame.Write(conn, &bootstrap.Message{Kind: bootstrap.KindWelcome, Text: exchange.HostName(), Code: cfg.size})
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// rankConn is an authenticated connection, and what the rank says about itself.
type rankConn struct {
	conn       *resume.Conn
	rank, size int
	host       string
}

// acceptRanks waits until every other rank has connected. The port then stays open only for
// connections that resume.
func (cfg *Config) acceptRanks(ctx context.Context, e *tcpExchange) error {
	if cfg.size == 1 {
		return nil
	}
	// MASTER_ADDR may be a service's address that no interface here has.
	host := ""
	if addr, _ := netip.ParseAddr(cfg.host); addr.IsLoopback() || strings.EqualFold(cfg.host, "localhost") {
		host = cfg.host
	}
	port, err := net.Listen("tcp", net.JoinHostPort(host, cfg.port))
	if err != nil {
		return fmt.Errorf("MASTER_PORT: %w", err)
	}
	warn := func(err error) {
		fmt.Fprintf(os.Stderr, "gompi: warning: rank 0 needs a connection from each of %d ranks: %v\n", cfg.size-1, err)
	}
	listener := cfg.party().Listen([]net.Listener{port}, cfg.size, warn)
	defer listener.Complete()
	e.mu.Lock()
	e.listener = listener
	e.mu.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conns := make(chan rankConn)
	for joined := 1; joined < cfg.size; {
		select {
		case a := <-listener.Arrivals:
			go readWelcome(ctx, a, conns)
		case rc := <-conns:
			if err := cfg.check(rc, e); err != nil {
				_ = frame.Write(rc.conn, &bootstrap.Message{Kind: bootstrap.KindAbort, Code: 1, Text: err.Error()}) // best effort: that rank also fails on the close
				rc.conn.Shutdown(abortLimit)
				return err
			}
			e.attach(rc.rank, rc.host, rc.conn)
			joined++
		case <-e.closed:
			return e.closeReason()
		case <-ctx.Done():
			return fmt.Errorf("not every rank came within %v (GOMPI_JOIN_TIMEOUT); missing: %s", cfg.timeout, e.missing())
		}
	}
	return nil
}

func (cfg *Config) check(rc rankConn, e *tcpExchange) error {
	switch {
	case rc.size != cfg.size:
		return fmt.Errorf("WORLD_SIZE is %d for rank 0 but %d for rank %d on %s", cfg.size, rc.size, rc.rank, rc.host)
	case rc.rank < 1 || rc.rank >= cfg.size:
		return fmt.Errorf("a process on %s has RANK=%d in a job of %d", rc.host, rc.rank, cfg.size)
	case e.links[rc.rank] != nil:
		return fmt.Errorf("two processes have RANK=%d, on %s and %s", rc.rank, e.links[rc.rank].host, rc.host)
	}
	return nil
}

// readWelcome sends conns a new connection, once its rank has described itself.
func readWelcome(ctx context.Context, a resume.Arrival, conns chan<- rankConn) {
	keep := context.AfterFunc(ctx, func() { a.Close() })
	hello, err := frame.Read[bootstrap.Message](a.Conn)
	if keep() && err == nil {
		select {
		case conns <- rankConn{conn: a.Conn, rank: a.Peer, size: hello.Code, host: hello.Text}:
			return
		case <-ctx.Done():
		}
	}
	a.Close()
}
