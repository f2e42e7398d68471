package gpu_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gompi/gompi/gpu"
	"github.com/gompi/gompi/internal/base/device/simulated"
	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpitest"
)

func streamsAndEvents(r *rank) {
	first, second := r.stream(), r.stream()
	wrapped := must(gpu.WrapStream(r.dev, second.Handle()))
	start, copied := must(gpu.NewEvent(r.dev)), must(gpu.NewEvent(r.dev))
	pinned := must(gpu.AllocPinned[byte](r.dev, large))
	from, via := put(r, true, randomBytes(r.Rank(), large)), put(r, true, make([]byte, large))
	check(first.Record(start))
	check(gpu.CopyOn(first, via, from))
	check(first.Record(copied))
	check(wrapped.Wait(copied))
	check(gpu.CopyOn(wrapped, pinned.Slice(), via))
	check(second.Synchronize())
	want(pinned.Slice(), randomBytes(r.Rank(), large), "copies on two streams")
	if !must(copied.Reached()) || must(copied.Since(start)) < 0 {
		panic("the event was not reached, or before an earlier one")
	}
	if err := gpu.CopyOn(first, make([]byte, large), via); !errors.Is(err, mpi.ErrBuffer) {
		panic(fmt.Sprint("a copy to Go's memory gave ", err))
	}
	check(errors.Join(start.Close(), copied.Close(), wrapped.Close(), pinned.Free()))
}

// exchangesOnAStream passes blocks round the ring, with no wait on the host until the end. The
// short ones fill their FIFO several times over.
func exchangesOnAStream(r *rank) {
	s := r.stream()
	sizes := []int{0, 3, 60_000, large}
	var buffers [][2][]byte
	for _, n := range sizes {
		buffers = append(buffers, [2][]byte{put(r, true, randomBytes(r.Rank(), n)), put(r, true, make([]byte, n))})
	}
	c := must(gpu.Bind(r.Comm, s))
	steps := []int{3, 3, 80, 3}
	for step := range slices.Max(steps) {
		check(s.Group(func() (err error) {
			for i, pair := range buffers {
				if step < steps[i] { // the receives first, which outside a group would wait for ever
					err = cmp.Or(err, gpu.Recv(c, pair[1-step%2], r.previous()))
				}
			}
			for i, pair := range buffers {
				if step < steps[i] {
					err = cmp.Or(err, gpu.Send(c, pair[step%2], r.next()))
				}
			}
			return err
		}))
	}
	check(s.Synchronize())
	check(c.Free())
	for i, pair := range buffers {
		want(pair[steps[i]%2], randomBytes((r.Rank()+steps[i]*(r.Size()-1))%r.Size(), sizes[i]), "%d bytes after %d steps", sizes[i], steps[i])
	}
}

// collectivesOnAStream makes each call work on the result of the one before.
func collectivesOnAStream(r *rank) {
	s, p := r.stream(), r.Size()
	for _, n := range []int{2, 200_000} {
		ones := slices.Repeat([]int32{int32(r.Rank() + 1)}, n)
		mine, all, other := put(r, true, ones), put(r, true, make([]int32, n*p)), put(r, true, make([]int32, n*p))
		c, counts := must(gpu.Bind(r.Comm, s)), slices.Repeat([]int{n}, p)
		check(gpu.Allreduce(c, mine, mine, mpi.Sum))
		check(gpu.Allgather(c, mine, other))
		check(gpu.Allgatherv(c, other[:n], all, counts, nil))
		check(gpu.Alltoallv(c, all, counts, nil, other, counts, nil))
		clear(counts) // the call has its own
		check(gpu.Alltoall(c, other, all))
		check(gpu.ReduceScatterBlock(c, all, mine, mpi.Sum))
		check(c.Barrier())
		check(gpu.Gather(c, mine, other, 0))
		check(gpu.Bcast(c, other, 0))
		check(gpu.Reduce(c, other, all, mpi.Sum, p-1))
		check(gpu.Scatter(c, all, mine, p-1))
		if err := gpu.Allgather(c, mine, all[1:]); !errors.Is(err, mpi.ErrCount) && !errors.Is(err, mpi.ErrTruncate) {
			panic(fmt.Sprint("a short buffer gave ", err))
		}
		check(s.Synchronize())
		check(c.Free())
		want(mine, slices.Repeat([]int32{int32(p * p * p * (p + 1) / 2)}, n), "a chain of calls on %d elements", n)
	}
}

// A driver may put the library's streams behind one that waits, so no call on a stream may need them.
func TestCallsOnAStreamNeedNoOtherStream(t *testing.T) {
	for nodes := 1; nodes <= 2; nodes++ {
		config := simulated.Config{Devices: 4, OneHardwareQueue: true, Pooled: func(id uint64) bool { return id%5 == 0 }}
		simulate(t, config, 4, exchangesOnAStream, mpitest.VirtualNodes(nodes))
		simulate(t, config, 4, collectivesOnAStream, mpitest.VirtualNodes(nodes))
	}
}

