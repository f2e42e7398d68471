package worker

import (
	"time"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/base/freelist"
	"github.com/gompi/gompi/internal/base/memorder"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// unmapPatience bounds how long freeing memory waits for a peer that is stopped.
const unmapPatience = 5 * time.Second

// deviceState is the engine's state for device buffers.
type deviceState struct {
	// NoMapping makes all device data pass through the host. Set it before use.
	NoMapping bool

	devices          *device.Manager // nil until first used
	unmapping        map[int]int     // by peer, the kindUnmap notices that await an answer
	deviceRendezvous freelist.List[*deviceRendezvous]
	stagings         freelist.List[*staging]
	bouncing         int // the sends that hold a bounce buffer
}

// Devices returns the manager of the rank's devices.
func (e *Engine) Devices() *device.Manager {
	if e.devices == nil {
		e.devices, e.unmapping = device.NewManager((*devicePeers)(e.worker)), map[int]int{}
	}
	return e.devices
}

// Maps reports whether this rank tries to map the device memory of a peer, and lets the
// peer map its own. It needs no lock.
func (e *Engine) Maps(peer int) bool { return !e.NoMapping && e.onThisNode(peer) }

func (e *Engine) closeDevices() error {
	if e.devices == nil {
		return nil
	}
	return e.devices.Close(e.worker.Unlocked)
}

// devicePeers is the worker as its device manager sees it.
type devicePeers Worker

func (d *devicePeers) Wake() { (*Worker)(d).Wake() }

func (d *devicePeers) Locked(f func()) {
	w := (*Worker)(d)
	w.Do(func() {
		f()
		w.Flush()
	})
}

func (d *devicePeers) Unmap(peer int, allocation uint64) {
	d.unmapping[peer]++
	d.sendControl(d.endpoint(peer), allocationHeader{allocation}.encode(), nil)
}

// Freeing returns when no peer has the region mapped, since the driver cannot reuse the
// memory until then.
func (d *devicePeers) Freeing(r device.Region) {
	w, late := (*Worker)(d), make(chan struct{})
	defer time.AfterFunc(unmapPatience, func() { close(late) }).Stop()
	w.Do(func() {
		w.devices.Unexport(r)
		w.Until(func() bool {
			for peer, unanswered := range w.unmapping {
				if unanswered > 0 && w.Failure(peer) == nil {
					return false
				}
			}
			return true
		}, late)
	})
}

// arriveUnmap handles kindUnmap and kindUnmapDone.
func (e *Engine) arriveUnmap(ep *endpoint, h *lane.Header) {
	e.Devices()
	if h.Kind == kindUnmap {
		e.Run(&unmapTask{e, ep, decodeAllocation(h).allocation})
	} else {
		e.unmapping[ep.peer]--
	}
}

// unmapTask closes a peer's allocation once no copy uses it.
type unmapTask struct {
	e          *Engine
	ep         *endpoint
	allocation uint64
}

func (t *unmapTask) Advance() (moved, done bool) {
	if done = t.e.devices.CloseImport(t.ep.peer, t.allocation); done {
		t.e.sendControl(t.ep, lane.Header{Kind: kindUnmapDone}, nil)
	}
	return done, done
}

// ReadDevice fills dst with the packed bytes of a device buffer from an offset on. Its caller
// holds the lock, which it releases between polls of the device, as Unlocked does.
func (w *Worker) ReadDevice(dst []byte, src datatype.Buffer, offset int) error {
	return w.copyDevice(src, len(dst), func(s *device.Stream) error { return s.Download(dst, src, offset) })
}

// WriteDevice is the reverse of ReadDevice.
func (w *Worker) WriteDevice(dst datatype.Buffer, offset int, src []byte) error {
	return w.copyDevice(dst, len(src), func(s *device.Stream) error { return s.Upload(dst, offset, src) })
}

func (w *Worker) copyDevice(b datatype.Buffer, size int, queue func(*device.Stream) error) error {
	if size == 0 {
		return nil
	}
	stream, err := w.Devices().StreamOf(b)
	if err == nil {
		err = queue(stream)
	}
	if err != nil {
		return err
	}
	return w.AwaitDevice(stream.StagingFence())
}

// AwaitDevice waits for a fence. Its caller holds the lock, which it releases between polls.
func (w *Worker) AwaitDevice(fence device.Fence) error {
	for ; ; w.Unlocked(memorder.Pause) {
		if reached, err := fence.Reached(); reached || err != nil {
			return err
		}
	}
}
