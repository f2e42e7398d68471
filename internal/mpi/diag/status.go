package diag

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

// Status is a running job, as gompi status shows it.
type Status struct {
	Job      string       `json:"job"`
	PID      int          `json:"pid"`
	Command  []string     `json:"command"`
	Seconds  float64      `json:"seconds"`
	Size     int          `json:"size"`
	Ranks    []Snapshot   `json:"ranks,omitempty"`
	Lags     []Lag        `json:"lags,omitempty"`
	Findings []Bottleneck `json:"findings,omitempty"`
}

// maxStatusLinks is how many links get a row. The JSON has all.
const maxStatusLinks = 32

// AddActivity completes a status that has its Ranks. An entry is nil if that rank has told nothing.
func (s *Status) AddActivity(ranks []*Activity, hosts []string) {
	for rank, a := range ranks[:min(len(ranks), len(s.Ranks))] {
		if a != nil && a.Observed > 0 {
			s.Ranks[rank].Computing, s.Ranks[rank].Links = new(min(float64(a.Computing/a.Observed), 1)), a.Links
		}
	}
	s.Findings = Bottlenecks(ranks, hosts)
}

// Links returns the links of all ranks, beginning with those that were in use for longest.
func (s *Status) Links() []RankLink {
	return allLinks(len(s.Ranks), func(rank int) (string, []Link) { return s.Ranks[rank].Host, s.Ranks[rank].Links })
}

// States returns what each rank is doing, in words.
func (s *Status) States() []string {
	a, all := newAnalysis(s.Ranks), make([]string, len(s.Ranks))
	for rank := range all {
		var states []string
		for _, st := range a.statesOf(rank) {
			states = append(states, st.text)
		}
		all[rank] = strings.Join(abridge(slices.Compact(states), maxVariants, "goroutines"), "; ")
	}
	return all
}

// String says who lags, and behind what.
func (l *Lag) String() string {
	o := Op{Kind: Collective, Comm: l.Comm, Stream: l.Stream, Nth: l.Entered}
	return fmt.Sprintf("%s %s: not yet in %s %s", NameRanks(l.Behind), verbFor(l.Behind, "lags", "lag"), l.Latest, &o)
}

// Lag names the members of a communicator that have yet to enter its latest collective.
type Lag struct {
	Progress
	Behind []int `json:"behind"`
}

// Lags finds who is behind in the world, and in each communicator where a rank
// waits in a collective.
func Lags(ranks []Snapshot) (lags []Lag) {
	a := newAnalysis(ranks)
	latest := []*Op{{Kind: Collective}}
	for i := range ranks {
		for _, p := range ranks[i].Collectives {
			if p.Comm.ID == 0 && p.Stream == 0 && p.Entered > latest[0].Nth {
				latest[0] = &Op{Kind: Collective, Call: p.Latest, Comm: p.Comm, Nth: p.Entered}
			}
		}
	}
	for _, o := range a.ops {
		if o.Kind == Collective && !slices.ContainsFunc(latest, func(l *Op) bool { return l.Comm.ID == o.Comm.ID && l.Stream == o.Stream }) {
			latest = append(latest, o)
		}
	}
	for _, o := range latest {
		if behind := a.notEntered(o); behind != nil {
			lags = append(lags, Lag{Progress{Comm: o.Comm, Stream: o.Stream, Entered: o.Nth, Latest: o.Call}, behind})
		}
	}
	return lags
}

// Headline is one line on the job as a whole.
func (s *Status) Headline() string {
	return fmt.Sprintf("job %s (pid %d), %d ranks, %.0f s: %s", s.Job, s.PID, s.Size, s.Seconds, strings.Join(s.Command, " "))
}

// String is a table with a row for each rank, and then their stacks, if any.
func (s *Status) String() string {
	var b strings.Builder
	b.WriteString(s.Headline() + "\n")
	a, table := newAnalysis(s.Ranks), tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RANK\tHOST\tPID\tPOSTED\tUNEXPECTED\tCOLLECTIVES\tSENT\tSTATE")
	states := s.States()
	for rank, r := range s.Ranks {
		if r.Spawned && r.Ended { // they may come and go by the thousand
			continue
		}
		fmt.Fprintf(table, "%d\t%s\t%d\t%d\t%d (%s)\t%d\t%s\t%s\n", rank, r.Host, r.PID, r.Posted, r.Unexpected, Size(uint64(r.UnexpectedBytes)),
			r.entered(0, 0), writeLanes(r.Sent), states[rank])
	}
	_ = table.Flush() // a Builder takes everything
	for _, lag := range s.Lags {
		b.WriteString(lag.String() + "\n")
	}
	for _, line := range slices.Concat(a.earlierErrors(), a.lastCollectives()) {
		b.WriteString(line + "\n")
	}
	b.WriteString(WriteBottlenecks(s.Findings))
	if links := s.Links(); links != nil {
		b.WriteString("\n" + linkTable(links, maxStatusLinks))
	}
	for rank, r := range s.Ranks {
		if r.Stacks != "" {
			fmt.Fprintf(&b, "\n--- rank %d ---\n%s", rank, r.Stacks)
		}
	}
	return b.String()
}

func writeLanes(sent map[string]uint64) string {
	var parts []string
	for _, lane := range slices.Sorted(maps.Keys(sent)) {
		if name := lane; sent[lane] > 0 {
			if lane == "rdma" {
				name += " (emulated)"
			}
			parts = append(parts, name+" "+Size(sent[lane]))
		}
	}
	if parts == nil {
		return "-"
	}
	return strings.Join(parts, ", ")
}
