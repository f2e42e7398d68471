package core

import "github.com/gompi/gompi/internal/base/locality"

// LocalNodes returns the NUMA nodes that each of the communicator's ranks on this node ran in
// when it started, by local rank. Without shared memory they are unknown.
func (c *Comm) LocalNodes() []locality.Nodes {
	info, shared := c.Job.Info, c.w.Shared()
	var nodes []locality.Nodes
	for _, world := range c.Group.world {
		switch {
		case c.w.Node(world) != info.Node[info.Rank]:
		case shared == nil:
			nodes = append(nodes, 0)
		default:
			nodes = append(nodes, shared.Locality(world).Nodes)
		}
	}
	if len(nodes) == 1 && nodes[0] == 0 { // a rank that is alone on its node may have none
		nodes[0] = locality.Sys.NodesOf(locality.Affinity())
	}
	return nodes
}
