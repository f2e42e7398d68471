package algorithm

import "math/bits"

// binary returns this member's place in a binary tree, for pipelining long messages:
// no member has more than two children, however many members there are.
//
// The members are numbered from 1 to p, with member 0 at number shift+1, and the
// tree is in order. A number's height is the position of its lowest set bit, so the
// odd numbers are the leaves. For p = 6:
//
//	      4
//	   /     \
//	  2       6
//	 / \     /
//	1   3   5
//
// A broadcast sends each chunk down the tree, and a reduce sends it up (tree.go).
// The leaves leave half of the links idle, so an allreduce uses a double binary
// tree: even chunks go up and down the tree whose root is member 0, and odd chunks
// the one whose root is member 1, so their shifts differ by 1. No member has children in both, so each sends and receives at most
// twice the message in all.
//
// Cost of a broadcast: ⌊lg p⌋(α + 2nβ) for the first chunk, and 2nβ for each
// further one. A reduce adds 2nγ to every 2nβ. An allreduce is the two in turn.
//
// Source: NCCL, ncclGetBtree and ncclGetDtree in src/graph/trees.cc.
func (g *group) binary(shift int) tree {
	member := func(number int) int { return (number - 1 - shift + g.members) % g.members }
	number := (g.me+shift)%g.members + 1
	t := tree{parent: -1}
	for up := number; up != g.binaryRoot(); {
		low := up & -up
		up = up ^ low | low<<1
		if up <= g.members {
			t.parent = member(up)
			break
		}
	}
	half := number & -number / 2
	if half > 0 {
		t.add(member(number-half), 0, 0)
	}
	for number+half > g.members {
		half /= 2
	}
	if half > 0 {
		t.add(member(number+half), 0, 0)
	}
	return t
}

// binaryRoot returns the number at the root of a binary tree.
func (g *group) binaryRoot() int { return 1 << (bits.Len(uint(g.members)) - 1) }

// rootedBinary returns the binary tree whose root is the group's root.
func (g *group) rootedBinary() tree {
	return g.binary((g.binaryRoot() - 1 - g.root + g.members) % g.members)
}
