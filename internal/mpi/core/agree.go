package core

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// This file has ULFM's MPIX_Comm_agree and MPIX_Comm_shrink. Both rest on one
// primitive, an agreement: each member sends a vote to the coordinator, which
// waits until every member has voted, died or finalized, and then sends all the
// votes to each living member. The members thus hold the same votes, and each
// computes the same result from them. No job outlives its coordinator, so the
// ranks need no consensus protocol.
//
// The caller passes the errors of these calls to Fail.

// A vote is a value followed by a list of indices into the members. That of a member who has
// died or finalized is empty.
type vote = Ints

func absent(v vote) bool { return len(v) == 0 }

// Agree returns whether every living member gave true. See AgreeBits for the error.
func (c *Comm) Agree(flag bool) (bool, error) {
	value := 0
	if flag {
		value = 1
	}
	agreed, err := c.AgreeBits(value)
	return agreed != 0, err
}

// AgreeBits returns the bitwise AND of the living members' values, or 0 if there
// was no agreement. Beside a valid result, the error, the same on every member,
// names an absent member that not all voters have acknowledged.
func (c *Comm) AgreeBits(value int) (agreed int, err error) {
	c, call := c.BeginCall("Agree", Waits)
	defer call.End()
	votes, err := c.agreeOn(agreement{makeVote: func() vote { return c.voteFor(value) }})
	if err != nil {
		return 0, err
	}
	c.w.Do(func() { agreed, err = c.countVotes(votes) })
	return agreed, err
}

// Iagree is the nonblocking AgreeBits. It passes the result to store, under the
// worker's lock, and then finishes r, which must be zero.
func (c *Comm) Iagree(call string, value int, store func(int), r *Request) {
	if err := c.Usable(); err != nil {
		c.Finished(call, err, r)
		return
	}
	_, timed := c.BeginCall(call, Starts)
	defer timed.End()
	finish := func(votes []vote, err error) {
		if err == nil {
			var agreed int
			agreed, err = c.countVotes(votes)
			store(agreed)
		}
		c.w.Finish(r, err)
	}
	c.w.Do(func() {
		c.Begin(call, nil, r)
		mine := c.voteFor(value)
		c.faults.agreements++
		switch number := c.faults.agreements; {
		case c.w.Halted() != nil || len(c.members()) == 1:
			finish([]vote{mine}, c.w.Halted())
		case c.coordinated():
			c.submitVote(c.agreementKey(), agreement{makeVote: func() vote { return mine }}, func(votes []vote) { finish(votes, nil) })
		default:
			go func() {
				votes, err := c.agreeByMessages(mine, number)
				c.w.Do(func() { finish(votes, err) })
			}()
		}
	})
}

// voteFor returns the value followed by the failures that this rank has
// acknowledged. It needs the worker's lock.
func (c *Comm) voteFor(value int) vote {
	v, members := vote(nil).Append(value), NewGroup(c.members())
	for _, peer := range c.faults.acknowledged {
		v = v.Append(members.RankOf(peer))
	}
	return v
}

// countVotes returns the results of AgreeBits. It needs the worker's lock.
func (c *Comm) countVotes(votes []vote) (int, error) {
	agreed, voters, acknowledgements := ^0, 0, map[int]int{}
	for _, v := range votes {
		if !absent(v) {
			voters++
			agreed &= v.At(0)
			for _, rank := range v.From(1) {
				acknowledgements[rank]++
			}
		}
	}
	for i, rank := range c.members() {
		if absent(votes[i]) && acknowledgements[i] < voters {
			return agreed, cmp.Or(c.w.Failure(rank), errs.New(errs.ProcFailed, "%s has called Finalize", c.w.Name(rank)))
		}
	}
	return agreed, nil
}

// agreementKey names the communicator's latest agreement to the coordinator.
func (c *Comm) agreementKey() string {
	return fmt.Sprintf("%s.%d", c.Job.contextKey(c.Context), c.faults.agreements)
}

// coordinated reports whether one coordinator knows all members.
func (c *Comm) coordinated() bool { return c.Job.faults.coordinator != nil && c.oneLauncher() }

