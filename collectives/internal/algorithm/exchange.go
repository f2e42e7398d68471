package algorithm

import "github.com/gompi/gompi/internal/collectives/schedule"

// exchange is the stage between nodes. Only leaders take part in it.
func (c *chunk) exchange() {
	if c.Nodes == 1 || c.leader(c.Node, c.channel) != c.rank {
		return
	}
	g := c.leaderGroup()
	switch c.algorithm {
	case Doubling:
		g.recursiveDoubling()
	case Halving:
		g.recursiveHalvingDoubling()
	case Binomial, Tree:
		c.runTrees()
	case Ring:
		switch c.Kind {
		case schedule.Bcast:
			g.bcastDown(g.chain())
		case schedule.Reduce:
			g.reduceUp(g.chain())
		case schedule.Allreduce:
			c.ringReduceScatter()
			c.ringAllgather()
		case schedule.Allgather, schedule.Allgatherv:
			c.ringAllgather()
		default:
			c.ringReduceScatter()
		}
	case ScatterAllgather:
		c.scatterAllgather()
	case Bruck:
		g.bruckAllgather()
	case Aggregated:
		g.exchangeTables()
	case Reducers:
		g.reduceInNetwork()
	}
}
