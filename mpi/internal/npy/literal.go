package npy

import (
	"fmt"
	"strconv"
	"strings"
)

// A literal is a value in the part of Python's syntax that headers use.
type literal struct {
	kind   literalKind
	text   string
	number int       // 1 for True
	items  []literal // of a dictionary, its keys and values in turn
}

type literalKind uint8

const (
	str literalKind = iota + 1
	integer
	boolean
	sequence // a tuple or a list
	dictionary
)

// maxNesting bounds the recursion on a header.
const maxNesting = 128

type parser struct{ rest string }

func parseLiteral(text string) (literal, error) {
	p := &parser{text}
	l, err := p.value(0)
	if p.skipSpace(); err == nil && p.rest != "" {
		err = p.unexpected()
	}
	return l, err
}

func (p *parser) skipSpace() { p.rest = strings.TrimLeft(p.rest, " \t\r\n") }

// take skips a token if it comes next.
func (p *parser) take(token string) (found bool) {
	p.skipSpace()
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

func (p *parser) unexpected() error {
	if p.rest == "" {
		return fmt.Errorf("it ends too soon")
	}
	return fmt.Errorf("%.20q is not expected", p.rest)
}

func (p *parser) value(depth int) (literal, error) {
	switch {
	case depth > maxNesting:
		return literal{}, fmt.Errorf("it is nested more than %d levels deep", maxNesting)
	case p.take("{"):
		return p.items(dictionary, "}", depth)
	case p.take("("):
		return p.items(sequence, ")", depth)
	case p.take("["):
		return p.items(sequence, "]", depth)
	case p.take("True"):
		return literal{kind: boolean, number: 1}, nil
	case p.take("False"):
		return literal{kind: boolean}, nil
	case p.take("'"), p.take("u'"):
		return p.string('\'')
	case p.take(`"`), p.take(`u"`):
		return p.string('"')
	}
	rest := strings.TrimLeft(p.rest, "-0123456789")
	n, err := strconv.Atoi(p.rest[:len(p.rest)-len(rest)])
	if err != nil {
		return literal{}, p.unexpected()
	}
	p.rest = strings.TrimPrefix(rest, "L") // as Python 2 wrote its long integers
	return literal{kind: integer, number: n}, nil
}

func (p *parser) items(kind literalKind, closing string, depth int) (literal, error) {
	l := literal{kind: kind}
	for !p.take(closing) {
		item, err := p.value(depth + 1)
		if err == nil && kind == dictionary {
			if !p.take(":") {
				return l, p.unexpected()
			}
			l.items = append(l.items, item)
			item, err = p.value(depth + 1)
		}
		if err != nil {
			return l, err
		}
		l.items = append(l.items, item)
		if !p.take(",") && !strings.HasPrefix(p.rest, closing) {
			return l, p.unexpected()
		}
	}
	return l, nil
}

// string reads what follows an opening quote. The escapes that Python's repr writes are Go's too.
func (p *parser) string(quote byte) (literal, error) {
	var text []rune
	for p.rest == "" || p.rest[0] != quote {
		r, _, rest, err := strconv.UnquoteChar(p.rest, quote)
		if err != nil {
			return literal{}, p.unexpected()
		}
		text, p.rest = append(text, r), rest
	}
	p.rest = p.rest[1:]
	return literal{kind: str, text: string(text)}, nil
}

// quote returns text as a Python literal.
func quote(text string) string {
	quoted := strconv.Quote(text)
	if strings.ContainsAny(text, `'"`) {
		return quoted
	}
	return "'" + quoted[1:len(quoted)-1] + "'"
}
