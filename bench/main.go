// Bench compares gompi with Open MPI and MPICH.
//
//	go run ./bench -openmpi PREFIX -mpich PREFIX -matrix all
//
// It builds gobench and cbench, which do the same work in Go and in C, and runs
// them in turns inside a network namespace. It makes no MPI call itself. It needs
// Linux, and root for emulated hosts. README.md describes its use, and
// docs/performance.md the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"time"
)

type options struct {
	// What to run.
	matrix, cases, sizes string
	seed                 uint64
	rowPattern           string
	sweep                bool
	profile              string
	files                string
	fileMiB              int

	// On what, and for how long.
	openMPI, mpich, libraryNames string
	dir                          string
	build                        bool
	rounds, repeats              int
	budget, timeout              time.Duration // 0 means the setup's default

	// What to report.
	against, save, csv, plots string
	top                       int
	list, verbose             bool
}

func main() {
	var o options
	flag.StringVar(&o.matrix, "matrix", "", "run the matrix on these `setups`, out of np2, np3, np8 and tcp, or all, instead of the table")
	flag.StringVar(&o.cases, "cases", "", "run only the matrix's cases whose NAME or FAMILY/NAME matches this `regexp`")
	flag.StringVar(&o.sizes, "sizes", "", "`list` of sizes for the matrix, such as 8,64k, or of ranges that select among the drawn sizes, such as 1k-1m")
	flag.Uint64Var(&o.seed, "seed", 1, "seed for the matrix's sizes")
	flag.StringVar(&o.rowPattern, "rows", "", "run only the rows whose names match this `regexp`")
	flag.BoolVar(&o.sweep, "sweep", false, "run ping-pong and allreduce at every power of two up to 64 MiB instead of the table")
	flag.StringVar(&o.profile, "profile", "", "run only `CASE:BYTES` on gompi for -time (default 5s), and write each rank's CPU profile")
	flag.StringVar(&o.files, "files", "", "compare MPI-IO, with files in this `folder`, instead of running the table")
	flag.IntVar(&o.fileMiB, "file-mib", 512, "size of the files of -files, a power of two")
	flag.StringVar(&o.openMPI, "openmpi", os.Getenv("GOMPI_TEST_OPENMPI"), "install `prefix` of Open MPI")
	flag.StringVar(&o.mpich, "mpich", os.Getenv("GOMPI_TEST_MPICH"), "install `prefix` of MPICH")
	flag.StringVar(&o.libraryNames, "libs", "", "comma-separated `names` out of go, c, ob1, ucx and mpich (default all that are installed; the matrix leaves out c)")
	flag.StringVar(&o.dir, "dir", "", "`folder` for the built programs (default build/bench in the checkout)")
	flag.BoolVar(&o.build, "build", true, "bring the programs up to date first")
	flag.IntVar(&o.rounds, "rounds", 3, "launches of each library for each row, by default 1 with -against; 0 only builds, or only reports the files of -against")
	flag.IntVar(&o.repeats, "repeats", 1, "further launches for the matrix's rows during which the cores moved")
	flag.DurationVar(&o.budget, "time", 0, "time to measure one row in one launch (default 100ms, and 3ms to 25ms in the matrix)")
	flag.DurationVar(&o.timeout, "timeout", 0, "time after which a launch that reports nothing is ended (default 20s, and 4s in the matrix)")
	flag.StringVar(&o.against, "against", "", "launch only gompi, or -libs, and take the other libraries' samples from these comma-separated `files`")
	flag.StringVar(&o.save, "save", "", "write every sample to this JSON `file`")
	flag.StringVar(&o.csv, "csv", "", "write every figure to this CSV `file`")
	flag.StringVar(&o.plots, "plots", "", "`folder` for the SVG plots of -sweep or the heat maps of -matrix")
	flag.IntVar(&o.top, "top", 25, "how many of the matrix's worst rows to print; 0 prints all")
	flag.BoolVar(&o.list, "list", false, "list the rows and exit")
	flag.BoolVar(&o.verbose, "v", false, "print each command and each sample")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// complete fills in the options that others imply, and checks them.
func (o *options) complete() error {
	roundsGiven := false
	flag.Visit(func(f *flag.Flag) { roundsGiven = roundsGiven || f.Name == "rounds" })
	if o.against != "" {
		o.libraryNames = cmp.Or(o.libraryNames, gompiGo)
		if !roundsGiven {
			o.rounds = 1
		}
	}
	if o.profile != "" {
		name, size, _ := strings.Cut(o.profile, ":")
		o.cases, o.sizes = "^"+regexp.QuoteMeta(name)+"$", cmp.Or(size, fmt.Sprint(smallSize))
		o.matrix, o.budget = cmp.Or(o.matrix, "np2"), cmp.Or(o.budget, 5*time.Second)
		o.libraryNames, o.rounds = gompiGo, 1
	}
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q: choose with -cases or -rows", flag.Arg(0))
	case o.rounds < 0 || o.repeats < 0 || o.budget < 0 || o.timeout < 0:
		return errors.New("-rounds, -repeats, -time and -timeout must not be negative")
	case o.fileMiB < 1 || o.fileMiB > 1<<16 || o.fileMiB&(o.fileMiB-1) != 0:
		return errors.New("-file-mib must be a power of two from 1 to 65536")
	case o.sweep && o.matrix != "":
		return errors.New("-sweep and -matrix exclude each other")
	case o.matrix == "" && o.cases+o.sizes != "":
		return errors.New("-cases and -sizes need -matrix")
	case o.plots != "" && !o.sweep && o.matrix == "":
		return errors.New("-plots needs -sweep or -matrix")
	}
	return nil
}

