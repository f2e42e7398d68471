package hosts

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/gompi/gompi/internal/base/locality"
)

// Ranks returns the ranks of each host in Hosts, in rising order.
func (m *Map) Ranks() [][]int {
	ranks := make([][]int, len(m.Hosts))
	for rank, node := range m.Node {
		ranks[node] = append(ranks[node], rank)
	}
	return ranks
}

// String is the text of --display-map: a row for each host and program.
func (m *Map) String() string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "HOST\tSLOTS\tRANKS\tPROGRAM")
	for node, ranks := range m.Ranks() {
		for len(ranks) > 0 {
			app, n := m.App[ranks[0]], 1
			for n < len(ranks) && m.App[ranks[n]] == app {
				n++
			}
			fmt.Fprintf(w, "%s\t%d\t%s\t%s\n", m.Hosts[node].Name, m.Hosts[node].Slots, locality.FormatList(ranks[:n]), m.names[app])
			ranks = ranks[n:]
		}
	}
	w.Flush()
	return b.String()
}
