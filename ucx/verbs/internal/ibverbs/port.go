package ibverbs

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/ucx/verbs/internal/card"
)

// datagramKey is the Q_Key of every rank's datagrams. It is no secret.
const datagramKey = 0x474d5049

// port is a card.Port. It is on the heap, so the addresses of its fields are stable.
type port struct {
	*Library
	config card.Config
	ops    *deviceContext
	global bool // packets have a routing header within the subnet too

	context, domain, channel, completions, shared, datagrams uintptr
	// owned lists those objects in the order of their making.
	owned []object
	// handles holds the address handle of the last datagram with each id.
	handles map[uint64]uintptr

	// The arguments and results of calls that must not allocate.
	args    [3]uintptr
	results [2]uintptr
	send    sendRequest
	recv    recvRequest
	segment segment
}

type object struct {
	address uintptr
	destroy function
}

// Open implements card.Library.
func (l *Library) Open(c card.Config) (card.Port, error) {
	p := &port{Library: l, config: c, handles: map[uint64]uintptr{}}
	p.send.segments, p.send.count = addressOf(&p.segment), 1
	p.recv.segments, p.recv.count = addressOf(&p.segment), 1
	if err := p.open(); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// own is create for an object that lasts until Close.
//
//go:uintptrescapes
func (p *port) own(create, destroy function, args ...uintptr) (uintptr, error) {
	address, err := p.create(create, args...)
	if err == nil {
		p.owned = append(p.owned, object{address, destroy})
	}
	return address, err
}

func (p *port) open() error {
	c := &p.config
	err := fmt.Errorf("the device %s has gone", c.Device)
	listErr := p.eachDevice(func(name string, d uintptr) {
		if name == c.Device {
			p.context, err = p.own(openDevice, closeDevice, d)
		}
	})
	if err != nil {
		return errors.Join(listErr, err)
	}
	p.ops = view[deviceContext](p.context)
	var attr portAttr
	if err := p.do(queryPort, p.context, uintptr(c.Number), uintptr(unsafe.Pointer(&attr))); err != nil {
		return err
	}
	p.global = c.GID.Protocol != card.InfiniBand || attr.flags&needsGRH != 0
	p.domain, err = p.own(allocDomain, freeDomain, p.context)
	if err != nil {
		return err
	}
	p.channel, err = p.own(createChannel, destroyChannel, p.context)
	if err != nil {
		return err
	}
	if err := unix.SetNonblock(p.EventFD(), true); err != nil {
		return err
	}
	p.completions, err = p.own(createCQ, destroyCQ, p.context, uintptr(c.Completions), 0, p.channel, 0)
	if err != nil {
		return err
	}
	shared := sharedQueueInit{depth: uint32(c.Receives), segments: 1}
	p.shared, err = p.own(createSRQ, destroySRQ, p.domain, uintptr(unsafe.Pointer(&shared)))
	if err != nil {
		return err
	}
	return p.openDatagrams()
}

func (p *port) openDatagrams() (err error) {
	depth := uint32(p.config.Datagrams)
	init := queuePairInit{
		sendCQ: p.completions, recvCQ: p.completions, kind: unreliable, signalAll: 1,
		sendDepth: depth, recvDepth: depth, sendSegments: 1, recvSegments: 1,
	}
	p.datagrams, err = p.own(createQP, destroyQP, p.domain, uintptr(unsafe.Pointer(&init)))
	if err != nil {
		return err
	}
	attr := queuePairAttr{port: p.config.Number, queueKey: datagramKey}
	return p.start(p.datagrams, &attr, setPartition|setPort|setQueueKey, 0, setSendSequence)
}

// start takes a new queue pair through its three states, and sets these fields in each.
func (p *port) start(queuePair uintptr, attr *queuePairAttr, init, receives, sends uintptr) error {
	for i, fields := range [...]uintptr{init, receives, sends} {
		attr.state = [...]uint32{stateInit, stateReceives, stateSends}[i]
		if err := p.do(modifyQP, queuePair, uintptr(unsafe.Pointer(attr)), setState|fields); err != nil {
			return err
		}
	}
	return nil
}

func (p *port) Close() (err error) {
	for _, handle := range p.handles {
		err = errors.Join(err, p.do(destroyHandle, handle))
	}
	for _, o := range slices.Backward(p.owned) {
		err = errors.Join(err, p.do(o.destroy, o.address))
	}
	p.handles, p.owned = nil, nil
	return err
}

// invoke calls a driver's entry, as the header's inline functions do.
func (p *port) invoke(entry, a, b, c uintptr) uintptr {
	p.args = [...]uintptr{a, b, c}
	r, _, _ := purego.SyscallN(entry, p.args[:]...)
	return r
}

func (p *port) Register(memory []byte, access card.Access) (card.Region, error) {
	handle, err := p.create(registerRegion, p.domain, uintptr(unsafe.Pointer(unsafe.SliceData(memory))), uintptr(len(memory)), uintptr(access))
	if err != nil {
		return card.Region{}, err
	}
	r := view[memoryRegion](handle)
	return card.Region{Handle: handle, LocalKey: r.localKey, RemoteKey: r.remoteKey}, nil
}

// Deregister fails only for a region with memory windows, which are not used.
func (p *port) Deregister(r card.Region) { p.call(deregisterRegion, r.Handle) }

func (p *port) PostReceive(id uint64, buffer []byte, key uint32) error {
	p.recv.id, p.segment = id, segmentOf(buffer, key)
	return check("ibv_post_srq_recv", p.invoke(p.ops.postSRQRecv, p.shared, addressOf(&p.recv), addressOf(&p.results)))
}

func (p *port) DatagramQueuePair() uint32 { return view[queuePairHead](p.datagrams).number }

func (p *port) PostDatagramReceive(id uint64, buffer []byte, key uint32) error {
	p.recv.id, p.segment = id, segmentOf(buffer, key)
	return check("ibv_post_recv", p.invoke(p.ops.postRecv, p.datagrams, addressOf(&p.recv), addressOf(&p.results)))
}

func (p *port) SendDatagram(id uint64, to card.Address, data []byte, key uint32) error {
	attr := p.route(to)
	handle, err := p.create(createHandle, p.domain, uintptr(unsafe.Pointer(&attr)))
	if err != nil {
		return err
	}
	if old := p.handles[id]; old != 0 {
		p.call(destroyHandle, old)
	}
	p.handles[id] = handle
	p.send.id, p.send.opcode, p.send.flags, p.segment = id, uint32(card.Send), 0, segmentOf(data, key)
	p.send.target = datagramTarget(handle, to.QueuePair, datagramKey)
	return p.postSend(p.datagrams)
}

func (p *port) postSend(queuePair uintptr) error {
	return check("ibv_post_send", p.invoke(p.ops.postSend, queuePair, addressOf(&p.send), addressOf(&p.results)))
}

func (p *port) route(to card.Address) addressAttr {
	c := &p.config
	attr := addressAttr{lid: to.LID, port: c.Number}
	if p.global {
		const routers = 64 // it is the IP header's time to live in RoCE v2
		attr.global, attr.gid, attr.sourceGID, attr.hopLimit, attr.trafficClass = 1, to.GID, c.GID.Index, routers, c.TrafficClass
	}
	return attr
}

// Poll takes a slice that is on the heap, as that of any interface's method is.
func (p *port) Poll(into []card.Completion) int {
	n := int32(p.invoke(p.ops.pollCQ, p.completions, uintptr(len(into)), addressOf(&into[0])))
	return int(max(n, 0))
}

func (p *port) Notify() { p.invoke(p.ops.notifyCQ, p.completions, 0, 0) }

func (p *port) EventFD() int { return int(view[completionChannel](p.channel).fd) }

func (p *port) TakeEvents() {
	for int32(p.invoke(p.entry[getEvent], p.channel, addressOf(&p.results[0]), addressOf(&p.results[1]))) == 0 {
		p.invoke(p.entry[ackEvents], p.completions, 1, 0)
	}
}
