package mpi_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpitest"
)

// The sides have different partitions, goroutines fill the sender's in any order, and the sender
// may run ahead.
func TestPartitionsArriveWhole(t *testing.T) {
	onEveryLane(t, 2, func(c *mpi.Comm) error {
		for _, shape := range []struct{ sent, received, unit int }{{1, 1, 0}, {1, 4, 3}, {33, 17, 1}, {200, 1, 2}, {3, 2, 50_000}} {
			buf := make([]byte, shape.sent*shape.received*shape.unit)
			if c.Rank() == 0 {
				p, size := must(mpi.PsendInit(c, buf, shape.sent, 1, 5)), shape.received*shape.unit
				for run := range 3 {
					r, data := p.Start(), patterned(run, len(buf))
					var fillers sync.WaitGroup
					for _, i := range rand.New(rand.NewPCG(uint64(run), 1)).Perm(shape.sent) {
						fillers.Go(func() {
							copy(buf[i*size:][:size], data[i*size:])
							succeed(p.Ready(i))
						})
					}
					must(r.Wait())
					fillers.Wait()
				}
				succeed(p.Free())
				continue
			}
			p, size := must(mpi.PrecvInit(c, buf, shape.received, 0, 5)), shape.sent*shape.unit
			for run := range 3 {
				r, data := p.Start(), patterned(run, len(buf))
				for i := range shape.received {
					for !must(p.Arrived(i)) {
					}
					succeed(sameBytes(fmt.Sprint(shape, " partition ", i), buf[i*size:][:size], data[i*size:][:size]))
				}
				st := must(r.Wait())
				same("status", []int{st.Source, st.Tag, st.Count}, []int{0, 5, len(buf)})
			}
			succeed(p.Free())
		}
		return nil
	})
}

func TestAPartitionArrivesBeforeTheOthersAreReady(t *testing.T) {
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		if c.Rank() == 0 {
			first, second := must(mpi.PsendInit(c, []int{1, 2}, 2, 1, 0)), must(mpi.PsendInit(c, []int{3}, 1, 1, 0))
			later, sooner := first.Start(), second.Start()
			succeed(errors.Join(mpi.Bsend(c, []int{9}, 1, 0), second.Ready(0), first.Ready(1), c.Barrier(), first.Ready(0)))
			must(sooner.Wait())
			must(later.Wait())
			return nil
		}
		got := make([]int, 4)
		first, second := must(mpi.PrecvInit(c, got[:2], 2, 0, 0)), must(mpi.PrecvInit(c, got[2:3], 1, 0, 0))
		must(second.Start().Wait())
		r := first.Start()
		for !must(first.Arrived(1)) {
		}
		same("arrived", []bool{must(first.Arrived(0))}, []bool{false})
		succeed(c.Barrier())
		must(r.Wait())
		must(mpi.Recv(c, got[3:], mpi.AnySource, mpi.AnyTag))
		same("data", got, []int{1, 2, 3, 9})
		return nil
	})
}

func TestPartitionedErrors(t *testing.T) {
	mpitest.Run(t, 1, func(world *mpi.Comm) error {
		c, buf := must(world.Dup()), make([]int32, 6)
		expect := func(what string, err, class error) {
			if !errors.Is(err, class) {
				t.Errorf("%s gave %v; want %v", what, err, class)
			}
		}
		wait := func(r *mpi.Request) error {
			_, err := r.Wait()
			return err
		}
		_, err := mpi.PsendInit(c, buf, 4, 0, 0)
		expect("uneven partitions", err, mpi.ErrCount)
		_, err = mpi.PsendInit(c, buf, 0, 0, 0)
		expect("no partitions", err, mpi.ErrArg)
		_, err = mpi.PrecvInit(c, buf, 2, mpi.AnySource, 0)
		expect("a wildcard", err, mpi.ErrRank)

		send, short := must(mpi.PsendInit(c, slices.Clone(buf), 3, 0, 0)), must(mpi.PrecvInit(c, buf[:3], 1, 0, 0))
		expect("Ready before Start", send.Ready(0), mpi.ErrRequest)
		r := send.Start()
		expect("a partition twice", send.Ready(0, 1, 1), mpi.ErrArg)
		expect("a second Start", wait(send.Start()), mpi.ErrRequest)
		expect("Free while running", send.Free(), mpi.ErrRequest)
		expect("Ready on a receive", short.Ready(0), mpi.ErrRequest)
		succeed(errors.Join(send.Ready(0, 1, 2), wait(r)))
		expect("a short buffer", wait(short.Start()), mpi.ErrTruncate)

		must(mpi.PsendInit(c, make([]float32, 6), 1, 0, 1))
		expect("another type", wait(must(mpi.PrecvInit(c, buf, 1, 0, 1)).Start()), mpi.ErrType)

		nowhere := must(mpi.PsendInit(c, buf, 2, mpi.ProcNull, 0))
		r = nowhere.Start()
		succeed(errors.Join(nowhere.Ready(1, 0), wait(r), wait(must(mpi.PrecvInit(c, buf, 2, mpi.ProcNull, 0)).Start())))

		r = must(mpi.PrecvInit(c, buf, 1, 0, 2)).Start()
		succeed(c.Revoke())
		expect("a revocation", wait(r), mpi.ErrRevoked)
		return c.Free()
	})
}
