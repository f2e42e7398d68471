// Package report is gompi report, which turns the tools' JSON files into one HTML page that needs no
// network. It owns the page's content and look. It measures nothing and judges nothing: findings
// are those of the files.
//
// Go builds the text and tables, and describes the charts, which page.js draws.
package report

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gompi/gompi/cmd/gompi/internal/result"
	"github.com/gompi/gompi/cmd/gompi/internal/usage"
)

// Command returns the tool.
func Command() *cli.Command {
	return &cli.Command{
		Name:        "report",
		Usage:       "turn results and profiles into one HTML page",
		ArgsUsage:   "FILE...",
		Description: "A FILE is the JSON of gompi bench, doctor, info, status or tune, or of gompirun --profile-file or --trace. Several runs of bench are overlaid.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Value: "report.html", Usage: "write the page to `FILE`, or with - to standard output"},
		},
		Action: run,
	}
}

func run(c *cli.Context) error {
	paths, output, err := arguments(c.Args().Slice(), c.String("output"))
	if err != nil {
		return err
	}
	inputs, err := load(paths)
	if err != nil {
		return err
	}
	if err := checkOutput(output); err != nil {
		return err
	}
	p, err := build(inputs)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if err := p.write(&text); err != nil {
		return err
	}
	if output == "-" {
		_, err = text.WriteTo(c.App.Writer)
		return err
	}
	return os.WriteFile(output, text.Bytes(), 0o666)
}

// arguments takes the flag out of what follows the first file, where the parser stops.
func arguments(args []string, output string) (paths []string, _ string, err error) {
	for i := 0; i < len(args); i++ {
		name, value, hasValue := strings.Cut(args[i], "=")
		switch {
		case args[i] == "--":
			paths, i = append(paths, args[i+1:]...), len(args)
		case !strings.HasPrefix(name, "-"):
			paths = append(paths, args[i])
		case !slices.Contains([]string{"o", "output"}, strings.TrimLeft(name, "-")):
			return nil, "", usage.Errorf("report has no flag %s (see gompi report --help)", args[i])
		case hasValue:
			output = value
		case i+1 < len(args):
			i++
			output = args[i]
		default:
			output = ""
		}
	}
	switch {
	case paths == nil:
		err = usage.Errorf("report needs at least one file (see gompi report --help)")
	case output == "":
		err = usage.Errorf("--output needs the name of a file")
	}
	return paths, output, err
}

// checkOutput refuses to replace a result, as "-o *.json" would.
func checkOutput(output string) error {
	existing, err := os.Stat(output)
	if err != nil || !existing.Mode().IsRegular() {
		return nil
	}
	if _, err := result.Load(output); err == nil {
		return usage.Errorf("the page would overwrite the result %s", output)
	}
	return nil
}

// An input is a file, with the name that the page gives it.
type input struct {
	*result.File
	name string
}

// load names each file by its base name, or by its path if another has the same.
func load(paths []string) (inputs []input, err error) {
	uses := map[string]int{}
	for _, path := range paths {
		uses[filepath.Base(path)]++
	}
	for _, path := range paths {
		in := input{name: filepath.Base(path)}
		if uses[in.name] > 1 {
			in.name = path
		}
		if in.File, err = result.Load(path); err != nil {
			return nil, err
		}
		inputs = append(inputs, in)
	}
	return inputs, nil
}

// build makes a section for each file, and one for all runs of bench together.
func build(inputs []input) (*page, error) {
	p := new(page)
	var benches, profiles []input
	for _, in := range inputs {
		var s *section
		var err error
		switch in.Kind {
		case result.KindBench:
			benches = append(benches, in)
			continue
		case result.KindDoctor:
			s = doctorSection(in.Doctor)
		case result.KindProfile:
			s, profiles = profileSection(in.Profile), append(profiles, in)
		case result.KindStatus:
			s, err = statusSection(in.JSON)
		case result.KindTrace:
			s, err = traceSection(in.JSON)
		case result.KindInfo:
			s, err = infoSection(in.JSON)
		case result.KindTuning:
			s, err = tuningSection(in.JSON)
		default:
			err = errors.New("report cannot show it")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: as a result of the kind %q: %w", in.Path, in.Kind, err)
		}
		s.File = in.name
		p.Sections = append(p.Sections, s)
	}
	if len(profiles) > 1 {
		p.Sections = append(p.Sections, profilesSection(profiles))
	}
	if benches != nil {
		p.Sections = append(p.Sections, benchSection(benches))
	}
	return p, nil
}
