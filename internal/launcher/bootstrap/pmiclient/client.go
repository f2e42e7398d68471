// Package pmiclient joins a job that a PMI-1 process manager started, such as
// srun --mpi=pmi2 or MPICH's Hydra. It owns the PMI_FD socket, and the watchdog
// process that speaks for the rank when it ends. It leaves the wire format to
// package pmi, and never connects to another rank.
package pmiclient

import (
	"errors"
	"fmt"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/gompi/gompi/internal/launcher/bootstrap/exchange"
	"github.com/gompi/gompi/internal/launcher/frame"
	"github.com/gompi/gompi/internal/launcher/pmi"
)

// pmiExchange implements exchange.Store on the process manager's key-value
// store.
type pmiExchange struct {
	conn       *os.File
	client     *pmi.Client
	rank, size int
	watchdog   atomic.Pointer[func()] // stops the latest

	calling   sync.Mutex // held while a request is under way
	finalized bool       // the launcher has been told
}

// deferFinalize is set by FinalizeAtExit.
var deferFinalize atomic.Bool

// FinalizeAtExit lets this process join again after a client's Finalize. PMI's own finalize
// closes the connection for good, so from now on it is sent only once the process has ended.
func FinalizeAtExit() { deferFinalize.Store(true) }

// Joiner returns a function that joins the job that PMI_FD, PMI_RANK and PMI_SIZE describe.
// Only its first call reads them.
func Joiner(getenv func(string) string) func() (*exchange.Client, error) {
	var e *pmiExchange
	return func() (_ *exchange.Client, err error) {
		if e == nil {
			if e, err = connect(getenv); err != nil {
				return nil, err
			}
		}
		c, err := e.join()
		if err != nil {
			return nil, fmt.Errorf("rank %d cannot join the job: %w", e.rank, err)
		}
		return c, nil
	}
}

func connect(getenv func(string) string) (*pmiExchange, error) {
	rank, size, err := exchange.ReadRankAndSize(getenv, "PMI_RANK", "PMI_SIZE")
	if err != nil {
		return nil, fmt.Errorf("PMI_FD is set, but %w", err)
	}
	fd, err := exchange.ReadNumber(getenv, "PMI_FD", 0, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	if _, err := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_TYPE); err != nil {
		return nil, fmt.Errorf("PMI_FD=%d is not an open socket (%w): a wrapper between the launcher and this program must pass it on", fd, err)
	}
	syscall.CloseOnExec(fd)
	return &pmiExchange{conn: os.NewFile(uintptr(fd), "PMI_FD"), rank: rank, size: size}, nil
}

func (e *pmiExchange) join() (c *exchange.Client, err error) {
	switch {
	case e.finalized:
		return nil, errors.New("it has left, and PMI lets a process connect only once: " +
			"open a session before Finalize or the end of Main, or start the job with gompirun")
	case e.client == nil:
		if e.client, err = pmi.Connect(e.conn); err != nil {
			return nil, err
		}
	}
	e.stopWatchdog()
	if e.size > 1 {
		e.abortAtExit()
	}
	placed, err := e.client.Nodes(e.size)
	if err != nil {
		return nil, err
	}
	if c, err = exchange.Join(e, e.rank, e.size, placed); err == nil {
		c.Job().App = e.client.App
	}
	return c, err
}

// keyOf returns the key under which a rank's value is stored. PMI's keys belong to the whole job.
func keyOf(rank int, key string) string { return fmt.Sprintf("%s-%d", key, rank) }

func (e *pmiExchange) Put(key string, value []byte) error {
	e.calling.Lock()
	defer e.calling.Unlock()
	return e.client.Put(keyOf(e.rank, key), value)
}

func (e *pmiExchange) Barrier() error {
	e.calling.Lock()
	defer e.calling.Unlock()
	return e.client.Barrier()
}

func (e *pmiExchange) Get(rank int, key string) ([]byte, error) {
	e.calling.Lock()
	defer e.calling.Unlock()
	return e.client.Get(keyOf(rank, key), frame.MaxSize)
}

func (e *pmiExchange) Abort(code int, _ string) {
	e.stopWatchdog()
	// mpiexec drops the output that it has not read when it hears of an abort.
	// A round trip first lets it read the cause.
	if e.calling.TryLock() {
		_ = e.client.Ping()
	}
	_ = e.client.Abort(code) // a launcher that is gone has ended the job
}

func (e *pmiExchange) Finalize() error {
	e.calling.Lock()
	defer e.calling.Unlock()
	e.stopWatchdog()
	if deferFinalize.Load() && e.startWatchdog(finalizeScript, pmi.FinalizeRequest) {
		return nil
	}
	e.finalized = true
	defer e.conn.Close()
	return e.client.Finalize()
}
