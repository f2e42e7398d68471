package bench

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gompi/gompi/cmd/gompi/internal/result"
)

// cell is one column of a row.
type cell struct {
	name, unit string
	width      int
	text       string
}

// cells lays a row out. New columns follow those of the first release, since scripts count them.
func cells(r *result.Row) []cell {
	duration := func(name string, width int, value float64) cell {
		return cell{name, "(us)", width, fmt.Sprintf("%.2f", value)}
	}
	bandwidth := func(name string, value float64) cell {
		return cell{name, "(GB/s)", max(len(name), 8), fmt.Sprintf("%.3f", value)}
	}
	list := []cell{
		{"size", "(B)", 11, fmt.Sprint(r.Bytes)},
		{"count", "(elements)", 11, fmt.Sprint(r.Count)},
		duration("time", 11, r.Time), bandwidth("algbw", r.AlgBW), bandwidth("busbw", r.BusBW),
		{"#wrong", "", 7, fmt.Sprint(r.Wrong)},
		{"algorithm", "", 17, r.Algorithm},
		duration("predicted", 11, r.Predicted),
	}
	if r.Rate > 0 {
		list = append(list, cell{"rate", "(msg/s)", 11, fmt.Sprintf("%.0f", r.Rate)})
	}
	if r.Race != nil {
		list = append(list, cell{"ratio", "", 6, fmt.Sprintf("%.2f", r.Ratio)})
	}
	d := r.Distribution
	list = append(list, duration("min", 9, d.Min), duration("median", 9, d.Median), duration("p99", 9, d.P99), duration("max", 9, d.Max))
	if o := r.Overlap; o != nil {
		list = append(list, duration("compute", 9, o.Compute), duration("overall", 9, o.Overall), cell{"overlap", "(%)", 7, fmt.Sprintf("%.0f", o.Percent)})
	}
	if r.Intra != nil {
		list = append(list, duration("intra", 9, r.Intra.Time), bandwidth("intra-bw", r.Intra.BusBW),
			duration("inter", 9, r.Inter.Time), bandwidth("inter-bw", r.Inter.BusBW))
	}
	if r.Race != nil {
		var race []string
		for _, name := range slices.SortedFunc(maps.Keys(r.Race), func(a, b string) int { return cmp.Compare(r.Race[a], r.Race[b]) }) {
			race = append(race, fmt.Sprintf("%s=%.2f", name, r.Race[name]))
		}
		list = append(list, cell{" race", " (us)", 0, " " + strings.Join(race, " ")})
	}
	return list
}

// format returns one line of the table, with one field of each cell.
func format(margin string, r *result.Row, field func(cell) string) string {
	var fields []string
	for _, c := range cells(r) {
		fields = append(fields, fmt.Sprintf("%*s", c.width, field(c)))
	}
	return margin + strings.Join(fields, " ") + "\n"
}

func line(r *result.Row) string { return format(" ", r, func(c cell) string { return c.text }) }

// heading returns the lines above a test's first row.
func (b *bench) heading(r *result.Row) string {
	data := r.Type + " in host memory"
	if b.Device {
		data = r.Type + " in device memory"
	}
	if b.InPlace && r.Rate == 0 {
		data += ", in place"
	}
	if r.Op != "" {
		data += ", " + r.Op
	}
	d := b.document
	text := fmt.Sprintf("# %s: ranks %d, nodes %d, reducers %d, %s\n", r.Test, d.Ranks, d.Nodes, d.Reducers, data)
	if r.Intra != nil {
		text += fmt.Sprintf("# intra: the same on the %d ranks of one node; inter: on one rank of each of %d nodes\n", b.intra.ranks, b.inter.ranks)
	}
	return text + format("#", r, func(c cell) string { return c.name }) + format("#", r, func(c cell) string { return c.unit })
}
