package rma

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/collectives/reduce"
)

// A request is a message whose first byte is its requestKind. A server answers in
// the order of the requests, so replies need no identifiers. A reply to a fetch is
// the data, or empty if the request was refused. Any other is one status byte.
//
// An origin holds back its latest short Put or Accumulate to a target on another
// node. The request that ends or flushes the epoch carries it, after its own header
// of controlSize bytes, so the two cost one message.

const controlSize = 2

// The tags.
const (
	requestTag = iota
	dataTag    // the payload of a requestLongPut
	replyTag   // replies to all requests but requestLock
	grantTag   // replies to that, which may be overtaken by the others
	copyTag    // from a rank to itself
)

type requestKind uint8

const (
	requestAccess     requestKind = iota // accessHeader
	requestLongPut                       // longHeader
	requestLongGet                       // longHeader
	requestLock                          // lockHeader
	requestUnlock                        // lockHeader; acknowledged like requestFlush
	requestSignal                        // signalHeader
	requestFlush                         // flushHeader
	requestDoorbell                      // asks the target to watch its inbox
	requestEndAtomics                    // endAtomicsHeader
)

const (
	// fragmentSize bounds the data in a requestAccess or a queue's entry within a
	// node, and so the work under one hold of the accumulate lock.
	fragmentSize = 32 << 10
	// networkFragmentSize is that between nodes, where each request costs a system
	// call. With its headers one is still an eager message, and one packet for the kernel.
	networkFragmentSize = 63 << 10
	// smallRequest is a size that every lane sends eagerly while it has credit.
	smallRequest = 1 << 10
)

// fragmentFor returns the most whole elements of k within limit bytes, or else one.
func fragmentFor(k *reduce.Kernel, limit int) int { return max(limit-limit%k.Size, k.Size) }

// accessHeader starts one fragment of an Access. The operand and the comparand
// follow if it has them, and then the runs of target memory that it covers. A run
// is two varints: its distance from the end of the last, and its length. Equal runs
// at a stride are four: the distance, minus their count, the length and the stride.
// The origin flattens the target's datatype, so the target keeps nothing between requests.
type accessHeader struct {
	kind        Kind
	op          reduce.Op
	elem        reduce.Elem
	elementSize int
	label       int
	size        int // the packed bytes that the runs add up to
}

const accessHeaderSize = 24

func (h accessHeader) append(b []byte) []byte {
	b = append(b, byte(requestAccess), byte(h.kind), byte(h.op), byte(h.elem))
	b = le.AppendUint32(b, uint32(h.elementSize))
	b = le.AppendUint64(b, uint64(h.label))
	return le.AppendUint64(b, uint64(h.size))
}

func readAccessHeader(b []byte) accessHeader {
	return accessHeader{
		kind: Kind(b[1]), op: reduce.Op(b[2]), elem: reduce.Elem(b[3]),
		elementSize: int(le.Uint32(b[4:])), label: int(le.Uint64(b[8:])), size: int(le.Uint64(b[16:])),
	}
}

// longHeader announces a Put or Get of one run that is longer than a fragment. The
// data is a message of its own.
type longHeader struct {
	kind         requestKind
	offset, size int
}

func (h longHeader) append(b []byte) []byte {
	return le.AppendUint64(le.AppendUint64(append(b, byte(h.kind)), uint64(h.offset)), uint64(h.size))
}

func readLongHeader(b []byte) longHeader {
	return longHeader{kind: requestKind(b[0]), offset: int(le.Uint64(b[1:])), size: int(le.Uint64(b[9:]))}
}

// lockHeader asks for the target's epoch lock, or releases it.
type lockHeader struct {
	kind      requestKind
	exclusive bool
}

func (h lockHeader) append(b []byte) []byte {
	if h.exclusive {
		return append(b, byte(h.kind), 1)
	}
	return append(b, byte(h.kind), 0)
}

func readLockHeader(b []byte) lockHeader {
	return lockHeader{kind: requestKind(b[0]), exclusive: b[1] != 0}
}

// endAtomicsHeader asks the target to take its accumulate lock back from the lane.
type endAtomicsHeader struct{}

func (endAtomicsHeader) append(b []byte) []byte { return append(b, byte(requestEndAtomics)) }

// signalHeader tells of a Post or a Complete.
type signalHeader struct{ signal signal }

func (h signalHeader) append(b []byte) []byte { return append(b, byte(requestSignal), byte(h.signal)) }

func readSignalHeader(b []byte) signalHeader { return signalHeader{signal(b[1])} }

