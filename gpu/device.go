// Package gpu puts MPI buffers in the memory of NVIDIA GPUs.
//
// It loads the CUDA driver when it is first used, and needs neither cgo nor the
// CUDA toolkit. A Buffer's DeviceSlice goes to the ordinary calls of package
// mpi, mixed freely with host slices:
//
//	dev, err := gpu.Select(world)
//	...
//	buf, err := gpu.Alloc[float32](dev, n)
//	...
//	err = mpi.Allreduce(world, buf.DeviceSlice(), buf.DeviceSlice(), mpi.Sum)
//
// There the host waits for each call. On a [Comm], which [Bind] ties to a [Stream],
// the stream waits instead, as in NCCL. With a [Team], kernels communicate by
// themselves, as in NVSHMEM. [Load] and [Stream.Launch] run kernels. See docs/gpu.md.
//
// The package owns devices, their memory, streams and kernels. It leaves protocols
// and algorithms to the layers below package mpi.
//
// # Ordering
//
// The calls of package mpi work in each device's primary context, on streams that
// wait for none of the program's. Finish the work that uses a buffer, by
// synchronizing its stream, before you pass the buffer to one. When the call
// or its Wait returns, the data is in place for work on any stream.
package gpu

import (
	"fmt"
	"sync"

	"github.com/gompi/gompi/gpu/internal/cuda"
	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/base/errs"
)

func init() {
	device.Register(device.Source{Load: sync.OnceValues(cuda.Load), Installed: cuda.Installed})
}

// ErrOutOfMemory matches, in errors.Is, the error of an allocation that does not fit its device.
var ErrOutOfMemory error = errs.NoMemory

// Device is a GPU. It stays open until the process ends, and is safe to use from
// any goroutine. A nil Device has the index -1, no name and no memory.
type Device struct{ dev device.Device }

// Count returns the number of devices that the process sees. If there are none,
// the error says why.
func Count() (int, error) {
	devices, err := list()
	return len(devices), fail("Count", err)
}

func list() ([]device.Info, error) {
	driver, err := device.Load()
	if err != nil {
		return nil, err
	}
	return driver.Devices()
}

// Open returns the device with a CUDA device number, from 0 to Count-1.
func Open(index int) (*Device, error) {
	driver, err := device.Load()
	if err != nil {
		return nil, fail("Open", err)
	}
	dev, err := driver.Open(index)
	if err != nil {
		return nil, fail("Open", err)
	}
	return &Device{dev}, nil
}

func (d *Device) info() device.Info {
	if d == nil || d.dev == nil {
		return device.Info{Index: -1}
	}
	return d.dev.Info()
}

// Index returns the CUDA device number.
func (d *Device) Index() int { return d.info().Index }

// Name returns the name of the model.
func (d *Device) Name() string { return d.info().Name }

// Memory returns the size of the device's memory in bytes.
func (d *Device) Memory() int { return d.info().Memory }

// fail names the call in an error that is not nil.
func fail(call string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("gpu.%s: %w", call, err)
}
