package diag

import (
	"slices"
	"time"
)

// Profile is where one rank's time has gone since Init, as the rank reports it.
type Profile struct {
	Elapsed time.Duration
	// Waiting is the time during which some goroutine was in a blocking call. Polling is the
	// time in calls such as Test, and between those that follow each other at once.
	Waiting, Polling time.Duration
	Calls            map[string]CallStats
	// Callers has the calls by name and then by place in the program.
	Callers map[string]map[string]CallStats
	Comms   map[uint64]CommStats // by Comm.ID, or OtherComms
	Regions map[string]RegionStats

	Sent map[string]uint64 // by lane
	// These are by rank of the world. Addressed is the data that the rank's calls gave to one
	// particular rank, and Fetched what they read from one's window. Carried is what its lanes sent.
	Addressed, Fetched, Carried map[int]Volume
	Links                       []Link
	Inflows                     map[int]Inflow
}

// OtherComms is the key in Profile.Comms of the communicators that have no entry of their own.
const OtherComms = 1<<64 - 1

// CallStats sums some calls.
type CallStats struct {
	Count, Bytes  uint64
	Time, Longest time.Duration
}

// Plus returns the sum of t and u.
func (t CallStats) Plus(u CallStats) CallStats {
	return CallStats{t.Count + u.Count, t.Bytes + u.Bytes, t.Time + u.Time, max(t.Longest, u.Longest)}
}

// CommStats sums the calls on one communicator, by name.
type CommStats struct {
	Name  string
	Named bool // by the program
	Calls map[string]CallStats
}

// Plus returns the sum of s and t. It may change s.Calls.
func (s CommStats) Plus(t CommStats) CommStats {
	if s.Name == "" || t.Named && !s.Named {
		s.Name, s.Named = t.Name, t.Named
	}
	s.Calls = addAll(s.Calls, t.Calls)
	return s
}

// RegionStats sums the spans of one name that the program has marked. Bytes and Waiting are those
// of the rank's calls meanwhile, from any goroutine.
type RegionStats struct {
	Spans   CallStats
	Waiting time.Duration
}

// Plus returns the sum of s and t.
func (s RegionStats) Plus(t RegionStats) RegionStats {
	return RegionStats{s.Spans.Plus(t.Spans), s.Waiting + t.Waiting}
}

// Volume is an amount of traffic.
type Volume struct {
	_msgpack        struct{} `msgpack:",as_array"` //nolint:unused // the encoder reads its tag
	Messages, Bytes uint64
}

// Plus returns the sum of v and w.
func (v Volume) Plus(w Volume) Volume {
	return Volume{Messages: v.Messages + w.Messages, Bytes: v.Bytes + w.Bytes}
}

// addAll adds each entry of more to sums, which may be nil, and returns sums.
func addAll[K comparable, V interface{ Plus(V) V }](sums, more map[K]V) map[K]V {
	if sums == nil && len(more) > 0 {
		sums = make(map[K]V, len(more))
	}
	for key, value := range more {
		sums[key] = sums[key].Plus(value)
	}
	return sums
}

// AddCalls adds calls of one name that were made on a communicator.
func (p *Profile) AddCalls(name string, id uint64, comm CommStats, stats CallStats) {
	comm.Calls = map[string]CallStats{name: stats}
	p.Calls, p.Comms = addAll(p.Calls, comm.Calls), addAll(p.Comms, map[uint64]CommStats{id: comm})
}

// AddCaller adds calls of one name that were made from one place.
func (p *Profile) AddCaller(name, place string, stats CallStats) {
	if p.Callers == nil {
		p.Callers = map[string]map[string]CallStats{}
	}
	p.Callers[name] = addAll(p.Callers[name], map[string]CallStats{place: stats})
}

// Add adds the profile of an earlier time that the rank joined, which may be nil.
func (p *Profile) Add(earlier *Profile) {
	if earlier == nil {
		return
	}
	p.Elapsed, p.Waiting, p.Polling = p.Elapsed+earlier.Elapsed, p.Waiting+earlier.Waiting, p.Polling+earlier.Polling
	p.Calls, p.Comms, p.Regions = addAll(p.Calls, earlier.Calls), addAll(p.Comms, earlier.Comms), addAll(p.Regions, earlier.Regions)
	p.Addressed, p.Fetched, p.Carried = addAll(p.Addressed, earlier.Addressed), addAll(p.Fetched, earlier.Fetched), addAll(p.Carried, earlier.Carried)
	p.Sent, p.Inflows = addLanes(p.Sent, earlier.Sent), addAll(p.Inflows, earlier.Inflows)
	for name, places := range earlier.Callers {
		for place, stats := range places {
			p.AddCaller(name, place, stats)
		}
	}
	for _, l := range earlier.Links {
		i := slices.IndexFunc(p.Links, func(m Link) bool { return m.Peer == l.Peer && m.Lane == l.Lane && m.Interface == l.Interface })
		if i < 0 {
			p.Links = append(p.Links, l)
		} else {
			p.Links[i].addEarlier(&l)
		}
	}
}

func addLanes(sums, more map[string]uint64) map[string]uint64 {
	if sums == nil {
		sums = map[string]uint64{}
	}
	for lane, bytes := range more {
		sums[lane] += bytes
	}
	return sums
}
