package collectives

import (
	"cmp"
	"fmt"

	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/collectives/schedule"
)

// Topology is the placement of a communicator's ranks, as far as it bears on
// the choice of an algorithm.
type Topology struct {
	Ranks, Nodes int
	// PerNode is the most ranks that one node has. Zero spreads them evenly.
	PerNode int
	// Interleaved is set if some node's ranks are not consecutive.
	Interleaved bool
	// NoSharedMemory is set if the ranks of a node talk only by messages.
	NoSharedMemory bool
	// Reducers is the number of in-network aggregators.
	Reducers int
	// Racks describes the levels of the network above the nodes: first the racks, then the
	// groups of racks, and so on. The first with fewer than two groups ends the list.
	Racks [8]RackLevel
	// NUMA is the number of NUMA nodes over which a node's ranks are spread. Zero means 1.
	NUMA int
}

// The length of Racks is part of the API, so it cannot follow a change of the limit.
var _ [setting.MaxRackLevels]RackLevel = Topology{}.Racks

// RackLevel describes the racks, or the groups at a level above them.
type RackLevel struct {
	// Groups is the number of racks, or of groups, at this level in the whole cluster.
	Groups int
	// Degree is the most nodes that one rack has, or the most groups of the level below that
	// one group has. Zero spreads them evenly.
	Degree int
}

// degrees returns the most members of a rack, of a group of racks, and so on. The last is the
// number of the largest groups. It returns nil if there are no racks.
func (t *Topology) degrees() ([]int, error) {
	var degrees []int
	members := t.Nodes
	for _, level := range t.Racks {
		if level.Groups < 2 {
			break
		}
		even := (members-1)/level.Groups + 1
		degree := cmp.Or(level.Degree, even)
		if degree < even || degree > members-level.Groups+1 {
			return nil, fmt.Errorf("%d nodes or racks do not make %d groups of which the fullest has %d", members, level.Groups, degree)
		}
		degrees, members = append(degrees, degree), level.Groups
	}
	if degrees == nil {
		return nil, nil
	}
	return append(degrees, members), nil
}

func (t Topology) cluster() (schedule.Cluster, error) {
	if t.Nodes < 1 || t.Ranks < t.Nodes || t.Reducers < 0 {
		return schedule.Cluster{}, fmt.Errorf("%d ranks on %d nodes with %d reducers is not a cluster", t.Ranks, t.Nodes, t.Reducers)
	}
	even := (t.Ranks-1)/t.Nodes + 1
	if t.PerNode == 0 {
		t.PerNode = even
	}
	if t.PerNode < even || t.PerNode > t.Ranks-t.Nodes+1 {
		return schedule.Cluster{}, fmt.Errorf("the fullest of %d nodes cannot have %d of %d ranks", t.Nodes, t.PerNode, t.Ranks)
	}
	if t.NUMA < 0 || t.NUMA > t.PerNode {
		return schedule.Cluster{}, fmt.Errorf("%d ranks cannot be spread over %d NUMA nodes", t.PerNode, t.NUMA)
	}
	return schedule.Cluster{
		Ranks: t.Ranks, Nodes: t.Nodes, MaxPerNode: t.PerNode, Consecutive: !t.Interleaved,
		Shared: !t.NoSharedMemory || t.Ranks == 1, Reducers: t.Reducers,
	}, nil
}
