package core

import (
	"slices"
	"sync"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/mpi/diag"
)

// A rank stays in its job while anything holds it there: the program, from Init to
// Finalize, or a session. Taking and releasing a hold is local, so ranks may do it in
// different orders. Only the release of the last hold, which leaves, waits for other ranks.

// holds records what keeps a rank in its job.
type holds struct {
	// left is closed once the rank has left.
	left chan struct{}

	mu       sync.Mutex
	program  programHold
	sessions []*Session // oldest first
	leaving  bool
	// reported is the session that the launcher will name if the process exits without leaving.
	reported *Session
}

type programHold uint8

const (
	beforeInit programHold = iota // sessions alone have joined
	afterInit
	afterFinalize
)

// Session is a library's hold on a job.
type Session struct {
	job    *Job
	opener diag.Stack
}

// Job returns the session's job, or nil once the session has ended.
func (s *Session) Job() *Job {
	h := &s.job.holds
	h.mu.Lock()
	defer h.mu.Unlock()
	if !slices.Contains(h.sessions, s) {
		return nil
	}
	return s.job
}

// reportTo tells the launcher where s was opened, or for nil that no session needs naming.
func (s *Session) reportTo(boot bootstrap.Client) {
	var body []byte
	if s != nil {
		body = []byte("the session opened" + s.opener.Site().At())
	}
	_ = boot.Report(diag.ReportSession, body) // a rank that loses its launcher exits
}

// hold adds a session, or for nil the program's hold. It fails if the rank has begun to leave.
func (j *Job) hold(s *Session) (held bool) {
	h := &j.holds
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.leaving:
		return false
	case s == nil:
		h.program = afterInit
	default:
		s.job, h.sessions = j, append(h.sessions, s)
	}
	return true
}

// release runs drop, which removes holds, and leaves the job if none remains.
func (j *Job) release(drop func(*holds) error) error {
	h := &j.holds
	h.mu.Lock()
	err := drop(h)
	last := !h.leaving && h.program != afterInit && len(h.sessions) == 0
	h.leaving = h.leaving || last
	if !h.leaving {
		j.reportOldestSession()
	}
	h.mu.Unlock()
	if !last {
		return err
	}
	defer close(h.left)
	return j.leave()
}

// reportOldestSession keeps the launcher's record true. While the program holds the job, a
// new session is not worth a message. It needs holds.mu.
func (j *Job) reportOldestSession() {
	h := &j.holds
	if slices.Contains(h.sessions, h.reported) {
		return
	}
	var oldest *Session
	if h.program != afterInit {
		oldest = h.sessions[0]
	}
	if oldest != h.reported {
		h.reported = oldest
		oldest.reportTo(j.Boot)
	}
}

// Finalize releases the program's hold.
func (j *Job) Finalize() error {
	return j.release(func(h *holds) error {
		switch h.program {
		case beforeInit:
			return errs.New(errs.Comm, "Init has not been called: a session ends with its Close")
		case afterFinalize:
			return errs.Finalized
		}
		h.program = afterFinalize
		return nil
	})
}

// Finalized reports whether the program has called Finalize.
func (j *Job) Finalized() bool {
	j.holds.mu.Lock()
	defer j.holds.mu.Unlock()
	return j.holds.program == afterFinalize
}

// Close ends the session. It does nothing if the session has ended.
func (s *Session) Close() error {
	return s.job.release(func(h *holds) error {
		h.sessions = slices.DeleteFunc(h.sessions, func(open *Session) bool { return open == s })
		return nil
	})
}

// ReleaseAll ends a rank of a test: it releases every hold, and returns once the rank has
// left. It also returns where the sessions that were still open had been opened.
func (j *Job) ReleaseAll() (open []diag.Site, err error) {
	err = j.release(func(h *holds) error {
		for _, s := range h.sessions {
			open = append(open, s.opener.Site())
		}
		h.program, h.sessions = afterFinalize, nil
		return nil
	})
	<-j.holds.left
	return open, err
}

func (j *Job) hasLeft() bool {
	select {
	case <-j.holds.left:
		return true
	default:
		return false
	}
}
