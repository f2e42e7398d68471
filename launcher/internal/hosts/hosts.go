// Package hosts owns resource discovery and rank mapping. It reads which hosts a
// job may use, from a list, a hostfile or a scheduler's allocation, and maps ranks
// onto them. It does no I/O but reading such files: it resolves no names and
// starts no process.
package hosts

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// Limits on the input.
const (
	MaxHosts = 1 << 16
	MaxRanks = 1 << 20 // also the limit on any count of slots
	maxName  = 253
)

// Host is a machine that may run ranks. Name and User hold no space or shell
// syntax and do not begin with a dash.
type Host struct {
	// Name is a host name as first spelled, or an IP address without brackets.
	Name string
	// User and Port are for ssh. Their zero values leave the choice to it.
	User string
	Port int
	// Rack is its rack, as GOMPI_RACK takes it, or empty.
	Rack string
	// Slots is how many ranks the host takes before any host is oversubscribed.
	// A host with none gets no ranks.
	Slots int
	// MaxSlots, unless zero, is never exceeded.
	MaxSlots int

	counted bool // Slots was written out rather than implied
}

// Counted reports whether the host's slots were written out, or added up from several entries.
func (h Host) Counted() bool { return h.counted }

// key is equal for two spellings of one name.
func (h Host) key() string {
	if addr, err := netip.ParseAddr(h.Name); err == nil {
		return addr.String()
	}
	return strings.ToLower(strings.TrimSuffix(h.Name, "."))
}

// ParseList reads the value of -H: "[user@]host[:slots]", separated by commas.
// A host without a count has one slot, and the slots of a repeated host add up.
// An IPv6 address needs brackets if a count follows.
func ParseList(text string) ([]Host, error) {
	l, err := parseList(text)
	return l.hosts, err
}

// ParseSequence reads the value of -H, and returns the host of each entry.
func ParseSequence(text string) ([]Host, error) {
	l, err := parseList(text)
	return l.sequence(), err
}

func parseList(text string) (l list, err error) {
	for entry := range strings.SplitSeq(text, ",") {
		entry = strings.TrimSpace(entry)
		if entry == "" {
			continue
		}
		if err := l.parse(entry); err != nil {
			return list{}, fmt.Errorf("host list entry %s: %w", quote(entry), err)
		}
	}
	if len(l.hosts) == 0 {
		return l, errors.New("the host list names no host")
	}
	return l, nil
}

// Select narrows the hosts of a hostfile or an allocation to those that -H
// chose, in its order. What -H states about a host overrides the source, which
// is named in errors.
func Select(available, chosen []Host, source string) ([]Host, error) {
	byKey := make(map[string]Host, len(available))
	for _, h := range available {
		byKey[h.key()] = h
	}
	selected := make([]Host, len(chosen))
	for i, want := range chosen {
		h, ok := byKey[want.key()]
		if !ok {
			return nil, fmt.Errorf("host %s is not in %s", want.Name, source)
		}
		h.User, h.Port, h.Rack = cmp.Or(want.User, h.User), cmp.Or(want.Port, h.Port), cmp.Or(want.Rack, h.Rack)
		if want.counted {
			h.Slots = want.Slots
		}
		selected[i] = h
	}
	return selected, nil
}

// list gathers hosts in order of first mention.
type list struct {
	hosts []Host
	index map[string]int
	added []int // the position in hosts of each entry
}

func (l *list) sequence() []Host {
	sequence := make([]Host, len(l.added))
	for entry, i := range l.added {
		sequence[entry] = l.hosts[i]
	}
	return sequence
}

// find returns the position of h, and adds it if it is new.
func (l *list) find(h Host) (i int, known bool) {
	key := h.key()
	i, known = l.index[key]
	if known {
		return i, true
	}
	if l.index == nil {
		l.index = map[string]int{}
	}
	l.index[key] = len(l.hosts)
	l.hosts = append(l.hosts, h)
	return len(l.hosts) - 1, false
}

