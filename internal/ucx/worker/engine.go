package worker

import (
	"math/bits"
	"slices"
	"sync"

	"github.com/gompi/gompi/internal/base/freelist"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/tagmatch"
)

// Engine is the protocol state of one rank. Its methods need the worker's lock,
// unless they say otherwise.
type Engine struct {
	endpoints []*endpoint // by peer; nil until first used
	posted    tagmatch.Receives[operationID]
	probes    tagmatch.Receives[*operation]
	held      heldMessages
	backlog   []*endpoint // those with something that could not be sent yet
	tasks     []Task

	operations operationTable
	coldParts  freelist.List[*coldPart]
	rendezvous rendezvousTable
	budget     budget
	span       [1]lane.Span // of a pull, here so as not to be allocated
	// remoteOperations counts those of other layers that are under way.
	remoteOperations int
	failureState
	deviceState
	reportState

	lanes     []lane.Lane
	inUse     uint8 // a bit for each lane that some peer is known to use
	steps     uint8
	unflushed bool // a lane may be holding sends back to coalesce them
	// satisfied is set when a delivery gives a caller what it waits for.
	satisfied bool
	// Inflow counts the messages that have come since this rank last sent one. A Task
	// that communicates by other means keeps it up too. See pace.spin.
	Inflow int
	// lastSender is the peer whose message came last.
	lastSender int
	// polls rises whenever a caller makes progress, moves whenever that moves
	// something, and finished whenever an operation ends.
	polls, moves, finished uint64

	worker    *Worker
	job       *bootstrap.Job
	selector  Selector
	shared    lane.Shared
	externals externalTable
}

func (e *Engine) init(w *Worker, config *Config) {
	job := config.Job
	e.worker, e.job, e.lanes, e.selector = w, job, config.Lanes, config.Selector
	e.endpoints = make([]*endpoint, job.Peers())
	e.externals.jobID = sync.OnceValue(e.jobID)
	if s, ok := e.selector.(EngineSelector); ok {
		s.SetEngine(e)
	}
	e.budget = newBudget(config.UnexpectedLimit, job.Peers())
	e.coldParts.Limit, e.stagings.Limit = maxIdleOperations, maxIdleStagings
	for _, l := range e.lanes {
		if shared, ok := l.(lane.Shared); ok {
			e.shared = shared
			e.use(l)
		}
	}
}

// Rank returns this process's rank. It needs no lock.
func (e *Engine) Rank() int { return e.job.Rank }

// Shared returns the node's shared memory, or nil without the shm lane. It needs no lock.
func (e *Engine) Shared() lane.Shared { return e.shared }

// Task is work that needs polling, such as a collective.
type Task interface {
	// Advance does a bounded amount of work under the lock, without blocking.
	// While no task moves, the rank may go to sleep, and then only a message or
	// a Notify of the shared-memory lane wakes it. A task that waits for
	// anything else must report that it moved.
	Advance() (moved, done bool)
}

// Run has a task advanced at every step of progress, until it is done.
func (e *Engine) Run(t Task) { e.tasks = append(e.tasks, t) }

// Progress takes one step for a caller that is not going to wait, and reports
// whether anything moved. Tasks and hooks must not call it.
func (e *Engine) Progress() bool {
	e.polls++
	return e.step(allLanes)
}

const allLanes = 0xff

// use has a lane polled at every step from now on.
func (e *Engine) use(l lane.Lane) { e.inUse |= 1 << slices.Index(e.lanes, l) }

// dueLanes returns the lanes for the next step of a wait. One that no known peer
// uses can only bring a first message, and is polled at every 16th step. Only at
// every 256th are the later lanes polled even if an earlier one has ended the wait.
func (e *Engine) dueLanes() uint8 {
	e.steps++
	if e.steps%16 == 0 {
		return allLanes >> min(e.steps, 1)
	}
	return e.inUse
}

// step is the one place where lanes are polled and tasks advanced.
func (e *Engine) step(lanes uint8) (moved bool) {
	for due := lanes; due != 0; due &= due - 1 {
		i := bits.TrailingZeros8(due)
		if i >= len(e.lanes) {
			break
		}
		e.satisfied = false
		if e.lanes[i].Poll() {
			moved = true
			if e.satisfied && lanes != allLanes {
				break // polling a socket would delay the caller by a system call
			}
		}
	}
	if len(e.broken) > 0 {
		e.failBroken()
	}
	if len(e.backlog) > 0 && e.pushBacklog() {
		moved = true
	}
	for i := 0; i < len(e.tasks); i++ {
		t := e.tasks[i]
		advanced, done := t.Advance()
		if done {
			e.removeTask(t, i)
			i--
		}
		moved = moved || advanced || done
	}
	e.Flush()
	if moved {
		e.moves++
	}
	return moved
}

// removeTask removes a task that was at index i before it ran. If it released the
// lock, another goroutine may have moved it since.
func (e *Engine) removeTask(t Task, i int) {
	last := len(e.tasks) - 1
	if last > 0 && (i > last || e.tasks[i] != t) {
		i = slices.Index(e.tasks, t)
	}
	e.tasks[min(i, last)] = e.tasks[last]
	e.tasks[last], e.tasks = nil, e.tasks[:last]
}

// Flush sends what the lanes hold back to coalesce.
func (e *Engine) Flush() {
	if e.unflushed {
		e.flush()
	}
}

func (e *Engine) flush() {
	e.unflushed = false
	for _, l := range e.lanes {
		l.Flush()
	}
}
