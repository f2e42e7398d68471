// Package agent is the launcher's daemon on one host, like Hydra's proxy or
// PRRTE's prted. It owns that host's processes and files: it starts and reaps
// the ranks, serves their bootstrap and PMI connections, forwards their standard
// streams, and leaves nothing behind when the job ends or the launcher is lost.
//
// It decides nothing about the job: it reports events to the launcher and
// carries out its commands. It never touches the ranks' MPI messages.
package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/base/cores"
	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/internal/base/locality"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/launcher/internal/control"
)

const (
	// termGrace is the time between SIGTERM and SIGKILL.
	termGrace = 300 * time.Millisecond
	// lingerGrace is how long a rank's children, such as a tee, may go on
	// writing after a job that succeeded.
	lingerGrace = 500 * time.Millisecond
)

// agent is the state of Main. Its methods run on the goroutine of Main unless
// they say otherwise.
type agent struct {
	link       *control.Uplink
	placement  bootstrap.Job
	waitFlags  int // for wait4
	start      *control.Start
	streams    chan *control.Stream
	stdin      chan *control.Stream
	sigchld    chan os.Signal
	signals    signalState
	sessionDir string // the folder of this job's files, once one is needed
	coverDir   string // where the ranks write coverage data, if that is collected

	copies      map[string]string // of the launcher's executables, by their paths there
	replacement string            // see prepareReplacement
	address     string            // of the server
	server      *server
	running     map[int]int // rank by process id
	groups      []int       // the process groups of the first world's ranks
	terminating bool        // the agent has begun to kill the ranks

	forwarders sync.WaitGroup
	opened     atomic.Int64 // output streams
	// allKilled is done when no process is left that could write output.
	allKilled     context.Context
	markAllKilled func()
}

// init keeps an agent on the process's first thread, which is the one that adopts orphans.
func init() {
	if len(os.Args) > 1 && os.Args[1] == control.AgentFlag {
		runtime.LockOSThread()
	}
}

// Main serves a launcher on standard input and output. If sessionDir is not empty, the
// agent keeps its files there and removes it at the end. With login it starts the agents
// below it in the tree.
func Main(sessionDir string, login control.LoginFunc) error {
	// A rank's parent-death signal and its affinity both come from the thread
	// that starts it.
	runtime.LockOSThread()
	becomeSubreaper("gompi-agent")
	a := &agent{
		streams:    make(chan *control.Stream, 1),
		stdin:      make(chan *control.Stream, 1),
		copies:     map[string]string{},
		sigchld:    make(chan os.Signal, 1),
		sessionDir: sessionDir,
		running:    map[int]int{},
	}
	a.allKilled, a.markAllKilled = context.WithCancel(context.Background())
	defer a.removeFiles()
	signal.Notify(a.sigchld, syscall.SIGCHLD)
	a.signals.listen()

	if _, err := io.WriteString(os.Stdout, control.Greeting+control.Version+"\n"); err != nil {
		return err
	}
	// Non-blocking, so that closing the link interrupts a read or a write.
	err := errors.Join(syscall.SetNonblock(0, true), syscall.SetNonblock(1, true))
	if err != nil {
		return err
	}
	if !canRelay {
		login = nil
	}
	if a.link, err = control.NewUplink(control.Duplex{In: os.NewFile(0, "launcher"), Out: os.NewFile(1, "launcher")}, login); err != nil {
		return err
	}
	if a.link.Setup.Relays {
		a.waitFlags = ownChildrenOnly // other threads run the logins, which must outlive the ranks
	}
	hello := &control.Hello{Allowance: cores.Current(), Topology: *locality.CurrentTopology(), MemoryLimit: limits.Memory(), Machine: locality.Machine()}
	if hello.Addresses, err = a.link.Listen(); err != nil {
		hello.NoPort = limits.Explain(err).Error()
	}
	a.link.Post(&control.Message{Kind: control.KindHello, Hello: hello})
	go a.accept()

	a.finish(a.serve())
	a.link.Wait()
	return nil
}

func (a *agent) accept() {
	defer close(a.streams)
	defer close(a.stdin)
	for {
		s, err := a.link.Accept()
		if err != nil {
			return
		}
		if s.Kind == control.Stdin {
			a.stdin <- s
		} else {
			a.streams <- s
		}
	}
}

