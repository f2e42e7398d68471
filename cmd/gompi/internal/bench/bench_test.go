package bench

import (
	"bytes"
	"cmp"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gompi/gompi/cmd/gompi/internal/result"
	"github.com/gompi/gompi/cmd/gompi/internal/workload"
	"github.com/gompi/gompi/internal/base/device/simulated"
	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpitest"
)

// once returns the options that time one call of each size.
func once(sizes ...int) *options {
	o := defaults()
	o.sizes, o.calls, o.Window, o.json, o.noParts = sizes, 1, 3, true, true
	return o
}

func named(names ...string) []test {
	return slices.DeleteFunc(tests(), func(t test) bool { return !slices.Contains(names, t.name) })
}

func output(t *testing.T, ranks, nodes int, list []test, o *options) string {
	t.Helper()
	var text bytes.Buffer
	mpitest.Run(t, ranks, func(world *mpi.Comm) error {
		if world.Rank() != 0 {
			return run(world, list, o, io.Discard)
		}
		return run(world, list, o, &text)
	}, mpitest.VirtualNodes(nodes))
	return text.String()
}

func measure(t *testing.T, ranks, nodes int, list []test, o *options) *result.Bench {
	t.Helper()
	f, err := result.Parse([]byte(output(t, ranks, nodes, list, o)))
	if err != nil {
		t.Fatal(err)
	}
	return f.Bench
}

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-9*b }

func TestEveryTestReportsAsNCCLTestsDoes(t *testing.T) {
	simulated.New(simulated.Config{Devices: 2}).Install(t)
	const ranks, size = 5, 4000
	// The tests that differ from one stream of one block of the whole size, at a bus factor of 1.
	streams := map[string]float64{"rate": 2, "multilatency": 2, "bibandwidth": 2, "bisection": 4}
	counts := map[string]int{"barrier": 0, "fetchop": 1, "compareswap": 1, "halo": 500, "neighborallgather": 500, "neighboralltoall": 500, "sparse": 250}
	bus := map[string]float64{"allreduce": 1.6}
	for _, name := range strings.Fields("gather gatherv scatter scatterv allgather allgatherv alltoall alltoallv alltoallw reducescatter reducescatterv") {
		counts[name], bus[name] = 200, 0.8
	}
	for _, w := range []workload.Options{{}, {InPlace: true, Root: 3}, {Device: true, Root: 4}, {Device: true, InPlace: true}} {
		o := once(size)
		o.InPlace, o.Root, o.Device = w.InPlace, w.Root, w.Device
		list := tests()
		if w.InPlace {
			list = collectiveTests(w.Device)
		} else if w.Device {
			list = slices.Concat(messageTests(), collectiveTests(false), exchangeTests(), oneSidedTests())
		}
		r := measure(t, ranks, 2, list, o)
		list = slices.DeleteFunc(list, func(t test) bool { return t.hostOnly && w.Device })
		if len(r.Rows) != len(list) || r.Ranks != ranks || r.Nodes != 2 || r.Wrong != 0 {
			t.Fatalf("%+v: %+v", w, r)
		}
		for i, row := range r.Rows {
			name, nonblocking := strings.CutPrefix(row.Test, "i")
			count, listed := counts[name]
			if !listed {
				count = size / 4
			}
			moved, factor := float64(row.Bytes)*max(streams[name], 1), cmp.Or(bus[name], 1)
			d := row.Distribution
			if list[i].whole {
				continue
			}
			if !near(row.AlgBW, moved/row.Time/1e3) || !near(row.BusBW, row.AlgBW*factor) || row.Count != count || count > 1 && row.Bytes != size ||
				row.Algorithm == "" || row.Predicted <= 0 || nonblocking != (row.Overlap != nil) ||
				!slices.IsSorted([]float64{math.SmallestNonzeroFloat64, d.Min, d.Median, d.P99, d.Max}) {
				t.Errorf("%+v: %+v %+v", w, row, d)
			}
		}
	}
}

func TestSizesFromZero(t *testing.T) {
	list := slices.Concat(messageTests(), collectiveTests(false), exchangeTests(), oneSidedTests())
	sizes := map[string][]int{}
	for _, row := range measure(t, 2, 1, list, once(0, 1, 4)).Rows {
		sizes[row.Test] = append(sizes[row.Test], row.Bytes)
	}
	for name, want := range map[string][]int{"latency": {0, 4}, "put": {0, 4}, "alltoallw": {0, 8}, "halo": {0, 8}, "barrier": {0}, "fetchop": {4}} {
		if !slices.Equal(sizes[name], want) {
			t.Errorf("%s: sizes %v, want %v", name, sizes[name], want)
		}
	}
}

