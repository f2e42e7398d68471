package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

var errSilent = errors.New("timed out")

// A starter prepares a command on this machine or on an emulated one.
type starter func(ctx context.Context, name string, args ...string) *exec.Cmd

// An outcome is what one launch of a twin reported, perhaps before it failed.
type outcome struct {
	version   string
	values    map[string]float64  // by spec
	distances map[string]distance // by spec
	absent    map[string]bool     // specs that the twin does not have
	wall      time.Duration
}

// launch runs a twin and ends it if it prints nothing for the length of patience.
func launch(ctx context.Context, start starter, command []string, patience time.Duration) (outcome, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(patience, func() { cancel(errSilent) })
	defer watchdog.Stop()

	stdout := watchedOutput{onWrite: func() { watchdog.Reset(patience) }}
	var stderr bytes.Buffer
	cmd := start(ctx, command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	// A launcher needs a signal that it can catch to take its ranks with it.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second

	began := time.Now()
	err := cmd.Run()
	wall := time.Since(began)
	out := parse(stdout.text.String())
	out.wall = wall
	if ctx.Err() != nil {
		return out, context.Cause(ctx)
	}
	if err != nil {
		return out, fmt.Errorf("%w\n%s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	return out, nil
}

type watchedOutput struct {
	text    strings.Builder
	onWrite func()
}

func (w *watchedOutput) Write(p []byte) (int, error) {
	w.onWrite()
	return w.text.Write(p)
}

// parse reads a twin's lines and skips whatever else a library printed.
func parse(text string) outcome {
	out := outcome{values: map[string]float64{}, distances: map[string]distance{}, absent: map[string]bool{}}
	for line := range strings.Lines(text) {
		switch words := strings.Fields(line); {
		case !strings.HasSuffix(line, "\n") || len(words) < 2:
		case words[0] == "library":
			out.version = strings.Join(words[1:], " ")
		case words[0] == "absent":
			out.absent[words[1]] = true
		case words[0] == "distance" && len(words) == 4:
			var d distance
			if _, err := fmt.Sscan(words[2]+" "+words[3], &d.before, &d.after); err == nil {
				out.distances[words[1]] = d
			}
		case words[0] == "result" && len(words) == 3:
			if value, err := strconv.ParseFloat(words[2], 64); err == nil {
				out.values[words[1]] = value
			}
		}
	}
	return out
}
