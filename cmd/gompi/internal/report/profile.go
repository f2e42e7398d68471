package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gompi/gompi/internal/mpi/diag"
)

// How many calls get a colour of their own, and how many regions a row of a heat map.
const maxLayers, maxRegionRows = 7, 24

func profileSection(p *diag.JobProfile) *section {
	s := &section{Title: "Profile", Verdict: "No rank or link stands out as holding the others up."}
	ranks := ranksOf(p)
	s.fact("Command", strings.Join(p.Command, " "))
	s.fact("Size", sizeOf(ranks.Details))
	s.fact("Elapsed", seconds(longest(p)).Text)
	s.fact("Started", when(p.Start))
	s.fact("Release", p.Release)
	var missing []int
	for rank, r := range p.Ranks {
		if r.Missing {
			missing = append(missing, rank)
		}
	}
	if missing != nil {
		s.Findings = append(s.Findings, diag.NameRanks(missing)+" sent no profile")
	}
	for _, b := range p.Findings {
		s.Findings = append(s.Findings, b.Text)
	}
	s.addTimes(p, ranks)
	s.addTraffic(p, ranks)
	s.addLinks(p.Links(), ranks)
	s.addRegions(p, ranks)
	elapsed := p.Elapsed()
	sites := newTable("", "Call|Caller|Count|Time|Share|Longest|Bytes")
	for _, t := range p.Sites {
		sites.add(text(t.Call), text(t.Place), count(t.Count), seconds(t.Time), share(t.Time, elapsed), seconds(t.Longest), size(t.Bytes))
	}
	s.add("Call sites", "", nil, sites)
	comms := newTable("", "Communicator|Used by|Calls|Time|Share|Bytes")
	for _, t := range p.Communicators {
		comms.add(text(t.Name), text(diag.NameRanks(t.Ranks)), count(t.Count), seconds(t.Time), share(t.Time, elapsed), size(t.Bytes))
	}
	s.add("Communicators", "", nil, comms)
	return s
}

func ranksOf(p *diag.JobProfile) axis {
	hosts := make([]string, len(p.Ranks))
	for rank, r := range p.Ranks {
		hosts[rank] = r.Host
	}
	return rankAxis(hosts)
}

// sizeOf describes a job by its ranks' hosts.
func sizeOf(hosts []string) string {
	distinct, _ := distinctHosts(hosts)
	return fmt.Sprintf("%s on %s: %s", counted(len(hosts), "rank"), counted(len(distinct), "host"), someOf(distinct))
}

// distinctHosts returns the hosts in order, and the place of each in that.
func distinctHosts(hosts []string) (distinct []string, index map[string]int) {
	index = map[string]int{}
	for _, host := range hosts {
		if _, known := index[host]; !known {
			index[host], distinct = len(distinct), append(distinct, host)
		}
	}
	return distinct, index
}

// longest returns how long the job ran.
func longest(p *diag.JobProfile) (elapsed diag.Seconds) {
	for _, r := range p.Ranks {
		elapsed = max(elapsed, r.Elapsed)
	}
	return elapsed
}

// addTimes stacks, for each rank, its time outside the library and in each call.
func (s *section) addTimes(p *diag.JobProfile, ranks axis) {
	calls, elapsed := p.Calls(), p.Elapsed()
	layers := []layer{{Name: "outside the library"}}
	for _, call := range calls[:min(len(calls), maxLayers)] {
		layers = append(layers, layer{Name: call.Name})
	}
	if len(calls) > maxLayers {
		layers = append(layers, layer{Name: "other calls"})
	}
	byRank := newTable("Ranks", "Rank|Host|Elapsed|Outside the library|Waiting|Polling|Sent")
	for rank, r := range p.Ranks {
		times, inCalls := make([]diag.Seconds, len(layers)), diag.Seconds(0)
		for i, call := range calls {
			times[min(i, maxLayers)+1] += r.Calls[call.Name].Time
			inCalls += r.Calls[call.Name].Time
		}
		times[0] = max(r.Elapsed-inCalls, 0)
		if inCalls > r.Elapsed { // the calls of several goroutines overlap
			times[0] = r.Computing()
		}
		for i, t := range times {
			layers[i].Values = append(layers[i].Values, number(t))
		}
		var sent uint64
		for _, bytes := range r.Lanes {
			sent += bytes
		}
		byRank.add(count(rank), text(r.Host), seconds(r.Elapsed), share(r.Computing(), r.Elapsed), share(r.Waiting, r.Elapsed), share(r.Polling, r.Elapsed), size(sent))
	}
	byCall := newTable("", "Call|Count|Time|Share|Mean|Longest|Bytes|Most on one rank|That rank")
	for _, t := range calls {
		byCall.add(text(t.Name), count(t.Count), seconds(t.Time), share(t.Time, elapsed), seconds(t.Time/diag.Seconds(max(t.Count, 1))), seconds(t.Longest),
			size(t.Bytes), seconds(t.Most), count(t.Slowest))
	}
	stacks := &chart{Title: "Time of each rank", Unit: inSeconds, Wide: true, Columns: &columns{ranks, layers}}
	s.add("Time by rank and call", "A rank that spends longer outside the library makes the others wait. The table sums over the ranks.", []*chart{stacks}, byCall, byRank)
}