// Shrink returns the communicator of the living members. Of two living ranks
// that cannot reach each other one is excluded, and gets nil. A vote is a
// proposed context id, followed by the members that the voter knows as failed.
func (c *Comm) Shrink() (*Comm, error) {
	survivors, _, err := c.shrink()
	return survivors, err
}

// shrink also returns the context id of the result, even to a rank that is excluded.
func (c *Comm) shrink() (_ *Comm, context uint64, _ error) {
	c, call := c.BeginCall("Shrink", Waits)
	defer call.End()
	previous := 0
	votes, err := c.agreeOn(agreement{
		makeVote: func() vote {
			return vote(nil).Append(c.proposeContext()).Append(c.Job.failedPositions(c.members())...)
		},
		// If one voter lists another as failed, that one may have died since it
		// voted, and will then be absent from the next round. If it lives, it will
		// have heard of the broken link by then. So repeat until the number of such
		// reports stops changing.
		repeat: func(votes []vote) bool {
			before := previous
			previous = 0
			for _, failed := range c.unreachableVoters(votes) {
				previous += len(failed)
			}
			return previous != before && previous > 0
		},
		onCancel: func(votes []vote) {
			if d := c.survivors(votes); d != nil {
				defer d.releaseExternals(d.externals)
				d.RevokeLocked(errs.New(errs.Other, "Shrink was cancelled: %v", c.ctx.Err()))
			}
		},
	})
	if err != nil {
		return nil, 0, err
	}
	if slices.ContainsFunc(votes, absent) {
		c.Job.faults.reported.Store(true)
	}
	return c.survivors(votes), proposedContext(votes), nil
}

// proposedContext returns the first voter's proposal.
func proposedContext(votes []vote) uint64 {
	return uint64(votes[slices.IndexFunc(votes, func(v vote) bool { return !absent(v) })].At(0))
}

// unreachableVoters maps the index of each voter among the members to the other voters that
// it lists as failed. No voter's list is nil.
func (c *Comm) unreachableVoters(votes []vote) map[int][]int {
	unreachable := map[int][]int{}
	for i := range votes {
		if !absent(votes[i]) {
			unreachable[i] = votes[i].From(1)
		}
	}
	for rank, failed := range unreachable {
		unreachable[rank] = slices.DeleteFunc(failed, func(other int) bool { return unreachable[other] == nil })
	}
	return unreachable
}

// survivors returns the communicator that Shrink's votes describe, or nil if
// this rank is not in it.
func (c *Comm) survivors(votes []vote) *Comm {
	kept, members := c.unreachableVoters(votes), NewGroup(c.members())
	excludeUnreachable(kept)
	remaining := func(g *Group) *Group {
		return NewGroup(slices.DeleteFunc(slices.Clone(g.world), func(rank int) bool { return kept[members.RankOf(rank)] == nil }))
	}
	group, remote := remaining(c.Group), c.Remote
	if remote != nil {
		remote = remaining(remote)
	}
	if !group.has(c.Job.Info.Rank) || remote != nil && remote.Size() == 0 {
		return nil
	}
	return c.Job.NewComm(proposedContext(votes), group, remote)
}

// excludeUnreachable deletes ranks from the map until all that remain can reach
// each other. The rank with the most broken links goes first; among equals, the
// highest.
func excludeUnreachable(unreachable map[int][]int) {
	for {
		conflicts := map[int]int{}
		for rank, failed := range unreachable {
			for _, other := range failed {
				if unreachable[other] != nil {
					conflicts[rank]++
					conflicts[other]++
				}
			}
		}
		worst := -1
		for rank := range conflicts {
			if cmp.Or(cmp.Compare(conflicts[rank], conflicts[worst]), cmp.Compare(rank, worst)) > 0 {
				worst = rank
			}
		}
		if worst < 0 {
			return
		}
		delete(unreachable, worst)
	}
}

// An agreement is one rank's part in Agree or Shrink. Its functions run under
// the worker's lock.
type agreement struct {
	makeVote func() vote
	// repeat, if set, reports whether the votes call for another round.
	repeat func([]vote) bool
	// onCancel, if set, gets the final votes if the caller has stopped waiting.
	onCancel func([]vote)
}

