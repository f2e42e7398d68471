package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gompi/gompi/cmd/gompi/internal/result"
	"github.com/gompi/gompi/cmd/gompi/internal/units"
	"github.com/gompi/gompi/internal/mpi/diag"
)

// describe puts a fault of links into a sentence.
func (s *Survey) describe(f fault) string {
	links, first := f.evidence(), s.Nodes[f.nodes[0]].Name
	if len(links) == 0 {
		return fmt.Sprintf("%s has no usable interface on %s, which %d other nodes have", first, f.network.Name, len(f.network.members(len(s.Nodes))))
	}
	traffic, where := s.traffic(f), s.where(f)
	speed := fmt.Sprintf("%s, %s of the others", diag.Rate(medianBandwidth(links)), percent(medianBandwidth(links)/f.norm.bandwidth))
	switch f.problem {
	case result.Unreachable:
		failed := filter(links, func(l *Link) bool { return l.Best().Error != "" })
		return fmt.Sprintf("traffic %s fails %s: %s", traffic, where, failed[0].Best().Error)
	case result.Loss:
		loss := best(collect(links, (*Link).Best)).Loss()
		text := fmt.Sprintf("traffic %s loses %s of its packets %s", traffic, percent(loss), where)
		if bandwidth := medianBandwidth(links); bandwidth > 0 && f.norm.slow(Trial{Bandwidth: bandwidth}) {
			text += ", and runs at " + speed
		}
		return text
	case result.HighLatency:
		return fmt.Sprintf("traffic %s has a latency of %s %s, against %s for the others", traffic, units.Time(medianLatency(links)), where, units.Time(f.norm.latency))
	}
	switch f.scope {
	case result.Sender:
		return fmt.Sprintf("%s sends at %s, %s", first, speed, where)
	case result.Receiver:
		return fmt.Sprintf("%s receives at %s, %s", first, speed, where)
	case result.BothWays:
		return fmt.Sprintf("%s sends and receives at %s, %s", first, speed, where)
	case result.Everywhere:
		return fmt.Sprintf("all traffic %s runs at %s, %s of that on %s", where,
			diag.Rate(medianBandwidth(links)), percent(medianBandwidth(links)/f.norm.bandwidth), f.reference.Name)
	}
	return fmt.Sprintf("traffic %s runs at %s, %s", traffic, speed, where)
}

// traffic says which links a fault has, as in "from h3".
func (s *Survey) traffic(f fault) string {
	names := s.names(f.nodes)
	switch f.scope {
	case result.Sender:
		return "from " + names[0]
	case result.Receiver:
		return "to " + names[0]
	case result.BothWays:
		return "to and from " + names[0]
	case result.Pair:
		return fmt.Sprintf("from %s to %s", names[0], names[1])
	case result.PairBoth:
		return "between " + list(names)
	case result.Everywhere:
		return "between all nodes"
	}
	switch group := "the group of " + list(names); {
	case len(f.in) == 0:
		return "out of " + group
	case len(f.out) == 0:
		return "into " + group
	default:
		return "into and out of " + group
	}
}

// where names the rail and the culprits' interfaces to it, or the lanes.
func (s *Survey) where(f fault) string {
	if f.network.isRail() {
		interfaces := distinct(collect(f.nodes, func(node int) string { return f.network.Interfaces[node] }))
		return fmt.Sprintf("on %s (%s)", list(interfaces), f.network.Name)
	}
	lanes := distinct(collect(f.evidence(), func(l *Link) string { return l.Best().Lane }))
	if len(lanes) == 0 {
		return "on the job's lanes"
	}
	return fmt.Sprintf("on the job's lanes (%s)", list(lanes))
}

// distinct returns the names that are not empty, in order, each once.
func distinct(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(filter(names, func(name string) bool { return name != "" }))))
}

// list joins names as prose does, and shortens a long list.
func list(names []string) string {
	const most = 12
	if len(names) > most {
		names = append(names[:most-1:most-1], fmt.Sprint(len(names)-most+1, " more"))
	}
	last := len(names) - 1
	if last < 1 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:last], ", ") + " and " + names[last]
}

func percent(share float64) string { return fmt.Sprintf("%g%%", units.Round(100*share, 2)) }
