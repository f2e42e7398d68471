package compare

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gompi/gompi/cmd/gompi/internal/result"
	"github.com/gompi/gompi/cmd/gompi/internal/units"
	"github.com/gompi/gompi/collectives"
	"github.com/gompi/gompi/internal/mpi/diag"
)

// figure is one number of a run.
type figure struct {
	name
	value float64
	unit  unit
	// samples are the measurements that value is the mean of, if the file has them.
	samples []float64
	// method says how it came about, such as an algorithm.
	method string
}

// name finds a figure in another run. Those of one series are alike, as a test's sizes are.
type name struct{ series, point string }

type unit string

const (
	microseconds unit = "us"
	gigabytes    unit = "GB/s"
	gigaflops    unit = "GFLOP/s"
)

// add adds a figure unless it is 0, which means that it was not measured.
func (r *run) add(series, point string, value float64, u unit) {
	if value > 0 {
		r.figures = append(r.figures, figure{name: name{series, point}, value: value, unit: u})
	}
}

func extract(f *result.File) (*run, error) {
	r := &run{conditions: map[string]string{}, faults: map[string]string{}}
	switch f.Kind {
	case result.KindBench:
		r.addBench(f.Bench)
	case result.KindDoctor:
		r.addDoctor(f.Doctor)
	case result.KindProfile:
		return r, r.addProfile(f.JSON)
	case result.KindTuning:
		return r, r.addTuning(f.JSON)
	case result.KindInfo:
		return r, r.addInfo(f.JSON)
	case result.KindTrace:
		return r, r.addTrace(f.JSON)
	default:
		return nil, fmt.Errorf("a result of the kind %s has no figures to compare", f.Kind)
	}
	return r, nil
}

func (r *run) addProvenance(p *result.Run) {
	if p == nil {
		return
	}
	maps.Copy(r.conditions, p.Settings)
	r.conditions["release"], r.conditions["go"] = p.Release, p.Go
	for name, field := range map[string]func(result.Host) string{
		"hosts": func(h result.Host) string { return h.Name }, "cpu": func(h result.Host) string { return h.CPU }, "kernel": func(h result.Host) string { return h.Kernel },
	} {
		values := map[string]bool{}
		for _, h := range p.Hosts {
			values[field(h)] = true
		}
		r.conditions[name] = strings.Join(slices.Sorted(maps.Keys(values)), ", ")
	}
	if len(p.Command) > 0 {
		r.conditions["arguments"] = strings.Join(p.Command[1:], " ")
	}
}

func (r *run) addBench(b *result.Bench) {
	r.addProvenance(b.Run)
	maps.Copy(r.conditions, map[string]string{
		"ranks": fmt.Sprint(b.Ranks), "nodes": fmt.Sprint(b.Nodes), "reducers": fmt.Sprint(b.Reducers),
		"root": fmt.Sprint(b.Root), "in place": fmt.Sprint(b.InPlace), "device": fmt.Sprint(b.Device),
	})
	for _, row := range b.Rows {
		n := name{strings.TrimSpace(row.Test + " " + row.Type + " " + row.Op), units.Size(row.Bytes).String()}
		r.figures = append(r.figures, figure{n, row.Time, microseconds, row.Batches, row.Algorithm})
		if row.Wrong > 0 {
			r.faults[n.series+" "+n.point] = fmt.Sprintf("%s of %s has %s", n.series, n.point, units.Plural(row.Wrong, "wrong element"))
		}
	}
}

