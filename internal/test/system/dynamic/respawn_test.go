//go:build system && linux

package dynamic

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/test/testnet"
)

var (
	killCount = flag.Int("kills", 100, "kills of the stencil's ranks")
	seed      = flag.Uint64("seed", 1, "decides whom they hit, and when")
)

func TestMaxRespawnsBoundsTheRepairs(t *testing.T) {
	for _, limit := range []int{0, 2} {
		output := start(t, nil, gompirun, "-np", "3", "--keep-going", "--max-respawns", fmt.Sprint(limit), rank, "limit").ends(0, "2 are left after", fmt.Sprint("--max-respawns is ", limit))
		if got := strings.Count(output, "rank 1 starts again"); got != limit {
			t.Errorf("%d respawns, with a limit of %d", got, limit)
		}
	}
	start(t, nil, gompirun, "--max-respawns", "1", rank, "limit").ends(2, "need --keep-going")
}

func TestAReplacementThatCannotStartEndsTheRepair(t *testing.T) {
	// The wrapper lets only the first three through.
	script := `test "$PMI_SIZE" = 3 && exec "$0" limit`
	start(t, nil, gompirun, "-np", "3", "--keep-going", "sh", "-c", script, rank).ends(0, "2 are left after", "10 replacements of rank 1 have died in a row")
}

func TestALivingReplacementIsNotReplacedAgain(t *testing.T) {
	output := start(t, nil, gompirun, "-np", "3", "--keep-going", rank, "stale").ends(0, "rank 1 has been replaced already")
	if got := strings.Count(output, "starts again"); got != 1 {
		t.Errorf("%d replacements of one rank", got)
	}
}

// await reads the output up to a line.
func (j *job) await(wanted string) {
	j.t.Helper()
	for line := range j.lines {
		if line == wanted {
			return
		}
	}
	j.ends(-2, wanted)
}

// killRank kills one of the ranks on these hosts, and reports whether it was still there.
func killRank(t *testing.T, hosts []*testnet.Host, random *rand.Rand) bool {
	h := hosts[random.IntN(len(hosts))]
	processes, err := h.Processes()
	if err != nil {
		t.Fatal(err)
	}
	maps.DeleteFunc(processes, func(_ int, command string) bool { return !strings.HasPrefix(command, rank+" ") })
	if pids := slices.Sorted(maps.Keys(processes)); pids != nil {
		_, err = h.Run("sh", "-c", fmt.Sprint("kill -KILL ", pids[random.IntN(len(pids))]))
		return err == nil
	}
	return false
}

func TestAStencilSurvivesKillsAndTheLossOfAHost(t *testing.T) {
	c := testnet.Start(t, testnet.Options{Hosts: 5, SSH: true})
	var used []string
	for _, h := range c.Hosts[:4] {
		used = append(used, h.Name+":2")
	}
	dir, hosts, random := t.TempDir(), slices.Clone(c.Hosts[:4]), rand.New(rand.NewPCG(*seed, 0))
	j := start(t, c.Head, "GOMPI_FAILURE_TIMEOUT=5", gompirun, "--keep-going", "-H", strings.Join(used, ","), "--spare-hosts", c.Hosts[4].Name+":2", rank, "stencil", dir, "0")
	j.await("restored")
	kills := 0
	kill := func() {
		for !killRank(t, hosts, random) {
			time.Sleep(time.Millisecond)
		}
		kills++
	}
	var repairs []time.Duration
	for lost := false; kills < *killCount; {
		time.Sleep(time.Duration(random.IntN(40)) * time.Millisecond)
		for len(j.lines) > 0 {
			<-j.lines
		}
		if !lost && kills >= *killCount/2 {
			lost, hosts[1] = true, c.Hosts[4]
			began := time.Now()
			if err := c.Hosts[1].Crash(); err != nil {
				t.Fatal(err)
			}
			j.await("restored")
			t.Logf("the lost host's ranks were back after %v", time.Since(began).Round(time.Millisecond))
			continue
		}
		began := time.Now()
		if kill(); random.IntN(4) == 0 { // a death during the repair
			time.Sleep(time.Duration(random.IntN(30)) * time.Millisecond)
			kill()
		}
		j.await("restored")
		repairs = append(repairs, time.Since(began))
	}
	slices.Sort(repairs)
	t.Logf("%d kills; from a kill to the restored checkpoint: median %v, longest %v", kills, repairs[len(repairs)/2].Round(time.Millisecond), slices.Max(repairs).Round(time.Millisecond))
	if err := os.WriteFile(filepath.Join(dir, "stop"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	output := j.ends(0, "result ", "rank 2 starts again on "+c.Hosts[4].Name, "rank 3 starts again on "+c.Hosts[4].Name)
	var steps, bits string
	_, _ = fmt.Sscan(output[strings.Index(output, "result "):], new(string), &steps, &bits) // the comparison shows a failure
	result := "result " + steps + " " + bits + "\n"
	t.Logf("%d replacements, %s", strings.Count(output, "starts again"), result)
	if got := strings.Count(output, result); got != 8 {
		t.Errorf("%d ranks have the result", got)
	}
	start(t, nil, gompirun, "-np", "8", rank, "stencil", t.TempDir(), steps).ends(0, result)
}
