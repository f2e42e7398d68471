// Package tcp is the lane over plain TCP. It sends messages, and streams large
// transfers between the two ranks' own buffers over every interface that joins
// them. It owns only the header of a stream: connections and framing belong to
// package sockets, and protocols to the worker, which it may not import.
package tcp

import (
	"errors"
	"math"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/ucx/internal/sockets"
)

// New returns the lane, or why it cannot be used.
func New(job *bootstrap.Job, o sockets.Options) (lane.Lane, error) {
	l := new(tcpLane)
	var err error
	if l.Mesh, err = sockets.New(job, "tcp", o, &l.receiver); err != nil {
		return nil, err
	}
	return l, nil
}

var _ lane.Meter = (*tcpLane)(nil)

type tcpLane struct {
	*sockets.Mesh
	receiver receiver
}

func (l *tcpLane) Start(addresses func(peer int) []byte, sink lane.Sink) error {
	l.receiver.sink = sink
	return l.Mesh.Start(addresses, sink)
}

// Poll is written out because, under -race, the wrapper that Go 1.26 makes for a promoted method
// leaves a frame on the detector's stack (go.dev/issue/73915): a waiting rank would grow without bound.
func (l *tcpLane) Poll() bool { return l.Mesh.Poll() }

func (l *tcpLane) Link(peer int) lane.Link { return link{l.Peer(peer)} }

// link is a lane.Streamer.
type link struct{ *sockets.Link }

// streamHeader is the header of every fragment of a stream.
type streamHeader struct{ id uint64 }

func (s streamHeader) encode() lane.Header { return lane.Header{Word0: s.id} }

func decodeStreamHeader(h *lane.Header) streamHeader { return streamHeader{id: h.Word0} }

func (l link) Stream(id uint64, offset int, data []byte, done lane.Completion) {
	l.Transfer(streamHeader{id}.encode(), uint64(offset), data, done)
}

// receiver hands the fragments of streams to the sink.
type receiver struct{ sink lane.Sink }

func (r *receiver) Place(peer int, f *sockets.Fragment, n int) []byte {
	if f.Offset > math.MaxInt-sockets.MaxFragment {
		return nil
	}
	return r.sink.Place(peer, decodeStreamHeader(&f.Header).id, int(f.Offset)+f.Received, n)
}

func (r *receiver) Arrived(peer int, f *sockets.Fragment, n int) {
	if n > 0 && !f.Discarded {
		r.sink.Placed(peer, decodeStreamHeader(&f.Header).id, n)
	}
}

func (*receiver) Control(int, *lane.Header, []byte) error {
	return errors.New("the peer sent a control frame, which this lane does not use")
}

func (*receiver) Lost(int, error) {}
