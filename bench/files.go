package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// This file is the comparison of MPI-IO, which runs filebench on every library.

const (
	fileRanks = 8
	// fileLimit is the most that gompi may take of the best peer's time.
	fileLimit   = 0.9
	fileTimeout = 3 * time.Minute
)

var fileRows = []string{"blocks-write", "blocks-read", "blocks-both", "interleaved-write", "interleaved-read", "interleaved-both"}

// fileLibraries returns the libraries that have a C interface, with filebench as their program. Open MPI
// comes once with each of its two implementations of MPI-IO.
func fileLibraries(o options, tree checkout) (libs []library, err error) {
	add := func(l library, prefix, wrapper string, flags ...string) {
		launcher := l.launcher
		l.program = filepath.Join(tree.out, "filebench-"+l.name)
		l.build = tree.compile("filebench", prefix, wrapper, l.program)
		l.launcher = func(s setup) []string { return append(launcher(s), flags...) }
		libs = append(libs, l)
	}
	prefix := filepath.Join(tree.out, "prefix")
	add(tree.cLibrary(), prefix, "gompicc")
	libs[0].build = tree.command("make", "install", "GOMPI_FC=", "PREFIX="+prefix).then(libs[0].build)
	if o.mpich != "" {
		if prefix, err = filepath.Abs(o.mpich); err != nil {
			return nil, err
		}
		add(tree.mpich(prefix), prefix, "mpicc")
	}
	if o.openMPI != "" {
		if prefix, err = filepath.Abs(o.openMPI); err != nil {
			return nil, err
		}
		add(tree.openMPI(prefix, "ob1", "Open MPI, ompio"), prefix, "mpicc", "--mca", "io", "ompio")
		add(tree.openMPI(prefix, "ob1", "Open MPI, ROMIO"), prefix, "mpicc", "--mca", "io", "^ompio")
	}
	if o.libraryNames == "" {
		return libs, nil
	}
	absent := map[string]string{gompiGo: "the files' benchmark is a C program", "ucx": "the files' benchmark runs Open MPI as ob1"}
	if o.mpich == "" {
		absent["mpich"] = withoutMPICH
	}
	if o.openMPI == "" {
		absent["ob1"] = withoutOpenMPI
	}
	return namedLibraries(o.libraryNames, libs, absent)
}

// compareFiles launches the libraries in turn, and prints the medians.
func compareFiles(ctx context.Context, o options) error {
	tree, err := findCheckout(o.dir)
	if err != nil {
		return err
	}
	libs, err := fileLibraries(o, tree)
	for i := 0; o.build && i < len(libs) && err == nil; i++ {
		err = libs[i].build(ctx)
	}
	if err != nil || o.rounds == 0 {
		return err
	}
	if err := isolate(); err != nil {
		return fmt.Errorf("making a network namespace: %w", err)
	}
	folder, err := os.MkdirTemp(o.files, "filebench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	times := map[cell][]float64{}
	for round := range o.rounds {
		for i := range libs {
			l := libs[(i+round)%len(libs)]
			out, err := launchFilebench(ctx, l, filepath.Join(folder, "data"), o.fileMiB*miB)
			if err != nil {
				return fmt.Errorf("%s: %w", l.title, err)
			}
			if o.verbose {
				fmt.Fprintln(os.Stderr, l.title, out.samples)
			}
			for name, s := range out.samples {
				times[cell{name, l.title}] = append(times[cell{name, l.title}], s.Value)
			}
		}
	}
	return printFiles(os.Stdout, libs, times)
}

func launchFilebench(ctx context.Context, l library, path string, bytes int) (outcome, error) {
	command := append(l.launcher(setup{ranks: fileRanks}), l.program, path, strconv.Itoa(bytes))
	out, err := launch(ctx, exec.CommandContext, command, fileTimeout, fileTimeout)
	switch {
	case err != nil:
	case !strings.HasPrefix(out.version, l.identity):
		err = fmt.Errorf("the program ran on %q", out.version)
	case len(out.wrong) > 0 || len(out.samples) != len(fileRows):
		err = errors.New("the file was wrong")
	}
	return out, err
}

func printFiles(w io.Writer, libs []library, times map[cell][]float64) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, l := range libs {
		fmt.Fprint(table, "\t", l.title)
	}
	fmt.Fprintf(table, "\tgompi / best peer (limit %g)\n", fileLimit)
	for _, name := range fileRows {
		fmt.Fprint(table, name)
		var own, peers []float64
		for _, l := range libs {
			seconds := median(times[cell{name, l.title}])
			fmt.Fprint(table, "\t", formatSeconds(seconds))
			if isPeer(l.name) {
				peers = append(peers, seconds)
			} else {
				own = append(own, seconds)
			}
		}
		if own != nil && peers != nil {
			fmt.Fprintf(table, "\t%.2f", own[0]/slices.Min(peers))
		}
		fmt.Fprintln(table)
	}
	return table.Flush()
}
