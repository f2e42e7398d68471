//go:build system && linux

package links

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gompi/gompi/collectives"
	"github.com/gompi/gompi/internal/test/testnet"
	"github.com/gompi/gompi/mpi"
)

const reducedBytes = 8 << 20

func longAllreduce(world *mpi.Comm) error {
	data := slices.Repeat([]int64{int64(world.Rank())}, reducedBytes/8)
	if err := mpi.Allreduce(world, data, data, mpi.Sum); err != nil {
		return err
	}
	if n := int64(world.Size()); slices.Min(data) != n*(n-1)/2 || slices.Max(data) != data[0] {
		return errors.New("wrong result")
	}
	return nil
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// crossing returns what leaves the busier of two racks during run, as a multiple of reducedBytes.
func crossing(t *testing.T, c *testnet.Cluster, run func()) float64 {
	var sent [2]int64
	for _, sign := range []int64{-1, 1} {
		for rack := range sent {
			bytes, err := c.UplinkBytes(rack)
			must(t, err)
			sent[rack] += sign * bytes
		}
		if sign < 0 {
			run()
		}
	}
	return float64(max(sent[0], sent[1])) / reducedBytes
}

// crossesOnce checks that an allreduce sends through the uplinks no more than it must.
func crossesOnce(t *testing.T, c *testnet.Cluster, how string, run func()) {
	t.Helper()
	got := crossing(t, c, run)
	if t.Logf("racks from %s: %.2f times the message leaves a rack", how, got); got < 1 || got > 1.15 {
		t.Fail()
	}
}

func TestAllreduceCrossesAnUplinkOnce(t *testing.T) {
	t.Parallel()
	c := testnet.Start(t, testnet.Options{Hosts: 8, Rate: 1e9, Racks: []int{0, 1, 0, 1, 0, 1, 0, 1}, Uplink: 250e6, SSH: true})
	var hostfile, entries []string
	for i, h := range c.Hosts {
		hostfile = append(hostfile, fmt.Sprintf("%s rack=row/r%d", h.Name, i%2))
		entries = append(entries, fmt.Sprintf(`%q: "r%d"`, h.Name, i%2))
	}
	with := func(flags ...string) func() { return func() { start(t, c, "allreduce", flags...).ends(0, "") } }
	if got := crossing(t, c, with()); got < 3 {
		t.Errorf("without racks only %.2f times the message leaves a rack, so the test shows nothing", got)
	}
	crossesOnce(t, c, "the hostfile", with("--hostfile", writeFile(t, strings.Join(hostfile, "\n"))))
	crossesOnce(t, c, "the tuning file", with("-x", "GOMPI_TUNING="+writeFile(t, `{"version": 2, "racks": {`+strings.Join(entries, ",")+"}}")))
}

func TestRacksFromSlurm(t *testing.T) {
	t.Parallel()
	c := testnet.Start(t, testnet.Options{
		Hosts: 4, Racks: []int{0, 1, 0, 1}, Slurm: true,
		SlurmTopology: "SwitchName=r1 Nodes=node[1,3]\nSwitchName=r2 Nodes=node[2,4]\nSwitchName=top Switches=r[1-2]\n",
	})
	for _, launcher := range [][]string{{"srun", "-N4", "--mpi=pmi2"}, {"salloc", "-N4", gompirun}} {
		// The first run also pays for sending the agent to the nodes.
		overhead := crossing(t, c, func() { run(t, c, append(launcher, "true")...) })
		got := crossing(t, c, func() { run(t, c, append(launcher, self, "rank", "allreduce")...) }) - overhead
		if t.Logf("under %s, %.2f times the message leaves a rack", launcher[0], got); got < 0.95 || got > 1.15 {
			t.Fail()
		}
	}
}

func run(t *testing.T, c *testnet.Cluster, command ...string) string {
	t.Helper()
	out, err := c.Head.Run(command[0], command[1:]...)
	must(t, err)
	return out
}

// The links are slow, so that they and not the processors set the pace.
func TestTuneFindsRacks(t *testing.T) {
	t.Parallel()
	const link, uplink = 400e6, 50e6
	c := testnet.Start(t, testnet.Options{Hosts: 4, Rate: link, Racks: []int{0, 1, 0, 1}, Uplink: uplink, SSH: true})
	dir := t.TempDir()
	must(t, build(root, dir, "./cmd/gompi"))
	path := filepath.Join(dir, "tuning.json")
	t.Log(run(t, c, gompirun, "-H", c.HostList(1), dir+"/gompi", "tune", "--only", "barrier", "--time", "10ms", "-o", path))
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	tuning, err := collectives.ReadTuning(file)
	must(t, err)
	want := map[string]string{"node1": "rack-node1", "node2": "rack-node2", "node3": "rack-node1", "node4": "rack-node2"}
	if !reflect.DeepEqual(tuning.Racks, want) || len(tuning.Uplinks) != 1 || tuning.Uplinks[0].Bandwidth > 1.5*uplink/8 ||
		tuning.Network.Bandwidth < tuning.Uplinks[0].Bandwidth*1.5 {
		t.Errorf("the file has %+v", tuning)
	}
}
