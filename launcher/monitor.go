package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/monitor"
	"github.com/gompi/gompi/internal/mpi/diag"
)

const (
	// printLimit is how long a job that is being ended waits for its report to be
	// written.
	printLimit = time.Second

	codeDeadlock = 1
	codeFindings = 1
)

// diagnosis is the launcher's side of the debugging tools. It runs the job's monitor, and
// collects what the ranks report under --check, --trace and the flags for profiles.
type diagnosis struct {
	*run
	monitor   *monitor.Monitor
	started   bool
	left      diag.RanksWithRequests
	port      io.Closer // nil if it could not be opened
	findings  diag.Findings
	buffering diag.Buffering
	// cause is the last that was printed before a deadlock's report. Only the monitor uses it.
	cause   string
	printed chan struct{} // closed when all that was passed to logInOrder has been printed
	profile *jobProfile
	// activities are what the ranks report under GOMPI_SHOW_LANES, by rank.
	activities map[int]*diag.Activity
	file       *os.File
	timeline   *diag.Timeline
	pprof      *pprofFiles
}

// executeMonitored runs execute with a monitor attached.
func (r *run) executeMonitored(ctx context.Context) error {
	settings, err := setting.Read(os.Getenv)
	if err != nil {
		return err
	}
	m := &diagnosis{run: r, activities: map[int]*diag.Activity{}, printed: make(chan struct{})}
	close(m.printed)
	m.monitor = &monitor.Monitor{
		ID: r.id, Command: r.job.Programs[0].Args, Query: m.askRanks, Logf: r.out.logf, StallAfter: max(cmp.Or(r.job.StallAfter, settings.StallAfter), 0),
		OnHeartbeats: m.confirmBuffering, OnDeadlock: m.deadlocked, Advice: "; --on-deadlock abort would end it",
	}
	for _, h := range r.plan.hostOf[:r.plan.size] {
		m.monitor.Hosts = append(m.monitor.Hosts, h.Name)
	}
	if r.job.Debug { // ranks that wait for one at a breakpoint are no news
		m.monitor.StallAfter, m.monitor.Advice = 0, "; Ctrl-C stops the debugged rank"
	}
	if m.pprof, err = createPprofFiles(r.job, r.plan.size); err != nil {
		return err
	}
	defer m.pprof.close()
	if m.pprof.wanted() || r.job.profiled() {
		r.beforeKill = m.fetchProfiles
	}
	if r.job.Trace != "" {
		if m.file, err = openResultFile(r.job.Trace); err != nil {
			return fmt.Errorf("cannot write the trace: %w", limits.Explain(err))
		}
		defer m.file.Close()
	}
	if m.profile, err = createProfile(r.job.ProfileFile, m.file, m.pprof.cpu.file, m.pprof.memory.file); err != nil {
		return err
	}
	defer m.profile.file.Close()
	r.onStart, r.onNewRank, r.onReport = m.start, m.addRank, m.handleReport
	r.onTimeout = func(endJob func()) {
		if r.terminating {
			endJob()
		} else {
			go m.timedOut(endJob)
		}
	}
	return m.finish(r.execute(ctx))
}

func (m *diagnosis) start() {
	m.started = true
	for _, f := range []*os.File{m.file, m.profile.file, m.pprof.cpu.file, m.pprof.memory.file} {
		if f == nil {
			continue
		}
		if err := emptyResultFile(f); err != nil {
			m.logInOrder("warning: %v", err)
		}
	}
	if m.file != nil {
		warn := func(err error) { m.logInOrder("warning: the trace ends here: %v", err) }
		m.timeline = diag.NewTimeline(&warningWriter{w: m.file, warn: warn}, m.monitor.Hosts)
	}
	port, err := m.monitor.Start(m.done)
	if err != nil {
		m.logInOrder("warning: gompi status will not find this job: %v", err)
	}
	m.port = port
}

