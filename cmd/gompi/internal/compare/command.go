// Package compare is gompi compare, which lists what has changed between two
// runs of a tool. It owns the choice of the figures to compare, and the estimate
// of their noise. It joins no job and writes no file.
package compare

import (
	"encoding/json"
	"fmt"
	"math"

	"github.com/urfave/cli/v2"

	"github.com/gompi/gompi/cmd/gompi/internal/units"
	"github.com/gompi/gompi/cmd/gompi/internal/usage"
)

// Command returns the tool.
func Command() *cli.Command {
	return &cli.Command{
		Name: "compare", Usage: "list what has changed beyond the noise between two results",
		ArgsUsage: "BEFORE AFTER", UsageText: "gompi compare [flags] BEFORE AFTER",
		Description: "BEFORE and AFTER are each a JSON file, or a folder with those of repeated runs.",
		Flags: []cli.Flag{
			&cli.Float64Flag{Name: "threshold", Value: 10, Usage: "ignore changes of less than `PERCENT`, however quiet the runs"},
			&cli.BoolFlag{Name: "fail-on-regression", Aliases: []string{"fail"}, DisableDefaultText: true, Usage: "exit with 1 if anything has got worse"},
			&cli.BoolFlag{Name: "all", DisableDefaultText: true, Usage: "also list the figures that have not changed"},
			&cli.BoolFlag{Name: "json", DisableDefaultText: true, Usage: "print one JSON document"},
		},
		Action: action,
	}
}

func action(c *cli.Context) error {
	paths, err := usage.Arguments(c)
	threshold := c.Float64("threshold")
	switch {
	case err != nil:
		return err
	case len(paths) != 2:
		return usage.Errorf("compare needs two results, BEFORE and AFTER, and was given %d", len(paths))
	case !(threshold >= 0) || math.IsInf(threshold, 0):
		return usage.Errorf("--threshold is %v, and must be a percentage from 0", threshold)
	}
	before, err := load(paths[0])
	if err != nil {
		return err
	}
	after, err := load(paths[1])
	if err != nil {
		return err
	}
	r, err := compare(before, after, threshold/100)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		encoder := json.NewEncoder(c.App.Writer)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(r)
	} else {
		err = r.writeText(c.App.Writer, c.Bool("all"))
	}
	if err == nil && r.Regressions > 0 && c.Bool("fail-on-regression") {
		return fmt.Errorf("%s has %s", paths[1], units.Plural(r.Regressions, "regression"))
	}
	return err
}
