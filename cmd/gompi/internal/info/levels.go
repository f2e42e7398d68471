package info

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/gompi/gompi/cmd/gompi/internal/units"
	"github.com/gompi/gompi/cmd/gompi/internal/usage"
	"github.com/gompi/gompi/collectives"
	"github.com/gompi/gompi/internal/mpi/diag"
)

// addRacks applies --racks and --rack-bandwidth, which have an entry for each level.
func (s *scenario) addRacks(counts []int, rates []string) error {
	switch {
	case len(counts) > len(s.top.Racks):
		return usage.Errorf("--racks is limited to %d levels", len(s.top.Racks))
	case len(rates) > len(counts):
		return usage.Errorf("--rack-bandwidth has %d levels, but --racks has %d", len(rates), len(counts))
	}
	for i, count := range counts {
		if count < 1 || i > 0 && count > counts[i-1] {
			return usage.Errorf("--racks: each level has at least one group, and no more than the level before it")
		}
		s.top.Racks[i].Groups = count
	}
	for i, text := range rates {
		var rate units.Rate
		if err := rate.Set(text); err != nil {
			return usage.Errorf("--rack-bandwidth: %w", err)
		}
		if i == len(s.tuning.Uplinks) {
			s.tuning.Uplinks = append(s.tuning.Uplinks, s.tuning.Network)
		}
		s.tuning.Uplinks[i].Bandwidth = float64(rate)
	}
	return nil
}

// printBounds prints what each level of the cluster allows, if it has several.
func (s *scenario) printBounds(w io.Writer) {
	if len(s.bounds) < 2 {
		return
	}
	slowest := slices.MinFunc(s.bounds, func(a, b collectives.Bound) int { return cmp.Compare(a.Bandwidth, b.Bandwidth) })
	fmt.Fprintln(w, "\nlevel\tdegree D\tlink W\tDW/(D-1)")
	for _, b := range s.bounds {
		note := ""
		if b == slowest {
			note = ", which bounds the whole"
		}
		fmt.Fprintf(w, "%s\t%d\t%s\t%s%s\n", b.Members, b.Degree, diag.Rate(b.Link), diag.Rate(b.Bandwidth), note)
	}
}

// level is a collectives.Bound in JSON.
type level struct {
	Members   string  `json:"members"`
	Degree    int     `json:"degree"`
	Link      float64 `json:"link"`
	Bandwidth float64 `json:"bandwidth"`
}

func (s *scenario) levels() (levels []level) {
	for _, b := range s.bounds {
		levels = append(levels, level(b))
	}
	return levels
}
