package usage

import (
	"flag"
	"io"

	"github.com/urfave/cli/v2"
)

// Arguments returns a command's arguments, and applies the flags that stand between
// or after them. Package cli stops reading flags at the first argument.
func Arguments(c *cli.Context) (arguments []string, err error) {
	set := flag.NewFlagSet(c.Command.Name, flag.ContinueOnError)
	set.SetOutput(io.Discard)
	for _, f := range c.Command.Flags {
		apply := func(value string) error { return c.Set(f.Names()[0], value) }
		for _, name := range f.Names() {
			if _, isSwitch := f.(*cli.BoolFlag); isSwitch {
				set.BoolFunc(name, "", apply)
			} else {
				set.Func(name, "", apply)
			}
		}
	}
	for rest := c.Args().Slice(); len(rest) > 0; rest = set.Args() {
		arguments = append(arguments, rest[0])
		if err := set.Parse(rest[1:]); err != nil {
			return nil, onUsageError(c, err, false)
		}
	}
	return arguments, nil
}
