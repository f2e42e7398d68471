package launcher

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/gompi/gompi/internal/launcher/frame"
	"github.com/gompi/gompi/launcher/internal/control"
)

// agentTree arranges a job's agents, and routes the launcher's orders to them. An order goes to
// the launcher's own children, which pass it on. It is kept for each other agent that it concerns
// until that has it, so that the launcher can adopt an agent whose parent has failed.
type agentTree struct {
	mu        sync.Mutex // also guards each host's treePlace, once its agent runs
	agents    []*host    // by id
	lastOrder uint64
}

// treePlace is a host's place in the agentTree.
type treePlace struct {
	// id is its agent's, and its subtree has those up to end.
	id, end int
	// parent is the agent through which its link passes, or nil. Children are those that were
	// planned to have it as theirs.
	parent   *host
	children []*host

	pending   []order // that its parent was to pass on
	routedAt  uint64  // the latest order that concerned its subtree
	untracked bool    // its link has ended
}

type order struct {
	seq     uint64
	encoded []byte
}

// add gives hosts their places, with at most fanOut remote ones under the launcher or any agent.
// Hosts that follow each other stay together, since they tend to be near.
func (t *agentTree) add(hosts []*host, fanOut int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var remote []*host
	for _, h := range hosts {
		if h.local {
			t.place(nil, []*host{h}, fanOut)
		} else {
			remote = append(remote, h)
		}
	}
	t.place(nil, remote, fanOut)
}

func (t *agentTree) place(parent *host, hosts []*host, fanOut int) {
	subtrees := len(hosts)
	if subtrees > fanOut { // two levels of equal width, if that is enough
		subtrees = min(int(math.Ceil(math.Sqrt(float64(subtrees)))), fanOut)
	}
	for i := range subtrees {
		members := hosts[i*len(hosts)/subtrees : (i+1)*len(hosts)/subtrees]
		root := members[0]
		root.id, root.parent, t.agents = len(t.agents), parent, append(t.agents, root)
		if parent != nil {
			parent.children = append(parent.children, root)
		}
		t.place(root, members[1:], fanOut)
		root.end = len(t.agents)
	}
}

// send numbers an order, and sends it to the agents of the given hosts, or for nil to all. It fails
// only for one that is too large.
func (t *agentTree) send(to []*host, m control.Message) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, h := range to {
		m.To = append(m.To, h.id)
	}
	slices.Sort(m.To)
	m.To, m.Seq = slices.Compact(m.To), t.lastOrder+1
	encoded, err := frame.Encode(&m)
	if err != nil {
		return err
	}
	t.lastOrder++
	if to == nil {
		to = t.agents
	}
	for _, h := range to {
		for ; h != nil && h.routedAt != m.Seq; h = h.parent {
			h.routedAt = m.Seq
			h.route(order{m.Seq, encoded})
		}
	}
	return nil
}

func (h *host) route(o order) {
	switch {
	case h.untracked:
	case h.parent == nil:
		h.link.SendEncoded(o.encoded)
	default:
		for taken := h.link.LastOrder(); len(h.pending) > 0 && h.pending[0].seq <= taken; {
			h.pending[0], h.pending = order{}, h.pending[1:]
		}
		h.pending = append(h.pending, o)
	}
}

// adopt makes h a child of the launcher, and reports whether it had another parent.
func (t *agentTree) adopt(h *host) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, o := range h.pending {
		h.link.SendEncoded(o.encoded)
	}
	had := h.parent != nil
	h.parent, h.pending = nil, nil
	return had
}

func (t *agentTree) parentOf(h *host) *host {
	t.mu.Lock()
	defer t.mu.Unlock()
	return h.parent
}

// byID returns nil for an id that no agent has.
func (t *agentTree) byID(id int) *host {
	t.mu.Lock()
	defer t.mu.Unlock()
	if id < 0 || id >= len(t.agents) {
		return nil
	}
	return t.agents[id]
}

// drop stops keeping orders for a host whose link has ended.
func (t *agentTree) drop(h *host) {
	t.mu.Lock()
	defer t.mu.Unlock()
	h.untracked, h.pending = true, nil
}

// awaitDelivery waits until every agent has confirmed the latest order, which must be for all, or limit has passed.
func (t *agentTree) awaitDelivery(limit time.Duration) {
	delivered := func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		return !slices.ContainsFunc(t.agents, func(h *host) bool { return !h.untracked && h.link.LastOrder() < t.lastOrder })
	}
	for deadline := time.Now().Add(limit); !delivered() && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
}

// track begins to route orders to a host that has been added with untracked set.
func (t *agentTree) track(h *host) {
	t.mu.Lock()
	defer t.mu.Unlock()
	h.untracked = false
}
