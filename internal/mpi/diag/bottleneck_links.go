package diag

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Scope says which links a Bottleneck is about.
type Scope string

// The scopes.
const (
	Sender   Scope = "sender"   // from the host to the others
	Receiver Scope = "receiver" // from the others to the host
	Pair     Scope = "pair"     // from the first host to the second
)

const (
	// A route is slow if the others are slowFactor times as fast. One that was never saturated is
	// compared by its estimate, if it has carried minJudged bytes.
	slowFactor = 4
	minJudged  = 1 << 20
	// A route is lossy if it retransmits minLoss of its packets and lossFactor times as many as the
	// others. It takes minLost of them in all to name a culprit.
	minLoss, lossFactor, minLost = 0.01, 10, 20

	maxLinkFindings = 8
)

// A route sums the links from one host to another over one of the sender's interfaces.
type route struct {
	routeKey
	// measured and estimated sum the links of each sort.
	measured, estimated       throughput
	longest                   Seconds // that a measured link was busy
	segments, retransmissions uint64
	// usualSpeed and usualLoss are those of comparable routes.
	usualSpeed, usualLoss float64
}

type routeKey struct{ from, to, via string }

type throughput struct {
	bytes uint64
	busy  Seconds
}

func (t *throughput) add(bytes uint64, busy Seconds) { t.bytes, t.busy = t.bytes+bytes, t.busy+busy }

func (t throughput) speed() float64 { return float64(t.bytes) / float64(t.busy) }

// speed returns 0 if the route has carried too little to tell.
func (r *route) speed() float64 {
	switch {
	case r.measured.busy > 0:
		return r.measured.speed()
	case r.estimated.busy > 0 && r.estimated.bytes >= minJudged:
		return r.estimated.speed()
	}
	return 0
}

func (r *route) loss() float64 { return float64(r.retransmissions) / float64(max(r.segments, 1)) }

func (r *route) slow() bool { return r.measured.busy > 0 && r.speed()*slowFactor <= r.usualSpeed }

func (r *route) lossy() bool { return !r.slow() && r.loss() >= max(minLoss, lossFactor*r.usualLoss) }

// routesOf returns the routes between different hosts, in order.
func routesOf(ranks []*Activity, hosts []string) []*route {
	routes := map[routeKey]*route{}
	for rank, a := range ranks {
		if a == nil {
			continue
		}
		for _, l := range a.Links {
			if uint(l.Peer) >= uint(len(hosts)) || hosts[l.Peer] == hosts[rank] {
				continue
			}
			key := routeKey{hosts[rank], hosts[l.Peer], l.Interface}
			r := routes[key]
			if r == nil {
				r = &route{routeKey: key}
				routes[key] = r
			}
			r.segments, r.retransmissions = r.segments+l.Segments, r.retransmissions+l.Retransmissions
			if l.Measured {
				r.measured.add(l.Sent, l.busy())
				r.longest = max(r.longest, l.busy())
			} else {
				r.estimated.add(l.Sent, l.busy())
			}
		}
	}
	return slices.SortedFunc(maps.Values(routes), func(a, b *route) int {
		return cmp.Or(cmp.Compare(a.via, b.via), cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to))
	})
}

// setUsual compares each route with those over interfaces of the same name, since rails may
// differ by design. If only one host has that name, it compares with all.
func setUsual(routes []*route) {
	rails := map[string][]*route{}
	for _, r := range routes {
		rails[r.via] = append(rails[r.via], r)
	}
	allSpeed, allLoss := usual(routes)
	for _, rail := range rails {
		speed, loss := allSpeed, allLoss
		if rail[0].from != rail[len(rail)-1].from {
			speed, loss = usual(rail)
		}
		for _, r := range rail {
			r.usualSpeed, r.usualLoss = speed, loss
		}
	}
}

// usual returns the better quartiles. A median would not do: one bad host of three is on two
// thirds of the routes.
func usual(routes []*route) (speed, loss float64) {
	var speeds, losses []float64
	for _, r := range routes {
		if losses = append(losses, r.loss()); r.speed() > 0 {
			speeds = append(speeds, r.speed())
		}
	}
	slices.Sort(speeds)
	slices.Sort(losses)
	if n := len(speeds); n > 0 {
		speed = speeds[n-1-(n-1)/4]
	}
	if n := len(losses); n > 0 {
		loss = losses[(n-1)/4]
	}
	return speed, loss
}

// A culprit is some bad routes that have one explanation.
type culprit struct {
	scope Scope
	routeKey
	routes []*route
}

