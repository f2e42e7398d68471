package launcher

import (
	"io"
	"slices"
	"strings"

	"github.com/gompi/gompi/internal/base/limits"
)

// explainMemoryCrash adds a host's limit on memory to the failure of a rank whose Go
// runtime got none. The runtime itself does not say which limit it met.
func (r *run) explainMemoryCrash(rootCause *Error) {
	_, crash, _ := strings.Cut(rootCause.Cause, " after fatal error: ")
	signs := []string{"out of memory", "cannot allocate memory", "failed to reserve", "cannot map pages"}
	if rootCause.Rank < 0 || !slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(crash, sign) }) {
		return
	}
	if limit := r.plan.hostOf[r.state.shown[rootCause.Rank]].hello.MemoryLimit; limit != "" {
		rootCause.Cause += " (for that host's agent " + limit + ")"
	}
}

// warningWriter reports its first failed write as it happens, for a file whose
// error would otherwise show only when the job has ended.
type warningWriter struct {
	w      io.Writer
	warn   func(error)
	warned bool
}

func (w *warningWriter) Write(data []byte) (int, error) {
	n, err := w.w.Write(data)
	err = limits.Explain(err)
	if err != nil && !w.warned {
		w.warned = true
		w.warn(err)
	}
	return n, err
}