func run(ctx context.Context, o options) error {
	if err := o.complete(); err != nil {
		return err
	}
	if o.files != "" {
		return compareFiles(ctx, o)
	}
	rows, err := selectRows(o)
	if err != nil {
		return err
	}
	if o.list {
		for _, r := range rows {
			fmt.Println(strings.TrimSpace(fmt.Sprintf("%-24s %s", r.name, r.title)))
		}
		return nil
	}
	r := &runner{options: o, rows: rows, results: results{}, versions: map[string]string{}, log: os.Stderr}
	var saved *report
	if o.against != "" {
		if saved, err = readSaved(strings.Split(o.against, ","), rows); err != nil {
			return err
		}
		if o.rounds == 0 {
			return o.write(saved, nil)
		}
	}
	if err := r.buildLibraries(ctx); err != nil || o.rounds == 0 {
		return err
	}
	if err := isolate(); err != nil {
		return fmt.Errorf("making a network namespace: %w", err)
	}
	if saved != nil {
		r.adopt(saved)
	}
	failure := r.run(ctx)
	if o.profile != "" && failure == nil {
		fmt.Fprintf(os.Stderr, "bench: go tool pprof -top %[1]s/gobench %[1]s/cpu.0.prof\n", r.dir)
	}
	return errors.Join(failure, o.write(r.report(), saved))
}

// buildLibraries chooses the libraries to launch, and brings their programs up to date.
func (r *runner) buildLibraries(ctx context.Context) error {
	tree, err := findCheckout(r.dir)
	if err != nil {
		return err
	}
	r.dir = tree.out
	if r.libraries, err = selectLibraries(r.options, tree); err != nil || !r.build {
		return err
	}
	for _, l := range r.libraries {
		if err := l.build(ctx); err != nil {
			return fmt.Errorf("building for %s: %w", l.title, err)
		}
	}
	return nil
}

// write prints a report and writes the files that the options ask for. Earlier may be nil.
func (o options) write(r, earlier *report) (err error) {
	draw := r.plot
	if o.matrix != "" {
		r.printMatrix(os.Stdout, o.top, earlier)
		draw = r.drawHeatMaps
	} else {
		r.printRows(os.Stdout)
	}
	if o.save != "" {
		err = r.writeJSON(o.save)
	}
	if o.csv != "" {
		err = errors.Join(err, r.writeCSV(o.csv))
	}
	if o.plots != "" {
		err = errors.Join(err, draw(o.plots))
	}
	return err
}

func selectRows(o options) (rows []row, err error) {
	wanted, err := regexp.Compile(o.rowPattern)
	if err != nil {
		return nil, fmt.Errorf("-rows: %w", err)
	}
	switch {
	case o.matrix != "":
		rows, err = matrix(o)
	case o.sweep:
		rows = sweep()
	default:
		rows = table()
	}
	rows = filter(rows, func(r row) bool { return wanted.MatchString(r.name) })
	if len(rows) == 0 && err == nil {
		err = errors.New("no row is selected: -list shows them")
	}
	return rows, err
}
