package tune

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/gompi/gompi/cmd/gompi/internal/units"
	"github.com/gompi/gompi/cmd/gompi/internal/workload"
	"github.com/gompi/gompi/collectives"
	"github.com/gompi/gompi/mpi"
)

func run(world *mpi.Comm, o options, out io.Writer) error {
	if world.Size() < 2 {
		return errors.New("tune needs two ranks or more: start it with gompirun, placed as your jobs are")
	}
	file, tuning, err := openAndBcast(world, o.path)
	if err != nil {
		return err
	}
	runner, err := workload.NewRunner(world, workload.Options{})
	if err != nil {
		return err
	}
	top := runner.Topology
	fmt.Fprintf(out, "Tuning for ranks %d, nodes %d, reducers %d\n", top.Ranks, top.Nodes, top.Reducers)
	if err := measureLevels(world, runner, tuning, o, out); err != nil {
		return err
	}
	model := *tuning
	model.Rules = nil
	if err := runner.SetTuning(&model); err != nil {
		return err
	}
	top = runner.Topology // now with the racks
	for _, k := range o.collectives {
		measurements, err := race(runner, k, o)
		if err != nil {
			return err
		}
		rules := rulesFor(k.Operation, top, measurements)
		for _, r := range rules {
			fmt.Fprintf(out, "%-14s %-18s %s\n", r.Operation, r.Algorithm, bounds(r))
		}
		others := slices.DeleteFunc(tuning.Rules, func(r collectives.Rule) bool {
			return r.Operation == k.Operation && r.Ranks == top.Ranks && r.Nodes == top.Nodes
		})
		tuning.Rules = slices.Concat(forReducers(&model, k.Operation, top), rules, others)
	}
	if err := runner.Close(); err != nil || world.Rank() != 0 {
		return err
	}
	if err := file.replace(tuning); err != nil {
		return err
	}
	fmt.Fprintf(out, "Wrote %s. To use it, set GOMPI_TUNING to a path at which every host has it.\n", o.path)
	return nil
}

