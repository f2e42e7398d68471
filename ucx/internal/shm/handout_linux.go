package shm

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/internal/launcher/auth"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
)

const (
	authPurpose = "shm"
	// connectPatience is how long a rank tries to reach a socket that is bound but
	// not listening.
	connectPatience = 30 * time.Second
	// maxHangUps is how often a rank starts over because the one that was handing
	// out the file has died.
	maxHangUps = 3
)

// obtainFile returns the node's memory file. The first rank to bind the abstract
// socket creates the file, and until stop is called passes it to whoever proves
// the job's secret.
func obtainFile(job *bootstrap.Job, name string, create func() (int, error)) (fd int, stop func(), err error) {
	address := &net.UnixAddr{Name: name, Net: "unix"}
	stop = func() {}
	hangUps := 0
	for deadline := time.Now().Add(connectPatience); ; time.Sleep(100 * time.Microsecond) {
		listener, err := net.ListenUnix("unix", address)
		if err == nil {
			if fd, err = create(); err != nil {
				return -1, stop, errors.Join(err, listener.Close())
			}
			return fd, handOut(job, listener, fd), nil
		}
		if !errors.Is(err, unix.EADDRINUSE) {
			return -1, stop, fmt.Errorf("connecting to the node's ranks: %w", err)
		}
		conn, err := net.DialUnix("unix", nil, address)
		if err == nil {
			if fd, err = receive(job, conn); err == nil || limits.Met(err) || hangUps == maxHangUps {
				return fd, stop, err
			}
			hangUps++
			continue
		}
		if !errors.Is(err, unix.ECONNREFUSED) && !errors.Is(err, unix.EAGAIN) || time.Now().After(deadline) {
			return -1, stop, fmt.Errorf("connecting to the node's ranks: %w", err)
		}
	}
}

func handOut(job *bootstrap.Job, listener *net.UnixListener, fd int) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		defer func() { _ = listener.Close() }() // turns the ranks still waiting away
		for {
			conn, err := listener.AcceptUnix()
			if limits.Met(err) {
				fmt.Fprintf(os.Stderr, "gompi: warning: rank %d cannot pass on the node's shared memory: %v\n", job.Rank, limits.Explain(err))
			}
			if err != nil {
				return
			}
			running.Go(func() {
				hangUp := func() { _ = conn.Close() }
				defer hangUp()
				defer context.AfterFunc(ctx, hangUp)()
				if _, err := auth.Accept(conn, &job.Secret, authPurpose, job.Node[job.Rank]); err == nil {
					_ = sendFile(conn, new(byte), fd) // the other rank reports a failure
				}
			})
		}
	})
	return func() {
		cancel()
		_ = listener.Close()
		running.Wait()
	}
}

func receive(job *bootstrap.Job, conn *net.UnixConn) (int, error) {
	defer func() { _ = conn.Close() }()
	if err := auth.Dial(conn, &job.Secret, authPurpose, job.Rank, job.Node[job.Rank]); err != nil {
		return -1, fmt.Errorf("connecting to the node's ranks: %w", err)
	}
	return receiveFile(conn, new(byte))
}
