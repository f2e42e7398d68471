package compare

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/gompi/gompi/cmd/gompi/internal/units"
)

// writeText lists the figures that have changed, or all, and ends with their count.
func (r *report) writeText(out io.Writer, all bool) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(w, "%s\n  %s\n\n", title, strings.Join(lines, "\n  "))
		}
	}
	var conditions, rows []string
	for _, c := range r.Conditions {
		conditions = append(conditions, fmt.Sprintf("%s: %s -> %s", c.Name, cmp.Or(c.Before, "none"), cmp.Or(c.After, "none")))
	}
	section("The runs differ in", conditions)
	counts, noises := map[verdict]int{}, []float64(nil)
	for _, c := range r.Figures {
		counts[c.Verdict]++
		noises = append(noises, c.Noise)
		if all || c.Verdict != same {
			rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s\t%+.1f%%\t%.0f%%\t%s",
				c.Series, c.Point, c.Unit.format(c.Before), c.Unit.format(c.After), c.Percent, c.Noise, strings.TrimSuffix(string(c.Verdict)+", "+c.Method, ", ")))
		}
	}
	section("Figure\t\tBefore\tAfter\tChange\tNoise\tVerdict", rows)
	section("New faults", r.NewFaults)
	section("Faults that are gone", r.GoneFaults)
	section("Only before", shortened(r.OnlyBefore, all))
	section("Only after", shortened(r.OnlyAfter, all))
	fmt.Fprintf(w, "%s: %d worse, %d better, %d within the noise, whose median is %.0f%%\n",
		units.Plural(len(r.Figures), "figure"), counts[worse], counts[better], counts[same], median(noises))
	return w.Flush()
}

func shortened(names []string, all bool) []string {
	const most = 5
	if all || len(names) <= most+1 {
		return names
	}
	return append(names[:most:most], fmt.Sprintf("and %d more", len(names)-most))
}

func (u unit) format(value float64) string {
	switch u {
	case microseconds:
		return units.Time(value / 1e6)
	case gigabytes:
		return units.Bandwidth(value * 1e9)
	}
	return fmt.Sprintf("%.3g %s", value, u)
}
