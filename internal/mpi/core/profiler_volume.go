package core

import (
	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/collectives/schedule"
)

// A volume is how much of the program's data one rank's part in a collective moves.
type volume struct {
	// bytes is what the rank gives or what it gets, whichever is more. Data that goes to several
	// ranks alike counts once.
	bytes int
	// blocks is the data that is meant for one particular rank each.
	blocks []block
}

type block struct{ rank, bytes int }

// CountCollective says that k moves the data of a collective on its communicator.
func (k *TimedCall) CountCollective(call *schedule.Call) {
	if k != nil {
		k.count(k.parts.volumeOf(call))
	}
}

func (k *TimedCall) count(v volume) {
	k.Moved(v.bytes)
	for _, b := range v.blocks {
		k.Gave(b.rank, b.bytes)
	}
}

// volumeOf measures a collective. Its arguments have not been checked yet.
func (c *Comm) volumeOf(call *schedule.Call) (v volume) {
	if call.Kind == schedule.Neighbor {
		return neighborVolume(call)
	}
	n, isRoot, isMember := len(c.peers), call.Root == c.rank, true
	if c.Remote != nil {
		isRoot, isMember = call.Root == Root, call.Root >= 0
	}
	if call.Kind.Rooted() && !isRoot && !isMember {
		return v
	}
	send, recv := side{&call.Send, &call.SendParts, n}, side{&call.Recv, &call.RecvParts, n}
	irregular := call.Kind.Irregular()
	if call.InPlace && call.Kind != schedule.Scatter && call.Kind != schedule.Scatterv {
		send = recv
	}
	switch call.Kind {
	case schedule.Bcast:
		v.bytes = call.Recv.Size()
	case schedule.Reduce:
		v.bytes = send.whole.Size()
		if !isMember {
			v.bytes = call.Recv.Size()
		}
	case schedule.Allreduce, schedule.Scan, schedule.Exscan, schedule.ReduceScatterBlock, schedule.ReduceScatter:
		v.bytes = send.whole.Size()
	case schedule.Gather, schedule.Gatherv:
		if isRoot {
			v.bytes = recv.total(irregular)
		} else {
			v.bytes = call.Send.Size()
			v.add(call.Root, v.bytes)
		}
	case schedule.Scatter, schedule.Scatterv:
		if isRoot {
			v.bytes = v.addBlocks(send, irregular)
		} else {
			v.bytes = call.Recv.Size()
		}
	case schedule.Allgather, schedule.Allgatherv:
		v.bytes = recv.total(irregular)
		if !call.InPlace {
			v.bytes = max(v.bytes, call.Send.Size())
		}
	case schedule.Alltoall, schedule.Alltoallv:
		v.bytes = max(v.addBlocks(send, irregular), recv.total(irregular))
	}
	return v
}

// neighborVolume leaves out the blocks of absent neighbours.
func neighborVolume(call *schedule.Call) (v volume) {
	sources, dests := call.Neighborhood.Sources, call.Neighborhood.Dests
	send, recv := side{&call.Send, &call.SendParts, len(dests)}, side{&call.Recv, &call.RecvParts, len(sources)}
	given, got := 0, 0
	for i, rank := range dests {
		switch {
		case rank < 0:
		case call.Of == schedule.Allgather || call.Of == schedule.Allgatherv:
			given = v.add(rank, call.Send.Size())
		default:
			given += v.add(rank, send.block(i, call.Of.Irregular()))
		}
	}
	for i, rank := range sources {
		if rank >= 0 {
			got += recv.block(i, call.Of.Irregular())
		}
	}
	v.bytes = max(given, got)
	return v
}

// add records a block, and returns its bytes.
func (v *volume) add(rank, bytes int) int {
	if bytes > 0 {
		v.blocks = append(v.blocks, block{rank, bytes})
	}
	return bytes
}

// addBlocks records a block for each rank, and returns their bytes.
func (v *volume) addBlocks(s side, irregular bool) (total int) {
	for rank := range s.blocks {
		total += v.add(rank, s.block(rank, irregular))
	}
	return total
}

// A side is the input or output of a collective, with a block for each of some ranks.
type side struct {
	whole  *datatype.Buffer
	parts  *schedule.Parts
	blocks int
}

// block returns the bytes of one block, or 0 if the arguments lack it.
func (s side) block(i int, irregular bool) int {
	switch {
	case !irregular:
		return s.whole.Size() / s.blocks
	case i < len(s.parts.Each):
		return s.parts.Each[i].Size()
	case i < len(s.parts.Counts):
		return datatype.Buffer{Type: s.whole.Type, Count: s.parts.Counts[i] * max(s.parts.Unit, 1)}.Size()
	}
	return 0
}

func (s side) total(irregular bool) (bytes int) {
	for i := range s.blocks {
		bytes += s.block(i, irregular)
	}
	return bytes
}