// explain groups the bad routes. A host is to blame if two or more of its routes in one direction
// are bad, and most of those that can be judged. What is left is blamed on pairs.
func explain(routes []*route, judged, bad func(*route) bool) (culprits []*culprit) {
	type end struct {
		scope     Scope
		host, via string
	}
	var suspects []*culprit
	byEnd, tried := map[end]*culprit{}, map[*culprit]int{}
	for _, r := range routes {
		if !judged(r) {
			continue
		}
		for _, e := range []end{{Sender, r.from, r.via}, {Receiver, r.to, r.via}} {
			if byEnd[e] == nil {
				byEnd[e] = &culprit{scope: e.scope, routeKey: r.routeKey}
				suspects = append(suspects, byEnd[e])
			}
			c := byEnd[e]
			tried[c]++
			if bad(r) {
				c.routes = append(c.routes, r)
			}
		}
	}
	slices.SortStableFunc(suspects, func(a, b *culprit) int { return len(b.routes) - len(a.routes) })
	explained := map[*route]bool{}
	for _, c := range suspects {
		most := 2*len(c.routes) > tried[c]
		c.routes = slices.DeleteFunc(c.routes, func(r *route) bool { return explained[r] })
		if most && len(c.routes) >= 2 {
			culprits = append(culprits, c)
			for _, r := range c.routes {
				explained[r] = true
			}
		}
	}
	for _, r := range routes {
		if bad(r) && !explained[r] {
			culprits = append(culprits, &culprit{Pair, r.routeKey, []*route{r}})
		}
	}
	return culprits
}

// sum returns the culprit's routes as one, whose longest is the sum of theirs.
func (c *culprit) sum() route {
	sum := *c.routes[0]
	for _, r := range c.routes[1:] {
		sum.measured.add(r.measured.bytes, r.measured.busy)
		sum.longest, sum.segments, sum.retransmissions = sum.longest+r.longest, sum.segments+r.segments, sum.retransmissions+r.retransmissions
	}
	return sum
}

// finding describes the culprit, up to its figures.
func (c *culprit) finding(problem Problem, format string, args ...any) Bottleneck {
	b := Bottleneck{Problem: problem, Scope: c.scope, Interface: c.via}
	switch from, to := printable(c.from), printable(c.to); c.scope {
	case Sender:
		b.Hosts, b.Text = []string{c.from}, from+" sends"
	case Receiver:
		b.Hosts, b.Text = []string{c.to}, to+" receives"
	default:
		b.Hosts, b.Text = []string{c.from, c.to}, from+" sends to "+to
	}
	b.Text += " over " + printable(c.via) + fmt.Sprintf(format, args...)
	return b
}

// slowLinks finds the hosts, and the pairs of them, whose links are much slower than the rest and
// busy for a good part of the time, or lose many more packets.
func slowLinks(ranks []*Activity, hosts []string) (found []Bottleneck) {
	var elapsed Seconds
	for _, a := range ranks {
		if a != nil {
			elapsed = max(elapsed, a.Elapsed)
		}
	}
	routes := routesOf(ranks, hosts)
	setUsual(routes)
	slow := explain(routes, func(r *route) bool { return r.speed() > 0 }, (*route).slow)
	slices.SortStableFunc(slow, func(a, b *culprit) int { return cmp.Compare(b.sum().longest, a.sum().longest) })
	for _, c := range slow {
		if r := c.sum(); r.longest >= max(minShare*elapsed, minDelay) {
			b := c.finding(SlowLink, " at %s, %.2g%% of the %s of the others", Rate(r.speed()), 100*r.speed()/r.usualSpeed, Rate(r.usualSpeed))
			if r.retransmissions >= minLost {
				b.Text += fmt.Sprintf(", with %d retransmissions", r.retransmissions)
			}
			found = append(found, b)
		}
	}
	for _, c := range explain(routes, func(r *route) bool { return r.segments > 0 }, (*route).lossy) {
		if r := c.sum(); r.retransmissions >= minLost {
			found = append(found, c.finding(LossyLink, " with %d retransmissions, %.1f%% of the packets; the others have %.1f%%",
				r.retransmissions, 100*r.loss(), 100*r.usualLoss))
		}
	}
	if len(found) > maxLinkFindings {
		found[maxLinkFindings-1].Text += fmt.Sprintf(" (%d more such findings are left out)", len(found)-maxLinkFindings)
		found = found[:maxLinkFindings]
	}
	return found
}
