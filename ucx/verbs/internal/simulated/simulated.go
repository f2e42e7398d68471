// Package simulated is a fabric of RDMA cards in one process, for tests on hosts without any. Only
// tests may import it.
//
// It is as strict as hardware: it checks keys, bounds and rights, stops a connection at its first
// error, and panics when a queue overflows. Work is done as it is posted, unless it has to wait.
package simulated

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"net/netip"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/ucx/verbs/internal/card"
)

// Fabric is a card.Library. Set its fields before use.
type Fabric struct {
	// Infos is every host's ports. With none, each has Rails ports of RoCE v2, in a subnet each.
	Infos []card.PortInfo
	Rails int
	// Gbits is the speed that those ports report, or 0 for 100. It does not slow their work.
	Gbits int
	// PinLimit is the most bytes that a port can have registered, unless it is 0.
	PinLimit int
	// DeviceMemory returns the bytes behind a device's addresses. If it is nil they are refused.
	DeviceMemory func([]byte) []byte
	// LoseDatagram, if set, is asked about each.
	LoseDatagram func(port string) bool

	mu         sync.Mutex
	counts     Counts
	last       uint32 // of all numbers and keys
	held       bool
	datagrams  map[uint32]*port
	queuePairs map[uint32]*queuePair
	blocked    map[*queuePair]bool
}

// Counts says what the cards have done.
type Counts struct {
	Registrations, Pinned, QueuePairs int // the last two are those that exist now
	// Work counts requests, and Bytes what they have moved.
	Work, Bytes [card.FetchAdd + 1]int
	// RailBytes is all bytes, by the number of the port.
	RailBytes [8]int
	Refusals  int
}

// Counts returns the counts so far.
func (f *Fabric) Counts() Counts {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.counts
}

// Hold keeps connections from doing their work, or lets them go on.
func (f *Fabric) Hold(held bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.held = held
	f.resume()
}

// Sever ends the connections of the ports with this number, as a long outage does.
func (f *Fabric) Sever(number uint8) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, q := range f.queuePairs {
		if q.config.Number == number {
			q.path.Peer.QueuePair = 0
		}
	}
}

func (f *Fabric) resume() {
	for _, q := range slices.Collect(maps.Keys(f.blocked)) {
		q.run()
	}
}

// Ports implements card.Library.
func (f *Fabric) Ports() ([]card.PortInfo, error) {
	infos := f.Infos
	for i := 0; f.Infos == nil && i < max(f.Rails, 1); i++ {
		addr := netip.AddrFrom4([4]byte{10, 0, byte(i), 1})
		gid := card.GID{Protocol: card.RoCEv2, Value: addr.As16(), Subnet: netip.PrefixFrom(addr, 24)}
		infos = append(infos, card.PortInfo{Device: "sim0", Number: uint8(i + 1), MTU: 5, Gbits: cmp.Or(f.Gbits, 100), GIDs: []card.GID{gid}, Atomics: true, MaxReads: 16})
	}
	return infos, nil
}

// PinsSurviveFork implements card.Library.
func (f *Fabric) PinsSurviveFork() bool { return true }

type port struct {
	*Fabric
	config                     card.Config
	number                     uint32
	regions                    map[uint32]region
	pinned                     int
	receives, datagramReceives queue[receive]
	completions                queue[card.Completion]
	notify                     bool
	pipe                       [2]int
}

// region holds no pointer to host memory, as a card does not.
type region struct {
	start, size uint64
	access      card.Access
	device      []byte
}

type receive struct {
	id     uint64
	buffer []byte
	key    uint32
}

// queue is a ring of a fixed size.
type queue[T any] struct {
	items        []T
	first, count int
}

func newQueue[T any](size int) queue[T] { return queue[T]{items: make([]T, size)} }

func (q *queue[T]) push(item T) {
	if q.count == len(q.items) {
		panic(fmt.Sprintf("a queue of %T has overflowed", item))
	}
	q.items[(q.first+q.count)%len(q.items)] = item
	q.count++
}

func (q *queue[T]) pop() (item T) {
	item, q.items[q.first] = q.items[q.first], item
	q.first, q.count = (q.first+1)%len(q.items), q.count-1
	return item
}