// addDoctor takes each node's median over its links, since a single link has had only one short trial.
func (r *run) addDoctor(d *result.Doctor) {
	r.addProvenance(d.Run)
	for _, n := range d.Nodes {
		r.add("compute", n.Name, n.Compute, gigaflops)
		r.add("memory", n.Name, n.Memory, gigabytes)
	}
	for _, network := range d.Networks {
		sent, received, latencies := map[int][]float64{}, map[int][]float64{}, map[int][]float64{}
		for _, l := range network.Links {
			if l.Error == "" {
				sent[l.From], received[l.To] = append(sent[l.From], l.Bandwidth), append(received[l.To], l.Bandwidth)
				latencies[l.From] = append(latencies[l.From], l.Latency)
			}
		}
		for i, n := range d.Nodes {
			r.add(network.Name+" sending", n.Name, median(sent[i]), gigabytes)
			r.add(network.Name+" receiving", n.Name, median(received[i]), gigabytes)
			r.add(network.Name+" latency", n.Name, median(latencies[i]), microseconds)
		}
	}
	for _, f := range d.Findings {
		key := fmt.Sprintln(f.Problem, f.Scope, f.Network, f.Nodes)
		if f.Problem == result.Mismatch { // the same nodes can differ in several things
			key = f.Text
		}
		r.faults[key] = f.Text
	}
}

func (r *run) addProfile(text []byte) error {
	var p diag.JobProfile
	if err := json.Unmarshal(text, &p); err != nil {
		return err
	}
	r.conditions["release"], r.conditions["command"], r.conditions["ranks"] = p.Release, strings.Join(p.Command, " "), fmt.Sprint(len(p.Ranks))
	elapsed, calls, regions := 0.0, map[string]float64{}, map[string]float64{}
	for _, rank := range p.Ranks {
		elapsed = max(elapsed, float64(rank.Elapsed)*1e6)
		for call, totals := range rank.Calls {
			calls[call] += float64(totals.Time) * 1e6
		}
		for region, totals := range rank.Regions {
			regions[region] += float64(totals.Time) * 1e6
		}
	}
	r.add("job", "elapsed", elapsed, microseconds)
	r.addTimes("time in", calls)
	r.addTimes("region", regions)
	return nil
}

func (r *run) addTimes(series string, times map[string]float64) {
	for _, point := range slices.Sorted(maps.Keys(times)) {
		r.add(series, point, times[point], microseconds)
	}
}

func (r *run) addTuning(text []byte) error {
	t, err := collectives.ReadTuning(bytes.NewReader(text))
	if err != nil {
		return err
	}
	levels := map[string]collectives.Level{"node": t.Node, "network": t.Network, "numa": t.NUMA}
	for i, level := range t.Uplinks {
		levels[fmt.Sprint("uplink ", i+1)] = level
	}
	for _, name := range slices.Sorted(maps.Keys(levels)) {
		r.add(name, "latency", levels[name].Latency*1e6, microseconds)
		r.add(name, "bandwidth", levels[name].Bandwidth/1e9, gigabytes)
	}
	r.conditions["links"] = fmt.Sprint(max(t.Links, 1))
	for _, rule := range t.Rules {
		name := fmt.Sprintf("the rules for %s on %d ranks and %d nodes", rule.Operation, rule.Ranks, rule.Nodes)
		r.conditions[name] = strings.TrimPrefix(fmt.Sprintf("%s, %s from %v", r.conditions[name], rule.Algorithm, units.Size(rule.MinBytes)), ", ")
	}
	return nil
}

func (r *run) addInfo(text []byte) error {
	var info struct {
		Choice     string
		Algorithms []struct {
			Algorithm string
			Time      float64
		}
	}
	err := json.Unmarshal(text, &info)
	r.conditions["choice"] = info.Choice
	for _, a := range info.Algorithms {
		r.add("predicted", a.Algorithm, a.Time, microseconds)
	}
	return err
}

// addTrace takes the time of each call, summed over the ranks.
func (r *run) addTrace(text []byte) error {
	var trace struct {
		TraceEvents []struct {
			Name string
			Dur  float64
		}
	}
	err := json.Unmarshal(text, &trace)
	totals := map[string]float64{}
	for _, event := range trace.TraceEvents {
		totals[event.Name] += event.Dur
	}
	r.addTimes("time in", totals)
	return err
}
