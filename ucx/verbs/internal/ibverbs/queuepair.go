package ibverbs

import (
	"unsafe"

	"github.com/gompi/gompi/ucx/verbs/internal/card"
)

const (
	// inlineSize is the most data that a request is asked to hold itself, which spares the card a read of memory.
	inlineSize = 188
	// notReadyWait is the code of 0.64 ms, for which a sender pauses when the shared receive queue is empty.
	notReadyWait = 12
)

type queuePair struct {
	port   *port
	handle uintptr
	inline int
}

func (p *port) NewQueuePair(depth int) (_ card.QueuePair, err error) {
	for _, inline := range [...]uint32{inlineSize, 0} { // only trying tells a card's limit
		init := queuePairInit{
			sendCQ: p.completions, recvCQ: p.completions, shared: p.shared, kind: reliable, signalAll: 1,
			sendDepth: uint32(depth), sendSegments: 1, inline: inline,
		}
		var handle uintptr
		handle, err = p.create(createQP, p.domain, uintptr(unsafe.Pointer(&init)))
		if err == nil {
			return &queuePair{p, handle, int(init.inline)}, nil
		}
	}
	return nil, err
}

func (q *queuePair) Number() uint32 { return view[queuePairHead](q.handle).number }

func (q *queuePair) Connect(path card.Path) error {
	attr := queuePairAttr{
		port: q.port.config.Number, access: uint32(card.RemoteRead | card.RemoteWrite),
		address: q.port.route(path.Peer), peer: path.Peer.QueuePair, mtu: uint32(path.MTU),
		recvSequence: path.Sequence, sendSequence: path.Sequence, maxReadsIn: path.MaxReads, maxReadsOut: path.MaxReads,
		timeout: path.Timeout, retries: path.Retries,
		// A peer that is busy or stopped has no buffer, but its card still answers.
		notReadyWait: notReadyWait, notReadyTry: retryForEver,
	}
	if path.Atomics {
		attr.access |= uint32(card.RemoteAtomic)
	}
	return q.port.start(q.handle, &attr,
		setPartition|setPort|setAccess,
		setAddress|setMTU|setPeer|setRecvSequence|setMaxReadsIn|setNotReadyWait,
		setSendSequence|setMaxReadsOut|setTimeout|setRetries|setNotReadyTry)
}

func (q *queuePair) Post(w *card.Work) error {
	p, r := q.port, &q.port.send
	r.id, r.opcode, r.flags, p.segment = w.ID, uint32(w.Opcode), 0, segmentOf(w.Local, w.LocalKey)
	switch w.Opcode {
	case card.FetchAdd:
		r.target = atomicTarget(w.Remote, w.Operand, 0, w.RemoteKey)
	case card.CompareSwap:
		r.target = atomicTarget(w.Remote, w.Compare, w.Operand, w.RemoteKey)
	default:
		r.target = remoteTarget(w.Remote, w.RemoteKey)
		if w.Opcode != card.Read && w.Copied && len(w.Local) <= q.inline {
			r.flags = sendInline
		}
	}
	return p.postSend(q.handle)
}

func (q *queuePair) Halt() {
	attr := queuePairAttr{state: stateError}
	q.port.call(modifyQP, q.handle, uintptr(unsafe.Pointer(&attr)), setState)
}

func (q *queuePair) Close() { q.port.call(destroyQP, q.handle) }
