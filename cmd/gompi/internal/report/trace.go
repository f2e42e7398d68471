package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/gompi/gompi/internal/mpi/diag"
)

// traceSection sums the calls and regions of a trace, as a profile would.
func traceSection(document []byte) (*section, error) {
	var trace struct {
		TraceEvents []struct {
			Ph, Cat, Name string
			Pid           int
			Ts, Dur       diag.Seconds // in microseconds
			Args          struct {
				Name  string
				Bytes uint64
			}
		}
	}
	if err := json.Unmarshal(document, &trace); err != nil {
		return nil, err
	}
	p := new(diag.JobProfile)
	for _, e := range trace.TraceEvents {
		switch {
		case e.Ph == "M" && e.Name == "process_name":
			host, ours := strings.CutPrefix(e.Args.Name, fmt.Sprintf("rank %d on ", len(p.Ranks)))
			if !ours {
				return nil, fmt.Errorf("gompirun did not write it: its process %q is not rank %d", e.Args.Name, len(p.Ranks))
			}
			p.Ranks = append(p.Ranks, diag.RankProfile{Host: host, Calls: map[string]diag.Totals{}, Regions: map[string]diag.Totals{}})
		case e.Ph != "X":
		case e.Pid < 1 || e.Pid > len(p.Ranks):
			return nil, fmt.Errorf("gompirun did not write it: process %d is no rank", e.Pid)
		default:
			r, length := &p.Ranks[e.Pid-1], e.Dur*micro
			sums := r.Regions
			if e.Cat != "region" {
				sums, r.Waiting = r.Calls, r.Waiting+length
			}
			sums[e.Name] = sums[e.Name].Plus(diag.Totals{Count: 1, Bytes: e.Args.Bytes, Time: length, Longest: length})
			r.Elapsed = max(r.Elapsed, e.Ts*micro+length)
		}
	}
	if p.Ranks == nil {
		return nil, errors.New("gompirun did not write it: it has no ranks")
	}
	s, ranks := &section{Title: "Trace"}, ranksOf(p)
	s.fact("Size", sizeOf(ranks.Details))
	s.fact("Elapsed", seconds(longest(p)).Text)
	s.fact("Note", "These are sums, in which all time in calls counts as waiting. For the timeline, open the file in Perfetto.")
	s.addTimes(p, ranks)
	s.addRegions(p, ranks)
	return s, nil
}
