package launcher

import "testing"

// checkSubtree returns the levels of h's subtree.
func checkSubtree(t *testing.T, h *host, fanOut int) (levels int) {
	t.Helper()
	next := h.id + 1
	for _, child := range h.children {
		if child.parent != h || child.id != next {
			t.Fatalf("agent %d is not where agent %d has it", child.id, h.id)
		}
		next, levels = child.end, max(levels, checkSubtree(t, child, fanOut))
	}
	if next != h.end || len(h.children) > fanOut {
		t.Fatalf("agent %d has %d children, and its subtree ends at %d instead of %d", h.id, len(h.children), next, h.end)
	}
	return levels + 1
}

func TestShapeOfTheAgentTree(t *testing.T) {
	for _, c := range []struct{ hosts, fanOut, roots, levels int }{
		{32, 32, 32, 1}, {33, 32, 6, 2}, {128, 32, 12, 2}, {1056, 32, 32, 2}, {1057, 32, 32, 3}, {7, 2, 2, 3},
	} {
		hosts := []*host{{local: true}}
		for range c.hosts {
			hosts = append(hosts, &host{})
		}
		var tree agentTree
		tree.add(hosts, c.fanOut)
		roots, levels := 0, 0
		for _, h := range hosts[1:] {
			if h.parent == nil {
				roots, levels = roots+1, max(levels, checkSubtree(t, h, c.fanOut))
			}
		}
		if roots != c.roots || levels != c.levels || hosts[0].children != nil || len(tree.agents) != len(hosts) {
			t.Errorf("%+v: got %d roots and %d levels", c, roots, levels)
		}
	}
}
