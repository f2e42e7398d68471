package mpi_test

import (
	"context"
	"errors"
	"runtime"
	"testing"

	"github.com/gompi/gompi/collectives"
	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpitest"
)

func TestCollectivesRefuseBadArguments(t *testing.T) {
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		s, other, me := make([]int, 4), make([]int, 4), c.Rank()
		twos := []int{2, 2}
		failsWith(mpi.Bcast(c, s, 2), mpi.ErrRank)
		failsWith(mpi.Gather(c, s[:2], other, -1), mpi.ErrRank)
		failsWith(mpi.Allreduce(c, s, other[:3], mpi.Sum), mpi.ErrCount)
		failsWith(mpi.Allreduce(c, s, other[:3], mpi.Sum), "Allreduce on rank")
		failsWith(mpi.Reduce(c, s, nil, mpi.Sum, me), mpi.ErrCount)
		failsWith(mpi.Allgather(c, s[:1], other), mpi.ErrCount)
		failsWith(mpi.Scatter(c, s[:3], other[:1], me), mpi.ErrCount)
		failsWith(mpi.Alltoall(c, s[:3], other[:3]), mpi.ErrCount)
		failsWith(mpi.ReduceScatterBlock(c, s, other[:1], mpi.Sum), mpi.ErrCount)
		failsWith(mpi.ReduceScatter(c, s, other[:2], []int{4}, mpi.Sum), mpi.ErrCount)
		failsWith(mpi.Allgatherv(c, s[:1], other, twos, nil), mpi.ErrCount)
		failsWith(mpi.Allgatherv(c, s[:1], other, []int{1, 1}, nil), mpi.ErrCount)
		failsWith(mpi.Allgatherv(c, s[:2], other, twos, []int{0, 3}), mpi.ErrCount)
		failsWith(mpi.Allgatherv(c, s[:2], other, twos, []int{-1, 2}), mpi.ErrCount)
		failsWith(mpi.Allgatherv(c, s[:2], other, []int{-2, 6}, nil), mpi.ErrCount)
		failsWith(mpi.Allgatherv(c, s[:2], other, twos, []int{1, 0}), "ranks 1 and 0 overlap")
		failsWith(mpi.Allreduce(c, s[:3], s[1:], mpi.Sum), "same slice twice")
		failsWith(mpi.Allgather(c, s[1:3], s), "own part")
		failsWith(mpi.Alltoallv(c, s, twos, nil, s, twos, []int{2, 0}), "overlap")
		failsWith(mpi.Allreduce(c, s, other, nil), "it is nil")
		failsWith(mpi.Allreduce(c, s, other, mpi.OpFunc[int](nil, true)), "it is nil")
		failsWith(mpi.Allreduce(c, s, other, mpi.Replace), "only for windows")
		failsWith(mpi.Bcast(c, []string{"a"}, 0), mpi.ErrType)
		failsWith(mpi.Allreduce(nil, s, other, mpi.Sum), "it is nil")
		failsWith((*mpi.Comm)(nil).Barrier(), "it is nil")
		failsWith(errorOf(mpi.AlltoallSparse[int](nil, nil)), "it is nil")
		failsWith(errorOf(mpi.Ialltoall(c, s, other[:2]).Wait()), mpi.ErrCount)
		failsWith(errorOf(mpi.BcastInit(c, s, 7)), mpi.ErrRank)
		failsWith(errorOf((*mpi.Persistent)(nil).Start().Wait()), "it is nil")
		failsWith(c.SetTuning(&collectives.Tuning{}), "bandwidth")
		return c.Barrier() // none of that took part in a collective
	})
}

func TestPersistentCollectiveRunsOnceAtATime(t *testing.T) {
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		p := must(c.BarrierInit())
		if c.Rank() == 1 {
			succeed(c.Barrier())
		}
		r := p.Start()
		if c.Rank() == 0 {
			failsWith(errorOf(p.Start().Wait()), "still running")
			r.Cancel()
			succeed(c.Barrier())
		}
		succeed(p.Free())
		failsWith(errorOf(p.Start().Wait()), "freed")
		return errorOf(r.Wait())
	})
}

