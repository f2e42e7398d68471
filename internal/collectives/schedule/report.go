package schedule

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/gompi/gompi/internal/base/errs"
)

// A report is the end of a queue's history, as it travels to another rank. See mismatch.go.
type report struct {
	reportHeader
	runs []run
	// counts holds the first sizes of the blocks in the Allgatherv or ReduceScatter EndsSerial.
	counts []int64
}

type reportHeader struct {
	Key     queueKey
	Purpose purpose
	// Answer is set if the report answers one with that Purpose.
	Answer bool
	// Failed is set if the queue has been aborted, so that the program hears of an error anyway.
	Failed bool
	// Process is the rank in the world whose history this is.
	Process int32
	// Serial is the last collective that the report covers. Digest is 0 if that is not the latest.
	Serial, Digest uint64
	EndsSerial     uint64
	// Out and In are the bytes that the Alltoallv EndsSerial sends to and expects from Peer, a
	// rank of the world. Peer is -1 if they are not given.
	Peer         int32
	Out, In      int64
	Runs, Counts uint16
}

// A queueKey names a queue on all its ranks.
type queueKey struct {
	Context uint64
	Number  uint32
}

// A purpose says why a report is sent.
type purpose uint8

const (
	onSignature purpose = iota // its rank has met a signature other than its own
	onWait                     // its rank has waited long for the addressee
	roundRing                  // some rank has waited long; the addressee passes its own report on
	onClose                    // its rank has closed the queue
	asEvidence                 // it is one side of a mismatch, within a revocation
)

// A report has at most this many runs and counts, so that two fit the shortest fragment.
const maxReportRuns, maxReportCounts = 48, 128

func (r *report) encode() []byte {
	r.Runs, r.Counts = uint16(len(r.runs)), uint16(len(r.counts))
	// Append fails only for a type that has no fixed size.
	b, _ := binary.Append(nil, binary.LittleEndian, &r.reportHeader)
	b, _ = binary.Append(b, binary.LittleEndian, r.runs)
	b, _ = binary.Append(b, binary.LittleEndian, r.counts)
	return b
}

// decodeReport reads the report at the start of b.
func decodeReport(b []byte) (r *report, rest []byte, err error) {
	r = new(report)
	n, err := binary.Decode(b, binary.LittleEndian, &r.reportHeader)
	if err != nil {
		return nil, nil, err
	}
	r.runs, r.counts = make([]run, r.Runs), make([]int64, r.Counts)
	m, err := binary.Decode(b[n:], binary.LittleEndian, r.runs)
	if err != nil {
		return nil, nil, err
	}
	for _, each := range r.runs {
		if each.First == 0 || each.Args.Kind >= Script {
			return nil, nil, errors.New("a collective is out of range")
		}
	}
	k, err := binary.Decode(b[n+m:], binary.LittleEndian, r.counts)
	return r, b[n+m+k:], err
}

// numberOf returns what reports call a rank. That is its rank in the world, if all have the same world.
func (c *Communicator) numberOf(rank int) int {
	if c.SpansJobs {
		return rank
	}
	return c.World[rank]
}

// numberOfPeer is numberOf for an element of World.
func (c *Communicator) numberOfPeer(peer int) int {
	if c.SpansJobs {
		return slices.Index(c.World, peer)
	}
	return peer
}

// report describes the queue's collectives up to a number, for the rank that numberOf calls addressee.
func (x *executor) report(why purpose, last uint64, addressee int) *report {
	h := &x.history
	r := &report{reportHeader: reportHeader{
		Key: x.key(), Purpose: why, Failed: x.err != nil && !x.unexplained,
		Process: int32(x.comm.numberOf(x.comm.Rank)), Serial: min(last, h.serial), EndsSerial: h.endsSerial, Peer: -1,
	}}
	if r.Serial == h.serial {
		r.Digest = h.digest
	}
	r.runs = upTo(h.runs, last)
	r.runs = r.runs[max(len(r.runs)-maxReportRuns, 0):]
	in, out := h.ends[Input], h.ends[Output]
	if len(in) == 0 || len(out) == 0 {
		ends := append(in[:len(in):len(in)], out...)
		for i := 1; i < min(len(ends), maxReportCounts); i++ {
			r.counts = append(r.counts, int64(ends[i]-ends[i-1]))
		}
		return r
	}
	for rank := range x.comm.World {
		if process := x.comm.numberOf(rank); process == addressee {
			r.Peer, r.Out, r.In = int32(process), int64(in[rank+1]-in[rank]), int64(out[rank+1]-out[rank])
		}
	}
	return r
}

