// Package pmixclient joins a job that a PMIx server started, such as srun --mpi=pmix or Open
// MPI's mpirun. PMIx has no stable wire protocol, only a library, and a static program cannot load
// one. So each rank starts a helper, gompi-pmix, that makes the calls for it. The helper also aborts
// the job if the rank ends without Finalize.
//
// The package owns the helper's process and the messages to it. It loads no library.
package pmixclient

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gompi/gompi/internal/launcher/bootstrap/exchange"
	"github.com/gompi/gompi/internal/launcher/frame"
)

// NamespaceVariable is set by every PMIx server. Without it a process cannot join.
const NamespaceVariable = "PMIX_NAMESPACE"

// abortLimit is how long an aborting rank waits for the launcher to end it.
const abortLimit = 5 * time.Second

// store implements exchange.Store through the helper.
type store struct {
	helper *exec.Cmd
	conn   net.Conn

	calling sync.Mutex // held from a request to its reply
}

// Joiner returns a function that joins the job. Each call starts a helper, with the environment
// of now: joining hides the job from this process's children.
func Joiner() func() (*exchange.Client, error) {
	environ := append(os.Environ(), "GOMAXPROCS=1")
	var greeting *Greeting // the first: a client that connects again is not told everything
	// Open MPI's server may never answer the fence of a client that has connected again, so there is only one.
	var rejoin func(exchange.Store) (*exchange.Client, error)
	return func() (*exchange.Client, error) {
		s, latest, err := start(environ)
		if err != nil {
			return nil, fmt.Errorf("cannot join the job through PMIx: %w", err)
		}
		greeting = cmp.Or(greeting, latest)
		var c *exchange.Client
		if rejoin != nil {
			c, err = rejoin(s)
		} else if c, err = exchange.Join(s, greeting.Rank, greeting.Size, greeting.Nodes); err == nil {
			rejoin = c.KeepTree()
		}
		if err != nil {
			return nil, fmt.Errorf("rank %d cannot join the job through PMIx: %w", greeting.Rank, err)
		}
		c.Job().App = greeting.App
		return c, nil
	}
}

// findHelper looks on the PATH, beside the program, and beside the commands of the C library that it uses.
func findHelper() (string, error) {
	candidates := []string{HelperName}
	if self, err := os.Executable(); err == nil {
		candidates = append(candidates, filepath.Join(filepath.Dir(self), HelperName))
	}
	maps, _ := os.ReadFile("/proc/self/maps") // other systems have no C library of gompi
	for line := range strings.Lines(string(maps)) {
		if at := strings.IndexByte(line, '/'); at >= 0 && strings.Contains(line, "/libmpi_abi.so") {
			candidates = append(candidates, filepath.Join(filepath.Dir(line[at:]), "../bin", HelperName))
			break
		}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", errors.New(HelperName + " is not on the PATH: install it with gompi's other commands " +
		"(go install github.com/gompi/gompi/cmd/" + HelperName + "@latest), or use gompirun or srun --mpi=pmi2")
}

func start(environ []string) (*store, *Greeting, error) {
	path, err := findHelper()
	if err != nil {
		return nil, nil, err
	}
	conn, theirs, err := socketPair()
	if err != nil {
		return nil, nil, err
	}
	s := &store{conn: conn, helper: exec.Command(path, HelperFlag)}
	s.helper.Env, s.helper.Stderr, s.helper.ExtraFiles = environ, os.Stderr, []*os.File{theirs}
	err = s.helper.Start()
	theirs.Close()
	if err != nil {
		conn.Close()
		return nil, nil, err
	}
	greeting, err := frame.Read[Greeting](conn)
	switch {
	case err != nil:
		err = fmt.Errorf("%s has ended without a word: %w", path, err)
	case greeting.Version != Version:
		err = fmt.Errorf("version mismatch: %s speaks protocol %d and this program speaks %d", path, greeting.Version, Version)
	case greeting.Error != "":
		err = errors.New(greeting.Error)
	default:
		return s, greeting, nil
	}
	s.close()
	return nil, nil, err
}

func socketPair() (ours net.Conn, theirs *os.File, err error) {
	syscall.ForkLock.RLock() // no other child may inherit them, or it would hide this process's end
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	file, theirs := os.NewFile(uintptr(fds[0]), HelperName), os.NewFile(uintptr(fds[1]), "rank")
	defer file.Close()
	if ours, err = net.FileConn(file); err != nil {
		theirs.Close()
	}
	return ours, theirs, err
}

func (s *store) close() {
	s.conn.Close()
	_ = s.helper.Wait() // its replies have said what matters, and a C program may have reaped it
}

func (s *store) call(request *Request) ([]byte, error) {
	s.calling.Lock()
	defer s.calling.Unlock()
	var reply *Reply
	err := frame.Write(s.conn, request)
	if err == nil {
		reply, err = frame.Read[Reply](s.conn)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("lost %s: %w", HelperName, err)
	case reply.Error != "":
		return nil, errors.New(reply.Error)
	}
	return reply.Value, nil
}

func (s *store) Put(key string, value []byte) error {
	_, err := s.call(&Request{Call: Put, Key: key, Value: value})
	return err
}

func (s *store) Barrier() error {
	_, err := s.call(&Request{Call: Fence})
	return err
}

func (s *store) Get(rank int, key string) ([]byte, error) {
	return s.call(&Request{Call: Get, Rank: rank, Key: key})
}

// Abort waits for the launcher to have heard, so that it reports this code rather than a lost rank.
func (s *store) Abort(code int, cause string) {
	_ = s.conn.SetDeadline(time.Now().Add(abortLimit))
	if frame.Write(s.conn, &Request{Call: Abort, Code: code, Value: []byte(cause)}) == nil {
		_, _ = frame.Read[Reply](s.conn) // a launcher that is gone has ended the job
	}
}

func (s *store) Finalize() error {
	defer s.close()
	_, err := s.call(&Request{Call: Finalize})
	return err
}