func TestTwoBlockingCollectivesAtOnceAreAnError(t *testing.T) {
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		if c.Rank() == 1 {
			must(mpi.Recv[byte](c, nil, 0, 0))
			return c.Barrier()
		}
		outcomes := make(chan error)
		for range 2 {
			go func() { outcomes <- c.Barrier() }()
		}
		failsWith(<-outcomes, "another goroutine")
		succeed(mpi.Send[byte](c, nil, 1, 0))
		return <-outcomes
	})
}

func TestCancelledCollectiveRevokesEverywhere(t *testing.T) {
	data := func() []float64 { return make([]float64, 1<<16) }
	for name, cancelled := range map[string]func(c *mpi.Comm, cancel func()) error{
		"before": func(c *mpi.Comm, cancel func()) error {
			cancel()
			return mpi.Allreduce(c, data(), data(), mpi.Sum)
		},
		"persistent": func(c *mpi.Comm, cancel func()) error {
			cancel()
			return errorOf(c.BarrierInit())
		},
		"blocking": func(c *mpi.Comm, cancel func()) error {
			go cancel()
			return mpi.Allreduce(c, data(), data(), mpi.Sum)
		},
		"nonblocking": func(c *mpi.Comm, cancel func()) error {
			r := mpi.Iallreduce(c, data(), data(), mpi.Sum)
			cancel()
			return errorOf(r.Wait())
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEveryLane(t, 4, func(world *mpi.Comm) error {
				c := must(world.Dup())
				switch c.Rank() {
				case 0:
					ctx, cancel := context.WithCancel(context.Background())
					failsWith(cancelled(c.WithContext(ctx), cancel), context.Canceled)
				case 3: // never joins
					failsWith(errorOf(mpi.Recv[byte](c, nil, 0, 0)), mpi.ErrRevoked)
				default:
					failsWith(mpi.Allreduce(c, data(), data(), mpi.Sum), mpi.ErrRevoked)
				}
				failsWith(c.Barrier(), mpi.ErrRevoked)
				return errors.Join(c.Free(), world.Barrier())
			})
		})
	}
}

func TestCancelledSparseExchangeRevokes(t *testing.T) {
	mpitest.Run(t, 3, func(world *mpi.Comm) error {
		c, parts := must(world.Dup()), map[int][]int{2: {1}}
		switch c.Rank() {
		case 0:
			ctx, cancel := context.WithCancel(context.Background())
			go cancel()
			failsWith(errorOf(mpi.AlltoallSparse(c.WithContext(ctx), parts)), context.Canceled)
		case 1:
			failsWith(errorOf(mpi.AlltoallSparse(c, parts)), mpi.ErrRevoked)
		}
		return errors.Join(world.Barrier(), c.Free())
	})
}

func TestPanicInAnOperationFailsEveryRank(t *testing.T) {
	broken := mpi.OpFunc(func(a, b int) int { panic("no sum today") }, true)
	mpitest.Run(t, 6, func(world *mpi.Comm) error {
		c, s := must(world.Dup()), []int{1}
		failsWith(mpi.Allreduce(c, s, s, broken), "no sum today")
		return c.Free()
	})
}

// The ranks only wait on a channel, so the offload workers must do it all.
func TestNonblockingCollectivesAdvanceInTheBackground(t *testing.T) {
	onEveryLane(t, 4, func(c *mpi.Comm) error {
		s := make([]int32, 400_000)
		s[len(s)-1] = 1
		r := mpi.Iallreduce(c, s, s, mpi.Sum)
		<-r.Done()
		same("the last element", s[len(s)-1], 4)
		return errorOf(r.Wait())
	})
}

func TestEveryWayToMakeSomethingRevokesWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	mpitest.Run(t, 1, func(world *mpi.Comm) error {
		for name, call := range map[string]func(c *mpi.Comm) error{
			"Dup":         func(c *mpi.Comm) error { return errorOf(c.Dup()) },
			"Split":       func(c *mpi.Comm) error { return errorOf(c.Split(0, 0)) },
			"SplitNode":   func(c *mpi.Comm) error { return errorOf(c.SplitNode(0)) },
			"Create":      func(c *mpi.Comm) error { return errorOf(c.Create(world.Group())) },
			"CreateGroup": func(c *mpi.Comm) error { return errorOf(c.CreateGroup(world.Group(), 0)) },
			"Cart":        func(c *mpi.Comm) error { return errorOf(c.Cart([]int{1}, nil)) },
			"Sub":         func(c *mpi.Comm) error { return errorOf(c.Sub([]bool{true})) },
			"Graph":       func(c *mpi.Comm) error { return errorOf(c.Graph([][]int{nil})) },
			"DistGraph":   func(c *mpi.Comm) error { return errorOf(c.DistGraph(nil)) },
			"WinAllocate": func(c *mpi.Comm) error { return errorOf(mpi.WinAllocate[int](c, 1)) },
		} {
			c := must(world.Cart([]int{1}, nil))
			failsWith(call(c.WithContext(ctx)), context.Canceled)
			same("revoked by "+name, c.IsRevoked(), true)
		}
		return nil
	})
}

// A refused call has taken no part, also if it is made of several collectives.
// So it can be made again, and the other rank notices nothing.
func TestCallOfSeveralRoundsIsRefusedWhole(t *testing.T) {
	join := mpi.OpFunc(func(a, b string) string { return a + b }, false)
	for name, call := range map[string]func(c *mpi.Comm) error{
		"AllgatherValue": func(c *mpi.Comm) error { return errorOf(mpi.AllgatherValue(c, "v")) },
		"AllreduceValue": func(c *mpi.Comm) error { return errorOf(mpi.AllreduceValue(c, "v", join)) },
		"DistGraph":      func(c *mpi.Comm) error { return errorOf(c.DistGraph(nil)) },
		"WinAllocate":    func(c *mpi.Comm) error { return errorOf(mpi.WinAllocate[int](c, 1)) },
	} {
		t.Run(name, func(t *testing.T) {
			mpitest.Run(t, 2, func(c *mpi.Comm) error {
				const calls = 100
				outcomes := make(chan error, 2)
				repeat := func() {
					var err error
					for done := 0; done < calls && err == nil; {
						if err = call(c); errors.Is(err, mpi.ErrSync) {
							err = nil
							runtime.Gosched()
						} else {
							done++
						}
					}
					outcomes <- err
				}
				if c.Rank() == 0 {
					go repeat()
				} else {
					repeat()
				}
				repeat()
				return errors.Join(<-outcomes, <-outcomes)
			}, mpitest.NoChecks())
		})
	}
}

// The root finishes a Bcast that the other rank never enters, so no collective
// fails half-way. What it left in shared memory must not reach the next communicator.
func TestCancelledCollectiveLeavesNothingForALaterCommunicator(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		c := must(world.Dup())
		succeed(c.Barrier())
		succeed(c.Barrier())
		if c.Rank() == 1 {
			succeed(mpi.Bcast(c, []int{1}, 1))
		}
		succeed(world.Barrier())
		if c.Rank() == 0 {
			failsWith(mpi.Bcast(c.WithContext(ctx), []int{0}, 1), context.Canceled)
		}
		succeed(c.Free())
		succeed(world.Barrier())

		c, data := must(world.Dup()), []int{2 * world.Rank()}
		succeed(mpi.Bcast(c, data, 1))
		same("the data", data, []int{2})
		return c.Free()
	}, mpitest.NoChecks())
}
