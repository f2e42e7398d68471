//go:build system

package doctor

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/test/testnet"
)

var (
	runs     = flag.Int("runs", 1, "how often doctor runs on each cluster, each time with another culprit")
	hosts    = flag.Int("hosts", 4, "the hosts of each cluster, from 4")
	rate     = flag.Int64("rate", 1e9, "the bits a second of a sound link, or 0 for as many as the processor manages")
	slowRate = flag.Int64("slow", 25e6, "the bits a second of a slow link")
	loss     = flag.Float64("loss", 0.03, "the fraction of packets that a lossy link drops")
	trial    = flag.String("time", "40ms", "the --time of doctor, or nothing for its default")
	limit    = flag.Duration("limit", 0, "fail a run that takes longer; for an idle machine")
)

// bin holds gompirun and gompi.
var bin string

func TestMain(m *testing.M) { os.Exit(buildAndRun(m)) }

func buildAndRun(m *testing.M) int {
	var err error
	if bin, err = os.MkdirTemp("", "doctor"); err != nil {
		fmt.Println(err)
		return 1
	}
	defer os.RemoveAll(bin)
	if out, err := exec.Command("go", "build", "-o", bin, "../../../../cmd/...").CombinedOutput(); err != nil {
		fmt.Printf("building the commands: %v\n%s", err, out)
		return 1
	}
	return m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, o testnet.Options) *testnet.Cluster {
	t.Parallel()
	o.Hosts, o.Rate, o.SSH = *hosts, *rate, true
	return testnet.Start(t, o)
}

// expect runs doctor on all hosts, and checks that it has exactly these findings, each as
// "problem scope network nodes...". A job is the arguments of gompirun before those of doctor.
func expect(t *testing.T, c *testnet.Cluster, job []string, want ...string) {
	t.Helper()
	if job == nil {
		job = []string{"-H", c.HostList(1), filepath.Join(bin, "gompi")}
	}
	args := append(slices.Clone(job), "doctor", "--json")
	if *trial != "" {
		args = append(args, "--time", *trial)
	}
	cmd := c.Head.CommandContext(t.Context(), filepath.Join(bin, "gompirun"), args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	began := time.Now()
	out, err := cmd.Output()
	took := time.Since(began)
	if exit, failed := errors.AsType[*exec.ExitError](err); err != nil && !failed || cmd.ProcessState.ExitCode() != min(len(want), 1) {
		t.Errorf("doctor ended with %v, with %d findings wanted\n%s", exit, len(want), &stderr)
	}
	var report struct {
		Notes    []string
		Findings []struct {
			Problem, Scope, Network, Text string
			Nodes                         []string
		}
	}
	must(t, json.Unmarshal(out, &report))
	var got, texts []string
	for _, f := range report.Findings {
		got = append(got, strings.Join(strings.Fields(fmt.Sprintln(f.Problem, f.Scope, f.Network, strings.Join(f.Nodes, " "))), " "))
		texts = append(texts, f.Text)
	}
	t.Logf("%.1f s: findings %q, notes %q", took.Seconds(), texts, report.Notes)
	if !slices.Equal(got, want) {
		var compact bytes.Buffer
		must(t, json.Compact(&compact, out))
		t.Errorf("got %q, want %q\n%s", got, want, &compact)
	}
	if *limit > 0 && took > *limit {
		t.Errorf("it took %v", took)
	}
}

const firstRail, secondRail = "10.77.0.0/24", "10.77.1.0/24"

// eachRun gives a fault to another host in each run, and mends it afterwards. The first is not rank 0's.
func eachRun(t *testing.T, c *testnet.Cluster, set func(h, next *testnet.Host, faulty bool) error, want func(h, next string) string) {
	for run := range *runs {
		h, next := c.Hosts[(run+2)%len(c.Hosts)], c.Hosts[(run+3)%len(c.Hosts)]
		must(t, set(h, next, true))
		expect(t, c, nil, want(h.Name, next.Name))
		must(t, set(h, next, false))
	}
}

func rateIf(faulty bool) int64 {
	if faulty {
		return *slowRate
	}
	return *rate
}

func blames(prefix string) func(h, next string) string {
	return func(h, _ string) string { return prefix + " " + h }
}

func TestHealthy(t *testing.T) {
	c := start(t, testnet.Options{Links: 2, Decoys: true, Family: testnet.DualStack})
	for range *runs {
		expect(t, c, []string{"-H", c.HostList(2), filepath.Join(bin, "gompi")})
	}
}

func TestSlowSender(t *testing.T) {
	eachRun(t, start(t, testnet.Options{}),
		func(h, _ *testnet.Host, faulty bool) error { return h.Shape(0, rateIf(faulty)) },
		blames("bandwidth sender "+firstRail))
}

func TestSlowReceiver(t *testing.T) {
	eachRun(t, start(t, testnet.Options{}),
		func(h, _ *testnet.Host, faulty bool) error { return h.ShapeReceive(0, rateIf(faulty)) },
		blames("bandwidth receiver "+firstRail))
}

func TestOneSlowRailOfTwo(t *testing.T) {
	eachRun(t, start(t, testnet.Options{Links: 2}),
		func(h, _ *testnet.Host, faulty bool) error {
			return errors.Join(h.Shape(1, rateIf(faulty)), h.ShapeReceive(1, rateIf(faulty)))
		},
		blames("bandwidth node "+secondRail))
}

func TestLossyLink(t *testing.T) {
	eachRun(t, start(t, testnet.Options{}),
		func(h, _ *testnet.Host, faulty bool) error {
			if faulty {
				return h.Lose(0, *loss)
			}
			return h.Lose(0, 0)
		},
		blames("loss node "+firstRail))
}

func TestSlowPair(t *testing.T) {
	c := start(t, testnet.Options{})
	eachRun(t, c,
		func(h, next *testnet.Host, faulty bool) error { return c.ShapePair(h, next, 0, rateIf(faulty)) },
		func(h, next string) string { return fmt.Sprint("bandwidth pair ", firstRail, " ", h, " ", next) })
}

func TestSlowGroup(t *testing.T) {
	racks, want := make([]int, *hosts), "bandwidth group "+firstRail
	for i := (*hosts + 1) / 2; i < *hosts; i++ {
		racks[i], want = 1, fmt.Sprint(want, " node", i+1)
	}
	c := start(t, testnet.Options{Racks: racks})
	must(t, c.ShapeUplink(1, *slowRate))
	for range *runs {
		expect(t, c, nil, want)
	}
}

// Doctor must not send a message between the two, which would end the job.
func TestAPartitionedPair(t *testing.T) {
	c := start(t, testnet.Options{})
	must(t, c.Partition(c.Hosts[1], c.Hosts[2]))
	expect(t, c, nil, "unreachable pair-both "+firstRail+" node2 node3")
}

// The job is encrypted and has a range of ports, which doctor's own connections must keep to.
func TestMismatchesAndAnUnpluggedCable(t *testing.T) {
	c := start(t, testnet.Options{Links: 2})
	_, err := c.Hosts[1].Run("ip", "link", "set", "dev", "eth0", "mtu", "1400")
	must(t, err)
	must(t, c.Hosts[3].Unplug(1))
	script := `case $(uname -n) in node1) ulimit -n 999;; node3) export GOMPI_WAIT=sleep;; esac; exec "$0" "$@"`
	job := []string{"-H", c.HostList(1), "--encrypt", "--port-range", "50000-50009", "sh", "-c", script, filepath.Join(bin, "gompi")}
	expect(t, c, job, "unreachable node "+secondRail+" node4", "mismatch node3", "mismatch node2", "mismatch node1")
}
