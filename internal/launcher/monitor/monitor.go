// Package monitor watches a running job: it asks the ranks for heartbeats, reports deadlocks and
// stalls, and answers gompi status. It runs in gompirun or, under another launcher or none, in rank 0.
//
// The package owns the timing of those questions and, without gompirun, the connections that
// carry them (see Tree). It leaves the analysis to package diag, and never touches a lane.
package monitor

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/gompi/gompi/internal/launcher/jobport"
	"github.com/gompi/gompi/internal/mpi/diag"
)

// heartbeatPeriod is a variable for the tests' sake.
var heartbeatPeriod = time.Second

const (
	// A deadlock is reported after deadlockRounds rounds of heartbeats in which all ranks are blocked.
	deadlockRounds = 5
	// A deferred call that waits during a panic is interrupted after stuckUnwindingRounds of them if
	// no goroutine can go on, and otherwise after unwindingRounds. See diag.WaitsInVain.
	stuckUnwindingRounds, unwindingRounds = 2, 8
	// If ranks poll, it takes pollingRounds. See diag.PanicHeldUp.
	pollingRounds = 14
	// AnswerLimit is how long a report waits for a rank, which may be stopped.
	AnswerLimit = 3 * time.Second
	// snapshotLimit is how long it waits for ranks that have just given a heartbeat. One with a
	// million goroutines is slow.
	snapshotLimit = time.Minute

	// DeadlockHeadline introduces the diag.Report of a deadlock.
	DeadlockHeadline = "deadlock: no rank has moved for 5s:"
)

// NoAnswer is the Silence of a rank that has not answered before the query's context ended.
const NoAnswer = "it did not answer in time"

// Answer is one rank's answer to a query.
type Answer struct {
	Body []byte
	// Silence says why there is no Body. Ended is set if that is because the rank has left the job.
	Silence string
	Ended   bool
}

// Monitor watches one job. Its fields do not change once it has started.
type Monitor struct {
	// ID and Command describe the job, and Hosts gives the host of each rank that it starts with.
	ID             string
	Command, Hosts []string
	// Query asks every rank, and returns the answers by rank once all have come or ctx is done. It
	// returns nil if the job has ended.
	Query func(ctx context.Context, topic string) []Answer
	// Logf prints a report.
	Logf func(format string, args ...any)
	// StallAfter is how long ranks wait with no data moving until that is reported. 0 is never.
	StallAfter time.Duration
	// OnHeartbeats, unless it is nil, sees each round of heartbeats.
	OnHeartbeats func([]diag.Heartbeat)
	// OnDeadlock, unless it is nil, may deal with a deadlock. If it returns false, that is reported.
	OnDeadlock func(ranks []diag.Snapshot) (handled bool)
	// Advice ends the report of a deadlock.
	Advice string

	started time.Time

	mu sync.Mutex
	// hosts is nil until SetHost. Its elements never change, so it may be read without mu.
	hosts []string
}

// SetHost records the host of a rank that starts later, and reports whether its number is new.
func (m *Monitor) SetHost(rank int, host string) (isNew bool) {
	hosts := m.AllHosts()
	isNew = rank >= len(hosts)
	if !isNew {
		hosts = slices.Clone(hosts)
		hosts[rank] = host
	}
	for len(hosts) <= rank {
		hosts = append(hosts, host)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hosts = hosts
	return isNew
}

// AllHosts returns the host of every rank so far. The caller must not change them.
func (m *Monitor) AllHosts() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.hosts == nil {
		return m.Hosts
	}
	return m.hosts
}

// Start watches the job until done is closed, and answers gompi status until the port is. The
// error only means that there is no port.
func (m *Monitor) Start(done <-chan struct{}) (port io.Closer, err error) {
	m.started = time.Now()
	go m.watch(done)
	return jobport.Serve(m.ID, m.status)
}

func (m *Monitor) watch(done <-chan struct{}) {
	stalls := stallDetector{Monitor: m, reported: map[string]bool{}}
	deadlocks := deadlockDetector{Monitor: m, stalls: &stalls}
	for {
		began := time.Now()
		select {
		case <-done:
			return
		case <-time.After(heartbeatPeriod):
		}
		heartbeats := m.heartbeats()
		if heartbeats == nil {
			return
		}
		if m.OnHeartbeats != nil {
			m.OnHeartbeats(heartbeats)
		}
		// A round that seems longer includes time for which the whole job was suspended.
		elapsed := min(time.Since(began), heartbeatPeriod+m.roundLimit())
		deadlocks.observe(heartbeats)
		stalls.observe(heartbeats, elapsed, deadlocks.found)
	}
}

