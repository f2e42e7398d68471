package verbs

import (
	"bytes"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/test/guest"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/internal/ucx/lane/lanetest"
	"github.com/gompi/gompi/ucx/verbs/internal/card"
	"github.com/gompi/gompi/ucx/verbs/internal/memwatch"
	"github.com/gompi/gompi/ucx/verbs/internal/simulated"
)

// counting counts the registrations of a library's ports.
type counting struct {
	card.Library
	made, live int
}

type countingPort struct {
	card.Port
	*counting
}

func (c *counting) Open(config card.Config) (card.Port, error) {
	p, err := c.Library.Open(config)
	return countingPort{p, c}, err
}

func (p countingPort) Register(memory []byte, access card.Access) (card.Region, error) {
	p.made++
	p.live++
	return p.Port.Register(memory, access)
}

func (p countingPort) Deregister(r card.Region) {
	p.live--
	p.Port.Deregister(r)
}

func startCounting(t *testing.T) (*lanetest.Job, *counting) {
	// While Go's scavenger releases memory without a pause the cache is not used, which would add to the counts.
	percent := debug.SetGCPercent(-1)
	t.Cleanup(func() { debug.SetGCPercent(percent) })
	debug.FreeOSMemory()
	c := &counting{Library: cards()}
	j := lanetest.Start(t, on(c), 2)
	if err := j.Ranks[0].Lane.(*adapter).Limited(); err != nil && guest.Inside() {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err) // the guest's kernel has what it takes
	}
	t.Cleanup(func() {
		for _, r := range j.Ranks {
			r.Close()
		}
	})
	return j, c
}

// transfer has rank 0 read from into to, and reports whether fresh data has arrived.
func transfer(j *lanetest.Job, from, to []byte, seed int) bool {
	copy(from, lanetest.Pattern(seed, len(from)))
	key := j.Ranks[1].Register(from, lane.RemoteRead)
	check(j.Await(j.Ranks[0].Remote(1).Read(key, 0, to)))
	j.Ranks[1].Lane.(lane.Registrar).Deregister(key)
	return bytes.Equal(from, to)
}

const cachedSize = 256 << 10

func mapAnonymous(flags int) []byte {
	return must(unix.Mmap(-1, 0, cachedSize, unix.PROT_READ|unix.PROT_WRITE, flags|unix.MAP_ANON))
}

// remap leaves no moment with a hole, in which Go's runtime could map memory of its own.
func remap(b []byte) {
	must(unix.MmapPtr(-1, 0, unsafe.Pointer(&b[0]), uintptr(len(b)), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_FIXED|unix.MAP_PRIVATE|unix.MAP_ANON))
}

func TestTheCacheFollowsMemoryThatIsFreedAndReusedOnCards(t *testing.T) {
	j, c := startCounting(t)
	from, to := mapAnonymous(unix.MAP_PRIVATE), mapAnonymous(unix.MAP_PRIVATE)
	transfer(j, from, to, 0)
	if made := c.made; !transfer(j, from[100:], to[100:], 1) || c.made != made {
		t.Errorf("a second transfer made %d registrations, or moved the wrong bytes", c.made-made)
	}
	seed := 2
	for name, replace := range map[string]func([]byte){
		"MAP_FIXED":                 remap,
		"MADV_DONTNEED":             func(b []byte) { check(unix.Madvise(b, unix.MADV_DONTNEED)) },
		"MAP_FIXED over half of it": func(b []byte) { remap(b[cachedSize/2:]) },
	} {
		for _, b := range [][]byte{from, to} {
			replace(b)
			seed++
			if made := c.made; !transfer(j, from, to, seed) || c.made == made {
				t.Errorf("after %s the old registration was used", name)
			}
		}
	}

	// Pages that the program gives back are unpinned at once, also by a rank that sleeps.
	live, r := c.live, j.Ranks[1]
	for r.Poll() {
	}
	r.Sleep(func() { check(unix.Munmap(from)) })
	r.Wait("the pages to be unpinned", func() bool { r.Poll(); return c.live < live })
}

func TestTheCacheFollowsGosScavengerOnCards(t *testing.T) {
	j, _ := startCounting(t)
	seen, reused := map[uint64]bool{}, 0
	for seed := 0; reused < 3; seed++ {
		from, to := make([]byte, cachedSize), make([]byte, cachedSize)
		if !transfer(j, from, to, seed) || seed == 100 {
			t.Fatalf("transfer %d moved the wrong bytes, or addresses are never reused", seed)
		}
		if seen[addressOf(from)] {
			reused++
		}
		seen[addressOf(from)] = true
		runtime.KeepAlive(from)
		debug.FreeOSMemory()
	}
}

// blind is a Watcher that reports nothing.
type blind struct{ memwatch.Watcher }

func (blind) Changes(func(memwatch.Range)) {}

// This shows that the tests above can fail: Soft-RoCE does keep a registration's old pages.
func TestABlindCacheMovesStaleBytesOnCards(t *testing.T) {
	j, c := startCounting(t)
	cache := &j.Ranks[1].Lane.(*adapter).cache
	cache.Watcher = blind{cache.Watcher}
	from, to := mapAnonymous(unix.MAP_PRIVATE), make([]byte, cachedSize)
	transfer(j, from, to, 0)
	remap(from)
	if made := c.made; transfer(j, from, to, 1) == guest.Inside() || c.made != made {
		t.Error("the old registration was not used, or Soft-RoCE followed the new pages")
	}
}

func TestMemoryThatCannotBeWatchedIsNotKeptOnCards(t *testing.T) {
	j, c := startCounting(t)
	if live := c.live; !transfer(j, mapAnonymous(unix.MAP_SHARED), mapAnonymous(unix.MAP_SHARED), 0) || c.live != live {
		t.Errorf("%d registrations of shared memory are kept, or the bytes are wrong", c.live-live)
	}
	readOnly, got := mapAnonymous(unix.MAP_PRIVATE), lanetest.Pattern(1, cachedSize)
	check(unix.Mprotect(readOnly, unix.PROT_READ))
	check(j.Await(j.Ranks[0].Remote(1).Read(j.Ranks[1].Register(readOnly, lane.RemoteRead), 0, got)))
	if !bytes.Equal(got, readOnly) {
		t.Error("read-only memory gave the wrong bytes")
	}
}

func TestAtTheLimitOfLockedMemory(t *testing.T) {
	j := lanetest.Start(t, on(&simulated.Fabric{PinLimit: 4 << 20}), 2)
	if text := warnings(t, func() {
		for range 4 {
			readAll(t, j, 768<<10) // each evicts the one before
		}
	}); strings.Contains(text, "cannot register") {
		t.Errorf("the cache did not make room: %s", text)
	}
	region, data := make([]byte, 512<<10), lanetest.Pattern(0, 512<<10)
	key := j.Ranks[1].Register(region, lane.RemoteRead|lane.RemoteWrite)
	j.Ranks[0].Register(make([]byte, 1<<20), lane.RemoteRead)
	back := make([]byte, len(data))
	text := warnings(t, func() {
		check(j.Await(j.Ranks[0].Remote(1).Write(key, 0, data)))
		check(j.Await(j.Ranks[0].Remote(1).Read(key, 0, back)))
	})
	if strings.Count(text, "cannot register 524288 bytes") != 1 || !bytes.Equal(back, data) {
		t.Errorf("the bytes are wrong, or the warning is %q", text)
	}
}
