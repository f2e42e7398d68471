package main

import (
	"errors"
	"fmt"
	"regexp"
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

// value returns that of the last of the segment's flags with this name.
func (s *segment) value(name string) (value string, given bool) {
	for _, flag := range s.flags {
		if text, found := strings.CutPrefix(flag, "--"+name+"="); found {
			value, given = text, true
		}
	}
	return value, given
}

// split cuts the command line at each ":" and rewrites mpirun's spellings into
// ones that the flag parser takes.
func (c *command) split(args []string, known []cli.Flag) ([]segment, error) {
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
		case strings.HasPrefix(arg, "–") || strings.HasPrefix(arg, "—"):
			return nil, fmt.Errorf("%s begins with a typographic dash; type it again with -", arg)
		case len(arg) < 2 || arg[0] != '-':
			current.program, args = cutProgram(args)
		case lookUp(arg, known) == nil:
			rewritten, warning, err := translate(args, known)
			if err != nil {
				return nil, err
			}
			if args = rewritten; warning != "" {
				c.warnings = append(c.warnings, warning)
			}
		default:
			text, rest, err := cutFlag(args, known)
			if err != nil {
				return nil, err
			}
			current.flags, args = append(current.flags, text), rest
		}
	}
	return segments, nil
}

// gatherJobFlags moves the flags for the whole job to the first segment. Hostfiles that differ stay with
// their programs.
func gatherJobFlags(segments []segment, known []cli.Flag) error {
	differing := map[string]bool{}
	for _, flag := range known {
		name := flag.Names()[0]
		var values []string
		for _, s := range segments {
			if value, given := s.value(name); given && !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
		differing[name] = len(values) > 1
		if differing[name] && name != "hostfile" && flag.(describedFlag).GetCategory() == placement {
			return fmt.Errorf("--%s applies to the whole job, and is given as both %s and %s; give each program -H HOST:SLOTS, or use --rankfile", name, values[0], values[1])
		}
	}
	for i := 1; i < len(segments); i++ {
		segments[i].flags = slices.DeleteFunc(segments[i].flags, func(text string) bool {
			flag := lookUp(text, known)
			stays := flag.GetCategory() == perProgram || flag.Names()[0] == "hostfile" && differing["hostfile"]
			if !stays {
				segments[0].flags = append(segments[0].flags, text)
			}
			return !stays
		})
	}
	return nil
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

// lookUp returns the flag that an argument is, or nil.
func lookUp(arg string, known []cli.Flag) describedFlag {
	typed, _, _ := strings.Cut(arg, "=")
	name := strings.TrimPrefix(strings.TrimPrefix(typed, "-"), "-")
	i := slices.IndexFunc(known, func(f cli.Flag) bool { return slices.Contains(f.Names(), name) })
	if i < 0 || name == typed {
		return nil
	}
	return known[i].(describedFlag)
}

// rankList matches what follows Intel MPI's -s.
var rankList = regexp.MustCompile(`^(all|[0-9][0-9,-]*)$`)

// cutFlag takes one known flag and its values off args.
func cutFlag(args []string, known []cli.Flag) (text string, rest []string, err error) {
	typed, value, hasValue := strings.Cut(args[0], "=")
	flag, rest := lookUp(typed, known), args[1:]
	name := flag.Names()[0]
	if typed == "-s" && len(rest) > 0 && rankList.MatchString(rest[0]) {
		return "", nil, fmt.Errorf("-s %s is a flag of %s; here -s is --preload-binary, and --stdin RANK gives one rank the input", rest[0], intel)
	}
	if flag.TakesValue() && !hasValue {
		// Other launchers' -trace and -debug take none, and an unset shell variable leaves none.
		if len(rest) == 0 || flag.GetCategory() != building && lookUp(rest[0], known) != nil {
			return "", nil, fmt.Errorf("%s needs a value", typed)
		}
		value, rest, hasValue = rest[0], rest[1:], true
	}
	// These take NAME VALUE, or NAME=VALUE.
	if slices.Contains([]string{"env", "genv", "mca"}, name) && !strings.Contains(value, "=") {
		if len(rest) == 0 {
			return "", nil, fmt.Errorf("%s needs a name and a value", typed)
		}
		value, rest = value+"="+rest[0], rest[1:]
	}
	if !hasValue {
		return "--" + name, rest, nil
	}
	return "--" + name + "=" + value, rest, nil
}
