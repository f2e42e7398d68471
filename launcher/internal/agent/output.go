package agent

import (
	"context"
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/gompi/gompi/launcher/internal/control"
)

// flushDelay is how long a rank must write nothing before its unfinished line is
// shown.
const flushDelay = 200 * time.Millisecond

// forwardOutput sends a rank's stdout or stderr to the launcher, on a goroutine
// of its own. It opens the stream and grows its buffer only when needed, so a
// rank that prints nothing costs little.
func (a *agent) forwardOutput(pipe *os.File, kind control.StreamKind, rank int) {
	defer pipe.Close()
	var stream *control.Stream
	buf := make([]byte, 512)
	unfinished, leftover := false, largestPipe
	limit := func() { _ = pipe.SetReadDeadline(time.Now().Add(flushDelay)) }
	// A process that the agent cannot kill may hold the pipe open for ever. So after
	// killAll, a pipe that is idle for flushDelay counts as closed.
	defer context.AfterFunc(a.allKilled, limit)()
	for {
		_ = pipe.SetReadDeadline(time.Time{})
		allKilled := a.allKilled.Err() != nil
		if unfinished || allKilled {
			limit()
		}
		if allKilled && a.keepsDetached() {
			// A spared process may go on writing, so take no more than the job can have left.
			if leftover <= 0 {
				return
			}
			_ = pipe.SetReadDeadline(time.Now())
		}
		n, err := readPipe(pipe, buf[control.ChunkHeader:])
		if allKilled {
			leftover -= n
		}
		idle := errors.Is(err, os.ErrDeadlineExceeded)
		if n == 0 && (!idle || allKilled) {
			return
		}
		if idle && !unfinished {
			continue
		}
		if stream == nil {
			if stream, err = a.link.Open(kind, rank); err != nil {
				a.discardOutput(pipe)
				return
			}
			defer stream.Close()
			a.opened.Add(1)
		}
		chunk := buf[:control.ChunkHeader+n]
		if control.WriteChunk(stream, chunk) != nil {
			a.discardOutput(pipe)
			return
		}
		unfinished = n > 0 && chunk[len(chunk)-1] != '\n'
		if len(chunk) == len(buf) && len(buf) < control.MaxChunk {
			buf = make([]byte, control.ChunkHeader+control.MaxChunk)
		}
	}
}

// discardOutput spares a rank SIGPIPE once the launcher is lost, since it may still be
// saving its state.
func (a *agent) discardOutput(pipe *os.File) {
	_ = pipe.SetReadDeadline(time.Time{})
	defer context.AfterFunc(a.allKilled, func() { _ = pipe.SetReadDeadline(time.Now()) })()
	_, _ = io.Copy(io.Discard, pipe)
}

// readPipe reads from a pipe, and times out only if the pipe is truly empty:
// on a busy host the timer can fire while data waits.
func readPipe(pipe *os.File, buf []byte) (int, error) {
	n, err := pipe.Read(buf)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	if raw, rawErr := pipe.SyscallConn(); rawErr == nil {
		_ = raw.Control(func(fd uintptr) {
			if got, readErr := syscall.Read(int(fd), buf); readErr == nil {
				n, err = got, nil
			}
		})
	}
	return n, err
}
