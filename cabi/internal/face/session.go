package face

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/gompi/gompi/internal/mpi/core"
)

// session is an MPI_Session. All sessions and the world model share the process's one rank: the
// first to start joins the job, and the last to end leaves it.
type session struct {
	object
	hold       *core.Session
	sendBuffer bsendBuffer
}

func (l *Library) session(h handle) (*session, error) {
	if s := l.sessions.get(h); s != nil {
		return s, nil
	}
	return nil, fail(mpiErrSession, "the session is %s", describe(h))
}

//mpi:bind Session_init
func (l *Library) sessionInit(h hints, e *errhandler) (handle, error) {
	s := &session{object: object{kind: kindSession, hints: hints{{"thread_level", threadLevelName(mpiThreadMultiple)}}}}
	s.hints.update(h)
	isLevel := func(level int) bool { return threadLevelName(level) == s.hints[0].value }
	if !slices.ContainsFunc([]int{mpiThreadSingle, mpiThreadFunneled, mpiThreadSerialized, mpiThreadMultiple}, isLevel) {
		return 0, fail(mpiErrInfoValue, "%q is not a level of thread support", s.hints[0].value)
	}
	err := l.setErrhandler(&s.object, e)
	if err != nil {
		return 0, err
	}
	l.joining.Lock()
	defer l.joining.Unlock()
	if s.hold, err = core.OpenSession(); err != nil {
		return 0, err
	}
	// Whatever its own level, a session may be used beside another on another thread.
	l.addHolder(s.hold.Job(), true)
	s.handle = l.sessions.add(s)
	return s.handle, nil
}

//mpi:bind Session_finalize
func (l *Library) sessionFinalize(h *handle) error {
	s, err := l.session(*h)
	if err != nil {
		return err
	}
	_, _, err = s.sendBuffer.detach()
	l.joining.Lock()
	defer l.joining.Unlock()
	if err = errors.Join(err, l.removeHolder(s.hold.Close)); err != nil {
		err = objectError{err, &s.object}
	}
	l.sessions.remove(s.handle)
	*h = mpiSessionNull
	l.mu.Lock()
	defer l.mu.Unlock()
	l.releaseHandler(s.handler)
	return err
}

// processSets are the sets that the standard requires.
var processSets = []string{"mpi://WORLD", "mpi://SELF"}

// processSet returns the communicator that has a set's members.
func (l *Library) processSet(name string) (*core.Comm, error) {
	switch {
	case strings.EqualFold(name, processSets[0]):
		return l.job.World, nil
	case strings.EqualFold(name, processSets[1]):
		return l.job.Self, nil
	}
	return nil, fail(mpiErrArg, "there is no process set %q, only %s", name, strings.Join(processSets, " and "))
}

//mpi:bind Session_get_num_psets
func (l *Library) processSetCount(*session, hints) int { return len(processSets) }

//mpi:bind Session_get_nth_pset
func (l *Library) processSetName(_ *session, _ hints, n int, capacity intRef, dst address) error {
	if n < 0 || n >= len(processSets) {
		return fail(mpiErrArg, "%d is not one of the %d process sets", n, len(processSets))
	}
	err := putValue(dst, processSets[n], capacity.load())
	capacity.store(len(processSets[n]) + 1)
	return err
}

//mpi:bind Session_get_pset_info
func (l *Library) processSetInfo(_ *session, name string) (handle, error) {
	set, err := l.processSet(name)
	if err != nil {
		return 0, err
	}
	return l.newInfo(hints{{"mpi_size", strconv.Itoa(set.Size())}}), nil
}

//mpi:bind Group_from_session_pset
func (l *Library) processSetGroup(s *session, name string) (handle, error) {
	set, err := l.processSet(name)
	if err != nil {
		return 0, err
	}
	return l.groupIn(s)(set.Group, nil)
}

// groupIn returns newGroup for a group that derives from s, which may be nil. Such a group passes
// its session on to other groups and to communicators, whose buffered sends use the session's buffer.
func (l *Library) groupIn(s *session) func(*group, error) (handle, error) {
	return func(g *group, err error) (handle, error) {
		if s != nil && err == nil && g.Size() > 0 {
			g = core.NewGroup(g.World()) // which no other handle has
			l.mu.Lock()
			l.sessionOfGroup[g] = s
			l.mu.Unlock()
		}
		return l.newGroup(g, err)
	}
}

// sessionOf returns nil for a group of the world model.
func (l *Library) sessionOf(g *group) *session {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.sessionOfGroup[g]
}

//mpi:bind Session_attach_buffer
func (l *Library) sessionAttachBuffer(s *session, base address, size int) error {
	return s.sendBuffer.attach(base, size)
}

//mpi:bind Session_detach_buffer
func (l *Library) sessionDetachBuffer(s *session) (address, int, error) { return s.sendBuffer.detach() }

//mpi:bind Session_flush_buffer Session_iflush_buffer
func (l *Library) sessionFlushBuffer(s *session, f form) error {
	return l.flush(&s.sendBuffer, l.self, f)
}
