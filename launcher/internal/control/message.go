package control

import (
	"time"

	"github.com/gompi/gompi/internal/base/cores"
	"github.com/gompi/gompi/internal/base/locality"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
)

// Kind says what a Message means, and which of its fields are in use.
type Kind uint8

// From the launcher to an agent.
const (
	KindStart     Kind = iota + 1 // Start
	KindDeliver                   // pass Payload to Ranks or, without those, to Rank, which may be AllRanks; a table is for the world whose first is Count
	KindSignal                    // send the signal named Text to Rank, which may be AllRanks
	KindSuspend                   // stop the ranks and expect no heartbeat until the next message
	KindTerminate                 // end the ranks now, and then as for KindFinish
	KindFinish                    // the ranks have ended: clean up and reply with KindDone
	KindPlacement                 // Start.Job has only Node, Hosts and OnMachine, which the KindStart that follows lacks
	KindSpawn                     // Start, of a later world. It has only Job, Apps, FirstApp, Ranks and Stdin.
)

// From an agent to the launcher.
const (
	KindHello        Kind = iota + 32 // Hello
	KindStarted                       // Pids, of Ranks or else in the order of Start.Ranks
	KindJoined                        // Rank has connected
	KindForward                       // Rank has sent Payload
	KindDisconnected                  // Rank's connection closed without Finalize or Abort
	KindExited                        // Rank's process has ended with Exit
	KindFailed                        // the agent cannot go on: Text, and the exit code in Count
	KindDone                          // nothing is left on the host; Count output streams were opened
	KindWarning                       // Text, for the user
	KindCoverage                      // File, of the ranks' coverage data
	KindInterrupted                   // the agent has got the signal named Text, and fails after Start.KillAfter
	KindLoginEnded                    // LoginEnd, of the child whose id is Count
)

// These never leave this package.
const (
	kindHeartbeat    Kind = iota + 64 // both ways: Seq is the agent's latest order; Redialable
	kindLauncherGone                  // from a parent to its child
)

// AllRanks is the Rank of a message for all of an agent's ranks.
const AllRanks = -1

// Message is one frame on the control stream. Fields are encoded by name, so a
// field that is renamed needs a tag with its old name, or a new Version.
type Message struct {
	Kind    Kind
	Rank    int
	Count   int
	Text    string
	Pids    []int
	Payload *bootstrap.Message `msgpack:"Note"`
	Hello   *Hello
	Start   *Start
	Exit    *Exit
	File    *File

	Ranks      []int
	LoginEnd   *LoginEnd
	Redialable bool
	// Seq numbers the launcher's orders. To lists in ascending order the ids of the agents that one
	// is for, or is nil for all.
	Seq uint64
	To  []int
}

// File is a small file's name, without a folder, and its contents.
type File struct {
	Name string
	Data []byte
}

// Hello describes an agent's host.
type Hello struct {
	// Allowance and Topology describe the CPUs that the agent may use, and so its ranks.
	Allowance cores.Allowance
	Topology  locality.Topology
	// MemoryLimit describes what limits the memory of the agent, and so of its ranks.
	MemoryLimit string
	// Machine is its locality.Machine. An agent that cannot spawn gives none.
	Machine string
	// Addresses are those of the agent's port. NoPort says why it has none.
	Addresses []string
	NoPort    string
}

// Start tells an agent what to run.
type Start struct {
	// Job has every field but Rank and App.
	Job   bootstrap.Job
	Apps  []App
	Ranks []Rank
	// FirstApp is the number that the ranks are told for Apps[0].
	FirstApp int
	// KeepDetached spares the processes that have left the agent's session.
	KeepDetached bool
	// Stdin is the rank that reads the input stream, or -1.
	Stdin int
	// KillAfter is how long the ranks have to handle a signal that ends the job.
	KillAfter time.Duration
	// Cover asks for the ranks' coverage data.
	Cover bool
	// Debug is nil unless one of the Ranks is to run under a debugger.
	Debug *Debug
	// Replacement is nil unless the ranks are to load gompi in place of MPICH.
	Replacement *Replacement
}

// Replacement describes the libraries that stand in for MPICH's.
type Replacement struct {
	// Dir is their lib folder on the launcher's host, and Architecture that host's GOARCH.
	Dir, Architecture string
	// Sizes are those of the files, if the launcher sends them. Their streams follow the Apps'.
	Sizes []int64
}

// Debug describes a rank that runs under a debugger. Its agent is the launcher's child, and has
// inherited the launcher's standard streams as descriptors 3 to 5.
type Debug struct {
	Rank int
	// Group is the launcher's process group. The debugger joins it, so that the terminal lets it
	// read and sends it Ctrl-C.
	Group int
}

// App is one program of the job.
type App struct {
	Args []string
	// Env is added to the agent's own environment.
	Env []string
	// Dir is where the program runs. If it is empty that is LaunchDir, or the
	// agent's own folder on a host that has no LaunchDir.
	Dir, LaunchDir string
	// Path is the executable, if it is not to be looked up by Args[0].
	Path string
	// PreloadSize is the size of the executable if the launcher sends it in a
	// stream, and otherwise 0.
	PreloadSize int64 `msgpack:"Shipped"`
	// Self means the agent's own executable.
	Self bool
}

// Rank is one process to start.
type Rank struct {
	// Rank is the launcher's number for it.
	Rank, App int
	// CPUs is what it is bound to, or nil.
	CPUs locality.CPUSet
	// Procs is the default for GOMAXPROCS.
	Procs int
}

// Exit is how a process ended.
type Exit struct {
	// Code is the exit status, or 128 plus the signal's number.
	Code int
	// Signal describes the signal that ended it, if one did.
	Signal string
	// NotStarted says why there never was a process, in a later world.
	NotStarted string
	// Terminating is true if the agent had begun to end the job.
	Terminating bool `msgpack:"Provoked"`
}
