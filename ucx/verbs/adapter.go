package verbs

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/base/freelist"
	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/ucx/verbs/internal/card"
	"github.com/gompi/gompi/ucx/verbs/internal/memwatch"
	"github.com/gompi/gompi/ucx/verbs/internal/regcache"
)

// adapter is the lane of one rank, a lane.Registrar.
type adapter struct {
	job            *bootstrap.Job
	failureTimeout time.Duration
	addresses      func(peer int) []byte
	sink           lane.Sink

	ports   []*port
	cache   regcache.Cache
	regions regionTable
	// uncached is why host memory is registered anew for each transfer, or nil.
	uncached error

	links map[int]*link
	// connections has those with a queue pair, by its serial number.
	connections map[uint64]*connection
	dialer      dialer
	// ponged says that a ping has been answered.
	ponged bool
	// waiting lists the links whose operations wait for room.
	waiting []*link
	// callbacks wait for the next Poll, which alone may make them.
	callbacks []callback

	unfinished     int // operations
	idleWork       freelist.List[*work]
	idleOperations freelist.List[*operation]

	// progressed is true when the next Poll must report progress.
	progressed     bool
	armed, closing bool
	warned         map[string]bool
}

// callback is a deferred call of done.Complete or, if done is nil, of Sink.Broken.
type callback struct {
	done lane.Completion
	peer int
	err  error
}

func newAdapter(library card.Library, job *bootstrap.Job, s *setting.Settings) (lane.Lane, error) {
	configs, err := choosePorts(library, s)
	if err != nil {
		return nil, err
	}
	a := &adapter{
		job: job, failureTimeout: s.FailureTimeout,
		links: map[int]*link{}, connections: map[uint64]*connection{}, warned: map[string]bool{},
	}
	if err := a.regions.init(); err != nil {
		return nil, err
	}
	for i, c := range configs {
		p, err := openPort(library, c, i, a.regions.shared)
		if err != nil {
			return nil, errors.Join(err, a.Close())
		}
		a.ports, a.cache.Ports = append(a.ports, p), append(a.cache.Ports, p.Port)
	}
	if library.PinsSurviveFork() {
		a.cache.Watcher, a.uncached = memwatch.New()
	} else {
		a.uncached = errors.New("on this kernel a fork can take the pages of registered memory away")
	}
	return a, nil
}

func (a *adapter) Name() string { return "verbs" }

// Limited says why the lane is slower here than it can be, or is nil.
func (a *adapter) Limited() error {
	if a.uncached == nil {
		return nil
	}
	return fmt.Errorf("it registers memory anew for each long message: %w", a.uncached)
}

// Address is a portAddress for each port.
func (a *adapter) Address() (encoded []byte) {
	for _, p := range a.ports {
		encoded, _ = binary.Append(encoded, le, &p.address) // its size is fixed
	}
	return encoded
}

func (a *adapter) Start(addresses func(peer int) []byte, sink lane.Sink) error {
	a.addresses, a.sink = addresses, sink
	return nil
}

func (a *adapter) link(peer int) *link {
	if a.links[peer] == nil {
		a.links[peer] = &link{adapter: a, peer: peer}
	}
	return a.links[peer]
}

func (a *adapter) Route(peer int) (lane.Route, error) {
	k := a.link(peer)
	if k.err != nil && !k.left {
		return lane.Route{}, k.err
	}
	err := k.plan()
	return k.route, err
}

func (a *adapter) Link(peer int) lane.Link {
	k := a.link(peer)
	if k.err == nil {
		k.err = k.plan()
	}
	return k
}

func (a *adapter) Poll() bool {
	moved := false
	for _, p := range a.ports {
		if p.unhandled == 0 {
			p.unhandled = p.Poll(p.polled[:])
		}
		for i := range p.unhandled {
			a.handle(p, &p.polled[i])
			moved = true
		}
		p.unhandled = 0
	}
	a.cache.Purge()
	if a.dialer.due.Load() {
		a.redial()
	}
	if !moved && !a.progressed {
		return false
	}
	a.progressed = false
	a.waiting = slices.DeleteFunc(a.waiting, (*link).resume)
	// Callbacks that these ones queue are left for the next Poll.
	count := len(a.callbacks)
	for i := 0; i < count && !a.closing; i++ {
		if c := a.callbacks[i]; c.done != nil {
			c.done.Complete(c.err)
		} else {
			a.sink.Broken(c.peer, c.err)
		}
	}
	a.callbacks = slices.Delete(a.callbacks, 0, count)
	return true
}

