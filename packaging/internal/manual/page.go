package main

import (
	"fmt"
	"strings"

	"github.com/gompi/gompi/internal/base/setting"
)

// roff returns text as a line that troff takes literally.
func roff(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "^", `\(ha`).Replace(text)
}

// page returns the command's manual page.
func (c *command) page() string {
	var b strings.Builder
	fmt.Fprintf(&b, ".TH %s 1 \"\" gompi\n.nh\n.ad l\n.SH NAME\n%s \\- %s\n.SH SYNOPSIS\n", strings.ToUpper(c.name), c.name, c.summary)
	c.writeBody(&b)
	for _, tool := range c.tools {
		fmt.Fprintf(&b, ".SH %s %s\n%s\n.PP\n", c.name, tool.name, roff(tool.summary))
		tool.writeBody(&b)
	}
	b.WriteString(".SH ENVIRONMENT\n")
	for _, v := range setting.Variables() {
		if v.Default != "" {
			v.Meaning += " (default " + v.Default + ")"
		}
		writeEntry(&b, entry{term: v.Name, meaning: v.Meaning})
	}
	b.WriteString(".SH SEE ALSO\nThe manual, in share/doc/gompi of the installation.\n")
	return b.String()
}

func (c *command) writeBody(b *strings.Builder) {
	fmt.Fprintf(b, ".B\n%s\n.PP\n", roff(c.usage))
	for _, line := range strings.Split(strings.TrimSpace(strings.Join(c.text, "\n")), "\n") {
		if line == "" {
			b.WriteString(".PP\n")
		} else {
			b.WriteString(roff(line) + "\n")
		}
	}
	for _, list := range [][]entry{c.subcommands, c.flags} {
		var terms []string // of the rows before that mean the same
		for i, e := range list {
			if i == 0 || e.section != list[i-1].section {
				fmt.Fprintf(b, ".SS %s\n", roff(e.section[:1]+strings.ToLower(e.section[1:])))
			}
			if i+1 < len(list) && list[i+1].meaning == e.meaning {
				terms = append(terms, e.term)
				continue
			}
			writeEntry(b, entry{term: strings.Join(append(terms, e.term), ", "), meaning: e.meaning})
			terms = nil
		}
	}
}

func writeEntry(b *strings.Builder, e entry) {
	fmt.Fprintf(b, ".TP\n.B\n%s\n%s\n", roff(e.term), roff(e.meaning))
}
