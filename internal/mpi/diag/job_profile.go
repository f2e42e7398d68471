package diag

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// JobProfile is the profile of a whole job. Its JSON form is a stored format, that of gompirun
// --profile-file: fields are only ever added within a version.
type JobProfile struct {
	Kind    string    `json:"kind"`
	Version int       `json:"version"`
	Job     string    `json:"job"`
	Command []string  `json:"command"`
	Start   time.Time `json:"start"`
	Release string    `json:"release"`

	Findings []Bottleneck `json:"findings"`
	// Sites and Communicators are summed over the ranks, and begin with those that take the most time.
	Sites         []SiteTotals  `json:"sites"`
	Communicators []CommTotals  `json:"communicators"`
	Ranks         []RankProfile `json:"ranks"`
}

// Seconds is a time in a stored format.
type Seconds float64

// SecondsOf converts a duration.
func SecondsOf(d time.Duration) Seconds { return Seconds(d.Seconds()) }

// String has three digits.
func (s Seconds) String() string { return formatDuration(time.Duration(s*1e9 + 0.5)) }

// Totals sums some calls, or the spans of a region.
type Totals struct {
	Count   uint64  `json:"count"`
	Bytes   uint64  `json:"bytes"`
	Time    Seconds `json:"time"`
	Longest Seconds `json:"longest"`
	// Waiting is the part of a region's time in which the rank was in a blocking call.
	Waiting Seconds `json:"waiting,omitempty"`
}

// Plus returns the sum of t and u.
func (t Totals) Plus(u Totals) Totals {
	return Totals{t.Count + u.Count, t.Bytes + u.Bytes, t.Time + u.Time, max(t.Longest, u.Longest), t.Waiting + u.Waiting}
}

func (t CallStats) totals() Totals {
	return Totals{Count: t.Count, Bytes: t.Bytes, Time: SecondsOf(t.Time), Longest: SecondsOf(t.Longest)}
}

func (s RegionStats) totals() Totals {
	t := s.Spans.totals()
	t.Waiting = SecondsOf(s.Waiting)
	return t
}

func totalsOf[V interface{ totals() Totals }](byName map[string]V) map[string]Totals {
	totals := make(map[string]Totals, len(byName))
	for name, stats := range byName {
		totals[name] = stats.totals()
	}
	return totals
}

// SiteTotals sums the calls from one place in the program.
type SiteTotals struct {
	Call  string `json:"call"`
	Place string `json:"place"`
	Totals
}

// CommTotals sums the calls on one communicator or window.
type CommTotals struct {
	Name string `json:"name"`
	// Ranks are those that made calls on it.
	Ranks []int `json:"ranks"`
	Totals
	Calls map[string]Totals `json:"calls"`
}

// RankProfile is one rank's part of a JobProfile. See Profile for the fields.
type RankProfile struct {
	Host string `json:"host"`
	// Missing is set if the rank sent no profile.
	Missing bool              `json:"missing,omitempty"`
	Elapsed Seconds           `json:"elapsed"`
	Waiting Seconds           `json:"waiting"`
	Polling Seconds           `json:"polling"`
	Calls   map[string]Totals `json:"calls,omitempty"`
	Regions map[string]Totals `json:"regions,omitempty"`
	Lanes   map[string]uint64 `json:"lanes,omitempty"`
	// Addressed includes what other ranks fetched from this one's windows.
	Addressed Traffic `json:"addressed,omitzero"`
	Carried   Traffic `json:"carried,omitzero"`
	Links     []Link  `json:"links,omitempty"`
}

// Computing returns the time that the rank spent neither waiting nor polling.
func (r *RankProfile) Computing() Seconds { return max(r.Elapsed-r.Waiting-r.Polling, 0) }

// Traffic is what one rank sent to others. It has columns, because a job of a thousand ranks may
// have a million entries. To is ascending.
type Traffic struct {
	To       []int    `json:"to"`
	Messages []uint64 `json:"messages"`
	Bytes    []uint64 `json:"bytes"`
}

// trafficOf leaves out the peers that are not among the job's ranks, such as reducers.
func trafficOf(volumes map[int]Volume, ranks int) (t Traffic) {
	for _, to := range slices.Sorted(maps.Keys(volumes)) {
		if v := volumes[to]; uint(to) < uint(ranks) {
			t.To, t.Messages, t.Bytes = append(t.To, to), append(t.Messages, v.Messages), append(t.Bytes, v.Bytes)
		}
	}
	return t
}

// to returns the traffic to one rank.
func (t *Traffic) to(rank int) (v Volume) {
	if i, found := slices.BinarySearch(t.To, rank); found {
		v.Messages, v.Bytes = t.Messages[i], t.Bytes[i]
	}
	return v
}

