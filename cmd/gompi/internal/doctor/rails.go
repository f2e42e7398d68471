package doctor

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/gompi/gompi/cmd/gompi/internal/doctor/diagnosis"
)

// rail is one network that joins nodes.
type rail struct {
	name string
	// ends has each node's interface to it, or nil.
	ends []*netInterface
}

// findRails groups the nodes' interfaces by subnet. Those that have a subnet to
// themselves, as in some clouds, are grouped by name. An address that several
// nodes have, such as docker0's, leads to none of the others.
func findRails(nodes [][]netInterface) (rails []*rail) {
	addresses, subnets := map[netip.Addr]int{}, map[netip.Prefix]int{}
	for _, i := range slices.Concat(nodes...) {
		addresses[i.Listens.Addr()]++
		subnets[i.Subnet]++
	}
	members := map[*rail]int{}
	for node, interfaces := range nodes {
		for _, i := range interfaces {
			if addresses[i.Listens.Addr()] > 1 {
				continue
			}
			name := i.Subnet.String()
			if subnets[i.Subnet] == 1 {
				name = "routed " + i.Name
			}
			at := slices.IndexFunc(rails, func(r *rail) bool { return r.name == name })
			if at < 0 {
				at, rails = len(rails), append(rails, &rail{name: name, ends: make([]*netInterface, len(nodes))})
			}
			rails[at].ends[node] = &i
			members[rails[at]]++
		}
	}
	return slices.DeleteFunc(rails, func(r *rail) bool { return members[r] < 2 })
}

func (r *rail) network() *diagnosis.Network {
	n := &diagnosis.Network{Name: r.name, Interfaces: make([]string, len(r.ends))}
	var speeds []int64
	for node, i := range r.ends {
		if i != nil {
			n.Interfaces[node], speeds = i.Name, append(speeds, i.BitsPerSecond)
		}
	}
	slices.Sort(speeds)
	n.BitsPerSecond = speeds[len(speeds)/2]
	return n
}

// addFacts gives the rail's nodes what should be the same on all of them.
func (r *rail) addFacts(nodes []diagnosis.Node) {
	for node, i := range r.ends {
		if i == nil {
			continue
		}
		nodes[node].Facts["the MTU on "+r.name] = fmt.Sprint(i.MTU)
		if i.BitsPerSecond > 0 {
			nodes[node].Facts["the link speed on "+r.name] = fmt.Sprintf("%g Gbit/s", float64(i.BitsPerSecond)/1e9)
		}
	}
}
