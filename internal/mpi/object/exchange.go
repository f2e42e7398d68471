package object

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/collectives/schedule"
	"github.com/gompi/gompi/internal/mpi/core"
)

// MessageCounts returns how many messages this rank sends and receives in an
// Exchange.
func MessageCounts(c *core.Comm, kind schedule.Kind, root int) (sends, recvs int) {
	var toAll, fromAll, asMember int
	if !kind.Rooted() || c.Remote == nil && root == c.Rank() || c.Remote != nil && root == core.Root {
		toAll, fromAll = 1, c.Peers()
	}
	if c.Remote == nil || root >= 0 {
		asMember = 1
	}
	switch kind {
	case schedule.Bcast:
		return toAll, asMember &^ toAll
	case schedule.Scatter:
		return fromAll, asMember
	case schedule.Alltoall:
		return fromAll, fromAll
	}
	return asMember, fromAll
}

// The fields of a message's header.
const (
	headerSize = iota
	headerSig
	headerTag
	headerInts
)

// Exchange is a Bcast, Gather, Scatter, Allgather or Alltoall of object
// messages. It runs two collectives: one for the headers, which give the sizes,
// and then its v form for the bodies. What arrives lies packed in one buffer
// from allocate.
//
// Out has as many messages as MessageCounts says. If not, or if one has an
// error, the call fails here and on the ranks that expect them, and no rank is
// left waiting.
func Exchange(c *core.Comm, name string, kind schedule.Kind, root int, out []Message, allocate func(size int) datatype.Buffer) ([]Message, error) {
	c, timed := c.BeginCall(name, core.Waits)
	defer timed.End()
	held, err := c.BeginCompound()
	if err != nil {
		return nil, c.Fail(name, err)
	}
	defer c.EndCompound()
	c = held
	sends, recvs := MessageCounts(c, kind, root)
	var failure error
	if sends > 0 && len(out) != sends {
		failure = errs.New(errs.Count, "%d parts are given for %d ranks", len(out), sends)
		out = slices.Repeat([]Message{{Err: failure}}, sends)
	}
	ours, theirs, each := core.Ints(nil), core.MakeInts(recvs*headerInts), make([]datatype.Buffer, sends)
	for i, p := range out[:sends] {
		body, tag := p.body()
		ours, each[i], failure = ours.Append(body.Size(), int(p.Sig), tag), body, cmp.Or(failure, p.Err)
	}
	call := schedule.Call{Kind: kind, Root: root, Send: ours.Buffer(), Recv: theirs.Buffer()}
	if err := c.Collective(name, fromRoot(&call, sends)); err != nil {
		return nil, err
	}

	in, counts, total := make([]Message, recvs), make([]int, recvs), 0
	for i := range in {
		counts[i], in[i].Sig = theirs.At(i*headerInts+headerSize), uint32(theirs.At(i*headerInts+headerSig))
		total += counts[i]
	}
	call = schedule.Call{Kind: kind, Root: root, Recv: allocate(total).Slice(0, total), SendParts: schedule.Parts{Each: each}, RecvParts: schedule.Parts{Counts: counts}}
	for i, next := 0, 0; i < recvs; i, next = i+1, next+counts[i] {
		in[i].Buffer = call.Recv.Slice(next, counts[i])
	}
	if sends > 0 {
		call.Send = each[0]
	}
	if kind != schedule.Bcast {
		call.Kind++ // each kind is followed by its v form
	}
	timed.CountCollective(fromRoot(&call, sends))
	if err := cmp.Or(c.Collective(name, &call), failure); err != nil {
		return nil, c.Fail(name, err)
	}
	for sender, p := range in {
		if theirs.At(sender*headerInts+headerTag) == errorTag {
			if kind == schedule.Bcast || kind == schedule.Scatter {
				sender = root
			}
			return nil, c.Fail(name, fmt.Errorf("from rank %d: %w", sender, decodeError(p.Bytes())))
		}
	}
	return in, nil
}

// fromRoot moves the data of a Bcast's root to Recv, which is a Bcast's only
// buffer.
func fromRoot(call *schedule.Call, sends int) *schedule.Call {
	if call.Kind == schedule.Bcast && sends > 0 {
		call.Recv = call.Send
	}
	return call
}