func (s *section) addTraffic(p *diag.JobProfile, ranks axis) {
	addressed, carried := pairMap("Addressed by the program", inBytes, neither, ranks), pairMap("Carried by the lanes", inBytes, neither, ranks)
	for from, r := range p.Ranks {
		for c, t := range map[*chart]diag.Traffic{addressed: r.Addressed, carried: r.Carried} {
			for i, to := range t.To {
				if t.Bytes[i] > 0 {
					c.set(from, to, float64(t.Bytes[i]))
				}
			}
		}
	}
	s.add("Traffic", "Addressed data is meant for one particular rank, which leaves out broadcasts, allgathers and reductions. "+
		"The lanes carry the messages of those too, but not what moves directly in shared memory.", []*chart{addressed, carried})
}

func (s *section) addRegions(p *diag.JobProfile, ranks axis) {
	regions, elapsed := p.Regions(), p.Elapsed()
	t, names := newTable("", "Region|Count|Time|Share|Waiting|Bytes|Least on one rank|Most|That rank"), axis{Noun: "region"}
	for i, r := range regions {
		t.add(text(r.Name), count(r.Count), seconds(r.Time), share(r.Time, elapsed), seconds(r.Waiting), size(r.Bytes), seconds(r.Least), seconds(r.Most), count(r.Slowest))
		if i < maxRegionRows {
			names.Labels = append(names.Labels, r.Name)
		}
	}
	times := newMap("Time of each rank", inSeconds, neither, names, ranks)
	times.Wide = true
	for rank, r := range p.Ranks {
		for row, name := range names.Labels {
			if region, ok := r.Regions[name]; ok {
				times.set(row, rank, float64(region.Time))
			}
		}
	}
	s.add("Regions", "", []*chart{times}, t)
}

// profilesSection sets the time of each call and region in several profiles side by side.
func profilesSection(runs []input) *section {
	s := &section{Title: "Profiles compared"}
	var names []string
	means, most := map[string][]diag.Seconds{}, diag.Seconds(0)
	set := func(name string, run int, mean diag.Seconds) {
		if means[name] == nil {
			names, means[name] = append(names, name), make([]diag.Seconds, len(runs))
		}
		means[name][run], most = mean, max(most, mean)
	}
	t := &table{Headings: []string{""}}
	for i, in := range runs {
		p := in.Profile
		ranks := diag.Seconds(max(len(slices.DeleteFunc(slices.Clone(p.Ranks), func(r diag.RankProfile) bool { return r.Missing })), 1))
		t.Headings = append(t.Headings, in.name)
		set("elapsed", i, p.Elapsed()/ranks)
		for _, call := range p.Calls() {
			set("call "+call.Name, i, call.Time/ranks)
		}
		for _, region := range p.Regions() {
			set("region "+region.Name, i, region.Time/ranks)
		}
	}
	for _, name := range names {
		row := []cell{text(name)}
		for _, mean := range means[name] {
			row = append(row, withBar(seconds(mean), float64(most)))
		}
		t.add(row...)
	}
	s.add("Mean time of a rank", "", nil, t)
	return s
}
