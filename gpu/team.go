package gpu

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/gompi/gompi/gpu/internal/proxy"
	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/mpi/onstream"
	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/shmem"
)

// Team lets kernels communicate by themselves, as in NVSHMEM. Its PEs allocate an Array together,
// and their kernels then put, get, add, signal and wait on it by the header gompi_shmem.cuh.
//
// A team fails if a PE dies, if its communicator is revoked, or if a kernel goes outside an array.
// The calls of all its kernels then return false, and Err returns the cause.
type Team struct {
	team   *shmem.Team
	dev    *Device
	pinned *Pinned[byte]
	queue  *proxy.Queue
	state  *Buffer[proxy.Team]
	// The kernels for the calls that the host enqueues.
	module               *Module
	submit, update, wait *Kernel

	stopWatching  func()
	stop, stopped chan struct{}
	freed         atomic.Bool
	// usesQueue is set once an array has a PE that the device cannot address.
	usesQueue atomic.Bool
	failure   atomic.Pointer[error]

	mu     sync.Mutex
	arrays []target // by id; nil once freed
}

// A target is an Array of any type, as the proxy sees it.
type target interface {
	start(proxy.Command) error
	Free() error
}

// NewTeam makes a team of the ranks of c, each with its device. It is collective.
func NewTeam(c *mpi.Comm, d *Device) (*Team, error) {
	team, err := shmem.NewTeam(c)
	if err != nil {
		return nil, fail("NewTeam", err)
	}
	t, own := &Team{team: team, dev: d}, coreOf(team.Comm())
	if err := onstream.Agree(own, "NewTeam", t.open()); err != nil {
		return nil, fail("NewTeam", errors.Join(err, t.release()))
	}
	w := own.Job.Worker
	w.Do(func() { t.stopWatching = w.AtRevoke(coreOf(c).Context, own.RevokeLocked) })
	t.stop, t.stopped = make(chan struct{}), make(chan struct{})
	go t.serve()
	return t, nil
}

func (t *Team) open() (err error) {
	if t.pinned, err = AllocPinned[byte](t.dev, proxy.QueueSize); err != nil {
		return err
	}
	// The proxy's streams are made now, since the driver may hold that up while a kernel waits.
	w := coreOf(t.team.Comm()).Job.Worker
	w.Do(func() { _, err = w.Devices().Stream(t.dev.dev, datatype.Device) })
	if err != nil {
		return err
	}
	t.queue = proxy.QueueIn(t.pinned.Slice())
	if t.state, err = Alloc[proxy.Team](t.dev, 1); err != nil {
		return err
	}
	if t.module, err = Load(t.dev, proxy.PTX); err != nil {
		return err
	}
	for name, k := range map[string]**Kernel{"submit": &t.submit, "update": &t.update, "wait": &t.wait} {
		if *k, err = t.module.kernel(name); err != nil {
			return err
		}
	}
	return Copy(t.state.DeviceSlice(), []proxy.Team{{Queue: uint64(uintptr(unsafe.Pointer(t.queue)))}})
}

func (t *Team) release() error {
	return errors.Join(t.module.Close(), t.state.Free(), t.pinned.Free(), t.team.Free())
}

// serve is the proxy: it carries out the kernels' commands by the calls of package shmem, and ends
// their waits when the team fails. Where no PE is on another node, commands are rare and it polls slowly.
func (t *Team) serve() {
	defer close(t.stopped)
	var pace onstream.Pace
	var commands []proxy.Command
	for comm := coreOf(t.team.Comm()); t.failure.Load() == nil; {
		var err error
		if commands = t.queue.Pending(commands[:0]); len(commands) > 0 {
			err = t.carryOut(commands)
			pace.Reset()
		}
		if !t.usesQueue.Load() {
			time.Sleep(time.Millisecond)
		}
		if pace.Pause() {
			err = cmp.Or(err, onstream.Fault(comm))
		}
		select {
		case <-t.stop:
			err = cmp.Or(err, errTeamFreed)
		default:
		}
		if err != nil {
			t.fail(err)
		}
	}
}

var errTeamFreed = errs.New(errs.Comm, "the team is nil or has been freed")

// carryOut starts the commands together, and completes them. Each comes from another thread, since
// a thread waits for its command, so they have no order among them.
func (t *Team) carryOut(commands []proxy.Command) error {
	// Quiet follows a failure too: the kernels then go on, and no get may still write their buffers.
	if err := cmp.Or(t.startAll(commands), t.team.Quiet()); err != nil {
		return err
	}
	t.queue.Done.Add(uint64(len(commands)))
	return nil
}

func (t *Team) startAll(commands []proxy.Command) error {
	for _, c := range commands {
		var array target
		t.mu.Lock()
		if int(c.Array) < len(t.arrays) {
			array = t.arrays[c.Array]
		}
		t.mu.Unlock()
		if array == nil {
			return errs.New(errs.Arg, "a kernel uses an array that has been freed")
		}
		if err := array.start(c); err != nil {
			return err
		}
	}
	return nil
}

// fail ends the waits of this PE's kernels and, by a revocation, those of the others.
func (t *Team) fail(cause error) {
	t.failure.Store(&cause)
	t.queue.Failed.Store(1)
	if !errors.Is(cause, errTeamFreed) {
		_ = coreOf(t.team.Comm()).RevokeFor(cause) // it returns cause
	}
}

func (t *Team) usable() error {
	if t == nil || t.team == nil {
		return errTeamFreed
	}
	if cause := t.failure.Load(); cause != nil {
		return *cause
	}
	return nil
}

// Err returns why the team has failed, or nil. Check it after the kernels that use the team have ended.
func (t *Team) Err() error { return fail("Err", t.usable()) }

// Shmem returns the team for the host's own calls, such as Barrier. Its PEs are the same.
// [Team.Free] frees it.
func (t *Team) Shmem() *shmem.Team {
	if t == nil {
		return nil
	}
	return t.team
}

// Free ends the waits of the team's kernels, and frees the team and its arrays. It is collective.
func (t *Team) Free() (err error) {
	if t == nil || t.team == nil || t.freed.Swap(true) {
		return nil
	}
	close(t.stop)
	<-t.stopped
	coreOf(t.team.Comm()).Job.Worker.Do(t.stopWatching)
	t.mu.Lock()
	arrays := append([]target(nil), t.arrays...)
	t.mu.Unlock()
	for _, array := range arrays {
		if array != nil {
			err = errors.Join(err, array.Free())
		}
	}
	return errors.Join(err, fail("Free", t.release()))
}
