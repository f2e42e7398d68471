package bootstrap

import "slices"

// Notice is an out-of-band message that ranks send each other through the
// launcher. Revoke, Agree and Shrink are built on it. Unlike a message on a
// lane, it needs no connection between the ranks, and it reaches either all of
// its live recipients or none, even if the sender dies.
type Notice struct {
	Kind NoticeKind
	// From is the sender. The Coordinator sets it.
	From int
	// To lists the recipients. Nil means all ranks.
	To []int
	// Key identifies an agreement. For Relay, a Key that is not empty removes
	// duplicates: only the first notice with that Key is passed on.
	Key  string
	Body []byte
	// Votes holds a Result's votes, in the order of the agreement's To. The vote of
	// a rank that has died, or has left without voting, is empty.
	Votes [][]byte
}

// NoticeKind says what a Notice is for.
type NoticeKind uint8

const (
	// Relay passes Body on to the recipients.
	Relay NoticeKind = iota + 1
	// Vote casts Body, which is not empty, in the agreement among the ranks in To.
	Vote
	// Result gives each voter the same Votes, once every rank of the agreement has
	// voted, died or left.
	Result
	// Leave says that the sender is finalizing, so no agreement waits for it.
	Leave
)

// Coordinated is a Client whose launcher has a Coordinator.
type Coordinated interface {
	Client
	// Notify sends a notice to the Coordinator. It waits for no other rank.
	Notify(*Notice) error
	// Death returns why a peer died. It may know before Listener.PeerFailed is
	// called.
	Death(rank int) (cause string, dead bool)
}

// NoticeListener is a Listener that also receives notices. Calls of Notice and
// PeerFailed come one at a time, in the order in which the launcher sent them.
type NoticeListener interface {
	Listener
	Notice(*Notice)
}

// Coordinator is the launcher's side of notices: it relays them and collects
// votes. A job never outlives its launcher, and only the launcher declares a
// rank dead, so the ranks need no consensus protocol of their own. It does no
// I/O, and is not safe for concurrent use.
type Coordinator struct {
	send       func(ranks []int, n *Notice)
	dead, left []bool
	agreements map[string]*agreement
	relayed    map[string]bool
}

// agreement is a vote in progress.
type agreement struct {
	members []int
	votes   map[int][]byte
	next    int // members[:next] have voted, died or left
}

// NewCoordinator returns the Coordinator of a job of size ranks. The function
// send delivers a notice to some ranks, and must not call the Coordinator.
func NewCoordinator(size int, send func(ranks []int, n *Notice)) *Coordinator {
	return &Coordinator{send, make([]bool, size), make([]bool, size), map[string]*agreement{}, map[string]bool{}}
}

// Grow adds n processes, from the number first on. Those that it skips are no ranks.
func (c *Coordinator) Grow(first, n int) {
	for len(c.dead) < first+n {
		c.dead, c.left = append(c.dead, len(c.dead) < first), append(c.left, false)
	}
}

// Left reports whether a rank has begun to finalize.
func (c *Coordinator) Left(rank int) bool { return c.alive(rank) && c.left[rank] }

func (c *Coordinator) alive(rank int) bool { return rank >= 0 && rank < len(c.dead) && !c.dead[rank] }

func (c *Coordinator) present(rank int) bool { return c.alive(rank) && !c.left[rank] }

// Handle acts on a notice from a rank.
func (c *Coordinator) Handle(from int, n *Notice) {
	if !c.alive(from) {
		return
	}
	switch n.Kind {
	case Relay:
		c.relay(from, n)
	case Vote:
		if c.agreements[n.Key] == nil {
			c.agreements[n.Key] = &agreement{members: n.To, votes: map[int][]byte{}}
		}
		c.agreements[n.Key].votes[from] = n.Body
		c.tryFinish(n.Key)
	case Leave:
		c.left[from] = true
		c.tryFinishAll()
	}
}

// Joined undoes the Leave of a rank that joins again. The new world uses the old one's
// context ids, and so its keys.
func (c *Coordinator) Joined(rank int) {
	if c.alive(rank) && c.left[rank] {
		c.left[rank] = false
		clear(c.relayed)
	}
}

// MarkDead removes a rank from all agreements, and drops the votes that it has
// cast in those still open. The caller must already have told the other ranks of
// its death.
func (c *Coordinator) MarkDead(rank int) {
	if c.alive(rank) {
		c.dead[rank] = true
		c.tryFinishAll()
	}
}

// maxRelayKeys bounds the keys that are remembered. A duplicate that slips through does no harm.
const maxRelayKeys = 4096

func (c *Coordinator) relay(from int, n *Notice) {
	if c.relayed[n.Key] {
		return
	}
	if n.Key != "" {
		if len(c.relayed) == maxRelayKeys {
			clear(c.relayed)
		}
		c.relayed[n.Key] = true
	}
	to := slices.Clone(n.To)
	for rank := 0; n.To == nil && rank < len(c.dead); rank++ {
		to = append(to, rank)
	}
	if to = slices.DeleteFunc(to, func(rank int) bool { return !c.alive(rank) }); len(to) > 0 {
		c.send(to, &Notice{Kind: Relay, From: from, Body: n.Body})
	}
}

func (c *Coordinator) tryFinishAll() {
	for key := range c.agreements {
		c.tryFinish(key)
	}
}

// tryFinish sends an agreement's result to its voters, unless a vote is still
// due.
func (c *Coordinator) tryFinish(key string) {
	a := c.agreements[key]
	for ; a.next < len(a.members); a.next++ {
		if rank := a.members[a.next]; c.present(rank) && a.votes[rank] == nil {
			return
		}
	}
	delete(c.agreements, key)
	result := &Notice{Kind: Result, Key: key, Votes: make([][]byte, len(a.members))}
	for i, rank := range a.members {
		if c.alive(rank) {
			result.Votes[i] = a.votes[rank]
		}
	}
	var voters []int
	for i, rank := range a.members {
		if result.Votes[i] != nil {
			voters = append(voters, rank)
		}
	}
	if voters != nil {
		c.send(voters, result)
	}
}
