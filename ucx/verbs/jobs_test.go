package verbs

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/gompi/gompi/gpu"
	devices "github.com/gompi/gompi/internal/base/device/simulated"
	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/internal/ucx/lane/lanetest"
	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpitest"
	"github.com/gompi/gompi/shmem"
	"github.com/gompi/gompi/ucx/internal/optional"
	"github.com/gompi/gompi/ucx/verbs/internal/card"
	"github.com/gompi/gompi/ucx/verbs/internal/simulated"
)

// run runs a job on two nodes. F panics if something is wrong.
func run(t *testing.T, library card.Library, ranks int, f func(world *mpi.Comm), opts ...mpitest.Option) {
	t.Helper()
	defer func() { optional.Verbs = open }()
	optional.Verbs = func(job *bootstrap.Job, s *setting.Settings) (lane.Lane, error) { return newAdapter(library, job, s) }
	mpitest.Run(t, ranks, func(world *mpi.Comm) error { f(world); return nil }, append(opts, mpitest.VirtualNodes(2))...)
}

func expect(ok bool, format string, args ...any) {
	if !ok {
		panic(fmt.Sprintf(format, args...))
	}
}

func pingPong(world *mpi.Comm, sizes ...int) {
	for i, size := range sizes {
		data, peer := lanetest.Pattern(i, size), 1-world.Rank()
		if i%2 == world.Rank() {
			check(mpi.Send(world, data, peer, 0))
			continue
		}
		got := make([]byte, size)
		must(mpi.Recv(world, got, peer, 0))
		expect(bytes.Equal(got, data), "a message of %d bytes is wrong", size)
	}
}

// unreachableGbits makes a receiver try writes after its first reads, however quick those were. It
// tries a protocol only if the ports' speed promises about what it has measured for the best so far.
const unreachableGbits = 1 << 14

func TestTheLaneIsChosenAndRendezvousReadsAndWrites(t *testing.T) {
	const size, count = 256 << 10, 24
	f := &simulated.Fabric{Gbits: unreachableGbits}
	run(t, f, 2, func(world *mpi.Comm) { pingPong(world, slices.Repeat([]int{size}, count)...) })
	if c := f.Counts(); c.Bytes[card.Read] < 6*size || c.Bytes[card.Write] < size/2 || c.Pinned != 0 {
		t.Errorf("got %+v", c)
	}
}

func TestSharedMemoryIsPreferredWithinANode(t *testing.T) {
	f := new(simulated.Fabric)
	run(t, f, min(runtime.NumCPU()+2, 16), func(world *mpi.Comm) { // ranks that share cores make shared memory slower
		if world.Rank() < 2 {
			pingPong(world, 8, 8, 1<<20)
		}
	})
	if c := f.Counts(); c.Registrations == 0 || c.Work[card.Send] != 0 {
		t.Errorf("got %+v", c)
	}
}

func TestMessagesThatCannotBeRegisteredAreCopied(t *testing.T) {
	text := warnings(t, func() {
		run(t, &simulated.Fabric{PinLimit: 3 << 20}, 2, func(world *mpi.Comm) { pingPong(world, 0, 8, 9000, 1<<20, 1<<20) })
	})
	if n := bytes.Count([]byte(text), []byte("cannot register 1048576 bytes")); n != 2 {
		t.Errorf("the warnings are %q", text)
	}
}

func TestEncryptionLeavesTheLaneOut(t *testing.T) {
	f := new(simulated.Fabric)
	run(t, f, 2, func(world *mpi.Comm) { pingPong(world, 8, 8) }, mpitest.Setting("GOMPI_ENCRYPT", "1"))
	if c := f.Counts(); c.Registrations != 0 {
		t.Errorf("got %+v", c)
	}
}

func TestANetworkThatCarriesNoRoCELeavesTheJobOnTCP(t *testing.T) {
	f := &simulated.Fabric{LoseDatagram: func(string) bool { return true }}
	text := warnings(t, func() {
		run(t, f, 2, func(world *mpi.Comm) { pingPong(world, 8, 8, 1<<20) }, mpitest.Setting("GOMPI_FAILURE_TIMEOUT", "2"))
	})
	want := "cannot reach rank 1 on "
	if c := f.Counts(); strings.Count(text, "\n") != 1 || !strings.Contains(text, want) || c.Work[card.Send] != 0 || c.Pinned != 0 {
		t.Errorf("the warnings are %q, and the counts %+v", text, c)
	}
}

