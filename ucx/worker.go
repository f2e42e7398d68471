package ucx

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/bootstrap/inprocess"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// Worker is a message engine with its lanes. One is enough for a process, which may be an MPI rank besides.
type Worker struct {
	engine   *worker.Worker
	settings setting.Settings
	address  *worker.Address
	// missing says why this worker lacks each lane that it does.
	missing []string
	ctx     context.Context // ends at Close
	cancel  context.CancelCauseFunc
	close   func() error

	// The engine's lock guards these. Nothing is added once ctx has ended.
	listeners   map[*Listener]bool
	endpoints   map[int]*Endpoint // by the engine's index
	regions     map[Key]*Region
	lastContext uint64
}

// NewWorker opens the lanes under the GOMPI_ settings in the environment. Those over sockets listen on every
// interface that GOMPI_IFACE allows, and admit only the peers of this worker's endpoints.
func NewWorker() (*Worker, error) {
	settings, err := setting.Read(os.Getenv)
	if err != nil {
		return nil, fmt.Errorf("ucx: %w", err)
	}
	w := &Worker{settings: settings, listeners: map[*Listener]bool{}, endpoints: map[int]*Endpoint{}, regions: map[Key]*Region{}}
	boot := inprocess.Clients(1, 1)[0]
	boot.Job().InProcess, boot.Job().Standalone = nil, true
	if w.engine, w.missing, err = start(boot, &w.settings); err != nil {
		return nil, fmt.Errorf("ucx: %w", err)
	}
	if w.address, err = w.engine.Address(); err != nil {
		return nil, errors.Join(fmt.Errorf("ucx: %w", err), w.engine.Close())
	}
	w.ctx, w.cancel = context.WithCancelCause(context.Background())
	w.close = sync.OnceValue(w.shutDown)
	w.engine.Do(func() {
		w.engine.OnLost = func(peer int, cause error) { w.endpoints[peer].lost = cause }
	})
	return w, nil
}

// Close closes the worker's listeners, endpoints and regions, and then its lanes. Its error includes
// those of the endpoints that were still connected.
func (w *Worker) Close() error {
	if w == nil || w.engine == nil {
		return errUnmade
	}
	return w.close()
}

func (w *Worker) shutDown() error {
	var listeners []*Listener
	var endpoints []*Endpoint
	var connected []bool
	w.engine.Do(func() {
		w.cancel(ErrClosed)
		listeners, endpoints = slices.Collect(maps.Keys(w.listeners)), slices.Collect(maps.Values(w.endpoints))
		for _, e := range endpoints {
			connected = append(connected, w.engine.Failure(e.peer) == nil)
		}
		clear(w.regions)
	})
	for _, l := range listeners {
		l.Close()
	}
	failures := make([]error, len(endpoints))
	var closing sync.WaitGroup
	for i, e := range endpoints {
		closing.Go(func() {
			if err := e.Close(); connected[i] {
				failures[i] = err
			}
		})
	}
	closing.Wait()
	return errors.Join(append(failures, w.engine.Close())...)
}

// ifOpen runs f under the engine's lock, unless the worker has been closed.
func (w *Worker) ifOpen(f func()) (err error) {
	if w == nil || w.engine == nil {
		return errUnmade
	}
	w.engine.Do(func() {
		if err = context.Cause(w.ctx); err == nil {
			f()
		}
	})
	return err
}
