// Command gompirun starts a parallel job on one or many hosts. See
// docs/launcher.md.
//
// It owns the command line, the exit code and the catching of signals, and
// leaves running the job to package launcher. The same executable is also the
// agent and the reducer. It is copied to other hosts, so it must not import
// anything that loads a system library.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/launcher"
)

const (
	codeUsage      = 2
	codeBrokenPipe = 128 + int(syscall.SIGPIPE)
)

func main() {
	if len(os.Args) == 2 && os.Args[1] == bootstrap.ReducerFlag {
		reducerMain()
		return
	}
	launcher.Init()
	err := run(os.Args[1:])
	if err == nil {
		return
	}
	code := codeUsage
	if failure, ok := errors.AsType[*launcher.Error](err); ok {
		code = failure.Code
		if code == codeBrokenPipe && failure.Rank < 0 {
			os.Exit(code) // exit without a message, as other commands do before "| head"
		}
	}
	// A reader that has stalled must not keep a job alive that was told to end.
	time.AfterFunc(5*time.Second, func() { os.Exit(code) })
	fmt.Fprintln(os.Stderr, "gompirun:", err)
	os.Exit(code)
}

func run(args []string) error {
	c, err := parse(args, os.Environ(), os.Stdout)
	if c == nil {
		return err
	}
	for _, warning := range c.warnings {
		fmt.Fprintln(os.Stderr, "gompirun: warning:", warning)
	}
	if c.dryRun {
		text, err := launcher.Map(c.job)
		if err != nil {
			return err
		}
		_, err = io.WriteString(os.Stdout, text)
		return err
	}
	c.job.Stdout, c.job.Stderr = os.Stdout, os.Stderr
	if c.mergeStreams {
		c.job.Stderr = os.Stdout
	}
	c.job.Signals = catchSignals()
	if c.job.Debug {
		defer saveTerminal()()
	}
	if c.job.CoverDir != "" {
		defer noteCoverage(c.job.CoverDir)()
	}
	return launcher.Run(context.Background(), c.job)
}

func catchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 16)
	for _, sig := range []os.Signal{
		syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGTSTP, syscall.SIGCONT,
	} {
		if sig != syscall.SIGHUP || !signal.Ignored(sig) { // nohup
			signal.Notify(signals, sig)
		}
	}
	// A write to a closed pipe then fails, rather than killing gompirun.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return signals
}