// flushHeader asks for the status of the requests that had no reply.
type flushHeader struct{}

func (flushHeader) append(b []byte) []byte { return append(b, byte(requestFlush), 0) }

// resized returns n bytes of any content, in b's memory if that has room.
func resized(b []byte, n int) []byte { return slices.Grow(b[:0], n)[:n] }

// encode sets s.request to the request for n packed bytes of a from offset on.
func (w *Window) encode(s *scratch, a *Access, at, offset, n int) (err error) {
	h := accessHeader{kind: a.Kind, size: n}
	if k := a.Kernel; a.Kind >= Accumulate {
		h.op, h.elem, h.elementSize, h.label = k.Op, k.Elem, k.Size, a.Label
	}
	m := h.append(s.request[:0])
	if a.hasOperand() {
		m = slices.Grow(m, n)[:len(m)+n]
		err = w.pack(m[len(m)-n:], a.Origin, offset)
	}
	if a.Kind == CompareAndSwap && err == nil {
		m = slices.Grow(m, n)[:len(m)+n]
		err = w.pack(m[len(m)-n:], a.Compare, offset)
	}
	end := -at
	a.layout().Strides(offset, n, func(runs datatype.Strided) {
		m, end = appendRuns(m, runs, end), runs.End()
	})
	s.request = m
	return err
}

// appendRuns encodes runs that follow one which ended at the displacement end.
func appendRuns(b []byte, runs datatype.Strided, end int) []byte {
	b = binary.AppendVarint(b, int64(runs.Disp-end))
	if runs.Count == 1 {
		return binary.AppendVarint(b, int64(runs.Length))
	}
	b = binary.AppendVarint(b, int64(-runs.Count))
	return binary.AppendVarint(binary.AppendVarint(b, int64(runs.Length)), int64(runs.Stride))
}

// readRuns undoes appendRuns. It fails unless b starts with runs of at most size
// bytes, whose span does not overflow.
func readRuns(b []byte, end, size int) (runs datatype.Strided, rest []byte, ok bool) {
	ok = true
	next := func() int {
		v, n := binary.Varint(b)
		b, ok = b[max(n, 0):], ok && n > 0
		return int(v)
	}
	runs.Disp = end + next()
	runs.Count, runs.Length = 1, next()
	if runs.Length < 0 {
		runs.Count, runs.Length, runs.Stride = -runs.Length, next(), next()
		ok = ok && runs.Count > 1 && runs.Length <= min(runs.Stride, size/runs.Count) && runs.Stride <= math.MaxInt/runs.Count
	}
	return runs, b, ok && runs.Length > 0 && runs.Length <= size
}

// locate sets s.spans to the memory of a request's runs, and reports whether that
// is size bytes, all within the window.
func (w *Window) locate(s *scratch, t *target, encoded []byte, size int) bool {
	s.spans = s.spans[:0]
	for end := 0; len(encoded) > 0; {
		runs, rest, ok := readRuns(encoded, end, size)
		if !ok {
			return false
		}
		at := runs.Disp
		encoded, end, size = rest, runs.End(), size-runs.Size()
		if memory := w.resolve(t, at, end-at); memory != nil && !t.device {
			s.spans = append(s.spans, span{memory, runs.Count, runs.Length, runs.Stride})
			continue
		}
		// A device is copied run by run, and the gaps in a dynamic window need not be attached.
		for i := range runs.Count {
			memory := w.resolve(t, at+i*runs.Stride, runs.Length)
			if memory == nil {
				return false
			}
			s.spans = append(s.spans, span{memory, 1, runs.Length, 0})
		}
	}
	return size == 0 && len(s.spans) > 0
}

// status is a target's answer to a request.
type status uint8

const (
	statusOK           status = iota
	statusRange               // the access lies outside the window
	statusOp                  // the target has no such kernel
	statusFailed              // a device failed, or the holder of the accumulate lock did
	statusHolderFailed        // a rank has failed that may hold the epoch lock
)

// statusError returns the error for a rank's status, or nil.
func statusError(s status, rank int) error {
	switch s {
	case statusOK:
		return nil
	case statusRange:
		return errs.New(errs.Range, "an operation reached outside the memory that rank %d has attached", rank)
	case statusOp:
		return errs.New(errs.Op, "rank %d does not know the operation for this type", rank)
	case statusHolderFailed:
		return errs.New(errs.ProcFailed, "a rank of the window has failed, and may hold the lock of rank %d", rank)
	}
	return errs.New(errs.Other, "rank %d could not carry out an operation on its memory", rank)
}
