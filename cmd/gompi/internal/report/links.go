package report

import (
	"slices"

	"github.com/gompi/gompi/internal/mpi/diag"
)

// maxLinkRows is how many of a running job's links get a row.
const maxLinkRows = 256

// addLinks shows the links of a running job. The maps are by host, or by rank if there is only one.
func (s *section) addLinks(links []diag.RankLink, ranks axis) {
	hosts, index := distinctHosts(ranks.Details)
	ends, endOf := axis{Noun: "host", Labels: hosts}, func(rank int) int { return index[ranks.Details[rank]] }
	if len(hosts) == 1 {
		ends, endOf = ranks, func(rank int) int { return rank }
	}
	type sum struct{ bytes, busy, segments, retransmissions float64 }
	sums := map[[2]int]sum{}
	t := newTable("The links that were in use for longest", "From|To|Hosts|Via|Sent|Speed|Round trip|Retransmitted")
	for i, l := range links {
		if i < maxLinkRows {
			t.add(count(l.Rank), count(l.Peer), text(l.Hosts()), text(l.Lane+" "+l.Interface), size(l.Sent), numeric(l.SpeedText(), l.Speed),
				seconds(l.RoundTrip), numeric(l.LossText(), float64(l.Retransmissions)))
		}
		if uint(l.Peer) >= uint(len(ranks.Labels)) {
			continue
		}
		pair := [2]int{endOf(l.Rank), endOf(l.Peer)}
		total := sums[pair]
		if l.Measured && l.Speed > 0 {
			total.bytes, total.busy = total.bytes+float64(l.Sent), total.busy+float64(l.Sent)/l.Speed
		}
		total.segments, total.retransmissions = total.segments+float64(l.Segments), total.retransmissions+float64(l.Retransmissions)
		sums[pair] = total
	}
	speed, loss := pairMap("Speed of a connection", inRate, low, ends), pairMap("Retransmitted", inShare, high, ends)
	lossy := slices.ContainsFunc(links, func(l diag.RankLink) bool { return l.Retransmissions > 0 })
	for pair, total := range sums {
		if total.busy > 0 {
			speed.set(pair[0], pair[1], total.bytes/total.busy)
		}
		if lossy && total.segments > 0 {
			loss.set(pair[0], pair[1], total.retransmissions/total.segments)
		}
	}
	s.add("Links", "Connections that are busy at once share their host's bandwidth. One that carried few long messages has no speed.", []*chart{speed, loss}, t)
}
