package core

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"math"
	"math/bits"
	"slices"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/collectives/schedule"
)

// The calls here are collective. They end with c's Go context, but the
// communicators that they return have none. They return nil for a rank that
// joins no communicator. The caller passes their errors to Fail.

// proposeContext returns a new context id, as an element of Ints.
func (c *Comm) proposeContext() int { return int(c.Job.NewContext()) }

// duplicate returns a copy of c, and the collective that gives it its context id.
func (c *Comm) duplicate() (*Comm, *schedule.Call) {
	d := c.Job.NewComm(worldContext, c.Group, c.Remote)
	d.topology, d.neighborhood = c.topology, c.neighborhood
	ours := Ints(nil).Append(c.proposeContext())
	s := c.newSchedBuilder()
	if c.Remote != nil && c.rank == 0 {
		theirs := MakeInts(1)
		s.exchangeLeaders(ours.Buffer(), theirs.Buffer())
		s.callback(func() { ours[:0].Append(min(ours.At(0), theirs.At(0))) })
	}
	s.bcast(ours.Buffer())
	s.callback(func() {
		d.Context = uint64(ours.At(0))
		d.connect()
		d.publishName()
	})
	return d, s.call()
}

// Dup returns a communicator with the same groups and topology.
func (c *Comm) Dup() (*Comm, error) {
	if err := c.CheckCollective(); err != nil {
		return nil, err
	}
	d, call := c.duplicate()
	if err := c.Collective("Dup", call); err != nil {
		return nil, err
	}
	return d, nil
}

// Idup starts a Dup, with r as its handle. R must be a zero Request. The result
// may be named at once, but not used or freed until r has finished without error.
func (c *Comm) Idup(r *Request) *Comm {
	if err := c.CheckCollective(); err != nil {
		c.Finished("Idup", err, r)
		return nil
	}
	d, call := c.duplicate()
	c.StartCollective("Idup", call, r)
	return d
}

// The fields of a split entry, which each rank contributes to a Split or a Merge.
const (
	entryColor = iota
	entryKey
	entryContext
	entryInts
)

// gatherEntries allgathers the split entries of the local group and of the
// remote one, if any.
func (c *Comm) gatherEntries(name string, color, key int) (local, remote Ints, err error) {
	mine, local := Ints(nil).Append(color, key, c.proposeContext()), MakeInts(entryInts*c.Size())
	s := c.newSchedBuilder()
	s.localCollective(schedule.Call{Kind: schedule.Allgather, Send: mine.Buffer(), Recv: local.Buffer()})
	if c.Remote != nil {
		remote = MakeInts(entryInts * c.Remote.Size())
		s.exchangeLeaders(local.Buffer(), remote.Buffer())
		s.bcast(remote.Buffer())
	}
	return local, remote, c.Collective(name, s.call())
}

// selectGroup returns the members of g that chose color, ordered by key, and the
// context id that the first of them proposed. The group is nil if there are none.
func selectGroup(g *Group, entries Ints, color int) (*Group, uint64) {
	field := func(rank, which int) int { return entries.At(rank*entryInts + which) }
	var members []int
	for rank := range g.world {
		if field(rank, entryColor) == color {
			members = append(members, rank)
		}
	}
	if members == nil {
		return nil, 0
	}
	slices.SortStableFunc(members, func(a, b int) int { return cmp.Compare(field(a, entryKey), field(b, entryKey)) })
	context := uint64(field(members[0], entryContext))
	for i, rank := range members {
		members[i] = g.world[rank]
	}
	return NewGroup(members), context
}

// Split returns the communicator of the ranks with the same color, ordered by
// key and then by rank. It is nil for color Undefined, and on an
// inter-communicator for a color that the remote group lacks.
func (c *Comm) Split(color, key int) (*Comm, error) {
	if err := c.CheckCollective(); err != nil {
		return nil, err
	}
	return c.SplitAs("Split", color, key)
}

// SplitAs is Split as a part of the named call, which has checked c.
func (c *Comm) SplitAs(name string, color, key int) (*Comm, error) {
	if color < 0 && color != Undefined {
		return nil, c.SplitNone(name, errs.New(errs.Arg, "the color %d is negative", color))
	}
	local, remote, err := c.gatherEntries(name, color, key)
	if err != nil || color == Undefined {
		return nil, err
	}
	group, context := selectGroup(c.Group, local, color)
	if c.Remote == nil {
		return c.Job.NewComm(context, group, nil), nil
	}
	others, theirs := selectGroup(c.Remote, remote, color)
	if others == nil {
		return nil, nil
	}
	return c.Job.NewComm(min(context, theirs), group, others), nil
}