func TestFilesAreCheckedAndRemoved(t *testing.T) {
	simulated.New(simulated.Config{Devices: 2}).Install(t)
	for _, alone := range []bool{false, true} {
		o := once(0, 5000)
		o.files, o.Device = workload.Files{Folder: t.TempDir(), Independent: alone, Sync: alone}, alone
		r := measure(t, 3, 2, fileTests(), o)
		left, _ := os.ReadDir(o.files.Folder)
		if last := r.Rows[len(r.Rows)-1]; len(r.Rows) != 8 || r.Wrong != 0 || len(left) != 0 || last.Bytes != 4096 || !near(last.AlgBW, 3*4096/last.Time/1e3) {
			t.Errorf("left %v after %+v", left, r)
		}
	}
}

func TestEveryWayToSynchronize(t *testing.T) {
	for _, sync := range workload.Syncs() {
		o := once(64)
		o.sync, o.peer, o.calls, o.Type = string(sync), 1, 2, "int64"
		if r := measure(t, 3, 3, oneSidedTests(), o); r.Wrong != 0 || r.Rows[0].Algorithm != o.sync || r.Rows[0].Count != 8 {
			t.Errorf("%s: %+v", sync, r)
		}
	}
}

func TestHybridJobsShowTheirParts(t *testing.T) {
	o := once(1024)
	o.noParts, o.Root = false, 4
	r := measure(t, 5, 2, named("latency", "bcast", "allreduce", "put", "halo"), o)
	latency, allreduce := r.Rows[0], r.Rows[2]
	if !strings.HasPrefix(latency.Intra.Algorithm, "shm/") || strings.HasPrefix(latency.Inter.Algorithm, "shm/") {
		t.Errorf("latency: %+v within a node, %+v between", latency.Intra, latency.Inter)
	}
	// The bus factors are those of 3 ranks and of 2.
	if !near(allreduce.Intra.BusBW, allreduce.Intra.AlgBW*4/3) || !near(allreduce.Inter.BusBW, allreduce.Inter.AlgBW) {
		t.Errorf("allreduce: %+v within a node, %+v between", allreduce.Intra, allreduce.Inter)
	}
	if run := r.Run; len(run.Hosts) != 2 || run.Hosts[0].Ranks != 3 || run.Release == "" || run.Start.IsZero() || run.Settings["GOMPI_WAIT"] == "" {
		t.Errorf("%+v", run)
	}
	o.json = false
	lines := strings.Split(output(t, 5, 2, named("iallreduce"), o), "\n")
	want := "# size count time algbw busbw #wrong algorithm predicted min median p99 max compute overall overlap intra intra-bw inter inter-bw"
	if names := strings.Fields(lines[2]); strings.Join(names, " ") != want || len(strings.Fields(lines[4])) != len(names)-1 {
		t.Errorf("the table:\n%s", strings.Join(lines, "\n"))
	}
	o.json, o.Root = true, 0
	if row := measure(t, 2, 2, named("latency"), o).Rows[0]; row.Intra != nil {
		t.Errorf("one rank a node has parts: %+v", row)
	}
}

func TestOverlap(t *testing.T) {
	for overall, want := range map[float64]float64{7: 100, 8: 100, 10.5: 75, 18: 0, 30: 0} {
		if got := overlap(10, 8, overall).Percent; got != want {
			t.Errorf("10 us with 8 us of computation in %v us: %v%%, want %v%%", overall, got, want)
		}
	}
}

func TestCompareRacesEveryUsableAlgorithm(t *testing.T) {
	o := once(64)
	o.calls, o.span, o.compare, o.algorithm = 0, time.Microsecond, true, "tree"
	row := measure(t, 4, 2, named("allreduce"), o).Rows[0]
	best := math.Inf(1)
	for _, name := range []string{"doubling", "halving", "ring", "tree", "binomial"} {
		best = min(best, row.Race[name])
	}
	if row.Algorithm != "tree" || len(row.Race) != 5 || !(math.Abs(row.Ratio-row.Race["tree"]/best) < 1e-9) {
		t.Errorf("%+v", row)
	}
}
