package agent

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/launcher/internal/control"
)

// One signal from a scheduler may reach the agent in three ways, and the ranks are to
// get it once. Slurm signals a step's task, which is the agent's supervisor. Depending on
// its configuration it also signals every descendant of the task, so an agent that gets
// the signal too knows that the ranks have it. And it may signal gompirun, which passes it on.
type signalSource uint8

const (
	fromLauncher signalSource = 1 << iota
	fromSupervisor
	fromKernel
)

const (
	// noticesVariable is set for an agent whose descriptor 3 tells of its supervisor's signals.
	noticesVariable = "GOMPI_AGENT_NOTICES"
	// settleTime is how long Slurm may take to signal all processes of a step on a node.
	settleTime = 100 * time.Millisecond
	// echoTime is how long a signal may take to come by way of the launcher too.
	echoTime = time.Second
)

// taskSignals are those that a scheduler may send a task and that the ranks are to get.
var taskSignals = []os.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT,
	syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGXCPU}

// EndsJob reports whether a signal asks the job to end, rather than only being passed on to the ranks.
func EndsJob(sig syscall.Signal) bool {
	return sig == syscall.SIGTERM || sig == syscall.SIGINT || sig == syscall.SIGHUP || sig == syscall.SIGQUIT
}

// signalState is what the agent knows of the signals that are meant for all its ranks.
type signalState struct {
	inTask   bool                // the agent is the child of a scheduler's task
	received chan os.Signal      // its own signals
	notices  chan syscall.Signal // its supervisor's
	orphaned chan struct{}       // closed when the scheduler has killed the supervisor
	settled  chan *signalEvent   // events that are settleTime old
	latest   map[syscall.Signal]*signalEvent

	// interrupt is the first signal from this host that ends the job, and graceOver
	// fires when the ranks have had their time to handle it.
	interrupt syscall.Signal
	graceOver <-chan time.Time
	awaited   bool // SIGTERM has come, or a rank has died of it and the agent has waited for its own
}

// signalEvent is one signal, by however many ways it came.
type signalEvent struct {
	sig     syscall.Signal
	at      time.Time
	sources signalSource
}

// listen catches the agent's signals.
func (s *signalState) listen() {
	s.received, s.notices, s.settled = make(chan os.Signal, 16), make(chan syscall.Signal, 16), make(chan *signalEvent, 16)
	s.latest = map[syscall.Signal]*signalEvent{}
	// Signals are caught rather than ignored, because the ranks would inherit SIG_IGN.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGUSR1, syscall.SIGUSR2)
	signal.Notify(s.received, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	if s.inTask = os.Getenv(noticesVariable) != ""; !s.inTask {
		return
	}
	os.Unsetenv(noticesVariable)
	s.orphaned = make(chan struct{})
	signal.Notify(s.received, taskSignals...)
	syscall.CloseOnExec(3)
	go func() {
		defer close(s.orphaned)
		notices := os.NewFile(3, "supervisor")
		for number := make([]byte, 1); ; s.notices <- syscall.Signal(number[0]) {
			if _, err := notices.Read(number); err != nil {
				return
			}
		}
	}()
}

// takeSignal handles the arrival of a signal that is meant for all ranks.
func (a *agent) takeSignal(sig syscall.Signal, source signalSource) {
	s := &a.signals
	if EndsJob(sig) && source != fromLauncher && s.interrupt == 0 {
		a.beginGrace(sig)
	}
	s.awaited = s.awaited || sig == syscall.SIGTERM
	// A signal that ends the job is passed on only once, since a second means "at once" to many programs.
	if e := s.latest[sig]; e != nil && (EndsJob(sig) || e.sources&source == 0 && time.Since(e.at) < echoTime) {
		e.sources |= source
		return
	}
	e := &signalEvent{sig: sig, at: time.Now(), sources: source}
	s.latest[sig] = e
	if s.inTask && sig != syscall.SIGCONT {
		time.AfterFunc(settleTime, func() { s.settled <- e })
		return
	}
	a.deliverSignal(e)
}

// deliverSignal signals the ranks, unless the scheduler has done so.
func (a *agent) deliverSignal(e *signalEvent) {
	if everyProcess := fromSupervisor | fromKernel; e.sources&everyProcess != everyProcess {
		a.signalRanks(control.AllRanks, e.sig)
	}
}

// beginGrace starts the time that the ranks have to handle a signal that ends the job.
func (a *agent) beginGrace(sig syscall.Signal) {
	var grace time.Duration
	if a.start != nil {
		grace = a.start.KillAfter
		a.link.Post(&control.Message{Kind: control.KindInterrupted, Text: unix.SignalName(sig)})
	}
	a.signals.interrupt, a.signals.graceOver = sig, time.After(grace)
}

// interrupted is the agent's failure once that time is over.
func (s *signalState) interrupted() error {
	return &startError{128 + int(s.interrupt), fmt.Errorf("the agent received %s", unix.SignalName(s.interrupt))}
}

// awaitInterrupt gives a signal that may be on its way to the agent time to arrive. It is
// for events that would end the job at once, but that a scheduler's signal may have caused.
func (a *agent) awaitInterrupt(limit time.Duration) {
	for timeout := time.After(limit); a.signals.interrupt == 0; {
		select {
		case sig := <-a.signals.received:
			a.takeSignal(sig.(syscall.Signal), fromKernel)
		case sig := <-a.signals.notices:
			a.takeSignal(sig, fromSupervisor)
		case <-timeout:
			return
		}
	}
}
