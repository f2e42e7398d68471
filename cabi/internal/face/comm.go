package face

import (
	"errors"
	"sync/atomic"

	"github.com/gompi/gompi/internal/mpi/core"
)

// comm is an MPI_Comm.
type comm struct {
	object
	core *core.Comm
	// active is unset until its MPI_Comm_idup has been completed. Until then it has no context.
	active     bool
	sendBuffer bsendBuffer
	session    *session // that it derives from, or nil
	stream     *stream  // set by MPIX_Stream_comm_create
	// refs counts the handle, persistent requests and matched messages. The last two stay usable after MPI_Comm_free.
	refs atomic.Int32
	// scratch serves the send and the receive side of a collective. MPI lets only one thread at a time start those.
	scratch [2]partsScratch
}

// localComm is a parameter of a call that needs only a communicator's groups and topology. Like
// the calls on its error handler, name, hints and attributes, it works before MPI_Comm_idup has
// been completed: the standard does not require that, but mpi4py relies on it.
type localComm = comm

// release drops a reference, and frees the core's communicator with the last.
func (c *comm) release() {
	if c.refs.Add(-1) == 0 && c.active {
		_ = c.core.Free() // It fails only for predefined communicators, and the second time.
	}
}

func (l *Library) comm(h handle) (*comm, error) {
	c, err := l.localComm(h)
	if err == nil && !c.active {
		return nil, fail(mpiErrComm, "the MPI_Comm_idup that makes this communicator has not been completed")
	}
	return c, err
}

func (l *Library) localComm(h handle) (*localComm, error) {
	if l.phase.Load() != running {
		return nil, l.checkRunning()
	}
	switch h {
	case mpiCommWorld:
		return l.world, nil
	case mpiCommSelf:
		return l.self, nil
	}
	if c := l.comms.get(h); c != nil {
		return c, nil
	}
	return nil, fail(mpiErrComm, "the communicator is %s", describe(h))
}

func (l *Library) initComm(c *comm, handler *errhandler) {
	c.object = object{kind: kindComm, hints: hints{
		{"mpi_assert_no_any_tag", "false"}, {"mpi_assert_no_any_source", "false"}, {"mpi_assert_exact_length", "false"},
		{"mpi_assert_allow_overtaking", "false"}, {"mpi_assert_strict_persistent_collective_ordering", "false"},
	}}
	c.refs.Store(1)
	_ = l.setErrhandler(&c.object, handler) // It is predefined, or another communicator's.
}

// activate gives c its communicator of the core, which makes it usable.
func (l *Library) activate(c *comm, made *core.Comm) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c.core, c.active = made, true
	l.host.CacheComm(int64(c.handle), made.Rank(), made.Size())
}

func (l *Library) predefinedComm(h handle, made *core.Comm) *comm {
	c := new(comm)
	l.initComm(c, l.fatal())
	c.handle, c.name = h, predefinedName(h)
	l.activate(c, made)
	return c
}

// newChild returns a communicator that is not yet activated, with its parent's error handler.
func (l *Library) newChild(parent *comm, h hints) *comm {
	handler, _ := l.handlerOf(&parent.object)
	c := &comm{session: parent.session}
	l.initComm(c, handler)
	c.hints.update(h)
	c.handle = l.comms.add(c)
	return c
}

// childOf returns a function that takes the results of a constructor of the core, and returns
// the handle of a new child of parent, or MPI_COMM_NULL if this rank is not a member.
func (l *Library) childOf(parent *comm, h hints) func(*core.Comm, error) (handle, error) {
	return func(made *core.Comm, err error) (handle, error) {
		if made == nil || err != nil {
			return mpiCommNull, err
		}
		c := l.newChild(parent, h)
		l.activate(c, made)
		return c.handle, nil
	}
}

// destroyComm frees a communicator that has no attributes.
func (l *Library) destroyComm(c *comm) {
	l.closeReceives()
	l.mu.Lock()
	l.host.CacheComm(int64(c.handle), 0, 0)
	l.releaseHandler(c.handler)
	l.mu.Unlock()
	l.comms.remove(c.handle)
	if c.stream != nil {
		c.stream.comms.Add(-1)
	}
	c.release()
}

//mpi:bind Comm_free(false) Comm_disconnect(true)
func (l *Library) commFree(disconnect bool, h *handle) error {
	c, err := l.comm(*h)
	if err != nil {
		return err
	}
	if c == l.world || c == l.self {
		return fail(mpiErrComm, "cannot free %s", describe(*h))
	}
	if err := l.deleteAttributes(&c.object); err != nil {
		return err
	}
	_, _, err = c.sendBuffer.detach()
	if disconnect {
		err = errors.Join(err, l.barrier(c, form{call: "MPI_Comm_disconnect"}))
	}
	l.destroyComm(c)
	*h = mpiCommNull
	return err
}

// The core shows the name in its reports.
//
//mpi:bind Comm_set_name
func (l *Library) commSetName(c *localComm, name string) {
	l.setName(&c.object, name)
	if c.active {
		c.core.SetName(name)
	}
}

//mpi:bind Comm_rank
func (l *Library) commRank(c *localComm) int { return c.core.Rank() }

//mpi:bind Comm_size
func (l *Library) commSize(c *localComm) int { return c.core.Size() }

//mpi:bind Comm_test_inter
func (l *Library) commIsInter(c *localComm) bool { return c.core.Remote != nil }

func (c *comm) remote() (*core.Group, error) {
	if c.core.Remote == nil {
		return nil, fail(mpiErrComm, "it is not an inter-communicator")
	}
	return c.core.Remote, nil
}

//mpi:bind Comm_remote_size
func (l *Library) commRemoteSize(c *localComm) (int, error) {
	_, err := c.remote()
	return c.core.Peers(), err
}
