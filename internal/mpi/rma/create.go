package rma

import (
	"cmp"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/internal/ucx/lane"
)

const (
	page = 4096
	// maxSize bounds one rank's memory, so that sums of sizes cannot overflow.
	maxSize = 1 << 46
	// maxHeap refuses sizes at which the Go runtime would end the process.
	maxHeap = 16 << 30
)

// creator is the state of one call of New.
type creator struct {
	*Window
	parent *core.Comm
	config *Config
}

// New is collective over c. If one rank's arguments are bad or its memory cannot
// be had, it fails on all. Revoking c later revokes the window. So does a call on
// it that the end of c's Go context interrupts.
func New(c *core.Comm, config Config) (*Window, error) {
	if c.Null() {
		return nil, c.Fail(config.Call, c.Usable())
	}
	if c.Remote != nil {
		return nil, c.Fail(config.Call, errs.New(errs.Comm, "a window cannot be made on an inter-communicator"))
	}
	c, call := c.BeginCall(config.Call, core.Waits)
	defer call.End()
	held, err := c.BeginCompound()
	if err != nil {
		return nil, c.Fail(config.Call, err)
	}
	defer c.EndCompound()
	w := &Window{
		targets: make([]target, c.Size()), flavor: config.Flavor, engine: newEngine(c), kernels: config.Kernels,
		cpuAtomics: config.Flavor == Allocate || config.Flavor == Shared, unmap: func() {}, holder: uint32(c.Rank() + 1),
	}
	w.reproducible = c.Job.Settings.Reproducible
	w.spare.Limit = maxInFlight
	w.hasRoom = func() bool { return w.inFlight < maxInFlight }
	w.posts.done = func() bool { return w.consumeLocked(&w.posts) }
	w.exposure.origins.done = func() bool { return w.consumeLocked(&w.exposure.origins) }
	w.scratch.New = func() any { return new(scratch) }
	if err := (creator{w, held, &config}).build(); err != nil {
		w.unmap()
		w.ctx.close()
		return nil, c.Fail(config.Call, err)
	}
	w.ctx.created()
	w.comm.ProfileAs("window")
	w.unobserved, w.watched = !w.comm.Timed() && w.ctx == nil, w.comm.Timed() || w.reproducible
	for rank := range w.targets {
		w.targets[rank].inline = w.targets[rank].mapped && !w.comm.Timed()
	}
	w.collectives = w.comm.Untimed()
	w.do(func() {
		w.followLocked(c)
		for rank := range w.targets {
			if rank != w.comm.Rank() && !w.targets[rank].mapped {
				w.server.start(w)
				break
			}
		}
	})
	return w, nil
}

func (c *Config) check() (size int, err error) {
	switch c.Flavor {
	case Create:
		size = c.Memory.Count
	case Allocate, Shared:
		size = c.Size
	}
	switch {
	case c.Err != nil:
		err = c.Err
	case size < 0:
		err = errs.New(errs.Count, "the size %d is negative", size)
	case size > maxSize:
		err = errs.New(errs.NoMemory, "%d bytes are more than a window's limit of 64 TiB a rank", size)
	case c.Unit <= 0:
		err = errs.New(errs.Arg, "the displacement unit %d is not positive", c.Unit)
	case c.Flavor == Create && c.Memory.Base == nil && size > 0:
		err = errs.New(errs.Buffer, "%d bytes at a null address", size)
	}
	return size, err
}

// allgather returns every rank's value, which has a fixed size, or an error on all
// ranks if one has a failure.
func allgather[T any](m creator, value T, failure error) ([]T, error) {
	type contribution struct {
		Value  T
		Failed bool
		Class  errs.Class
		Length uint32 // of the failure's text
	}
	failure = limits.Explain(failure)
	var text []byte
	if failure != nil {
		text = []byte(failure.Error())
	}
	class, _ := errors.AsType[errs.Class](failure)
	mine, encoding := binary.Append(nil, le, contribution{value, failure != nil, class, uint32(len(text))})
	data, err := m.parent.Allgather(m.config.Call, mine)
	// The collective's error comes first: a rank that has met it frees its segment,
	// which is then the cause of the others' failure to attach.
	if err := cmp.Or(err, encoding); err != nil {
		return nil, err
	}
	all, values := make([]contribution, len(m.targets)), make([]T, len(m.targets))
	if _, err := binary.Decode(data, le, all); err != nil {
		return nil, err
	}
	for rank, c := range all {
		if c.Failed {
			// Any rank may be the one whose error the user sees, so all learn the cause.
			cause := make([]byte, c.Length)
			copy(cause, text)
			err := m.parent.Bcast(m.config.Call, cause, rank)
			detail := strings.TrimPrefix(string(cause), c.Class.Error()+": ")
			return nil, cmp.Or(failure, err, errs.New(c.Class, "rank %d could not make its part of the window: %s", rank, detail))
		}
		values[rank] = c.Value
	}
	return values, nil
}

