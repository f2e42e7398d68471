package tune

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gompi/gompi/cmd/gompi/internal/workload"
	"github.com/gompi/gompi/collectives"
	"github.com/gompi/gompi/internal/collectives/schedule"
	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/mpi"
)

// maxSearchedNodes bounds the search for racks, which takes two rounds for each node.
const maxSearchedNodes = 512

// learnRacks returns the job's racks. If neither the job nor t names them, it searches for them
// and enters them in t.
func learnRacks(world *mpi.Comm, measure network, t *collectives.Tuning, out io.Writer) (hierarchy, error) {
	job := (*core.Opaque)(world).Comm().Job
	hosts := job.Info.Hosts[:world.Place().Nodes]
	paths, how := job.Racks(), "as the job names them"
	switch {
	case paths != nil:
	case !slices.ContainsFunc(hosts, func(host string) bool { return t.Racks[host] == "" }):
		how = `as the file names them; remove its "racks" to search again`
	case len(hosts) < 4:
		how = "not searched for: that takes 4 nodes"
	case len(hosts) > maxSearchedNodes:
		how = fmt.Sprintf("not searched for among more than %d nodes: name them in the hostfile", maxSearchedNodes)
	case len(slices.Compact(slices.Sorted(slices.Values(hosts)))) < len(hosts):
		how = "not searched for: the file lists them by host name, and nodes share one"
	default:
		found, err := search(len(hosts), measure)
		if err != nil {
			return nil, err
		}
		how = "measured"
		merged := map[string]string{}
		maps.Copy(merged, t.Racks)
		maps.Copy(merged, found.paths(hosts))
		t.Racks = merged
	}
	if paths == nil {
		for _, host := range hosts {
			paths = append(paths, t.Racks[host])
		}
	}
	h := hierarchyOf(paths[:len(hosts)])
	if len(h) == 0 {
		fmt.Fprintf(out, "%-14s none (%s)\n", "racks", how)
		return nil, nil
	}
	fmt.Fprintf(out, "%-14s %d (%s)\n", "racks", len(h[0]), how)
	for _, rack := range h[0] {
		var names []string
		for _, node := range rack {
			names = append(names, hosts[node])
		}
		fmt.Fprintf(out, "  %s: %s\n", cmp.Or(paths[rack[0]], "unnamed"), strings.Join(names, " "))
	}
	return h, nil
}

// A group is the nodes of a rack, or of a group of racks, one rack after another.
type group []int

// A hierarchy has the racks, then the groups of racks, and so on. Each level has at least two groups.
type hierarchy [][]group

// hierarchyOf groups nodes by the paths of their racks, as the collectives do.
func hierarchyOf(paths []string) (h hierarchy) {
	layout := schedule.NewLayout(len(paths), func(node int) int { return node }).InRacks(func(node int) string { return paths[node] })
	members := singles(layout.Order)
	for _, level := range layout.Levels {
		if level.Groups() < 2 {
			break
		}
		var groups []group
		for g := range level.Groups() {
			groups = append(groups, slices.Concat(members[level[g]:level[g+1]]...))
		}
		h, members = append(h, groups), groups
	}
	return h
}

func singles(nodes []int) (groups []group) {
	for _, node := range nodes {
		groups = append(groups, group{node})
	}
	return groups
}

// paths names each group after its first host, so that runs on other hosts choose other names.
func (h hierarchy) paths(hosts []string) map[string]string {
	paths := map[string]string{}
	for level, groups := range h {
		for _, g := range groups {
			for _, node := range g {
				if first := hosts[slices.Min(g)]; level == 0 {
					paths[hosts[node]] = "rack-" + first
				} else {
					paths[hosts[node]] = "group-" + first + "/" + paths[hosts[node]]
				}
			}
		}
	}
	return paths
}

// crossings returns pairs of nodes that cross the uplinks of a level, and if possible none of a higher one.
func (h hierarchy) crossings(level int) (pairs []pair) {
	if level < len(h)-1 {
		for _, parent := range h[level+1] {
			children := slices.DeleteFunc(slices.Clone(h[level]), func(g group) bool { return !slices.Contains(parent, g[0]) })
			pairs = append(pairs, across(children)...)
		}
	}
	if pairs == nil {
		return across(h[level])
	}
	return pairs
}

// egress measures what an uplink of a level carries when all its crossings run at once. A group
// with few of them cannot fill its uplink, so the slowest of the busiest groups counts.
func (h hierarchy) egress(level int, measure network) (float64, error) {
	pairs, groupOf := h.crossings(level), map[int]int{}
	for g, nodes := range h[level] {
		for _, node := range nodes {
			groupOf[node] = g
		}
	}
	streams, best := make([]int, len(h[level])), make([]float64, len(h[level]))
	for _, p := range pairs {
		streams[groupOf[p[0]]]++
		streams[groupOf[p[1]]]++
	}
	for range 3 {
		rates, err := measure(pairs)
		if err != nil {
			return 0, err
		}
		sums := make([]float64, len(best))
		for i, p := range pairs {
			sums[groupOf[p[0]]] += rates[i]
			sums[groupOf[p[1]]] += rates[i]
		}
		for g := range best {
			best[g] = max(best[g], sums[g])
		}
	}
	least, most := slices.Max(best), slices.Max(streams)
	for g, rate := range best {
		if 4*streams[g] >= 3*most {
			least = min(least, rate)
		}
	}
	return least, nil
}

// measureUplinks measures the latency and bandwidth of each level of h.
func measureUplinks(runner *workload.Runner, h hierarchy, measure network, t *collectives.Tuning, span time.Duration, out io.Writer) error {
	for level := range h {
		pairs := h.crossings(level)
		latency, err := measureLatency(runner, firstRanks(runner.Nodes, pairs[0]), span)
		if err != nil {
			return err
		}
		bandwidth, err := h.egress(level, measure)
		if err != nil {
			return err
		}
		if level == len(t.Uplinks) {
			t.Uplinks = append(t.Uplinks, collectives.Level{})
		}
		t.Uplinks[level] = collectives.Level{Latency: latency, Bandwidth: rounded(bandwidth)}
		printLevel(out, fmt.Sprint("uplinks ", level+1), t.Uplinks[level], fmt.Sprint("pairs at once: ", len(pairs)))
	}
	return nil
}

// neighbors returns two nodes of one rack, or else the first two.
func (h hierarchy) neighbors() pair {
	for _, groups := range h {
		for _, g := range groups {
			if len(g) > 1 {
				return pair{g[0], g[1]}
			}
		}
	}
	return pair{0, 1}
}
