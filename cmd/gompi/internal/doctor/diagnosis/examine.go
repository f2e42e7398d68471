package diagnosis

import (
	"fmt"
	"slices"
)

// Probe names a link to measure.
type Probe struct {
	Network  string
	From, To int
}

// Cluster makes the measurements. Each method makes all of its own at the same time, and
// returns their results in order. An error ends the examination: a link that fails is a Trial's.
type Cluster interface {
	// Connect only tries whether links of rails work.
	Connect(probes []Probe) ([]Trial, error)
	// Measure times links. No node is in two of them.
	Measure(probes []Probe) ([]Trial, error)
	// Speed times a resource of each node.
	Speed(r Resource, nodes []int) ([]float64, error)
	// Progress is told what comes next, and which fraction of the work is done.
	Progress(done float64, doing string)
}

type examiner struct {
	*Survey
	cluster  Cluster
	allPairs bool
	// severed has the pairs that no rail joins, once the rails have been measured.
	severed map[ends]bool
}

// Examine measures the nodes and networks of a survey, and then measures again whatever looks
// faulty. What Diagnose finds in the survey afterwards has been confirmed.
func Examine(s *Survey, c Cluster, allPairs bool) error {
	e := &examiner{Survey: s, cluster: c, allPairs: allPairs}
	rounds := map[*Network][][]*Link{}
	for _, n := range s.Networks {
		members := n.members(len(s.Nodes))
		rounds[n] = e.addLinks(n, members)
		n.Sampled = len(n.Links) < len(members)*(len(members)-1)
	}
	if err := e.connect(); err != nil {
		return err
	}
	if err := e.measureAll(rounds); err != nil {
		return err
	}
	if err := e.confirmLinks(); err != nil {
		return err
	}
	return e.examineNodes()
}

// addLinks gives a network the links among some nodes that it lacks, and returns them in rounds.
func (e *examiner) addLinks(n *Network, nodes []int) (rounds [][]*Link) {
	has := map[ends]bool{}
	for _, l := range n.Links {
		has[between(l.From, l.To)] = true
	}
	for _, pairs := range pairings(nodes, e.allPairs) {
		var there, back []*Link
		for _, pair := range filter(pairs, func(pair ends) bool { return !has[pair] }) {
			there, back = append(there, &Link{From: pair[0], To: pair[1]}), append(back, &Link{From: pair[1], To: pair[0]})
		}
		n.Links, rounds = append(append(n.Links, there...), back...), append(rounds, there, back)
	}
	return rounds
}

// connect tries all links of all rails at once, so that dead ones cost one wait and not one
// for each round. A rail on which nothing connects is no network, and jobs do without it too.
func (e *examiner) connect() error {
	e.cluster.Progress(0, "connecting")
	for try := range 2 {
		var probes []Probe
		var links []*Link
		for _, n := range filter(e.Networks, (*Network).isRail) {
			untried := filter(n.Links, func(l *Link) bool { return len(l.Trials) == try })
			probes, links = append(probes, n.probes(untried)...), append(links, untried...)
		}
		trials, err := e.cluster.Connect(probes)
		if err != nil {
			return err
		}
		for i, t := range trials {
			if t.Error == "" {
				links[i].Trials = nil
			} else {
				links[i].Trials = append(links[i].Trials, t)
			}
		}
		e.Networks = slices.DeleteFunc(e.Networks, func(n *Network) bool {
			dead := n.isRail() && !slices.ContainsFunc(n.Links, func(l *Link) bool { return len(l.Trials) == 0 })
			if dead {
				e.notef("%s is left out, because no two nodes connect on it (%s)", n.Name, n.Links[0].Best().Error)
			}
			return dead
		})
	}
	return nil
}

func (e *examiner) notef(format string, args ...any) {
	e.Notes = append(e.Notes, fmt.Sprintf(format, args...))
}

func (n *Network) probes(links []*Link) []Probe {
	return collect(links, func(l *Link) Probe { return Probe{n.Name, l.From, l.To} })
}

// surveyShare is the fraction of the progress that is reached when each link has had one trial.
const surveyShare = 0.8

// measureAll gives each link that is not known to fail its first trial. The rails take turns,
// so that a change in the hosts' load affects all alike.
func (e *examiner) measureAll(rounds map[*Network][][]*Link) error {
	done, total := 0, 0
	for _, n := range e.Networks {
		total += len(rounds[n])
	}
	rails := filter(e.Networks, (*Network).isRail)
	for _, networks := range [][]*Network{rails, e.Networks[len(rails):]} {
		for round := range total {
			for _, n := range filter(networks, func(n *Network) bool { return round < len(rounds[n]) }) {
				e.cluster.Progress(surveyShare*float64(done)/float64(total), "measuring "+n.Name)
				untried := filter(rounds[n][round], func(l *Link) bool { return len(l.Trials) == 0 })
				if err := e.measure(n, untried...); err != nil {
					return err
				}
				done++
			}
		}
		e.severed = e.findSevered()
	}
	return nil
}

// findSevered says of each pair on a rail whether it fails on all its rails, in some direction.
func (e *examiner) findSevered() map[ends]bool {
	all := map[ends]bool{}
	for _, n := range filter(e.Networks, (*Network).isRail) {
		fails := map[ends]bool{}
		for _, l := range n.Links {
			pair := between(l.From, l.To)
			fails[pair] = fails[pair] || l.Best().Error != ""
		}
		for pair, failed := range fails {
			before, seen := all[pair]
			all[pair] = failed && (before || !seen)
		}
	}
	return all
}

// measure gives each of some disjoint links another trial. It spares the lanes a pair that
// no rail joins, because a message that cannot be delivered ends the job.
func (e *examiner) measure(n *Network, links ...*Link) error {
	links = filter(links, func(l *Link) bool { return n.isRail() || !e.severed[between(l.From, l.To)] })
	if len(links) == 0 {
		return nil
	}
	trials, err := e.cluster.Measure(n.probes(links))
	for i, t := range trials {
		links[i].Trials = append(links[i].Trials, t)
	}
	return err
}
