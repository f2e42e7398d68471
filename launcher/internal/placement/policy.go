// Package placement gives the placement flags of Open MPI and Hydra their meaning. It owns their
// syntax, rankfiles, and the choice of each rank's CPUs from its host's topology. It leaves sharing
// ranks out among hosts to package hosts, and it binds nothing itself.
package placement

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gompi/gompi/internal/base/locality"
	"github.com/gompi/gompi/launcher/internal/hosts"
)

// Request holds the values of the flags. The zero value fills each host's slots and binds nothing.
type Request struct {
	MapBy, RankBy, BindTo, CPUSet, Rankfile string
	// PerNode is the value of -N or, with Wrap, of -ppn.
	PerNode int
	Wrap    bool
}

// Policy is a Request that has been understood.
type Policy struct {
	// NoLocal asks the caller to leave its own host out.
	NoLocal bool
	// Sequential asks the caller for a host for each rank: the entries of SequenceFile, or else of the job's hosts.
	Sequential   bool
	SequenceFile string

	hosts hosts.Policy

	// Each rank is mapped to a domain, which is a run of stride objects of a level, and there takes
	// width units. A unit is a core, unless hardware threads are asked for or Hydra's syntax counts
	// larger objects.
	level, unit   locality.Level
	stride, width int
	mapped        bool // the request names the domain
	perDomain     int  // N in ppr:N:OBJECT
	hydra         bool // the request has a spelling that only Hydra knows
	cpus          []int
	ordered       bool // ranks take cpus in that order

	ranking ranking
	binding binding

	rankfile string
	pins     []pin // by rank
}

// ranking says how a host's ranks are numbered once they are mapped.
type ranking struct {
	order order
	// level has the objects that order goes by. Host stands for the domains.
	level locality.Level
}

type order uint8

const (
	asMapped order = iota
	fill           // all the ranks of one object, then the next
	cycle          // one rank of each object in turn
)

// binding says what a mapped rank is bound to.
type binding struct {
	level    locality.Level // Host means not at all
	given    bool
	optional bool // a host that cannot bind is no error
	// Without either of these, only ranks that ask for several units are refused for want of them.
	overload, noOverload bool
	user                 []locality.CPUSet // Hydra's user:, in the kernel's numbers
	byNumber             int               // n in rr:n, which counts in the kernel's numbers too
}

// Parse checks a request, and reads its rankfile.
func Parse(r Request) (*Policy, error) {
	p := &Policy{level: locality.Host, unit: locality.Core, stride: 1, rankfile: r.Rankfile, hydra: r.Wrap}
	p.binding.level, p.ranking.level = locality.Host, locality.Host
	err := cmp.Or(p.parseCPUs(r.CPUSet), within("--map-by", r.MapBy, p.parseMapBy), within("--bind-to", r.BindTo, p.parseBindTo))
	if err != nil {
		return nil, err
	}
	if r.PerNode > 0 {
		if p.hosts.PerNode > 0 && p.hosts.PerNode != r.PerNode {
			return nil, fmt.Errorf("%s contradicts %d ranks per node", r.MapBy, r.PerNode)
		}
		p.hosts.PerNode, p.hosts.Wrap = r.PerNode, r.Wrap
	}
	if err := p.checkConflicts(r); err != nil {
		return nil, err
	}
	p.applyDefaults()
	if err := within("--rank-by", r.RankBy, p.parseRankBy); err != nil {
		return nil, err
	}
	if p.rankfile != "" {
		p.pins, err = readRankfile(p.rankfile)
	}
	return p, err
}

// within parses the colon-separated fields of a flag's value, if it has one, and names both in an error.
func within(flag, value string, parse func(directive string, qualifiers []string) error) error {
	if value == "" {
		return nil
	}
	fields := strings.Split(value, ":")
	if err := parse(fields[0], fields[1:]); err != nil {
		return fmt.Errorf("%s %.80q: %w", flag, value, err)
	}
	return nil
}

func (p *Policy) checkConflicts(r Request) error {
	listed := p.Sequential || p.rankfile != ""
	switch {
	case p.rankfile != "" && (p.mapped || p.Sequential || p.width > 0 || p.cpus != nil || p.hosts.ByNode):
		return errors.New("a rankfile gives each rank's host and cores, so it goes with no other --map-by, PE or --cpu-set")
	case listed && (p.hosts.PerNode > 0 || p.NoLocal || r.RankBy != "" && !strings.EqualFold(r.RankBy, "slot")):
		return errors.New("a rankfile or --map-by seq gives each rank's host, so it goes with no -N, -ppn, -nolocal or --rank-by")
	case p.hosts.Span && (p.level == locality.Host || p.perDomain > 0):
		return errors.New("SPAN needs an object to map by, as in --map-by package:SPAN")
	case p.ordered && p.cpus == nil:
		return errors.New("ORDERED and cpu-list need a list: add --cpu-set LIST")
	case (p.binding.user != nil || p.binding.byNumber > 0) && (p.level != locality.Host || p.width > 0 || p.rankfile != ""):
		return fmt.Errorf("--bind-to %s gives each rank's CPUs, so it goes with no mapping to cores or other objects", r.BindTo)
	}
	return nil
}

