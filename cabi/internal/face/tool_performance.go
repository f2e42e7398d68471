package face

import (
	"slices"

	"github.com/gompi/gompi/internal/mpi/core"
)

// A counter is a performance variable. Its values are MPI_UNSIGNED_LONG_LONG. A level is continuous
// and read-only, and the others count only while their handle is started.
type counter struct {
	name, description string
	class             int
	read              func(*core.Counters) []uint64
}

func (c *counter) isLevel() bool { return c.class == mpiTPvarClassLevel }

func scalarCounter(name, description string, class int, read func(*core.Counters) uint64) counter {
	return counter{name, description, class, func(c *core.Counters) []uint64 { return []uint64{read(c)} }}
}

func laneCounter(lane string) counter {
	return scalarCounter("bytes_sent_by_"+lane, "bytes that the "+lane+" lane has carried from this rank", mpiTPvarClassAggregate, func(c *core.Counters) uint64 { return c.BytesBy[lane] })
}

// allCounters lists first those that always exist, then one that needs the job's size, and last
// those of a profiled job. The list that the program sees grows along it.
var allCounters = []counter{
	scalarCounter("messages_sent", "messages sent, those of collectives included", mpiTPvarClassCounter, func(c *core.Counters) uint64 { return c.Messages }),
	scalarCounter("bytes_sent", "the bytes of those messages", mpiTPvarClassAggregate, func(c *core.Counters) uint64 { return c.Bytes }),
	laneCounter("shm"), laneCounter("tcp"), laneCounter("rdma"), laneCounter("verbs"), laneCounter("cuda"),
	scalarCounter("retransmissions", "TCP segments sent again", mpiTPvarClassCounter, func(c *core.Counters) uint64 { return c.Retransmissions }),
	scalarCounter("reconnections", "connections that were made again", mpiTPvarClassCounter, func(c *core.Counters) uint64 { return c.Reconnections }),
	scalarCounter("posted_receives", "receives that wait for a message", mpiTPvarClassLevel, func(c *core.Counters) uint64 { return c.Posted }),
	scalarCounter("unexpected_messages", "messages that wait for a receive", mpiTPvarClassLevel, func(c *core.Counters) uint64 { return c.Unexpected }),
	scalarCounter("unexpected_bytes", "the memory that holds those messages", mpiTPvarClassLevel, func(c *core.Counters) uint64 { return c.UnexpectedBytes }),

	{"bytes_sent_to", "bytes_sent for each rank of the world", mpiTPvarClassAggregate, func(c *core.Counters) []uint64 { return c.BytesTo }},

	scalarCounter("calls", "calls that the profile has counted", mpiTPvarClassCounter, func(c *core.Counters) uint64 { return c.Calls }),
	scalarCounter("call_bytes", "the bytes of those calls", mpiTPvarClassAggregate, func(c *core.Counters) uint64 { return c.CallBytes }),
	scalarCounter("waiting_time", "nanoseconds in blocking calls", mpiTPvarClassTimer, func(c *core.Counters) uint64 { return uint64(c.Waiting) }),
	scalarCounter("polling_time", "nanoseconds in loops of tests and probes", mpiTPvarClassTimer, func(c *core.Counters) uint64 { return uint64(c.Polling) }),
}

const profileCounters = 4

// counters returns the performance variables so far. It needs l.tools.mu.
func (l *Library) counters() []counter {
	n := len(allCounters) - profileCounters - 1
	if l.phase.Load() == running {
		n += 1 + profileCounters*boolToInt(l.job.Info.Profile)
	}
	l.tools.counters = max(l.tools.counters, n)
	return allCounters[:l.tools.counters]
}

// sample returns a counter's values since the rank has joined. After it has left, they stay as they were.
func (l *Library) sample(c *counter) []uint64 {
	if l.phase.Load() == uninitialized {
		return c.read(new(core.Counters))
	}
	return c.read(new(l.job.Counters()))
}

// A counterSession is an MPI_T_pvar_session.
type counterSession struct{ handles []handle }

// A counterHandle is an MPI_T_pvar_handle.
type counterHandle struct {
	*counter
	session *counterSession
	started bool
	// values is what it has counted up to the sample last.
	values, last []uint64
}

// update brings a handle's values up to now.
func (l *Library) update(h *counterHandle) {
	now := l.sample(h.counter)
	for i, v := range now {
		switch {
		case h.isLevel():
			h.values[i] = v
		case h.started && v >= h.last[i]:
			h.values[i] += v - h.last[i]
		case h.started: // the rank has joined anew
			h.values[i] += v
		}
	}
	h.last = now
}

//mpi:bind T_pvar_get_index
func (l *Library) counterIndex(name string, class int) (index int, err error) {
	err = l.withTools(func() (err error) {
		index, err = indexOfName(l.counters(), name, func(c counter) bool { return c.name == name && c.class == class })
		return err
	})
	return index, err
}

func (l *Library) counterAt(index int) (*counter, error) {
	if err := checkToolIndex("performance variables", index, len(l.counters())); err != nil {
		return nil, err
	}
	return &allCounters[index], nil
}

