package algorithm

import "github.com/gompi/gompi/internal/collectives/schedule"

// The aggregated all-to-all sends one message for each pair of nodes instead of
// one for each pair of ranks. It suits short blocks.
//
// A table holds the fragments that go from one node to another, with a row for each
// sending rank and a column for each receiving rank. A slot has an outgoing table
// for every node, followed by an incoming one for every other node.
//
//  1. Each rank copies its fragments into its row of the outgoing tables.
//  2. The leader exchanges one table with every other node.
//  3. Each rank copies its column of the incoming tables to its output.
//
// On a single node, step 2 is empty and this is the shared all-to-all. A rank's
// fragment for itself bypasses the slot, unless it is shorter than a page: then
// leaving it out would split one strided copy into several, and cost more.
//
// Cost, for p nodes of q ranks and fragments of f bytes: (p-1)(α + q²fβ), and two
// copies of each byte within the nodes.

// table returns the table to or from a node, and the size of one fragment.
func (c *chunk) table(node int, incoming bool) (schedule.Ref, int) {
	n := c.length / c.size
	at := c.layout.Starts[node] * c.Locals * n
	if incoming && node != c.Node {
		at += c.Locals * c.length
	}
	return c.buf.At(at), n
}

// packTables is step 1.
func (c *chunk) packTables() {
	off, _ := c.fragment(c.index, 0)
	for node := range c.Nodes {
		table, n := c.table(node, false)
		ranks := c.layout.Ranks(node)
		if c.isDelivered(ranks[0]) {
			continue
		}
		for i, rank := range ranks {
			if rank != c.rank || n < schedule.PageSize {
				c.Copy(table.At((c.Local*len(ranks)+i)*n), c.blockOf(schedule.Input, rank).At(off), n)
			}
		}
	}
}

// unpackTables is step 3.
func (c *chunk) unpackTables() {
	off, _ := c.fragment(c.index, 0)
	for node := range c.Nodes {
		if c.isDelivered(c.layout.Ranks(node)[0]) {
			continue
		}
		table, n := c.table(node, true)
		for i, rank := range c.layout.Ranks(node) {
			if to := c.blockOf(schedule.Output, rank).At(off); rank != c.rank || n < schedule.PageSize {
				c.Copy(to, table.At((i*c.Locals+c.Local)*n), n)
			} else if !c.InPlace {
				c.Copy(to, c.blockOf(schedule.Input, rank).At(off), n)
			}
		}
	}
}

// exchangeTables is step 2. Node i sends to i+1, i+2, ... in that order, so that no
// node receives from all at once.
func (g *group) exchangeTables() {
	for distance := 1; distance < g.members; distance++ {
		from, to := g.wrap(-distance), g.wrap(distance)
		in, n := g.table(from, true)
		out, _ := g.table(to, false)
		g.Recv(g.peer(from), in, len(g.layout.Ranks(from))*g.Locals*n)
		g.Send(g.peer(to), out, len(g.layout.Ranks(to))*g.Locals*n)
		if distance%peersPerStep == 0 {
			g.Wait()
		}
	}
	g.Wait()
}
