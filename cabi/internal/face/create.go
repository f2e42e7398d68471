package face

import (
	"errors"
	"hash/crc32"
	"slices"

	"github.com/gompi/gompi/internal/mpi/core"
)

//mpi:bind Comm_dup
func (l *Library) commDup(c *comm) (handle, error) { return l.commDupWithInfo(c, nil) }

//mpi:bind Comm_dup_with_info
func (l *Library) commDupWithInfo(parent *comm, h hints) (handle, error) {
	made, err := parent.core.Dup()
	if err != nil {
		return 0, err
	}
	c := l.newChild(parent, h)
	l.activate(c, made)
	if err := l.copyAttributes(&c.object, &parent.object); err != nil {
		l.destroyComm(c)
		return 0, err
	}
	return c.handle, nil
}

//mpi:bind Comm_idup
func (l *Library) commIdup(c *comm, f form) (handle, error) { return l.commIdupWithInfo(c, nil, f) }

//mpi:bind Comm_idup_with_info
func (l *Library) commIdupWithInfo(parent *comm, h hints, f form) (handle, error) {
	r := l.newRequest(f, &parent.object)
	made := parent.core.Idup(&r.main)
	if err := l.checkStarted(f, r); err != nil {
		return 0, err
	}
	c := l.newChild(parent, h)
	if err := l.copyAttributes(&c.object, &parent.object); err != nil {
		l.destroyComm(c)
		l.requests.recycleWhenDone(r) // The collective goes on, so that no other rank is left waiting.
		*f.request = mpiRequestNull
		return 0, err
	}
	c.core = made
	r.collective, r.done = true, func() error {
		l.activate(c, made)
		if c.name != "" {
			made.SetName(c.name)
		}
		return nil
	}
	return c.handle, nil
}

//mpi:bind Comm_split
func (l *Library) commSplit(c *comm, color, key int) (handle, error) {
	return l.childOf(c, nil)(c.core.Split(color, key))
}

const resourceKey = "mpi_hw_resource_type"

//mpi:bind Comm_split_type
func (l *Library) commSplitType(c *comm, how, key int, infoHandle handle) (handle, error) {
	d := decoder{l: l}
	h, byNode, color := d.hints(int64(infoHandle)), false, mpiUndefined
	switch how {
	case mpiUndefined:
	case mpiCommTypeShared:
		byNode = true
	case mpiCommTypeHwGuided, mpiCommTypeResourceGuided:
		resource, _ := h.lookUp(resourceKey)
		byNode = resource == sharedMemory
		if name, given := h.lookUp("mpi_pset_name"); given && how == mpiCommTypeResourceGuided {
			if set, err := l.processSet(name); err == nil {
				color = slices.IndexFunc(c.core.Group.World(), func(member int) bool { return set.Group.RankOf(member) >= 0 })
			}
		}
	case mpiCommTypeHwUnguided: // The standard requires strict subsets of the communicator.
		byNode = c.core.Place().Nodes > 1
	default:
		d.record(fail(mpiErrArg, "%d is not a type of split", how))
	}
	if byNode && d.err == nil {
		color = c.core.NodeColor()
	}
	made, err := c.core.Split(color, key)
	d.record(err)
	if made != nil && how == mpiCommTypeHwUnguided {
		if i := l.infos.get(infoHandle); i != nil { // An unguided split reports the resource through its info argument.
			d.record(l.infoSet(i, resourceKey, sharedMemory))
		}
	}
	return l.childOf(c, h)(made, d.err)
}

//mpi:bind Comm_create
func (l *Library) commCreate(c *comm, g *group) (handle, error) {
	return l.childOf(c, nil)(c.core.Create(g))
}

//mpi:bind Comm_create_group
func (l *Library) commCreateGroup(c *comm, g *group, tag int) (handle, error) {
	return l.childOf(c, nil)(c.core.CreateGroup(g, tag))
}

//mpi:bind Intercomm_create
func (l *Library) intercommCreate(c *comm, leader int, bridge handle, remoteLeader, tag int) (handle, error) {
	var across *core.Comm // It matters only at the leader, where nil is an error.
	if b, err := l.comm(bridge); err == nil {
		across = b.core
	}
	return l.childOf(c, nil)(c.core.CreateInter(leader, across, remoteLeader, tag))
}

//mpi:bind Intercomm_merge
func (l *Library) intercommMerge(c *comm, high bool) (handle, error) {
	return l.childOf(c, nil)(c.core.Merge(high))
}

// tagOf hashes the stringtag of MPI_Comm_create_from_group into a message tag.
func tagOf(name string) int { return int(crc32.ChecksumIEEE([]byte(name)) & core.MaxTag) }

// fromGroups runs a constructor that has no parent communicator. Every process set is a part of the world.
func (l *Library) fromGroups(local *group, h hints, e *errhandler, construct func(world *core.Comm) (*core.Comm, error)) (handle, error) {
	if err := l.checkRunning(); err != nil {
		return 0, err
	}
	if e.kind != 0 && e.kind != kindComm {
		return 0, fail(mpiErrErrhandler, "the error handler was made for another kind of object")
	}
	return l.childOf(&comm{object: object{handler: e}, session: l.sessionOf(local)}, h)(construct(l.job.Enclosing(local)))
}

//mpi:bind Comm_create_from_group
func (l *Library) commFromGroup(g *group, name string, h hints, e *errhandler) (handle, error) {
	return l.fromGroups(g, h, e, func(world *core.Comm) (*core.Comm, error) { return world.CreateGroup(g, tagOf(name)) })
}

//mpi:bind Intercomm_create_from_groups
func (l *Library) intercommFromGroups(local *group, leader int, remote handle, remoteLeader int, name string, h hints, e *errhandler) (handle, error) {
	return l.fromGroups(local, h, e, func(world *core.Comm) (*core.Comm, error) {
		if remote == mpiGroupEmpty {
			return nil, nil
		}
		side, err := world.CreateGroup(local, tagOf(name))
		if side == nil {
			return nil, err
		}
		bridge, other := world, mpiUndefined // It matters only at the leader, where this is an error.
		if g := l.groups.get(remote); g != nil && remoteLeader >= 0 && remoteLeader < g.Size() {
			bridge, other = l.job.Bridge(g.World()[remoteLeader])
		}
		made, err := side.CreateInter(leader, bridge, other, tagOf(name))
		return made, errors.Join(err, side.Free())
	})
}