// A mismatchError says how the collectives of two ranks differ. It is of the class Count
// whichever argument that is, as well as of the argument's own class.
type mismatchError struct{ error }

func (e mismatchError) Unwrap() []error { return []error{e.error, errs.Count} }

func mismatch(class errs.Class, format string, args ...any) error {
	return mismatchError{errs.New(class, format, args...)}
}

// compare returns how another rank's collectives differ from this rank's, or nil.
func (x *executor) compare(theirs *report) error {
	h, ranks := &x.history, len(x.comm.World)
	ours := x.report(theirs.Purpose, theirs.Serial, int(theirs.Process))
	serial, a, b := firstDifference(h.runs, theirs.runs, ours.Serial)
	if serial == 0 {
		if ours.Serial == theirs.Serial && ours.Digest != theirs.Digest && ours.Digest != 0 && theirs.Digest != 0 {
			return mismatch(errs.Arg, "ranks %d and %d differ in one of the first %d collectives on the communicator, which is no longer on record",
				ours.Process, theirs.Process, ours.Serial)
		}
		return x.compareBlocks(ours, theirs)
	}
	what, class := a.difference(&b)
	oursText, theirsText, shorter := a.describe(ranks), b.describe(ranks), a.Bytes < b.Bytes
	if class == errs.Count && a.Counts != b.Counts && ours.EndsSerial == serial && theirs.EndsSerial == serial {
		for rank := range min(len(ours.counts), len(theirs.counts)) {
			if m, n := int(ours.counts[rank]), int(theirs.counts[rank]); m != n {
				oursText += fmt.Sprintf(", counting %s for rank %d", errs.Elements(m, int(a.ElemSize)), rank)
				theirsText += fmt.Sprintf(", counting %s for rank %d", errs.Elements(n, int(b.ElemSize)), rank)
				shorter = shorter || a.Bytes == b.Bytes && m < n
				break
			}
		}
	}
	if class == errs.Count && a.ElemSize != b.ElemSize {
		theirsText += fmt.Sprintf("; their elements have %d and %d bytes", a.ElemSize, b.ElemSize)
	}
	if class == errs.Count && shorter && a.receives(x.comm.Rank) {
		class = errs.Truncate
	}
	return mismatch(class, "ranks differ in the %s of %s: rank %d called %s, but rank %d called %s",
		what, x.nameCollective(serial), ours.Process, oursText, theirs.Process, theirsText)
}

// compareBlocks compares the blocks that two ranks have for each other in an Alltoallv. Unless
// one of the ranks has met a wrong signature, it leaves two sizes other than 0 to the receiver.
func (x *executor) compareBlocks(ours, theirs *report) error {
	if ours.Peer < 0 || theirs.Peer != ours.Process || ours.EndsSerial != theirs.EndsSerial {
		return nil
	}
	runs := upTo(x.history.runs, ours.EndsSerial)
	if len(runs) == 0 {
		return nil
	}
	elemSize := int(runs[len(runs)-1].Args.ElemSize)
	for _, pair := range [][2]*report{{theirs, ours}, {ours, theirs}} {
		sender, receiver := pair[0], pair[1]
		if sender.Out == receiver.In || min(sender.Out, receiver.In) > 0 && theirs.Purpose != onSignature && theirs.Purpose != asEvidence {
			continue
		}
		class := errs.Count
		if receiver == ours && receiver.In < sender.Out {
			class = errs.Truncate
		}
		return mismatch(class, "ranks differ in a count of %s, an Alltoallv: rank %d sends %s, but rank %d expects %s", x.nameCollective(ours.EndsSerial),
			sender.Process, errs.Elements(int(sender.Out), elemSize), receiver.Process, errs.Elements(int(receiver.In), elemSize))
	}
	return nil
}

func (x *executor) nameCollective(serial uint64) string {
	if number := x.key().Number; number != 0 {
		return fmt.Sprintf("persistent collective %d on the communicator", number)
	}
	return fmt.Sprintf("collective %d on the communicator", serial)
}
