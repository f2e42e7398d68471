package gpu_test

import (
	"cmp"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/gompi/gompi/gpu"
	"github.com/gompi/gompi/internal/base/device/simulated"
	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpitest"
)

// runLeaking is simulate for a job that may end without freeing what it has.
func runLeaking(t *testing.T, c simulated.Config, ranks int, run func(*rank)) {
	t.Helper()
	c.Kernels = simulatedKernels()
	simulated.New(c).Install(t)
	mpitest.Run(t, ranks, func(world *mpi.Comm) error {
		run(&rank{Comm: world, dev: must(gpu.Select(world))})
		return nil
	}, mpitest.NoChecks())
}

// Rank 0's stream waits for rank 1, which lives, and sends nothing because rank 2 has died.
func TestAThirdRanksDeathReleasesTheStream(t *testing.T) {
	for _, n := range []int{8, large} {
		runLeaking(t, simulated.Config{Devices: 3}, 3, func(r *rank) {
			s := r.stream()
			c := must(gpu.Bind(r.Comm, s))
			switch r.Rank() {
			case 0:
				check(gpu.Recv(c, put(r, true, make([]byte, n)), 1))
				check(mpi.Send(r.Comm, []byte{}, 2, 0))
				if err := s.Synchronize(); !errors.Is(err, mpi.ErrProcFailed) {
					t.Errorf("a receive of %d bytes gave %v", n, err)
				}
				check(mpi.Send(r.Comm, []byte{}, 1, 0))
			case 1:
				check(mpi.Send(r.Comm, []byte{}, 2, 0))
				must(mpi.Recv(r.Comm, []byte{}, 0, 0))
			default:
				must(mpi.Recv(r.Comm, []byte{}, 0, 0))
				must(mpi.Recv(r.Comm, []byte{}, 1, 0))
				mpitest.Die(r.Comm)
			}
		})
	}
}

// Finalize frees pinned memory, which waits for the streams, whose proxies need the worker.
func TestFinalizeReleasesTheStreams(t *testing.T) {
	var streams []*gpu.Stream
	runLeaking(t, simulated.Config{Devices: 1, BlockedThread: true}, 1, func(r *rank) {
		streams = append(streams, r.stream(), r.stream())
		c, buf := must(gpu.Bind(r.Comm, streams[0])), put(r, true, make([]byte, large))
		flags := must(gpu.AllocArray[uint64](must(gpu.NewTeam(r.Comm, r.dev)), 1))
		check(gpu.WaitUntil(streams[1], flags, 0, 1))
		for range 20 {
			check(cmp.Or(gpu.Recv(c, buf, 0), gpu.Recv(c, buf[:8], 0)))
		}
	})
	if streams[0].Synchronize() == nil {
		t.Error("receives that nothing matched have succeeded")
	}
	check(streams[1].Synchronize())
}

// The driver refuses a group's short receive, when its turn is in the stream already.
func TestAGroupThatIsEnqueuedInPartReleasesTheStream(t *testing.T) {
	config := simulated.Config{Devices: 1, RefuseCopy: func(size int) bool { return size == 7 }}
	simulate(t, config, 1, func(r *rank) {
		s, buf := r.stream(), put(r, true, make([]byte, large+7))
		c := must(gpu.Bind(r.Comm, s))
		err := s.Group(func() error { return cmp.Or(gpu.Recv(c, buf[7:], 0), gpu.Recv(c, buf[:7], 0)) })
		if err == nil || s.Synchronize() == nil || c.Err() == nil {
			t.Errorf("the group gave %v, and the communicator has %v", err, c.Err())
		}
		check(c.Free())
	})
}

// Another goroutine enqueues a receive while Synchronize waits, and its message is sent only after that.
func TestSynchronizeWaitsForNoLaterCall(t *testing.T) {
	var enqueueLater atomic.Pointer[func()]
	config := simulated.Config{Devices: 2, OnSynchronize: func() {
		if f := enqueueLater.Swap(nil); f != nil {
			(*f)()
		}
	}}
	simulate(t, config, 2, func(r *rank) {
		s, buf := r.stream(), put(r, true, make([]byte, 8))
		c := must(gpu.Bind(r.Comm, s))
		if r.Rank() == 0 {
			enqueueLater.Store(new(func() { check(gpu.Recv(c, buf, 1)) }))
			check(s.Synchronize())
		}
		check(r.Barrier())
		if r.Rank() == 1 {
			check(gpu.Send(c, buf, 0))
		}
		check(c.Free())
	})
}
