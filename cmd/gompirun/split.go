package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// segment is the part of the command line that belongs to one program.
type segment struct {
	// flags are spelled --name or --name=value, by their first names.
	flags   []string
	program []string
}

// split cuts the command line at each ":" and rewrites mpirun's spellings into
// ones that the flag parser takes. Flags for the whole job move to the first
// segment.
func split(args []string, known []cli.Flag) ([]segment, error) {
	segments := []segment{{}}
	for len(args) > 0 {
		current := &segments[len(segments)-1]
		arg := args[0]
		switch {
		case arg == ":":
			if len(current.program) == 0 {
				return nil, errors.New(`no program before ":"`)
			}
			segments, args = append(segments, segment{}), args[1:]
		case arg == "--":
			current.program, args = cutProgram(args[1:])
		case len(arg) < 2 || arg[0] != '-':
			current.program, args = cutProgram(args)
		default:
			flag, text, rest, err := cutFlag(args, known)
			if err != nil {
				return nil, err
			}
			if flag.GetCategory() != perProgram {
				current = &segments[0]
			}
			current.flags, args = append(current.flags, text), rest
		}
	}
	return segments, nil
}

func cutProgram(args []string) (program, rest []string) {
	if end := slices.Index(args, ":"); end >= 0 {
		return args[:end], args[end:]
	}
	return args, nil
}

type describedFlag interface {
	cli.DocGenerationFlag
	GetCategory() string
}

// cutFlag takes one flag and its values off args.
func cutFlag(args []string, known []cli.Flag) (flag describedFlag, text string, rest []string, err error) {
	typed, value, hasValue := strings.Cut(args[0], "=")
	name := strings.TrimPrefix(typed[1:], "-")
	i := slices.IndexFunc(known, func(f cli.Flag) bool { return slices.Contains(f.Names(), name) })
	if i < 0 {
		hint := "see gompirun --help"
		if near := cli.SuggestFlag(known, name, true); near != "" {
			hint = "did you mean " + near + "?"
		}
		return nil, "", nil, fmt.Errorf("unknown flag %s; %s", typed, hint)
	}
	flag, rest = known[i].(describedFlag), args[1:]
	name = flag.Names()[0]
	if flag.TakesValue() && !hasValue {
		if len(rest) == 0 {
			return nil, "", nil, fmt.Errorf("%s needs a value", typed)
		}
		value, rest, hasValue = rest[0], rest[1:], true
	}
	// These take NAME VALUE, or NAME=VALUE.
	if slices.Contains([]string{"env", "genv", "mca"}, name) && !strings.Contains(value, "=") {
		if len(rest) == 0 {
			return nil, "", nil, fmt.Errorf("%s needs a name and a value", typed)
		}
		value, rest = value+"="+rest[0], rest[1:]
	}
	if !hasValue {
		return flag, "--" + name, rest, nil
	}
	return flag, "--" + name + "=" + value, rest, nil
}
