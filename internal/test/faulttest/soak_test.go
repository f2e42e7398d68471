//go:build linux && !race

package faulttest

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gompi/gompi/mpi"
)

var soakTime = flag.Duration("soak", 0, "how long the soak goes on after its warm-up, at a gentle pace")

// TestSoak runs mixed traffic over shm, process_vm and TCP, and fails if a rank's
// use of anything has grown since it was warm.
func TestSoak(t *testing.T) {
	j := start(t, nil, []string{"-np", "4", "--virtual-nodes", "2"}, "soak", uint64(*soakTime))
	j.limit = time.After(*soakTime + hangLimit)
	if code := j.end(); code != 0 || len(j.events["sample"]) != 4 {
		t.Fatalf("the exit code is %d", code)
	}
	t.Log("\n" + j.text())
}

// usage is what a rank holds.
type usage struct{ heapKiB, privateKiB, sharedKiB, descriptors, mappings, goroutines int }

func measure() (u usage) {
	runtime.GC() // the second collection empties the pools
	debug.FreeOSMemory()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	descriptors, err := os.ReadDir("/proc/self/fd")
	check(err)
	mappings, err := os.ReadFile("/proc/self/maps")
	check(err)
	status, err := os.ReadFile("/proc/self/status")
	check(err)
	u = usage{heapKiB: int(memory.HeapAlloc >> 10), descriptors: len(descriptors), mappings: bytes.Count(mappings, []byte("\n")), goroutines: runtime.NumGoroutine()}
	_, anonymous, _ := strings.Cut(string(status), "RssAnon:")
	_, err = fmt.Sscan(anonymous, &u.privateKiB)
	check(err)
	for _, fd := range descriptors {
		var stat syscall.Stat_t
		if path := "/proc/self/fd/" + fd.Name(); syscall.Stat(path, &stat) == nil {
			if name, _ := os.Readlink(path); strings.Contains(name, "memfd:gompi") {
				u.sharedKiB = int(stat.Blocks / 2)
			}
		}
	}
	return u
}

// within allows for pools and rings that fill late, and for the Go runtime, which
// gives back pages at its own pace.
func (u usage) within(warm usage) bool {
	return u.heapKiB <= warm.heapKiB+2<<10 && u.privateKiB <= warm.privateKiB+16<<10 && u.sharedKiB <= warm.sharedKiB+8<<10 &&
		u.descriptors <= warm.descriptors && u.mappings <= warm.mappings+32 && u.goroutines <= warm.goroutines+2
}

func soak(world *mpi.Comm, nanoseconds int) error {
	const batch, samples, rest = 20, 10, 400 * time.Millisecond
	// The pools of buffers take about 800 steps to fill, which only a long soak reaches.
	steps, warmUp := uint64(0), 200
	if nanoseconds > 0 {
		warmUp = 1000
	}
	run := func(n int) (err error) {
		for end := steps + uint64(n); steps < end && err == nil; steps++ {
			err = step(world, 1, steps)
		}
		return cmp.Or(err, world.Barrier())
	}
	if err := run(warmUp); err != nil {
		return err
	}
	warm, began := measure(), time.Now()
	emit(world.Rank(), "sample", steps, fmt.Sprintf("%+v", warm))
	for sample := 1; sample <= samples; sample++ {
		for due := false; !due; {
			err := run(batch)
			if err == nil {
				due, err = world.Agree(time.Since(began) >= time.Duration(nanoseconds/samples*sample))
			}
			if err != nil {
				return err
			}
			if !due {
				time.Sleep(rest)
			}
		}
		now := measure()
		emit(world.Rank(), "sample", steps, fmt.Sprintf("%+v", now))
		if !now.within(warm) {
			return fmt.Errorf("%+v has grown from %+v", now, warm)
		}
	}
	return nil
}

func TestJobOf256Ranks(t *testing.T) {
	began := time.Now()
	j := start(t, nil, []string{"-np", "256"}, "many-ranks", 0)
	if code := j.end(); code != 0 || len(j.events["done"]) != 256 {
		t.Fatalf("the exit code is %d, and %d ranks finished", code, len(j.events["done"]))
	}
	t.Logf("it took %v", time.Since(began))
}

func manyRanks(world *mpi.Comm, _ int) error {
	for salt, each := range []exercise{ring, alltoall, allreduce, bcast, allgather} {
		if err := each(world, 1024, salt); err != nil {
			return err
		}
	}
	if all, err := world.Shrink(); err != nil || all.Size() != world.Size() {
		return fmt.Errorf("%d ranks are left: %w", all.Size(), err)
	}
	emit(world.Rank(), "done")
	return nil
}
