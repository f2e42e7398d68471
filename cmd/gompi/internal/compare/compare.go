package compare

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/gompi/gompi/cmd/gompi/internal/result"
	"github.com/gompi/gompi/cmd/gompi/internal/units"
)

// report is what --json prints.
type report struct {
	Version int `json:"version"`
	// Regressions counts the figures that are worse, and the new faults.
	Regressions int         `json:"regressions"`
	Conditions  []condition `json:"conditions,omitempty"`
	Figures     []change    `json:"figures"`
	NewFaults   []string    `json:"newFaults,omitempty"`
	GoneFaults  []string    `json:"goneFaults,omitempty"`
	// OnlyBefore and OnlyAfter name the figures that one side lacks.
	OnlyBefore []string `json:"onlyBefore,omitempty"`
	OnlyAfter  []string `json:"onlyAfter,omitempty"`
}

// condition is a difference in where or how the runs were made.
type condition struct {
	Name   string `json:"name"`
	Before string `json:"before"`
	After  string `json:"after"`
}

// change is one figure on both sides.
type change struct {
	Series string  `json:"series"`
	Point  string  `json:"point"`
	Unit   unit    `json:"unit"`
	Before float64 `json:"before"`
	After  float64 `json:"after"`
	// Percent is the change of the value. It counts if the larger value is over Noise percent above the smaller.
	Percent float64 `json:"percent"`
	Noise   float64 `json:"noise"`
	Verdict verdict `json:"verdict"`
	// Method is set if the algorithm has changed.
	Method string `json:"method,omitempty"`
}

type verdict string

const (
	same   verdict = "same"
	better verdict = "better"
	worse  verdict = "worse"
)

// estimate is a figure over the runs of one side.
type estimate struct {
	figure
	// noise is the standard deviation of the value, as a share of it.
	noise float64
}

// estimates returns each figure's median over the runs, and the figures' names in order.
func (s *side) estimates() (map[name]estimate, []name) {
	all, order := map[name][]figure{}, []name(nil)
	for _, r := range s.runs {
		for _, f := range r.figures {
			if all[f.name] == nil {
				order = append(order, f.name)
			}
			all[f.name] = append(all[f.name], f)
		}
	}
	estimates := map[name]estimate{}
	for n, figures := range all {
		var values, errors []float64
		for _, f := range figures {
			values, errors = append(values, f.value), append(errors, relativeError(f.samples))
		}
		e := estimate{figures[0], max(relativeError(values), median(errors)/math.Sqrt(float64(len(figures))))}
		e.value = median(values)
		estimates[n] = e
	}
	return estimates, order
}

// compare ignores changes below threshold, which is a fraction.
func compare(before, after *side, threshold float64) (*report, error) {
	if before.kind != after.kind {
		return nil, fmt.Errorf("%s is of the kind %s, and %s of the kind %s", before.path, before.kind, after.path, after.kind)
	}
	r := &report{Version: result.Version, Conditions: differences(before.runs[0].conditions, after.runs[0].conditions, before.kind == result.KindTuning)}
	was, oldOrder := before.estimates()
	is, newOrder := after.estimates()
	r.OnlyBefore, r.OnlyAfter = lacking(oldOrder, is), lacking(newOrder, was)
	common := slices.DeleteFunc(oldOrder, func(n name) bool { _, ok := is[n]; return !ok })
	if len(common) == 0 {
		return nil, fmt.Errorf("%s and %s have no figure in common: their tests, types, sizes or hosts differ", before.path, after.path)
	}
	var scatters map[string]float64
	if before.kind == result.KindBench || before.kind == result.KindDoctor { // only their series are of like figures
		scatters = scatterOfSeries(common, was, is)
	}
	for _, n := range common {
		noise := deviations * max(math.Hypot(was[n].noise, is[n].noise), scatters[n.series])
		c := judge(was[n].figure, is[n].figure, max(noise, math.Log1p(threshold)))
		r.Figures = append(r.Figures, c)
		if c.Verdict == worse {
			r.Regressions++
		}
	}
	r.NewFaults, r.GoneFaults = after.faultsBeyond(before), before.faultsBeyond(after)
	r.Regressions += len(r.NewFaults)
	return r, nil
}

// scatterOfSeries gives a short series the scatter of all together.
func scatterOfSeries(common []name, was, is map[name]estimate) map[string]float64 {
	changes, scatters := map[string][]float64{}, map[string]float64{}
	for _, n := range common {
		changes[n.series] = append(changes[n.series], math.Log(is[n].value/was[n].value))
	}
	var all []float64
	for _, series := range changes {
		all = append(all, steps(series)...)
	}
	for name, series := range changes {
		scatters[name] = scatter(all)
		if own := steps(series); len(own) >= fewestSteps {
			scatters[name] = scatter(own)
		}
	}
	return scatters
}

func judge(was, is figure, margin float64) change {
	c := change{
		Series: was.series, Point: was.point, Unit: was.unit, Before: was.value, After: is.value, Verdict: same,
		Percent: units.Round(100*(is.value/was.value-1), 4), Noise: units.Round(100*math.Expm1(margin), 4),
	}
	if was.method != is.method {
		c.Method = was.method + " -> " + is.method
	}
	slowdown := math.Log(is.value / was.value)
	if was.unit != microseconds {
		slowdown = -slowdown
	}
	switch {
	case slowdown > margin:
		c.Verdict = worse
	case slowdown < -margin:
		c.Verdict = better
	}
	return c
}

// lacking names the figures that the other side does not have.
func lacking(names []name, other map[name]estimate) (list []string) {
	for _, n := range names {
		if _, ok := other[n]; !ok {
			list = append(list, n.series+" "+n.point)
		}
	}
	return list
}

// differences lists the conditions that differ. Unless the files are complete, one that a
// side lacks is unknown there, as the settings are in a file of the first release.
func differences(before, after map[string]string, complete bool) (list []condition) {
	names := maps.Clone(before)
	maps.Copy(names, after)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		was, known := before[name]
		is, stillKnown := after[name]
		if was != is && (complete || known && stillKnown) {
			list = append(list, condition{name, was, is})
		}
	}
	return list
}

// faultsBeyond returns the faults of any of s's runs that none of the other side's has.
func (s *side) faultsBeyond(other *side) []string {
	faults := map[string]string{}
	for _, r := range s.runs {
		maps.Copy(faults, r.faults)
	}
	for _, r := range other.runs {
		for key := range r.faults {
			delete(faults, key)
		}
	}
	return slices.Sorted(maps.Values(faults))
}
