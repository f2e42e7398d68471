package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/datatype"
	"github.com/gompi/gompi/internal/errs"
	"github.com/gompi/gompi/internal/worker"
)

// Agree and Shrink are one poll each, after which every living member holds the
// same votes, and draws the same conclusion from them by itself. Their errors
// still need Fail.

// A vote is a value followed by a list of world ranks. That of a member who has
// died or finalized is empty.
type vote = words

// Agree returns whether every living member gave true. The error, the same
// everywhere, names a member that is absent and that not all have acknowledged.
func (c *Comm) Agree(flag bool) (bool, error) {
	votes, err := c.canvass(func() vote {
		value := 0
		if flag {
			value = 1
		}
		return vote(nil).add(value).add(c.faults.acknowledged...)
	}, func([]vote) {})
	if err != nil {
		return false, err
	}
	voters, acknowledgements := 0, map[int]int{}
	for _, v := range votes {
		if len(v) > 0 {
			voters++
			flag = flag && v.at(0) == 1
			for _, rank := range v.from(1) {
				acknowledgements[rank]++
			}
		}
	}
	c.w.Lock()
	defer c.w.Unlock()
	for i, rank := range c.members() {
		if len(votes[i]) == 0 && acknowledgements[rank] < voters {
			return flag, cmp.Or(c.w.Failure(rank), errs.New(errs.ProcFailed, "rank %d on %s has called Finalize", rank, c.Job.hostOf(rank)))
		}
	}
	return flag, nil
}

// Shrink returns the communicator of the living members, or nil for a rank that
// is left out because it is cut off from one that stays.
func (c *Comm) Shrink() (*Comm, error) {
	votes, err := c.canvass(func() vote {
		v, members := vote(nil).add(c.proposal()), c.members()
		for _, i := range c.Job.lost(members) {
			v = v.add(members[i])
		}
		return v
	}, func(votes []vote) {
		if d := c.survivors(votes); d != nil {
			d.RevokeLocked(errs.New(errs.Other, "Shrink was cancelled: %v", c.ctx.Err()))
		}
	})
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(votes, func(v vote) bool { return len(v) == 0 }) {
		c.Job.faults.reported.Store(true)
	}
	return c.survivors(votes), nil
}

func (c *Comm) survivors(votes []vote) *Comm {
	losses := map[int][]int{}
	context := -1
	for i, rank := range c.members() {
		if v := votes[i]; len(v) > 0 {
			losses[rank], context = v.from(1), v.at(0)
		}
	}
	reconcile(losses)
	remaining := func(g *Group) *Group {
		return NewGroup(slices.DeleteFunc(slices.Clone(g.world), func(rank int) bool {
			_, stays := losses[rank]
			return !stays
		}))
	}
	group, remote := remaining(c.Group), c.Remote
	if remote != nil {
		remote = remaining(remote)
	}
	if !group.has(c.Job.Info.Rank) || remote != nil && remote.Size() == 0 {
		return nil
	}
	return c.Job.NewComm(uint64(context), group, remote)
}

// reconcile removes ranks until none is left that another one has lost. The
// rank in most disputes goes first; among equals, the highest. Being lost counts
// for more than losing, because that is how a rank that has just died looks.
func reconcile(losses map[int][]int) {
	for {
		blame := map[int]int{}
		for rank, lost := range losses {
			for _, other := range lost {
				if _, stays := losses[other]; stays {
					blame[rank]++
					blame[other] += 2
				}
			}
		}
		worst := -1
		for rank := range blame {
			if cmp.Or(cmp.Compare(blame[rank], blame[worst]), cmp.Compare(rank, worst)) > 0 {
				worst = rank
			}
		}
		if worst < 0 {
			return
		}
		delete(losses, worst)
	}
}

// canvass casts a vote and returns those of all members. If c's context ends
// first, the vote stands, c is revoked, and the votes go to abandoned. Both
// functions run under the worker's lock.
func (c *Comm) canvass(cast func() vote, abandoned func([]vote)) ([]vote, error) {
	if err := c.WithContext(nil).Usable(); err != nil { //nolint:staticcheck // nil removes the context
		return nil, err
	}
	w, f := c.w, &c.faults
	w.Lock()
	defer w.Unlock()
	if f.polling {
		return nil, errs.New(errs.Sync, "another goroutine is in Agree or Shrink on this communicator")
	}
	if err := w.Halted(); err != nil {
		return nil, err
	}
	f.polling = true
	defer func() { f.polling = false }()
	mine, members, job := cast(), c.members(), &c.Job.faults
	switch {
	case len(members) == 1:
		return []vote{mine}, nil
	case job.mediator == nil:
		w.Unlock()
		defer w.Lock()
		return c.canvassByMessages(mine)
	}
	var votes []vote
	gone := false
	f.polls++
	key := fmt.Sprintf("%x.%d", c.Context, f.polls)
	if job.polls == nil {
		job.polls = map[string]func([][]byte){}
	}
	job.polls[key] = func(tally [][]byte) {
		for _, v := range tally {
			votes = append(votes, v)
		}
		if gone {
			abandoned(votes)
		}
	}
	c.Job.tell(&bootstrap.Note{Kind: bootstrap.Vote, To: members, Key: key, Body: mine})
	if w.Until(func() bool { return votes != nil }, c.stop); votes != nil {
		return votes, nil
	}
	if err := w.Halted(); err != nil {
		return nil, err
	}
	gone = true
	c.revokeForContext()
	return nil, c.ctx.Err()
}

// canvassByMessages is for launchers that have no Mediator, and under which no
// job outlives a rank. The first member collects the votes and hands them out.
func (c *Comm) canvassByMessages(mine vote) ([]vote, error) {
	all := c.Job.NewComm(c.Context+worker.Agreement, NewGroup(c.members()), nil).WithContext(c.ctx)
	send := func(w words, to int) error { return all.Send(&Transfer{Call: "Agree", Buffer: w.buffer(), Peer: to}) }
	recv := func(from int) (w words, err error) {
		_, err = all.Recv(&Transfer{Call: "Agree", Peer: from, Allocate: func(size int) datatype.Buffer {
			w = make(words, size)
			return w.buffer()
		}})
		return w, err
	}
	var tally words // each vote after its length; empty after an error
	var err error
	if all.rank == 0 {
		tally = append(tally.add(mine.len()), mine...)
		for rank := 1; rank < all.Size(); rank++ {
			v, failure := recv(rank)
			tally, err = append(tally.add(v.len()), v...), cmp.Or(err, failure)
		}
		if err != nil {
			tally = nil
		}
		for rank := 1; rank < all.Size(); rank++ {
			err = cmp.Or(err, send(tally, rank))
		}
	} else if err = send(mine, 0); err == nil {
		if tally, err = recv(0); err == nil && len(tally) == 0 {
			err = errs.New(errs.ProcFailed, "rank %d could not collect all votes", all.peers[0])
		}
	}
	var votes []vote
	for err == nil && len(tally) > 0 {
		end := (1 + tally.at(0)) * wordSize
		votes, tally = append(votes, tally[wordSize:end]), tally[end:]
	}
	return votes, err
}
