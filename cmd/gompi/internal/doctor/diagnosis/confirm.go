package diagnosis

import (
	"slices"

	"github.com/gompi/gompi/cmd/gompi/internal/result"
)

const (
	// confirmations is how many trials in a row a suspect must fail, with the cluster to itself.
	confirmations = 6
	// decisiveTrials is how many trials a link gets whose fault alone decides a finding: that of a
	// pair, one that turns a pair into a node, and one between suspects, which keeps them from being a group.
	decisiveTrials = confirmations
	// maxAttempts is how often the same suspicion is tested before it is dismissed.
	maxAttempts = 3
	// mostAlone is the most links of a doubtful group that are all measured one at a time.
	mostAlone = 8
)

// confirmLinks measures until every fault of the diagnosis is confirmed. Each step may change
// the diagnosis, so it starts again after each.
func (e *examiner) confirmLinks() error {
	confirmed, attempts, paired := map[string]bool{}, map[string]int{}, map[nodeOn]bool{}
	for {
		faults := e.linkFaults()
		i := slices.IndexFunc(faults, func(f fault) bool { return !confirmed[f.key()] })
		if i < 0 {
			return nil
		}
		f := faults[i]
		e.cluster.Progress(surveyShare, "measuring again: traffic "+e.traffic(f))
		faults = filter(faults, func(other fault) bool { return other.reference == f.network && other.network == f.network })
		rounds := disjointRounds(e.doubtful(f.network, faults))
		if len(rounds) == 0 && f.network.Sampled {
			rounds = e.pairSuspects(f.network, faults, paired)
		}
		for _, round := range rounds {
			if err := e.measure(f.network, round...); err != nil {
				return err
			}
		}
		if len(rounds) > 0 {
			continue
		}
		var err error
		if confirmed[f.key()], err = e.confirm(f); err != nil {
			return err
		}
		if !confirmed[f.key()] {
			attempts[f.key()]++
			if err := e.doubt(f, attempts[f.key()]); err != nil {
				return err
			}
		}
	}
}

// suspects returns the nodes that are blamed alone or in a group, in order.
func suspects(faults []fault) (nodes []int) {
	for _, f := range faults {
		if !f.isPair() && f.scope != result.Everywhere {
			nodes = append(nodes, f.nodes...)
		}
	}
	slices.Sort(nodes)
	return nodes
}

// doubtful returns the faulty links that are due another trial in rounds, which is the quick way to
// clear what noise has caused. Those of one node would need a round each, and are mostly left to confirm.
func (e *examiner) doubtful(network *Network, faults []fault) (links []*Link) {
	if len(faults) == 0 {
		return nil
	}
	due := func(l *Link, trials int) bool { return len(l.Trials) < trials && l.Best().Error == "" }
	for _, f := range faults {
		nodes := len(endpoints(f.evidence()))
		links = append(links, filter(f.evidence(), func(l *Link) bool { return due(l, f.trialsFor(l, nodes)) })...)
	}
	nodes := suspects(faults)
	return append(links, filter(network.Links, func(l *Link) bool {
		return contains(nodes, l.From) && contains(nodes, l.To) && len(l.Trials) > 0 && due(l, decisiveTrials) &&
			faults[0].norm.faulty(l) && !slices.Contains(links, l)
	})...)
}

// trialsFor returns how many trials a link of the evidence gets before the fault is confirmed. All
// of the evidence joins so many nodes.
func (f *fault) trialsFor(l *Link, nodes int) int {
	// One or two links confirm these problems, but all of them decide the scope. A link that loses
	// nothing may be slow by chance, and a fault among three nodes is one link away from a pair's.
	fewConfirm := f.problem == result.Unreachable || f.problem == result.Loss
	switch {
	case f.isPair(), fewConfirm && (!lossy(l) || nodes <= 3):
		return decisiveTrials
	case len(f.nodes) > 1:
		return 2
	}
	return 1
}

type nodeOn struct {
	network *Network
	node    int
}

// pairSuspects adds the links between the suspects of a sampled network, if any of them is new,
// and returns their rounds. They tell a group from several slow nodes.
func (e *examiner) pairSuspects(network *Network, faults []fault, paired map[nodeOn]bool) [][]*Link {
	nodes := filter(suspects(faults), func(node int) bool { return !network.isRail() || network.Interfaces[node] != "" })
	if !slices.ContainsFunc(nodes, func(node int) bool { return !paired[nodeOn{network, node}] }) {
		return nil
	}
	for _, node := range nodes {
		paired[nodeOn{network, node}] = true
	}
	return e.addLinks(network, nodes)
}

