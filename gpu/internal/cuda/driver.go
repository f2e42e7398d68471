package cuda

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/base/device"
)

// Driver is the device.Driver of NVIDIA GPUs.
type Driver struct {
	api     *api
	process [7]byte // tells this process's handles from others'
	devices func() ([]*deviceEntry, error)
	fileAPI func() (*fileAPI, error)

	mu     sync.Mutex
	pinned map[*byte]int // how often each range has been pinned
}

// A deviceEntry is a device that may not be open yet.
type deviceEntry struct {
	info   device.Info
	handle uintptr // CUdevice
	open   func() (*gpu, error)
}

// Installed reports whether the kernel's side of the driver is there, on Linux
// or on Windows' subsystem for it.
func Installed() bool {
	return unix.Access("/dev/nvidiactl", unix.F_OK) == nil || unix.Access("/dev/dxg", unix.F_OK) == nil
}

// Load loads the driver. It does not initialise it.
func Load() (device.Driver, error) { return load(library) }

func load(name string) (device.Driver, error) {
	a, err := loadAPI(name)
	if err != nil {
		return nil, err
	}
	d := &Driver{api: a, fileAPI: sync.OnceValues(loadFileAPI), pinned: map[*byte]int{}}
	rand.Read(d.process[:])
	d.devices = sync.OnceValues(d.enumerate)
	return d, nil
}

func (d *Driver) enumerate() ([]*deviceEntry, error) {
	f := d.api.frame()
	defer f.release()
	r := f.try(cuInit, 0)
	if r != noDevice {
		if err := f.check(cuInit, r); err != nil {
			return nil, fmt.Errorf("the NVIDIA driver does not start: %w", err)
		}
		if err := f.call(cuDeviceGetCount, address(&f.word[0])); err != nil {
			return nil, err
		}
	}
	devices := make([]*deviceEntry, f.word[0])
	if len(devices) == 0 {
		if visible, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set {
			return nil, fmt.Errorf("no CUDA device: CUDA_VISIBLE_DEVICES is %q", visible)
		}
		return nil, errors.New("no CUDA device: the driver finds none")
	}
	for i := range devices {
		c, err := describe(f, i)
		if err != nil {
			return nil, err
		}
		c.open = sync.OnceValues(func() (*gpu, error) { return d.open(c) })
		devices[i] = c
	}
	return devices, nil
}

func describe(f *frame, index int) (*deviceEntry, error) {
	f.word[0] = 0
	if err := f.call(cuDeviceGet, address(&f.word[0]), uintptr(index)); err != nil {
		return nil, err
	}
	c := &deviceEntry{handle: f.word[0], info: device.Info{Index: index}}
	if err := f.call(cuDeviceGetName, address(&f.bytes), uintptr(len(f.bytes)), c.handle); err != nil {
		return nil, err
	}
	c.info.Name = unix.ByteSliceToString(f.bytes[:])
	if err := f.call(cuDeviceGetUuid, address(&f.bytes), c.handle); err != nil {
		return nil, err
	}
	copy(c.info.UUID[:], f.bytes[:])
	if f.try(cuDeviceGetPCIBusID, address(&f.bytes), uintptr(len(f.bytes)), c.handle) == success { // not every GPU is on PCI
		c.info.PCI = strings.ToLower(unix.ByteSliceToString(f.bytes[:]))
	}
	err := f.call(cuDeviceTotalMem, address(&f.word[0]), c.handle)
	c.info.Memory = int(f.word[0])
	return c, err
}

// Devices implements device.Driver.
func (d *Driver) Devices() ([]device.Info, error) {
	devices, err := d.devices()
	infos := make([]device.Info, len(devices))
	for i, c := range devices {
		infos[i] = c.info
	}
	return infos, err
}

// Open implements device.Driver.
func (d *Driver) Open(index int) (device.Device, error) {
	devices, err := d.devices()
	if err != nil {
		return nil, err
	}
	if index < 0 || index >= len(devices) {
		return nil, fmt.Errorf("no CUDA device %d: the process sees %d", index, len(devices))
	}
	g, err := devices[index].open()
	if err != nil {
		return nil, fmt.Errorf("CUDA device %d: %w", index, err)
	}
	return g, nil
}

// Link implements device.Driver.
func (d *Driver) Link(index int, to device.UUID) device.Link {
	link := d.access(index, to)
	if link == device.Peer {
		devices, _ := d.devices()
		if d.hasNVLink(devices[index].info.UUID, to) {
			return device.NVLink
		}
	}
	return link
}

// access is Link without the slow query for NVLink.
func (d *Driver) access(index int, to device.UUID) device.Link {
	devices, _ := d.devices()
	from := devices[index]
	if from.info.UUID == to {
		return device.Same
	}
	for _, c := range devices {
		if c.info.UUID != to {
			continue
		}
		f := d.api.frame()
		defer f.release()
		if f.try(cuDeviceCanAccessPeer, address(&f.word[0]), from.handle, c.handle) == success && f.word[0] != 0 {
			return device.Peer
		}
		return device.Staged
	}
	return device.Hidden
}

// The values of CUpointer_attribute.
const (
	attrMemoryType = 2
	attrSyncMemops = 6
	attrBufferID   = 7
	attrOrdinal    = 9
	attrHasHandle  = 10
	attrRangeStart = 11
	attrRangeSize  = 12
)

// The values of CUmemorytype.
const (
	memoryDevice  = 2
	memoryUnified = 4
)

// Find implements device.Driver. It does not initialise the driver if the program
// has not.
func (d *Driver) Find(p uintptr) (device.Region, bool) { return d.find(p, false) }

// Admit implements device.Driver.
func (d *Driver) Admit(p uintptr) (device.Region, bool) { return d.find(p, true) }

func (d *Driver) find(p uintptr, admit bool) (device.Region, bool) {
	f := d.api.frame()
	defer f.release()
	f.keys = [...]uint32{attrMemoryType, attrOrdinal, attrRangeStart, attrRangeSize, attrBufferID, attrSyncMemops, attrHasHandle}
	for i := range f.refs {
		f.refs[i] = address(&f.word[i])
	}
	r := f.try(cuPointerGetAttributes, uintptr(len(f.keys)), address(&f.keys), address(&f.refs), p)
	if r != success || f.word[0] != memoryDevice {
		return device.Region{}, false
	}
	region := device.Region{Base: toPointer(f.word[2]), Size: int(f.word[3]), ID: uint64(f.word[4])}
	if f.word[6] == 0 {
		region.ID = 0 // the range of cuMemCreate's memory is all of a reservation, whose pieces have IDs of their own
	}
	dev, err := d.Open(int(int32(f.word[1])))
	if err != nil {
		region.Device = device.Broken{Err: err}
		return region, true
	}
	if admit && f.word[5] == 0 {
		dev.(*gpu).enableSyncMemops(p)
	}
	region.Device = dev
	return region, true
}
