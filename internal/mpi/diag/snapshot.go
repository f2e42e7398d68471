// Package diag owns the data that the debugging tools exchange, and its
// analysis: heartbeats and snapshots for deadlock detection and gompi status,
// profiles, and traces.
//
// Ranks fill in its types, and the job's watcher (gompirun or mpitest) reads
// them. It may not touch a rank's state, open a file or a socket, or read a
// clock, and it imports none of the layers that it describes.
package diag

import (
	"bytes"
	"time"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/launcher/frame"
)

// The topics of the watcher's queries to a rank, and of the reports that a rank
// sends unasked. The strings are part of the protocol with gompirun.
const (
	AskHeartbeat = "pulse"     // a Heartbeat
	AskSnapshot  = "snapshot"  // a Snapshot
	AskStacks    = "stacks"    // a Snapshot with Stacks
	AskActivity  = "activity"  // an Activity, after SampleTime
	AskRecheck   = "recheck"   // an Activity, after RecheckTime
	AskPing      = "ping"      // an empty answer, at once
	AskRelease   = "release"   // buffer the sends that the checks hold; no answer
	AskInterrupt = "interrupt" // end a deferred call that waits during a panic or Goexit; no answer
	AskStop      = "stop"      // the job is about to end: send the rest of the trace and profiles; no answer

	ReportFinding  = "finding"  // text
	ReportTrace    = "trace"    // a Batch
	ReportProfile  = "profile"  // a Profile
	ReportActivity = "activity" // an Activity, of the whole run
	ReportPprof    = "pprof"    // a Pprof
	ReportRequests = "requests" // a RequestsLeft
	ReportSession  = "session"  // text that names a session which keeps the rank in the job, or nothing
)

// How long a rank watches itself to answer AskActivity and AskRecheck.
const SampleTime, RecheckTime = 500 * time.Millisecond, 2 * time.Second

// InInit is what a rank answers until it has a listener.
const InInit = bootstrap.InInit

// Encode returns a value as it travels between a rank and its watcher.
func Encode[T any](v *T) ([]byte, error) { return frame.Encode(v) }

// Decode undoes Encode.
func Decode[T any](data []byte) (*T, error) { return frame.Read[T](bytes.NewReader(data)) }

// Any as a peer or tag accepts every value.
const Any = -1

// OtherJob as a peer is a process that another launcher has started.
const OtherJob = -2

// Snapshot is one rank at one moment. Its JSON form is what gompi status prints.
// Every rank in it is a rank of the world, or has the number that gompirun has given to a spawned one.
type Snapshot struct {
	Rank int    `json:"rank"`
	Host string `json:"host"`
	PID  int    `json:"pid,omitempty"`
	// Spawned is set if it was started later than the job, by Spawn or Respawn.
	Spawned bool `json:"spawned,omitempty"`
	// Silence says why the rank gave no answer. The fields below are then empty.
	Silence string `json:"silence,omitempty"`
	// Ended is set if it gave none because it has left the job.
	Ended bool `json:"ended,omitempty"`

	// Finalizing is where the rank waits in Finalize, or nil.
	Finalizing *Site  `json:"finalizing,omitempty"`
	Waits      []Wait `json:"waits,omitempty"`
	// MoreWaits counts those left out of Waits, which has the first few from each place.
	MoreWaits int `json:"more_waits,omitempty"`
	// Goroutines are the program's own, apart from those parked in Waits. Of those that have one
	// state and place, it has the first.
	Goroutines []Goroutine `json:"goroutines,omitempty"`
	// Awaited counts the Done channels that goroutines wait on. OnlyDone is set if the program
	// waits on no other channel, as far as that can be told: see OnlyDone.
	Awaited  int  `json:"-" msgpack:"-"`
	OnlyDone bool `json:"-"`
	// Transit is set while data is on its way from or to the rank.
	Transit bool `json:"transit,omitempty"`

	Posted          int `json:"posted"`
	Unexpected      int `json:"unexpected"`
	UnexpectedBytes int `json:"unexpected_bytes"`
	// Messages are the program's first unexpected ones, up to MaxMessages.
	Messages    []Op              `json:"messages,omitempty"`
	Sent        map[string]uint64 `json:"sent_bytes,omitempty"` // by lane
	Collectives []Progress        `json:"collectives,omitempty"`
	// Failures are the rank's first failed call and its last ones, up to MaxHistory.
	Failures []Failure `json:"failures,omitempty"`
	Stacks   string    `json:"stacks,omitempty"`

	// The monitor adds these for gompi status. Computing is the part of the time for which the rank
	// watched itself that it spent outside the library, from 0 to 1.
	Computing *float64 `json:"computing,omitempty"`
	Links     []Link   `json:"links,omitempty"`
}

