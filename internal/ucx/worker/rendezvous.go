package worker

import (
	"errors"
	"time"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/base/freelist"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// fragmentsPerTurn bounds how long one rendezvous keeps the lock.
const fragmentsPerTurn = 8

// rendezvous is one side of a message whose sender waits for the receiver. The sender
// announces it by an RTS. Once a receive matches, the receiver picks the protocol that
// moves the data, and either reads it or asks for it by a CTS. A FIN tells the other side
// that a read or write has ended. A short synchronous message brings its data along, and
// gets only the FIN.
//
// A rendezvous ends when nothing more is expected from the peer and no lane uses its buffer.
type rendezvous struct {
	e            *Engine
	ep           *endpoint
	op           *operation // nil while it is free
	buffer       datatype.Buffer
	id, remoteID rendezvousID
	key          lane.Key // of this side's buffer, or 0
	body         body
	device       *deviceRendezvous // nil for a host buffer
	nextBulk     *rendezvous

	size    int // bytes to move
	offset  int // bytes that a sender has pushed as fragments
	missing int // bytes that a receiver awaits through its link
	busy    int // what the lanes, the backlog or a device still hold of it
	err     error
	started time.Duration // 0 unless it is being timed

	protocol   Protocol
	sending    bool
	awaiting   bool // the peer has yet to answer, or to say that its part is done
	cancelSent bool
	abandoned  bool
	pulled     bool
	unbuffered bool // it would have been eager with more credit
}

// rendezvousTable finds a rendezvous by its id: an index, and above it a generation.
type rendezvousTable struct {
	all     []*rendezvous
	idle    freelist.List[*rendezvous]
	sending int // how many are sends
}

const (
	indexBits   = 28
	generations = 1<<(64-eagerSizeBits-indexBits) - 1
)

func (e *Engine) newRendezvous(ep *endpoint, op *operation, sending bool) *rendezvous {
	table, cold := &e.rendezvous, e.cold(op)
	rv, reused := table.idle.Get()
	if !reused {
		rv = &rendezvous{id: rendezvousID(len(table.all))}
		table.all = append(table.all, rv)
	}
	id := (rv.id>>indexBits%generations+1)<<indexBits | rv.id%(1<<indexBits)
	*rv = rendezvous{}
	rv.e, rv.ep, rv.op, rv.id, rv.buffer, rv.size = e, ep, op, id, cold.buffer, op.request.bytes
	rv.sending, rv.awaiting, cold.rendezvous = sending, sending, rv
	if sending {
		table.sending++
	}
	return rv
}

func (t *rendezvousTable) find(ep *endpoint, id rendezvousID) *rendezvous {
	if index := int(id % (1 << indexBits)); index < len(t.all) {
		if rv := t.all[index]; rv.id == id && rv.op != nil && rv.ep == ep {
			return rv
		}
	}
	return nil
}

func (t *rendezvousTable) active() bool { return t.idle.Len() < len(t.all) }

func (rv *rendezvous) free() {
	if rv.key != 0 {
		rv.ep.Registrar.Deregister(rv.key)
	}
	if rv.device != nil {
		rv.dropDevice()
	}
	if rv.sending {
		rv.e.rendezvous.sending--
	}
	if rv.unbuffered {
		rv.ep.unbuffered--
		rv.ep.reconsiderRefusal()
	}
	rv.op.cold.rendezvous, rv.op, rv.buffer.Base = nil, nil, nil
	rv.e.rendezvous.idle.Put(rv)
}

// sendRTS announces a message and leaves its data where it is. It reports whether the
// link had room. Address is 0 unless the message is to be pulled.
func (e *Engine) sendRTS(ep *endpoint, op *operation, unbuffered bool, address uint64) bool {
	rv, r := e.newRendezvous(ep, op, true), op.request
	// A synchronous message may be shorter than the eager limit. It is worth reading where a pull is.
	long := rv.size > ep.EagerLimit || ep.Direct && rv.size > ep.maxFragment && address == 0
	if memory, ok := rv.remoteMemory(); ok && ep.Registrar != nil && long {
		if !op.cancellable {
			rv.register(memory, lane.RemoteRead)
		} else if ep.Direct {
			rv.register(memory, lane.RemoteRead|lane.Cancellable)
		}
	}
	if !e.put(ep, envelopeFor(kindRTS, r.comm, r.tag, rv.size, op.sig), rtsBody{rv.id, rv.key, address}.encode(&rv.body)) {
		rv.free()
		return false
	}
	op.phase, rv.unbuffered = announced, unbuffered
	if unbuffered {
		ep.unbuffered++
	}
	rv.pulled = address != 0
	if rv.pulled {
		ep.credit -= charge(rv.size)
		ep.updateLimit()
	}
	ep.traffic.messages++
	ep.traffic.bytes += uint64(rv.size)
	return true
}

func (rv *rendezvous) register(memory []byte, access lane.Access) bool {
	key, ok := rv.ep.Registrar.Register(memory, access)
	if ok {
		rv.key = key
	}
	return ok
}

// cancel asks the receiver to drop the message.
func (rv *rendezvous) cancel() {
	if !rv.cancelSent {
		rv.cancelSent = true
		rv.e.sendNotice(rv.ep, kindCancel, rv.id)
	}
}

// fetch moves the data of an announced message that op has accepted.
func (e *Engine) fetch(ep *endpoint, op *operation, rts rtsBody) {
	size := op.request.bytes
	if ep.failure != nil || size == 0 {
		e.sendNotice(ep, kindFIN, rts.sender)
		e.end(op, ep.failure)
		return
	}
	rv := e.newRendezvous(ep, op, false)
	rv.remoteID, op.peer = rts.sender, int32(ep.peer)
	if rv.buffer.Memory != datatype.Host {
		if !rv.readToDevice(rts.key) {
			rv.fetchToDevice()
		}
		return
	}
	memory, contiguous := rv.buffer.Bytes()
	// A read that is not direct keeps the buffer until the peer answers.
	readable := rts.key != 0 && (ep.Direct || !op.cancellable)
	// Only a transfer that has the machine to itself says what its protocol costs.
	s := Situation{Contiguous: contiguous, Registered: readable, Busy: e.rendezvous.sending > 0}
	s.Timed = len(e.rendezvous.all)-e.rendezvous.idle.Len() == 1 && s.Contiguous && s.Registered && (ep.Direct || ep.Route.Hardware)
	rv.protocol = ep.Pick(size, s)
	if s.Timed {
		rv.started = now()
	}
	half := size / 2 &^ 63
	if rv.protocol == BySplit && (half == 0 || op.cancellable || !rv.register(memory[half:size], lane.RemoteWrite)) {
		rv.protocol = ByRead
	}
	switch rv.protocol {
	case ByRead:
		rv.busy++
		e.remote(ep).Read(rts.key, 0, memory[:size], rv)
	case BySplit:
		rv.awaiting = true
		rv.sendCTS(splitBody{rv.key, uint64(half)}.encode(&rv.body))
		e.Flush()
		rv.busy++
		e.remote(ep).Read(rts.key, 0, memory[:half], rv)
	default:
		rv.missing = size
		rv.sendCTS(nil)
	}
}

func (rv *rendezvous) sendCTS(payload []byte) {
	rv.e.sendControl(rv.ep, ctsHeader{rv.remoteID, rv.id, uint64(rv.size), rv.protocol}.encode(), payload)
}

// remote returns the link for remote access to a peer.
func (e *Engine) remote(ep *endpoint) lane.Remote {
	e.unflushed = true
	e.use(ep.Registrar)
	return ep.Registrar.Link(ep.peer).(lane.Remote)
}

// deliver handles a message about this rendezvous, and reports whether it made sense.
func (rv *rendezvous) deliver(h *lane.Header, payload []byte) bool {
	op := rv.op
	switch {
	case h.Kind == kindData && rv.expects(decodeData(h).offset, len(payload)):
		if offset := decodeData(h).offset; rv.device != nil {
			rv.device.upload(payload, offset)
		} else if !rv.abandoned {
			rv.buffer.Unpack(payload, offset)
		}
		rv.arrived(len(payload))
		return true
	case h.Kind == kindCTS && op.phase == announced && decodeCTS(h).size <= uint64(rv.size):
		cts := decodeCTS(h)
		op.phase, rv.remoteID, rv.size, rv.protocol = moving, cts.receiver, int(cts.size), cts.protocol
		return rv.supply(payload)
	case h.Kind == kindFIN && rv.awaiting:
		if rv.key != 0 && rv.sending {
			rv.ep.traffic.remote += uint64(rv.size)
		}
		if rv.pulled {
			rv.ep.Observe(ByRead, rv.size, decodeNotice(h).took)
		}
		if decodeNotice(h).failed && rv.abandoned {
			rv.err = errSendAborted
		} else if decodeNotice(h).failed {
			rv.err = errs.New(errs.Other, "%s could not move its part of the message", rv.e.Name(rv.ep.peer))
		}
	case h.Kind == kindPullDenied && rv.pulled:
		rv.pullDenied()
		return true
	case h.Kind == kindAbandon && !rv.sending:
		rv.fail(errAbandonedBy(rv.e.Name(rv.ep.peer)))
		return true
	case h.Kind == kindReject && op.phase == announced:
		rv.err = rv.e.Revoked(op.request.comm.Context)
		op.cancelled = rv.err == nil && rv.cancelSent
		if rv.err == nil && !rv.cancelSent {
			rv.err = errs.New(errs.Revoked, "%s refused the message", rv.e.Name(rv.ep.peer))
		}
	default:
		return rv.deliverDeviceNotice(h, payload)
	}
	rv.awaiting = false
	rv.finishIfDone()
	return true
}

// supply starts the sender's part of the protocol that the receiver asked for.
func (rv *rendezvous) supply(payload []byte) bool {
	memory, contiguous := rv.remoteMemory()
	streamer, streams := rv.ep.link.(lane.Streamer)
	switch {
	case rv.abandoned:
		rv.e.sendNotice(rv.ep, kindAbandon, rv.remoteID)
		rv.awaiting = rv.protocol == BySplit // for the FIN of the receiver's read
		rv.finishIfDone()
	case rv.buffer.Memory != datatype.Host && rv.protocol != BySplit:
		rv.supplyFromDevice()
	case rv.protocol == BySplit:
		split := decodeSplit(payload)
		if rv.key == 0 || split.offset >= uint64(rv.size) {
			return false
		}
		rv.busy++
		rv.e.remote(rv.ep).Write(split.key, 0, memory[split.offset:rv.size], rv)
	case rv.protocol == ByStream && streams && contiguous:
		rv.awaiting, rv.e.unflushed = false, true
		rv.busy++
		streamer.Stream(uint64(rv.remoteID), 0, memory[:rv.size], rv)
	default:
		rv.awaiting, rv.protocol = false, ByFragments
		rv.busy++
		rv.e.enqueueBulk(rv.ep, rv)
	}
	return true
}

// pushFragments sends the next fragments of the first rendezvous in its endpoint's bulk
// queue. They may pass between the fragments of an eager message.
func (rv *rendezvous) pushFragments() (moved bool) {
	ep := rv.ep
	for range fragmentsPerTurn {
		n := min(rv.size-rv.offset, ep.maxFragment)
		if !rv.e.putFragment(ep, dataHeader{rv.remoteID, rv.offset}.encode(), &rv.buffer, rv.offset, n) {
			break
		}
		moved = true
		rv.offset += n
		if rv.offset == rv.size {
			ep.bulkHead = rv.nextBulk
			rv.Complete(nil)
			break
		}
	}
	return moved
}

func (rv *rendezvous) expects(offset, n int) bool {
	return offset >= 0 && n <= rv.missing && offset <= rv.size-n
}

func (rv *rendezvous) arrived(n int) {
	rv.missing -= min(n, rv.missing)
	rv.finishIfDone()
}

// Complete implements lane.Completion: this side's read, write, stream or fragments have ended.
func (rv *rendezvous) Complete(err error) {
	rv.busy--
	if err != nil && rv.err == nil {
		rv.laneFailed(err)
	}
	if rv.protocol == ByRead || rv.protocol == BySplit {
		rv.e.sendControl(rv.ep, noticeHeader{kind: kindFIN, id: rv.remoteID, failed: err != nil}.encode(), nil)
	}
	rv.finishIfDone()
}

func (rv *rendezvous) laneFailed(err error) {
	switch {
	case errors.Is(err, lane.ErrAborted):
		rv.err = errSendAborted
		rv.e.sendNotice(rv.ep, kindAbandon, rv.remoteID)
	case errors.Is(err, lane.ErrKey) && !rv.sending:
		rv.err = errAbandonedBy(rv.e.Name(rv.ep.peer))
	default:
		rv.err = errs.New(errs.ProcFailed, "moving data with %s: %w", rv.e.Name(rv.ep.peer), err)
	}
}

// fail gives up on the peer. The rendezvous ends once the lanes let go of it.
func (rv *rendezvous) fail(cause error) {
	rv.err, rv.awaiting, rv.missing, rv.op.phase = cause, false, 0, moving
	rv.finishIfDone()
}

func (rv *rendezvous) finishIfDone() {
	if rv.awaiting || rv.missing > 0 || rv.busy > 0 {
		if rv.abandoned && rv.busy == 0 && rv.op.cancellable {
			rv.detach()
		}
		return
	}
	op := rv.op
	if rv.err == nil && rv.started != 0 {
		rv.ep.Observe(rv.protocol, rv.size, now()-rv.started)
	}
	rv.free()
	rv.e.end(op, rv.err)
}
