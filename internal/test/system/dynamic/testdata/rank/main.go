// Rank is the program of the tests' jobs. Its first argument names a scenario. A spawned rank gets the same.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/mpi"
)

var scenarios = map[string]func(world *mpi.Comm){
	"merge": merge, "mistakes": mistakes, "rounds": rounds, "deadlock": deadlock, "crash": crash, "hosts": hosts,
	"tolerate": tolerate, "stencil": stencil, "limit": limit, "cancel": cancel, "orphan": orphan, "stale": stale,
}

func main() {
	if os.Args[1] == "exit" {
		os.Exit(number(2))
	}
	if os.Args[1] == "dawdle" { // it never calls Init
		must(os.Symlink(strconv.Itoa(os.Getpid()), os.Args[2]))
		time.Sleep(time.Hour)
	}
	mpi.Main(func(world *mpi.Comm) error {
		scenarios[os.Args[1]](world)
		return nil
	})
}

func number(argument int) int { return get(strconv.Atoi(os.Args[argument])) }

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func get[T any](v T, err error) T {
	must(err)
	return v
}

func expect(ok bool, format string, args ...any) {
	if !ok {
		panic(fmt.Sprintf(format, args...))
	}
}

func die() { must(syscall.Kill(os.Getpid(), syscall.SIGKILL)); select {} }

// meet returns the inter-communicator between the first world and n ranks that it spawns.
func meet(world *mpi.Comm, n int) (inter *mpi.Comm, spawned bool) {
	if parent := world.Parent(); parent != nil {
		return parent, true
	}
	return get(world.Spawn(n, os.Args, world.Size()-1)), false
}

// merge uses a merged communicator like any other, and prints how many of its ranks share memory with rank 0.
func merge(world *mpi.Comm) {
	inter, spawned := meet(world, 3)
	all := get(inter.Merge(spawned))
	n, rank := all.Size(), all.Rank()
	expect(rank == world.Rank()+map[bool]int{true: n - 3}[spawned], "rank %d of the world is rank %d", world.Rank(), rank)
	for _, count := range []int{1, 1000, 300_000} {
		data := slices.Repeat([]int{rank}, count)
		must(mpi.Allreduce(all, data, data, mpi.Sum))
		expect(data[0] == n*(n-1)/2 && data[count-1] == data[0], "the sum is %d", data[0])
		got := make([]int, count)
		get(mpi.Sendrecv(all, slices.Repeat([]int{rank}, count), (rank+1)%n, 0, got, (rank+n-1)%n, 0))
		expect(got[count-1] == (rank+n-1)%n, "the message is from %d", got[count-1])
		blocks := make([]int, n*count)
		must(mpi.Alltoall(all, slices.Repeat([]int{rank}, n*count), blocks))
		expect(blocks[len(blocks)-1] == n-1, "the last block is from %d", blocks[len(blocks)-1])
	}
	useWindows(all)
	halves := get(all.Split(rank%2, rank))
	across := get(halves.CreateInter(0, all, 1-rank%2, 7))
	expect(get(across.Agree(true)) && get(get(across.Merge(false)).Shrink()).Size() == n, "the halves do not make a whole")
	node := get(all.SplitNode(0))
	if c := (*core.Opaque)(all).Comm(); rank == 0 {
		shared := slices.DeleteFunc(slices.Clone(c.Group.World()), func(peer int) bool { return !c.Job.Worker.Shared().Reaches(peer) })
		topology, _ := c.Tuning()
		fmt.Printf("%d ranks on %d nodes; %d on mine, %d in shared memory; collectives use it: %v\n", n, topology.Nodes, node.Size(), len(shared), !topology.NoSharedMemory)
	}
	if spawned && world.Rank() == 1 {
		fmt.Println("a child speaks")
	}
}

func useWindows(all *mpi.Comm) {
	own := make([]int, 1)
	for _, w := range []*mpi.Win[int]{get(mpi.WinAllocate[int](all, 1)), get(mpi.WinCreate(all, own))} {
		must(w.Fence())
		for target := range all.Size() {
			must(w.Accumulate([]int{1}, target, 0, mpi.Sum))
		}
		must(w.Fence())
		expect(w.Local()[0] == all.Size(), "the window holds %d", w.Local()[0])
		must(w.Free())
	}
}

// mistakes prints the errors of spawns that fail, after which one works.
func mistakes(world *mpi.Comm) {
	if world.Parent() != nil {
		return
	}
	for _, argv := range [][]string{{"/no/such/program"}, {os.Args[0], "exit", "0"}, {os.Args[0], "exit", "3"}} {
		_, err := world.Spawn(2, argv, 0)
		expect(errors.Is(err, mpi.ErrSpawn), "%v gives %v", argv, err)
		fmt.Println(err)
	}
	for n, argv := range map[int][]string{1: nil, 0: os.Args, -1: os.Args} {
		_, err := world.Spawn(n, argv, 0)
		expect(errors.Is(err, mpi.ErrArg), "%d of %v gives %v", n, argv, err)
	}
	get(world.Spawn(1, os.Args, 0))
}

// rounds spawns and disconnects again and again, and prints what this rank, its agent and gompirun hold
// after a third of the rounds and at the end.
func rounds(world *mpi.Comm) {
	for round := 1; round <= number(2); round++ {
		inter, spawned := meet(world, 2)
		all, sum := get(inter.Merge(spawned)), make([]int, 5000)
		sum[0] = 1
		must(mpi.Allreduce(all, sum, sum, mpi.Sum))
		expect(sum[0] == all.Size(), "the sum is %d", sum[0])
		must(all.Free())
		must(inter.Free())
		if spawned {
			return
		}
		if world.Rank() == 0 && (round == number(2)/3 || round == number(2)) {
			printUsage()
		}
	}
}

