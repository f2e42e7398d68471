package schedule

import "slices"

// planCache holds a queue's plans by their keys. Each key has a set of two, the more
// recently used one first.
type planCache struct {
	latest *cachedPlan
	sets   [planSets][2]*cachedPlan
}

const (
	planSetBits = 5
	planSets    = 1 << planSetBits
	// maxCachedRanks is the size of the largest communicator whose plans keep their ops.
	maxCachedRanks = 256
)

// A cachedPlan is an entry of the plan cache. If the plan has a single step, the Builder
// holds that step's ops.
type cachedPlan struct {
	plan Plan
	*Summary
	Builder
	// immediate is set if those ops need neither scratch memory nor a region.
	immediate bool
	// sizes are those of the blocks that an irregular plan was last fitted to.
	sizes [2]blockSizes
}

type blockSizes struct {
	whole int
	ends  []int
}

func (b *blockSizes) fit(s *side) bool {
	if len(s.blocks) == 0 {
		return b.whole == s.whole.Size()
	}
	return slices.Equal(b.ends, s.ends)
}

// is compares field by field, which the compiler does not do inline for a struct.
func (k *Key) is(other *Key) bool {
	return k.Bytes == other.Bytes && k.Kind == other.Kind && k.Root == other.Root && k.Unit == other.Unit &&
		k.InPlace == other.InPlace && k.Contiguous == other.Contiguous && k.Ordered == other.Ordered && k.Custom == other.Custom
}

// fits reports whether an irregular plan with o's key will do for o's blocks as it is.
func (c *cachedPlan) fits(o *Operation) bool {
	switch {
	case len(c.ops) == 0:
		return false
	case c.AnyShort:
		return o.longest <= c.ShortBlock
	}
	return c.sizes[Input].fit(&o.sides[Input]) && c.sizes[Output].fit(&o.sides[Output])
}

// planFor finds or makes the plan of o.
func (x *executor) planFor(o *Operation) *cachedPlan {
	key := &o.key
	set := &x.plans.sets[(uint64(key.Bytes)<<24+uint64(key.Root)<<5+uint64(key.Kind))*hashFactor>>(64-planSetBits)]
	if c := set[0]; c != nil && c.is(key) && (!key.Kind.Irregular() || c.fits(o)) {
		return c
	}
	return x.replan(set, o)
}

// replan is planFor when the first plan of o's set will not do as it is.
func (x *executor) replan(set *[2]*cachedPlan, o *Operation) *cachedPlan {
	key, c := &o.key, set[0]
	if c != nil && c.is(key) {
		c.plan.Resize(o, x.comm)
	} else {
		c, set[0], set[1] = set[1], set[1], set[0]
		if c == nil {
			c = &cachedPlan{plan: NewPlan()}
			c.Summary, set[0] = c.plan.Summary(), c
		} else if c.is(key) {
			return x.planFor(o)
		}
		c.plan.Init(o, x.comm, x.comm.Choose(key.Shape))
	}
	c.Reset()
	c.immediate = false
	if c.Sequences > 1 || c.plan.Steps(0) > 1 || len(x.comm.World) > maxCachedRanks && c.Kind != Neighbor {
		return c
	}
	c.plan.Emit(&c.Builder, 0, 0)
	c.immediate = len(c.ops) > 0 && c.Scratch == 0 && !c.UsesRegion
	for i := range c.sizes {
		c.sizes[i] = blockSizes{o.sides[i].whole.Size(), append(c.sizes[i].ends[:0], o.sides[i].ends...)}
	}
	return c
}
