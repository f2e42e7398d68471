// Package worker is a rank's message engine, after UCX's worker. It matches
// messages, runs the eager and rendezvous protocols over the lanes, bounds
// unexpected data by credit, and makes progress.
//
// It has two halves. [Engine] is the protocol: a state machine that takes no lock,
// starts no goroutine and never blocks, so a simulator can drive it. [Worker] adds
// the lock, the wait loop and the offload worker. The lock stays in this package:
// other layers reach the Engine inside [Worker.Do], a [Task] or a hook.
//
// The package knows no lane by name, nothing of groups or collectives, and no Go
// types. Nothing that may take long runs under its lock: see [Worker.Unlocked].
package worker

import (
	"cmp"
	"errors"
	"sync/atomic"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/base/freelist"
	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// Worker is the engine of one rank, made safe for concurrent use. Its own methods
// take the lock unless they say otherwise. Those of the Engine need it held.
type Worker struct {
	mutex
	Engine
	waiting  waitState
	pace     pace
	adaptive adaptiveSpin
	offload  offloadState
	blocking freelist.List[*blockingCall]
	// handles[:handlesLeft] have not been given out yet.
	handles     *[requestsPerBatch]Request
	handlesLeft uint
	headers     atomic.Pointer[headerBatch]
}

// Open makes a rank's lanes, exchanges their addresses with the other ranks in one
// fence, and starts a worker on them. Importing package ucx, which owns the lanes, sets it.
var Open func(boot bootstrap.Client, settings *setting.Settings) (*Worker, error)

// Config is what a worker is made of.
type Config struct {
	Job *bootstrap.Job
	// Lanes have not been started yet. There are at most seven.
	Lanes    []lane.Lane
	Selector Selector
	// Address returns the address of a peer of the job on the lane with the given index.
	Address func(lane, peer int) []byte
	// UnexpectedLimit bounds the memory of messages that no receive has matched.
	UnexpectedLimit int
	Wait            setting.Wait
	// NoOffload leaves out the offload worker, so that nothing moves between calls
	// and a wait that outlasts its polling never ends. It is for simulators.
	NoOffload bool
}

// New starts the lanes, and a worker on them.
func New(config Config) (*Worker, error) {
	w := new(Worker)
	w.pace, w.signal = newPace(config.Job, config.Wait), make(chan struct{}, 1)
	w.init(w, &config)
	w.adaptive.init(w.shared, config.Job.Rank)
	if err := w.start(&config); err != nil {
		w.offload.stop()
		return nil, err
	}
	return w, nil
}

func (w *Worker) start(config *Config) error {
	w.lock()
	defer w.release()
	if !config.NoOffload {
		if err := w.startOffload(); err != nil {
			return err
		}
	}
	for i, l := range config.Lanes {
		address := func(peer int) []byte {
			if w.IsExternal(peer) {
				return cmp.Or(w.External(peer), &Address{}).Lanes[l.Name()]
			}
			return config.Address(i, peer)
		}
		if err := l.Start(address, (*sink)(&w.Engine)); err != nil {
			w.lanes = nil
			return err
		}
	}
	return nil
}

// Close ends whatever is pending with an error and closes the lanes. Data that has
// not left yet is lost, so all ranks must first agree that they are done.
func (w *Worker) Close() (err error) {
	w.Do(func() {
		w.Halt(errs.Finalized)
		for w.step(allLanes) {
		}
	})
	w.offload.stop()
	w.Do(func() {
		w.disarm()
		err = w.closeDevices()
		for _, l := range w.lanes {
			err = errors.Join(err, l.Close())
		}
		w.lanes = nil
	})
	return err
}

// Do runs f under the lock. F must be short, but it may call Await, Until and
// Unlocked, which release the lock meanwhile.
func (w *Worker) Do(f func()) {
	w.lock()
	f()
	w.unlock()
}

// Unlocked runs f without the lock, which the caller holds. It is for a user's
// function, a wait for a device and the like, inside Do or Task.Advance. Other
// goroutines may advance every Task meanwhile, the calling one too.
func (w *Worker) Unlocked(f func()) {
	w.waiting.away++
	if len(w.waiting.parked) > 0 && !w.waiting.attended() {
		w.Wake()
	}
	w.unlock()
	f()
	w.lock()
	w.waiting.away--
}
