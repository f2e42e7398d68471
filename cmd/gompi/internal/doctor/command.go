// Package doctor is gompi doctor, which checks a cluster and names what is wrong
// with it. It owns the tool's flags and output, and the orders by which rank 0
// has one rank of each node measure. Package probe measures, and package
// diagnosis decides what to measure and what it means.
package doctor

import (
	"fmt"
	"io"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gompi/gompi/cmd/gompi/internal/doctor/diagnosis"
	"github.com/gompi/gompi/cmd/gompi/internal/result"
	"github.com/gompi/gompi/cmd/gompi/internal/units"
	"github.com/gompi/gompi/cmd/gompi/internal/usage"
	"github.com/gompi/gompi/mpi"
)

type options struct {
	// span is about how long one trial takes.
	span time.Duration
	// threshold is in percent.
	threshold      float64
	allPairs, json bool
}

// Command returns the tool.
func Command() *cli.Command {
	var o options
	return &cli.Command{
		Name: "doctor", Usage: "check a cluster's links, nodes and settings, and name what is wrong (run it under gompirun)",
		UsageText: "gompirun [flags] gompi doctor [flags]",
		Flags: []cli.Flag{
			&cli.DurationFlag{Name: "time", Value: 100 * time.Millisecond, Destination: &o.span, Usage: "the `DURATION` of one trial"},
			&cli.Float64Flag{Name: "threshold", Value: 60, Destination: &o.threshold, Usage: "call a link or node slow below this `PERCENT` of the others' speed"},
			&cli.BoolFlag{
				Name: "all-pairs", Destination: &o.allPairs, DisableDefaultText: true,
				Usage: fmt.Sprintf("measure every pair of nodes, even of more than %d", diagnosis.MaxAllPairs),
			},
			&cli.BoolFlag{Name: "json", Destination: &o.json, DisableDefaultText: true, Usage: "print one JSON document"},
		},
		Action: func(c *cli.Context) error {
			switch {
			case o.span <= 0 || o.span > time.Minute:
				return usage.Errorf("--time is %v, and must be above 0 and at most a minute", o.span)
			case !(o.threshold >= 1 && o.threshold < 100):
				return usage.Errorf("--threshold is %v, and must be a percentage from 1 to below 100", o.threshold)
			}
			var document *result.Doctor
			mpi.Main(func(world *mpi.Comm) (err error) {
				document, err = run(world, o)
				return err
			})
			if document == nil {
				return nil
			}
			return conclude(document, o, c.App.Writer)
		},
	}
}

// conclude prints the result, and fails if it has findings.
func conclude(d *result.Doctor, o options, out io.Writer) error {
	write, details := writeText, ""
	if o.json {
		write = result.Write[result.Doctor]
		for _, f := range d.Findings {
			details += "\n  " + f.Text
		}
	}
	if err := write(out, d); err != nil || len(d.Findings) == 0 {
		return err
	}
	return fmt.Errorf("doctor has %s%s", units.Plural(len(d.Findings), "finding"), details)
}
