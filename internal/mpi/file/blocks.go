package file

import (
	"cmp"
	"slices"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/internal/ucx/lane"
)

const (
	// defaultBlock is long enough that a round's data outweigh the waits of its ranks for each other.
	defaultBlock = 4 << 20
	// defaultPerNode is the number of aggregators on a node that has that many ranks.
	defaultPerNode = 2
	// slots is the number of blocks that an aggregator holds: one for the exchange, and one for the access.
	slots = 2
)

// chooseAggregators returns the aggregators' ranks: the first of each node, then the second of each,
// and so on, so that neighbouring blocks go to different nodes.
func chooseAggregators(c *core.Comm, h *hints) []int {
	var byNode [][]int
	var nodes []int // a peer on each
	index := map[int]int{}
	for rank := range c.Size() {
		node := c.Job.Worker.Node(c.Group.World()[rank])
		if _, seen := index[node]; !seen {
			index[node], byNode, nodes = len(byNode), append(byNode, nil), append(nodes, c.Group.World()[rank])
		}
		byNode[index[node]] = append(byNode[index[node]], rank)
	}
	counts, _ := parseHostList(h.perHost)
	var chosen [][]int // by turn
	for i, ranks := range byNode {
		count, named := counts[c.Job.Worker.Host(nodes[i])]
		switch {
		case h.perHost == "":
			count = cmp.Or(h.aggregators, defaultPerNode)
		case !named:
			count = counts["*"]
		}
		count = min(count, len(ranks))
		for turn := range count {
			if turn == len(chosen) {
				chosen = append(chosen, nil)
			}
			chosen[turn] = append(chosen[turn], ranks[turn*len(ranks)/count])
		}
	}
	all := slices.Concat(chosen...)
	if len(all) == 0 {
		return []int{0} // the list names none of the hosts
	}
	return all[:min(len(all), cmp.Or(h.aggregators, len(all)))]
}

func (h *hints) blockSize() int {
	size := min(max(defaultBlock, h.stripe), max(h.bufferSize/slots, 1))
	if h.stripe != 0 && size > h.stripe {
		size -= size % h.stripe
	}
	return size
}

// blocks is the aggregators, and their memory for blocks. Block i of the file belongs to aggregator i
// modulo their number. Ranks that share memory with an aggregator copy to and from its blocks themselves.
type blocks struct {
	from        hints // the hints that it was made for
	size        int
	aggregators []int
	// mapped has the slots of each aggregator that this rank can reach, by rank, its own included.
	mapped map[int][]byte
	// neighbors has the ranks that reach this one's.
	neighbors  map[int]bool
	unmap      []func()
	prefaulted bool
}

// prepareBlocks is collective. It makes f.blocks fit the hints.
func (f *File) prepareBlocks(call string, h *hints) error {
	if old := f.blocks; old != nil && old.size == h.blockSize() && old.from.perHost == h.perHost && old.from.aggregators == h.aggregators {
		return nil
	}
	f.blocks.release()
	f.blocks = nil
	b := &blocks{from: *h, size: h.blockSize(), aggregators: chooseAggregators(f.group.comm, h), mapped: map[int][]byte{}}
	if err := b.share(f.group, call); err != nil {
		b.release()
		return err
	}
	f.blocks = b
	return nil
}

// share allocates this rank's slots, if it is an aggregator, and maps those of its node's.
func (b *blocks) share(g *Group, call string) (err error) {
	c, node := g.comm, g.comm.Job.Worker.Shared()
	me := c.Rank()
	b.neighbors = map[int]bool{me: true}
	for rank := range c.Size() {
		if node != nil && node.Reaches(c.Group.World()[rank]) {
			b.neighbors[rank] = true
		}
	}
	var own lane.Segment
	switch {
	case !slices.Contains(b.aggregators, me):
	case len(b.neighbors) == 1:
		b.mapped[me] = make([]byte, slots*b.size)
	default:
		own, err = node.Alloc(slots * b.size)
		if err == nil {
			b.mapped[me], b.unmap = own.Bytes, append(b.unmap, func() { node.Free(own) })
		}
	}
	handles, err := g.gather(call, stepOther, row{int(own.Handle)}, noMemory(err))
	if err != nil {
		return err
	}
	for _, rank := range b.aggregators {
		if rank == me || !b.neighbors[rank] {
			continue
		}
		var theirs lane.Segment
		if theirs, err = node.Attach(c.Group.World()[rank], uint64(handles[rank][0]), slots*b.size); err != nil {
			break
		}
		b.mapped[rank], b.unmap = theirs.Bytes, append(b.unmap, func() { node.Detach(theirs) })
	}
	return g.Agree(call, noMemory(err))
}

func noMemory(err error) error {
	if err == nil {
		return nil
	}
	return errs.New(errs.NoMemory, "no shared memory for collective buffering: %w", err)
}

// slot returns an aggregator's memory for the block of a round, or nil if only messages reach it.
func (b *blocks) slot(aggregator, round int) []byte {
	if memory := b.mapped[aggregator]; memory != nil {
		return memory[round%slots*b.size:][:b.size]
	}
	return nil
}

// prefault is collective. It spares ranks that are about to use all shared slots a fault for each page.
// The owners go first, since the system maps pages that exist many at a time.
func (b *blocks) prefault(g *Group, call string) error {
	b.prefaulted = true
	me := g.comm.Rank()
	if own := b.mapped[me]; own != nil && len(b.neighbors) > 1 {
		mapPages(own)
	}
	err := g.Agree(call, nil)
	for rank, theirs := range b.mapped {
		if rank != me {
			mapPages(theirs)
		}
	}
	return err
}

// release may be called on nil.
func (b *blocks) release() {
	if b != nil {
		for _, unmap := range b.unmap {
			unmap()
		}
		b.unmap, b.mapped = nil, nil
	}
}
