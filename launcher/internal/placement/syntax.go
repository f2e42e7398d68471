package placement

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/gompi/gompi/internal/base/locality"
	"github.com/gompi/gompi/launcher/internal/hosts"
)

func (p *Policy) parseMapBy(directive string, qualifiers []string) (err error) {
	name, value, hasValue := strings.Cut(directive, "=")
	switch {
	case hasValue && strings.EqualFold(name, "pe-list"):
		name, err = "", p.parseCPUs(cmp.Or(value, " "))
	case hasValue:
		name, qualifiers = "", append(qualifiers, directive)
	case name != "":
		name, err = keyword(name, "slot node "+objectNames+" ppr seq rankfile")
	}
	if err != nil {
		return err
	}
	p.mapped = name != "" && name != "rankfile"
	switch name {
	case "", "slot", "rankfile":
	case "node":
		p.hosts.ByNode = true
	case "seq":
		p.Sequential = true
	case "ppr":
		qualifiers, err = p.parsePerObject(qualifiers)
	default:
		p.level = objects[name]
		p.stride, qualifiers, err = p.cutCount(qualifiers)
		p.stride = max(p.stride, 1)
	}
	for _, q := range separate(qualifiers) {
		err = cmp.Or(err, p.parseMapQualifier(name, q))
	}
	if err == nil && name == "rankfile" && p.rankfile == "" {
		return errors.New("the file is missing, as in rankfile:FILE=path")
	}
	return err
}

// parsePerObject reads the N:OBJECT after ppr, and returns the other qualifiers.
func (p *Policy) parsePerObject(fields []string) ([]string, error) {
	if len(fields) < 2 {
		return nil, errors.New("ppr needs a count and an object, as in ppr:2:package")
	}
	n, errCount := count("N in ppr:N", fields[0])
	object, errObject := keyword(fields[1], "node "+objectNames)
	if p.level = objects[object]; p.level == locality.Host {
		p.hosts.PerNode = n
	} else {
		p.perDomain = n
	}
	return fields[2:], cmp.Or(errCount, errObject)
}

func (p *Policy) parseMapQualifier(directive, qualifier string) error {
	key, value, hasValue := strings.Cut(qualifier, "=")
	if strings.EqualFold(key, "pe-list") {
		return errors.New("give the list of CPUs as --cpu-set LIST")
	}
	key, err := keyword(key, "pe file span nolocal hwtcpus corecpus ordered oversubscribe nooversubscribe inherit noinherit")
	switch {
	case err != nil:
		return err
	case hasValue != (key == "pe" || key == "file") || hasValue && value == "":
		return errors.New("PE and FILE take a value, as in PE=4, and no other qualifier does")
	}
	switch key {
	case "pe":
		width, err := count("PE", value)
		if err == nil && p.width > 0 && width != p.width {
			return errors.New("PE is given twice")
		}
		p.width = width
		return err
	case "file":
		if directive == "seq" {
			p.SequenceFile = value
		} else if directive == "rankfile" && p.rankfile == "" {
			p.rankfile = value
		} else {
			return errors.New("FILE goes once with seq or rankfile")
		}
	case "span":
		p.hosts.Span = true
	case "nolocal":
		p.NoLocal = true
	case "hwtcpus":
		p.unit = locality.Thread
	case "corecpus":
		p.unit = locality.Core
	case "ordered":
		p.ordered = true
	case "oversubscribe", "nooversubscribe":
		p.hosts.WithinSlots = key == "nooversubscribe"
	}
	return nil
}

func (p *Policy) parseBindTo(directive string, qualifiers []string) error {
	b := &p.binding
	name, err := keyword(directive, "none "+objectNames+" cpu-list rr user")
	if err != nil {
		return err
	}
	b.given = true
	switch name {
	case "none":
	case "rr":
		b.byNumber, qualifiers, err = p.cutCount(qualifiers)
		b.byNumber = max(b.byNumber, 1)
	case "user":
		return b.parseUser(strings.Join(qualifiers, ":"))
	case "cpu-list":
		b.given = false // the list is the binding
		if p.cpus == nil {
			return errors.New("add --cpu-set LIST")
		}
	default:
		b.level = objects[name]
		var n int
		n, qualifiers, err = p.cutCount(qualifiers)
		if n > 0 && p.width > 0 {
			return errors.New("a count cannot go with PE")
		} else if n > 0 {
			p.width, p.unit, b.overload = n, b.level, true
		}
	}
	for _, q := range separate(qualifiers) {
		q, errWord := keyword(q, "overload-allowed no-overload if-supported ordered")
		err = cmp.Or(err, errWord)
		b.overload = b.overload || q == "overload-allowed"
		b.noOverload = b.noOverload || q == "no-overload"
		b.optional = b.optional || q == "if-supported"
		p.ordered = p.ordered || q == "ordered"
	}
	return err
}

// parseUser reads Hydra's "0+2,1+3": the CPUs of each rank of a host in turn.
func (b *binding) parseUser(text string) error {
	for entry := range strings.SplitSeq(text, ",") {
		cpus, err := locality.ParseList(strings.ReplaceAll(entry, "+", ","))
		if err != nil {
			return fmt.Errorf("%.40q is not the CPUs of a rank, as in user:0+2,1+3", entry)
		}
		b.user = append(b.user, locality.NewCPUSet(cpus...))
	}
	return nil
}

// parseRankBy takes Open MPI 5's values, and the objects of Open MPI 4.
func (p *Policy) parseRankBy(directive string, qualifiers []string) error {
	name, err := keyword(directive, "slot node fill span "+objectNames)
	if err != nil {
		return err
	}
	p.hosts.Numbering, p.ranking.order = hosts.InBlocks, asMapped
	switch name {
	case "slot":
	case "node":
		p.hosts.Numbering = hosts.HostByHost
	case "fill":
		p.ranking.order = fill
	case "span":
		p.hosts.Numbering, p.ranking.order = hosts.ObjectByObject, cycle
	default:
		p.ranking = ranking{cycle, objects[name]}
	}
	for _, q := range separate(qualifiers) {
		switch q, err := keyword(q, "fill span"); {
		case err != nil:
			return err
		case q == "fill":
			p.ranking.order = fill
		case name != "node":
			p.hosts.Numbering = hosts.ObjectByObject
		}
	}
	return nil
}