func printUsage() {
	read := func(pid int, name string) []byte { return get(os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))) }
	field := func(pid int, name string) (n int) {
		_, rest, _ := bytes.Cut(read(pid, "status"), []byte("\n"+name+":"))
		get(fmt.Sscan(string(rest), &n))
		return n
	}
	time.Sleep(300 * time.Millisecond) // the last children are still leaving
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	fmt.Print("usage ", stats.HeapAlloc>>10, " ", runtime.NumGoroutine(), " ", bytes.Count(read(os.Getpid(), "maps"), []byte("memfd:")))
	for _, pid := range []int{os.Getpid(), os.Getppid(), field(os.Getppid(), "PPid")} {
		fmt.Print(" ", len(get(os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid)))), " ", field(pid, "RssAnon")+field(pid, "RssShmem"))
	}
	fmt.Println()
}

// deadlock has a parent and its first child wait for each other, while the second waits in its world's barrier.
func deadlock(world *mpi.Comm) {
	inter, _ := meet(world, 2)
	if world.Rank() == 0 {
		get(mpi.Recv(inter, []int{0}, 0, 5))
	}
	must(world.Barrier())
}

func crash(world *mpi.Comm) {
	inter, spawned := meet(world, 2)
	if spawned && world.Rank() == 1 {
		die()
	}
	must(inter.Barrier())
}

// tolerate goes on without a spawned rank. The child's revocation of its own world must not touch the parent's.
func tolerate(world *mpi.Comm) {
	inter, spawned := meet(world, 2)
	all := get(inter.Merge(spawned))
	// The victim waits for word from the others, since its death would fail a Merge that is still under way.
	victim := all.Size() - 1
	if all.Rank() == victim {
		for rank := range victim {
			get(mpi.Recv[byte](all, nil, rank, 0))
		}
		die()
	}
	must(mpi.Send[byte](all, nil, victim, 0))
	if spawned {
		must(world.Revoke())
	}
	err := all.Barrier()
	expect(errors.Is(err, mpi.ErrProcFailed), "the barrier gives %v", err)
	rest := get(all.Shrink())
	must(rest.Barrier())
	if rest.Rank() == 0 {
		fmt.Println(rest.Size(), "are left; the world is revoked:", world.IsRevoked())
	}
}

// hosts spawns ranks on the hosts of its argument, or for an empty one on free slots, and prints where all run.
func hosts(world *mpi.Comm) {
	inter := world.Parent()
	spawned := inter != nil
	if !spawned {
		inter = get(world.SpawnOn(os.Args[2], number(3), os.Args, 0))
	}
	all := get(inter.Merge(spawned))
	if names := get(mpi.AllgatherValue(all, get(os.Hostname()))); all.Rank() == 0 {
		fmt.Println(names)
	}
}

// limit has rank 1 die until it can no longer be replaced.
func limit(world *mpi.Comm) {
	for c := world; ; {
		if c.Rank() == 1 {
			die()
		}
		expect(c.Barrier() != nil, "the barrier has succeeded")
		next, err := c.Respawn()
		if err != nil {
			expect(errors.Is(err, mpi.ErrSpawn), "Respawn gives %v", err)
			fmt.Println(get(c.Shrink()).Size(), "are left after", err)
			return
		}
		c = next
	}
}

// stale calls Respawn on the world twice, although the first call has replaced that.
func stale(world *mpi.Comm) {
	c := world
	if !world.Respawned() {
		if world.Rank() == 1 {
			die()
		}
		expect(world.Barrier() != nil, "the barrier has succeeded")
		c = get(world.Respawn())
		_, err := world.Respawn()
		expect(errors.Is(err, mpi.ErrSpawn), "the second Respawn gives %v", err)
		fmt.Println(err)
	}
	must(c.Barrier())
}

// spawnDawdler spawns a rank that never calls Init, and calls started once that runs. The rank's process id
// is the target of the link that the first argument names.
func spawnDawdler(c *mpi.Comm, started func()) error {
	go func() {
		for _, err := os.Readlink(os.Args[2]); err != nil; _, err = os.Readlink(os.Args[2]) {
			time.Sleep(time.Millisecond)
		}
		started()
	}()
	_, err := c.Spawn(1, []string{os.Args[0], "dawdle", os.Args[2]}, c.Size()-1)
	return err
}

// cancel cancels a Spawn, waits until its rank has gone, and spawns another.
func cancel(world *mpi.Comm) {
	if world.Parent() != nil {
		return
	}
	ctx, end := context.WithCancel(context.Background())
	err := spawnDawdler(get(world.Dup()).WithContext(ctx), end)
	expect(errors.Is(err, context.Canceled) || errors.Is(err, mpi.ErrRevoked), "Spawn gives %v", err)
	for pid := get(strconv.Atoi(get(os.Readlink(os.Args[2])))); syscall.Kill(pid, 0) == nil; {
		time.Sleep(time.Millisecond)
	}
	fmt.Println("then", get(world.Spawn(2, os.Args, 0)).RemoteSize(), "have started")
}

// orphan has the last rank die in a Spawn.
func orphan(world *mpi.Comm) {
	if own := get(world.Split(world.Rank(), 0)); world.Rank() == world.Size()-1 {
		for rank := range world.Rank() { // its death would fail a Split that is still under way
			get(mpi.Recv[byte](world, nil, rank, 0))
		}
		must(spawnDawdler(own, die))
	}
	must(mpi.Send[byte](world, nil, world.Size()-1, 0))
	get(world.Shrink())
}
