package worker

import (
	"encoding/binary"
	"unsafe"

	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/base/freelist"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// byMapping is the protocol by which the receiver's device copies from the sender's.
const byMapping = Protocols

// deviceRendezvous is the Task that moves the data of a rendezvous for a side whose buffer
// is on a device. It keeps the rendezvous busy until the device is done.
//
// A receiver asks for byMapping where that may work. A sender that can answers with a
// descriptor of its memory, and the receiver's device copies the data. If that memory has no
// IPC handle or is not contiguous, the sender packs one part after another into a bounce buffer,
// and describes that. In every other case the data travels in fragments, which each side stages
// through pinned buffers.
type deviceRendezvous struct {
	rv     *rendezvous
	stream *device.Stream
	span   device.Span
	whole  bool // span is all of the buffer

	// A sender of fragments reads chunks, and has sent this much of the oldest.
	reader device.Reader
	sent   int

	// Of a mapped message, the bytes [described-part, described) are at the descriptor.
	descriptor      device.Descriptor
	described, part int
	bounce          device.Region  // of a sender
	mapping         *device.Import // of a receiver
	// While draining is set, the side waits for the fence.
	fence    device.Fence
	draining bool

	notice [partOffset + 8]byte
}

// The layout of a kindDescriptor's payload, after the descriptor.
const (
	ownerOffset = device.DescriptorSize
	partOffset  = ownerOffset + len(device.UUID{})
)

// A rank has at most maxBouncing sends in bounce buffers, of at most maxPart bytes each.
const maxBouncing, maxPart = 4, device.MaxBounce / 2

// useDevice attaches a deviceRendezvous, and reports whether the two sides might map.
func (rv *rendezvous) useDevice() (mappable bool, err error) {
	e := rv.e
	span, whole, err := device.SpanOf(rv.buffer)
	if err != nil {
		return false, err
	}
	stream, err := e.Devices().Stream(span.Region.Device, rv.buffer.Memory)
	if err != nil {
		return false, err
	}
	rv.device = freelist.GetOrNew(&e.deviceRendezvous)
	*rv.device = deviceRendezvous{rv: rv, stream: stream, span: span, whole: whole}
	return e.Maps(rv.ep.peer), nil
}

func (rv *rendezvous) dropDevice() {
	rv.device.dropBounce()
	rv.e.deviceRendezvous.Put(rv.device)
	rv.device = nil
}

func (d *deviceRendezvous) start() {
	d.rv.busy++
	d.rv.e.Run(d)
}

// fetchToDevice is the rest of fetch for a device buffer.
func (rv *rendezvous) fetchToDevice() {
	mappable, err := rv.useDevice()
	if err != nil {
		rv.e.sendNotice(rv.ep, kindFIN, rv.remoteID)
		rv.fail(err)
		return
	}
	rv.missing = rv.size
	if mappable {
		rv.protocol = byMapping
	}
	rv.sendCTS(nil)
	rv.device.start()
}

// supplyFromDevice is supply for a device buffer.
func (rv *rendezvous) supplyFromDevice() {
	mappable, err := rv.useDevice()
	if err != nil {
		rv.e.sendNotice(rv.ep, kindDeviceFailed, rv.remoteID)
		rv.fail(err)
		return
	}
	d := rv.device
	if rv.protocol != byMapping || !mappable {
		d.useFragments()
		d.start()
		return
	}
	if d.whole {
		d.descriptor, err = rv.e.devices.Export(d.span)
	}
	if d.whole && err == nil {
		d.sendDescriptor(d.span.Region, rv.size)
	} else {
		d.start()
	}
}

// sendDescriptor says that the next bytes of the message are at d.descriptor, which is of a region.
func (d *deviceRendezvous) sendDescriptor(r device.Region, part int) {
	rv := d.rv
	rv.e.devices.Share(r, rv.ep.peer)
	owner := d.stream.Device.Info().UUID
	d.descriptor.Encode(d.notice[:])
	copy(d.notice[ownerOffset:], owner[:])
	binary.LittleEndian.PutUint64(d.notice[partOffset:], uint64(part))
	rv.e.sendControl(rv.ep, noticeHeader{kind: kindDescriptor, id: rv.remoteID}.encode(), d.notice[:])
	d.described += part
	rv.ep.traffic.mapped += uint64(part)
}

// sendByBounce packs the next part into the bounce buffer, and describes it once it is there.
func (d *deviceRendezvous) sendByBounce() (moved, done bool, err error) {
	rv := d.rv
	if d.draining {
		done, err = d.fence.Reached()
		if done {
			d.draining = false
			d.sendDescriptor(d.bounce, d.part)
		}
		return true, done, err
	}
	d.part = min(rv.size-d.described, maxPart)
	switch {
	case rv.ep.failure != nil:
		return true, true, nil
	case d.bounce.Base == nil && rv.e.bouncing == maxBouncing:
		return false, false, nil
	case d.bounce.Base == nil && !d.takeBounce():
		d.useFragments()
		return true, false, nil
	}
	if err = d.stream.Pack(d.bounce.Base, rv.buffer, d.described, d.part); err != nil {
		d.stream.Synchronize()
	}
	d.fence, d.draining = d.stream.Fence(), true
	return true, false, err
}

// takeBounce reports whether it has got a bounce buffer that the peer could map.
func (d *deviceRendezvous) takeBounce() bool {
	bounce, err := device.TakeBounce(d.stream.Device, d.part)
	if err != nil {
		device.WarnOfNoBounce(err)
		return false
	}
	d.bounce = bounce
	d.rv.e.bouncing++
	d.descriptor, err = d.rv.e.devices.ExportBounce(bounce)
	return err == nil
}

func (d *deviceRendezvous) dropBounce() {
	if d.bounce.Base != nil {
		device.ReturnBounce(d.bounce)
		d.bounce = device.Region{}
		d.rv.e.bouncing--
	}
}

// useFragments makes the sender's task send fragments.
func (d *deviceRendezvous) useFragments() {
	rv := d.rv
	d.dropBounce()
	rv.awaiting, rv.protocol = false, ByFragments
	d.reader = d.stream.Reader(rv.buffer, rv.size)
}

// deliverDeviceNotice is deliver for the kinds of message that only devices cause.
func (rv *rendezvous) deliverDeviceNotice(h *lane.Header, payload []byte) bool {
	d := rv.device
	asked := d != nil && rv.protocol == byMapping
	switch {
	case h.Kind == kindDescriptor && asked && !rv.sending && d.mapping == nil && len(payload) == len(d.notice):
		d.descriptor.Decode(payload)
		d.part = int(min(binary.LittleEndian.Uint64(payload[partOffset:]), uint64(rv.missing)))
		d.mapping = rv.e.devices.Import(rv.ep.peer, &d.descriptor, device.UUID(payload[ownerOffset:]), d.stream.Device)
	case h.Kind == kindNextPart && asked && rv.sending && rv.busy == 0 && d.described < rv.size:
		d.start()
	case h.Kind == kindUnmapped && asked && rv.sending && rv.busy == 0:
		rv.ep.traffic.mapped -= uint64(d.described)
		d.useFragments()
		d.start()
	case h.Kind == kindDeviceFailed && !rv.sending:
		rv.fail(errs.New(errs.Other, "%s could not read the message from its device", rv.e.Name(rv.ep.peer)))
	default:
		return false
	}
	return true
}

// upload stores a fragment. After an error the rest is discarded. The fragment is the lane's
// only during this call, so if all pinned buffers are in use it waits for the oldest's copy.
func (d *deviceRendezvous) upload(fragment []byte, offset int) {
	if rv := d.rv; rv.err == nil {
		rv.err = d.stream.Upload(rv.buffer, offset, fragment)
	}
}

// Advance reports a move while the device works, since nothing would wake the rank when it
// is done.
func (d *deviceRendezvous) Advance() (moved, done bool) {
	rv := d.rv
	var err error
	switch {
	case !rv.sending:
		moved, done, err = d.receive()
	case rv.protocol == byMapping:
		moved, done, err = d.sendByBounce()
	default:
		moved, done, err = d.send()
	}
	if !done && err == nil {
		return moved, false
	}
	if err != nil && rv.sending {
		rv.awaiting = false
		rv.e.sendNotice(rv.ep, kindDeviceFailed, rv.remoteID)
	}
	if rv.err == nil {
		rv.err = err
	}
	rv.busy--
	rv.finishIfDone()
	return true, true
}

func (d *deviceRendezvous) send() (moved, done bool, err error) {
	rv := d.rv
	for range fragmentsPerTurn {
		if rv.ep.failure != nil {
			d.reader.Close()
			return true, true, nil
		}
		chunk, err := d.reader.Peek()
		if err != nil {
			d.reader.Close()
			return true, true, err
		}
		if chunk == nil {
			return moved || d.reader.Busy(), false, nil
		}
		fragment := chunk[d.sent:min(d.sent+rv.ep.maxFragment, len(chunk))]
		if !rv.e.put(rv.ep, dataHeader{rv.remoteID, rv.offset}.encode(), fragment) {
			break
		}
		moved = true
		d.sent += len(fragment)
		if d.sent == len(chunk) {
			d.reader.Release()
			d.sent = 0
		}
		rv.offset += len(fragment)
		if rv.offset == rv.size {
			return true, true, nil
		}
	}
	return moved, false, nil
}

func (d *deviceRendezvous) receive() (moved, done bool, err error) {
	rv := d.rv
	switch {
	case d.draining:
	case rv.missing == 0:
		d.fence, d.draining = d.stream.StagingFence(), true
	case d.mapping != nil:
		return d.copyMapped(), false, nil
	default:
		return false, false, nil
	}
	done, err = d.fence.Reached()
	if !done && err == nil || d.mapping == nil {
		return true, done, err
	}
	d.mapping.Release()
	d.mapping = nil
	if failed := err != nil || rv.err != nil; failed || rv.missing == 0 {
		rv.missing = 0
		rv.e.sendControl(rv.ep, noticeHeader{kind: kindFIN, id: rv.remoteID, failed: failed}.encode(), nil)
		return true, true, err
	}
	d.draining = false
	rv.e.sendNotice(rv.ep, kindNextPart, rv.remoteID)
	return true, false, nil
}

// copyMapped queues the copy once the sender's memory is mapped, or asks for fragments if
// it cannot be.
func (d *deviceRendezvous) copyMapped() (moved bool) {
	rv := d.rv
	start, err := d.mapping.Address()
	switch {
	case err != nil:
		d.mapping.Release()
		d.mapping, rv.protocol = nil, ByFragments
		rv.e.sendNotice(rv.ep, kindUnmapped, rv.remoteID)
	case start != nil:
		rv.err = d.stream.Unpack(rv.buffer, rv.size-rv.missing, unsafe.Add(start, d.descriptor.Offset), d.part)
		d.fence, d.draining = d.stream.Fence(), true
		rv.missing -= d.part
	}
	return err != nil || start != nil
}
