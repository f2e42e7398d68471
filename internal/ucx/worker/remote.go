package worker

import (
	"unsafe"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// RemoteLane returns the RDMA lane that carries a peer's messages, and its route. The lane is nil if
// they take another. It opens nothing.
func (e *Engine) RemoteLane(peer int) (lane.Registrar, lane.Route) {
	t, err := e.selector.Select(peer)
	if err != nil || t.Lane != lane.Lane(t.Registrar) {
		return nil, lane.Route{}
	}
	e.use(t.Lane)
	return t.Registrar, t.Route
}

// BeginRemote returns the link for another layer's remote operation on so many bytes of a peer,
// to which the lane has a route. EndRemote follows its completion. In between, the rank does not
// count as blocked.
func (e *Engine) BeginRemote(l lane.Registrar, peer, bytes int) lane.Remote {
	if ep := e.endpoint(peer); ep.Registrar == l {
		ep.traffic.bytes += uint64(bytes)
		ep.traffic.remote += uint64(bytes)
	}
	e.remoteOperations++
	e.unflushed = true
	return l.Link(peer).(lane.Remote)
}

// EndRemote follows BeginRemote.
func (e *Engine) EndRemote() { e.remoteOperations-- }

// remoteMemory returns the buffer, if it is one that the peer's RDMA lane may be able to move. A
// card can reach a device's memory, but within a node mapping that is quicker.
func (rv *rendezvous) remoteMemory() (memory []byte, ok bool) {
	if rv.buffer.Memory == datatype.Host {
		return rv.buffer.Bytes()
	}
	if !rv.ep.Route.Hardware || rv.e.NoMapping || rv.e.Maps(rv.ep.peer) || rv.size == 0 {
		return nil, false
	}
	span, whole, err := device.SpanOf(rv.buffer)
	if err != nil || !whole {
		return nil, false
	}
	return unsafe.Slice((*byte)(span.Start), rv.size), true
}

// readToDevice has the card read a message into device memory. It reports false if the data must
// be staged instead, as it must where the driver refuses to register that memory.
func (rv *rendezvous) readToDevice(source lane.Key) bool {
	memory, ok := rv.remoteMemory()
	if !ok || source == 0 || rv.op.cancellable || !rv.register(memory, 0) {
		return false
	}
	rv.protocol = ByRead
	rv.busy++
	rv.e.remote(rv.ep).Read(source, 0, memory, rv)
	return true
}