// Open implements card.Library.
func (f *Fabric) Open(c card.Config) (card.Port, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.datagrams == nil {
		f.datagrams, f.queuePairs, f.blocked = map[uint32]*port{}, map[uint32]*queuePair{}, map[*queuePair]bool{}
	}
	f.last++
	p := &port{
		Fabric: f, config: c, number: f.last, regions: map[uint32]region{}, completions: newQueue[card.Completion](c.Completions),
		receives: newQueue[receive](c.Receives), datagramReceives: newQueue[receive](c.Datagrams),
	}
	if err := unix.Pipe(p.pipe[:]); err != nil {
		return nil, err
	}
	f.datagrams[p.number] = p
	return p, unix.SetNonblock(p.pipe[0], true)
}

func addressOf(b []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(b)))) }

func (p *port) Register(memory []byte, access card.Access) (card.Region, error) {
	r := region{start: addressOf(memory), size: uint64(len(memory)), access: access}
	if device.Holds(unsafe.Pointer(&memory[0])) {
		if p.DeviceMemory == nil {
			return card.Region{}, syscall.EFAULT
		}
		r.device = p.DeviceMemory(memory)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.PinLimit != 0 && p.pinned+len(memory) > p.PinLimit {
		return card.Region{}, syscall.ENOMEM
	}
	p.last++
	p.regions[p.last], p.pinned = r, p.pinned+len(memory)
	p.counts.Registrations++
	p.counts.Pinned += len(memory)
	return card.Region{Handle: uintptr(p.last), LocalKey: p.last, RemoteKey: p.last}, nil
}

func (p *port) Deregister(r card.Region) {
	p.mu.Lock()
	defer p.mu.Unlock()
	size := int(p.regions[r.LocalKey].size)
	if size == 0 {
		panic("a region is deregistered twice")
	}
	p.pinned, p.counts.Pinned = p.pinned-size, p.counts.Pinned-size
	delete(p.regions, r.LocalKey)
}

// resolve returns registered memory, or nil.
//
//go:nocheckptr
func (p *port) resolve(key uint32, address uint64, size int, need card.Access) []byte {
	r, ok := p.regions[key]
	switch offset := address - r.start; {
	case !ok || r.access&need != need || offset > r.size || uint64(size) > r.size-offset:
		return nil
	case r.device != nil:
		return r.device[offset:][:size]
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), size)
}

func (p *port) post(to *queue[receive], id uint64, buffer []byte, key uint32) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.resolve(key, addressOf(buffer), len(buffer), card.LocalWrite) == nil {
		return syscall.EINVAL
	}
	to.push(receive{id, buffer, key})
	if len(p.blocked) > 0 {
		p.resume()
	}
	return nil
}

func (p *port) PostReceive(id uint64, buffer []byte, key uint32) error {
	return p.post(&p.receives, id, buffer, key)
}

func (p *port) PostDatagramReceive(id uint64, buffer []byte, key uint32) error {
	return p.post(&p.datagramReceives, id, buffer, key)
}

func (p *port) DatagramQueuePair() uint32 { return p.number }

func (p *port) SendDatagram(id uint64, to card.Address, data []byte, _ uint32) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	peer, lost := p.datagrams[to.QueuePair], p.LoseDatagram != nil && p.LoseDatagram(p.config.Name())
	if peer != nil && !lost && peer.datagramReceives.count > 0 {
		r := peer.datagramReceives.pop()
		c := card.Completion{ID: r.id, Bytes: uint32(card.DatagramPadding + len(data))}
		if room := peer.resolve(r.key, addressOf(r.buffer), len(r.buffer), card.LocalWrite); room != nil {
			copy(room[card.DatagramPadding:][:len(data)], data)
		} else { // the peer is closing, and has deregistered its buffers
			c.Status = card.LocalProtection
		}
		peer.complete(c)
	}
	p.complete(card.Completion{ID: id})
	return nil
}

func (p *port) complete(c card.Completion) {
	p.completions.push(c)
	if p.notify {
		p.notify = false
		_, _ = unix.Write(p.pipe[1], []byte{0}) // it has room
	}
}

func (p *port) Poll(into []card.Completion) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	n := min(len(into), p.completions.count)
	for i := range n {
		into[i] = p.completions.pop()
	}
	return n
}

func (p *port) Notify() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.notify = true
}

