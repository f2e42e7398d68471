package info

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"text/tabwriter"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gompi/gompi/cmd/gompi/internal/units"
	"github.com/gompi/gompi/cmd/gompi/internal/usage"
	"github.com/gompi/gompi/collectives"
)

// The model's products of ranks and bytes must fit an int.
const maxRanks, maxSize, maxElementSize = 1 << 24, 1 << 38, 1 << 14

// A scenario is a collective call on a cluster that the user describes.
type scenario struct {
	top    collectives.Topology
	work   collectives.Work
	tuning *collectives.Tuning
	bounds []collectives.Bound
}

func explainCommand(op collectives.Operation) *cli.Command {
	s := scenario{work: collectives.Work{Operation: op}}
	size := units.Size(1 << 20)
	var nodeRate, numaRate, networkRate units.Rate
	const tuned = "from the tuning"
	toggle := func(name string, to *bool, about string) cli.Flag {
		return &cli.BoolFlag{Name: name, Destination: to, DisableDefaultText: true, Usage: about}
	}
	var asJSON bool
	return &cli.Command{
		Name: string(op), Usage: "explain the choice of algorithm, and predict the time",
		Flags: []cli.Flag{
			&cli.GenericFlag{Name: "size", Value: &size, Usage: "the `SIZE` of a rank's larger buffer"},
			&cli.IntFlag{Name: "ranks", Destination: &s.top.Ranks, DefaultText: "nodes x per-node", Usage: "`N` ranks in all"},
			&cli.IntFlag{Name: "nodes", Destination: &s.top.Nodes, DefaultText: "ranks / per-node, or 1", Usage: "`N` nodes"},
			&cli.IntFlag{Name: "per-node", Destination: &s.top.PerNode, DefaultText: "even", Usage: "`N` ranks on the fullest node"},
			&cli.IntFlag{Name: "reducers", Destination: &s.top.Reducers, Usage: "`N` in-network aggregators"},
			&cli.IntFlag{Name: "numa", Destination: &s.top.NUMA, DefaultText: "1", Usage: "`N` NUMA nodes in a node"},
			&cli.IntSliceFlag{Name: "racks", Usage: "`N` racks; or a list that goes on with the number of groups at each higher level"},
			toggle("interleaved", &s.top.Interleaved, "a node's ranks are not consecutive"),
			toggle("no-shared-memory", &s.top.NoSharedMemory, "a node's ranks talk only by messages"),
			&cli.GenericFlag{Name: "node-bandwidth", Value: &nodeRate, DefaultText: tuned, Usage: "a rank's egress `RATE` within its node, such as 450GB/s"},
			&cli.DurationFlag{Name: "node-latency", DefaultText: tuned, Usage: "the one-way `DURATION` within a node"},
			&cli.GenericFlag{Name: "network-bandwidth", Value: &networkRate, DefaultText: tuned, Usage: "a node's egress `RATE`, such as 100Gbit/s"},
			&cli.DurationFlag{Name: "network-latency", DefaultText: tuned, Usage: "the one-way `DURATION` between nodes"},
			&cli.GenericFlag{Name: "numa-bandwidth", Value: &numaRate, DefaultText: tuned, Usage: "a NUMA node's egress `RATE` within its node"},
			&cli.StringSliceFlag{Name: "rack-bandwidth", DefaultText: tuned, Usage: "a rack's egress `RATE`, or a list like that of --racks"},
			&cli.StringFlag{Name: "tuning", EnvVars: []string{"GOMPI_TUNING"}, Usage: "the tuning `FILE`"},
			&cli.StringFlag{Name: "algorithm", Usage: "force the algorithm `NAME` [$GOMPI_ALGORITHM]"},
			&cli.IntFlag{Name: "element-size", Value: 4, Destination: &s.work.ElementSize, Usage: "`BYTES` in an element of a reduction"},
			toggle("custom", &s.work.Custom, "the reduction is a user's function"),
			toggle("ordered", &s.work.Ordered, "the reduction does not commute"),
			toggle("json", &asJSON, "print JSON"),
		},
		Action: func(c *cli.Context) (err error) {
			s.work.Bytes = int(size)
			if op == collectives.Barrier {
				s.work.Bytes = 0
			}
			if err := s.complete(); err != nil {
				return err
			}
			if s.tuning, err = loadTuning(c.String("tuning"), os.Getenv("GOMPI_ALGORITHM")); err != nil {
				return err
			}
			if s.tuning, err = s.tuning.Force(usage.Algorithm(op, c.String("algorithm"))); err != nil {
				return usage.Errorf("--algorithm: %w", err)
			}
			override(c, "node", &s.tuning.Node, nodeRate)
			override(c, "network", &s.tuning.Network, networkRate)
			override(c, "numa", &s.tuning.NUMA, numaRate)
			if err := s.addRacks(c.IntSlice("racks"), c.StringSlice("rack-bandwidth")); err != nil {
				return err
			}
			if s.bounds, err = s.tuning.Bounds(s.top); err != nil {
				return usage.Errorf("%w", err)
			}
			estimates, err := s.tuning.Explain(s.top, s.work)
			switch {
			case err != nil:
				return usage.Errorf("%w", err)
			case asJSON:
				return s.printJSON(c.App.Writer, estimates)
			}
			return s.print(c.App.Writer, estimates)
		},
	}
}

