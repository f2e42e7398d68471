package algorithm

// scatterAllgather is a broadcast for long messages, in which no member sends the
// whole chunk more than twice.
//
//  1. The root scatters the chunk over the binomial trees of tree.go, so that node i has part i.
//  2. An allgather in a single ring gives every part to every node.
//
// Cost: (⌈lg p⌉ + p-1)α + 2n(p-1)/p β.
//
// Source: MPICH, MPIR_Bcast_intra_scatter_ring_allgather.
func (c *chunk) scatterAllgather() {
	for level := len(c.layout.Levels) - 1; level >= 0; level-- {
		if g, member := c.levelGroup(level); member {
			g.scatterDown()
		}
	}
	c.ringAllgather()
}
