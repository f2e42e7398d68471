package file

import (
	"cmp"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/mpi/core"
)

// Group is the ranks that use a file together, on a communicator of their own. Its collective
// methods take this rank's error so far, and fail on every rank if one has an error.
type Group struct {
	// user times calls and names their errors, and comm and messages do their work.
	user, comm, messages *core.Comm
	unfollow             func() // needs the worker's lock
}

// Join is collective over c. Revoking c later revokes the group.
func Join(c *core.Comm, call string) (*Group, error) {
	if err := c.CheckIntra(); err != nil {
		return nil, c.Fail(call, err)
	}
	context := core.MakeInts(1)
	if c.Rank() == 0 {
		context = context[:0].Append(int(c.Job.NewContext()))
	}
	if err := c.Untimed().Bcast(call, context, 0); err != nil {
		return nil, err
	}
	user, w := c.Sibling(uint64(context.At(0))), c.Job.Worker
	user.ProfileAs("file")
	g := &Group{user: user, comm: user.Untimed(), messages: user.UntimedSubContext(core.ObjectSubContext)}
	w.Do(func() { g.unfollow = w.AtRevoke(c.Context, func(cause error) { w.Revoke(user.Context, cause) }) })
	return g, nil
}

// Leave ends this rank's use of the group. It is local.
func (g *Group) Leave() {
	g.comm.Job.Worker.Do(g.unfollow)
	_ = g.comm.Free() // nothing else frees it
}

// Comm returns the group's communicator, for collectives that are part of a timed call.
func (g *Group) Comm() *core.Comm { return g.comm }

// abandon follows a failure to communicate. It releases the ranks that wait for this one.
func (g *Group) abandon(err error) error {
	if err == nil {
		return nil
	}
	return g.comm.RevokeFor(err)
}

// A step tells collective calls apart, so that ranks which make different ones get an error.
type step int

const (
	stepOther step = iota
	stepOpen
	stepClose
	stepSync
	stepResize
	stepPreallocate
	stepView
	stepHints
	stepAtomic
	stepSeek
	stepRead
	stepWrite
	stepOrdered
)

// A row is what one rank gives to a gather. It has one size, whatever the step.
type row [5]int

// gather returns every rank's row. A rank with a failure gets that back, and the others get the lowest rank's.
func (g *Group) gather(call string, s step, mine row, failure error) ([]row, error) {
	var cause []byte
	if failure != nil {
		cause = encodeError(failure)
	}
	sent := core.Ints(nil).Append(int(s), len(cause)).Append(mine[:]...)
	all, err := g.comm.Allgather(call, sent)
	if err != nil {
		return nil, g.abandon(err)
	}
	rows, mismatch := make([]row, g.comm.Size()), -1
	for rank := range rows {
		theirs := core.Ints(all[rank*len(sent):])
		if length := theirs.At(1); length > 0 {
			wire := make([]byte, length)
			copy(wire, cause)
			if err := g.comm.Bcast(call, wire, rank); err != nil || failure != nil {
				return nil, cmp.Or(failure, g.abandon(err))
			}
			return nil, decodeError(wire, rank)
		}
		if step(theirs.At(0)) != s {
			mismatch = rank
		}
		for i := range mine {
			rows[rank][i] = theirs.At(2 + i)
		}
	}
	if mismatch >= 0 {
		return nil, refuse(errs.Sync, NotSame, "rank %d is making another collective call on the file", mismatch)
	}
	return rows, nil
}

// agree is a barrier that also checks that all ranks have given the same arguments, which what names.
func (g *Group) agree(call string, s step, what string, arguments row, failure error) error {
	rows, err := g.gather(call, s, arguments, failure)
	for rank, r := range rows {
		if r != rows[0] {
			return refuse(errs.Arg, NotSame, "ranks 0 and %d give different %s", rank, what)
		}
	}
	return err
}

// Agree is a barrier.
func (g *Group) Agree(call string, failure error) error {
	return g.agree(call, stepOther, "", row{}, failure)
}

// FromRoot runs work on rank 0, and gives its outcome to all.
func (g *Group) FromRoot(call string, work func() ([]byte, error)) (result []byte, err error) {
	if g.comm.Rank() == 0 {
		result, err = work()
	}
	rows, err := g.gather(call, stepOther, row{len(result)}, err)
	if err != nil || rows[0][0] == 0 {
		return nil, err
	}
	if g.comm.Rank() != 0 {
		result = make([]byte, rows[0][0])
	}
	return result, g.abandon(g.comm.Bcast(call, result, 0))
}

// atRoot is FromRoot for work without a result.
func (g *Group) atRoot(call string, work func() error) error {
	_, err := g.FromRoot(call, func() ([]byte, error) { return nil, work() })
	return err
}