func override(c *cli.Context, name string, level *collectives.Level, rate units.Rate) {
	if c.IsSet(name + "-latency") {
		level.Latency = c.Duration(name + "-latency").Seconds()
	}
	if rate > 0 {
		level.Bandwidth = float64(rate)
	}
}

// complete derives whichever of ranks and nodes is missing.
func (s *scenario) complete() error {
	t := &s.top
	switch {
	case min(t.Ranks, t.Nodes, t.PerNode, t.Reducers) < 0 || max(t.Ranks, t.Nodes, t.PerNode, t.Reducers, t.Nodes*t.PerNode) > maxRanks:
		return usage.Errorf("a cluster has from 1 to %d ranks", maxRanks)
	case s.work.Bytes > maxSize || s.work.ElementSize > maxElementSize:
		return usage.Errorf("--size is at most %v, and --element-size %d", units.Size(maxSize), maxElementSize)
	case t.Ranks+t.Nodes+t.PerNode == 0:
		return usage.Errorf("describe the cluster with --ranks, --nodes or --per-node")
	case t.Ranks == 0:
		t.Ranks = max(t.Nodes, 1) * max(t.PerNode, 1)
	}
	if t.Nodes == 0 {
		t.Nodes = 1
		if t.PerNode > 0 {
			t.Nodes = (t.Ranks-1)/t.PerNode + 1
		}
	}
	return nil
}

func loadTuning(path, forced string) (*collectives.Tuning, error) {
	tuning := collectives.DefaultTuning()
	if path != "" {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		if tuning, err = collectives.ReadTuning(f); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	tuning, err := tuning.Force(forced)
	if err != nil {
		return nil, fmt.Errorf("GOMPI_ALGORITHM: %w", err)
	}
	return tuning, nil
}

// reason says why the first estimate is the choice.
func reason(estimates []collectives.Estimate) string {
	switch chosen := estimates[0]; {
	case chosen.Ruled:
		return "it is forced, or a rule of the tuning file names it"
	case len(estimates) == 1 || estimates[1].Obstacle != "":
		return "no other can be used"
	case chosen.Time() <= estimates[1].Time():
		return "it has the least predicted time"
	case chosen.Algorithm == collectives.Reducers:
		return "a job's reducers serve its large reductions"
	case chosen.Algorithm == collectives.Shared:
		return "ranks on one node work directly in shared memory"
	}
	return "it has the least predicted time of those that the model chooses at this size"
}

func (s *scenario) print(out io.Writer, estimates []collectives.Estimate) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	show := func(d time.Duration) string { return units.Time(d.Seconds()) }
	fmt.Fprintf(w, "%s of %v: ranks %d, nodes %d, reducers %d\n", s.work.Operation, units.Size(s.work.Bytes), s.top.Ranks, s.top.Nodes, s.top.Reducers)
	fmt.Fprintf(w, "Within a node: latency %s, bandwidth %v\n", units.Time(s.tuning.Node.Latency), units.Rate(s.tuning.Node.Bandwidth))
	if s.top.Nodes > 1 || s.top.NoSharedMemory {
		fmt.Fprintf(w, "Between nodes: latency %s, bandwidth %v\n", units.Time(s.tuning.Network.Latency), units.Rate(s.tuning.Network.Bandwidth))
	}
	s.printBounds(w)
	fmt.Fprintf(w, "\nThe choice is %s, because %s.\n\n", estimates[0].Algorithm, reason(estimates))
	hasRacks := s.top.Racks[0].Groups > 1
	fmt.Fprint(w, "algorithm\ttime\tlatency term\tbandwidth term\trounds\tbytes leaving a node")
	if hasRacks {
		fmt.Fprint(w, "\ta rack")
	}
	fmt.Fprintln(w)
	for _, e := range estimates {
		if e.Obstacle != "" {
			fmt.Fprintf(w, "%s\tunusable: %s\n", e.Algorithm, e.Obstacle)
			continue
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%d\t%d", e.Algorithm, show(e.Time()), show(e.Latency), show(e.Transfer), e.Rounds, e.Egress)
		if hasRacks {
			fmt.Fprintf(w, "\t%d", e.Uplink)
		}
		fmt.Fprintln(w)
	}
	return w.Flush()
}

func (s *scenario) printJSON(out io.Writer, estimates []collectives.Estimate) error {
	type entry struct {
		Algorithm collectives.Algorithm `json:"algorithm"`
		Time      float64               `json:"time"`
		Latency   float64               `json:"latencyTerm"`
		Transfer  float64               `json:"bandwidthTerm"`
		Rounds    int                   `json:"rounds"`
		Egress    int                   `json:"egress"`
		Uplink    int                   `json:"uplink,omitempty"`
		Unusable  string                `json:"unusable,omitempty"`
	}
	micros := func(d time.Duration) float64 { return float64(d) / 1e3 }
	var entries []entry
	for _, e := range estimates {
		entries = append(entries, entry{e.Algorithm, micros(e.Time()), micros(e.Latency), micros(e.Transfer), e.Rounds, e.Egress, e.Uplink, e.Obstacle})
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(struct {
		Version    int                   `json:"version"`
		Choice     collectives.Algorithm `json:"choice"`
		Reason     string                `json:"reason"`
		Algorithms []entry               `json:"algorithms"`
		Levels     []level               `json:"levels,omitempty"`
	}{1, estimates[0].Algorithm, reason(estimates), entries, s.levels()})
}
