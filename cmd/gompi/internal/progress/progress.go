// Package progress shows how far a long tool has got. It owns one line of a
// terminal, and writes nothing to a file or a pipe.
package progress

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/mpi"
)

// delay is how long a tool runs before it counts as long.
const delay = time.Second

// Bar is a progress bar. It draws only when it is called, so it never disturbs
// a measurement. A nil Bar shows nothing.
type Bar struct {
	bar   *progressbar.ProgressBar
	start time.Time
	shown bool
}

// New returns a bar of so many steps on rank 0, if its output reaches a
// terminal, and otherwise nil.
func New(world *mpi.Comm, steps int) *Bar {
	job := (*core.Opaque)(world).Comm().Job.Info
	// The launcher keeps order only within a stream, so the bar shares the results' if it can.
	switch {
	case world.Rank() != 0:
		return nil
	case job.StdoutIsTerminal || term.IsTerminal(int(os.Stdout.Fd())):
		return on(os.Stdout, steps)
	case job.StderrIsTerminal || term.IsTerminal(int(os.Stderr.Fd())):
		return on(os.Stderr, steps)
	}
	return nil
}

func on(terminal io.Writer, steps int) *Bar {
	bar := progressbar.NewOptions(steps, progressbar.OptionSetWriter(terminal), progressbar.OptionSetWidth(20),
		progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(true), progressbar.OptionShowDescriptionAtLineEnd())
	bar.StartWithoutRender()
	return &Bar{bar: bar, start: time.Now()}
}

// Show says how many steps are done, and what is under way.
func (b *Bar) Show(done int, doing string) {
	if b == nil || time.Since(b.start) < delay {
		return
	}
	b.shown = true
	b.bar.Describe(doing)
	_ = b.bar.Set(min(done, b.bar.GetMax()-1)) // a broken terminal is no reason to stop
}

// Clear erases the bar, so that results can be printed.
func (b *Bar) Clear() {
	if b != nil && b.shown {
		b.shown = false
		_ = b.bar.Clear() // as in Show
	}
}
