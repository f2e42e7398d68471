package diag

import (
	"fmt"
	"slices"
)

// RequestsLeft describes the requests that a rank had not completed when it called Finalize.
type RequestsLeft struct {
	Count int
	// Example describes one that was still pending, or is empty.
	Example string
}

// RanksWithRequests collects the RequestsLeft of a job's ranks. The zero value has none.
type RanksWithRequests struct {
	ranks []int // ascending
	first *RequestsLeft
}

// Add adds a rank.
func (r *RanksWithRequests) Add(rank int, left *RequestsLeft) {
	i, known := slices.BinarySearch(r.ranks, rank)
	if !known {
		r.ranks = slices.Insert(r.ranks, i, rank)
	}
	if i == 0 {
		r.first = left
	}
}

// Warning returns one line on all the ranks, or "" if there are none.
func (r *RanksWithRequests) Warning() string {
	l, ranks := r.first, r.ranks
	if l == nil {
		return ""
	}
	what := fmt.Sprint(l.Count, " requests")
	if l.Count == 1 {
		what = "1 request"
	}
	text := fmt.Sprintf("warning: rank %d called Finalize with %s not completed", ranks[0], what)
	if l.Example != "" {
		text += " (" + l.Example + ")"
	}
	if len(ranks) > 1 {
		text += ", and " + NameRanks(ranks[1:]) + " left some too"
	}
	return text + "; gompirun --check lists each"
}
