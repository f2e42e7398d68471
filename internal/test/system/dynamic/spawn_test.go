//go:build system && linux

package dynamic

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/test/testnet"
)

var roundCount = flag.Int("rounds", 150, "rounds of spawn and disconnect")

func TestMergedCommunicatorsWorkLikeAnyOther(t *testing.T) {
	for flags, want := range map[string]string{
		"-np 2":                            "5 ranks on 1 nodes; 5 on mine, 5 in shared memory; collectives use it: true",
		"-np 2 --check":                    "5 ranks on 1 nodes",
		"-np 3 --virtual-nodes 2":          "6 ranks on 2 nodes; 2 on mine, 2 in shared memory; collectives use it: true",
		"-np 1 --launcher fork -H a:2,b:2": "4 ranks on 2 nodes; 2 on mine, 2 in shared memory",
	} {
		start(t, nil, append(append([]string{gompirun}, strings.Fields(flags)...), rank, "merge")...).ends(0, want)
	}
}

func TestARankWithoutALauncherSpawns(t *testing.T) {
	start(t, nil, "PATH="+filepath.Dir(gompirun), rank, "merge").ends(0, "4 ranks on 1 nodes; 4 on mine, 4 in shared memory", "a child speaks")
	start(t, nil, "PATH=/nowhere", rank, "merge").ends(2, "cannot start ranks: gompirun has not started this job, and is not on the PATH")
}

func TestAFailedSpawnIsOnlyAnError(t *testing.T) {
	start(t, nil, gompirun, "-np", "2", rank, "mistakes").ends(0, "cannot find the program /no/such/program", "exited without calling Init", "exited with code 3")
	start(t, nil, gompirun, "-np", "1", "-H", "localhost:3", "--nooversubscribe", rank, "merge").ends(2, "no room for 3 ranks", "may not oversubscribe")
}

func TestASpawnThatNobodyWaitsForIsWithdrawn(t *testing.T) {
	link := func() string { return filepath.Join(t.TempDir(), "pid") }
	start(t, nil, gompirun, "-np", "2", rank, "cancel", link()).ends(0, "then 2 have started")
	start(t, nil, "PATH="+filepath.Dir(gompirun), rank, "cancel", link()).ends(0, "then 2 have started")
	start(t, nil, gompirun, "-np", "2", "--keep-going", rank, "orphan", link()).ends(0, "the job goes on")
	start(t, nil, gompirun, "-np", "1", "--keep-going", rank, "orphan", link()).ends(137, "rank 0 on ")
}

func TestSpawnedRanksBelongToTheOutputAndTheTrace(t *testing.T) {
	dir := t.TempDir()
	trace := filepath.Join(dir, "trace.json")
	output := start(t, nil, gompirun, "-np", "2", "--tag-output", "--output-filename", dir, "--trace", trace, "--profile", rank, "merge").ends(0, "3]<stdout>:", "5 ranks")
	if name := regexp.MustCompile(`(communicator|window) [\d.]{12,}`).FindString(output); name != "" {
		t.Errorf("the profile has the name %q", name)
	}
	if got, err := os.ReadFile(filepath.Join(dir, "rank.3", "stdout")); string(got) != "a child speaks\n" {
		t.Errorf("rank 3's file has %q, %v", got, err)
	}
	var timeline struct {
		TraceEvents []struct {
			Ph, Name string
			PID      int
			TS, Dur  float64
		}
	}
	text, _ := os.ReadFile(trace)
	if err := json.Unmarshal(text, &timeline); err != nil {
		t.Fatal(err)
	}
	// No rank can leave the first allreduce before all have entered it.
	entered, left := map[int]float64{}, map[int]float64{}
	for _, e := range timeline.TraceEvents {
		if _, seen := entered[e.PID]; e.Ph == "X" && e.Name == "Allreduce" && !seen {
			entered[e.PID], left[e.PID] = e.TS, e.TS+e.Dur
		}
	}
	if len(entered) != 5 || entered[5] > left[1]+100 || entered[1] > left[5]+100 {
		t.Errorf("the first allreduce begins at %v, and ends at %v", entered, left)
	}
}

