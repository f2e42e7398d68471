package diag

import (
	"fmt"
	"strconv"
	"strings"
)

// RankList writes ascending ranks as "0-3,8", or a regular run as "0,2,...,254".
func RankList(ranks []int) string { return strings.Join(runs(ranks), ",") }

func runs(ranks []int) (parts []string) {
	for len(ranks) > 0 {
		n := 1
		for n < len(ranks) && ranks[n] == ranks[0]+n*(ranks[1]-ranks[0]) {
			n++
		}
		switch {
		case n > 1 && ranks[1] == ranks[0]+1:
			parts = append(parts, fmt.Sprintf("%d-%d", ranks[0], ranks[n-1]))
		case n > 4:
			parts = append(parts, fmt.Sprintf("%d,%d,...,%d", ranks[0], ranks[1], ranks[n-1]))
		default:
			parts, n = append(parts, strconv.Itoa(ranks[0])), 1
		}
		ranks = ranks[n:]
	}
	return parts
}

// NameRanks writes "rank 3" or "ranks 0-3,8", and keeps it short.
func NameRanks(ranks []int) string {
	const most = 6
	switch parts := runs(ranks); {
	case len(ranks) == 1:
		return "rank " + parts[0]
	case len(parts) > most:
		return fmt.Sprintf("%d ranks (%s,...)", len(ranks), strings.Join(parts[:most], ","))
	}
	return "ranks " + RankList(ranks)
}

// verbFor picks the form of a verb that goes with the subject.
func verbFor(ranks []int, one, many string) string {
	if len(ranks) == 1 {
		return one
	}
	return many
}

// Size writes a number of bytes.
func Size(n uint64) string {
	if n < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	value, unit := float64(n)/1024, 0
	for ; value >= 1024; unit++ {
		value /= 1024
	}
	return fmt.Sprintf("%s %ciB", strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0"), "KMGTPE"[unit])
}

func rankName(rank int) string {
	if rank == Any {
		return "any rank"
	}
	if rank == OtherJob {
		return "a rank of another job"
	}
	return "rank " + strconv.Itoa(rank)
}

func tagName(tag int) string {
	if tag == Any {
		return "any tag"
	}
	return "tag " + strconv.Itoa(tag)
}

// String describes the operation, without its call.
func (o *Op) String() string { return o.describe(rankName(o.Peer)) }

func (o *Op) describe(peer string) string {
	if o.Kind == Collective && o.Stream != 0 {
		return fmt.Sprintf("(run %d of persistent collective %d on %s)", o.Nth, o.Stream, o.Comm.Name)
	}
	if !o.Internal {
		peer += ", " + tagName(o.Tag) + ","
	}
	switch o.Kind {
	case Send:
		return fmt.Sprintf("of %s to %s on %s", Size(uint64(o.Bytes)), peer, o.Comm.Name)
	case Message:
		return fmt.Sprintf("of %s from %s on %s", Size(uint64(o.Bytes)), peer, o.Comm.Name)
	case Receive:
		return fmt.Sprintf("from %s on %s", peer, o.Comm.Name)
	case Collective:
		return fmt.Sprintf("(collective %d on %s)", o.Nth, o.Comm.Name)
	}
	return ""
}

// groups collects ranks under keys, in the order in which the keys first come.
type groups struct {
	keys  []string
	ranks map[string][]int
}

func (g *groups) add(key string, rank int) {
	have, known := g.ranks[key]
	if !known {
		g.keys = append(g.keys, key)
		if g.ranks == nil {
			g.ranks = map[string][]int{}
		}
	}
	if !known || have[len(have)-1] != rank {
		g.ranks[key] = append(have, rank)
	}
}

// abridge keeps the first lines of a list, and counts the rest.
func abridge(lines []string, most int, what string) []string {
	if len(lines) <= most {
		return lines
	}
	return append(lines[:most-1:most-1], fmt.Sprintf("and %d more %s", len(lines)-most+1, what))
}