// SplitNone takes part in a Split without joining anything, so that one rank's
// bad argument leaves no other waiting. It returns cause.
func (c *Comm) SplitNone(name string, cause error) error {
	_, _, _ = c.gatherEntries(name, Undefined, 0)
	return cause
}

// SplitNode is Split with this rank's node as the color.
func (c *Comm) SplitNode(key int) (*Comm, error) {
	if err := c.CheckCollective(); err != nil {
		return nil, err
	}
	return c.SplitAs("SplitNode", c.NodeColor(), key)
}

// NodeColor returns a color for Split that the members of one node have in common.
func (c *Comm) NodeColor() int {
	if !c.spansJobs() {
		return c.w.Node(c.Job.Info.Rank)
	}
	// Each process has its own numbers for the nodes of other jobs.
	a, err := c.Job.address()
	if err != nil {
		return Undefined // the worker has halted, which Split reports
	}
	sum := sha256.Sum256([]byte(a.Node))
	return Ints(sum[:]).At(0) & math.MaxInt
}

func (c *Comm) checkSubgroup(g *Group) error {
	if !g.within(c.Group) {
		return errs.New(errs.Group, "it has a member that is not in the communicator")
	}
	return nil
}

// Create returns the communicator of g, a part of c's local group. All of c
// calls it. In an intra-communicator, groups with no member in common may differ.
func (c *Comm) Create(g *Group) (*Comm, error) {
	if err := c.CheckCollective(); err != nil {
		return nil, err
	}
	if err := c.checkSubgroup(g); err != nil {
		return nil, c.SplitNone("Create", err)
	}
	color, rank := 0, g.RankOf(c.Job.Info.Rank)
	if rank == Undefined {
		color = Undefined
	} else if c.Remote == nil {
		color = c.Group.RankOf(g.world[0])
	}
	d, err := c.SplitAs("Create", color, rank)
	if d != nil && d.Group.Compare(g) != Ident {
		return nil, errs.New(errs.Group, "its members did not all give the same group")
	}
	return d, err
}

// CreateGroup is Create, called by the members of g alone. The tag distinguishes
// calls that run at once.
func (c *Comm) CreateGroup(g *Group, tag int) (*Comm, error) {
	if err := c.CheckIntra(); err != nil {
		return nil, err
	}
	if err := cmp.Or(c.checkSubgroup(g), checkTag(tag)); err != nil {
		return nil, err
	}
	rank := g.RankOf(c.Job.Info.Rank)
	if rank == Undefined {
		return nil, nil
	}
	c, call := c.BeginCall("CreateGroup", Waits)
	defer call.End()
	// The first member broadcasts its context id down a binomial tree.
	context, tree := Ints(nil).Append(c.proposeContext()), c.InSubContext(groupSubContext)
	with := func(rank int) *Transfer {
		return &Transfer{Call: "CreateGroup", Buffer: context.Buffer(), Peer: c.Group.RankOf(g.world[rank]), Tag: tag}
	}
	step := 1 << bits.Len(uint(rank))
	var err error
	if rank > 0 {
		_, err = tree.Recv(with(rank - step/2))
	}
	for ; err == nil && rank+step < g.Size(); step *= 2 {
		err = tree.Send(with(rank + step))
	}
	if err != nil {
		return nil, c.RevokeFor(err)
	}
	return c.Job.NewComm(uint64(context.At(0)), g, nil), nil
}

// RevokeFor revokes c and returns cause. A rank calls it when it abandons a
// collective that is built from point-to-point messages, since the others may be
// waiting for it.
func (c *Comm) RevokeFor(cause error) error {
	c.w.Do(func() { c.RevokeLocked(cause) })
	return cause
}

// CheckIntra is CheckCollective for a call that is defined only on
// intra-communicators.
func (c *Comm) CheckIntra() error {
	err := c.CheckCollective()
	if err == nil && c.Remote != nil {
		err = errs.New(errs.Comm, "the call is not defined on an inter-communicator")
	}
	return err
}

