// Package simulated is a driver of devices emulated in host memory, for tests on
// hosts without a GPU. Only tests may import it.
//
// It reports misuse that hardware would let pass. Device addresses fault when the
// CPU touches them. Work runs as late as it may. A queue fails on an address that
// its device has neither allocated, mapped nor pinned.
package simulated

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/base/device"
)

// Config describes a host's devices.
type Config struct {
	Devices int
	// Memory is the size of each device. Zero means 1 GiB.
	Memory int
	// Link gives the link between two different devices. Nil means NVLink.
	Link func(a, b int) device.Link
	// NoHandles makes every Export fail.
	NoHandles bool
	// Pooled, if set, says which of the program's allocations have no IPC handle, as those from
	// cuMemCreate and from pools have none. They are numbered in the order of their making.
	Pooled func(allocation uint64) bool
	// Files makes OpenFile succeed.
	Files bool
	// NoPins makes Pin fail.
	NoPins bool
	// OneHardwareQueue holds back the library's queues on a device while a stream of the program waits there.
	OneHardwareQueue bool
	// BlockedThread holds up Reserve, Pin and FreePinned likewise, as a driver does while a thread waits in it for that stream.
	BlockedThread bool
	// Capturing makes every stream say that it records a graph.
	Capturing bool
	// Kernels stand for the kernels of every module, by name.
	Kernels map[string]Kernel
	// RefuseCopy, if set, is asked about each copy on a program's stream, and true makes the call fail.
	RefuseCopy func(size int) bool
	// OnSynchronize, if set, is called while a program's stream is being synchronized.
	OnSynchronize func()
	// NoMaps lists the devices on which Map fails, as it does across containers.
	NoMaps []int
	// Stall, if set, is asked whenever a queue could run, and true holds it back.
	Stall func() bool
}

// Counts says what a driver has done.
type Counts struct {
	Exports, Maps, Unmaps int
	Copies, Kernels       int
	// Staged is the bytes moved from and to pinned memory.
	Staged int
	// Pinned counts the calls of Pin that no Unpin has undone.
	Pinned int
	// FreedWhileMapped counts frees of memory that a peer has mapped, which CUDA leaves undefined.
	FreedWhileMapped int
}

// Driver is a device.Driver.
type Driver struct {
	config  Config
	devices []*gpu

	mu      sync.Mutex
	ranges  []*extent
	freed   [][]byte // freed addresses, which are handed out again
	streams []*stream
	lastID  uint64
	counts  Counts
}

// An extent is a range of addresses that a device can use.
type extent struct {
	addresses []byte
	data      []byte
	on        *gpu // nil for pinned memory
	id        uint64
	mapped    bool
	pooled    bool
	pins      int
}

// New returns a driver.
func New(c Config) *Driver {
	if c.Memory == 0 {
		c.Memory = 1 << 30
	}
	d := &Driver{config: c}
	for i := range c.Devices {
		info := device.Info{Index: i, Name: "simulated GPU", UUID: device.UUID{byte(i + 1)}, Memory: c.Memory}
		d.devices = append(d.devices, &gpu{driver: d, info: info})
	}
	return d
}

// Install makes d the process's driver until the test ends.
func (d *Driver) Install(t interface{ Cleanup(func()) }) {
	before := device.Register(device.Source{
		Load:      func() (device.Driver, error) { return d, nil },
		Installed: func() bool { return true },
	})
	t.Cleanup(func() { device.Register(before) })
}

// Counts returns the counts so far.
func (d *Driver) Counts() Counts {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.counts
}

// Devices implements device.Driver.
func (d *Driver) Devices() (infos []device.Info, err error) {
	for _, g := range d.devices {
		infos = append(infos, g.info)
	}
	return infos, nil
}

// Link implements device.Driver.
func (d *Driver) Link(index int, to device.UUID) device.Link {
	switch other := int(to[0]) - 1; {
	case other == index:
		return device.Same
	case d.config.Link == nil:
		return device.NVLink
	default:
		return d.config.Link(index, other)
	}
}

// Open implements device.Driver.
func (d *Driver) Open(index int) (device.Device, error) {
	if index < 0 || index >= len(d.devices) {
		return nil, fmt.Errorf("no simulated device %d", index)
	}
	return d.devices[index], nil
}

// Admit implements device.Driver.
func (d *Driver) Admit(address uintptr) (device.Region, bool) { return d.Find(address) }

// Find implements device.Driver.
func (d *Driver) Find(address uintptr) (device.Region, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if e, _ := d.find(address); e != nil && e.on != nil && !e.mapped {
		return e.region(), true
	}
	return device.Region{}, false
}

func (e *extent) start() unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(e.addresses)) }

func (e *extent) region() device.Region {
	return device.Region{Base: e.start(), Size: len(e.data), ID: e.id, Device: e.on}
}

func (d *Driver) find(address uintptr) (*extent, int) {
	for _, e := range d.ranges {
		if offset := address - uintptr(e.start()); offset < uintptr(len(e.data)) {
			return e, int(offset)
		}
	}
	return nil, 0
}

// add gives an extent addresses that fault when the CPU uses them.
func (d *Driver) add(e *extent) (err error) {
	if i := slices.IndexFunc(d.freed, func(v []byte) bool { return len(v) == len(e.data) }); i >= 0 {
		e.addresses = d.freed[i]
		d.freed = slices.Delete(d.freed, i, i+1)
	} else if e.addresses, err = unix.Mmap(-1, 0, len(e.data), unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE); err != nil {
		return err
	}
	d.ranges = append(d.ranges, e)
	return nil
}

