package launcher

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/launcher/internal/control"
	"github.com/gompi/gompi/launcher/internal/output"
)

// streams writes the ranks' output to the job's writers and files.
type streams struct {
	job *Job
	// The ranks from size up to peers are reducers, which have no files.
	size, peers    int
	stdout, stderr *output.Sink
	panics         sync.Map // by rank, the first line of a Go panic or fatal error
}

func newStreams(job *Job, size, peers int) (*streams, error) {
	sink := func(w io.Writer) *output.Sink {
		if w == nil {
			w = io.Discard
		}
		return output.NewSink(w, isTerminal(w))
	}
	s := &streams{job: job, size: size, peers: peers, stdout: sink(job.Stdout), stderr: sink(job.Stderr)}
	if sameDestination(job.Stdout, job.Stderr) {
		s.stderr = s.stdout
	}
	for rank := range size {
		if err := s.createFiles(rank); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// createFiles creates or truncates a rank's files, so that none holds an earlier job's output.
func (s *streams) createFiles(rank int) error {
	if s.job.OutputDir == "" {
		return nil
	}
	for _, kind := range []control.StreamKind{control.Stdout, control.Stderr} {
		path := s.path(rank, kind)
		err := os.MkdirAll(filepath.Dir(path), 0o777)
		if err == nil {
			err = os.WriteFile(path, nil, 0o666)
		}
		if err != nil {
			return fmt.Errorf("cannot make the output files: %w", limits.Explain(err))
		}
	}
	return nil
}

// isTerminal reports whether w is a character device. Those that are no terminal,
// such as /dev/null, show nothing either way.
func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// sameDestination reports whether two writers lead to the same place, as on a
// terminal or after 2>&1.
func sameDestination(a, b io.Writer) bool {
	fileA, okA := a.(*os.File)
	fileB, okB := b.(*os.File)
	if okA && okB {
		infoA, errA := fileA.Stat()
		infoB, errB := fileB.Stat()
		return errA == nil && errB == nil && os.SameFile(infoA, infoB)
	}
	return a != nil && reflect.ValueOf(a).Comparable() && a == b
}

func streamName(kind control.StreamKind) string {
	if kind == control.Stdout {
		return "stdout"
	}
	return "stderr"
}

func (s *streams) path(rank int, kind control.StreamKind) string {
	return filepath.Join(s.job.OutputDir, "rank."+strconv.Itoa(rank), streamName(kind))
}

// logf prints one of the launcher's own messages to standard error. It may block
// on a slow reader.
func (s *streams) logf(format string, args ...any) {
	source := s.stderr.Source(output.Launcher, nil)
	fmt.Fprintf(source, "gompirun: "+format+"\n", args...)
	_ = source.Flush()
}

// collect copies one stream of one rank to its end. It reports the first
// failure to write, and reads on so that the agent can finish.
func (s *streams) collect(from *control.Stream, fail func(*Error)) {
	defer from.Close()
	rank, name := from.Index, streamName(from.Kind)
	fail = once(fail)
	check := func(err error) {
		if errors.Is(err, syscall.EPIPE) {
			fail(jobError(128+int(syscall.SIGPIPE), "the reader of %s has gone", name))
		} else if err != nil {
			fail(jobError(1, "cannot write rank %d's %s: %v", rank, name, limits.Explain(err)))
		}
	}
	var prefix func([]byte) []byte
	if s.job.Prefix != nil {
		prefix = func(line []byte) []byte { return append(line, s.job.Prefix(rank, name)...) }
	}
	source := s.stdout.Source(rank, prefix)
	copies := []io.Writer{}
	if from.Kind == control.Stderr {
		source = s.stderr.Source(rank, prefix)
		scanner := &panicScanner{}
		copies = append(copies, scanner)
		defer func() {
			if scanner.found != "" {
				s.panics.Store(rank, scanner.found)
			}
		}()
	}
	if s.job.OutputDir != "" && (rank < s.size || rank >= s.peers) {
		file, err := os.OpenFile(s.path(rank, from.Kind), os.O_WRONLY|os.O_APPEND, 0)
		check(err)
		if err == nil {
			copies = append(copies, file)
			defer func() { check(file.Close()) }()
		}
	}
	to := io.MultiWriter(append(copies, source)...)
	var chunk []byte
	for {
		var err error
		if chunk, err = control.ReadChunk(from, chunk); err != nil {
			check(source.Flush())
			return
		}
		if len(chunk) == 0 {
			err = source.Flush()
		} else {
			_, err = to.Write(chunk)
		}
		check(err)
	}
}

func once(f func(*Error)) func(*Error) {
	var first sync.Once
	return func(err *Error) { first.Do(func() { f(err) }) }
}

// finish adds the failed rank's panic message, if any, to the root cause. It
// also ends an unfinished line on standard error, where the caller is about to
// print the cause.
func (s *streams) finish(rootCause *Error) {
	if line, _ := s.panics.Load(rootCause.Rank); line != nil && line != "" && !strings.HasPrefix(rootCause.Cause, "aborted") {
		rootCause.Cause += fmt.Sprintf(" after %s", line)
	}
	s.stderr.EndLine()
}

// panicScanner finds the line with which the Go runtime announces a crash.
type panicScanner struct {
	line  []byte // the beginning of the current line
	found string
}

func (w *panicScanner) Write(data []byte) (int, error) {
	const limit = 200
	for part := range bytes.Lines(data) {
		w.line = append(w.line, part[:min(len(part), limit-len(w.line))]...)
		if part[len(part)-1] != '\n' {
			break
		}
		if bytes.HasPrefix(w.line, []byte("panic: ")) || bytes.HasPrefix(w.line, []byte("fatal error: ")) {
			w.found = cmp.Or(w.found, string(bytes.TrimSpace(w.line)))
		}
		w.line = w.line[:0]
	}
	return len(data), nil
}
