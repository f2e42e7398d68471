package workload

import (
	"slices"
	"strings"

	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/internal/ucx/worker"
	"github.com/gompi/gompi/mpi"
)

func (r *Runner) worker() *worker.Worker { return (*core.Opaque)(r.world).Comm().Job.Worker }

// Links returns the number of separate links from this rank to the next node.
func (r *Runner) Links() int {
	return r.worker().Rails(slices.Index(r.Nodes, (r.Nodes[r.rank]+1)%r.Topology.Nodes))
}

// Route names the lane and protocol that this rank would now take for a message
// in host memory, as in "shm/eager". The peer is a rank of c.
func Route(c *mpi.Comm, peer, bytes int) (string, error) {
	inner := (*core.Opaque)(c).Comm()
	inWorld, err := c.Group().TranslateRanks([]int{peer}, (*mpi.Comm)(inner.Job.OpaqueWorld).Group())
	if err != nil {
		return "", err
	}
	table, _, err := inner.Job.Worker.Explain(inWorld[0])
	if err != nil {
		return "", err
	}
	choice := table[slices.IndexFunc(table, func(c worker.Choice) bool { return bytes <= c.UpTo })]
	protocol, _, _ := strings.Cut(strings.TrimPrefix(choice.Protocol, "rendezvous, "), " ")
	return choice.Lane + "/" + strings.TrimSuffix(protocol, ","), nil
}

// describeMessages returns the Describe of a case in which each pair passes a message, and
// waits for so many latencies. It is about the first pair, which must start at rank 0.
func (r *Runner) describeMessages(pairs []Pair, bytes int, latencies float64) func() (string, float64, error) {
	return func() (string, float64, error) {
		level, sharers := r.Tuning.Node, 1
		if home := r.Nodes[pairs[0].From]; home != r.Nodes[pairs[0].To] {
			level = r.Tuning.Network
			for _, p := range pairs[1:] {
				if r.Nodes[p.From] == home && r.Nodes[p.To] != home {
					sharers++
				}
			}
		}
		seconds := level.Latency*latencies + float64(bytes*sharers)/level.Bandwidth
		if r.Device {
			return "device", seconds, nil
		}
		route, err := Route(r.comm, pairs[0].To, bytes)
		return route, seconds, err
	}
}
