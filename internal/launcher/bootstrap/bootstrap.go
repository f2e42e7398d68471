// Package bootstrap defines a rank's interface to its process manager, in the
// manner of PMI. It tells a rank who it is, and lets the ranks exchange
// addresses before any lane exists: put, fence, get.
//
// The package owns the Client interface, the messages between a rank and its
// agent, and the parts that several clients share. Each way to join a job is a
// subpackage, and package join chooses among them. None of them may import the
// launcher, the lanes or the message engine.
package bootstrap

import "sync"

// Job is what a rank knows about its job. It does not change after joining.
type Job struct {
	// ID names the job. It is not secret.
	ID string
	// Secret is shared by the job's ranks and nobody else.
	Secret [32]byte
	// Launcher is the same for the jobs of one gompirun: the one that the user has started, and those
	// that were spawned. It is empty if the launcher cannot spawn.
	Launcher string
	// First is the launcher's number for rank 0. It numbers the processes of all its jobs in the
	// order of their starts, so First is 0 unless the job was spawned.
	First int
	// FirstShown is the number by which output and reports call rank 0.
	FirstShown int
	// Replaces is set in a job of one rank that takes the place of a dead one, and is shown as that.
	Replaces bool
	// Slots is how many ranks the launcher's hosts take, or 0 if it does not say.
	Slots int
	// Rank and Size place this process in the world.
	Rank, Size int
	// App is the index of this rank's program in "a : b".
	App int
	// Node gives each rank's node, numbered from 0 in order of first rank.
	// Ranks on different nodes share no memory, even on one machine.
	Node []int
	// Hosts gives each node's host name.
	Hosts []string
	// OnMachine numbers each node among the launcher's nodes on the same machine. See PlaceOnMachine.
	OnMachine []int
	// OneMachine is true when all nodes are this machine, so that loopback
	// reaches every rank.
	OneMachine bool
	// Oversubscribed is true when this machine runs more of the job's ranks than it
	// has cores for them.
	Oversubscribed bool `msgpack:"Crowded"`
	// MachineRanks counts the job's ranks on this machine, which several hosts may
	// share. It is 0 if the launcher does not say. RanksBefore counts those of them
	// on the hosts before this one.
	MachineRanks, RanksBefore int
	// Reducers is the number of in-network aggregators. They are the peers
	// Size..Size+Reducers-1: they take part in Fence and have entries in Node,
	// but belong to no communicator.
	Reducers int
	// Check, Trace and Profile ask the ranks to look for mistakes, and to report
	// their timelines and their times.
	Check, Trace, Profile bool
	// CPUProfile and MemProfile ask them to report what Go's profilers record.
	CPUProfile, MemProfile bool
	// KeepGoing is true if the job outlives ranks that die.
	KeepGoing bool
	// Debug is true if a rank runs under a debugger, and so may be silent for any length of time.
	Debug bool
	// StdoutIsTerminal and StderrIsTerminal are true if the launcher shows that
	// stream of the ranks on a terminal.
	StdoutIsTerminal, StderrIsTerminal bool
	// InProcess is where lanes find each other when all ranks live in this one
	// process. It is nil in a job of processes.
	InProcess *sync.Map `msgpack:"-"`
	// Standalone is true for a worker of package ucx. Its process is no rank, so its parent is no launcher.
	Standalone bool `msgpack:"-"`
}

// Process returns the launcher's number for a rank of this job. No other process ever has it.
func (j *Job) Process(rank int) int { return j.First + rank }

// ShownAs returns the number by which output and reports call a rank of this job.
func (j *Job) ShownAs(rank int) int { return j.FirstShown + rank }

// PlaceOnMachine tells this rank's node from others on the same machine. Processes of different
// jobs share memory if they have the same machine and place.
func (j *Job) PlaceOnMachine() int {
	switch node := j.Node[j.Rank]; {
	case node < len(j.OnMachine):
		return j.OnMachine[node]
	case j.OneMachine:
		return node
	}
	return 0
}

// Peers is the number of processes that join the job: ranks and reducers.
func (j *Job) Peers() int { return j.Size + j.Reducers }

// Client is a rank's link to whatever started it. Its methods are safe for
// concurrent use.
type Client interface {
	// Job describes the job. The caller must not change it.
	Job() *Job
	// Put publishes value under this rank and key from the next Fence on.
	Put(key string, value []byte) error
	// Fence returns once every peer has called it.
	Fence() error
	// Get returns what rank put under key before the last Fence, until Finalize. It never
	// waits for another process, so the worker's lock may be held, and a Fence under way.
	Get(rank int, key string) ([]byte, error)
	// Listen routes the launcher's failure notices and queries to l. Under a
	// launcher that sends none, l is never called.
	Listen(l Listener)
	// Report sends the launcher diagnostic data, such as a trace, without a query.
	Report(topic string, body []byte) error
	// Abort ends the whole job with the exit code, naming this rank and the
	// cause. In a job of processes it does not return.
	Abort(code int, cause string)
	// Finalize tells the launcher that this rank may now exit, and closes the
	// link. It does not wait for other ranks.
	Finalize() error
}

// Listener receives the launcher's failure notices and queries in a rank.
type Listener interface {
	// PeerFailed reports that a peer died and the job goes on without it. The
	// cause is a sentence that names the peer.
	PeerFailed(rank int, cause string)
	// Answer replies to a query about this rank's state.
	Answer(topic string, query []byte) ([]byte, error)
}

// FailureCode turns the code of an Abort into an exit code that is not 0.
func FailureCode(code int) int {
	return max(code&0xff, 1)
}
