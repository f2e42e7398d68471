package compare

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/gompi/gompi/cmd/gompi/internal/units"
	"github.com/gompi/gompi/internal/mpi/diag"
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
	section("The runs differ in", printable(conditions...))
	counts, noises := map[verdict]int{}, []float64(nil)
	for _, c := range r.Figures {
		counts[c.Verdict]++
		noises = append(noises, c.Noise)
		if all || c.Verdict != same {
			cells := printable(c.Series, c.Point, c.Unit.format(c.Before), c.Unit.format(c.After),
				fmt.Sprintf("%+.1f%%", c.Percent), fmt.Sprintf("%.0f%%", c.Noise), strings.TrimSuffix(string(c.Verdict)+", "+c.Method, ", "))
			rows = append(rows, strings.Join(cells, "\t"))
		}
	}
	section("Figure\t\tBefore\tAfter\tChange\tNoise\tVerdict", rows)
	section("New faults", printable(r.NewFaults...))
	section("Faults that are gone", printable(r.GoneFaults...))
	section("Only before", printable(shortened(r.OnlyBefore, all)...))
	section("Only after", printable(shortened(r.OnlyAfter, all)...))
	fmt.Fprintf(w, "%s: %d worse, %d better, %d within the noise, whose median is %.0f%%\n",
		units.Plural(len(r.Figures), "figure"), counts[worse], counts[better], counts[same], median(noises))
	return w.Flush()
}

// printable quotes the texts from a file that would break a line or command the terminal.
func printable(texts ...string) (safe []string) {
	for _, text := range texts {
		if text != "" {
			text = diag.Printable(text)
		}
		safe = append(safe, text)
	}
	return safe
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
		return diag.Rate(value * 1e9)
	}
	return fmt.Sprintf("%.3g %s", value, u)
}