// addRank implements run.onNewRank.
func (m *diagnosis) addRank(shown int, host string) {
	if m.monitor.SetHost(shown, host) && m.timeline != nil {
		m.timeline.AddRank(shown, host)
	}
	for m.pprof.wanted() && len(m.pprof.last) <= shown {
		m.pprof.last = append(m.pprof.last, nil)
	}
}

// logInOrder prints a message in the background, after the earlier ones, so that
// a slow reader does not block the event loop.
func (m *diagnosis) logInOrder(format string, args ...any) {
	before, done := m.printed, make(chan struct{})
	m.printed = done
	go func() {
		<-before
		m.out.logf(format, args...)
		close(done)
	}()
}

// handleReport takes what a rank passed to Client.Report.
func (m *diagnosis) handleReport(process int, topic string, body []byte) {
	switch rank := m.state.peers[process].shown; {
	case m.state.isReducer(process):
	case topic == diag.ReportFinding:
		m.addFindings(m.buffering.Explain(string(body)))
	case topic == diag.ReportSession:
		m.state.peers[process].session = string(body)
	case topic == diag.ReportRequests:
		if left, err := diag.Decode[diag.RequestsLeft](body); err == nil {
			m.left.Add(rank, left)
		}
	case topic == diag.ReportProfile:
		m.profile.reports[rank] = body
	case topic == diag.ReportActivity:
		if a, err := diag.Decode[diag.Activity](body); err == nil {
			m.activities[rank] = a
		}
	case topic == diag.ReportPprof && m.pprof.wanted():
		if p, err := diag.Decode[diag.Pprof](body); err == nil {
			m.pprof.add(rank, m.plan.hostOf[process].Name, p)
		}
	case topic == diag.ReportTrace && m.timeline != nil:
		if batch, err := diag.Decode[diag.Batch](body); err == nil {
			m.timeline.Add(rank, batch)
		}
	}
}

// fetchProfiles implements run.beforeKill. The ranks send the rest of their profiles first.
func (m *diagnosis) fetchProfiles(kill func()) {
	go func() {
		m.monitor.Ask(diag.AskStop, monitor.AnswerLimit)
		m.post(kill)
	}()
}

// addFindings prints those that are new.
func (m *diagnosis) addFindings(findings ...string) {
	for _, f := range findings {
		if m.findings.Add(f) {
			m.logInOrder("check: %s", f)
		}
	}
}

// confirmBuffering implements Monitor.OnHeartbeats.
func (m *diagnosis) confirmBuffering(heartbeats []diag.Heartbeat) {
	if found := m.buffering.Confirmed(heartbeats); found != nil {
		m.post(func() { m.addFindings(found...) })
	}
}

// finish writes the trace and the profiles after the job has ended with err. A
// job that succeeded fails here if the checks found a problem or a file
// cannot be written.
func (m *diagnosis) finish(err error) error {
	if m.port != nil {
		m.port.Close()
	}
	var failure *Error
	if m.timeline != nil {
		if err := errors.Join(m.timeline.Close(), m.file.Close()); err != nil {
			failure = jobError(1, "cannot write the trace: %v", limits.Explain(err))
		}
	}
	if m.pprof.wanted() && m.started {
		for _, gap := range m.pprof.gaps() {
			m.logInOrder("warning: %s", gap)
		}
		if failed := m.pprof.write(); failed != nil && err != nil {
			m.logInOrder("warning: %v", failed)
		} else if failed != nil {
			failure = jobError(1, "%v", failed)
		}
	}
	var profile *diag.JobProfile
	if m.job.profiled() && m.started {
		profile = m.profile.merge(m.id, m.monitor.Command, m.monitor.AllHosts())
		if failed := m.profile.save(profile); failed != nil && err != nil {
			m.logInOrder("warning: %v", failed)
		} else if failed != nil {
			failure = jobError(1, "%v", failed)
		}
	}
	summary := m.summary(profile)
	printLast := func() {
		<-m.printed
		if warning := m.left.Warning(); warning != "" {
			m.out.logf("%s", warning)
		}
		for _, message := range summary {
			m.out.logf("%s", message)
		}
	}
	if err != nil {
		withPrintLimit(printLast)
		return err
	}
	m.addFindings(m.buffering.Remaining()...)
	printLast()
	switch found, more := m.findings.All(); {
	case more:
		return jobError(codeFindings, "the checks found more than %d problems", len(found))
	case len(found) == 1:
		return jobError(codeFindings, "the checks found 1 problem")
	case found != nil:
		return jobError(codeFindings, "the checks found %d problems", len(found))
	case failure != nil:
		return failure
	}
	return nil
}

