//go:build linux && !race

package faulttest

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/test/testnet"
	"github.com/gompi/gompi/mpi"
)

var (
	linkRuns  = flag.Uint64("link-runs", 2, "how many jobs TestLinks runs, from -seed on")
	maxOutage = flag.Duration("outage", time.Second, "the longest outage that it causes")
)

// betweenOutages parts two outages that are too long as one. A job's steps do not show that one has
// ended for all pairs of ranks: a pair that they did not need dials only about once a second.
const betweenOutages = 3 * time.Second

type linkFault string

// The faults of the network that a job must survive.
const (
	silence     linkFault = "outage between two hosts"
	cutOff      linkFault = "outage of a whole host" // the launcher's link too
	rejected    linkFault = "every packet answered by a reset"
	unplugged   linkFault = "rail lost silently"
	noCarrier   linkFault = "rail's interface down"
	lossy       linkFault = "packet loss"
	railForGood linkFault = "rail lost for good"
)

var linkFaults = []linkFault{silence, cutOff, rejected, unplugged, noCarrier, lossy}

// A linkPlan is all that a seed decides about a job on a bad network.
type linkPlan struct {
	hosts, slots, links          int
	lanes                        string
	encrypted, portable, reducer bool
	// resetEvery, unless it is 0, is about how often each rank resets one of its connections.
	resetEvery time.Duration
	events     []linkEvent
}

type linkEvent struct {
	fault             linkFault
	host, other, link int
	after             time.Duration
	// share is how long it lasts, as a part of -outage.
	share float64
}

func newLinkPlan(seed uint64) linkPlan {
	random := rand.New(rand.NewPCG(seed, 0x6c696e6b73))
	p := linkPlan{
		hosts: 2 + random.IntN(4)/3, slots: 1 + random.IntN(2), links: 1 + min(random.IntN(3), 1), reducer: random.IntN(5) == 0,
		lanes:     []string{"shm,tcp,rdma", "shm,tcp", "tcp", "rdma", "shm,rdma"}[random.IntN(5)],
		encrypted: random.IntN(3) == 0, portable: random.IntN(10) == 0,
		resetEvery: time.Duration(random.IntN(3)) * 150 * time.Millisecond,
	}
	for range 1 + random.IntN(3) {
		e := linkEvent{
			fault: linkFaults[random.IntN(len(linkFaults))], host: random.IntN(p.hosts), link: random.IntN(p.links),
			after: time.Duration(random.Int64N(int64(100 * time.Millisecond))), share: min(1.25*random.Float64(), 1),
		}
		e.other = (e.host + 1 + random.IntN(p.hosts-1)) % p.hosts
		p.events = append(p.events, e)
	}
	if p.links > 1 && random.IntN(4) == 0 { // link 0 also carries the launcher's
		p.events = append(p.events, linkEvent{fault: railForGood, host: random.IntN(p.hosts), link: 1})
	}
	return p
}

// TestLinks runs jobs on emulated hosts whose network fails in ways that are to be survived.
// No call may fail, and every result must be right. The jobs mostly wait, so many can run at once.
func TestLinks(t *testing.T) {
	var mu sync.Mutex
	counts := map[string]int{}
	t.Cleanup(func() {
		for _, what := range slices.Sorted(maps.Keys(counts)) {
			t.Logf("%6d %s", counts[what], what)
		}
	})
	for seed := *firstSeed; seed < *firstSeed+*linkRuns; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			p := newLinkPlan(seed)
			resets := p.run(t, seed)
			mu.Lock()
			defer mu.Unlock()
			if t.Failed() {
				t.Logf("%+v", p)
				return
			}
			counts["jobs finished with right results"]++
			counts["connections reset by a rank"] += resets
			for _, e := range p.events {
				counts[string(e.fault)]++
				if e.share == 1 && e.isOutage(p) {
					counts[fmt.Sprint("outages of the full ", *maxOutage)]++
				}
			}
		})
	}
}