// CreateInter joins c's group and another into an inter-communicator. Each
// group has a leader, and only there do bridge and remoteLeader matter: a
// communicator with both leaders, and the other one's rank in it.
func (c *Comm) CreateInter(leader int, bridge *Comm, remoteLeader, tag int) (*Comm, error) {
	if err := c.CheckIntra(); err != nil {
		return nil, err
	}
	if err := CheckRank(leader, c.Size()); err != nil {
		return nil, err
	}
	c, call := c.BeginCall("CreateInter", Waits)
	defer call.End()
	held, err := c.BeginCompound()
	if err != nil {
		return nil, err
	}
	defer c.EndCompound()
	c = held
	var remoteInfo Ints // the context id and the remote group; empty if the leader failed
	var failure error
	if c.rank == leader {
		remoteInfo, failure = c.exchangeWithLeader(bridge, remoteLeader, tag)
		if errors.Is(failure, errs.ProcFailed) {
			return nil, c.RevokeFor(failure)
		}
	}
	length := Ints(nil).Append(remoteInfo.Len())
	err = c.Bcast("CreateInter", length, leader)
	if err = cmp.Or(failure, err); err != nil {
		return nil, err
	}
	if length.At(0) == 0 {
		return nil, errs.New(errs.Other, "the leader, rank %d, could not reach the other group", leader)
	}
	if length.At(0) == 1 {
		return c.introduceHeld("CreateInter", leader, func(_ context.Context, ours []byte) ([]byte, error) {
			return c.trade(bridge, remoteLeader, tag, ours)
		})
	}
	if c.rank != leader {
		remoteInfo = MakeInts(length.At(0))
	}
	if err := c.Bcast("CreateInter", remoteInfo, leader); err != nil {
		return nil, err
	}
	remote := NewGroup(remoteInfo.From(1))
	if slices.ContainsFunc(remote.world, c.Group.has) {
		return nil, errs.New(errs.Comm, "the two groups have a member in common")
	}
	return c.Job.NewComm(uint64(remoteInfo.At(0)), c.Group, remote), nil
}

// exchangeWithLeader trades groups with the other leader. It returns the lower
// of the two proposed context ids, followed by the remote group's world ranks. If the
// groups are not all of one job, those would mean nothing, and it returns only the id.
func (c *Comm) exchangeWithLeader(bridge *Comm, other, tag int) (Ints, error) {
	if err := bridge.Usable(); err != nil {
		return nil, err
	}
	if err := CheckRank(other, bridge.Peers()); err != nil {
		return nil, err
	}
	ours, spansJobs := Ints(nil).Append(c.proposeContext()), c.spansJobs() || c.w.IsExternal(bridge.peers[other])
	if !spansJobs {
		ours = ours.Append(c.Group.world...)
	}
	theirs, err := c.trade(bridge, other, tag, ours)
	if err != nil {
		return nil, err
	} else if spansJobs {
		return ours, nil
	}
	Ints(theirs[:0]).Append(min(ours.At(0), Ints(theirs).At(0)))
	return theirs, nil
}

// trade sends the other leader a message, and returns that leader's.
func (c *Comm) trade(bridge *Comm, other, tag int, ours []byte) (theirs []byte, err error) {
	out := Transfer{Call: "CreateInter", Buffer: datatype.Of(ours), Peer: other, Tag: tag}
	in := out
	in.Hooks = &Hooks{Allocate: func(size int) datatype.Buffer {
		theirs = make([]byte, size)
		return datatype.Of(theirs)
	}}
	_, err = bridge.Untimed().InSubContext(bridgeSubContext).WithContext(c.ctx).Sendrecv(&out, &in)
	return theirs, err
}

// Merge returns the intra-communicator of both groups. The group that gives
// high comes second; if both agree, the one whose first member comes later in the world, or was started later.
func (c *Comm) Merge(high bool) (*Comm, error) {
	if err := c.CheckCollective(); err != nil {
		return nil, err
	}
	if c.Remote == nil {
		return nil, errs.New(errs.Comm, "it is not an inter-communicator")
	}
	key := 1
	if c.localFirst() {
		key = 0
	}
	if high {
		key += 2
	}
	local, remote, err := c.gatherEntries("Merge", c.Job.collectives.terms, key)
	if err != nil {
		return nil, err
	}
	if c.spansJobs() && local.At(entryColor) != remote.At(entryColor) {
		return nil, errs.New(errs.Other, "the two jobs would choose different algorithms for collectives: "+
			"give both the same GOMPI_ALGORITHM, GOMPI_TUNING and GOMPI_REPRODUCIBLE, and let both or neither use shared memory")
	}
	first, second, entries := c.Group, c.Remote, local
	if remote.At(entryKey) < local.At(entryKey) {
		first, second, entries = second, first, remote
	}
	return c.Job.NewComm(uint64(entries.At(entryContext)), first.Union(second), nil), nil
}
