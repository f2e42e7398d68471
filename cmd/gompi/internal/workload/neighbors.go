package workload

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/gompi/gompi/mpi"
)

// Exchange is a way to exchange blocks with the neighbours on a grid.
type Exchange int

// The ways.
const (
	Halo Exchange = iota // Irecv, Isend and WaitAll
	NeighborAllgather
	NeighborAlltoall
)

// Neighbors makes the case in which each rank exchanges a block with its two
// neighbours in each dimension of a periodic grid.
func (r *Runner) Neighbors(kind Exchange, dims, bytes int) (*Case, error) {
	return r.elements.neighbors(r, kind, dims, bytes)
}

func (e *typed[T]) neighbors(r *Runner, kind Exchange, dims, bytes int) (*Case, error) {
	shape, err := mpi.Dims(r.ranks, make([]int, dims))
	if err != nil {
		return nil, err
	}
	// In a dimension of one rank, that would only talk to itself.
	shape = shape[:max(slices.IndexFunc(append(shape, 1), func(n int) bool { return n == 1 }), 1)]
	grid, err := r.comm.Cart(shape, slices.Repeat([]bool{true}, len(shape)))
	if err != nil {
		return nil, err
	}
	peers, _, err := grid.Neighbors()
	if err != nil {
		return nil, err
	}
	n := count(bytes, e.size(), len(peers))
	c := r.NewCase(n*len(peers)*e.size(), n)
	c.Close, c.Describe = grid.Free, r.describeExchange(gridName(shape), peers, n*e.size(), 1)
	send, recv, err := e.buffers(n*len(peers), n*len(peers))
	if err != nil {
		return nil, err
	}
	// Blocks 2d and 2d+1 are those of dimension d. What goes one way arrives from the other.
	want := func(i int) int { return e.pattern(peers[i/n])((i/n^1)*n + i%n) }
	switch kind {
	case NeighborAllgather:
		send, want = send[:n], func(i int) int { return e.pattern(peers[i/n])(i % n) }
		c.Run = func() error { return mpi.NeighborAllgather(grid, send, recv) }
	case NeighborAlltoall:
		c.Run = func() error { return mpi.NeighborAlltoall(grid, send, recv) }
	case Halo:
		requests := make([]*mpi.Request, 2*len(peers))
		c.Run = func() error {
			for block, peer := range peers {
				requests[block] = mpi.Irecv(grid, recv[block*n:][:n], peer, block^1)
			}
			for block, peer := range peers {
				requests[len(peers)+block] = mpi.Isend(grid, send[block*n:][:n], peer, block)
			}
			return mpi.WaitAll(requests...)
		}
	}
	return c, e.expect(c, send, e.pattern(r.rank), recv, want)
}

func gridName(shape []int) string {
	name := fmt.Sprint("grid/", shape[0])
	for _, n := range shape[1:] {
		name += fmt.Sprint("x", n)
	}
	return name
}

// Sparse makes the case in which each rank sends a block to a few scattered
// peers, which do not know who sends to them. It needs two ranks, and host memory.
func (r *Runner) Sparse(peers, bytes int) (*Case, error) {
	return r.elements.sparse(r, min(peers, r.ranks-1), bytes)
}

func (e *typed[T]) sparse(r *Runner, peers, bytes int) (*Case, error) {
	n := count(bytes, e.size(), peers)
	send, _, err := e.buffers(n*peers, 0)
	if err != nil {
		return nil, err
	}
	// All ranks use the same distances, so each also receives as many blocks.
	distances := rand.New(rand.NewPCG(1, 1)).Perm(r.ranks - 1)[:peers]
	var targets []int
	var received map[int][]T
	parts := map[int][]T{}
	for block, distance := range distances {
		targets = append(targets, (r.rank+distance+1)%r.ranks)
		parts[targets[block]] = send[block*n:][:n]
	}
	c := r.NewCase(n*peers*e.size(), n)
	c.Describe = r.describeExchange(fmt.Sprint("peers/", peers), targets, n*e.size(), 2+log2(r.ranks)) // acknowledgements, and a barrier
	c.Run = func() (err error) {
		received, err = mpi.AlltoallSparse(r.comm, parts)
		return err
	}
	c.Reset = func() error {
		received = nil
		return e.fill(send, e.pattern(r.rank))
	}
	c.Check = func() (wrong int, err error) {
		for block, distance := range distances {
			source := (r.rank + r.ranks - distance - 1) % r.ranks
			got := received[source]
			if len(got) != n {
				wrong += max(n, len(got))
				continue
			}
			differing, err := e.differences(got, e.pattern(source).after(block*n))
			if err != nil {
				return 0, err
			}
			wrong += differing
		}
		return wrong, nil
	}
	return c, c.Reset()
}

func log2(n int) int { return bits.Len(uint(n - 1)) }

// describeExchange returns the Describe of a case in which every rank sends a block
// to peers placed like these, and waits for so many latencies.
func (r *Runner) describeExchange(name string, peers []int, block, latencies int) func() (string, float64, error) {
	return func() (string, float64, error) {
		latency, near, far := r.Tuning.Node.Latency, 0.0, 0.0
		for _, peer := range peers {
			if r.Nodes[peer] == r.Nodes[r.rank] {
				near += float64(block) / r.Tuning.Node.Bandwidth
				continue
			}
			latency = r.Tuning.Network.Latency
			far += float64(block*r.comm.Place().LocalSize) / r.Tuning.Network.Bandwidth
		}
		return name, latency*float64(latencies) + max(near, far), nil
	}
}