// handle takes one completion. Posting a receive again fails only on a card that has failed, which
// its connections then report.
func (a *adapter) handle(p *port, c *card.Completion) {
	which := c.ID / idKinds
	switch i := int(which); c.ID % idKinds {
	case ofConnection:
		if conn := a.connections[which]; conn != nil {
			conn.complete(c.Status)
		}
	case ofReceive:
		r := p.responders[c.QueuePair]
		if c.Status == card.Success && c.Bytes >= lane.HeaderSize && r != nil && r.link.delivers() && !a.closing {
			message := p.receiveBuffer(i)[:c.Bytes]
			a.sink.Deliver(r.link.peer, headerAt(message), message[lane.HeaderSize:])
		}
		_ = p.postReceive(i)
	case ofDatagramReceive:
		if c.Status == card.Success && c.Bytes > card.DatagramPadding {
			a.receiveDatagram(p, p.datagramsIn[i*datagramSize:][card.DatagramPadding:c.Bytes])
		}
		if c.Status != card.Flushed { // a queue pair that has failed would hand it back at once, for ever
			_ = p.postDatagramReceive(i)
		}
	case ofDatagramSend:
		p.idleDatagrams.Put(i)
		p.datagramsSent++
		if d := &a.dialer; d.starved && p.idleDatagrams.Len() == datagramBuffers {
			d.starved = false
			d.due.Store(true)
		}
	}
}

// later has the next Poll make a callback.
func (a *adapter) later(c callback) {
	a.callbacks = append(a.callbacks, c)
	a.requestPoll()
}

// requestPoll makes sure that Poll is called soon, and that it reports progress.
func (a *adapter) requestPoll() {
	a.progressed = true
	if a.armed {
		a.armed = false
		a.sink.Wake()
	}
}

// Flush has nothing to do, since work is posted at once.
func (a *adapter) Flush() {}

func (a *adapter) Arm(watches []lane.Watch) ([]lane.Watch, bool) {
	a.cache.PurgeDevices()
	idle := !a.progressed && !a.dialer.due.Load()
	for _, p := range a.ports {
		p.Notify()
		if p.unhandled == 0 { // what completed before Notify gives no event
			p.unhandled = p.Poll(p.polled[:])
		}
		idle = idle && p.unhandled == 0
		watches = append(watches, lane.Watch{FD: int32(p.EventFD())})
	}
	if w := a.cache.Watcher; w != nil { // or a sleeping rank would keep freed pages pinned
		watches = append(watches, lane.Watch{FD: int32(w.EventFD())})
	}
	a.armed = idle
	return watches, idle
}

func (a *adapter) Disarm() {
	a.armed = false
	for _, p := range a.ports {
		p.TakeEvents()
	}
	if w := a.cache.Watcher; w != nil {
		w.TakeEvents()
	}
}

// Drained does not wait for the messages that a card has taken. Close does.
func (a *adapter) Drained() bool {
	return a.unfinished == 0 && !slices.ContainsFunc(a.dialer.pending, func(c *connection) bool { return c.count > 0 })
}

func (a *adapter) Drop(peer int, cause error) { a.link(peer).drop(cause) }

const (
	// linger is how long Close waits while no peer acknowledges anything.
	linger = 5 * time.Second
	// pollPause lies between the lane's own polls, before a worker has it and while it closes.
	pollPause = 200 * time.Microsecond
)

func (a *adapter) Close() (err error) {
	a.closing, a.armed = true, false
	a.dialer.stop()
	a.pollWhile(func() bool {
		for _, c := range a.connections {
			if c.ready && c.messages > 0 {
				return true
			}
		}
		return false
	})
	a.sayGoodbye()
	for _, k := range a.links {
		k.end(cmp.Or(k.err, os.ErrClosed))
	}
	for _, r := range a.regions.list {
		a.Deregister(r.key)
	}
	a.cache.Clear()
	for _, p := range a.ports {
		err = errors.Join(err, p.close())
	}
	a.ports, a.callbacks = nil, nil
	return errors.Join(err, unix.Munmap(a.regions.shared))
}

func (a *adapter) pollWhile(busy func() bool) {
	for last := time.Now(); busy() && time.Since(last) < linger; {
		if a.Poll() {
			last = time.Now()
		} else {
			time.Sleep(pollPause)
		}
	}
}

// warnOnce prints the first warning of each format.
func (a *adapter) warnOnce(format string, args ...any) {
	if job := a.job; !a.warned[format] {
		a.warned[format] = true
		fmt.Fprintf(os.Stderr, "gompi: warning: rank %d on %s: the verbs lane %s\n", job.Rank, job.Hosts[job.Node[job.Rank]], fmt.Sprintf(format, args...))
	}
}
