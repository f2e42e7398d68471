package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gompi/gompi/cmd/gompi/internal/result"
)

// A test is what rows of several runs must share to be overlaid.
type test struct{ name, element, op string }

// benchSection overlays the runs, with a part for each test.
func benchSection(runs []input) *section {
	s := &section{Title: "Benchmarks"}
	about := newTable("", "Run|Ranks|Nodes|Started|Hosts|Release|Command|Settings that differ")
	var tests []test
	rows := map[test][][]result.Row{} // by run
	for i, in := range runs {
		b, r := in.Bench, cmp.Or(in.Bench.Run, new(result.Run))
		about.add(text(in.name), count(b.Ranks), count(b.Nodes), text(when(r.Start)), text(hostsOf(r)), text(r.Release),
			text(strings.Join(r.Command, " ")), text(differingSettings(r, runs)))
		if b.Wrong > 0 {
			s.Findings = append(s.Findings, fmt.Sprintf("%s: %s of the results were wrong", in.name, counted(b.Wrong, "element")))
		}
		for _, row := range b.Rows {
			t := test{row.Test, row.Type, row.Op}
			if rows[t] == nil {
				tests, rows[t] = append(tests, t), make([][]result.Row, len(runs))
			}
			rows[t][i] = append(rows[t][i], row)
		}
	}
	s.add("Runs", "", nil, about)
	for _, t := range tests {
		s.addTest(t, runs, rows[t])
	}
	return s
}

// differingSettings lists those of a run's settings that another run has otherwise.
func differingSettings(r *result.Run, runs []input) string {
	var differing []string
	for _, name := range slices.Sorted(maps.Keys(r.Settings)) {
		differs := func(other input) bool {
			return other.Bench.Run != nil && other.Bench.Run.Settings[name] != r.Settings[name]
		}
		if slices.ContainsFunc(runs, differs) {
			differing = append(differing, name+"="+r.Settings[name])
		}
	}
	return strings.Join(differing, " ")
}

func (s *section) addTest(t test, runs []input, rows [][]result.Row) {
	times, rates := &chart{Title: "Time", Unit: inSeconds}, &chart{Title: "Bus bandwidth", Unit: inRate}
	figures := newTable("Figures", "Run|Size|Time|Predicted|Minimum|Median|99th percentile|Maximum|Bus bandwidth|Overlap|Algorithm")
	plot := func(style curve, size int, timing result.Timing) {
		times.plot(style, size, timing.Time*micro, timing.Algorithm)
		rates.plot(style, size, timing.BusBW*giga, timing.Algorithm)
	}
	for i, in := range runs {
		slices.SortStableFunc(rows[i], func(a, b result.Row) int { return cmp.Compare(a.Bytes, b.Bytes) })
		measured, model := curve{Name: in.name, Color: i}, curve{Name: in.name + ", model", Color: i, Dashed: true}
		if len(runs) == 1 {
			measured.Name, model.Name = "measured", "model"
		}
		for _, row := range rows[i] {
			plot(measured, row.Bytes, row.Timing)
			if row.Predicted > 0 {
				plot(model, row.Bytes, result.Timing{Time: row.Predicted, BusBW: row.BusBW * row.Time / row.Predicted})
			}
			if len(runs) == 1 { // with more, the details would bury the comparison
				plotDetails(times, &row, plot)
			}
			d, overlap := cmp.Or(row.Distribution, new(result.Distribution)), numeric("–", 0)
			if row.Overlap != nil {
				overlap = withBar(numeric(fmt.Sprintf("%.0f%%", row.Overlap.Percent), row.Overlap.Percent), 100)
			}
			figures.add(text(in.name), size(row.Bytes), seconds(row.Time*micro), seconds(row.Predicted*micro), seconds(d.Min*micro), seconds(d.Median*micro),
				seconds(d.P99*micro), seconds(d.Max*micro), rate(row.BusBW*giga), overlap, text(row.Algorithm))
		}
	}
	s.add(t.name, strings.TrimSuffix(t.element+", "+t.op, ", "), []*chart{times, rates}, figures)
}

// plotDetails adds a row's tail, its parts within and between nodes, and the algorithms that it raced.
func plotDetails(times *chart, row *result.Row, plot func(curve, int, result.Timing)) {
	if row.Distribution != nil {
		times.plot(curve{Name: "99th percentile", Color: 1}, row.Bytes, row.Distribution.P99*micro, "")
	}
	if row.Intra != nil {
		plot(curve{Name: "within a node", Color: 2}, row.Bytes, result.Timing(*row.Intra))
	}
	if row.Inter != nil {
		plot(curve{Name: "between nodes", Color: 3}, row.Bytes, result.Timing(*row.Inter))
	}
	for _, name := range slices.Sorted(maps.Keys(row.Race)) {
		times.plot(curve{Name: name, Color: times.colorFor(name, 4)}, row.Bytes, row.Race[name]*micro, "")
	}
}
