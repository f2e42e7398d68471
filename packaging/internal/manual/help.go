package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A command is a program, or one of its tools.
type command struct {
	name, summary, usage string
	text                 []string
	// flags has those of a tool's subcommands too.
	flags, subcommands []entry
	tools              []*command
}

// An entry is one row of the help: "--max SIZE, -e SIZE" and what that means.
type entry struct{ section, term, meaning string }

// words returns the flags or commands that a row names.
func (e entry) words() (words []string) {
	for form := range strings.SplitSeq(e.term, ", ") {
		words = append(words, strings.Fields(form)[0])
	}
	return words
}

// describe asks a program for its help, and for that of its tools and their subcommands.
func describe(program string) (*command, error) {
	c, err := readHelp(program)
	if err != nil {
		return nil, err
	}
	c.name = filepath.Base(program)
	for _, listed := range c.subcommands {
		tool, err := readHelp(program, listed.words()[0])
		if err != nil {
			return nil, err
		}
		tool.name, c.tools = listed.words()[0], append(c.tools, tool)
		for _, sub := range tool.subcommands {
			inner, err := readHelp(program, tool.name, sub.words()[0])
			if err != nil {
				return nil, err
			}
			for _, f := range inner.flags {
				if !slices.ContainsFunc(tool.flags, func(known entry) bool { return known.term == f.term }) {
					tool.flags = append(tool.flags, f)
				}
			}
		}
	}
	return c, nil
}

var row = regexp.MustCompile(`^ +(\S.*?)  +(\S.*)$`)

func readHelp(program string, args ...string) (*command, error) {
	help, err := exec.Command(program, append(args, "--help")...).Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s --help: %w", program, strings.Join(args, " "), err)
	}
	c, section := new(command), ""
	for line := range strings.Lines(string(help)) {
		cells, text := row.FindStringSubmatch(strings.TrimRight(line, "\n")), strings.TrimSpace(line)
		switch {
		case strings.HasSuffix(text, ":") && line[0] != ' ':
			section = strings.TrimSuffix(text, ":")
		case section == "COMMANDS" && cells != nil && cells[1] != "help, h":
			c.subcommands = append(c.subcommands, entry{section, cells[1], cells[2]})
		case cells != nil && text[0] == '-':
			c.flags = append(c.flags, entry{section, cells[1], cells[2]})
		case section == "NAME" && text != "":
			_, c.summary, _ = strings.Cut(text, " - ")
		case section == "USAGE" && text != "" || strings.HasPrefix(text, "Usage: "):
			c.usage = strings.TrimPrefix(text, "Usage: ")
		case section == "DESCRIPTION" || section == "":
			c.text = append(c.text, text)
		}
	}
	if c.summary == "" { // gompirun has it as its first sentence
		first, _, _ := strings.Cut(strings.TrimSpace(strings.Join(c.text, " ")), ". ")
		c.summary = strings.ToLower(first)
	}
	if c.usage == "" {
		return nil, fmt.Errorf("the help of %s %s has no usage", program, strings.Join(args, " "))
	}
	return c, nil
}