// roundLimit is how long a round of heartbeats waits for a rank. It is long, so that few queries
// pile up for one that is stopped.
func (m *Monitor) roundLimit() time.Duration {
	return max(cmp.Or(m.StallAfter/4, time.Minute), AnswerLimit)
}

// heartbeats returns nil if the job has ended.
func (m *Monitor) heartbeats() (heartbeats []diag.Heartbeat) {
	for _, a := range m.Ask(diag.AskHeartbeat, m.roundLimit()) {
		h, err := diag.Decode[diag.Heartbeat](a.Body)
		if err != nil {
			h = &diag.Heartbeat{Waiting: a.Silence == diag.InInit}
		}
		if a.Ended {
			h.Stage = diag.Ended
		}
		heartbeats = append(heartbeats, *h)
	}
	return heartbeats
}

// Ask is Query with a time limit.
func (m *Monitor) Ask(topic string, limit time.Duration) []Answer {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return m.Query(ctx, topic)
}

// Snapshots returns the state of every rank, or nil if the job has ended. The topic is
// diag.AskSnapshot or diag.AskStacks.
func (m *Monitor) Snapshots(topic string, limit time.Duration) (ranks []diag.Snapshot) {
	for rank, a := range m.Ask(topic, limit) {
		s, err := diag.Decode[diag.Snapshot](a.Body)
		if err != nil {
			s = &diag.Snapshot{Rank: rank, Host: m.AllHosts()[rank], Silence: cmp.Or(a.Silence, err.Error()), Ended: a.Ended, Spawned: rank >= len(m.Hosts)}
		}
		ranks = append(ranks, *s)
	}
	return ranks
}

// PromptSnapshots is Snapshots for a job in which a rank may be stopped. It waits long only if all
// ranks answer a ping.
func (m *Monitor) PromptSnapshots(topic string) []diag.Snapshot {
	limit := 5 * AnswerLimit
	for _, a := range m.Ask(diag.AskPing, AnswerLimit/2) {
		if a.Silence == NoAnswer {
			limit = AnswerLimit / 2
		}
	}
	return m.Snapshots(topic, limit)
}

// status answers gompi status.
func (m *Monitor) status(_ context.Context, detail jobport.Detail) *diag.Status {
	s := &diag.Status{Job: m.ID, PID: os.Getpid(), Command: m.Command, Seconds: time.Since(m.started).Seconds(), Size: len(m.AllHosts())}
	if detail == jobport.Summary {
		return s
	}
	topic := diag.AskSnapshot
	if detail == jobport.Stacks {
		topic = diag.AskStacks
	}
	activities := make(chan []*diag.Activity, 1)
	go func() { activities <- m.activities(diag.AskActivity, AnswerLimit) }()
	s.Ranks = m.PromptSnapshots(topic)
	s.Lags = diag.Lags(s.Ranks)
	first := <-activities
	s.AddActivity(first, m.AllHosts())
	m.recheckLinks(s, first)
	s.Size = cmp.Or(len(s.Ranks), s.Size) // ranks may have been spawned meanwhile
	return s
}

// recheckLinks watches the ranks again, and for longer, if the first watch has shown a slow link. That
// one holds few messages, and a host that stalls during them looks the same.
func (m *Monitor) recheckLinks(s *diag.Status, first []*diag.Activity) {
	slowLink := func(b diag.Bottleneck) bool { return b.Problem == diag.SlowLink }
	if !slices.ContainsFunc(s.Findings, slowLink) {
		return
	}
	second := m.activities(diag.AskRecheck, diag.RecheckTime+AnswerLimit)
	for rank, a := range first {
		if a != nil && (rank >= len(second) || second[rank] == nil) { // it has ended or stopped meanwhile
			s.Findings = slices.DeleteFunc(s.Findings, slowLink)
			return
		}
	}
	s.AddActivity(second, m.AllHosts())
}

// activities has the ranks watch themselves. An entry is nil if that rank gave no answer.
func (m *Monitor) activities(topic string, limit time.Duration) (ranks []*diag.Activity) {
	for _, a := range m.Ask(topic, limit) {
		activity, err := diag.Decode[diag.Activity](a.Body)
		if err != nil {
			activity = nil
		}
		ranks = append(ranks, activity)
	}
	return ranks
}
