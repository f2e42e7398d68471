package verbs

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/base/freelist"
	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/ucx/verbs/internal/card"
)

const (
	maxPayload = 8 << 10
	// bufferSize has room for a header, and keeps buffers on cache lines of their own.
	bufferSize = maxPayload + 2*lane.HeaderSize
	// receiveBuffers is the depth of the shared receive queue. Senders pause while it is empty.
	receiveBuffers = 256
	// Buffers for sending are added by slabs, as they are needed.
	slabBuffers = 64

	datagramBuffers = 128 // each way
	datagramSize    = 256

	// maxWork bounds the unfinished work of all of a port's connections. The completion queue has
	// room for twice as much, since that of a closed queue pair may still be in it.
	maxWork         = 1792
	completionDepth = 2*maxWork + receiveBuffers + 2*datagramBuffers - 1
	pollBatch       = 16
)

// The low bits of a completion's id say what it is of, and the rest which one.
const (
	ofConnection = iota
	ofReceive
	ofDatagramReceive
	ofDatagramSend
	idKinds
)

// port is an open port and its pinned memory.
type port struct {
	card.Port
	config  card.Config
	index   int
	address portAddress

	slabs   []slab
	buffers freelist.List[buffer]
	room    int // for more work
	// These lie in the first slab. Discard takes reads whose data nobody wants.
	receives, datagramsIn, datagramsOut, discard []byte
	key                                          uint32
	idleDatagrams                                freelist.List[int]
	table                                        card.Region
	// datagramsSent counts those that the card is done with.
	datagramsSent uint

	responders map[uint32]*responder // by the number of the queue pair
	newest     map[int]*responder    // by peer
	retired    []*responder          // oldest first

	// polled[:unhandled] have been taken from the completion queue.
	polled    [pollBatch]card.Completion
	unhandled int
}

type slab struct {
	memory []byte
	region card.Region
}

// buffer is bufferSize bytes of a slab.
type buffer struct {
	bytes []byte
	key   uint32
}

func openPort(library card.Library, c card.Config, index int, table []byte) (*port, error) {
	c.Completions, c.Receives, c.Datagrams = completionDepth, receiveBuffers, datagramBuffers
	opened, err := library.Open(c)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Name(), explainPinning(err))
	}
	p := &port{Port: opened, config: c, index: index, room: maxWork, responders: map[uint32]*responder{}, newest: map[int]*responder{}}
	if err := p.fill(table); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", c.Name(), explainPinning(err)), p.close())
	}
	const mostReads = 16 // more gain nothing, and cost the card memory for each connection
	p.address = portAddress{
		Address: card.Address{GID: c.GID.Value, LID: c.LID, QueuePair: p.DatagramQueuePair()}, Instance: rand.Uint32(),
		Table: addressOf(table), TableKey: p.table.RemoteKey,
		Gbits: uint16(c.Gbits), Protocol: c.GID.Protocol, MTU: c.MTU, MaxReads: min(c.MaxReads, mostReads), Atomics: c.Atomics,
	}
	return p, nil
}

// fill registers the port's memory, and posts its receives.
func (p *port) fill(table []byte) (err error) {
	p.table, err = p.Register(table, card.RemoteRead)
	if err != nil {
		return err
	}
	const receives, datagrams = receiveBuffers * bufferSize, datagramBuffers * datagramSize
	first, err := p.addSlab(receives + 2*datagrams + wordSize)
	if err != nil {
		return err
	}
	rest := first.memory[receives:]
	p.key, p.receives = first.region.LocalKey, first.memory[:receives]
	p.datagramsIn, p.datagramsOut, p.discard = rest[:datagrams], rest[datagrams:2*datagrams], rest[2*datagrams:]
	for i := 0; i < receiveBuffers && err == nil; i++ {
		err = p.postReceive(i)
	}
	for i := 0; i < datagramBuffers && err == nil; i++ {
		err = p.postDatagramReceive(i)
		p.idleDatagrams.Put(i)
	}
	if err != nil {
		return err
	}
	return p.addBuffers()
}

func (p *port) receiveBuffer(i int) []byte { return p.receives[i*bufferSize:][:bufferSize] }

func (p *port) postReceive(i int) error {
	return p.PostReceive(uint64(i*idKinds+ofReceive), p.receiveBuffer(i), p.key)
}

func (p *port) postDatagramReceive(i int) error {
	return p.PostDatagramReceive(uint64(i*idKinds+ofDatagramReceive), p.datagramsIn[i*datagramSize:][:datagramSize], p.key)
}

// mapMemory's memory is shared, with nobody, so that a fork does not make it copy-on-write. On
// older kernels that would leave the card with pages that this process no longer sees.
func mapMemory(size int) ([]byte, error) {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANON)
	return memory, limits.Explain(os.NewSyscallError("mmap", err))
}

func (p *port) addSlab(size int) (s slab, err error) {
	s.memory, err = mapMemory(size)
	if err != nil {
		return s, err
	}
	s.region, err = p.Register(s.memory, card.LocalWrite)
	if err != nil {
		return s, errors.Join(err, unix.Munmap(s.memory))
	}
	p.slabs = append(p.slabs, s)
	return s, nil
}

func (p *port) addBuffers() error {
	s, err := p.addSlab(slabBuffers * bufferSize)
	if err != nil {
		return err
	}
	for bytes := range slices.Chunk(s.memory, bufferSize) {
		p.buffers.Put(buffer{bytes, s.region.LocalKey})
	}
	return nil
}

// close follows that of the connections.
func (p *port) close() (err error) {
	for _, r := range p.responders {
		r.queuePair.Close()
	}
	if p.table.Handle != 0 {
		p.Deregister(p.table)
	}
	for _, s := range p.slabs {
		p.Deregister(s.region)
		err = errors.Join(err, unix.Munmap(s.memory))
	}
	return errors.Join(err, p.Close())
}

// explainPinning names the limit on locked memory, if that may have caused err. Queues count
// against it as registrations do. A limit of 0 gives EPERM.
func explainPinning(err error) error {
	var limit unix.Rlimit
	refused := errors.Is(err, syscall.ENOMEM) || errors.Is(err, syscall.EPERM)
	if !refused || unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil || limit.Cur >= unix.RLIM_INFINITY {
		return err
	}
	// The cause is not wrapped, or it would be taken for a lack of address space.
	return errors.New(err.Error() + fmt.Sprintf(" (the limit on locked memory, ulimit -l, is %d KiB; RDMA needs it unlimited)", limit.Cur>>10))
}