// Merge makes the profile of a job from those of its ranks, which are nil where a rank sent
// none. Hosts gives each rank's. The caller fills in what describes the job.
func Merge(profiles []*Profile, hosts []string) *JobProfile {
	j := &JobProfile{Kind: "profile", Version: 1, Ranks: make([]RankProfile, len(profiles))}
	addressed := make([]map[int]Volume, len(profiles))
	for rank, p := range profiles {
		if p == nil {
			j.Ranks[rank] = RankProfile{Host: hosts[rank], Missing: true}
			continue
		}
		j.Ranks[rank] = RankProfile{
			Host: hosts[rank], Elapsed: SecondsOf(p.Elapsed), Waiting: SecondsOf(p.Waiting), Polling: SecondsOf(p.Polling),
			Calls: totalsOf(p.Calls), Regions: totalsOf(p.Regions), Lanes: p.Sent, Carried: trafficOf(p.Carried, len(profiles)), Links: p.Links,
		}
		addressed[rank] = addAll(addressed[rank], p.Addressed)
		for from, v := range p.Fetched {
			if uint(from) < uint(len(profiles)) {
				addressed[from] = addAll(addressed[from], map[int]Volume{rank: v})
			}
		}
	}
	activities := make([]*Activity, len(profiles))
	for rank := range j.Ranks {
		r := &j.Ranks[rank]
		r.Addressed = trafficOf(addressed[rank], len(profiles))
		if !r.Missing {
			activities[rank] = &Activity{Elapsed: r.Elapsed, Observed: r.Elapsed, Computing: r.Computing(), Links: r.Links, Inflows: profiles[rank].Inflows}
		}
	}
	j.Sites, j.Communicators, j.Findings = mergeSites(profiles), mergeComms(profiles), Bottlenecks(activities, hosts)
	return j
}

func mergeSites(profiles []*Profile) []SiteTotals {
	var all Profile
	for _, p := range profiles {
		if p != nil {
			all.Add(&Profile{Callers: p.Callers})
		}
	}
	sites := []SiteTotals{}
	for call, places := range all.Callers {
		for place, stats := range places {
			sites = append(sites, SiteTotals{call, place, stats.totals()})
		}
	}
	slices.SortFunc(sites, func(a, b SiteTotals) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Call, b.Call), cmp.Compare(a.Place, b.Place))
	})
	return sites
}

func mergeComms(profiles []*Profile) []CommTotals {
	var all map[uint64]CommStats
	members := map[uint64][]int{}
	for rank, p := range profiles {
		if p == nil {
			continue
		}
		all = addAll(all, p.Comms)
		for id := range p.Comms {
			members[id] = append(members[id], rank)
		}
	}
	comms := []CommTotals{}
	for _, id := range slices.Sorted(maps.Keys(all)) {
		var sum CallStats
		for _, stats := range all[id].Calls {
			sum = sum.Plus(stats)
		}
		comms = append(comms, CommTotals{all[id].Name, members[id], sum.totals(), totalsOf(all[id].Calls)})
	}
	slices.SortStableFunc(comms, func(a, b CommTotals) int { return cmp.Compare(b.Time, a.Time) })
	return comms
}

// NamedTotals sums the calls or regions of one name over the ranks.
type NamedTotals struct {
	Name string
	Totals
	// Least and Most are the shortest and longest time of a rank that has any, and Slowest has the longest.
	Least, Most Seconds
	Slowest     int
}

// Calls returns the calls by name, beginning with those that take the most time.
func (j *JobProfile) Calls() []NamedTotals {
	return j.sumByName(func(r *RankProfile) map[string]Totals { return r.Calls })
}

// Regions is Calls for the regions.
func (j *JobProfile) Regions() []NamedTotals {
	return j.sumByName(func(r *RankProfile) map[string]Totals { return r.Regions })
}

func (j *JobProfile) sumByName(part func(*RankProfile) map[string]Totals) []NamedTotals {
	sums := map[string]NamedTotals{}
	for rank := range j.Ranks {
		for name, t := range part(&j.Ranks[rank]) {
			sum, known := sums[name]
			if !known {
				sum = NamedTotals{Name: name, Least: t.Time, Slowest: rank}
			}
			if t.Time > sum.Most {
				sum.Most, sum.Slowest = t.Time, rank
			}
			sum.Totals, sum.Least = sum.Plus(t), min(sum.Least, t.Time)
			sums[name] = sum
		}
	}
	return slices.SortedFunc(maps.Values(sums), func(a, b NamedTotals) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Name, b.Name))
	})
}

// Elapsed returns the sum of the ranks' elapsed times.
func (j *JobProfile) Elapsed() (sum Seconds) {
	for rank := range j.Ranks {
		sum += j.Ranks[rank].Elapsed
	}
	return sum
}

// Links returns the links of all ranks, beginning with those that were in use for longest.
func (j *JobProfile) Links() []RankLink {
	return allLinks(len(j.Ranks), func(rank int) (string, []Link) { return j.Ranks[rank].Host, j.Ranks[rank].Links })
}

// Check says what is wrong with a profile that has been read from a file, if its readers could not use it.
func (j *JobProfile) Check() error {
	if len(j.Ranks) == 0 {
		return errors.New("it has no ranks")
	}
	for rank, r := range j.Ranks {
		for _, t := range []Traffic{r.Addressed, r.Carried} {
			if len(t.Messages) != len(t.To) || len(t.Bytes) != len(t.To) {
				return fmt.Errorf("the traffic of rank %d has columns of different lengths", rank)
			}
			if len(t.To) > 0 && (!slices.IsSorted(t.To) || t.To[0] < 0 || slices.Max(t.To) >= len(j.Ranks)) {
				return fmt.Errorf("the traffic of rank %d must list ranks from 0 to %d in ascending order", rank, len(j.Ranks)-1)
			}
		}
		if min(r.Elapsed, r.Waiting, r.Polling) < 0 {
			return fmt.Errorf("rank %d has a negative time", rank)
		}
	}
	return nil
}
