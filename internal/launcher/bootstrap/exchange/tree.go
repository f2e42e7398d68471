package exchange

import (
	"fmt"
	"io"
	"time"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/launcher/frame"
	"github.com/gompi/gompi/internal/launcher/resume"
)

const (
	// fanOut is the most children that a rank has in its node, and that a node has.
	fanOut = 16
	// verdictDelay is how long a rank keeps quiet about a broken branch. That is most often the
	// death of a rank, for which the process manager ends the job with a better message.
	verdictDelay = 2 * time.Second
)

// tree implements Exchange on connections between the ranks. The ranks of a node form a tree under
// its first, and those first ranks form one under rank 0. So a table enters each node once, and goes
// on within it as a descriptor.
type tree struct {
	Store
	rank, size int
	parent     branch // unused in rank 0
	children   []branch
	party      *resume.Party
	listener   *resume.Listener // nil without children
	// kept is set if the connections outlast Finalize. See Client.KeepTree.
	kept   bool
	placed []int
}

// branch is the connection to a parent or child.
type branch struct {
	rank   int
	conn   io.WriteCloser
	reader io.Reader
}

// gathered is what the ranks of a subtree have given to one Allgather.
type gathered struct {
	Ranks  []int
	Bodies [][]byte
}

// newTree finds a rank's place. Without placed, all ranks count as one node.
func newTree(s Store, rank, size int, placed []int) *tree {
	nodeOf := func(rank int) int {
		if placed == nil {
			return 0
		}
		return placed[rank]
	}
	var leaders, neighbors []int
	seen := map[int]bool{}
	for r := range size {
		if node := nodeOf(r); !seen[node] {
			seen[node], leaders = true, append(leaders, r)
		}
		if nodeOf(r) == nodeOf(rank) {
			neighbors = append(neighbors, r)
		}
	}
	t := &tree{Store: s, rank: rank, size: size, placed: placed}
	for _, members := range [][]int{leaders, neighbors} {
		for i := 1; i < len(members); i++ {
			switch parent := members[(i-1)/fanOut]; rank {
			case members[i]:
				t.parent.rank = parent
			case parent:
				t.children = append(t.children, branch{rank: members[i]})
			}
		}
	}
	return t
}

func (b *branch) lost(err error) error {
	time.Sleep(verdictDelay)
	return fmt.Errorf("lost contact with rank %d: %w", b.rank, err)
}

func (t *tree) Allgather(body []byte) (*bootstrap.SharedTable, error) {
	var all gathered
	if len(body) > 0 {
		all = gathered{[]int{t.rank}, [][]byte{body}}
	}
	for _, child := range t.children {
		below, err := frame.Read[gathered](child.reader)
		if err != nil {
			return nil, child.lost(err)
		}
		all.Ranks, all.Bodies = append(all.Ranks, below.Ranks...), append(all.Bodies, below.Bodies...)
	}
	complete := t.askParent
	if t.rank == 0 {
		complete = t.makeTable
	}
	table, err := complete(&all)
	if err != nil || len(t.children) == 0 {
		return table, err
	}
	if !table.Shared() {
		table = bootstrap.Share(table.Table)
	}
	for _, child := range t.children {
		if err := table.Send(child.conn); err != nil {
			table.Close()
			return nil, child.lost(err)
		}
	}
	return table, nil
}

func (t *tree) askParent(own *gathered) (*bootstrap.SharedTable, error) {
	if err := frame.Write(t.parent.conn, own); err != nil {
		return nil, t.parent.lost(err)
	}
	m, err := frame.Read[bootstrap.Message](t.parent.reader)
	if err != nil {
		return nil, t.parent.lost(err)
	}
	return bootstrap.TableOf(m, t.parent.reader)
}

func (t *tree) makeTable(all *gathered) (*bootstrap.SharedTable, error) {
	entries := make([][]byte, t.size)
	for i, rank := range all.Ranks {
		if rank < 0 || rank >= t.size || i >= len(all.Bodies) {
			return nil, fmt.Errorf("a value has come from rank %d in a job of %d", rank, t.size)
		}
		entries[rank] = all.Bodies[i]
	}
	table, err := bootstrap.NewTable(entries)
	return &bootstrap.SharedTable{Table: table}, err
}

// Finalize first waits until the children have the last table, in case it has to be sent again.
func (t *tree) Finalize() error {
	t.confirm()
	if !t.kept {
		t.close()
	}
	return t.Store.Finalize()
}

// confirm tells the parent that this rank has the last table, and waits to hear the same from the
// children. A rank that has closed its connection needs no more, so errors do not matter. Nothing is sent
// downwards, since what is unread would turn a child's close into a reset, and its parent would wait for it.
func (t *tree) confirm() {
	if t.rank > 0 {
		_ = frame.Write(t.parent.conn, new(gathered))
	}
	for _, child := range t.children {
		_, _ = frame.Read[gathered](child.reader)
	}
}

func (t *tree) close() {
	for _, b := range append(t.children, t.parent) {
		if b.conn != nil {
			b.conn.Close()
		}
	}
	if t.listener != nil {
		t.listener.Close()
	}
}
