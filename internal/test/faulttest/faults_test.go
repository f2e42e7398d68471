//go:build linux && !race

package faulttest

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/test/testnet"
	"github.com/gompi/gompi/mpi"
)

var (
	runs      = flag.Uint64("runs", quickRuns, "how many jobs the fault harness runs")
	firstSeed = flag.Uint64("seed", 0, "the seed of the first; the others follow it")
)

// TestFaults injects a fault into each of many jobs at a random moment. None may
// hang, give a wrong result, end in a way that its plan does not explain, or
// leave anything behind.
func TestFaults(t *testing.T) {
	var mu sync.Mutex
	var slowest time.Duration
	var slowestPlan plan
	outcomes := map[string]int{}
	t.Cleanup(func() {
		for _, outcome := range slices.Sorted(maps.Keys(outcomes)) {
			t.Logf("%4d %s", outcomes[outcome], outcome)
		}
		t.Logf("the longest time from a kill to a survivor's first error was %v, with seed %d (at the %s)", slowest, slowestPlan.seed, slowestPlan.moment)
	})
	for seed := *firstSeed; seed < *firstSeed+*runs; seed++ {
		p := newPlan(seed)
		t.Run(fmt.Sprintf("%d-%s", seed, p.fault), func(t *testing.T) {
			t.Parallel()
			var cluster *testnet.Cluster
			if p.betweenHosts() {
				cluster = testnet.Start(t, testnet.Options{Hosts: 2, SSH: true})
			}
			j := start(t, cluster, p.flags(), "faults", seed)
			injected := p.inject(j)
			outcome := p.checkOutcome(j, j.end())
			if t.Failed() {
				t.Logf("%+v", p)
			}
			mu.Lock()
			defer mu.Unlock()
			outcomes[fmt.Sprintf("%s: %s", p.fault, outcome)]++
			for _, details := range j.events["error"] {
				if at, _ := strconv.ParseInt(details[0], 10, 64); p.fault == kill && p.keepGoing && time.Unix(0, at).Sub(injected) > slowest {
					slowest, slowestPlan = time.Unix(0, at).Sub(injected), p
				}
			}
		})
	}
}

// inject causes the plan's fault, lets the ranks finish, and returns the time of
// the fault.
func (p plan) inject(j *job) time.Time {
	stop := func() { check(os.WriteFile(filepath.Join(j.dir, stopFile), nil, 0o600)) }
	if p.fault != freeze {
		defer stop()
	}
	signal := func(rank int) func(syscall.Signal) {
		details := j.await(rank, "pid")
		if details == nil || p.betweenHosts() {
			return func(syscall.Signal) {}
		}
		pid, err := strconv.Atoi(details[0])
		check(err)
		process, err := os.FindProcess(pid) // a handle, which cannot come to mean another process
		check(err)
		return func(sig syscall.Signal) { _ = process.Signal(sig) } // it may have ended
	}
	victim, second := signal(p.victim), signal(p.second)
	askOthers := func() {
		for rank := range p.ranks {
			if rank != p.victim {
				signal(rank)(syscall.SIGUSR1)
				j.await(rank, "answered")
			}
		}
	}
	for rank := 0; p.moment != starting && rank < p.ranks; rank++ {
		j.await(rank, "ready")
	}
	if p.moment == ending {
		stop()
	}
	time.Sleep(p.delay)
	injected := time.Now()
	switch c := j.cluster; p.fault {
	case kill:
		victim(syscall.SIGKILL)
	case killTwo:
		victim(syscall.SIGKILL)
		time.Sleep(p.gap)
		second(syscall.SIGKILL)
	case pause, pauseKill:
		victim(syscall.SIGSTOP)
		time.Sleep(30 * p.gap)
		victim(map[fault]syscall.Signal{pause: syscall.SIGCONT, pauseKill: syscall.SIGKILL}[p.fault])
	case freeze:
		victim(syscall.SIGSTOP)
	case reset:
		victim(syscall.SIGUSR1)
		j.await(p.victim, "answered")
	case deadline:
		victim(syscall.SIGSTOP)
		askOthers()
		victim(syscall.SIGCONT)
	case progressBar:
		j.await(p.victim, "drawing")
		askOthers()
	case panics, goexit, descriptors, mismatch:
		j.await(p.second, "error") // or the end of the job
	case preemption:
		p.preempt(c.Hosts[p.victim/2])
	case rejection:
		check(c.Reset(c.Hosts[0], c.Hosts[1]))
		time.Sleep(100 * p.gap)
		check(c.Heal())
	case firewall:
		check(c.Reset(c.Hosts[0], c.Hosts[1]))
	case outage:
		check(c.Partition(c.Hosts[0], c.Hosts[1]))
		time.Sleep(100 * p.gap)
		check(c.Heal())
	case partition:
		check(c.Partition(c.Hosts[0], c.Hosts[1]))
	case isolation:
		check(c.Isolate(c.Hosts[p.victim/2]))
	case crash:
		check(c.Hosts[p.victim/2].Crash())
		c.Hosts = slices.Delete(c.Hosts, p.victim/2, p.victim/2+1)
	}
	if p.betweenHosts() && p.fault != outage && p.fault != rejection {
		j.await(p.victim^2, "error") // else the job could finish before it needs the broken link
	}
	return injected
}