//mpi:bind T_pvar_get_info
func (l *Library) counterInfo(index int, name address, nameLength, verbosity, class ints, dtype, enum optionalHandle, description address, descriptionLength, bind, readOnly, continuous, atomic ints) error {
	return l.withTools(func() error {
		c, err := l.counterAt(index)
		if err != nil {
			return err
		}
		putText(name, nameLength, c.name)
		putText(description, descriptionLength, c.description)
		verbosity.putOptional(mpiTVerbosityUserBasic)
		class.putOptional(c.class)
		dtype.put(mpiUnsignedLongLong)
		enum.put(mpiTEnumNull)
		bind.putOptional(mpiTBindNoObject)
		readOnly.putOptional(boolToInt(c.isLevel()))
		continuous.putOptional(boolToInt(c.isLevel()))
		atomic.putOptional(boolToInt(!c.isLevel()))
		return nil
	})
}

//mpi:bind T_pvar_session_create
func (l *Library) counterSessionCreate() (h handle, err error) {
	err = l.withTools(func() error {
		h = l.tools.objects.add(&toolObject{session: new(counterSession)})
		return nil
	})
	return h, err
}

func (l *Library) withCounterSession(h handle, f func(*counterSession) error) error {
	return l.withTools(func() error {
		if s := l.toolObject(h).session; s != nil {
			return f(s)
		}
		return fail(mpiTErrInvalidSession, "it is not a session of MPI_T_pvar_session_create")
	})
}

//mpi:bind T_pvar_session_free
func (l *Library) counterSessionFree(h *handle) error {
	return l.withCounterSession(*h, func(s *counterSession) error {
		for _, each := range append(s.handles, *h) {
			l.tools.objects.remove(each)
		}
		*h = mpiTPvarSessionNull
		return nil
	})
}

//mpi:bind T_pvar_handle_alloc
func (l *Library) counterOpen(session handle, index int, _ address) (h handle, count int, err error) {
	err = l.withCounterSession(session, func(s *counterSession) error {
		c, err := l.counterAt(index)
		if err == nil {
			last := l.sample(c)
			count = len(last)
			h = l.tools.objects.add(&toolObject{counter: &counterHandle{counter: c, session: s, values: make([]uint64, count), last: last}})
			s.handles = append(s.handles, h)
		}
		return err
	})
	return h, count, err
}

// withCounter calls f with a handle whose values are up to date.
func (l *Library) withCounter(session, h handle, f func(*counterHandle) error) error {
	return l.withCounterSession(session, func(s *counterSession) error {
		c := l.toolObject(h).counter
		if c == nil || c.session != s {
			return fail(mpiTErrInvalidHandle, "it is not a handle of a performance variable in that session")
		}
		l.update(c)
		return f(c)
	})
}

//mpi:bind T_pvar_handle_free
func (l *Library) counterClose(session handle, h *handle) error {
	return l.withCounter(session, *h, func(c *counterHandle) error {
		c.session.handles = slices.DeleteFunc(c.session.handles, func(each handle) bool { return each == *h })
		l.tools.objects.remove(*h)
		*h = mpiTPvarHandleNull
		return nil
	})
}

// A counterChange is what a level refuses.
type counterChange uint8

const (
	startCounter counterChange = iota
	stopCounter
	resetCounter
)

func (h *counterHandle) change(how counterChange) error {
	switch {
	case h.isLevel() && how == resetCounter:
		return fail(mpiTErrPvarNoWrite, "%s is read-only", h.name)
	case h.isLevel():
		return fail(mpiTErrPvarNoStartstop, "%s is continuous", h.name)
	case how == resetCounter:
		clear(h.values)
	default:
		h.started = how == startCounter
	}
	return nil
}

//mpi:bind T_pvar_start(startCounter) T_pvar_stop(stopCounter) T_pvar_reset(resetCounter)
func (l *Library) counterChange(how counterChange, session, h handle) error {
	if h != mpiTPvarAllHandles {
		return l.withCounter(session, h, func(c *counterHandle) error { return c.change(how) })
	}
	return l.withCounterSession(session, func(s *counterSession) error {
		for _, each := range s.handles {
			c := l.toolObject(each).counter
			l.update(c)
			_ = c.change(how) // the standard passes over those that refuse
		}
		return nil
	})
}

//mpi:bind T_pvar_read(false) T_pvar_readreset(true)
func (l *Library) counterRead(reset bool, session, h handle, dst output) error {
	return l.withCounter(session, h, func(c *counterHandle) error {
		for i, v := range c.values {
			ints{address(dst), 8}.set(i, int(v))
		}
		if reset {
			return c.change(resetCounter)
		}
		return nil
	})
}

//mpi:bind T_pvar_write
func (l *Library) counterWrite(session, h handle, src output) error {
	return l.withCounter(session, h, func(c *counterHandle) error {
		if err := c.change(resetCounter); err != nil {
			return err
		}
		for i := range c.values {
			c.values[i] = uint64(ints{address(src), 8}.get(i))
		}
		return nil
	})
}
