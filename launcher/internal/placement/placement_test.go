package placement

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gompi/gompi/internal/base/locality"
	"github.com/gompi/gompi/internal/base/locality/localitytest"
	"github.com/gompi/gompi/launcher/internal/hosts"
)

// topologies are by the first letter of a host's name. Hosts a and b have 2 packages of 2 NUMA nodes of 2 cores
// of 2 threads, s has one package of 2 cores, and c may use only cores 1 to 4 of a's.
var topologies = func() map[byte]*locality.Topology {
	large := localitytest.Machine{Packages: 2, Cores: 4, Threads: 2, CoresPerNUMA: 2, CoresPerL3: 2}.Topology()
	small := localitytest.Machine{Packages: 1, Cores: 2, Threads: 1, CoresPerNUMA: 2, CoresPerL3: 2}.Topology()
	bare := locality.ReadTopology(os.DirFS(os.DevNull), locality.CPUSet{0, 1})
	mac := *bare
	mac.CanBind = false
	return map[byte]*locality.Topology{
		'a': large, 'b': large, 'p': large, 's': small, 'c': large.Within(union(large.Objects[locality.Core][1:5])), 'v': bare, 'm': &mac,
	}
}()

var files = map[string]string{
	"ranks":  "rank 0=a slot=1:0-1\nrank 1=+n1 slot=0:*\n# a comment\nrank 2=a slot=2,7\nrank 3=b slot=1:0;1:3\n",
	"order":  "b\na\nb\nb\n",
	"bare":   "a\ns\n",
	"gap":    "rank 0=a slot=0\nrank 2=a slot=1\n",
	"twice":  "rank 0=a slot=0\n\nrank 0=a slot=1\n",
	"beyond": "rank 0=a slot=1:4\n",
	"slots":  "rank 0=a slot=0:0:1\n",
	"typed":  "\ufeffRank 1 = a  slot = 0, 2\r\nrank 0=A slot=0:1,1:0-1",
}

// outcome places the job of a command line, and spells each rank's host and logical cores, or threads with a
// t. Hosts whose names begin with p are one machine.
func outcome(line string) (string, error) {
	var r Request
	var resources Resources
	var err error
	programs := []hosts.Program{{Name: "first"}}
	for words := strings.Fields(line); len(words) > 0 && err == nil; words = words[2:] {
		n, _ := strconv.Atoi(words[1])
		switch value := words[1]; strings.TrimLeft(words[0], "-") {
		case "H":
			resources.Hosts, err = hosts.ParseList(value)
		case "hostfile":
			resources.Slots = FromHostfile
			resources.Hosts, err = hosts.ReadFile(value)
			resources.Sequence, _ = hosts.ReadSequence(value)
		case "np":
			programs[len(programs)-1].Count = n
		case "true": // and a colon
			programs = append(programs, hosts.Program{Name: "next"})
		case "N", "ppn":
			r.PerNode, r.Wrap = n, words[0] == "-ppn"
		default:
			*map[string]*string{"map-by": &r.MapBy, "rank-by": &r.RankBy, "bind-to": &r.BindTo, "cpu-set": &r.CPUSet, "rankfile": &r.Rankfile}[strings.TrimLeft(words[0], "-")] = value
		}
	}
	if err != nil {
		return "", err
	}
	p, err := Parse(r)
	if err != nil {
		return "", err
	}
	resources.Topology = func(h hosts.Host) *locality.Topology { return topologies[h.Name[0]] }
	m, err := p.Place(resources, programs)
	if err != nil {
		return "", err
	}
	machines := make([]Machine, len(m.Hosts))
	for i, h := range m.Hosts {
		if machines[i].Topology = resources.Topology(h); h.Name[0] == 'p' {
			machines[i].ID = "p"
		}
	}
	bound, err := p.Bind(m, machines)
	words := make([]string, len(bound))
	for rank, cpus := range bound {
		words[rank] = m.Hosts[m.Node[rank]].Name + spell(machines[m.Node[rank]].Topology, cpus)
	}
	return strings.Join(words, " "), err
}

func spell(t *locality.Topology, cpus locality.CPUSet) string {
	if cpus == nil {
		return ""
	}
	cores := t.Touching(locality.Core, cpus)
	if whole, _ := choose(t.Objects[locality.Core], cores, locality.Core); slices.Equal(union(whole), cpus) {
		return ":" + locality.CPUSet(cores).String()
	}
	return ":t" + locality.CPUSet(t.Touching(locality.Thread, cpus)).String()
}

func writeFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.WriteFile(name, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

const two = "-H a:8,b:8 "

// With -peers, TestPeersAgree checks these two tables against the launchers themselves.
var likeOpenMPI = map[string]string{
	two + "-np 10 --bind-to core":                               "a:0 a:1 a:2 a:3 a:4 a:5 a:6 a:7 b:0 b:1",
	two + "-np 4 --bind-to package":                             "a:0-3 a:0-3 a:4-7 a:4-7",
	two + "-np 6 --bind-to numa":                                "a:0-1 a:0-1 a:2-3 a:2-3 a:4-5 a:6-7",
	two + "-np 4 --bind-to L3":                                  "a:0-1 a:2-3 a:4-5 a:6-7",
	two + "-np 3 --map-by hwthread":                             "a:t0 a:t1 a:t2",
	two + "-np 3 --map-by :hwtcpus --bind-to hwthread":          "a:t0 a:t1 a:t2",
	two + "-np 3 --map-by core":                                 "a:0 a:1 a:2",
	two + "-np 6 --map-by slot --bind-to package":               "a:0-3 a:0-3 a:0-3 a:0-3 a:4-7 a:4-7",
	two + "-np 4 --map-by node --bind-to core":                  "a:0 b:0 a:1 b:1",
	two + "-np 4 --map-by node --rank-by slot --bind-to core":   "a:0 a:1 b:0 b:1",
	two + "-np 5 --map-by socket":                               "a:0-3 a:0-3 a:0-3 a:4-7 a:4-7",
	two + "-np 3 --map-by socket --rank-by slot":                "a:0-3 a:4-7 a:0-3",
	two + "-np 6 --map-by numa --bind-to core":                  "a:0 a:1 a:2 a:3 a:4 a:6",
	two + "-np 6 --map-by package --bind-to numa":               "a:0-1 a:0-1 a:2-3 a:4-5 a:4-5 a:6-7",
	two + "-np 6 --map-by socket:span --bind-to core":           "a:0 a:4 b:0 b:4 a:1 a:5",
	two + "-np 6 --map-by socket:span --rank-by fill":           "a:0-3 a:0-3 a:4-7 a:4-7 b:0-3 b:4-7",
	two + "-np 6 --map-by socket:PE=2":                          "a:0-1 a:2-3 a:4-5 a:6-7 b:0-1 b:4-5",
	two + "--map-by socket:PE=4":                                "a:0-3 a:4-7 b:0-3 b:4-7",
	two + "-np 2 --map-by socket:pe=1":                          "a:0 a:4",
	two + "-np 4 --map-by slot:pe=3":                            "a:0-2 a:4-6 b:0-2 b:4-6",
	two + "-np 4 --map-by node:pe=4":                            "a:0-3 b:0-3 a:4-7 b:4-7",
	two + "-np 2 --map-by :pe=2":                                "a:0-1 a:2-3",
	two + "-np 2 --map-by slot:pe=3:hwtcpus":                    "a:t0-2 a:t3-5",
	two + "--map-by ppr:1:socket":                               "a:0-3 a:4-7 b:0-3 b:4-7",
	two + "--map-by ppr:2:socket --bind-to core":                "a:0 a:1 a:4 a:5 b:0 b:1 b:4 b:5",
	two + "--map-by ppr:2:package:pe=2":                         "a:0-1 a:2-3 a:4-5 a:6-7 b:0-1 b:2-3 b:4-5 b:6-7",
	two + "--map-by ppr:2:socket --rank-by span --bind-to core": "a:0 a:4 b:0 b:4 a:1 a:5 b:1 b:5",
	two + "-np 5 --map-by ppr:1:l3cache":                        "a:0-1 a:2-3 a:4-5 a:6-7 b:0-1",
	two + "--map-by ppr:2:node --bind-to socket":                "a:0-3 a:0-3 b:0-3 b:0-3",
	two + "-N 2 --bind-to socket":                               "a:0-3 a:0-3 b:0-3 b:0-3",
	two + "--map-by ppr:2:node:pe=3 --rank-by node":             "a:0-2 b:0-2 a:4-6 b:4-6",
	two + "-np 4 --cpu-set 2,3,1":                               "a:1-3 a:1-3 a:1-3 b:1-3",
	two + "-np 2 --cpu-set 2,3,4 --map-by :hwtcpus":             "a:t2-4 a:t2-4",
	two + "-np 4 --map-by pe-list=2,3,1:ordered":                "a:2 a:3 a:1 b:2",
	two + "--rankfile ranks":                                    "a:4-5 b:0-3 a:2,7 b:4,7",
	two + "-np 1 --map-by rankfile:file=ranks":                  "a:4-5",
	two + "-np 2 --bind-to core true : -np 1":                   "a:0 a:1 a:2",

	"-H a:4,b:4 -np 8 --map-by socket --rank-by node --bind-to core": "a:0 b:0 a:4 b:4 a:1 b:1 a:5 b:5",
	"-H a:4,b:4 -np 8 --map-by socket --rank-by span --bind-to core": "a:0 a:4 b:0 b:4 a:1 a:5 b:1 b:5",
	"--hostfile order --map-by seq --bind-to core":                   "b:0 a:0 b:1 b:2",
}

var likeHydra = map[string]string{
	"-np 3 -bind-to core:2":                   "a:0-1 a:2-3 a:4-5",
	"-np 3 -bind-to core:3":                   "a:0-2 a:3-5 a:0,6-7",
	"-np 3 -bind-to numa:2":                   "a:0-3 a:4-7 a:0-3",
	"-np 3 -bind-to hwthread":                 "a:t0 a:t1 a:t2",
	"-np 2 -bind-to hwthread:3":               "a:t0-2 a:t3-5",
	"-np 3 -bind-to hwthread -map-by core":    "a:t0 a:t2 a:t4",
	"-np 5 -bind-to socket -map-by core":      "a:0-3 a:0-3 a:0-3 a:0-3 a:4-7",
	"-np 4 -bind-to core:2 -map-by socket":    "a:0-1 a:4-5 a:2-3 a:6-7",
	"-np 3 -bind-to core -map-by core:4":      "a:0 a:4 a:1",
	"-np 3 -ppn 3 -bind-to socket":            "a:0-3 a:4-7 a:0-3",
	"-np 10 -bind-to core":                    "a:0 a:1 a:2 a:3 a:4 a:5 a:6 a:7 a:0 a:1",
	"-np 3 -ppn 3 -bind-to core -map-by numa": "a:0 a:2 a:4",
}

func TestPlacement(t *testing.T) {
	writeFiles(t)
	cases := map[string]string{
		// Nothing speaks of the hardware, so nothing is bound.
		two + "-np 2": "a a",
		two + "-np 2 --map-by Node:OVERSUBSCRIBE":    "a b",
		two + "--map-by ppr:1:node":                  "a b",
		two + "-np 2 --map-by :hwtcpus":              "a a",
		two + "-np 2 --map-by socket --bind-to none": "a a",
		// Open MPI 4's forms.
		two + "-np 2 --map-by core:PE=2 --bind-to core":        "a:0-1 a:2-3",
		two + "-np 4 --map-by socket:PE=2,span":                "a:0-1 a:4-5 b:0-1 b:4-5",
		two + "-np 4 --map-by socket:PE=2 --rank-by core":      "a:0-1 a:2-3 a:4-5 a:6-7",
		two + "-np 4 --map-by ppr:2:socket --rank-by socket":   "a:0-3 a:4-7 a:0-3 a:4-7",
		two + "-np 2 --cpu-set 5,2 --bind-to core":             "a:2 a:5",
		two + "-np 2 --cpu-set 5,2 --bind-to cpu-list:ordered": "a:5 a:2",
		two + "-np 2 --map-by ppr:1:node:pe=6":                 "a:0-5 b:0-5",
		two + "-N 2 --map-by socket":                           "a:0-3 a:4-7 b:0-3 b:4-7",
		"-H a --rankfile typed":                                "a:1,4-5 a:0,2",
		// The kernel's numbers.
		"-H a -np 3 -bind-to user:0+8,1": "a:0 a:t8 a:0",
		"-H a -np 3 -bind-to rr":         "a:t0 a:t8 a:t2",
		"-H a -np 2 -bind-to rr:2":       "a:t0,8 a:t2,10",
		"-H s -np 2 -bind-to rr:3":       "s:0-1 s:0-1",
		// Hosts that differ, a cpuset, and hosts on one machine.
		"-H s,a --map-by ppr:1:package":             "s:0-1 a:0-3 a:4-7",
		"-H s:8,a:8 --map-by slot:pe=2 -np 3":       "s:0-1 a:0-1 a:2-3",
		"--hostfile bare --map-by socket:pe=2":      "a:0-1 a:2-3 a:4-5 a:6-7 s:0-1",
		"--hostfile bare --bind-to core":            "a:0 s:0",
		"-H c -np 4 --map-by socket --bind-to core": "c:0 c:1 c:2 c:3",
		"-H c --map-by ppr:1:numa":                  "c:0 c:1-2 c:3",
		"-H p1:2,p2:2 --bind-to core":               "p1:0 p1:1 p2:2 p2:3",
		"-H p1,p2,p3 --map-by ppr:1:node:pe=4":      "p1:0-3 p2:4-7 p3:0-3",
		// More ranks than cores.
		"-H s -np 3 --map-by core":                                      "s s s",
		"-H s -np 2 --map-by slot:pe=2 --bind-to core:overload-allowed": "s:0-1 s:0-1",
		"-H v,m -np 2 --bind-to l3cache:if-supported":                   "v m",
	}
	for line, want := range likeOpenMPI {
		cases[line] = want
	}
	for line, want := range likeHydra {
		cases["-H a "+line] = want
	}
	for line, want := range cases {
		if got, err := outcome(line); got != want || err != nil {
			t.Errorf("%s:\n got %s (%v)\nwant %s", line, got, err, want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	writeFiles(t)
	for line, want := range map[string]string{
		"--map-by l":                            `"l" is not one of slot, node,`,
		"--map-by ppr:0:node":                   `N in ppr:N is "0"`,
		"--map-by ppr:2":                        "a count and an object",
		"--map-by socket:PE=":                   "take a value",
		"--map-by slot:PE=2:PE=3":               "PE is given twice",
		"--map-by node:span":                    "SPAN needs an object",
		"--map-by dist:span":                    "cannot be placed by devices",
		"--map-by rankfile":                     "the file is missing",
		"--bind-to gpu1":                        "cannot be placed by devices",
		"--bind-to core:fast":                   `"fast" is not one of overload-allowed`,
		"--bind-to cpu-list":                    "add --cpu-set",
		"--bind-to user:0,x":                    `"x" is not the CPUs of a rank`,
		"--bind-to user:99":                     "may use only 0-15",
		"--rank-by size":                        `--rank-by "size"`,
		"--cpu-set 3-1":                         "rising ranges",
		"--cpu-set 8":                           "there is no core 8",
		"-N 2 --map-by ppr:3:node":              "contradicts",
		"-np 9 --map-by ppr:2:socket":           "at 2 per package there is room for 8",
		"-N 3 --map-by ppr:1:socket":            "at 1 per package there is room for 2, not 3",
		"-np 5 --map-by slot:pe=4":              "there is room for 4",
		"--map-by numa:pe=3":                    "no rank fits on any host with 3 cores",
		"--map-by ppr:3:node:pe=3":              "2 of its 3 ranks fit with 3 cores",
		"-np 17 --map-by :nooversubscribe":      "without oversubscribing there is room for 16",
		"-H s -np 3 --bind-to core:no-overload": "2 of its 3 ranks fit",
		"-H v --bind-to l3cache":                "v describes no l3cache",
		"-H m --bind-to core":                   "m cannot bind",
		"--rankfile ranks -np 5":                "gives a host to 4 ranks",
		"--rankfile ranks -N 2":                 "goes with no -N",
		"--rankfile ranks --map-by socket":      "goes with no other --map-by",
		"-H a --rankfile ranks":                 "ranks:2: there is no host +n1",
		"-H s,b --rankfile ranks":               "host a is not in the hosts of the job",
		"--rankfile gap":                        "no line for rank 1",
		"--rankfile twice":                      "twice:3: rank 0 is on line 1 already",
		"--rankfile beyond":                     "beyond:1: there is no core 4",
		"--rankfile slots":                      `slots:1: "0:0:1" is not a list of cores`,
		"--rankfile order":                      "order:1: \"b\" is not of the form",
		"--hostfile order --map-by seq -np 5":   "gives a host to 4 ranks",
	} {
		if got, err := outcome(two + line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %s (%v), want %q", line, got, err, want)
		}
	}
}

// Whatever the mapping and ranking, ranks that are bound to cores share none while there are enough.
func TestRanksShareNoCoreWithoutNeed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
		ranks := rapid.IntRange(1, 14).Draw(t, "ranks")
		line := fmt.Sprintf("-H a:8,c:4,s:2 -np %d --bind-to core --map-by %s%s --rank-by %s", ranks,
			pick("slot", "node", "core", "l3cache", "numa", "package", "numa:span"), pick("", ":pe=1", ":pe=2"),
			pick("slot", "node", "fill", "span", "core", "numa:span"))
		got, err := outcome(line)
		if err != nil && strings.Contains(line, "pe=2") && ranks > 6 {
			return
		}
		used := map[string]bool{}
		for word := range strings.FieldsSeq(got) {
			cores, _ := locality.ParseList(word[min(2, len(word)):])
			for _, core := range cores {
				used[fmt.Sprint(word[:1], core)] = true
			}
		}
		if want := ranks * (1 + strings.Count(line, "pe=2")); len(used) != want {
			t.Fatalf("%s: %s (%v) has %d cores, not %d", line, got, err, len(used), want)
		}
	})
}