// The receiver sends nothing, so only the launcher can tell it.
func TestTheLossOfTheFirstRailIsAnErrorOnBothRanks(t *testing.T) {
	f := &simulated.Fabric{Rails: 2}
	run(t, f, 2, func(world *mpi.Comm) {
		pingPong(world, 1<<20, 1<<20, 8, 8)
		var err error
		if world.Rank() == 0 {
			f.Sever(1)
			err = mpi.Send(world, make([]byte, 1<<20), 1, 0)
		} else {
			_, err = mpi.Recv(world, make([]byte, 1<<20), 0, 0)
		}
		expect(errors.Is(err, mpi.ErrProcFailed) && strings.Contains(err.Error(), "from sim0:1"), "got %v", err)
	})
}

func TestDeviceMemory(t *testing.T) {
	const size, rounds = 256 << 10, 8
	for name, c := range map[string]struct{ allowed, managed, staged bool }{
		"registered": {allowed: true}, "refused": {staged: true}, "managed": {allowed: true, managed: true, staged: true},
	} {
		t.Run(name, func(t *testing.T) {
			driver, f := devices.New(devices.Config{Devices: 1, NoHandles: c.managed}), &simulated.Fabric{Gbits: unreachableGbits}
			driver.Install(t)
			if c.allowed {
				f.DeviceMemory = driver.Backing
			}
			run(t, f, 2, func(world *mpi.Comm) {
				dev, peer := must(gpu.Open(0)), 1-world.Rank()
				exchange := func(seed int, onDevice bool) {
					// The driver gives out the same addresses again, with other memory behind them.
					buffer := must(gpu.Alloc[byte](dev, size))
					data, host := lanetest.Pattern(seed, size), make([]byte, size)
					switch {
					case world.Rank() == 0:
						copy(driver.Backing(buffer.DeviceSlice()), data)
						check(mpi.Send(world, buffer.DeviceSlice(), peer, 0))
					case onDevice:
						must(mpi.Recv(world, buffer.DeviceSlice(), peer, 0))
						expect(bytes.Equal(driver.Backing(buffer.DeviceSlice()), data), "message %d is wrong", seed)
					default:
						must(mpi.Recv(world, host, peer, 0))
						expect(bytes.Equal(host, data), "message %d is wrong", seed)
					}
					check(buffer.Free())
				}
				for i := range rounds {
					exchange(i, true)
				}
				check(world.Barrier())
				staged, read := driver.Counts().Staged, f.Counts().Bytes[card.Read]
				expect(c.staged == (staged > 0) && c.staged == (read < rounds*size), "%d bytes were staged, and %d read", staged, read)
				check(world.Barrier())
				for i := range rounds { // enough for the sender to be asked to write
					exchange(rounds+i, false)
				}
			})
			if written := f.Counts().Bytes[card.Write]; c.staged != (written == 0) {
				t.Errorf("%d bytes were written from the device", written)
			}
		})
	}
}

// A window's accesses need nothing but the cards, until an update that only a processor can make.
func TestWindowsUseTheCards(t *testing.T) {
	const n, updates = 4000, 50
	f := new(simulated.Fabric)
	run(t, f, 4, func(world *mpi.Comm) {
		team := must(shmem.NewTeam(world))
		data, counter := must(shmem.Alloc[int64](team, n)), must(shmem.Alloc[int64](team, 2))
		far := (world.Rank() + 2) % 4
		check(team.Barrier())
		mine, got := slices.Repeat([]int64{int64(world.Rank() + 1)}, n), make([]int64, n)
		check(data.Put(mine[:1], far, 0))
		check(data.Put(mine[1:], far, 1))
		check(team.Quiet())
		check(data.Get(got, far, 0))
		expect(slices.Equal(got, mine), "the data came back wrong")
		for range updates {
			must(counter.FetchAndOp(1, 0, 0, mpi.Sum))
		}
		expect(must(counter.CompareAndSwap(7, 0, far, 1)) == 0, "the swap fetched the wrong value")
		must(shmem.WaitUntil(counter, 1, func(v int64) bool { return v == 7 }))
		check(team.Barrier())
		expect(world.Rank() != 0 || counter.Local()[0] == 4*updates, "the counter is %d", counter.Local()[0])
	})
	c := f.Counts()
	if c.Bytes[card.Write] != 4*8*n || c.Bytes[card.Read] < 4*8*n || c.Work[card.FetchAdd] != 4*updates || c.Work[card.CompareSwap] != 4 {
		t.Errorf("got %+v", c)
	}
}

func onBothLanes(t *testing.T, ranks int, f func(world *mpi.Comm)) {
	for _, lanes := range []string{"shm,verbs", "verbs", "shm,rdma"} {
		t.Run(lanes, func(t *testing.T) { run(t, cards(), ranks, f, mpitest.Setting("GOMPI_LANES", lanes)) })
	}
}

