package gpu_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/gompi/gompi/gpu"
	"github.com/gompi/gompi/internal/base/device/simulated"
	"github.com/gompi/gompi/mpi"
)

// part is what one rank has for another in the uneven calls. The last rank gives and gets nothing.
func (r *rank) part(from, to, scale int) []byte {
	if last := r.Size() - 1; last > 1 && (from == last || to == last) {
		return nil
	}
	return randomBytes(from*16+to, (from+2*to)%3*scale+to)
}

func vForms(r *rank) {
	for _, scale := range []int{5, 70_000} {
		var sent, expected []byte
		var sendCounts, recvCounts []int
		for peer := range r.Size() {
			out, in := r.part(r.Rank(), peer, scale), r.part(peer, r.Rank(), scale)
			sent, expected = append(sent, out...), append(expected, in...)
			sendCounts, recvCounts = append(sendCounts, len(out)), append(recvCounts, len(in))
		}
		recv := put(r, true, make([]byte, len(expected)))
		check(mpi.Alltoallv(r.Comm, put(r, true, sent), sendCounts, nil, recv, recvCounts, nil))
		want(recv, expected, "Alltoallv at scale %d", scale)

		recv = put(r, true, make([]byte, len(expected)))
		check(mpi.Gatherv(r.Comm, put(r, true, r.part(r.Rank(), 0, scale)), recv, recvCounts, nil, 0))
		if r.Rank() == 0 {
			want(recv, expected, "Gatherv at scale %d", scale)
		}
		mine := r.part(0, r.Rank(), scale)
		recv = put(r, true, make([]byte, len(mine)))
		check(mpi.Scatterv(r.Comm, put(r, true, sent), recv, sendCounts, nil, 0))
		want(recv, mine, "Scatterv at scale %d", scale)
	}
	ring := must(r.Cart([]int{r.Size()}, []bool{true}))
	recv := put(r, true, make([]int32, 2))
	check(mpi.NeighborAlltoall(ring, put(r, true, []int32{int32(-r.Rank()), int32(r.Rank())}), recv))
	want(recv, []int32{int32(r.previous()), int32(-r.next())}, "NeighborAlltoall")
	check(ring.Free())
	bits := put(r, true, []uint8{1 << r.Rank(), 200 + uint8(r.Rank())})
	check(mpi.Allreduce(r.Comm, bits[:1], bits[:1], mpi.BOr))
	check(mpi.Scan(r.Comm, bits[1:], bits[1:], mpi.Max))
	want(bits, []uint8{1<<r.Size() - 1, 200 + uint8(r.Rank())}, "BOr and Max of bytes")
}

func sparse(r *rank) {
	for _, scale := range []int{5, 70_000} {
		parts, total := map[int][]byte{}, 0
		for peer := range r.Size() {
			parts[peer], total = put(r, true, r.part(r.Rank(), peer, scale)), total+len(r.part(peer, r.Rank(), scale))
		}
		recv := put(r, true, make([]byte, total))
		got := must(gpu.AlltoallSparse(r.Comm, parts, recv))
		for peer := range r.Size() {
			want(got[peer], r.part(peer, r.Rank(), scale), "the part from rank %d", peer)
		}
		if r.Rank() == 1 {
			recv = recv[1:]
		}
		if _, err := gpu.AlltoallSparse(r.Comm, parts, recv); r.Size() > 1 && !errors.Is(err, mpi.ErrTruncate) {
			panic(fmt.Sprintf("a short buffer on rank 1 gave rank %d: %v", r.Rank(), err))
		}
	}
}

func TestOneRankStagesNothing(t *testing.T) {
	n := simulate(t, simulated.Config{Devices: 1}, 1, func(r *rank) {
		values := randomBytes(0, large)
		a, b, c := put(r, true, values), put(r, true, make([]byte, large)), put(r, true, make([]byte, large))
		check(errors.Join(mpi.Allreduce(r.Comm, a, b, mpi.Sum), mpi.Bcast(r.Comm, b, 0), mpi.Allgatherv(r.Comm, b, c, []int{large}, nil)))
		want(c, values, "a chain of calls")
	})
	if n.Staged != 0 {
		t.Errorf("%+v", n)
	}
}

func TestNothingPassesThroughTheHostWithinANode(t *testing.T) {
	longMessages := func(r *rank) {
		for _, n := range []int{large, 40 << 20} {
			send, recv := put(r, true, slices.Repeat([]byte{byte(r.Rank()), 7}, n/2)), put(r, true, make([]byte, n/2*2))
			must(mpi.Sendrecv(r.Comm, send, r.next(), 0, recv, r.previous(), 0))
			want(recv, slices.Repeat([]byte{byte(r.previous()), 7}, n/2), "a message of %d bytes", n)
		}
	}
	for _, pooled := range []bool{false, true} {
		config := simulated.Config{Devices: 3, Pooled: func(uint64) bool { return pooled }}
		for _, s := range []scenario{{"v forms", vForms}, {"sparse", sparse}, {"long messages", longMessages}} {
			if n := simulate(t, config, 3, s.run); n.Staged != 0 {
				t.Errorf("%s, pooled %v: %+v", s.name, pooled, n)
			}
		}
	}
}