// run returns how many connections the ranks have reset.
func (p linkPlan) run(t *testing.T, seed uint64) (resets int) {
	c := testnet.Start(t, testnet.Options{Hosts: p.hosts, Links: p.links, SSH: true})
	flags := []string{"-H", c.HostList(p.slots), "-np", fmt.Sprint(p.hosts * p.slots), "--lanes", p.lanes, "-x", "GOMPI_WAIT=sleep"}
	if p.reducer {
		flags = append(flags, "--reducers", "node2")
	}
	if p.encrypted {
		flags = append(flags, "--encrypt")
	}
	if p.portable {
		flags = append(flags, "-x", "GOMPI_PORTABLE=1")
	}
	j := start(t, c, flags, "links", seed)
	j.awaitSteps(1)
	shares := 0.0 // of the outages that may count as one
	for _, e := range p.events {
		time.Sleep(e.after)
		if e.isOutage(p) {
			if shares += e.share; shares > 1 {
				time.Sleep(betweenOutages)
				shares = e.share
			}
		}
		if late := e.cause(c, p); e.isOutage(p) && late > time.Second {
			t.Logf("on this busy machine, %q has lasted up to %v too long", e.fault, late.Round(100*time.Millisecond))
		}
		j.awaitSteps(2) // so that each fault meets a job that is working
	}
	check(os.WriteFile(filepath.Join(j.dir, stopFile), nil, 0o600))
	if code := j.end(); code != 0 || len(j.events["done"]) != p.hosts*p.slots {
		t.Errorf("the exit code is %d, and %d ranks have finished", code, len(j.events["done"]))
	}
	for _, details := range j.events["done"] {
		n, _ := strconv.Atoi(details[0])
		resets += n
	}
	return resets
}

// awaitSteps waits until rank 0 has finished n more steps, or the job has ended.
func (j *job) awaitSteps(n int) {
	for range n {
		j.mu.Lock()
		delete(j.events, "step")
		j.mu.Unlock()
		j.await(0, "step")
	}
}

// isOutage is true if some two of the job's processes cannot talk during the event.
func (e linkEvent) isOutage(p linkPlan) bool {
	return e.fault != lossy && (p.links == 1 || e.fault != unplugged && e.fault != noCarrier)
}

// cause returns when the event is over, with how late it may have ended.
func (e linkEvent) cause(c *testnet.Cluster, p linkPlan) time.Duration {
	h, other := c.Hosts[e.host], c.Hosts[e.other]
	setInterface := func(state string) error {
		_, err := h.Run("ip", "link", "set", "dev", fmt.Sprint("eth", e.link), state)
		return err
	}
	length := time.Duration(e.share * float64(*maxOutage))
	if !e.isOutage(p) {
		length = min(length, 4*time.Second) // the job goes on meanwhile, and that takes processor time
	}
	mend, end := c.Heal, time.Now().Add(length)
	expires := e.fault == silence || e.fault == cutOff || e.fault == rejected
	if expires {
		end = end.Truncate(time.Second).Add(time.Second)
		time.Sleep(time.Until(end) - length)
		c.ExpireAt(end)
	}
	switch e.fault {
	case silence:
		check(c.Partition(h, other))
	case cutOff:
		check(c.Isolate(h))
	case rejected:
		check(c.Reset(h, other))
	case unplugged:
		check(h.Unplug(e.link))
		mend = func() error { return h.Plug(e.link) }
	case noCarrier:
		check(setInterface("down"))
		mend = func() error { return setInterface("up") }
	case lossy:
		check(h.Lose(e.link, 0.01+0.1*e.share))
		mend = func() error { return h.Lose(e.link, 0) }
	case railForGood:
		check(h.Unplug(e.link))
		return 0
	}
	time.Sleep(time.Until(end))
	check(mend())
	if expires {
		return 0
	}
	return time.Since(end)
}

// overBadLinks is a rank of TestLinks. It runs traffic until all ranks have seen stopFile.
func overBadLinks(world *mpi.Comm, seed int) error {
	// On a busy machine a handshake can take longer than the time between two resets. Without a limit
	// for each step, the links would then be down for good.
	const resetsPerStep = 5
	var resets, allowed atomic.Int64
	if every := newLinkPlan(uint64(seed)).resetEvery; every > 0 {
		go func() {
			for random := rand.New(rand.NewPCG(uint64(seed), uint64(world.Rank()))); ; {
				time.Sleep(time.Duration(random.Int64N(int64(2 * every))))
				if resets.Load() < allowed.Load() && resetConnection(random.Uint64(), false) {
					resets.Add(1)
				}
			}
		}()
	}
	for number := uint64(0); ; number++ {
		allowed.Store(resets.Load() + resetsPerStep)
		err := step(world, uint64(seed), number)
		if err == nil && number%8 == 0 {
			err = []exercise{ring, allreduce}[number/8%2](world, 200_000, int(number)) // longer than a sender copies, and for the reducer
		}
		going := []int{0}
		if _, absent := os.Stat(stopFile); absent != nil {
			going[0] = 1
		}
		if err == nil {
			err = mpi.Allreduce(world, going, going, mpi.Sum)
		}
		if err != nil {
			return err
		}
		if going[0] == 0 {
			emit(world.Rank(), "done", resets.Load())
			return nil
		}
		if world.Rank() == 0 {
			emit(0, "step", number)
		}
		time.Sleep(100 * time.Millisecond * time.Duration(world.Rank()&1)) // the others' messages are then in flight
	}
}