func window(world *mpi.Comm, allocated bool, n int) *mpi.Win[int64] {
	if allocated {
		return must(mpi.WinAllocate[int64](world, n))
	}
	return must(mpi.WinCreate(world, make([]int64, n)))
}

// Each rank in turn ends the lane's atomic operations, in the middle of everybody's updates.
func TestUpdatesStayAtomicAndOrderedWhenWaysMixOnCards(t *testing.T) {
	const ranks, updates = 4, 24
	onBothLanes(t, ranks, func(world *mpi.Comm) {
		me := world.Rank()
		for spoiler := range ranks + 1 {
			win := window(world, spoiler < ranks, 2+ranks)
			check(win.LockAll())
			tickets := make([]int64, 0, updates)
			for i := range int64(updates) {
				check(win.Update(1, 0, 0, mpi.Sum))
				tickets = append(tickets, must(win.FetchAndOp(1, 0, 1, mpi.Sum)))
				// No flush comes between these, on a word of this rank's own.
				check(win.Update(2, 0, 2+me, mpi.Sum))
				if me == spoiler%ranks && i >= updates/3 {
					check(win.Accumulate([]int64{0, 0}, 0, 0, mpi.Sum))
					check(win.Update(3*i+2, 0, 2+me, mpi.Replace))
				}
				old := must(win.CompareAndSwap(3*i+3, 3*i+2, 0, 2+me))
				expect(old == 3*i+2, "update %d found %d", i, old)
			}
			check(win.UnlockAll())
			all := make([]int64, ranks*updates)
			check(mpi.Allgather(world, tickets, all))
			slices.Sort(all)
			expect(len(slices.Compact(all)) == ranks*updates, "a ticket was drawn twice")
			expect(me != 0 || win.Local()[0] == ranks*updates, "the sum is %d", win.Local()[0])
			check(win.Free())
		}
	})
}

func TestEpochsCompleteRemoteOperationsOnCards(t *testing.T) {
	const n = 1500
	onBothLanes(t, 4, func(world *mpi.Comm) {
		me := world.Rank()
		near, far := me^1, me^2
		fill := func(v int) []int64 { return slices.Repeat([]int64{int64(v)}, n) }
		for _, allocated := range []bool{true, false} {
			win, got := window(world, allocated, n), make([]int64, n)
			// What a neighbor has put, a remote read of the next epoch sees.
			check(win.Fence())
			check(win.Put(fill(me+1), near, 0))
			check(win.Fence())
			check(win.Get(got, far, 0))
			check(win.Fence())
			expect(slices.Equal(got, fill((far^1)+1)), "a get after a fence gave %d", got[0])

			group := must(world.Group().Incl(far))
			check(win.Post(group))
			check(win.Start(group))
			check(win.Put(fill(0), far, 0))
			check(win.Complete())
			check(win.Wait())
			expect(slices.Equal(win.Local(), fill(0)), "Wait returned before the put")
			check(world.Barrier())

			for range 5 {
				check(win.Lock(mpi.LockExclusive, 0))
				check(win.Get(got, 0, 0))
				check(win.Flush(0))
				expect(slices.Equal(got, fill(int(got[0]))), "the lock was released before a put")
				check(win.Put(fill(int(got[0])+1), 0, 0))
				check(win.Unlock(0))
			}
			check(world.Barrier())
			expect(me != 0 || win.Local()[n-1] == 20, "the count is %d", win.Local()[n-1])
			check(win.Free())
		}
	})
}

// A rank that frees a window after a failure shuts the others out, and stays their peer.
func TestSurvivorsGoOnAfterAWindowFailsOnCards(t *testing.T) {
	onBothLanes(t, 4, func(world *mpi.Comm) {
		win := window(world, true, 8)
		check(win.LockAll())
		err := world.Barrier()
		if world.Rank() == 3 {
			mpitest.Die(world)
		}
		for i := 0; err == nil; i++ {
			_, err = win.FetchAndOp(1, i%4, 0, mpi.Sum)
			err = errors.Join(err, win.Put([]int64{1}, i%4, 1+world.Rank()), win.FlushAll())
		}
		expect(errors.Is(err, mpi.ErrProcFailed) || errors.Is(err, mpi.ErrRevoked), "got %v", err)
		expect(win.Free() != nil, "Free succeeded")
		survivors, sum := must(world.Shrink()), []int{1}
		check(mpi.Allreduce(survivors, sum, sum, mpi.Sum))
		expect(sum[0] == 3, "%d survivors", sum[0])
	})
}