// summary returns what is printed at the end on the job's speed: its profile, which may be nil, or
// else the bottlenecks that the ranks' activities show.
func (m *diagnosis) summary(profile *diag.JobProfile) (messages []string) {
	if profile != nil && m.job.Profile {
		return []string{"profile:\n" + profile.String()}
	}
	ranks := make([]*diag.Activity, len(m.monitor.AllHosts()))
	for rank := range ranks {
		ranks[rank] = m.activities[rank]
	}
	for _, b := range diag.Bottlenecks(ranks, m.monitor.AllHosts()) {
		messages = append(messages, "bottleneck: "+b.Text)
	}
	return messages
}

// withPrintLimit runs write, and waits at most printLimit for it.
func withPrintLimit(write func()) {
	done := make(chan struct{})
	go func() {
		write()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(printLimit):
	}
}

// deadlocked implements Monitor.OnDeadlock.
func (m *diagnosis) deadlocked(ranks []diag.Snapshot) (handled bool) {
	if diag.NeedsBuffering(ranks) {
		m.buffering.Suspect(ranks)
		m.monitor.Ask(diag.AskRelease, monitor.AnswerLimit)
		return true
	}
	if cause := m.buffering.Cause(ranks); m.job.Check && cause != "" && cause != m.cause {
		m.cause = cause
		withPrintLimit(func() { m.out.logf("check: %s", cause) })
	}
	abort := m.job.AbortOnDeadlock && !m.job.Debug
	if abort {
		m.finalReport("%s\n%s", monitor.DeadlockHeadline, diag.Report(ranks))
		m.post(func() { m.cancel(jobError(codeDeadlock, "the job was ended because it is deadlocked")) })
	}
	return abort
}

// askRanks implements Monitor.Query.
func (m *diagnosis) askRanks(ctx context.Context, topic string) (answers []monitor.Answer) {
	for _, a := range m.query(ctx, topic, nil) {
		answer := monitor.Answer{Body: a.body, Ended: errors.Is(a.err, errFinalized) || errors.Is(a.err, errEnded)}
		if a.err != nil {
			answer.Silence = a.err.Error()
		}
		answers = append(answers, answer)
	}
	return answers
}

// timedOut reports what the ranks are doing at Job.Timeout, and then ends the
// job.
func (m *diagnosis) timedOut(endJob func()) {
	defer endJob()
	ranks := m.monitor.Snapshots(diag.AskSnapshot, monitor.AnswerLimit)
	if slices.ContainsFunc(ranks, func(s diag.Snapshot) bool { return s.Silence != errNotJoined.Error() && !s.Ended }) {
		m.finalReport("the ranks at the timeout, after %v:\n%s", m.job.Timeout, diag.Report(ranks))
	}
}

// finalReport prints a report on a job that is about to be ended, and fetches the
// rest of its trace and profile.
func (m *diagnosis) finalReport(format string, args ...any) {
	withPrintLimit(func() { m.out.logf(format, args...) })
	if m.job.Trace != "" || m.job.profiled() || m.pprof.wanted() {
		m.monitor.Ask(diag.AskStop, monitor.AnswerLimit)
	}
}
