package core

import (
	"fmt"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/collectives/reduce"
	"github.com/gompi/gompi/internal/collectives/schedule"
)

// Under gompirun --check, each collective is preceded in its queue by a
// comparison: an allreduce of the members' arguments. If they differ, the
// comparison fails and breaks the queue, so that the collective itself fails
// without touching a buffer.

// comparison returns the operation that checks o, which has been prepared for
// the call, or nil if the job is not checked. It needs the worker's lock.
func (c *Comm) comparison(name string, call *schedule.Call, o *collective) *schedule.Call {
	k := c.Job.checker
	if k == nil {
		return nil
	}
	if call.Kind == schedule.Neighbor {
		call = c.neighborMessages(call)
	}
	site, s := k.site(), c.newSchedBuilder()
	written := s.written(call)
	k.checkWritten(name, site, written...)
	mine := c.collArgs(name+site.At(), call, o)
	s.compareCalls(c.ownPair(mine, call), len(written) > 0 && written[0].Count > 0)
	switch {
	case call.Among == schedule.Neighbors:
		s.compareMessages(mine, call, call.Steps)
	case c.Remote == nil && call.Kind.Irregular():
		s.compareBlocks(mine, call, o)
	case c.Remote != nil && call.Kind != schedule.Script && !call.Kind.Reduces():
		s.compareMessages(mine, call, o.builder.body.Steps)
	}
	return s.call()
}

// checkPair reports two ranks' arguments if they differ, and returns that as an error. Short
// says that this rank's receive has less room than one of them gives.
func (s *state) checkPair(what string, v argsPair, short bool) error {
	difference, k := v[0].difference(&v[1]), s.Job.checker
	if difference == "" {
		return nil
	}
	text := fmt.Sprintf("%s on %s differ in %s:\n  %s\n  %s", what, s.Job.commOf(s.Context).Name, difference, v[0].describe(k, difference), v[1].describe(k, difference))
	k.report("%s", text)
	err := errs.New(classOf(difference), "%s", text)
	if difference == "count" && short {
		return errs.New(errs.Truncate, "%w", err)
	}
	return err
}

// compareCalls adds the comparison of what all members must agree on.
func (s *schedBuilder) compareCalls(own argsPair, receives bool) {
	ours := own.bytes()
	s.localCollective(schedule.Call{
		Kind: schedule.Allreduce, InPlace: true, Recv: datatype.Of(ours), Kernel: &reduce.Kernel{Size: len(ours), Func: mergeArgsPairs},
	})
	if s.Remote != nil {
		theirs := make([]byte, len(ours))
		s.exchangeLeaders(datatype.Of(ours), datatype.Of(theirs))
		s.bcast(datatype.Of(theirs))
		if s.localFirst() {
			s.callback(func() { mergeArgsPairs(ours, ours, theirs) })
		} else {
			s.callback(func() { mergeArgsPairs(ours, theirs, ours) })
		}
	}
	s.step(schedule.StepFunc).Func = func() error {
		v := readArgsPair(ours)
		return s.checkPair("collectives", v, receives && own[0].get(argBytes) < max(v[0].get(argBytes), v[1].get(argBytes)))
	}
}

// compareBlocks adds the comparison of a v collective's blocks. Only the sender and the receiver
// of each know its size, so they compare it through an all-to-all.
func (s *schedBuilder) compareBlocks(mine collArgs, call *schedule.Call, o *collective) {
	var sent []byte
	theirs, expected := make([]byte, len(s.peers)*argsSize), make([]collArgs, len(s.peers))
	for peer, world := range s.Job.shownAll(s.peers) {
		out, in := o.Blocks(s.rank, peer)
		outType, inType := blockTypes(call, peer)
		block := mine.sending(out, blockSig(call, outType, out), world)
		sent, expected[peer] = append(sent, block[:]...), mine.receiving(in, blockSig(call, inType, in), world)
	}
	s.localCollective(schedule.Call{Kind: schedule.Alltoall, Send: datatype.Of(sent), Recv: datatype.Of(theirs)})
	s.checkBlocks(theirs, expected)
}

// compareMessages adds the comparison for a collective whose steps send each block as a message.
// It repeats those steps, with the sender's arguments as the data.
func (s *schedBuilder) compareMessages(mine collArgs, call *schedule.Call, steps []schedule.Step) {
	var expected []collArgs
	theirs := make([]byte, len(steps)*argsSize)
	for _, step := range steps {
		size := step.Buffer.Size()
		sig := blockSig(call, step.Buffer.Type, size)
		switch step.Do {
		case schedule.StepSend:
			block := mine.sending(size, sig, s.Job.shown(step.Peer))
			step.Buffer = datatype.Of(block[:])
		case schedule.StepRecv:
			step.Buffer = datatype.Of(theirs[len(expected)*argsSize:][:argsSize])
			expected = append(expected, mine.receiving(size, sig, s.Job.shown(step.Peer)))
		default:
			continue
		}
		*s.step(step.Do) = step
	}
	s.checkBlocks(theirs, expected)
}

// checkBlocks adds the step that checks what the senders say of the blocks that this rank expects.
func (s *schedBuilder) checkBlocks(theirs []byte, expected []collArgs) {
	s.step(schedule.StepFunc).Func = func() error {
		for i := range expected {
			v := argsPair{collArgs(theirs[i*argsSize:]), expected[i]}
			if err := s.checkPair("the two ends of a block", v, v[1].get(argBytes) < v[0].get(argBytes)); err != nil {
				return err
			}
		}
		return nil
	}
}

// written returns the buffers that a valid call receives into on this rank.
func (s *schedBuilder) written(call *schedule.Call) (buffers []datatype.Buffer) {
	isRoot := call.Root == s.rank
	if s.Remote != nil {
		isRoot = call.Root == Root
	}
	switch kind := call.Kind; {
	case call.Among == schedule.Neighbors:
		for _, step := range call.Steps {
			if step.Do == schedule.StepRecv {
				buffers = append(buffers, step.Buffer)
			}
		}
	case kind == schedule.Bcast && isRoot, kind == schedule.Gatherv && !isRoot:
	case kind == schedule.Gatherv, kind == schedule.Allgatherv, kind == schedule.Alltoallv:
		buffers, _ = s.recvBlocks(call, len(s.peers)) // Prepare has checked the counts
	default:
		buffers = append(buffers, call.Recv)
	}
	return buffers
}

// compare queues a comparison, unless it is nil.
func (q *queue) compare(comparison *schedule.Call) {
	if comparison == nil {
		return
	}
	c, o := q.owner.comm, new(schedule.Operation) // the next operation reports its outcome
	_ = o.Prepare(comparison, c.rank, c.Size())   // a list of steps has no arguments to validate
	q.Enqueue(o)
}