// agree returns an error on all ranks if one has a failure.
func (m creator) agree(failure error) error {
	_, err := allgather(m, struct{}{}, failure)
	return err
}

// descriptor is what a rank tells the others of its part of a window.
type descriptor struct {
	Size, Unit int64
	// Context is for the window's communicator. That of rank 0 is used.
	Context uint64
	// Address is where the memory of a Create window starts.
	Address            uint64
	Flavor             Flavor
	Device, Contiguous bool
	// Cancellable is set if the rank's window has a Go context.
	Cancellable bool
	Lane        laneKind
}

func (m creator) build() error {
	size, err := m.config.check()
	remote := m.findLane()
	mine := descriptor{
		Size: int64(size), Unit: int64(m.config.Unit), Context: m.parent.Job.NewContext(),
		Flavor: m.flavor, Contiguous: m.flavor == Shared && !m.config.Spread, Cancellable: m.stop != nil, Lane: remote.kind,
	}
	var memory []byte
	if m.flavor == Create && err == nil {
		memory = bytesOf(m.config.Memory)
		mine.Address, mine.Device = addressForPeers(m.parent.Job, memory, 0), m.config.Memory.Memory == datatype.Device
	}
	all, err := allgather(m, mine, err)
	if err != nil {
		return err
	}
	m.comm = m.parent.Job.NewComm(all[0].Context, m.parent.Group, nil)
	if m.ctx != nil {
		m.comm = m.comm.WithContext(m.ctx)
	}
	contiguous, received := false, make([]signals, len(all))
	for rank, d := range all {
		if d.Flavor != m.flavor {
			return errs.New(errs.Arg, "rank %d is making another kind of window", rank)
		}
		t := &m.targets[rank]
		t.size, t.unit, t.device, t.in = int(d.Size), int(d.Unit), d.Device, &received[rank]
		contiguous = contiguous || d.Contiguous
	}
	self := m.self()
	self.state, self.out = new(state), self.in
	self.memory, self.mapped = memory, m.flavor != Dynamic && !self.device
	m.nodeRanks, m.nodePeers = []int{m.comm.Rank()}, []int{m.world(m.comm.Rank())}
	if m.cpuAtomics {
		err = m.allocate(contiguous)
	} else {
		err = m.connectNeighbors(all)
	}
	if err != nil {
		return err
	}
	return m.register(remote, all)
}

