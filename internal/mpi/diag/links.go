package diag

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Link is what a rank has measured on one rail to one peer. Its JSON form is part of gompi status
// and of a profile.
type Link struct {
	Peer      int    `json:"peer"`
	Lane      string `json:"lane"`
	Interface string `json:"interface"`
	Down      bool   `json:"down,omitempty"`
	// Sent and Received count bytes, with the lane's headers.
	Sent     uint64 `json:"sent"`
	Received uint64 `json:"received"`
	// Speed is that of sending, in bytes a second. Unless Measured is set it is the lane's estimate,
	// because the rail has carried too few long messages.
	Speed     float64 `json:"speed"`
	Measured  bool    `json:"measured"`
	RoundTrip Seconds `json:"rtt"`
	// Segments counts the packets sent, and Retransmissions those that were sent again.
	Segments        uint64 `json:"segments"`
	Retransmissions uint64 `json:"retransmissions"`
	Reconnections   int    `json:"reconnections,omitempty"`
}

// busy returns how long the link takes for what it has sent.
func (l *Link) busy() Seconds {
	if l.Speed <= 0 {
		return 0
	}
	return Seconds(float64(l.Sent) / l.Speed)
}

// addEarlier adds the counts of an earlier time that the rank joined.
func (l *Link) addEarlier(earlier *Link) {
	if earlier.Measured && !l.Measured {
		l.Speed, l.Measured = earlier.Speed, true
	}
	l.Sent, l.Received, l.Reconnections = l.Sent+earlier.Sent, l.Received+earlier.Received, l.Reconnections+earlier.Reconnections
	l.Segments, l.Retransmissions = l.Segments+earlier.Segments, l.Retransmissions+earlier.Retransmissions
}

// SpeedText writes the speed, or says that it is not known.
func (l *Link) SpeedText() string {
	switch {
	case l.Down:
		return "down"
	case !l.Measured:
		return "-"
	}
	return Rate(l.Speed)
}

// LossText writes the retransmissions.
func (l *Link) LossText() string {
	if l.Retransmissions == 0 {
		return "0"
	}
	return fmt.Sprintf("%d (%.2g%%)", l.Retransmissions, min(100*float64(l.Retransmissions)/float64(max(l.Segments, 1)), 99))
}

// Rate writes bytes a second with three digits, in powers of 1000.
func Rate(speed float64) string {
	unit := 0
	for ; speed >= 999.5 && unit < 5; unit++ {
		speed /= 1000
	}
	return fmt.Sprintf("%.3g %sB/s", speed, []string{"", "k", "M", "G", "T", "P"}[unit])
}

// MaxLinks is how many links a rank reports. All pairs of a large job would swamp its launcher.
const MaxLinks = 128

// retransmissionCost is about what a retransmission delays a link by, for ordering links.
const retransmissionCost Seconds = 1e-3

// busierFirst orders links by the time that they have taken.
func busierFirst(a, b *Link) int {
	cost := func(l *Link) Seconds { return l.busy() + Seconds(l.Retransmissions)*retransmissionCost }
	return cmp.Compare(cost(b), cost(a))
}

// Busiest returns at most MaxLinks of a rank's links, in the order of their peers. It reorders links.
func Busiest(links []Link) []Link {
	if len(links) > MaxLinks {
		slices.SortStableFunc(links, func(a, b Link) int { return busierFirst(&a, &b) })
		links = links[:MaxLinks]
	}
	slices.SortStableFunc(links, func(a, b Link) int { return a.Peer - b.Peer })
	return links
}

// RankLink is a Link with the rank that it leads from.
type RankLink struct {
	*Link
	Rank int
	// PeerHost is empty if the peer is no rank of the job, as with a reducer.
	Host, PeerHost string
}

// Hosts writes the hosts of the two ends.
func (l RankLink) Hosts() string { return l.Host + " -> " + cmp.Or(l.PeerHost, "?") }

