package core

// The sub-contexts of the library's own messages, as offsets from a
// communicator's context id. Collectives, windows and agreements have theirs
// beside their code.
const (
	schedSubContext     = 2  // neighbourhood and inter-communicator collectives
	announceSubContext  = 5  // the matching of partitioned transfers
	partitionSubContext = 6  // their data
	clockSubContext     = 11 // the alignment of clocks for a trace
	ObjectSubContext    = 12 // package object, and a layer's messages on a communicator of its own
	bridgeSubContext    = 13 // the leaders in CreateInter
	groupSubContext     = 14 // CreateGroup
)

// InSubContext returns c for point-to-point calls in one of its sub-contexts. The
// result outlives Free.
func (c *Comm) InSubContext(sub uint64) *Comm {
	s := &state{Job: c.Job, Context: c.Context + sub, Group: c.Group, Remote: c.Remote, w: c.w, rank: c.rank, peers: c.peers}
	s.connect()
	return &Comm{state: s, ctx: c.ctx, stop: c.stop, untimed: c.untimed}
}
