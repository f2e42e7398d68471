package doctor

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/gompi/gompi/cmd/gompi/internal/result"
	"github.com/gompi/gompi/cmd/gompi/internal/units"
	"github.com/gompi/gompi/internal/mpi/diag"
)

// maxListed is the most nodes that get a row each. More are only summed up.
const maxListed = 16

// writeText prints what was measured, and ends with the findings.
func writeText(out io.Writer, d *result.Doctor) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "Checked %s in %.1f s, with gompi %s\n\n", units.Plural(len(d.Nodes), "node"), d.Run.Seconds, d.Run.Release)
	writeNodes(w, d.Nodes)
	for _, n := range d.Networks {
		writeNetwork(w, d.Nodes, n)
	}
	if len(d.Notes) > 0 {
		fmt.Fprintf(w, "\nNotes\n  %s\n", strings.Join(d.Notes, "\n  "))
	}
	if len(d.Findings) == 0 {
		fmt.Fprintln(w, "\nNo findings.")
	} else {
		fmt.Fprintln(w, "\nFindings")
	}
	for _, f := range d.Findings {
		fmt.Fprintln(w, " ", f.Text)
	}
	return w.Flush()
}

func bandwidth(gigabytes float64) string { return diag.Rate(gigabytes * 1e9) }
func duration(micro float64) string      { return units.Time(micro / 1e6) }
func flops(giga float64) string          { return fmt.Sprintf("%.3g GFLOP/s", giga) }

func offset(micro float64) string {
	if micro < 0 {
		return "-" + duration(-micro)
	}
	return "+" + duration(micro)
}

// spread gives the range and the median of one figure.
func spread[T any](list []T, figure func(T) float64, format func(float64) string) string {
	var values []float64
	for _, element := range list {
		values = append(values, figure(element))
	}
	slices.Sort(values)
	return fmt.Sprintf("%s to %s, median %s", format(values[0]), format(values[len(values)-1]), format(values[len(values)/2]))
}

func writeNodes(w io.Writer, nodes []result.Node) {
	if len(nodes) > maxListed {
		fmt.Fprintf(w, "Nodes\n  compute\t%s\n  memory\t%s\n  clock\t%s\n",
			spread(nodes, func(n result.Node) float64 { return n.Compute }, flops),
			spread(nodes, func(n result.Node) float64 { return n.Memory }, bandwidth),
			spread(nodes, func(n result.Node) float64 { return n.ClockOffset }, offset))
		return
	}
	fmt.Fprintln(w, "Node\tCompute\tMemory\tClock")
	for _, n := range nodes {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s ± %s\n", n.Name, flops(n.Compute), bandwidth(n.Memory), offset(n.ClockOffset), duration(n.ClockError))
	}
}

func writeNetwork(w io.Writer, nodes []result.Node, n result.Network) {
	title, names := "Rail "+n.Name, slices.Clone(n.Interfaces)
	if n.Name == result.Lanes {
		title = "The job's lanes"
	}
	for _, l := range n.Links {
		names = append(names, l.Lane)
	}
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
	working := slices.DeleteFunc(slices.Clone(n.Links), func(l result.Link) bool { return l.Error != "" })
	fmt.Fprintf(w, "\n%s (%s): %d links", title, strings.Join(names, ", "), len(n.Links))
	if n.Sampled {
		fmt.Fprint(w, ", a sample")
	}
	if failed := len(n.Links) - len(working); failed > 0 {
		fmt.Fprintf(w, ", of which %d failed", failed)
	}
	fmt.Fprintln(w)
	if len(working) == 0 {
		return
	}
	fmt.Fprintln(w, "  latency", spread(working, func(l result.Link) float64 { return l.Latency }, duration))
	fmt.Fprintln(w, "  bandwidth", spread(working, func(l result.Link) float64 { return l.Bandwidth }, bandwidth))
	if len(nodes) <= maxListed {
		writeMatrix(w, nodes, n.Links)
	}
}

// writeMatrix prints the bandwidth from each row's node to each column's.
func writeMatrix(w io.Writer, nodes []result.Node, links []result.Link) {
	header, rows := "  MB/s, to", make([][]string, len(nodes))
	for i, n := range nodes {
		header, rows[i] = header+"\t"+n.Name, slices.Repeat([]string{"-"}, len(nodes))
	}
	for _, l := range links {
		rows[l.From][l.To] = strconv.FormatFloat(units.Round(l.Bandwidth*1e3, 3), 'f', -1, 64)
		if l.Error != "" {
			rows[l.From][l.To] = "failed"
		}
	}
	fmt.Fprintln(w, header)
	for i, row := range rows {
		fmt.Fprintf(w, "  from %s\t%s\n", nodes[i].Name, strings.Join(row, "\t"))
	}
}
