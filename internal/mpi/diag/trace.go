package diag

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"time"
)

// Batch is a part of one rank's timeline. Times count from the start of rank 0,
// on that rank's clock.
type Batch struct {
	Spans []Span
	Flows []Flow
	// Regions are the spans that the program has marked. Their rows are apart from those of calls.
	Regions []Span
	// Joins is how often the rank had joined the job before.
	Joins int
}

// Len returns the number of events.
func (b *Batch) Len() int { return len(b.Spans) + len(b.Flows) + len(b.Regions) }

// Span is one call. Calls that overlap, from several goroutines, differ in Row.
type Span struct {
	_msgpack      struct{} `msgpack:",as_array"` //nolint:unused // the encoder reads its tag
	Name          string
	Start, Length time.Duration
	Row, Bytes    int
	// Unfinished is set for a call that had not returned when the job ended.
	Unfinished bool
}

// Flow is one end of a message. Serial counts the messages from its sender to
// its receiver, which both can do without telling each other.
type Flow struct {
	_msgpack       struct{} `msgpack:",as_array"` //nolint:unused // the encoder reads its tag
	At             time.Duration
	Row, Peer, Tag int
	Serial         uint64
	Out            bool
}

// Timeline writes batches, as they come, in Chrome's trace event format.
type Timeline struct {
	w       *bufio.Writer
	names   map[string][]byte // of calls, in JSON
	threads map[row]int
}

// A row is one thread of a rank's process in a viewer, where spans do not overlap.
type row struct {
	rank, number int
	regions      bool
}

// NewTimeline starts a timeline with a track for each rank, whose hosts are given.
func NewTimeline(w io.Writer, hosts []string) *Timeline {
	t := &Timeline{bufio.NewWriterSize(w, 64<<10), map[string][]byte{}, map[row]int{}}
	fmt.Fprint(t.w, `{"displayTimeUnit":"ns","traceEvents":[`)
	for rank, host := range hosts {
		t.AddRank(rank, host)
	}
	return t
}

// AddRank adds a track. The first is that of rank 0.
func (t *Timeline) AddRank(rank int, host string) {
	if rank > 0 {
		fmt.Fprint(t.w, ",")
	}
	fmt.Fprintf(t.w, "\n"+`{"ph":"M","name":"process_name","pid":%d,"args":{"name":%s}},`+"\n"+
		`{"ph":"M","name":"process_sort_index","pid":%[1]d,"args":{"sort_index":%[3]d}}`, track(rank), quote(fmt.Sprintf("rank %d on %s", rank, host)), rank)
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // a string always encodes
	return quoted
}

// track avoids process 0, which viewers take for the kernel's idle task.
func track(rank int) int { return rank + 1 }

// firstThread is above every track.
const firstThread = 1 << 24

// thread returns the id of a row, and names one that is new. Perfetto needs ids that fit 32 bits
// and differ across processes. A rank's first row has that of its process.
func (t *Timeline) thread(r row) int {
	id, known := t.threads[r]
	if known {
		return id
	}
	id, name := firstThread+len(t.threads), "calls"
	if r.regions {
		name = "regions"
	} else if r.number == 0 {
		id = track(r.rank)
	}
	t.threads[r] = id
	fmt.Fprintf(t.w, ",\n"+`{"ph":"M","name":"thread_name","pid":%d,"tid":%d,"args":{"name":"%s %d"}}`, track(r.rank), id, name, r.number+1)
	return id
}

func micros(d time.Duration) float64 { return float64(d) / 1000 }

// Add writes a batch. Close reports any error.
func (t *Timeline) Add(rank int, b *Batch) {
	for _, s := range b.Spans {
		if t.names[s.Name] == nil {
			t.names[s.Name] = quote(s.Name)
		}
		t.addSpan(row{rank, s.Row, false}, "mpi", t.names[s.Name], &s)
	}
	for _, s := range b.Regions {
		t.addSpan(row{rank, s.Row, true}, "region", quote(s.Name), &s)
	}
	// Serials start again with each join, and viewers match the ends of an arrow by id and name.
	name := "message"
	if b.Joins > 0 {
		name = fmt.Sprintf("message of join %d", b.Joins+1)
	}
	for _, a := range b.Flows {
		t.addFlow(rank, name, &a)
	}
}

func (t *Timeline) addSpan(r row, category string, name []byte, s *Span) {
	thread, unfinished := t.thread(r), ""
	if s.Unfinished {
		unfinished = `,"unfinished":true`
	}
	fmt.Fprintf(t.w, ",\n"+`{"ph":"X","cat":"%s","name":%s,"pid":%d,"tid":%d,"ts":%.3f,"dur":%.3f,"args":{"bytes":%d%s}}`,
		category, name, track(r.rank), thread, micros(s.Start), micros(s.Length), s.Bytes, unfinished)
}

func (t *Timeline) addFlow(rank int, name string, a *Flow) {
	thread, phase, from, to := t.thread(row{rank, a.Row, false}), `"s"`, rank, a.Peer
	if !a.Out {
		// Perfetto points an arrow at whichever of its two slices begins later, and a receive often
		// begins before its send. So the arrow ends at a mark within the call.
		phase, from, to = `"f","bp":"e"`, a.Peer, rank
		fmt.Fprintf(t.w, ",\n"+`{"ph":"i","s":"t","cat":"message","name":"received","pid":%d,"tid":%d,"ts":%.3f}`, track(rank), thread, micros(a.At))
	}
	fmt.Fprintf(t.w, ",\n"+`{"ph":%s,"cat":"message","name":"%s","id":"0x%x%05x%05x","pid":%d,"tid":%d,"ts":%.3f,"args":{"tag":%d}}`,
		phase, name, a.Serial%(1<<24), from, to, track(rank), thread, micros(a.At), a.Tag)
}

// Close completes the file, and returns the first error in writing it.
func (t *Timeline) Close() error {
	fmt.Fprint(t.w, "\n]}\n")
	return t.w.Flush()
}

// ClockSample is one round trip to another rank's clock. Asked and Answered are
// the local times of its start and end, and Read is the remote time in between.
type ClockSample struct{ Asked, Read, Answered time.Duration }

// Offset returns what must be added to this clock to give the other. It is 0 if
// the samples allow that, as on one machine, and else wrong by at most half
// of the quickest round trip.
func Offset(samples []ClockSample) time.Duration {
	low, high := samples[0].Read-samples[0].Answered, samples[0].Read-samples[0].Asked
	for _, e := range samples {
		low, high = max(low, e.Read-e.Answered), min(high, e.Read-e.Asked)
	}
	if low <= 0 && high >= 0 {
		return 0
	}
	return low + (high-low)/2
}
