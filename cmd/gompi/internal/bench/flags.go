package bench

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gompi/gompi/cmd/gompi/internal/units"
	"github.com/gompi/gompi/cmd/gompi/internal/usage"
	"github.com/gompi/gompi/cmd/gompi/internal/workload"
	"github.com/gompi/gompi/collectives"
)

type options struct {
	workload.Options
	least, most units.Size
	factor      int
	sizes       []int
	// calls is the number of timed calls, or 0 for as many as take span.
	calls int
	span  time.Duration
	// peer is rank 0's partner, or 0 for the last rank. pairs is 0 for as many as there are.
	peer, pairs            int
	dims, neighbors        int
	algorithm, sync        string
	compare, json, noParts bool
	files                  workload.Files
	piece                  units.Size
}

const maxDims, maxWindow = 8, 1 << 16

func defaults() *options {
	return &options{
		Options: workload.Options{Type: "float32", Op: "sum"},
		least:   8, most: 16 << 20, factor: 2, span: 100 * time.Millisecond, dims: 3, neighbors: 4, sync: string(workload.Flush),
		files: workload.Files{Folder: "."}, piece: 1 << 10,
	}
}

// flags returns the common flags, and those that any of the tests names.
func (o *options) flags(list []test) []cli.Flag {
	flags := []cli.Flag{
		&cli.GenericFlag{Name: "min", Aliases: []string{"b"}, Value: &o.least, Usage: "the first `SIZE`, which may be 0"},
		&cli.GenericFlag{Name: "max", Aliases: []string{"e"}, Value: &o.most, Usage: "the largest `SIZE`"},
		&cli.IntFlag{Name: "factor", Aliases: []string{"f"}, Value: o.factor, Destination: &o.factor, Usage: "multiply the size by `N` at each step"},
		&cli.DurationFlag{Name: "time", Value: o.span, Destination: &o.span, Usage: "time each size for this `DURATION`"},
		&cli.IntFlag{Name: "iters", Aliases: []string{"n"}, Destination: &o.calls, DefaultText: "from --time", Usage: "time `N` calls instead"},
		&cli.StringFlag{Name: "type", Aliases: []string{"d"}, Value: o.Type, Destination: &o.Type, Usage: "the elements' `TYPE`: " + strings.Join(workload.Types(), ", ")},
		&cli.BoolFlag{Name: "device", Destination: &o.Device, DisableDefaultText: true, Usage: "put the buffers on each rank's GPU"},
		&cli.BoolFlag{Name: "no-parts", Destination: &o.noParts, DisableDefaultText: true, Usage: "leave out the intra-node and inter-node parts of a hybrid job"},
		&cli.BoolFlag{Name: "json", Destination: &o.json, DisableDefaultText: true, Usage: "print one JSON document"},
	}
	for _, f := range []cli.Flag{
		&cli.IntFlag{Name: "peer", Destination: &o.peer, DefaultText: "the last", Usage: "the `RANK` that rank 0 talks to"},
		&cli.IntFlag{Name: "pairs", Destination: &o.pairs, DefaultText: "all", Usage: "use only the first `N` pairs"},
		&cli.IntFlag{Name: "window", Aliases: []string{"W"}, Destination: &o.Window, DefaultText: "64, or as many as fit 16 MiB", Usage: "have `N` messages under way"},
		&cli.StringFlag{Name: "op", Aliases: []string{"o"}, Value: o.Op, Destination: &o.Op, Usage: "the `REDUCTION`: sum, prod, min, max, and for integers band, bor, bxor"},
		&cli.IntFlag{Name: "root", Aliases: []string{"r"}, Destination: &o.Root, Usage: "the root's `RANK`"},
		&cli.BoolFlag{Name: "in-place", Destination: &o.InPlace, DisableDefaultText: true, Usage: "use one buffer for input and result"},
		&cli.StringFlag{Name: "algorithm", Destination: &o.algorithm, Usage: "force the algorithm `NAME`, as GOMPI_ALGORITHM does"},
		&cli.BoolFlag{Name: "compare", Destination: &o.compare, DisableDefaultText: true, Usage: "also race the algorithm against all others"},
		&cli.IntFlag{Name: "dims", Value: o.dims, Destination: &o.dims, Usage: "lay the ranks on a grid of up to `N` dimensions"},
		&cli.IntFlag{Name: "neighbors", Value: o.neighbors, Destination: &o.neighbors, Usage: "send to up to `N` ranks"},
		&cli.StringFlag{Name: "sync", Value: o.sync, Destination: &o.sync, Usage: "complete one-sided calls by this `METHOD`: flush, lock, fence or pscw"},
		&cli.StringFlag{Name: "dir", Value: o.files.Folder, Destination: &o.files.Folder, Usage: "make the file in this `FOLDER`, which all ranks must share"},
		&cli.GenericFlag{Name: "piece", Value: &o.piece, Usage: "lay the ranks' data in turn, in pieces of this `SIZE`; 0 for one piece a rank"},
		&cli.BoolFlag{Name: "independent", Destination: &o.files.Independent, DisableDefaultText: true, Usage: "have each rank access the file by itself"},
		&cli.BoolFlag{Name: "fsync", Destination: &o.files.Sync, DisableDefaultText: true, Usage: "make each write durable"},
	} {
		if slices.ContainsFunc(list, func(t test) bool { return slices.Contains(t.flags, f.Names()[0]) }) {
			flags = append(flags, f)
		}
	}
	return flags
}

// complete checks the flags, and derives the other options from them.
func (o *options) complete(isSet func(flag string) bool, list []test) (err error) {
	if !isSet("max") {
		o.most = max(o.most, o.least)
	} else if !isSet("min") {
		o.least = min(o.most, o.least)
	}
	if o.sizes, err = workload.Sizes(o.least, o.most, o.factor); err != nil {
		return err
	}
	switch {
	case o.span <= 0 || isSet("iters") && o.calls < 1:
		return fmt.Errorf("--time and --iters must be above 0")
	case isSet("peer") && o.peer < 1:
		return fmt.Errorf("--peer is %d, and must be a rank other than 0", o.peer)
	case isSet("pairs") && o.pairs < 1 || o.neighbors < 1:
		return fmt.Errorf("--pairs and --neighbors must be above 0")
	case isSet("window") && (o.Window < 1 || o.Window > maxWindow):
		return fmt.Errorf("--window is %d, and must be from 1 to %d", o.Window, maxWindow)
	case o.dims < 1 || o.dims > maxDims:
		return fmt.Errorf("--dims is %d, and must be from 1 to %d", o.dims, maxDims)
	case !slices.Contains(workload.Syncs(), workload.Sync(o.sync)):
		return fmt.Errorf("--sync is %q, and must be flush, lock, fence or pscw", o.sync)
	case len(list) == 1 && list[0].hostOnly && o.Device:
		return fmt.Errorf("%s has no --device: its buffers are in host memory", list[0].name)
	}
	o.Type, o.Op = workload.Canonical(strings.ToLower(o.Type)), strings.ToLower(o.Op)
	if err := workload.CheckElements(o.Type, o.Op); err != nil {
		return err
	}
	if len(list) == 1 {
		o.algorithm = usage.Algorithm(list[0].operation, o.algorithm)
	}
	if _, err := collectives.DefaultTuning().Force(o.algorithm); err != nil {
		return fmt.Errorf("--algorithm: %w", err)
	}
	return nil
}
