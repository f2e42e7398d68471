package main

import (
	"fmt"
	"slices"
	"strings"
)

// Each shell completes flags after a dash, a subcommand where one belongs, and otherwise files.

func wordsOf(entries []entry) string {
	var words []string
	for _, e := range entries {
		words = append(words, e.words()...)
	}
	return strings.Join(words, " ")
}

// chooseWords returns shell code that sets flags and choices from tool, the first argument, and
// from position, the number of the argument being completed.
func (c *command) chooseWords() string {
	s := fmt.Sprintf("\tflags='%s'\n\t[ \"$position\" = 1 ] && choices='%s'\n", wordsOf(c.flags), wordsOf(c.subcommands))
	for _, tool := range c.tools {
		s += fmt.Sprintf("\t[ \"$tool\" = %s ] && [ \"$position\" -gt 1 ] && flags='%s' && [ \"$position\" = 2 ] && choices='%s'\n", tool.name, wordsOf(tool.flags), wordsOf(tool.subcommands))
	}
	return s
}

func (c *command) bash() string {
	return fmt.Sprintf(`_%[1]s() {
	local tool=${COMP_WORDS[1]} position=$COMP_CWORD word=${COMP_WORDS[COMP_CWORD]} flags choices=
%[2]s	[[ $word == -* ]] && choices=$flags
	COMPREPLY=($(compgen -W "$choices" -- "$word"))
}
complete -o default -F _%[1]s %[1]s
`, c.name, c.chooseWords())
}

func (c *command) zsh() string {
	return fmt.Sprintf(`#compdef %s
	local tool=$words[2] position=$((CURRENT - 1)) flags choices=
%s	[[ $PREFIX == -* ]] && choices=$flags
	compadd -- ${=choices} || _files
`, c.name, c.chooseWords())
}

func (c *command) fish() string {
	var b strings.Builder
	quote := strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace
	offer := func(condition string, entries []entry) {
		for _, e := range entries {
			for _, word := range e.words() {
				how := "-f -a " + word
				if name, long := strings.CutPrefix(word, "--"); long {
					how = "-l " + name
				} else if word[0] == '-' {
					how = "-o " + word[1:]
				}
				fmt.Fprintf(&b, "complete -c %s -n '%s' %s -d '%s'\n", c.name, condition, how, quote(e.meaning))
			}
		}
	}
	if c.tools == nil {
		offer("true", c.flags)
		return b.String()
	}
	offer("__fish_use_subcommand", slices.Concat(c.subcommands, c.flags))
	for _, tool := range c.tools {
		offer("__fish_seen_subcommand_from "+tool.name, tool.flags)
		offer("__fish_seen_subcommand_from "+tool.name+"; and __fish_is_nth_token 2", tool.subcommands)
	}
	return b.String()
}
