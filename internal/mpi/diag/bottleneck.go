package diag

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// Activity is what a rank tells of its pace, so that the job's watcher can compare it with the others.
type Activity struct {
	// Elapsed is the time since Init.
	Elapsed Seconds
	// Computing is how much of the last Observed seconds the rank spent outside the library.
	Observed, Computing Seconds
	// Samples is the number of looks that Computing rests on, or 0 if each call was timed.
	Samples int
	Links   []Link
	Inflows map[int]Inflow // by peer, in the last Observed seconds
}

// A Bottleneck is a rank or link that holds the others up.
type Bottleneck struct {
	Problem Problem `json:"problem"`
	// Scope says how Hosts are to blame, for a problem of links.
	Scope Scope `json:"scope,omitempty"`
	// Hosts are the culprits, or those of Ranks. For Pair they are the sender and the receiver.
	Hosts     []string `json:"hosts"`
	Ranks     []int    `json:"ranks,omitempty"`
	Interface string   `json:"interface,omitempty"`
	// Text is the finding as a sentence.
	Text string `json:"text"`
}

// Problem is a kind of Bottleneck.
type Problem string

// The problems.
const (
	SlowRank  Problem = "rank"
	SlowLink  Problem = "bandwidth"
	LossyLink Problem = "loss"
)

// minShare is the least part of the time that something must take to hold the job up, and minDelay
// the least time. Below them lies the noise of a healthy machine.
const (
	minShare         = 0.2
	minDelay Seconds = 0.1
)

// Bottlenecks compares the ranks, and their links. A rank's entry is nil if it has told nothing.
// It first completes the links' speeds with what their receivers have seen.
func Bottlenecks(ranks []*Activity, hosts []string) []Bottleneck {
	applyInflows(ranks)
	found, waitShare := slowRanks(ranks, hosts)
	var late []string
	for _, b := range found {
		late = append(late, b.Hosts...)
	}
	return append(found, slowLinks(ranks, hosts, late, waitShare)...)
}

// WriteBottlenecks returns a line for each.
func WriteBottlenecks(found []Bottleneck) (text string) {
	for _, b := range found {
		text += "bottleneck: " + b.Text + "\n"
	}
	return text
}

// slowRanks finds a minority of ranks that compute for much longer than the median rank, which
// meanwhile waits or has finished. WaitShare is the part of the time for which it does.
func slowRanks(ranks []*Activity, hosts []string) (found []Bottleneck, waitShare float64) {
	var times []Seconds
	var observed Seconds
	for _, a := range ranks {
		if a != nil && a.Observed > 0 {
			times, observed = append(times, a.Computing), max(observed, a.Observed)
		}
	}
	if len(times) < 2 {
		return []Bottleneck{}, 0
	}
	slices.Sort(times)
	typical := times[(len(times)-1)/2]
	b := Bottleneck{Problem: SlowRank}
	least := observed
	for rank, a := range ranks {
		if a == nil {
			continue
		}
		share := minShare
		if a.Samples > 0 {
			share += 1.5 / math.Sqrt(float64(a.Samples)) // three standard errors, at their largest
		}
		if excess := a.Computing - typical; excess >= max(Seconds(share)*observed, minDelay) {
			b.Ranks, least = append(b.Ranks, rank), min(least, a.Computing)
			if !slices.Contains(b.Hosts, hosts[rank]) {
				b.Hosts = append(b.Hosts, hosts[rank])
			}
		}
	}
	if b.Ranks == nil {
		return []Bottleneck{}, 0
	}
	b.Text = fmt.Sprintf("%s on %s %s %s of %s outside the library, and the median rank %s",
		NameRanks(b.Ranks), nameHosts(b.Hosts), verbFor(b.Ranks, "holds the others up: it spent", "hold the others up: each spent at least"), least, observed, typical)
	return []Bottleneck{b}, float64((least - typical) / observed)
}

func nameHosts(hosts []string) string {
	names := make([]string, len(hosts))
	for i, host := range hosts {
		names[i] = Printable(host)
	}
	return strings.Join(abridge(names, 4, "hosts"), ", ")
}
