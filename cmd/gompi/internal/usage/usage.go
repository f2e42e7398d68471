// Package usage owns what the tools' command lines have in common: the checks on
// arguments, the wording of usage errors and the exit codes. It defines no flag
// and runs no tool of its own.
package usage

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gompi/gompi/collectives"
	"github.com/gompi/gompi/internal/base/version"
)

type usageError struct{ error }

// Errorf reports a mistake in the command line.
func Errorf(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// ExitCode returns 2 for a mistake in the command line, and 1 for another error.
func ExitCode(err error) int {
	if _, ok := errors.AsType[usageError](err); ok {
		return 2
	}
	return 1
}

// DeferToRankZero delays the report of a mistake in the command line on every other rank of a job.
// Rank 0 normally has the same one, and its exit ends the others, so that the user reads it once.
func DeferToRankZero(err error) {
	if rank := os.Getenv("PMI_RANK"); ExitCode(err) == 2 && rank != "" && rank != "0" {
		time.Sleep(5 * time.Second)
	}
}

// App joins the tools into a program. A command takes arguments only if it has
// ArgsUsage and no subcommands, and one without an action needs a subcommand.
func App(name, about string, tools []*cli.Command) *cli.App {
	for _, tool := range tools {
		checkArguments(tool)
	}
	return &cli.App{
		Name: name, HelpName: name, Usage: about, Version: version.String(), Commands: tools, OnUsageError: onUsageError,
		ExitErrHandler: func(*cli.Context, error) {},
		Action: func(c *cli.Context) error {
			if c.NArg() == 0 {
				return cli.ShowAppHelp(c)
			}
			return Errorf("no tool is called %q; there are %s", c.Args().First(), names(tools))
		},
	}
}

// checkArguments makes a command and its subcommands refuse unexpected
// arguments.
func checkArguments(command *cli.Command) {
	action, choices := command.Action, names(command.Subcommands)
	command.OnUsageError, command.HideHelpCommand = onUsageError, true
	command.Action = func(c *cli.Context) error {
		switch {
		case c.NArg() > 0 && choices != "":
			return Errorf("%s knows no %q; it knows %s", command.Name, c.Args().First(), choices)
		case c.NArg() > 0 && command.ArgsUsage == "":
			return Errorf("%s takes no argument, but was given %q", command.Name, c.Args().First())
		case action == nil:
			return Errorf("%s needs one of %s", command.Name, choices)
		}
		return action(c)
	}
	for _, sub := range command.Subcommands {
		checkArguments(sub)
	}
}

func onUsageError(c *cli.Context, err error, _ bool) error {
	return Errorf("%w (see %s --help)", err, c.Command.HelpName)
}

func names(commands []*cli.Command) string {
	list := make([]string, len(commands))
	for i, c := range commands {
		list[i] = c.Name
	}
	return strings.Join(list, ", ")
}

// Algorithm qualifies the value of --algorithm as "operation=name", so that
// Tuning.Force fails if this operation has no such algorithm.
func Algorithm(op collectives.Operation, name string) string {
	if name == "" || strings.Contains(name, "=") {
		return name
	}
	return string(op) + "=" + name
}