// MaxMessages bounds the lists of a Snapshot.
const MaxMessages = 64

// MaxHistory is how many failed calls a rank remembers, and how many collectives on each communicator.
const MaxHistory = 8

// Failure is a call that has returned an error, Count times in a row.
type Failure struct {
	Error string `json:"error"`
	Count int    `json:"count"`
}

// Wait is a goroutine that is parked in the library, or a rank that polls it.
type Wait struct {
	Site
	// Ops are what it waits for. Of several, one is enough.
	Ops []Op `json:"for,omitempty"`
	// Cancellable is set if a context may end the wait.
	Cancellable bool `json:"cancellable,omitempty"`
	// Channel is set if the program only took the request's Done channel there, and Unawaited if
	// no goroutine waits on that.
	Channel   bool `json:"channel,omitempty"`
	Unawaited bool `json:"unawaited,omitempty"`
	// Polling is set if the rank polls in vain. There is no Site, and Ops are what it has pending.
	Polling   bool       `json:"polling,omitempty"`
	Unwinding *Unwinding `json:"unwinding,omitempty"`
}

// Kind says what an Op does.
type Kind string

// The kinds. An operation that is none of them has the empty one.
const (
	Send       Kind = "send"
	Receive    Kind = "receive" // a probe too
	Message    Kind = "message" // it has arrived, and nothing has received it
	Collective Kind = "collective"
)

// Op is a pending operation, or an unexpected message.
type Op struct {
	Kind Kind   `json:"kind,omitempty"`
	Call string `json:"call,omitempty"`
	Comm Comm   `json:"comm"`
	// Peer, Tag and Bytes are those of a send, receive or message.
	Peer  int `json:"peer"`
	Tag   int `json:"tag"`
	Bytes int `json:"bytes"`
	// Internal is set for the library's own traffic, whose tag says nothing.
	Internal bool `json:"internal,omitempty"`
	// Held is set for a send that only the checks keep from being buffered.
	Held bool `json:"held,omitempty"`
	// Nth numbers a collective, from 1, among those of its Comm and Stream (see
	// Progress). Members is nil in the first world.
	Stream  int    `json:"stream,omitempty"`
	Nth     uint64 `json:"nth,omitempty"`
	Members []int  `json:"members,omitempty"`
}

// Comm names a communicator.
type Comm struct {
	// ID is the same on every member.
	ID   uint64 `json:"id,string"`
	Name string `json:"name"`
}

// Progress is how many collectives a rank has entered on a communicator. Stream
// is 0 for ordinary collectives, or else the number of a persistent one.
type Progress struct {
	Comm    Comm   `json:"comm"`
	Stream  int    `json:"stream,omitempty"`
	Entered uint64 `json:"entered"`
	Latest  string `json:"latest"`
	// Recent names the last collectives in order, ending with Latest.
	Recent []string `json:"recent,omitempty"`
}

func (s *Snapshot) progress(comm uint64, stream int) Progress {
	for _, p := range s.Collectives {
		if p.Comm.ID == comm && p.Stream == stream {
			return p
		}
	}
	return Progress{}
}

func (s *Snapshot) entered(comm uint64, stream int) uint64 { return s.progress(comm, stream).Entered }

// finished reports whether the rank will make no more calls.
func (s *Snapshot) finished() bool { return s.Ended || s.Finalizing != nil }