// allLinks returns the links of all ranks, beginning with those that were in use for longest.
func allLinks(ranks int, of func(rank int) (host string, links []Link)) (all []RankLink) {
	for rank := range ranks {
		host, links := of(rank)
		for i := range links {
			l := RankLink{Link: &links[i], Rank: rank, Host: host}
			if uint(l.Peer) < uint(ranks) {
				l.PeerHost, _ = of(l.Peer)
			}
			all = append(all, l)
		}
	}
	slices.SortStableFunc(all, func(a, b RankLink) int { return busierFirst(a.Link, b.Link) })
	return all
}

func linkTable(links []RankLink, most int) string {
	text := table("LINK\tHOSTS\tVIA\tSENT\tSPEED\tRTT\tRETRANSMITTED", links, most, "links, in use for less time", func(l RankLink) string {
		return fmt.Sprintf("%d -> %d\t%s\t%s %s\t%s\t%s\t%s\t%s",
			l.Rank, l.Peer, Printable(l.Hosts()), l.Lane, Printable(l.Interface), Size(l.Sent), l.SpeedText(), l.RoundTrip, l.LossText())
	})
	if mostlyUnmeasured(links) {
		text += "most data went in messages too short to show a link's speed; gompi doctor measures it\n"
	}
	return text
}

// mostlyUnmeasured reports whether hosts have exchanged enough for a slow link to matter, and most
// of it over links whose speed is not known.
func mostlyUnmeasured(links []RankLink) bool {
	var all, unmeasured uint64
	for _, l := range links {
		if l.Host == l.PeerHost {
			continue
		}
		all += l.Sent
		if !l.Measured {
			unmeasured += l.Sent
		}
	}
	return unmeasured > max(all/2, 1<<20)
}

// WriteLinks returns a line for each link of the rank that has this activity.
func (a *Activity) WriteLinks(rank int) string {
	var b strings.Builder
	total := map[int]uint64{}
	for _, l := range a.Links {
		total[l.Peer] += l.Received
	}
	for _, l := range a.Links {
		out, in := "", ""
		if l.Measured {
			out = " at " + Rate(l.Speed)
		}
		if speed, ok := a.Inflows[l.Peer].speedOfRail(l.Received, total[l.Peer]); ok {
			in = " at " + Rate(speed)
		}
		fmt.Fprintf(&b, "rank %d <-> %d over %s %s, measured: sent %s%s, received %s%s, round trip %s, retransmitted %s\n",
			rank, l.Peer, l.Lane, l.Interface, Size(l.Sent), out, Size(l.Received), in, l.RoundTrip, l.LossText())
	}
	return b.String()
}

// Inflow is what a rank has received from a peer over all rails, and for how long that was arriving.
// A sender cannot tell this time if its socket takes each message whole.
type Inflow struct {
	Bytes uint64
	Time  Seconds
}

// Plus returns the sum of f and g.
func (f Inflow) Plus(g Inflow) Inflow { return Inflow{f.Bytes + g.Bytes, f.Time + g.Time} }

// speedOfRail returns the part of the speed that belongs to a rail which has carried so many bytes
// of the total. A rail with a small part may have been idle most of the time, and has none.
func (f Inflow) speedOfRail(bytes, total uint64) (speed float64, ok bool) {
	if f.Time <= 0 || bytes == 0 || 4*bytes < total {
		return 0, false
	}
	return float64(f.Bytes) / float64(f.Time) * float64(bytes) / float64(total), true
}

// applyInflows gives each link the speed that its receiver has seen. That is a mean, where the lane
// only knows its last transfers. But only the lane can tell rails apart that share the load.
func applyInflows(ranks []*Activity) {
	for rank, a := range ranks {
		if a == nil {
			continue
		}
		total := map[int]uint64{}
		for _, l := range a.Links {
			total[l.Peer] += l.Sent
		}
		for i := range a.Links {
			l := &a.Links[i]
			if uint(l.Peer) >= uint(len(ranks)) || ranks[l.Peer] == nil || l.Measured && l.Sent < total[l.Peer]/10*9 {
				continue
			}
			if speed, ok := ranks[l.Peer].Inflows[rank].speedOfRail(l.Sent, total[l.Peer]); ok {
				l.Speed, l.Measured = speed, true
			}
		}
	}
}
