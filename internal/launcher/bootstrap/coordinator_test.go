package bootstrap

import (
	"fmt"
	"slices"
	"testing"
)

func TestCoordinator(t *testing.T) {
	var sent []string
	c := NewCoordinator(4, func(ranks []int, n *Notice) {
		for _, rank := range ranks {
			sent = append(sent, fmt.Sprintf("%d %s%s", rank, n.Body, n.Votes))
		}
	})
	expect := func(after string, want ...string) {
		t.Helper()
		if !slices.Equal(sent, want) {
			t.Errorf("after %s: sent %q, want %q", after, sent, want)
		}
		sent = nil
	}
	vote := func(rank int, body string) {
		c.Handle(rank, &Notice{Kind: Vote, Key: "k", To: []int{0, 1, 2, 3}, Body: []byte(body)})
	}

	vote(0, "a")
	vote(2, "c")
	c.MarkDead(0)
	c.Handle(1, &Notice{Kind: Leave})
	expect("all votes but one")
	vote(3, "d")
	expect("the last vote", "2 [  c d]", "3 [  c d]")
	vote(2, "e")
	c.MarkDead(3)
	expect("the death of the last to vote", "2 [  e ]")

	c.Handle(0, &Notice{Kind: Relay, Body: []byte("x")})
	expect("a notice from a dead rank")
	c.Handle(1, &Notice{Kind: Relay, Key: "once", To: []int{-1, 0, 2, 99}, Body: []byte("y")})
	c.Handle(2, &Notice{Kind: Relay, Key: "once", Body: []byte("y")})
	expect("a repeated notice", "2 y[]")
	c.Handle(2, &Notice{Kind: Relay, Body: []byte("z")})
	expect("a notice to all", "1 z[]", "2 z[]")
}