func TestADeadlockSpansSpawnedRanks(t *testing.T) {
	t.Parallel()
	j := start(t, nil, gompirun, "-np", "1", rank, "deadlock")
	// The report comes only after some seconds, and until then the job answers gompi status.
	for last := ""; !regexp.MustCompile(`(?m)^2 .* in Barrier`).MatchString(last); time.Sleep(50 * time.Millisecond) {
		out, err := exec.Command(gompi, "status", strconv.Itoa(j.cmd.Process.Pid)).CombinedOutput()
		if err != nil && last != "" {
			t.Fatalf("the status has never shown the last rank:\n%s", last)
		} else if err == nil {
			last = string(out)
		}
	}
	j.ends(1, "deadlock", "Recv from rank 1, tag 5", "Recv from rank 0, tag 5", "Barrier", "the world of rank 1")
}

func TestTheDeathOfASpawnedRank(t *testing.T) {
	start(t, nil, gompirun, "-np", "2", rank, "crash").ends(137, "gompirun: rank 3 on ", "SIGKILL")
	start(t, nil, gompirun, "-np", "2", "--keep-going", rank, "tolerate").ends(0, "3 are left; the world is revoked: false", "rank 3 on ")
}

func TestSpawnReachesHostsThatHadNoRank(t *testing.T) {
	c := testnet.Start(t, testnet.Options{Hosts: 3, SSH: true})
	a, b, d := c.Hosts[0].Name, c.Hosts[1].Name, c.Hosts[2].Name
	run := func(args ...string) *job {
		return start(t, c.Head, append([]string{gompirun, "-np", "1", "--preload-binary", "-H", a + ":2," + b + ":2", rank, "hosts"}, args...)...)
	}
	run("", "3").ends(0, fmt.Sprint([]string{a, a, b, b}))
	run(d+":2,"+a, "3").ends(0, fmt.Sprint([]string{a, d, d, a}))
	start(t, c.Head, gompirun, "-np", "2", "-H", a+","+b+":2,"+d+":2", rank, "merge").ends(0, "5 ranks on 3 nodes; 1 on mine")
	for _, h := range c.Hosts {
		left, err := h.Processes()
		if text := fmt.Sprint(left); err != nil || strings.Contains(text, rank) || strings.Contains(text, "gompi") {
			t.Errorf("%s has %s, %v", h.Name, text, err)
		}
	}
}

func TestRoundsOfSpawnLeakNothing(t *testing.T) {
	output := start(t, nil, gompirun, "-np", "2", rank, "rounds", fmt.Sprint(*roundCount)).ends(0)
	// What may grow anyway is the runtime's heap up to its first target, and a record of each process that has been.
	measures := []struct {
		name  string
		slack int
	}{
		{"the rank's heap in KiB", 300}, {"its goroutines", 4}, {"its shared mappings", 6}, {"its descriptors", 6}, {"its memory in KiB", 6 << 10},
		{"the agent's descriptors", 8}, {"its memory in KiB", 6 << 10}, {"gompirun's descriptors", 2}, {"its memory in KiB", 6 << 10},
	}
	lines := strings.Split(output, "usage ")
	if len(lines) != 3 {
		t.Fatal(output)
	}
	early, late := strings.NewReader(lines[1]), strings.NewReader(lines[2])
	for _, m := range measures {
		var before, after int
		_, errBefore := fmt.Fscan(early, &before)
		_, errAfter := fmt.Fscan(late, &after)
		t.Logf("%s: %d after %d rounds, %d after %d", m.name, before, *roundCount/3, after, *roundCount)
		if errBefore != nil || errAfter != nil || after > before+m.slack {
			t.Errorf("%s: from %d to %d", m.name, before, after)
		}
	}
}