// preempt sends SIGTERM to the agent of a host, or to all of the job's processes
// there.
func (p plan) preempt(h *testnet.Host) {
	processes, err := h.Processes()
	check(err)
	command := "kill -TERM"
	for pid, line := range processes {
		ofJob := strings.Contains(line, "gompi") || strings.HasPrefix(line, self)
		if strings.HasSuffix(line, "supervised") || ofJob && p.variant%2 == 0 {
			command += fmt.Sprint(" ", pid)
		}
	}
	_, err = h.Run("sh", "-c", command+"; true") // one may have ended another
	check(err)
}

// checkOutcome fails the test unless the plan explains how the job ended.
func (p plan) checkOutcome(j *job, code int) (outcome string) {
	t, dead, text := j.t, p.dead(), j.text()
	names := func(format string) bool {
		return slices.ContainsFunc(dead, func(rank int) bool { return strings.Contains(text, fmt.Sprintf(format, rank)) })
	}
	breaksLinks := p.fault == descriptors || p.fault == firewall || p.fault == partition
	switch {
	case code == codeWrong || strings.Contains(text, errWrong.Error()):
		t.Error("a wrong result, or an error of the wrong kind")
	case p.fault == panics || p.fault == goexit:
		return p.checkCrash(j, code)
	case p.fault == descriptors && !strings.Contains(text, namesOpenFiles):
		t.Error("the limit is not named")
	case p.fault == descriptors && !p.recovers && code == 1 && strings.Contains(text, "aborted: mpi: "):
		return "ended, naming the limit"
	case p.fault == freeze && code == 110:
		return "timed out"
	case len(dead) > 0 && !p.keepGoing && code == 128+int(syscall.SIGKILL) && names("gompirun: rank %d on "):
		return "ended, naming the rank"
	case p.betweenHosts() && len(dead) > 0 && !p.keepGoing && code == 1 && strings.Contains(text, fmt.Sprint("node", 1+p.victim/2)):
		return "ended, naming the host"
	case breaksLinks && !p.recovers && code == 1 && strings.Contains(text, "aborted: mpi: ") && strings.Contains(text, mpi.ErrProcFailed.Error()):
		return "ended with ErrProcFailed"
	case breaksLinks && !p.recovers && code == 1 && strings.Contains(text, "aborted: mpi: ") && strings.Contains(text, "it called Revoke"):
		return "ended with ErrRevoked" // a rank whose window failed revoked it, and another reported first
	case code != 0 || p.fault == freeze || len(dead) > 0 && !p.keepGoing && p.moment != ending:
		t.Errorf("the exit code is %d", code)
	default:
		return p.checkSurvivors(j, breaksLinks)
	}
	return "FAILED"
}

// checkCrash fails the test unless a panic or Goexit is named, and has ended the job.
// Under --keep-going either is only a death, unless its rank has got through Finalize.
func (p plan) checkCrash(j *job, code int) (outcome string) {
	wantCode, cause := 2, panicText
	if p.fault == goexit {
		wantCode, cause = 1, "Goexit"
	}
	switch text := j.text(); {
	case !strings.Contains(text, cause) || !strings.Contains(text, fmt.Sprintf("gompirun: rank %d on ", p.victim)):
		j.t.Errorf("the rank or %q is not named", cause)
	case code == 0 && p.keepGoing:
		return p.checkSurvivors(j, false)
	case code == wantCode:
		return "ended, naming the rank and the cause"
	default:
		j.t.Errorf("the exit code is %d", code)
	}
	return "FAILED"
}

func (p plan) checkSurvivors(j *job, breaksLinks bool) (outcome string) {
	t, done, leftOut := j.t, j.events["done"], j.events["left-out"]
	lost := func(rank, other int) bool {
		return j.events["lost"][rank] != nil && strings.Contains(j.events["lost"][rank][0], join([]int{other}))
	}
	var decision []string
	for rank := range p.ranks {
		switch {
		case done[rank] != nil:
			if decision == nil {
				decision = done[rank]
			}
			if !slices.Equal(done[rank], decision) || !strings.Contains(decision[0], join([]int{rank})) {
				t.Errorf("rank %d decided %q, and another %q", rank, done[rank], decision)
			}
		case slices.Contains(p.dead(), rank):
		case leftOut[rank] == nil || !breaksLinks:
			t.Errorf("rank %d did not finish", rank)
		case !slices.ContainsFunc(tabulate(p.ranks, func(i int) int { return i }), func(other int) bool { return lost(rank, other) && lost(other, rank) }):
			t.Errorf("rank %d was left out, but both ends of a broken link do not report it", rank)
		}
	}
	switch {
	case decision == nil:
		t.Errorf("%d ranks finished, and %d were left out", len(done), len(leftOut))
	case len(j.events["error"]) == 0:
		return "finished with no error"
	case !breaksLinks && p.dead() == nil && p.fault != deadline && p.fault != mismatch:
		t.Error("a call failed, though nothing was lost")
	}
	return "recovered"
}
