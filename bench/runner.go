package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gompi/gompi/internal/test/testnet"
)

// A peer that is so many times slower than the best peer on a row is left out of its later rounds.
const (
	tableDropFactor  = 100
	matrixDropFactor = 10
)

// The defaults of -timeout. The start of a launch always gets at least tableTimeout.
const (
	tableTimeout  = 20 * time.Second
	matrixTimeout = 4 * time.Second
)

// A runner launches the libraries in turn and collects their samples.
type runner struct {
	options
	rows      []row
	libraries []library // those to launch
	saved     []library // those whose results were read from a file
	results   results
	versions  map[string]string // by library name
	log       io.Writer
	failures  []error // gompi's own; a peer's only ends that peer's row
}

func (r *runner) report() *report {
	rep := newReport(r.rows, slices.Concat(r.libraries, r.saved), r.results)
	rep.versions, rep.rounds = r.versions, r.rounds
	return rep
}

// run finishes every round of one group before the next group, so that the figures
// that are compared are close in time.
func (r *runner) run(ctx context.Context) error {
	for _, group := range launchGroups(r.rows) {
		if err := r.runGroup(ctx, group); err != nil {
			return err
		}
	}
	return errors.Join(r.failures...)
}

// launchGroups groups the rows that can share a launch.
func launchGroups(rows []row) [][]row {
	shares := func(r row) bool { return r.metric == elapsed || r.metric == allocations }
	var groups [][]row
	for _, r := range rows {
		i := slices.IndexFunc(groups, func(g []row) bool { return shares(r) && shares(g[0]) && g[0].setup == r.setup })
		if i < 0 {
			groups = append(groups, []row{r})
		} else {
			groups[i] = append(groups[i], r)
		}
	}
	return groups
}

// runGroup makes the hosts or the file that the group's setup needs, and runs its rounds.
func (r *runner) runGroup(ctx context.Context, group []row) error {
	if r.rounds == 0 || !slices.ContainsFunc(r.libraries, func(l library) bool { return len(r.pending(group, l)) > 0 }) {
		return nil
	}
	s, start := group[0].setup, starter(exec.CommandContext)
	if s.hosts > 0 {
		network := testnet.Options{Hosts: s.hosts + s.reducers, Links: s.links, Rate: s.rate, SSH: true}
		if s.uplink > 0 {
			network.Racks, network.Uplink = slices.Repeat([]int{0, 1}, s.hosts/2), s.uplink
		}
		if err := testnet.Available(network); err != nil {
			fmt.Fprintf(r.log, "bench: skipping %s: %v\n", names(group), err)
			return nil
		}
		cluster, err := testnet.New(network)
		if err != nil {
			return err
		}
		defer cluster.Close()
		start = cluster.Head.CommandContext
	}
	if s.measuresLatency() && r.profile == "" {
		withFile, remove, err := withLatencyFile(start)
		if err != nil {
			return err
		}
		defer remove()
		start = withFile
	}
	return r.runRounds(ctx, start, group)
}

func (r *runner) runRounds(ctx context.Context, start starter, group []row) error {
	rounds := r.rounds
	if group[0].metric == memory {
		rounds = 1 // it hardly varies
	}
	for round := range rounds {
		for turn := range r.libraries {
			l := r.libraries[(turn+round)%len(r.libraries)]
			r.sample(ctx, start, r.pending(group, l), l)
		}
		r.dropSlowPeers(group)
	}
	if group[0].setup.matrix != "" {
		for range r.repeats {
			for _, l := range r.libraries {
				r.sample(ctx, start, r.misplaced(group, l), l)
			}
		}
	}
	return context.Cause(ctx)
}

func (r *runner) pending(group []row, l library) []row {
	return slices.DeleteFunc(slices.Clone(group), func(row row) bool {
		return !row.runsOn(l.name) || r.results[cell{row.name, l.name}].Dropped != ""
	})
}

// misplaced returns the rows whose figures are mixed because a library has no sample from the usual placement.
func (r *runner) misplaced(group []row, l library) []row {
	rep := r.report()
	usual := func(s sample) bool { return s.placement(rep.usualLatency) == usualPlacement }
	return slices.DeleteFunc(r.pending(group, l), func(row row) bool {
		return !rep.figures[row.name].mixed || slices.ContainsFunc(r.results[cell{row.name, l.name}].Samples, usual)
	})
}