// confirm measures a fault's links one at a time, in turns with sound ones as controls. The fault
// stands if they stay faulty while the controls do well. If those are slow too, the hosts are busy.
func (e *examiner) confirm(f fault) (bool, error) {
	if f.problem == result.Unreachable {
		return e.confirmFailure(f)
	}
	queue := f.evidence()
	controls := filter(f.reference.Links, func(l *Link) bool {
		return len(l.Trials) > 0 && !l.Dismissed && !f.norm.faulty(l) && (f.reference != f.network || !f.affects(l))
	})
	if len(controls) == 0 && f.reference == f.network { // all others have been under suspicion
		controls = filter(f.network.Links, func(l *Link) bool { return l.Dismissed && !f.affects(l) })
	}
	if len(controls) == 0 { // as between two nodes
		controls = filter(f.reference.Links, func(l *Link) bool { return len(l.Trials) > 0 && !l.Dismissed && !f.norm.faulty(l) })
	}
	var trials, controlTrials []Trial
	for cleared := 0; len(trials) < confirmations; {
		suspect := queue[0]
		if err := e.measure(f.network, suspect); err != nil {
			return false, err
		}
		queue = queue[1:]
		if f.norm.faulty(suspect) {
			queue, trials = append(queue, suspect), append(trials, suspect.Trials[len(suspect.Trials)-1])
		} else {
			cleared++
		}
		if cleared > 1 || len(queue) == 0 {
			return false, nil
		}
		if f.problem == result.Loss && len(filter(trials, Trial.loses)) > 1 {
			return true, nil // a busy host does not lose packets, so this needs no control
		}
		if f.problem != result.Loss && len(controls) > 0 {
			control := controls[len(controlTrials)*len(controls)/(confirmations+1)]
			if err := e.measure(f.reference, control); err != nil {
				return false, err
			}
			controlTrials = append(controlTrials, control.Trials[len(control.Trials)-1])
		}
	}
	if len(controlTrials) == 0 { // loss has not come again, or no link is sound enough to compare with
		return false, nil
	}
	now := f.norm
	// The suspects' best trial must fall short of what two thirds of the controls reach.
	now.latency = quantile(collect(controlTrials, func(t Trial) float64 { return t.Latency }), 0.6)
	now.bandwidth = quantile(collect(controlTrials, func(t Trial) float64 { return t.Bandwidth }), 0.4)
	if f.problem == result.HighLatency {
		return now.late(best(trials)), nil
	}
	return now.slow(best(trials)), nil
}

// confirmFailure is content with one link that has failed twice, since each takes long to fail.
func (e *examiner) confirmFailure(f fault) (bool, error) {
	failed := filter(f.evidence(), func(l *Link) bool { return l.Best().Error != "" })
	if len(failed) == 0 || slices.ContainsFunc(failed, func(l *Link) bool { return len(l.Trials) > 1 }) {
		return true, nil
	}
	err := e.measure(f.network, failed[0])
	return failed[0].Best().Error != "", err
}

// doubt deals with a fault that has failed its confirmation so many times.
func (e *examiner) doubt(f fault, attempts int) error {
	left := filter(f.evidence(), f.norm.faulty)
	// A large group or a network has too many links to measure one at a time.
	tooMany := len(f.nodes) > 1 && len(left) > mostAlone || f.reference != f.network
	cleared := len(f.evidence()) - len(left)
	switch {
	case attempts < maxAttempts && !tooMany:
		for _, l := range left {
			if err := e.measure(f.network, l); err != nil {
				return err
			}
		}
		return nil
	case attempts < maxAttempts && cleared < 2:
		return nil
	}
	if len(left) > 0 {
		e.notef("traffic %s seemed faulty %s, but not when it was measured alone: the hosts may be busy, or an uplink shared", e.traffic(f), e.where(f))
	}
	if f.reference != f.network {
		f.network.Dismissed = true
		return nil
	}
	// A link that is far worse than the rest has a fault of its own, which must not be lost with them.
	usual := medianBandwidth(left)
	for _, l := range left {
		l.Dismissed = f.problem == result.Loss || l.Best().Bandwidth >= usual/4 && !lossy(l) || attempts > maxAttempts
	}
	return nil
}

// examineNodes times each resource on all nodes at once, and confirms each slow node as a link is.
func (e *examiner) examineNodes() error {
	all := make([]int, len(e.Nodes))
	for node := range all {
		all[node] = node
	}
	for r := range resources {
		e.cluster.Progress(surveyShare+(1-surveyShare)*float64(r+1)/float64(resources+1), "timing the nodes")
		if _, err := e.speed(r, all...); err != nil {
			return err
		}
		typical := e.typicalSpeed(r)
		controls := filter(all, func(node int) bool { return !e.isSlow(node, r, typical) })
		for _, node := range all {
			if err := e.confirmNode(node, r, typical, controls); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *examiner) confirmNode(node int, r Resource, typical float64, controls []int) error {
	var controlSpeeds []float64
	for try := 0; try < 2*confirmations && e.isSlow(node, r, typical); try++ {
		if _, err := e.speed(r, node); err != nil {
			return err
		}
		speeds, err := e.speed(r, controls[try%len(controls)])
		if err != nil {
			return err
		}
		controlSpeeds = append(controlSpeeds, speeds[0])
	}
	if e.isSlow(node, r, typical) && !e.isSlow(node, r, median(controlSpeeds)) {
		e.Nodes[node].Dismissed[r] = true
		e.notef("%s seemed slow, but so were the others when it was timed again: the hosts may be busy", e.Nodes[node].Name)
	}
	return nil
}

func (e *examiner) speed(r Resource, nodes ...int) ([]float64, error) {
	speeds, err := e.cluster.Speed(r, nodes)
	for i, speed := range speeds {
		e.Nodes[nodes[i]].Speeds[r] = append(e.Nodes[nodes[i]].Speeds[r], speed)
	}
	return speeds, err
}