// agreeOn returns the votes of all members. If c's context ends first, this rank
// goes on voting without the caller, and c is revoked.
func (c *Comm) agreeOn(m agreement) (votes []vote, err error) {
	if err := c.WithContext(nil).Usable(); err != nil { //nolint:staticcheck // nil removes the context
		return nil, err
	}
	c.w.Do(func() { votes, err = c.collectVotes(m) })
	return votes, err
}

// collectVotes needs the worker's lock.
func (c *Comm) collectVotes(m agreement) (votes []vote, err error) {
	w := c.w
	switch {
	case w.Halted() != nil:
		return nil, w.Halted()
	case c.faults.agreeing:
		return nil, errs.New(errs.Sync, "another goroutine is in Agree or Shrink on this communicator")
	case len(c.members()) == 1:
		return []vote{m.makeVote()}, nil
	}
	c.faults.agreeing = true
	defer func() { c.faults.agreeing = false }()
	c.faults.agreements++
	if !c.coordinated() {
		mine, number := m.makeVote(), c.faults.agreements
		w.Unlocked(func() { votes, err = c.agreeByMessages(mine, number) })
		if err != nil && c.ctx != nil && errors.Is(err, c.ctx.Err()) {
			c.RevokeForContext()
			return nil, c.collectiveCancelled()
		}
		return votes, err
	}
	cancelled := false
	c.submitVote(c.agreementKey(), m, func(last []vote) {
		votes = last
		if cancelled && m.onCancel != nil {
			m.onCancel(last)
		}
	})
	w.Until(func() bool { return votes != nil }, c.stop)
	if votes != nil || w.Halted() != nil {
		return votes, w.Halted()
	}
	cancelled = true
	c.RevokeForContext()
	return nil, c.collectiveCancelled()
}

// submitVote sends the coordinator this rank's vote, for as many rounds as m
// asks for, and then calls done. It needs the worker's lock.
func (c *Comm) submitVote(key string, m agreement, done func([]vote)) {
	c.Job.faults.agreements[key] = func(packed [][]byte) {
		votes := make([]vote, len(packed))
		for i, v := range packed {
			votes[i] = v
		}
		if m.repeat != nil && m.repeat(votes) {
			c.submitVote(key+"+", m, done)
		} else {
			done(votes)
		}
	}
	c.Job.notifyLauncher(&bootstrap.Notice{Kind: bootstrap.Vote, To: c.Job.processesOf(c.members()), Key: key, Body: m.makeVote()})
}

// agreeByMessages is the agreement where no one coordinator knows all members. Other launchers end
// the job when a rank dies, so it does not survive failures: the first member
// gathers the votes and sends them to the others. The agreement's number is the
// tag, since several may be under way.
func (c *Comm) agreeByMessages(mine vote, number int) ([]vote, error) {
	tag := number & MaxTag
	all := c.Job.borrowComm(c.Context+worker.Agreement, NewGroup(c.members()), nil).Untimed().WithContext(c.ctx)
	send := func(w Ints, to int) error {
		return all.Send(&Transfer{Call: "Agree", Buffer: w.Buffer(), Peer: to, Tag: tag})
	}
	recv := func(from int) (w Ints, err error) {
		_, err = all.Recv(&Transfer{Call: "Agree", Peer: from, Tag: tag, Hooks: &Hooks{Allocate: func(size int) datatype.Buffer {
			w = make(Ints, size)
			return w.Buffer()
		}}})
		return w, err
	}
	var packed Ints // each vote after its length; empty after an error
	var err error
	if all.rank == 0 {
		packed = append(packed.Append(mine.Len()), mine...)
		for rank := 1; rank < all.Size(); rank++ {
			v, failure := recv(rank)
			packed, err = append(packed.Append(v.Len()), v...), cmp.Or(err, failure)
		}
		if err != nil {
			packed = nil
		}
		for rank := 1; rank < all.Size(); rank++ {
			err = cmp.Or(err, send(packed, rank))
		}
	} else if err = send(mine, 0); err == nil {
		if packed, err = recv(0); err == nil && len(packed) == 0 {
			err = errs.New(errs.ProcFailed, "rank %d could not collect all votes", c.Job.shown(all.peers[0]))
		}
	}
	var votes []vote
	for err == nil && len(packed) > 0 {
		end := (1 + packed.At(0)) * intSize
		votes, packed = append(votes, packed[intSize:end]), packed[end:]
	}
	return votes, err
}
