package bench

import (
	"errors"
	"fmt"
	"io"

	"github.com/gompi/gompi/cmd/gompi/internal/progress"
	"github.com/gompi/gompi/cmd/gompi/internal/provenance"
	"github.com/gompi/gompi/cmd/gompi/internal/result"
	"github.com/gompi/gompi/cmd/gompi/internal/units"
	"github.com/gompi/gompi/cmd/gompi/internal/workload"
	"github.com/gompi/gompi/mpi"
)

// microseconds is the number in a second.
const microseconds = 1e6

type bench struct {
	*options
	world  *mpi.Comm
	runner *workload.Runner
	// intra and inter are nil unless the job is hybrid.
	intra, inter *part
	// document is whole only on rank 0.
	document *result.Bench
	out      io.Writer
	progress *progress.Bar
}

func run(world *mpi.Comm, list []test, o *options, out io.Writer) error {
	switch {
	case list[0].needsTwo && world.Size() < 2:
		return fmt.Errorf("%s needs two ranks or more: start it with gompirun -np 2", list[0].name)
	case o.peer >= world.Size():
		return fmt.Errorf("--peer is %d, and the last rank is %d", o.peer, world.Size()-1)
	case o.pairs > world.Size()/2:
		return fmt.Errorf("--pairs is %d, and %d ranks make %d", o.pairs, world.Size(), world.Size()/2)
	}
	b := &bench{options: o, world: world, out: out, progress: progress.New(world, len(list)*len(o.sizes))}
	defer b.progress.Clear()
	if err := b.open(); err != nil {
		return err
	}
	for i, t := range list {
		if err := b.sweep(t, i*len(o.sizes)); err != nil {
			return err
		}
	}
	b.progress.Clear()
	if err := errors.Join(b.intra.close(), b.inter.close(), b.runner.Close()); err != nil {
		return err
	}
	if o.json {
		provenance.Finish(b.document.Run)
		if err := result.Write(out, b.document); err != nil {
			return err
		}
	}
	if wrong := b.document.Wrong; wrong > 0 && world.Rank() == 0 {
		return fmt.Errorf("%d elements were wrong", wrong)
	}
	return nil
}

func (b *bench) open() error {
	run, err := provenance.Start(b.world)
	if err != nil {
		return err
	}
	if b.runner, err = workload.NewRunner(b.world, b.Options); err != nil {
		return err
	}
	top := b.runner.Topology
	b.document = &result.Bench{
		Kind: result.KindBench, Version: result.Version, Run: run,
		Ranks: top.Ranks, Nodes: top.Nodes, Reducers: top.Reducers, Root: b.Root, InPlace: b.InPlace, Device: b.Device,
	}
	forced, err := b.runner.Tuning.Force(b.algorithm)
	if err != nil {
		return err
	}
	if err := b.runner.SetTuning(forced); err != nil {
		return err
	}
	return b.openParts()
}

// sweep runs a test at each size. So many steps of the progress bar come before it.
func (b *bench) sweep(t test, steps int) error {
	if t.hostOnly && b.Device {
		return b.print(fmt.Sprintf("# %s is left out: its buffers are in host memory\n", t.name))
	}
	previous := -1
	for i, size := range b.sizes {
		b.progress.Show(steps+i, fmt.Sprintf("%s of %v", t.name, units.Size(size)))
		row, err := b.row(t, size, previous)
		if err != nil {
			return fmt.Errorf("%s of %d bytes: %w", t.name, size, err)
		}
		if row == nil {
			continue
		}
		text := line(row)
		if previous < 0 {
			text = b.heading(row) + text
		}
		if err := b.print(text); err != nil {
			return err
		}
		b.document.Rows, b.document.Wrong, previous = append(b.document.Rows, *row), b.document.Wrong+row.Wrong, row.Bytes
	}
	return nil
}

func (b *bench) print(text string) error {
	if b.json {
		return nil
	}
	b.progress.Clear()
	_, err := io.WriteString(b.out, text)
	return err
}

// row measures one size, and returns nil if that is rounded to the previous one.
func (b *bench) row(t test, size, previous int) (*result.Row, error) {
	c, err := t.make(b.runner, b.options, size)
	if err != nil {
		return nil, err
	}
	if c.Bytes == previous {
		return nil, c.Close()
	}
	row, err := b.timeCase(b.runner, c)
	if err != nil {
		return nil, err
	}
	row.Test = t.name
	if err := b.addDetails(row, t, c); err != nil {
		return nil, err
	}
	if err := c.Close(); err != nil {
		return nil, err
	}
	return row, b.addParts(row, t)
}

// timeCase checks a case, warms it up and times it.
func (o *options) timeCase(runner *workload.Runner, c *workload.Case) (r *result.Row, err error) {
	r = &result.Row{Type: runner.Type, Bytes: c.Bytes, Count: c.Count, Calls: o.calls}
	if c.Reduces {
		r.Op = runner.Op
	}
	if r.Wrong, err = c.Wrong(); err != nil {
		return nil, err
	}
	if r.Calls == 0 {
		r.Calls, _, err = c.Calibrate(o.span)
	} else {
		_, err = c.Time(min(r.Calls, 5))
	}
	if err != nil {
		return nil, err
	}
	s, err := c.Time(r.Calls)
	if err != nil {
		return nil, err
	}
	r.Time, r.Rate = s.Mean*microseconds, float64(c.Streams)/s.Mean
	r.AlgBW = float64(c.Bytes*max(c.Streams, 1)) / s.Mean / 1e9
	r.BusBW = r.AlgBW * c.BusFactor
	for _, seconds := range s.Laps {
		r.Batches = append(r.Batches, units.Round(seconds*microseconds, 4))
	}
	if runner.Comm().Rank() == 0 {
		r.Algorithm, r.Predicted, err = c.Describe()
		r.Predicted *= microseconds
	}
	return r, err
}

// addDetails measures the distribution, the overlap and the race.
func (b *bench) addDetails(r *result.Row, t test, c *workload.Case) error {
	calls := r.Calls
	if b.calls == 0 {
		calls = (calls + 1) / 2
	}
	d, err := c.TimeEach(calls)
	if err != nil {
		return err
	}
	r.Distribution = &result.Distribution{Min: d.Min * microseconds, Median: d.Median * microseconds, P99: d.P99 * microseconds, Max: d.Max * microseconds}
	if c.Nonblocking() {
		compute, overall, err := c.Overlap(r.Time/microseconds, calls)
		if err != nil {
			return err
		}
		r.Overlap = overlap(r.Time, compute*microseconds, overall*microseconds)
	}
	if !b.compare || t.operation == "" {
		return nil
	}
	candidates, err := c.Race(b.span / 10)
	r.Race, r.Ratio = map[string]float64{}, 1
	for _, e := range candidates {
		r.Race[string(e.Algorithm)] = e.Seconds * microseconds
		r.Ratio = max(r.Ratio, candidates[0].Seconds/e.Seconds)
	}
	return err
}

// overlap returns the share of a collective's own time that the whole does not add to the computation.
func overlap(collective, compute, overall float64) *result.Overlap {
	hidden := 1 - (overall-compute)/collective
	return &result.Overlap{Compute: compute, Overall: overall, Percent: 100 * min(max(hidden, 0), 1)}
}
