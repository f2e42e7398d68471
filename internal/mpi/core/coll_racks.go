package core

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/gompi/gompi/collectives"
)

// Each host knows only its own rack, and every rank needs all of them. So the first rank of each
// node publishes its rack before the job's first fence, and rank 0 publishes the table of all
// before a second one. The other ranks then make one request, however large the job.
const (
	rackKey      = "rack"
	rackTableKey = "racks"
)

// firstOfNode reports whether no lower rank is on this rank's node.
func (j *Job) firstOfNode() bool {
	return slices.Index(j.Info.Node, j.Info.Node[j.Info.Rank]) == j.Info.Rank
}

func (j *Job) publishRack() error {
	if !j.firstOfNode() {
		return nil
	}
	return j.Boot.Put(rackKey, []byte(j.Settings.Rack))
}

// learnRacks follows the first fence. Rank 0 decides whether the job has racks.
func (j *Job) learnRacks(hasRacks bool) error {
	if !hasRacks {
		if j.Settings.Rack != "" && j.Info.Rank > 0 && j.firstOfNode() {
			fmt.Fprintf(os.Stderr, "gompi: warning: the rack %q of rank %d is ignored, because rank 0 has none\n", j.Settings.Rack, j.Info.Rank)
		}
		return nil
	}
	if j.Info.Rank == 0 {
		if err := j.Boot.Put(rackTableKey, j.gatherRacks()); err != nil {
			return err
		}
	}
	if err := j.Boot.Fence(); err != nil {
		return err
	}
	table, _ := j.Boot.Get(0, rackTableKey) // it is empty for all if rank 0 has died, which later calls report
	for line := range strings.Lines(string(table)) {
		count, rack, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		nodes, err := strconv.Atoi(count)
		if err != nil || nodes < 1 || nodes > len(j.Info.Hosts) {
			return fmt.Errorf("rank 0 has published the bad run of racks %q", line)
		}
		j.collectives.racks = append(j.collectives.racks, slices.Repeat([]string{rack}, nodes)...)
	}
	return nil
}

// gatherRacks returns a line "COUNT RACK" for each run of nodes in the same rack. Nodes that
// have published none count as one rack without a name.
func (j *Job) gatherRacks() (table []byte) {
	var racks []string
	for rank, node := range j.Info.Node[:j.Info.Size] {
		if node == len(racks) {
			rack, _ := j.Boot.Get(rank, rackKey)
			racks = append(racks, string(rack))
		}
	}
	for start, end := 0, 1; start < len(racks); end++ {
		if end == len(racks) || racks[end] != racks[start] {
			table, start = fmt.Appendf(table, "%d %s\n", end-start, racks[start]), end
		}
	}
	return table
}

// Racks returns each node's rack as the ranks' settings name it, or nil if they name none.
func (j *Job) Racks() []string { return j.collectives.racks }

// arrangeRacks groups the communicator's nodes by the job's racks, or else by those of its tuning.
func (t *commCollectives) arrangeRacks() {
	job := t.comm.Job
	t.InRacks, t.topology.Racks = nil, collectives.Topology{}.Racks
	if t.Layout.Nodes() == 1 || t.SpansJobs || job.collectives.racks == nil && len(t.tuning.Racks) == 0 {
		return
	}
	t.InRacks = t.Layout.InRacks(func(rank int) string {
		node := job.Worker.Node(t.World[rank])
		switch {
		case node < len(job.collectives.racks):
			return job.collectives.racks[node]
		case job.collectives.racks == nil && node < len(job.Info.Hosts):
			return t.tuning.Racks[job.Info.Hosts[node]]
		}
		return ""
	})
	for i, level := range t.InRacks.Levels[:len(t.InRacks.Levels)-1] {
		t.topology.Racks[i] = collectives.RackLevel{Groups: level.Groups(), Degree: level.Degree()}
	}
}
