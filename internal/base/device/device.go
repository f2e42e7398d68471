// Package device is the library's interface to accelerators. It owns the process's
// registry of device memory and, through a Manager, each rank's queues, pinned
// staging buffers and IPC mappings of its peers' memory.
//
// It loads no driver itself: importing package gpu registers one. It sends no
// message, and may not import the worker, a lane or anything above them.
//
// A device address is held in an unsafe.Pointer, and never dereferenced.
package device

import "unsafe"

// Driver finds the devices of a host.
type Driver interface {
	// Devices lists what the process can see, without opening anything.
	Devices() ([]Info, error)
	// Link says how device index reaches the memory of another.
	Link(index int, to UUID) Link
	// Open returns a device, the same one each time. It may be slow.
	Open(index int) (Device, error)
	// DeviceOfStream opens the device that a program's stream is on.
	DeviceOfStream(handle uintptr) (Programmable, error)
	// OpenFile returns direct access between devices and the file of a descriptor, or why there is none.
	OpenFile(fd int) (File, error)
	// Find returns the device allocation that holds an address.
	Find(address uintptr) (Region, bool)
	// Admit is Find for a buffer that the program passes to a call. It may wait for the program's
	// work on the device, so only the program's own threads call it.
	Admit(address uintptr) (Region, bool)
}

// File moves data between device memory and a file, as GPUDirect Storage does.
type File interface {
	// Transfer reads or writes size bytes at a position, and returns how many it has. Without
	// an error, only the end of the file makes that fewer.
	Transfer(s Span, size, position int, write bool) (int, error)
	Close() error
}

// UUID names a device to every process, however each numbers its devices.
type UUID [16]byte

// Info describes a device.
type Info struct {
	Index  int
	Name   string
	UUID   UUID
	Memory int // bytes
	// PCI is its address as sysfs spells it, such as "0000:3b:00.0", or is empty.
	PCI string
}

// Link is how one device reaches the memory of another.
type Link uint8

// The links between devices.
const (
	Staged Link = iota // only through the host
	Hidden             // the process cannot see the other device; mapping may still work
	Peer               // peer access by other means than NVLink, or by means unknown
	NVLink
	Same
)

func (l Link) String() string {
	return [...]string{"staged through the host", "not visible", "peer access", "NVLink", "same device"}[l]
}

// Handle is an IPC handle: it lets another process of the host map an allocation.
type Handle [80]byte

// Device is one accelerator. Any goroutine may call its methods. All but Info,
// Link and Export may wait for the device, so never hold a worker's lock.
type Device interface {
	Info() Info
	Link(to UUID) Link
	// Alloc returns zeroed memory. Size is positive.
	Alloc(size int) (Region, error)
	// Reserve is Alloc without the zeroing, and so waits for no work of the device.
	Reserve(size int) (Region, error)
	Free(Region) error
	// Bounces returns the device's one pool of bounce buffers.
	Bounces() *BouncePool
	// Copy moves bytes between any kinds of memory, and waits.
	Copy(dst, src unsafe.Pointer, size int) error
	// AllocPinned returns host memory that queues copy from and to without blocking.
	AllocPinned(size int) ([]byte, error)
	FreePinned([]byte) error
	// Pin makes other host memory like that of AllocPinned, and returns the address by which
	// queues reach it. Pin and Unpin nest for one range, and other ranges must not share its pages.
	Pin([]byte) (unsafe.Pointer, error)
	Unpin([]byte) error
	Export(Region) (Handle, error)
	// Map makes an exported allocation addressable by this device's queues.
	Map(Handle) (unsafe.Pointer, error)
	Unmap(unsafe.Pointer) error
	NewQueue() (Queue, error)
}

// Region is one whole allocation of device memory.
type Region struct {
	Base unsafe.Pointer
	Size int
	// ID tells this allocation from all others that the process makes, also
	// from those that later get the same address. It may be 0 in memory that has no IPC handle.
	ID     uint64
	Device Device
}

// Contains reports whether the size bytes at p lie within r.
func (r Region) Contains(p unsafe.Pointer, size int) bool {
	offset := uintptr(p) - uintptr(r.Base)
	return offset <= uintptr(r.Size) && uintptr(size) <= uintptr(r.Size)-offset
}

// Queue runs work on a device in order, like a CUDA stream. One goroutine uses it at
// a time. Addresses are of device memory, mapped memory or pinned memory. After its
// first error a queue takes no more work, and Reached and Wait return that error.
type Queue interface {
	Copy(Move)
	// CopyAll makes copies that do not depend on each other, at once.
	CopyAll([]Move)
	// Combine stores src[0] op src[1] op ... in every dst, for size bytes. It
	// takes up to MaxFan of each. A dst may be a src, but not overlap one.
	Combine(k Kernel, dst, src []unsafe.Pointer, size int)
	// Record returns an event that is reached when the work queued so far has ended.
	// Later events compare greater.
	Record() Event
	// Reached reports, without blocking, whether the work before e has ended.
	Reached(e Event) (bool, error)
	// Wait blocks until all work has ended.
	Wait() error
	Close() error
}

// Event is a point in a queue's work. The zero Event has always been reached.
type Event uint64

// MaxFan is the most sources, and the most destinations, of one Combine.
const MaxFan = 32

// Move copies Size bytes or, if Rows > 1, that many rows of Size bytes whose
// starts lie a pitch apart.
type Move struct {
	Dst, Src           unsafe.Pointer
	Size               int
	Rows               int
	DstPitch, SrcPitch int
}

// Kernel selects what Combine computes. The zero Kernel copies one source.
type Kernel struct {
	Op   Op
	Elem Elem
}

// Op is an operation that devices have kernels for.
type Op uint32

// The operations, numbered as in the kernels' source.
const (
	Sum Op = iota
	Prod
	Min
	Max
	// The rest are for integers alone.
	UnsignedMin
	UnsignedMax
	LAnd
	LOr
	LXor
	BAnd
	BOr
	BXor
)

// Elem is an element type that devices have kernels for.
type Elem uint8

// The element types.
const (
	Int8 Elem = iota
	Int16
	Int32
	Int64
	Float16
	BFloat16
	Float32
	Float64
)

// Size returns the bytes of one element.
func (e Elem) Size() int { return [...]int{1, 2, 4, 8, 2, 2, 4, 8}[e] }
