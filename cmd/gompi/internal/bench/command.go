// Package bench is gompi bench, which times messages, collectives and one-sided
// calls. It owns the list of tests, the tool's flags and its table, and leaves
// making and timing the calls to package workload.
package bench

import (
	"io"

	"github.com/urfave/cli/v2"

	"github.com/gompi/gompi/cmd/gompi/internal/usage"
	"github.com/gompi/gompi/mpi"
)

// Command returns the tool.
func Command() *cli.Command {
	tool := &cli.Command{
		Name: "bench", Usage: "time messages, a collective, one-sided calls or files over a range of sizes (run it under gompirun)",
		UsageText:   "gompirun [flags] gompi bench TEST [flags]",
		Description: `"gompi bench TEST --help" lists the flags.`,
	}
	for _, t := range tests() {
		command := subcommand(t.name, t.about, []test{t})
		if t.alias != "" {
			command.Aliases = []string{t.alias}
		}
		tool.Subcommands = append(tool.Subcommands, command)
	}
	tool.Subcommands = append(tool.Subcommands, subcommand("all", "each of the above in turn", tests()))
	for _, t := range fileTests() {
		tool.Subcommands = append(tool.Subcommands, subcommand(t.name, t.about, []test{t}))
	}
	return tool
}

func subcommand(name, about string, list []test) *cli.Command {
	o := defaults()
	return &cli.Command{Name: name, Usage: about, Flags: o.flags(list), Action: func(c *cli.Context) error {
		if err := o.complete(c.IsSet, list); err != nil {
			return usage.Errorf("%w", err)
		}
		mpi.Main(func(world *mpi.Comm) error {
			out := c.App.Writer
			if world.Rank() != 0 {
				out = io.Discard
			}
			return run(world, list, o, out)
		})
		return nil
	}}
}
