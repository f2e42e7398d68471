// Package gpu runs the intra-node stage of a collective on device memory. It
// implements schedule.Device: the ranks of a node exchange descriptors of their
// buffers, and one leader for each device maps them all and runs the kernels.
//
// It owns the format of those descriptors. It chooses no algorithm, sends no message
// and calls no driver but through package device. The worker's lock guards it.
package gpu

import (
	"cmp"
	"unsafe"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/base/freelist"
	"github.com/gompi/gompi/internal/collectives/schedule"
)

// Worker is what an Executor needs of a rank's worker. The last three release its lock while they wait.
type Worker interface {
	Rank() int
	Devices() *device.Manager
	ReadDevice(dst []byte, src datatype.Buffer, offset int) error
	WriteDevice(dst datatype.Buffer, offset int, src []byte) error
	AwaitDevice(device.Fence) error
}

// Executor runs the parts of collectives that touch device memory.
type Executor struct {
	w    Worker
	maps bool
	free freelist.List[*nodeMapping]
}

// NewExecutor returns the executor of a rank. It touches no device yet. See schedule.Device for maps.
func NewExecutor(w Worker, maps bool) *Executor { return &Executor{w: w, maps: maps} }

// Maps implements schedule.Device.
func (e *Executor) Maps() bool { return e.maps }

// Read implements schedule.Device.
func (e *Executor) Read(dst []byte, src datatype.Buffer, off int) error {
	return e.w.ReadDevice(dst, src, off)
}

// Write implements schedule.Device.
func (e *Executor) Write(dst datatype.Buffer, off int, src []byte) error {
	return e.w.WriteDevice(dst, off, src)
}

// Copy implements schedule.Device. Buffers that overlap or have gaps go through a bounce buffer.
func (e *Executor) Copy(dst datatype.Buffer, dstOff int, src datatype.Buffer, srcOff, n int) (bool, error) {
	to, wholeDst, err := device.SpanOf(dst)
	if err != nil {
		return false, err
	}
	from, wholeSrc, err := device.SpanOf(src)
	if err != nil || to.Region.Device != from.Region.Device {
		return false, err
	}
	stream, err := e.w.Devices().Stream(to.Region.Device, dst.Memory)
	if err != nil {
		return false, err
	}
	a, b := unsafe.Add(to.Start, dstOff), unsafe.Add(from.Start, srcOff)
	if wholeDst && wholeSrc && (uintptr(a) >= uintptr(b)+uintptr(n) || uintptr(b) >= uintptr(a)+uintptr(n)) {
		stream.Copy(a, b, n)
		return true, e.w.AwaitDevice(stream.Fence())
	}
	bounce, err := device.TakeBounce(stream.Device, min(n, device.MaxBounce))
	if err != nil {
		device.WarnOfNoBounce(err)
		return false, nil
	}
	defer device.ReturnBounce(bounce)
	for done := 0; done < n && err == nil; done += bounce.Size {
		part := min(n-done, bounce.Size)
		if err = stream.Pack(bounce.Base, src, srcOff+done, part); err == nil {
			err = stream.Unpack(dst, dstOff+done, bounce.Base, part)
		}
	}
	return true, cmp.Or(err, e.w.AwaitDevice(stream.Fence()))
}

// Offer implements schedule.Device. A call is staged if it has a buffer on the host, buffers on
// two devices, or an operation without a kernel. Staging reports any error in a buffer.
func (e *Executor) Offer(descriptor []byte, call *schedule.DeviceCall) schedule.Mapping {
	m := freelist.GetOrNew(&e.free)
	m.executor, m.call = e, call
	if !m.offer() {
		m.Close()
		return nil
	}
	m.own.encode(descriptor)
	return m
}

// Release implements schedule.Device.
func (e *Executor) Release(segment []byte, end func()) { e.w.Devices().Release(segment, end) }
