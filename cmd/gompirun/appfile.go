package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gompi/gompi/internal/launcher/textfile"
)

// readAppFile returns the segments of a job whose programs are in a file: first that of the command line,
// which has no program, and then the file's.
func (c *command) readAppFile(path string, line []segment, known []cli.Flag) ([]segment, error) {
	if len(line) > 1 || len(line[0].program) > 0 {
		return nil, fmt.Errorf("the programs are in %s, so none can be on the command line", path)
	}
	text, err := textfile.Read(path, "file of programs")
	if err != nil {
		return nil, err
	}
	segments := line
	var pending string
	for i, row := range strings.Split(text+"\n", "\n") {
		if start, continued := strings.CutSuffix(strings.TrimSpace(row), `\`); continued && !isComment(start) {
			pending += start + " "
			continue
		}
		parts, err := c.splitRow(pending+row, known)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		pending = ""
		for _, s := range parts {
			if len(s.program) > 0 {
				segments = append(segments, s)
			} else if _, counted := s.value("np"); counted || len(segments) > 1 && len(s.flags) > 0 {
				return nil, fmt.Errorf("%s:%d: no program to run", path, i+1)
			} else {
				segments[0].flags = append(segments[0].flags, s.flags...) // flags before all programs are the job's
			}
		}
	}
	if len(segments) == 1 {
		return nil, fmt.Errorf("%s names no program", path)
	}
	defaults := slices.DeleteFunc(slices.Clone(segments[0].flags), func(flag string) bool {
		return !slices.Contains([]string{"wdir", "env", "envlist", "envall"}, lookUp(flag, known).Names()[0])
	})
	for i := 1; i < len(segments); i++ {
		segments[i].flags = slices.Concat(defaults, segments[i].flags)
	}
	return segments, nil
}

func isComment(row string) bool {
	row = strings.TrimSpace(row)
	return strings.HasPrefix(row, "#") || strings.HasPrefix(row, "//")
}

// splitRow reads one line of the file. A # begins a comment unless it is in quotes or inside a word.
func (c *command) splitRow(row string, known []cli.Flag) ([]segment, error) {
	if isComment(row) {
		return nil, nil
	}
	words, err := splitWords(row)
	for i := 1; i < len(row); i++ {
		if row[i] != '#' || row[i-1] != ' ' && row[i-1] != '\t' {
			continue
		}
		if before, unclosed := splitWords(row[:i]); unclosed == nil {
			words, err = before, nil
			break
		}
	}
	if err != nil {
		return nil, err
	}
	if len(words) > 0 && words[0] == ":" {
		words = words[1:]
	}
	parts, err := c.split(words, known)
	for _, s := range parts {
		if _, nested := s.value("app"); nested {
			return nil, errors.New("a file of programs cannot name another")
		}
	}
	return parts, err
}