// segmentRanks returns the ranks that can share a segment with this one, itself included.
func (m creator) segmentRanks() (ranks []int) {
	node := m.sharedMemory()
	for rank := range m.targets {
		if rank == m.comm.Rank() || node != nil && node.Reaches(m.world(rank)) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// allocate maps the memory of an Allocate or Shared window. It follows the ranks'
// states in the node's segment.
func (m creator) allocate(contiguous bool) error {
	ranks := m.segmentRanks()
	if m.flavor == Shared {
		for rank := range m.targets {
			if m.node(rank) != m.node(0) {
				return errs.New(errs.Comm, "ranks 0 and %d are on different nodes; split the communicator by node first", rank)
			}
		}
		if len(ranks) < len(m.targets) {
			return m.shareFile(contiguous)
		}
	}
	offsets, total := m.layout(ranks, statesSize(len(ranks)), contiguous)
	segment, err := m.mapSegment(ranks, total)
	if err != nil {
		return err
	}
	for i, rank := range ranks {
		t := &m.targets[rank]
		t.memory, t.mapped = part(segment, offsets[i], t.size), true
	}
	return nil
}

// connectNeighbors gives the ranks of a Create or Dynamic window that share a
// node their states and inboxes, and access to each other's memory.
func (m creator) connectNeighbors(all []descriptor) error {
	nodes := map[int]bool{}
	for rank := range m.targets {
		nodes[m.node(rank)] = true
	}
	if len(nodes) == len(m.targets) {
		return nil
	}
	withdraw := m.announceInProcess()
	defer withdraw()
	ranks := m.segmentRanks()
	start, stride := roundUp(statesSize(len(ranks)), page), roundUp(sizeOf[inbox](), page)
	size := start + len(ranks)*stride
	if len(ranks) == 1 {
		size = statesSize(1)
	}
	segment, err := m.mapSegment(ranks, size)
	if err != nil {
		return err
	}
	if len(ranks) > 1 {
		for i, rank := range ranks {
			t := &m.targets[rank]
			t.inbox = viewAs[inbox](segment[start+i*stride:])
			// A stopped process may have a copy to or from another under way, which no
			// context could end. So a rank with a context has no neighbors, and is none.
			if rank != m.comm.Rank() && !t.device && m.stop == nil && !all[rank].Cancellable {
				t.neighbor = m.newNeighbor(rank, all[rank].Address)
			}
		}
	}
	if m.comm.Job.Info.InProcess != nil {
		return m.agree(nil) // no rank may withdraw its announcement sooner
	}
	return nil
}

// mapSegment maps a segment of this size on the ranks of a node, and places their
// states at its start. The first of them allocates it.
func (m creator) mapSegment(ranks []int, size int) ([]byte, error) {
	node, first := m.sharedMemory(), ranks[0]
	var segment lane.Segment
	var err error
	switch {
	case node == nil:
		segment.Bytes, err = m.allocPrivate(size)
	case first == m.comm.Rank():
		segment, err = node.Alloc(size)
		if err == nil {
			m.unmap = func() { node.Free(segment) }
		}
	}
	handles, err := allgather(m, segment.Handle, err)
	if err != nil {
		return nil, err
	}
	if first != m.comm.Rank() {
		segment, err = node.Attach(m.world(first), handles[first], size)
		if err == nil {
			m.unmap = func() { node.Detach(segment) }
		}
	}
	if err := m.agree(err); err != nil {
		return nil, err
	}
	m.placeStates(ranks, segment.Bytes)
	return segment.Bytes, nil
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

func part(memory []byte, offset, size int) []byte { return slices.Clip(memory[offset : offset+size]) }

// layout places the memory of some ranks after a header.
func (m creator) layout(ranks []int, header int, contiguous bool) (offsets []int, total int) {
	total = header
	for i, rank := range ranks {
		if i == 0 || !contiguous {
			total = roundUp(total, page)
		}
		offsets = append(offsets, total)
		total += m.targets[rank].size
	}
	return offsets, total
}

// allocPrivate returns zeroed memory for this rank alone. Among ranks in one process
// it is on the heap, where the race detector can follow it.
func (m creator) allocPrivate(size int) ([]byte, error) {
	if m.comm.Job.Info.InProcess == nil {
		return m.mmap(-1, size, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	}
	if size > maxHeap {
		return nil, errs.New(errs.NoMemory, "a window of %d bytes; within one process the limit is 16 GiB", size)
	}
	return make([]byte, size), nil
}

func (m creator) mmap(fd, size, flags int) ([]byte, error) {
	memory, err := syscall.Mmap(fd, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, flags)
	if err != nil {
		return nil, errs.New(errs.NoMemory, "mapping %d bytes: %w", size, err)
	}
	m.unmap = func() { _ = syscall.Munmap(memory) } // it cannot fail for a whole mapping
	return memory, nil
}

// shareFile makes a Shared window without the shm lane, in a temporary file
// that is gone once all have mapped it. The program's loads and stores reach it
// directly. The window's calls go by messages, since nothing else could wake a
// rank that waits for a lock.
func (m creator) shareFile(contiguous bool) error {
	ranks := make([]int, len(m.targets))
	for rank := range ranks {
		ranks[rank] = rank
	}
	offsets, total := m.layout(ranks, 1, contiguous)
	var file *os.File
	var err error
	path := make([]byte, page)
	if m.comm.Rank() == 0 {
		var name string
		var remove bool
		if file, name, remove, err = createWindowFile(); err == nil {
			defer file.Close()
			if remove {
				defer os.Remove(name)
			}
			path, err = []byte(name), cmp.Or(file.Truncate(int64(total)), reserveDisk(file, int64(total)))
		}
	}
	lengths, err := allgather(m, int64(len(path)), err)
	if err != nil {
		return err
	}
	path = path[:lengths[0]]
	if err := m.parent.Bcast(m.config.Call, path, 0); err != nil {
		return err
	}
	if file == nil {
		file, err = os.OpenFile(string(path), os.O_RDWR, 0)
		if err == nil {
			defer file.Close()
		} else {
			err = m.parent.DeathOr(err) // the name lasts only as long as rank 0
		}
	}
	var memory []byte
	if err == nil {
		memory, err = m.mmap(int(file.Fd()), total, syscall.MAP_SHARED)
	}
	if err := m.agree(err); err != nil {
		return err
	}
	for rank := range m.targets {
		m.targets[rank].memory = part(memory, offsets[rank], m.targets[rank].size)
	}
	return nil
}
