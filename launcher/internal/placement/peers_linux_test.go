package placement

import (
	"flag"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/base/locality"
)

var peers = flag.Bool("peers", false, "also ask the Open MPI and MPICH in GOMPI_TEST_OPENMPI and GOMPI_TEST_MPICH; needs root")

var (
	openMPILine = regexp.MustCompile(`Data for node: (\w+)|Process rank: (\d+) Bound: (.*)`)
	openMPIList = regexp.MustCompile(`\[(core|hwt):L?([L\d,-]+)\]`)
	hydraLine   = regexp.MustCompile(`process (\d+) binding: ([01]+)`)
)

// The other launchers get host a's topology from hwloc, whose own numbers for its threads are the logical ones.
func TestPeersAgree(t *testing.T) {
	if !*peers {
		return
	}
	writeFiles(t)
	run := func(line string) string { // with no network to reach
		out, _ := exec.Command("unshare", "-n", "sh", "-c", "ip link set lo up; "+line).CombinedOutput()
		return string(out)
	}
	topology := topologies['a']
	cpus := func(level locality.Level, logical []int) locality.CPUSet {
		objects, _ := choose(topology.Objects[level], logical, level)
		return union(objects)
	}
	compare := func(line, want, out string, got map[string]string) {
		var words []string
		for rank := range len(got) {
			words = append(words, got[strconv.Itoa(rank)])
		}
		if strings.Join(words, " ") != want {
			t.Errorf("%s: want %s, and the peer gives %s:\n%s", line, want, words, out)
		}
	}
	run(`"$GOMPI_TEST_OPENMPI"/bin/lstopo-no-graphics -i 'pack:2 numa:2 l3:1 l2:2 l1:1 core:1 pu:2' host.xml`)
	for line, want := range likeOpenMPI {
		out := run(fmt.Sprintf(`"$GOMPI_TEST_OPENMPI"/bin/mpirun --allow-run-as-root --prtemca hwloc_use_topo_file host.xml --do-not-launch --display map %s true`, line))
		got, host := map[string]string{}, ""
		for _, match := range openMPILine.FindAllStringSubmatch(out, -1) {
			if match[1] != "" {
				host = match[1]
				continue
			}
			var sets []locality.CPUSet
			for _, list := range openMPIList.FindAllStringSubmatch(match[3], -1) {
				logical, _ := locality.ParseList(strings.ReplaceAll(list[2], "L", ""))
				sets = append(sets, cpus(map[string]locality.Level{"core": locality.Core, "hwt": locality.Thread}[list[1]], logical))
			}
			got[match[2]] = host + spell(topology, union(sets))
		}
		compare(line, want, out, got)
	}
	for line, want := range likeHydra {
		out := run(fmt.Sprintf(`HWLOC_XMLFILE=host.xml HYDRA_TOPO_DEBUG=1 "$GOMPI_TEST_MPICH"/bin/mpiexec %s true`, line))
		got := map[string]string{}
		for _, match := range hydraLine.FindAllStringSubmatch(out, -1) {
			var logical []int
			for thread, bit := range match[2] {
				if bit == '1' {
					logical = append(logical, thread)
				}
			}
			got[match[1]] = "a" + spell(topology, cpus(locality.Thread, logical))
		}
		compare(line, want, out, got)
	}
}