func (d *Driver) remove(p unsafe.Pointer, on *gpu, mapped bool) (*extent, error) {
	e, offset := d.find(uintptr(p))
	if e == nil || offset != 0 || e.on != on || e.mapped != mapped {
		return nil, fmt.Errorf("simulated: cannot release %p", p)
	}
	d.ranges = slices.DeleteFunc(d.ranges, func(other *extent) bool { return other == e })
	if on != nil {
		d.freed = append(d.freed, e.addresses)
	}
	return e, nil
}

type gpu struct {
	driver  *Driver
	info    device.Info
	used    int
	bounces device.BouncePool
	// waiting counts the program's streams that wait for a word or are in a turn.
	waiting atomic.Int32
}

func (g *gpu) Info() device.Info               { return g.info }
func (g *gpu) Link(to device.UUID) device.Link { return g.driver.Link(g.info.Index, to) }
func (g *gpu) NewQueue() (device.Queue, error) { return &queue{gpu: g}, nil }

func (g *gpu) lock() *Driver {
	g.driver.mu.Lock()
	return g.driver
}

func (g *gpu) Bounces() *device.BouncePool { return &g.bounces }

func (g *gpu) Alloc(size int) (device.Region, error) { return g.allocate(size, false) }

func (g *gpu) Reserve(size int) (device.Region, error) {
	g.awaitBlockedThread()
	return g.allocate(size, true)
}

// Adopt makes host memory an allocation of a device, which the CPU can still use.
func (d *Driver) Adopt(index int, memory []byte) device.Region {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastID++
	e := &extent{addresses: memory, data: memory, on: d.devices[index], id: d.lastID, pooled: d.config.Pooled != nil && d.config.Pooled(d.lastID)}
	d.ranges = append(d.ranges, e)
	return e.region()
}

func (g *gpu) allocate(size int, bounce bool) (device.Region, error) {
	d := g.lock()
	defer d.mu.Unlock()
	if free := g.info.Memory - g.used; size > free {
		return device.Region{}, device.OutOfMemory(g.info, size, free)
	}
	d.lastID++
	e := &extent{data: make([]byte, size), on: g, id: d.lastID, pooled: !bounce && d.config.Pooled != nil && d.config.Pooled(d.lastID)}
	if err := d.add(e); err != nil {
		return device.Region{}, err
	}
	g.used += size
	return e.region(), nil
}

func (g *gpu) Free(r device.Region) error {
	d := g.lock()
	defer d.mu.Unlock()
	e, err := d.remove(r.Base, g, false)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(d.ranges, func(m *extent) bool { return m.id == e.id }) {
		d.counts.FreedWhileMapped++
	}
	g.used -= r.Size
	return nil
}

func (g *gpu) Copy(dst, src unsafe.Pointer, size int) error {
	d := g.lock()
	defer d.mu.Unlock()
	memory := func(p unsafe.Pointer) []byte {
		if e, offset := d.find(uintptr(p)); e != nil {
			return e.data[offset : offset+size]
		}
		return unsafe.Slice((*byte)(p), size)
	}
	copy(memory(dst), memory(src))
	return nil
}

func (g *gpu) AllocPinned(size int) ([]byte, error) {
	d := g.lock()
	defer d.mu.Unlock()
	memory := make([]byte, size)
	d.ranges = append(d.ranges, &extent{addresses: memory, data: memory})
	return memory, nil
}

func (g *gpu) FreePinned(memory []byte) error {
	g.awaitBlockedThread()
	d := g.lock()
	defer d.mu.Unlock()
	_, err := d.remove(unsafe.Pointer(&memory[0]), nil, false)
	return err
}

func (g *gpu) Pin(memory []byte) (unsafe.Pointer, error) {
	g.awaitBlockedThread()
	d := g.lock()
	defer d.mu.Unlock()
	if d.config.NoPins {
		return nil, errors.New("simulated: this memory cannot be pinned")
	}
	e, _ := d.find(uintptr(unsafe.Pointer(&memory[0])))
	if e == nil {
		e = &extent{addresses: memory, data: memory}
		d.ranges = append(d.ranges, e)
	}
	e.pins++
	d.counts.Pinned++
	return e.start(), nil
}

func (g *gpu) Unpin(memory []byte) (err error) {
	d := g.lock()
	defer d.mu.Unlock()
	e, _ := d.find(uintptr(unsafe.Pointer(&memory[0])))
	if e == nil || e.pins == 0 {
		return errors.New("simulated: this memory is not pinned")
	}
	d.counts.Pinned--
	e.pins--
	if e.pins == 0 {
		_, err = d.remove(e.start(), nil, false)
	}
	return err
}

func (g *gpu) Export(r device.Region) (h device.Handle, err error) {
	d := g.lock()
	defer d.mu.Unlock()
	if e, _ := d.find(uintptr(r.Base)); d.config.NoHandles || e != nil && e.pooled {
		return h, errors.New("simulated: this memory has no handle")
	}
	d.counts.Exports++
	binary.LittleEndian.PutUint64(h[:], r.ID)
	return h, nil
}

func (g *gpu) Map(h device.Handle) (unsafe.Pointer, error) {
	d := g.lock()
	defer d.mu.Unlock()
	id := binary.LittleEndian.Uint64(h[:])
	i := slices.IndexFunc(d.ranges, func(e *extent) bool { return e.id == id && !e.mapped })
	if i < 0 || slices.Contains(d.config.NoMaps, g.info.Index) || g.Link(d.ranges[i].on.info.UUID) == device.Staged {
		return nil, errors.New("simulated: the handle does not open")
	}
	e := &extent{data: d.ranges[i].data, on: g, id: id, mapped: true}
	d.counts.Maps++
	err := d.add(e)
	return e.start(), err
}

func (g *gpu) Unmap(p unsafe.Pointer) error {
	d := g.lock()
	defer d.mu.Unlock()
	d.counts.Unmaps++
	_, err := d.remove(p, g, true)
	return err
}