func (l *list) add(h Host) error {
	i, known := l.find(h)
	if len(l.hosts) > MaxHosts {
		return fmt.Errorf("more than %d hosts", MaxHosts)
	}
	l.added = append(l.added, i)
	all := &l.hosts[i]
	if known {
		if h.User != "" && all.User != "" && h.User != all.User {
			return fmt.Errorf("%s has the user %s here but %s earlier", h.Name, h.User, all.User)
		}
		if h.Port != 0 && all.Port != 0 && h.Port != all.Port {
			return fmt.Errorf("%s has the port %d here but %d earlier", h.Name, h.Port, all.Port)
		}
		if h.Rack != "" && all.Rack != "" && h.Rack != all.Rack {
			return fmt.Errorf("%s is in the rack %s here but %s earlier", h.Name, quote(h.Rack), quote(all.Rack))
		}
		all.User, all.Port, all.Rack = cmp.Or(all.User, h.User), cmp.Or(all.Port, h.Port), cmp.Or(all.Rack, h.Rack)
		all.Slots += h.Slots
		all.MaxSlots += h.MaxSlots
		all.counted = true
	}
	if all.Slots > MaxRanks {
		return fmt.Errorf("%s has more than %d slots", h.Name, MaxRanks)
	}
	if all.MaxSlots > 0 && all.Slots > all.MaxSlots {
		return fmt.Errorf("%s has %d slots but max_slots=%d", h.Name, all.Slots, all.MaxSlots)
	}
	return nil
}

// parseHost reads "[user@]host[:slots]".
func parseHost(text string) (h Host, err error) {
	// A user name may itself hold an @, as directory accounts do.
	if at := strings.LastIndexByte(text, '@'); at >= 0 {
		h.User, text = text[:at], text[at+1:]
		if !isSafeName(h.User, "@") {
			return h, fmt.Errorf("%s is not a user name", quote(h.User))
		}
	}
	var count string
	switch {
	case strings.HasPrefix(text, "["):
		var rest string
		var closed bool
		h.Name, rest, closed = strings.Cut(text[1:], "]")
		count, h.counted = strings.CutPrefix(rest, ":")
		if !closed || !isIPv6(h.Name) || rest != "" && !h.counted {
			return h, fmt.Errorf("%s is not of the form [IPv6 address]:slots", quote(text))
		}
	case strings.Count(text, ":") > 1:
		h.Name = text
		if !isIPv6(text) {
			return h, fmt.Errorf("%s is not host:slots, an IPv6 address or [IPv6 address]:slots", quote(text))
		}
	default:
		h.Name, count, h.counted = strings.Cut(text, ":")
		if !isSafeName(h.Name, "") {
			return h, fmt.Errorf("%s is not a host name (letters, digits, dots, dashes and underscores)", quote(h.Name))
		}
	}
	h.Slots = 1
	if h.counted {
		h.Slots, err = number("the slot count", count, 0, MaxRanks)
	}
	return h, err
}

func isIPv6(text string) bool {
	addr, err := netip.ParseAddr(text)
	return err == nil && addr.Is6() && (addr.Zone() == "" || isSafeName(addr.Zone(), ""))
}

// isSafeName reports whether a name is safe to hand to ssh and srun.
func isSafeName(name, alsoAllowed string) bool {
	if name == "" || len(name) > maxName || name[0] == '-' || name[0] == '.' {
		return false
	}
	return !strings.ContainsFunc(name, func(r rune) bool {
		alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		return !alphanumeric && !strings.ContainsRune(".-_"+alsoAllowed, r)
	})
}

func number(what, text string, least, most int) (int, error) {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil || int(n) < least || int(n) > most {
		return 0, fmt.Errorf("%s is %s, not a whole number from %d to %d", what, quote(text), least, most)
	}
	return int(n), nil
}

// quote shows input in an error, cut to a readable length.
func quote(text string) string {
	const limit = 60
	if len(text) > limit {
		return strconv.Quote(text[:limit]) + "..."
	}
	return strconv.Quote(text)
}
