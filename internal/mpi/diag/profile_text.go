package diag

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"
)

// How many rows the tables of a profile have. Its file has all.
const (
	maxProfileRanks = 16 // those that wait least and most
	maxProfileSites = 20
	maxProfileRows  = 12
)

// String returns the tables that gompirun --profile prints. The last line has no newline.
func (j *JobProfile) String() string {
	if !slices.ContainsFunc(j.Ranks, func(r RankProfile) bool { return !r.Missing }) {
		return "  no rank has sent one"
	}
	lanes := map[string]uint64{}
	for _, r := range j.Ranks {
		addLanes(lanes, r.Lanes)
	}
	parts := []string{
		j.callTable(), j.siteTable(), j.commTable(), j.regionTable(), j.rankTable(), j.trafficTable(), linkTable(j.Links(), maxProfileRows),
		"traffic by lane: " + writeLanes(lanes) + "\n", WriteBottlenecks(j.Findings),
	}
	var b strings.Builder
	for _, part := range slices.DeleteFunc(parts, func(part string) bool { return part == "" }) {
		for line := range strings.Lines(part) {
			b.WriteString("  " + line)
		}
		b.WriteString("\n")
	}
	return strings.TrimRight(b.String(), "\n")
}

// table aligns the first rows under a heading, and counts the rest. Tabs separate the cells.
// Without rows it is empty.
func table[T any](heading string, rows []T, most int, what string, write func(T) string) string {
	if len(rows) == 0 {
		return ""
	}
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, heading)
	for _, row := range rows[:min(len(rows), most)] {
		fmt.Fprintln(w, write(row))
	}
	_ = w.Flush() // a Builder takes everything
	if len(rows) > most {
		fmt.Fprintf(&b, "and %d more %s\n", len(rows)-most, what)
	}
	return b.String()
}

// Printable quotes a name of the program's if it would not stay text in one cell on a terminal.
func Printable(name string) string {
	if name == "" || !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(name)
	}
	return name
}

func (j *JobProfile) callTable() string {
	calls, elapsed := j.Calls(), j.Elapsed()
	return table("CALL\tCOUNT\tTIME\tSHARE\tMEAN\tLONGEST\tBYTES", calls, len(calls), "", func(t NamedTotals) string {
		return fmt.Sprintf("%s\t%d\t%s\t%s\t%s\t%s\t%s", t.Name, t.Count, t.Time, Share(t.Time, elapsed), t.Time/Seconds(max(t.Count, 1)), t.Longest, Size(t.Bytes))
	})
}

func (j *JobProfile) siteTable() string {
	elapsed := j.Elapsed()
	return table("CALL\tCOUNT\tTIME\tSHARE\tBYTES\tCALLER", j.Sites, maxProfileSites, "callers", func(t SiteTotals) string {
		return fmt.Sprintf("%s\t%d\t%s\t%s\t%s\t%s", t.Call, t.Count, t.Time, Share(t.Time, elapsed), Size(t.Bytes), Printable(t.Place))
	})
}

func (j *JobProfile) commTable() string {
	elapsed := j.Elapsed()
	return table("COMMUNICATOR\tCALLS\tTIME\tSHARE\tBYTES\tUSED BY", j.Communicators, maxProfileRows, "communicators", func(t CommTotals) string {
		return fmt.Sprintf("%s\t%d\t%s\t%s\t%s\t%s", Printable(t.Name), t.Count, t.Time, Share(t.Time, elapsed), Size(t.Bytes), NameRanks(t.Ranks))
	})
}

func (j *JobProfile) regionTable() string {
	elapsed := j.Elapsed()
	return table("REGION\tCOUNT\tTIME\tSHARE\tWAITING\tBYTES\tLEAST\tMOST", j.Regions(), maxProfileSites, "regions", func(t NamedTotals) string {
		return fmt.Sprintf("%s\t%d\t%s\t%s\t%s\t%s\t%s\t%s (rank %d)",
			Printable(t.Name), t.Count, t.Time, Share(t.Time, elapsed), t.Waiting, Size(t.Bytes), t.Least, t.Most, t.Slowest)
	})
}

func (j *JobProfile) rankTable() string {
	var ranks, missing []int
	for rank, r := range j.Ranks {
		if r.Missing {
			missing = append(missing, rank)
		} else {
			ranks = append(ranks, rank)
		}
	}
	notes := ""
	if all := len(ranks); all > maxProfileRanks {
		slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(j.Ranks[a].Waiting, j.Ranks[b].Waiting) })
		ranks = slices.Delete(ranks, maxProfileRanks/2, all-maxProfileRanks/2)
		notes = fmt.Sprintf("(the %d of %d ranks that wait least and most)\n", len(ranks), all)
	}
	if missing != nil {
		notes += NameRanks(missing) + " sent no profile\n"
	}
	return table("RANK\tELAPSED\tWAITING\tSHARE\tSENT", ranks, len(ranks), "", func(rank int) string {
		r := &j.Ranks[rank]
		return fmt.Sprintf("%d\t%s\t%s\t%s\t%s", rank, r.Elapsed, r.Waiting, Share(r.Waiting, r.Elapsed), writeLanes(r.Lanes))
	}) + notes
}

// trafficTable lists the pairs of ranks that have the most traffic of either kind.
func (j *JobProfile) trafficTable() string {
	type pair struct {
		from, to           int
		addressed, carried uint64
	}
	var pairs []pair
	for from := range j.Ranks {
		r := &j.Ranks[from]
		peers := slices.Concat(r.Addressed.To, r.Carried.To)
		slices.Sort(peers)
		for _, to := range slices.Compact(peers) {
			if p := (pair{from, to, r.Addressed.to(to).Bytes, r.Carried.to(to).Bytes}); to != from && p.addressed+p.carried > 0 {
				pairs = append(pairs, p)
			}
		}
	}
	slices.SortFunc(pairs, func(a, b pair) int {
		return cmp.Or(cmp.Compare(max(b.addressed, b.carried), max(a.addressed, a.carried)), a.from-b.from, a.to-b.to)
	})
	return table("TRAFFIC\tADDRESSED\tCARRIED", pairs, maxProfileRows, "pairs", func(p pair) string {
		return fmt.Sprintf("%d -> %d\t%s\t%s", p.from, p.to, Size(p.addressed), Size(p.carried))
	})
}

// Share writes a part of a time as a percentage.
func Share(part, whole Seconds) string {
	return fmt.Sprintf("%.1f%%", 100*float64(part/max(whole, 1e-9)))
}

// formatDuration writes a time with three digits.
func formatDuration(d time.Duration) string {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return strings.Replace(d.Round(unit).String(), "µ", "u", 1)
}