// applyDefaults fills in what one flag implies for another, as Open MPI 5 does. But where nothing
// speaks of the hardware, ranks stay unbound.
func (p *Policy) applyDefaults() {
	b := &p.binding
	if p.level == locality.Thread || b.level == locality.Thread {
		p.unit = locality.Thread
	}
	switch {
	case b.given:
	case p.width > 0 || p.ordered:
		b.level = p.unit
	case p.stride > 1:
		b.level, p.unit, p.width = p.level, p.level, p.stride
	default:
		b.level = p.level
	}
	switch {
	case p.width > 1 && p.level == p.unit && p.perDomain == 0 && !p.hydra:
		p.level = locality.Host // core:PE=n, which Open MPI 4 reads as consecutive cores
	case !p.mapped && p.width == 0 && (p.hosts.PerNode == 0 || p.hosts.Wrap):
		p.level = b.level
	}
	switch {
	case p.hosts.Span:
		p.ranking.order = cycle
	case p.level > locality.Core && !p.hydra:
		p.ranking.order = fill
	}
}

func (p *Policy) parseCPUs(list string) (err error) {
	switch {
	case list == "":
	case p.cpus != nil:
		return errors.New("the list of CPUs is given twice")
	default:
		if p.cpus, err = locality.ParseList(strings.Trim(list, "[]")); err != nil {
			return fmt.Errorf("the list of CPUs: %w", err)
		}
	}
	return nil
}

// objects are the names of the levels.
var objects = map[string]locality.Level{
	"hwthread": locality.Thread, "thread": locality.Thread, "core": locality.Core,
	"l1cache": locality.L1Cache, "l2cache": locality.L2Cache, "l3cache": locality.L3Cache,
	"numa": locality.NUMA, "package": locality.Package, "socket": locality.Package,
	"node": locality.Host, "board": locality.Host, "machine": locality.Host,
}

const objectNames = "hwthread core l1cache l2cache l3cache numa package socket"

// keyword returns the one of the space-separated choices that word is or begins, in any letter case.
// An object's other names pass too, if objects are among the choices.
func keyword(word, choices string) (string, error) {
	word = strings.ToLower(word)
	all := strings.Fields(choices)
	if _, isObject := objects[word]; slices.Contains(all, word) || isObject && slices.Contains(all, "core") {
		return word, nil
	}
	begun := slices.DeleteFunc(slices.Clone(all), func(choice string) bool { return !strings.HasPrefix(choice, word) })
	if len(begun) == 1 {
		return begun[0], nil
	}
	for _, device := range []string{"gpu", "ib", "eth", "en", "hfi", "hsn", "pci", "dist"} {
		if strings.TrimRight(word, "0123456789") == device {
			return "", errors.New("ranks cannot be placed by devices; use numa, and each rank takes the GPU and interface nearest it")
		}
	}
	return "", fmt.Errorf("%.40q is not one of %s", word, strings.Join(all, ", "))
}

func count(what, text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil || n < 1 || n > hosts.MaxRanks {
		return 0, fmt.Errorf("%s is %.40q, not a whole number from 1 to %d", what, text, hosts.MaxRanks)
	}
	return int(n), nil
}

// cutCount takes the n of Hydra's OBJECT:n off the qualifiers. It returns 0 if there is none.
func (p *Policy) cutCount(qualifiers []string) (n int, rest []string, err error) {
	if len(qualifiers) == 0 || qualifiers[0] == "" || qualifiers[0][0] < '0' || qualifiers[0][0] > '9' {
		return 0, qualifiers, nil
	}
	p.hydra = true
	n, err = count("the count", qualifiers[0])
	return n, qualifiers[1:], err
}

// separate also splits qualifiers at commas, as Open MPI 4 writes them, and drops empty ones.
func separate(qualifiers []string) (each []string) {
	for _, q := range qualifiers {
		if strings.HasPrefix(strings.ToLower(q), "file=") {
			each = append(each, q)
		} else {
			each = append(each, strings.FieldsFunc(q, func(r rune) bool { return r == ',' })...)
		}
	}
	return each
}

// WithinSlots reports whether more ranks than slots are an error.
func (p *Policy) WithinSlots() bool { return p.hosts.WithinSlots }