func (p *port) EventFD() int { return p.pipe[0] }

func (p *port) TakeEvents() {
	var events [16]byte
	_, _ = unix.Read(p.pipe[0], events[:]) // there may be none
}

func (p *port) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.datagrams, p.number)
	unix.Close(p.pipe[0])
	unix.Close(p.pipe[1])
	for _, q := range p.queuePairs {
		if q.port == p {
			return fmt.Errorf("queue pair %d is still open", q.number)
		}
	}
	if len(p.regions) > 0 {
		return fmt.Errorf("%d regions are still registered", len(p.regions))
	}
	return nil
}

type queuePair struct {
	*port
	number            uint32
	path              card.Path
	connected, halted bool
	work              queue[card.Work]
}

func (p *port) NewQueuePair(depth int) (card.QueuePair, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last++
	p.counts.QueuePairs++
	p.queuePairs[p.last] = &queuePair{port: p, number: p.last, work: newQueue[card.Work](depth)}
	return p.queuePairs[p.last], nil
}

func (q *queuePair) Number() uint32 { return q.number }

func (q *queuePair) Connect(path card.Path) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.connected {
		return syscall.EINVAL
	}
	q.path, q.connected = path, true
	return nil
}

func (q *queuePair) Halt() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.halted = true
}

func (q *queuePair) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.counts.QueuePairs--
	delete(q.queuePairs, q.number)
	delete(q.blocked, q)
}

func (q *queuePair) Post(w *card.Work) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.connected {
		return syscall.EINVAL
	}
	q.work.push(*w)
	q.run()
	return nil
}

// run does the queue's work until some must wait. Work for a peer that has gone waits for ever,
// which stands for the failure timeout.
func (q *queuePair) run() {
	for q.work.count > 0 {
		w, peer, status := &q.work.items[q.work.first], q.queuePairs[q.path.Peer.QueuePair], card.Flushed
		switch {
		case q.halted:
		case q.path.Peer.QueuePair == 0:
			status = card.RetriesExceeded
		case q.held || peer == nil || peer.halted || w.Opcode == card.Send && peer.receives.count == 0:
			q.blocked[q] = true
			return
		case peer.path.Peer.QueuePair != q.number || peer.path.Sequence != q.path.Sequence || peer.path.MTU != q.path.MTU:
			status = card.RetriesExceeded
		default:
			status = q.do(w, peer)
		}
		q.halted = status != card.Success
		q.complete(card.Completion{ID: q.work.pop().ID, Status: status, QueuePair: q.number})
	}
	delete(q.blocked, q)
}

func (q *queuePair) do(w *card.Work, peer *queuePair) card.Status {
	needHere, needThere := card.LocalWrite, card.RemoteAtomic
	switch w.Opcode {
	case card.Send, card.Write:
		needHere, needThere = 0, card.RemoteWrite
	case card.Read:
		needThere = card.RemoteRead
	}
	local := q.resolve(w.LocalKey, addressOf(w.Local), len(w.Local), needHere)
	remote := peer.resolve(w.RemoteKey, w.Remote, len(w.Local), needThere)
	switch order := binary.NativeEndian; {
	case local == nil:
		return card.LocalProtection
	case w.Opcode == card.Send:
		r := peer.receives.pop()
		copy(r.buffer[:len(local)], local)
		peer.complete(card.Completion{ID: r.id, Bytes: uint32(len(local)), QueuePair: peer.number})
	case remote == nil:
		peer.halted = true
		q.counts.Refusals++
		return card.RemoteAccess
	case w.Opcode == card.Write:
		copy(remote, local)
	case w.Opcode == card.Read:
		copy(local, remote)
	default: // as on most cards, this is atomic against other cards' work, but not against a processor's
		word := (*uint64)(unsafe.Pointer(&remote[0]))
		old := atomic.LoadUint64(word)
		order.PutUint64(local, old)
		runtime.Gosched()
		if w.Opcode == card.FetchAdd {
			atomic.StoreUint64(word, old+w.Operand)
		} else if old == w.Compare {
			atomic.StoreUint64(word, w.Operand)
		}
	}
	q.counts.Work[w.Opcode]++
	q.counts.Bytes[w.Opcode] += len(local)
	q.counts.RailBytes[q.config.Number] += len(local)
	return card.Success
}