// A program may block in the driver behind its stream, as in cudaFree, which holds up allocations.
func TestCallsOnAStreamWaitForNoAllocation(t *testing.T) {
	config := simulated.Config{Devices: 4, BlockedThread: true, Pooled: func(id uint64) bool { return id%2 == 0 }}
	simulate(t, config, 2, exchangesOnAStream)
	simulate(t, config, 4, collectivesOnAStream, mpitest.VirtualNodes(2))
}

func TestAGraphIsRefused(t *testing.T) {
	simulate(t, simulated.Config{Devices: 1, Capturing: true}, 1, func(r *rank) {
		c := must(gpu.Bind(r.Comm, r.stream()))
		if err := c.Barrier(); !errors.Is(err, mpi.ErrUnsupported) {
			t.Errorf("got %v", err)
		}
		check(c.Free())
	})
}

func TestCallsOnAStreamReturnBeforeItGetsThere(t *testing.T) {
	simulate(t, simulated.Config{Devices: 2}, 2, func(r *rank) {
		s, buf := r.stream(), put(r, true, slices.Repeat([]byte{byte(r.Rank())}, large))
		c := must(gpu.Bind(r.Comm, s))
		if r.Rank() == 1 {
			check(r.Barrier())
		}
		check(gpu.Bcast(c, buf, 1))
		if r.Rank() == 0 {
			check(r.Barrier()) // which rank 1 passes before it enqueues its part
		}
		check(c.Free())
		want(buf, slices.Repeat([]byte{1}, large), "Bcast")
	})
}

// One rank has a group, and the other makes its calls one after another, in the order that is worst for it.
func TestAGroupAdvancesInAnyOrder(t *testing.T) {
	simulate(t, simulated.Config{Devices: 2}, 2, func(r *rank) {
		s, peer := r.stream(), r.next()
		c := must(gpu.Bind(r.Comm, s))
		out, in := put(r, true, randomBytes(r.Rank(), large)), put(r, true, make([]byte, large+8))
		calls := []func() error{
			func() error { return gpu.Recv(c, in[large:], peer) }, func() error { return gpu.Recv(c, in[:large], peer) },
			func() error { return gpu.Send(c, out[:8], peer) }, func() error { return gpu.Send(c, out, peer) },
		}
		all := func() (err error) {
			for _, call := range calls {
				err = cmp.Or(err, call())
			}
			return err
		}
		if r.Rank() == 0 {
			check(s.Group(all))
		} else {
			check(all())
		}
		check(c.Free())
		want(in, append(randomBytes(peer, large), randomBytes(peer, large)[:8]...), "the exchange")
	})
}

func TestAGroupThatFailsEnqueuesNothing(t *testing.T) {
	simulate(t, simulated.Config{Devices: 1}, 1, func(r *rank) {
		s, buf := r.stream(), put(r, true, make([]byte, 64<<10))
		c := must(gpu.Bind(r.Comm, s))
		err := s.Group(func() error { return cmp.Or(gpu.Recv(c, buf, 0), gpu.Send(c, buf, 1)) })
		tooMuch := s.Group(func() (err error) {
			for range 16 {
				err = cmp.Or(err, gpu.Recv(c, buf, 0))
			}
			return err
		})
		if !errors.Is(err, mpi.ErrRank) || !errors.Is(tooMuch, mpi.ErrCount) || s.Close() == nil {
			t.Errorf("got %v and %v, or the stream closed under its communicator", err, tooMuch)
		}
		check(s.Synchronize())
		check(c.Free())
	})
}

// failuresOnAStream has rank 0 wait for a message, and rank 1 do something else.
func failuresOnAStream(r *rank) {
	for _, n := range []int{8, large} {
		for _, fault := range []string{"revoke", "revoke the parent", "send 1 byte", "send more"} {
			parent, s, buf := must(r.Dup()), r.stream(), put(r, true, make([]byte, 2*large))
			c, expected := must(gpu.Bind(parent, s)), mpi.ErrRevoked
			if r.Rank() == 0 {
				check(gpu.Recv(c, buf[:n], 1))
				check(gpu.CopyOn(s, buf[:1], buf[1:2]))
			}
			check(r.Barrier())
			switch {
			case r.Rank() != 1:
			case fault == "revoke":
				check(c.Revoke())
			case fault == "revoke the parent":
				check(parent.Revoke())
			case fault == "send 1 byte":
				check(gpu.Send(c, buf[:1], 0))
			default:
				check(gpu.Send(c, buf, 0))
			}
			if strings.HasPrefix(fault, "send") {
				expected = mpi.ErrCount
			}
			err := s.Synchronize()
			if r.Rank() == 0 && (!errors.Is(err, expected) && !errors.Is(err, mpi.ErrTruncate) || c.Err() == nil || gpu.Send(c, buf, 1) == nil) {
				panic(fmt.Sprintf("a receive of %d bytes, where the peer does %s, gave %v and %v", n, fault, err, c.Err()))
			}
			check(r.Barrier())
			if err := c.Free(); err != nil && !errors.Is(err, mpi.ErrRevoked) {
				panic(err)
			}
			check(parent.Free())
		}
	}
}

func TestFailuresReleaseTheStream(t *testing.T) {
	simulate(t, simulated.Config{Devices: 2}, 2, failuresOnAStream)
	simulate(t, simulated.Config{Devices: 2}, 2, failuresOnAStream, mpitest.VirtualNodes(2))
}
