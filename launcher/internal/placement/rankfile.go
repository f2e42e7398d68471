package placement

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/gompi/gompi/internal/base/locality"
	"github.com/gompi/gompi/internal/launcher/textfile"
	"github.com/gompi/gompi/launcher/internal/hosts"
)

// A pin is one line of a rankfile.
type pin struct {
	line int
	host hosts.Host
	// relative is the X of "+nX", or -1 if the host is named.
	relative int
	slots    []slot
}

// A slot is some units, in logical numbers. They count within each of the packages or, if there are
// none, within the host. No units means all of them.
type slot struct{ packages, units []int }

var (
	rankLine     = regexp.MustCompile(`(?i)^rank ?(\d+) ?= ?(\S+) slots? ?= ?(.+)$`)
	relativeHost = regexp.MustCompile(`(?i)^\+n(\d{1,9})$`)
)

// readRankfile reads lines such as "rank 0=node1 slot=1:0-2", in any order, and returns them by rank.
func readRankfile(path string) ([]pin, error) {
	text, err := textfile.Read(path, "rankfile")
	if err != nil {
		return nil, err
	}
	byRank := map[int]pin{}
	for number, line := range textfile.Lines(text) {
		rank, p, err := parsePin(line)
		if earlier, repeated := byRank[rank]; err == nil && repeated {
			err = fmt.Errorf("rank %d is on line %d already", rank, earlier.line)
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, number, err)
		}
		p.line = number
		byRank[rank] = p
	}
	pins := make([]pin, max(1, len(byRank)))
	for rank := range pins {
		var found bool
		if pins[rank], found = byRank[rank]; !found {
			return nil, fmt.Errorf("%s: the rankfile has no line for rank %d", path, rank)
		}
	}
	return pins, nil
}

func parsePin(line string) (rank int, p pin, err error) {
	match := rankLine.FindStringSubmatch(strings.Join(strings.Fields(line), " "))
	if match == nil {
		return 0, p, fmt.Errorf("%.60q is not of the form rank N=HOST slot=CORES", line)
	}
	if rank, err = strconv.Atoi(match[1]); err != nil {
		return 0, p, fmt.Errorf("rank %.40s is too large", match[1])
	}
	p.relative = -1
	if relative := relativeHost.FindStringSubmatch(match[2]); relative != nil {
		p.relative, _ = strconv.Atoi(relative[1]) // it is a few digits
	} else {
		listed, err := hosts.ParseList(match[2])
		if err != nil {
			return 0, p, err
		} else if len(listed) > 1 {
			return 0, p, errors.New("a rank has one host")
		}
		p.host = listed[0]
	}
	p.slots, err = parseSlots(match[3])
	return rank, p, err
}

// parseSlots reads "0-2,5", "1:0-2,4", "0:*" or "0:0;1:0". A package applies up to the next, or to a semicolon.
func parseSlots(text string) (slots []slot, err error) {
	malformed := fmt.Errorf("%.60q is not a list of cores, such as 0-2,5, or of a package's cores, such as 1:0-2 or 1:*", text)
	for part := range strings.SplitSeq(text, ";") {
		var s slot
		for item := range strings.SplitSeq(part, ",") {
			if packages, units, hasPackage := strings.Cut(item, ":"); hasPackage {
				if s.packages, err = locality.ParseList(packages); err != nil {
					return nil, malformed
				}
				item = units
			}
			if s.units, err = locality.ParseList(item); err != nil && strings.TrimSpace(item) != "*" {
				return nil, malformed
			}
			slots = append(slots, s)
		}
	}
	return slots, nil
}

// resolve returns the CPUs that a pin means on its host.
func (p *pin) resolve(t *locality.Topology, unit locality.Level) (locality.CPUSet, error) {
	var all []locality.CPUSet
	for _, s := range p.slots {
		scopes, err := choose(t.Objects[locality.Package], s.packages, locality.Package)
		if err != nil {
			return nil, err
		}
		if len(scopes) == 0 {
			scopes = t.Objects[locality.Host]
		}
		for _, scope := range scopes {
			units, err := choose(t.Within(scope).Objects[unit], s.units, unit)
			if err != nil {
				return nil, err
			}
			if len(units) == 0 {
				units = append(units, scope)
			}
			all = append(all, units...)
		}
	}
	return union(all), nil
}

// pinnedHosts returns each rank's host. If the job was given hosts, the rankfile's must be among them.
func (p *Policy) pinnedHosts(r Resources) ([]hosts.Host, error) {
	sequence := make([]hosts.Host, len(p.pins))
	for rank, each := range p.pins {
		switch {
		case each.relative >= len(r.Hosts):
			return nil, fmt.Errorf("%s:%d: there is no host +n%d: the job has %d, numbered from 0", p.rankfile, each.line, each.relative, len(r.Hosts))
		case each.relative >= 0:
			sequence[rank] = r.Hosts[each.relative]
		default:
			sequence[rank] = each.host
		}
	}
	if r.Slots == FromCPUs {
		return sequence, nil
	}
	sequence, err := hosts.Select(r.Hosts, sequence, "the hosts of the job")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.rankfile, err)
	}
	return sequence, nil
}
