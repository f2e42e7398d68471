package core

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/mpi/diag"
)

// callError adds to an error the call that failed, the rank that made it, and its place in the program.
type callError struct {
	call  string
	rank  int    // in the world, or Undefined
	with  string // the peer and tag, or ""
	err   error
	stack diag.Stack
}

func (e *callError) Unwrap() error { return e.err }

func (e *callError) Error() string {
	where := ""
	if e.rank != Undefined {
		where = " on rank " + strconv.Itoa(e.rank)
	}
	text := fmt.Sprintf("mpi: %s%s%s: %v", e.call, where, e.with, e.err)
	if place := e.stack.Site().Place(); place != "" && !strings.HasSuffix(text, place+")") {
		text += " (at " + place + ")"
	}
	return text
}

// Fail returns err as the failure of a call, naming the call and the rank; nil
// stays nil, and an error that names its call already stays as it is. With
// ErrorsAreFatal it aborts instead. C may be nil, and the worker's lock must
// not be held.
func (c *Comm) Fail(call string, err error) error {
	if err == nil {
		return nil
	}
	return c.raise(c.name(call, "", err))
}

// FailWith is Fail for a call with a peer and a tag.
func (c *Comm) FailWith(call string, peer, tag int, err error) error {
	if err == nil {
		return nil
	}
	return c.raise(c.name(call, withPeer(peer, tag), err))
}

func withPeer(peer, tag int) string {
	peerText, tagText := strconv.Itoa(peer), strconv.Itoa(tag)
	if peer == AnySource {
		peerText = "AnySource"
	}
	if tag == AnyTag {
		tagText = "AnyTag"
	}
	return " (peer " + peerText + ", tag " + tagText + ")"
}

// name wraps err in a callError, unless it is one. It also records the failed call, and
// whether the program has been told of a process failure.
func (c *Comm) name(call, with string, err error) error {
	if _, named := err.(*callError); named { //nolint:errorlint // only the outermost name counts
		return err
	}
	e := &callError{call: call, rank: Undefined, with: with, err: err}
	e.stack.Capture()
	if !c.Null() {
		e.rank = c.Job.ShownRank()
		c.Job.failures.record(e)
		if errors.Is(err, errs.ProcFailed) {
			c.Job.faults.reported.Store(true)
		}
	}
	return e
}

// raise applies the error handler: it returns err, or with ErrorsAreFatal aborts
// the job. A Go context's error is always returned, and so are those of a rank that has been
// interrupted so that its panic can go on.
func (c *Comm) raise(err error) error {
	if !c.Null() && c.Job.ErrorsAreFatal.Load() && c.Job.Interruption() == nil && !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded) {
		c.Job.AbortFor(err)
	}
	return err
}
