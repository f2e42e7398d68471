package core

import (
	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/mpi/diag"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// This file has the checks of datatypes. In a checked job the C binding leaves each buffer its
// datatype, even a contiguous one, and the signature comes from that. A Go call gives its own.

// NameTypes lets the checks call a predefined type by the binding's name for its Basic.ID. It
// must precede the first call.
func (j *Job) NameTypes(name func(id uint16) string) {
	if j.checker != nil {
		j.checker.typeName = name
	}
}

func (k *checker) sigName(sig uint32) string {
	if id := datatype.SigID(sig); id != 0 && k.typeName != nil {
		return k.typeName(id)
	}
	return datatype.SigName(sig)
}

// sign gives a send from C its signature. It needs no lock.
func (k *checker) sign(t *Transfer) {
	if k != nil && t.Sig == 0 {
		t.Sig = t.Buffer.Type.Sig(t.Buffer.Size())
	}
}

// checkRecvType reports a message whose types are not those that the receive u starts with.
// The receive goes on as in any other job. The engine itself refuses such data for Go's calls.
func (k *checker) checkRecvType(u *trackedOp, m worker.Match) {
	room := u.buffer.Size()
	if m.Size == 0 || m.Size > room && datatype.IsSequenceSig(m.Sig) {
		return // the latter cannot be compared, and the receive fails as truncated
	}
	if own := u.buffer.Type.Sig(min(m.Size, room)); !datatype.Matches(m.Sig, own) {
		k.report("rank %d received %s from rank %d as %s:\n  %v", k.job.ShownRank(), k.sigName(m.Sig), k.job.shown(m.Peer), k.sigName(own), u)
	}
}

// checkWritten reports the buffers that a call receives into, if they name a byte twice. That
// is an error however little arrives.
func (k *checker) checkWritten(call string, site diag.Site, buffers ...datatype.Buffer) {
	switch {
	case !datatype.Overlap(buffers...):
	case len(buffers) == 1:
		k.report("rank %d receives into a datatype that overlaps itself:\n  %s%s", k.job.ShownRank(), call, site.At())
	default:
		k.report("rank %d receives into blocks that overlap:\n  %s%s", k.job.ShownRank(), call, site.At())
	}
}

// CheckAccess reports, in a checked job, a one-sided call that moves data between buffers whose
// types differ, or into one that overlaps itself. It takes the worker's lock.
func (j *Job) CheckAccess(call string, from, to datatype.Buffer) {
	k := j.checker
	j.Worker.Do(func() {
		k.checkWritten(call, k.site(), to)
		size := min(from.Size(), to.Size())
		if a, b := from.Type.Sig(size), to.Type.Sig(size); !datatype.Matches(a, b) {
			k.report("rank %d moved %s into %s:\n  %s%s", j.ShownRank(), k.sigName(a), k.sigName(b), call, k.site().At())
		}
	})
}