// sample takes one sample of each row. A launch that fails costs only the row
// that it was on: the rest get a new launch.
func (r *runner) sample(ctx context.Context, start starter, rows []row, l library) {
	for len(rows) > 0 && ctx.Err() == nil {
		out, err := r.launch(ctx, start, rows, l)
		if !strings.HasPrefix(out.version, l.identity) {
			if ctx.Err() == nil {
				r.fail(rows, l, cmp.Or(err, fmt.Errorf("the program ran on %q", out.version)))
			}
			return
		}
		r.versions[l.name] = out.version
		if rows[0].metric == wholeJob && err == nil {
			out.samples[rows[0].spec()] = sample{Value: out.wall.Seconds()}
		}
		last := rows[len(rows)-1:]
		rows = r.record(out, rows, l)
		switch {
		case ctx.Err() != nil:
		case len(rows) > 0:
			r.fail(rows[:1], l, cmp.Or(err, errors.New("the program gave no result")))
			r.skipLarger(rows, l, err)
			rows = r.pending(rows, l)
		case err != nil:
			r.fail(last, l, err)
		}
	}
}

func (r *runner) launch(ctx context.Context, start starter, rows []row, l library) (outcome, error) {
	s := rows[0].setup
	budget, timeout := cmp.Or(r.budget, s.budget, tableBudget), tableTimeout
	if s.matrix != "" {
		timeout = matrixTimeout
	}
	// Launchers limit the length of a command line, so the specs travel in a file.
	var specs strings.Builder
	for _, row := range rows {
		if row.metric != wholeJob {
			fmt.Fprintln(&specs, row.spec())
		}
	}
	file := filepath.Join(r.dir, fmt.Sprint("specs-", os.Getpid()))
	if err := os.WriteFile(file, []byte(specs.String()), 0o644); err != nil {
		return outcome{}, err
	}
	defer os.Remove(file)

	command := append(l.launcher(s), l.program)
	if r.profile != "" {
		command = append(command, "-cpuprofile", filepath.Join(r.dir, "cpu"))
	}
	command = append(command, fmt.Sprint(budget.Seconds()), "@"+file)
	if r.verbose {
		fmt.Fprintln(r.log, strings.Join(command, " "))
	}
	out, err := launch(ctx, start, command, max(r.timeout, tableTimeout), cmp.Or(r.timeout, timeout)+10*budget)
	fmt.Fprintf(r.log, "bench: %s: %s, %.1f s\n", l.name, names(rows), out.wall.Seconds())
	return out, err
}

// record keeps what was reported, and returns the rows from the first that was not.
func (r *runner) record(out outcome, rows []row, l library) []row {
	for i, row := range rows {
		s, ok := out.samples[row.spec()]
		switch {
		case ok:
			r.results.add(cell{row.name, l.name}, s)
			if r.verbose {
				fmt.Fprintf(r.log, "  %s %s %s\n", l.name, row.name, row.metric.format(s.Value))
			}
		case out.wrong[row.spec()]:
			r.fail(rows[i:i+1], l, errWrong)
		default:
			return rows[i:]
		}
	}
	return nil
}

var errWrong = errors.New("wrong result")

func (r *runner) fail(rows []row, l library, cause error) {
	note := "failed"
	if errors.Is(cause, errTimeout) || errors.Is(cause, errWrong) {
		note = cause.Error()
	}
	for _, row := range rows {
		if errors.Is(cause, errWrong) || !isPeer(l.name) {
			r.results.reject(cell{row.name, l.name}, note)
		} else {
			r.results.drop(cell{row.name, l.name}, note)
		}
	}
	fmt.Fprintf(r.log, "bench: %s on %s: %v\n", l.title, names(rows), cause)
	if !isPeer(l.name) {
		r.failures = append(r.failures, fmt.Errorf("%s on %s: %s", l.title, names(rows), note))
	}
}

// skipLarger spares a peer that timed out on rows[0] of the matrix the larger sizes of that case.
func (r *runner) skipLarger(rows []row, l library, cause error) {
	if rows[0].setup.matrix == "" || !isPeer(l.name) || !errors.Is(cause, errTimeout) {
		return
	}
	for _, row := range rows[1:] {
		if row.caseName == rows[0].caseName && row.size > rows[0].size {
			r.results.drop(cell{row.name, l.name}, "skipped after a time-out")
		}
	}
}

func (r *runner) dropSlowPeers(group []row) {
	rep, factor := r.report(), float64(tableDropFactor)
	if group[0].setup.matrix != "" {
		factor = matrixDropFactor
	}
	for _, row := range group {
		f := rep.figures[row.name]
		best := f.byLibrary[f.bestPeer()]
		for name, value := range f.byLibrary {
			at := cell{row.name, name}
			if isPeer(name) && value > factor*best && r.results[at].Dropped == "" {
				r.results.drop(at, fmt.Sprintf("over %gx", factor))
			}
		}
	}
}

// names describes a group of rows in a few words.
func names(rows []row) string {
	if len(rows) == 1 {
		return rows[0].name
	}
	return fmt.Sprintf("%s and %d more", rows[0].name, len(rows)-1)
}
