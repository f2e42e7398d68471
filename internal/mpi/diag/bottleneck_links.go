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
	// A route is slow if the others are slowFactor times as fast. One that is slow alone is more
	// likely noise, and it takes pairFactor to name it.
	slowFactor, pairFactor = 4, 8
	// A route is lossy if it retransmits minLoss of its packets and lossFactor times as many as the
	// others. It takes minLost of them in all to name a culprit.
	minLoss, lossFactor, minLost = 0.01, 10, 20

	maxLinkFindings = 8
)

// A route sums the links from one host to another over one of the sender's interfaces.
type route struct {
	routeKey
	// bytes and busy sum the links that have been measured, and longest is the most that one was busy.
	bytes                     uint64
	busy, longest             Seconds
	segments, retransmissions uint64
	// usualSpeed and usualLoss are those of comparable routes.
	usualSpeed, usualLoss float64
}

type routeKey struct{ from, to, via string }

// speed returns 0 if no link of the route has been measured.
func (r *route) speed() float64 {
	if r.busy <= 0 {
		return 0
	}
	return float64(r.bytes) / float64(r.busy)
}

func (r *route) loss() float64 { return float64(r.retransmissions) / float64(max(r.segments, 1)) }

func (r *route) slow() bool { return r.busy > 0 && r.speed()*slowFactor <= r.usualSpeed }

func (r *route) lossy() bool { return r.loss() >= max(minLoss, lossFactor*r.usualLoss) }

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
				r.bytes, r.busy, r.longest = r.bytes+l.Sent, r.busy+l.busy(), max(r.longest, l.busy())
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
	total  route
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
			culprits = append(culprits, &culprit{scope: Pair, routeKey: r.routeKey, routes: []*route{r}})
		}
	}
	return culprits
}

// sum sets the total, whose longest is the sum of the routes'.
func (c *culprit) sum() {
	sum := *c.routes[0]
	for _, r := range c.routes[1:] {
		sum.bytes, sum.busy = sum.bytes+r.bytes, sum.busy+r.busy
		sum.longest, sum.segments, sum.retransmissions = sum.longest+r.longest, sum.segments+r.segments, sum.retransmissions+r.retransmissions
	}
	c.total = sum
}

// slowedBy reports whether too few slow routes are left without those of other hosts that lose
// packets. A loss that takes a timeout to repair slows whichever route it happens to hit.
func (c *culprit) slowedBy(lossy []*culprit) bool {
	left := slices.Clone(c.routes)
	for _, l := range lossy {
		if l.scope == Pair || l.via != c.via {
			continue
		}
		host := l.hosts()[0]
		if slices.Equal(c.hosts(), l.hosts()) {
			return false
		}
		left = slices.DeleteFunc(left, func(r *route) bool { return r.from == host || r.to == host })
	}
	return len(left) < min(len(c.routes), 2)
}

// hosts returns the host that is to blame, or the two of a pair.
func (c *culprit) hosts() []string {
	switch c.scope {
	case Sender:
		return []string{c.from}
	case Receiver:
		return []string{c.to}
	}
	return []string{c.from, c.to}
}

// verb says what the first of the culprit's hosts does.
func (c *culprit) verb() string {
	switch c.scope {
	case Sender:
		return "sends"
	case Receiver:
		return "receives"
	}
	return "sends to " + Printable(c.to)
}

// linkFindings collects findings, with one for each host. A fault in one direction also slows the
// other, whose acknowledgements it delays, and a slow link drops packets.
type linkFindings []Bottleneck

// about returns the finding that names one of a culprit's hosts on the same interface, or nil.
func (f linkFindings) about(c *culprit) *Bottleneck {
	for i, b := range f {
		same := b.Scope != Pair && slices.Contains(c.hosts(), b.Hosts[0]) || b.Scope == Pair && c.scope == Pair && slices.Contains(b.Hosts, c.from) && slices.Contains(b.Hosts, c.to)
		if same && b.Interface == c.via {
			return &f[i]
		}
	}
	return nil
}

// add records a finding, whose figures are its own and then the comparison.
func (f *linkFindings) add(problem Problem, c *culprit, own, others string) {
	switch b := f.about(c); {
	case b == nil:
		text := fmt.Sprintf("%s %s over %s %s, %s", Printable(c.hosts()[0]), c.verb(), Printable(c.via), own, others)
		*f = append(*f, Bottleneck{Problem: problem, Scope: c.scope, Hosts: c.hosts(), Interface: c.via, Text: text})
	case b.Problem == problem && c.scope != Pair:
		b.Text += "; it " + c.verb() + " " + own
	}
}

// slowLinks finds the hosts, and the pairs of them, whose links are much slower than the rest and
// busy for a good part of the time, or lose many more packets. The late hosts have slow ranks,
// for which the others wait for waitShare of the time. Links that take less than that are not what holds the job up.
func slowLinks(ranks []*Activity, hosts, late []string, waitShare float64) []Bottleneck {
	var elapsed Seconds
	for _, a := range ranks {
		if a != nil {
			elapsed = max(elapsed, a.Elapsed)
		}
	}
	routes := routesOf(ranks, hosts)
	setUsual(routes)
	lossy := worstFirst(explain(routes, func(r *route) bool { return r.segments > 0 }, (*route).lossy), func(r *route) float64 { return -r.loss() })
	lossy = slices.DeleteFunc(lossy, func(c *culprit) bool { return c.total.retransmissions < minLost })
	var found linkFindings
	for _, c := range worstFirst(explain(routes, func(r *route) bool { return r.speed() > 0 }, (*route).slow), (*route).speed) {
		r := &c.total
		if c.slowedBy(lossy) {
			continue
		}
		if r.longest < max(Seconds(max(minShare, waitShare))*elapsed, minDelay) || c.scope == Pair && r.speed()*pairFactor > r.usualSpeed {
			continue
		}
		// A rank that comes late serves all its peers at once, so its routes share one wire.
		if slices.Contains(late, c.hosts()[0]) && r.speed()*float64(len(c.routes))*slowFactor > r.usualSpeed {
			continue
		}
		others := fmt.Sprintf("%.2g%% of the %s of the others", 100*r.speed()/r.usualSpeed, Rate(r.usualSpeed))
		if r.retransmissions >= minLost {
			others += fmt.Sprintf(", with %d retransmissions", r.retransmissions)
		}
		found.add(SlowLink, c, "at "+Rate(r.speed()), others)
	}
	for _, c := range lossy {
		own := fmt.Sprintf("with %d retransmissions (%.1f%% of the packets)", c.total.retransmissions, 100*c.total.loss())
		found.add(LossyLink, c, own, fmt.Sprintf("where the others have %.1f%%", 100*c.total.usualLoss))
	}
	if len(found) > maxLinkFindings {
		found[maxLinkFindings-1].Text += fmt.Sprintf(" (%d more such findings are left out)", len(found)-maxLinkFindings)
		found = found[:maxLinkFindings]
	}
	return found
}

// worstFirst sums each culprit's routes, and orders hosts before pairs, each by rising merit.
func worstFirst(culprits []*culprit, merit func(*route) float64) []*culprit {
	for _, c := range culprits {
		c.sum()
	}
	slices.SortStableFunc(culprits, func(a, b *culprit) int {
		return cmp.Or(len(a.hosts())-len(b.hosts()), cmp.Compare(merit(&a.total), merit(&b.total)))
	})
	return culprits
}
