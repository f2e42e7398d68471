package core

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/gompi/gompi/internal/base/errs"
)

// isMistake reports whether err is one that a correct program cannot get. One may well try a file to see if it is there.
func isMistake(err error) bool {
	expected := []error{context.Canceled, context.DeadlineExceeded, errs.ProcFailed, errs.Revoked, fs.ErrNotExist, fs.ErrExist}
	return err != nil && !slices.ContainsFunc(expected, func(e error) bool { return errors.Is(err, e) })
}

// checkFailedCalls reports the calls that failed before Finalize, since their results are
// missing whether or not the program has noticed. It leaves out the ranks of a test, which
// provoke errors on purpose.
func (k *checker) checkFailedCalls() {
	if k == nil || k.job.TestProcess || k.job.Info.InProcess != nil {
		return
	}
	reported, _ := k.findings.All()
	for _, f := range k.job.FailedCalls() {
		text := strings.TrimPrefix(f.Err.Error(), "mpi: ")
		if !isMistake(f.Err) || slices.ContainsFunc(reported, func(finding string) bool { return strings.Contains(text, finding) }) {
			continue
		}
		if f.Count > 1 {
			text += fmt.Sprintf(", %d times", f.Count)
		}
		k.report("a call failed, and the program went on to Finalize: %s", text)
	}
}

// RecordFailure adds to FailedCalls an error that a binding has found itself. It ignores one
// that comes from the core, which is there already.
func (j *Job) RecordFailure(call string, err error) {
	if _, recorded := errors.AsType[*callError](err); !recorded {
		_ = j.World.name(call, "", err)
	}
}