// serve runs the agent's event loop, and reports whether the job succeeded.
func (a *agent) serve() bool {
	for messages := a.link.Orders; messages != nil || len(a.running) > 0; {
		select {
		case <-a.sigchld:
			a.reap()
		case sig := <-a.signals.received:
			a.takeSignal(sig.(syscall.Signal), fromKernel)
		case sig := <-a.signals.notices:
			a.takeSignal(sig, fromSupervisor)
		case e := <-a.signals.settled:
			a.deliverSignal(e)
		case <-a.signals.orphaned:
			a.fail(&startError{128 + int(syscall.SIGKILL), errors.New("the agent's task was killed")})
			return false
		case <-a.signals.graceOver:
			a.fail(a.signals.interrupted())
			return false
		case m, ok := <-messages:
			if !ok && a.signals.inTask && len(a.running) > 0 {
				a.awaitInterrupt(echoTime) // Slurm ends gompirun together with the batch script
			}
			if !ok && a.signals.interrupt != 0 {
				messages = nil // the ranks still get their time
				continue
			}
			if !ok || m.Kind == control.KindTerminate {
				return false
			}
			if m.Kind == control.KindFinish {
				return true
			}
			if err := a.handle(m); err != nil {
				a.fail(err)
				return false
			}
		}
	}
	return false
}

func (a *agent) handle(m *control.Message) error {
	switch {
	case m.Kind == control.KindPlacement && m.Start != nil:
		a.placement = m.Start.Job
	case m.Kind == control.KindStart && m.Start != nil && a.start == nil:
		a.start = m.Start
		a.start.Job.Node, a.start.Job.Hosts, a.start.Job.OnMachine = a.placement.Node, a.placement.Hosts, a.placement.OnMachine
		return a.startFirst()
	case m.Kind == control.KindSpawn && m.Start != nil && a.server != nil:
		a.startLater(m.Start)
	case m.Kind == control.KindDeliver && m.Payload != nil && a.server != nil:
		return a.server.deliver(m)
	case m.Kind == control.KindSignal && m.Rank == control.AllRanks:
		a.takeSignal(unix.SignalNum(m.Text), fromLauncher)
	case m.Kind == control.KindSignal:
		a.signalRanks(m.Rank, unix.SignalNum(m.Text))
	case m.Kind == control.KindSuspend:
		a.signalRanks(control.AllRanks, syscall.SIGSTOP)
	}
	return nil
}

// startError is a failure with an exit code of its own.
type startError struct {
	code int
	error
}

func (e *startError) Unwrap() error { return e.error }

func (a *agent) fail(err error) {
	m := &control.Message{Kind: control.KindFailed, Text: limits.Explain(err).Error(), Count: 1}
	if e, ok := errors.AsType[*startError](err); ok {
		m.Count = e.code
	}
	a.link.Post(m)
}

// finish kills every process, forwards the remaining output, and waits for the
// launcher to close the link. Exiting sooner could cut that output short.
func (a *agent) finish(succeeded bool) {
	drained := make(chan struct{})
	go func() {
		a.forwarders.Wait()
		close(drained)
	}()
	disconnected := make(chan struct{})
	go func() {
		for range a.link.Orders {
		}
		close(disconnected)
	}()
	if succeeded && len(a.running) == 0 {
		select {
		case <-drained:
		case <-disconnected:
		case <-time.After(lingerGrace):
		}
	}
	if succeeded {
		a.awaitDetaching()
	}
	a.killAll()
	a.markAllKilled()
	if err := a.sendCoverage(); err != nil {
		a.fail(fmt.Errorf("cannot send the coverage data: %w", err))
	}
	a.removeFiles()
	select {
	case <-drained:
		a.link.Post(&control.Message{Kind: control.KindDone, Count: int(a.opened.Load())})
		<-disconnected
	case <-disconnected:
	}
}

// makeSessionDir returns the job's private folder, which it creates on first
// use.
func (a *agent) makeSessionDir() (dir string, err error) {
	if a.sessionDir == "" {
		a.sessionDir, err = os.MkdirTemp("", "gompi-")
	}
	return a.sessionDir, err
}

func (a *agent) removeFiles() {
	if a.sessionDir != "" {
		os.RemoveAll(a.sessionDir)
		a.sessionDir = ""
	}
}