// openAndBcast opens the file on rank 0, and gives all ranks what it holds.
func openAndBcast(world *mpi.Comm, path string) (file *target, tuning *collectives.Tuning, err error) {
	var text bytes.Buffer
	if world.Rank() == 0 {
		if file, tuning, err = open(path); err == nil {
			err = tuning.Write(&text)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	size := []int{text.Len()}
	if err := mpi.Bcast(world, size, 0); err != nil {
		return nil, nil, err
	}
	shared := make([]byte, size[0])
	copy(shared, text.Bytes())
	if err := mpi.Bcast(world, shared, 0); err != nil {
		return nil, nil, err
	}
	tuning, err = collectives.ReadTuning(bytes.NewReader(shared))
	return file, tuning, err
}

// measureLevels measures latency and bandwidth within a node, between nodes and between racks.
// It leaves a level unchanged if the job has no pair of ranks at that level.
func measureLevels(world *mpi.Comm, runner *workload.Runner, t *collectives.Tuning, o options, out io.Writer) error {
	measure := func(name string, level *collectives.Level, pair workload.Pair) (err error) {
		how := "not measured: no two ranks are placed so"
		if pair.To >= 0 {
			*level, err = measureLevel(runner, pair, o.span)
			how = fmt.Sprintf("ranks %d and %d", pair.From, pair.To)
		}
		if err == nil {
			printLevel(out, name, *level, how)
		}
		return err
	}
	if err := measure("node", &t.Node, pairWithinNode(runner.Nodes)); err != nil {
		return err
	}
	if runner.Topology.Nodes == 1 {
		return measure("network", &t.Network, noPair)
	}
	between := &traffic{world: world, nodes: runner.Nodes, span: roundSpans * o.span}
	racks, err := learnRacks(world, between.measure, t, out)
	if err != nil {
		return err
	}
	if err := measure("network", &t.Network, firstRanks(runner.Nodes, racks.neighbors())); err != nil {
		return err
	}
	if err := measureUplinks(runner, racks, between.measure, t, o.span, out); err != nil {
		return err
	}
	links := []int{runner.Links()}
	if err := mpi.Allreduce(world, links, links, mpi.Min); err != nil {
		return err
	}
	t.Links = links[0]
	fmt.Fprintf(out, "%-14s %d\n", "links", t.Links)
	return nil
}

// roundSpans is how many times --time a round of traffic lasts. TCP takes a while to share a link fairly.
const roundSpans = 20

func printLevel(out io.Writer, name string, l collectives.Level, how string) {
	fmt.Fprintf(out, "%-14s latency %s, bandwidth %v (%s)\n", name, units.Time(l.Latency), units.Rate(l.Bandwidth), how)
}

var noPair = workload.Pair{From: -1, To: -1}

func pairWithinNode(nodes []int) workload.Pair {
	first := map[int]int{}
	for rank, node := range nodes {
		if other, seen := first[node]; seen {
			return workload.Pair{From: other, To: rank}
		}
		first[node] = rank
	}
	return noPair
}

func measureLevel(runner *workload.Runner, pair workload.Pair, span time.Duration) (l collectives.Level, err error) {
	const large = 4 << 20
	if l.Latency, err = measureLatency(runner, pair, span); err != nil {
		return l, err
	}
	c, err := runner.Stream([]workload.Pair{pair}, large)
	if err != nil {
		return l, err
	}
	seconds, err := bestTime(c, span)
	l.Bandwidth = rounded(large / seconds)
	return l, err
}

func measureLatency(runner *workload.Runner, pair workload.Pair, span time.Duration) (float64, error) {
	c, err := runner.PingPong(pair, 8)
	if err != nil {
		return 0, err
	}
	seconds, err := bestTime(c, span)
	return rounded(seconds), err
}

// bestTime returns the time of an operation in the best of a few batches.
func bestTime(c *workload.Case, span time.Duration) (float64, error) {
	calls, _, err := c.Calibrate(span)
	best := math.Inf(1)
	for i := 0; i < 3 && err == nil; i++ {
		var s workload.Sample
		s, err = c.Time(calls)
		best = min(best, s.Slowest)
	}
	return best, err
}

// rounded keeps three significant digits, which is all that the measurement
// supports.
func rounded(x float64) float64 {
	_, _ = fmt.Sscan(fmt.Sprintf("%.3g", x), &x) // it reads what it has printed
	return x
}

// race times every algorithm at every size. It sweeps the sizes twice and keeps
// each algorithm's better time, so that a burst of noise as long as one race
// does not become a rule. Sizes whose calls are long average the noise out, and
// are timed once.
func race(runner *workload.Runner, k workload.Collective, o options) ([]measurement, error) {
	var measurements []measurement
	for _, size := range k.Fit(o.sizes, runner.Topology.Ranks) {
		measurements = append(measurements, measurement{bytes: size, seconds: map[collectives.Algorithm]float64{}})
	}
	for sweep := range 2 {
		for _, m := range measurements {
			if sweep > 0 && m.fastest() > 10*o.span.Seconds() {
				continue
			}
			if err := m.race(runner, k, o.span); err != nil {
				return nil, fmt.Errorf("%s of %d bytes: %w", k.Name, m.bytes, err)
			}
		}
	}
	return measurements, nil
}

func (m measurement) race(runner *workload.Runner, k workload.Collective, span time.Duration) error {
	c, err := runner.Collective(k, m.bytes)
	if err != nil {
		return err
	}
	candidates, err := c.Race(span)
	for _, e := range candidates {
		if before, ran := m.seconds[e.Algorithm]; !ran || e.Seconds < before {
			m.seconds[e.Algorithm] = e.Seconds
		}
	}
	return err
}

func bounds(r collectives.Rule) string {
	if r.MaxBytes == 0 {
		return "always"
	}
	return fmt.Sprintf("%d to %d bytes", r.MinBytes, r.MaxBytes)
}
