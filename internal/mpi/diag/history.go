package diag

import (
	"fmt"
	"slices"
	"strings"
)

// This file has the lines of a report that come from what the ranks did before they waited.

const (
	maxFailureLines = 6
	// maxRecent is how many of a rank's last collectives a line names.
	maxRecent = 5
)

// earlierErrors lists the failed calls. Those of the ranks that others wait for come first: a rank
// whose call failed has probably not done what they expect.
func (a *analysis) earlierErrors() (lines []string) {
	awaited := make([]bool, len(a.ranks))
	for _, o := range a.ops {
		for _, peer := range a.awaited(o) {
			awaited[peer] = true
		}
	}
	var same groups
	for rank := range a.ranks {
		for _, f := range a.ranks[rank].Failures {
			text := strings.Replace(strings.TrimPrefix(f.Error, "mpi: "), fmt.Sprint(" on rank ", rank), "", 1)
			if f.Count > 1 {
				text += fmt.Sprintf(", %d times", f.Count)
			}
			same.add(strings.ReplaceAll(text, "\n", "; "), rank)
		}
	}
	var others []string
	for _, text := range same.keys {
		line := fmt.Sprintf("%s got an error earlier from %s", NameRanks(same.ranks[text]), text)
		if slices.ContainsFunc(same.ranks[text], func(rank int) bool { return awaited[rank] }) {
			lines = append(lines, line)
		} else {
			others = append(others, line)
		}
	}
	return abridge(append(lines, others...), maxFailureLines, "errors")
}

// lastCollectives shows the members' last collectives on each communicator where a rank waits in
// one that is not the first. A rank that has skipped one stands out.
func (a *analysis) lastCollectives() (lines []string) {
	var comms []uint64
	for _, o := range a.ops {
		if o.Kind == Collective && o.Stream == 0 && o.Nth > 1 && !slices.Contains(comms, o.Comm.ID) {
			comms = append(comms, o.Comm.ID)
		}
	}
	for _, comm := range comms {
		var same groups
		for rank := range a.ranks {
			if p := a.ranks[rank].progress(comm, 0); len(p.Recent) > 0 {
				recent := p.Recent[max(len(p.Recent)-maxRecent, 0):]
				same.add(fmt.Sprintf("last collectives on %s, up to number %d: %s", p.Comm.Name, p.Entered, strings.Join(recent, ", ")), rank)
			}
		}
		for _, text := range same.keys {
			lines = append(lines, NameRanks(same.ranks[text])+": "+text)
		}
	}
	return abridge(lines, maxHints, "histories")
}
