package core

import (
	"strings"
	"time"

	"github.com/gompi/gompi/internal/mpi/diag"
)

// A program may make names from its data, so a profile limits their number and length.
const (
	maxRegionNames = 1024
	maxNameLength  = 256
)

func shortName(name string) string {
	if len(name) <= maxNameLength {
		return name
	}
	return strings.ToValidUTF8(name[:maxNameLength], "") + "..."
}

// A region is a span that the program has marked. The profiler's mu guards it.
type region struct {
	profiler *profiler
	span     diag.Span
	// waited and bytes are the rank's totals at the start.
	waited time.Duration
	bytes  uint64
	ended  bool
}

// Region records the start of a named span, and returns what records its end. Only the first call of
// that counts. C may be nil.
func (c *Comm) Region(name string) (end func()) {
	if c.Null() || c.Job.profiler == nil {
		return func() {}
	}
	t := c.Job.profiler
	t.mu.Lock()
	defer t.mu.Unlock()
	r, now := &region{profiler: t, bytes: t.bytes}, t.now()
	r.span, r.waited = diag.Span{Name: shortName(name), Row: t.openRegions.add(r), Start: now}, t.waiting(now)
	return func() {
		if r.end() {
			t.flush()
		}
	}
}

// end reports whether the batch is full.
func (r *region) end() bool {
	t := r.profiler
	t.mu.Lock()
	defer t.mu.Unlock()
	if r.ended {
		return false
	}
	r.ended = true
	if !t.stopped {
		r.record(t.now())
	}
	t.openRegions.remove(r.span.Row)
	return t.batch.Len() >= batchSize
}

// record adds the region to the profile and the trace.
func (r *region) record(now time.Duration) {
	t, s := r.profiler, r.span
	s.Length, s.Bytes = now-s.Start, int(t.bytes-r.bytes)
	if t.job.Info.Trace {
		t.batch.Regions = append(t.batch.Regions, s)
	}
	if _, known := t.regions[s.Name]; !known && len(t.regions) >= maxRegionNames {
		s.Name = "(others)"
	}
	t.regions[s.Name] = t.regions[s.Name].Plus(diag.RegionStats{
		Spans:   diag.CallStats{Count: 1, Bytes: uint64(s.Bytes), Time: s.Length, Longest: s.Length},
		Waiting: t.waiting(now) - r.waited,
	})
}
