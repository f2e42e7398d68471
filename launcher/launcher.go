// Package launcher starts a parallel job on one or many hosts and supervises it
// until it ends. It is the library behind gompirun.
//
// The launcher runs one agent on each host, and the agent runs that host's
// ranks. An agent is a copy of the calling executable, so a program that calls
// [Run] must call [Init] first thing in main, or in TestMain.
//
// The package owns placement, start-up, the forwarding of input, output and
// signals, and the decision that a rank or the job has failed. It never touches
// the ranks' MPI messages, and does not import the message engine or the lanes.
package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/launcher/internal/agent"
	"github.com/gompi/gompi/launcher/internal/control"
)

// Program is one executable of a job.
type Program struct {
	// Args is the command line. Args[0] may also be the folder of a Go main
	// package or a .go file, which is then built once.
	Args []string
	// Ranks is the number of copies. Zero means one for each free slot.
	Ranks int
	// Env holds NAME=value entries. They are added to the caller's environment
	// on this host, and elsewhere to that of the remote login and the caller's
	// GOMPI_ settings.
	Env []string
	// Dir is the working directory. The default is the caller's, on every host
	// that has it.
	Dir string
	// Hosts, in the form of Job.Hosts, replaces the job's hosts for this program.
	Hosts string
	// Hostfile replaces the job's hostfile for this program.
	Hostfile string
}

// Job describes a job. Only Programs is required.
type Job struct {
	// Programs take consecutive ranks of one world.
	Programs []Program
	// BuildFlags, such as "-race" and "-tags=fast", go to go build for each
	// program that is Go source. It is an error if none is.
	BuildFlags []string
	// CoverDir, unless empty, is a folder that gets the coverage data of the
	// programs that were built with -cover, from every host.
	CoverDir string

	// Hosts is a list such as "a:2,user@b". With a Hostfile or in a Slurm
	// allocation it chooses among their hosts. Without it and a Hostfile, the job
	// has the hosts that Slurm, PBS, LSF or Grid Engine has granted, or else this
	// host, which has a slot for each core.
	Hosts string
	// Hostfile is the path of a hostfile in Open MPI's or Hydra's form.
	Hostfile string
	// MapBy, RankBy, BindTo and CPUSet take the values of gompirun's flags of those names, such as
	// "ppr:2:package:PE=4", "node", "core" and "0-3". By default ranks fill each host's slots, unbound.
	MapBy, RankBy, BindTo, CPUSet string
	// Rankfile is the path of a file that gives each rank's host and cores.
	Rankfile string
	// DisplayMap prints to Stdout where the ranks run, and ReportBindings to Stderr what they are
	// bound to, before they start.
	DisplayMap, ReportBindings bool
	// PerNode, unless zero, replaces each host's slots. More ranks than that are
	// an error, unless WrapHosts starts again at the first host.
	PerNode   int
	WrapHosts bool
	// VirtualNodes splits the ranks of a job on one host into that many nodes,
	// which share no memory.
	VirtualNodes int
	// BindCores is short for a BindTo of "core".
	BindCores bool
	// Reducers lists hosts that each run one in-network aggregator. Only
	// gompirun contains the aggregator, so in another program the job fails.
	Reducers string

	// SSH is the command, with its options, that reaches other hosts. The
	// default is ssh, or inside an allocation the scheduler's own command.
	SSH []string
	// Fork starts the agents of all hosts on this one, whatever their names.
	Fork bool
	// ConnectTimeout is how long to keep trying to reach a host. The default
	// is 25 seconds.
	ConnectTimeout time.Duration
	// Preload copies the executables to other hosts. Those that the launcher
	// built are always copied.
	Preload bool
	// ReplaceMPI makes programs that were built for MPICH run on gompi. The libraries for that are
	// in ../lib from the calling executable, as "make install" leaves them, and are copied to other hosts.
	ReplaceMPI bool

	// Stdin, unless nil, is the input of rank StdinRank. Run may leave a Read
	// of it pending.
	Stdin     io.Reader
	StdinRank int
	// Stdout and Stderr receive the ranks' output; nil discards it. Stderr also gets
	// the launcher's own messages. If the job timed out or was cancelled, Run does
	// not wait for a Write that is blocked.
	Stdout, Stderr io.Writer
	// Prefix, unless nil, returns what goes before a line of a rank's "stdout"
	// or "stderr". It is called from many goroutines.
	Prefix func(rank int, stream string) string
	// OutputDir, unless empty, also gets each rank's output, in rank.N/stdout
	// and rank.N/stderr.
	OutputDir string

	// KeepGoing lets the job outlive ranks that die and hosts that are lost. It
	// then succeeds if any rank does. Abort still ends it, and so does an exit
	// code other than 0 after Finalize.
	KeepGoing bool
	// SpareHosts, in the form of Hosts, get the replacements of ranks whose host is lost. Their
	// agents start with the job. It needs KeepGoing.
	SpareHosts string
	// MaxRespawns bounds the replacements that the job starts in all. Zero means no limit, and a
	// negative number that none is started.
	MaxRespawns int
	// KeepDetached lets those descendants of the ranks outlive the job that have started a session
	// of their own, as daemons do.
	KeepDetached bool
	// AbortOnDeadlock ends a job whose ranks all wait for each other. Either way
	// Stderr gets a report.
	AbortOnDeadlock bool
	// StallAfter is how long ranks may be blocked or polling, with no data moving, until Stderr gets
	// a report of a suspected stall. That never ends the job. A negative time means never, and the
	// default is GOMPI_STALL_AFTER, or else 60 seconds.
	StallAfter time.Duration
	// Check makes the ranks look for mistakes in their calls. Each goes to
	// Stderr, and fails the job when it ends.
	Check bool
	// Trace, unless empty, is a file to write the job's timeline to, in Chrome's
	// trace event format.
	Trace string
	// Profile prints to Stderr, at the end, where the ranks' time went.
	Profile bool
	// ProfileFile, unless empty, is a file to write that profile to, in JSON and in full.
	ProfileFile string
	// CPUProfile and MemProfile, unless empty, are files that get the pprof profiles
	// of all Go ranks, merged, with the labels "rank" and "host".
	CPUProfile, MemProfile string
	// Debug runs rank DebugRank, which must be on this host, under delve, or under
	// gdb if it is not a Go program. The debugger has the calling process's standard
	// streams, so Stdin must be nil, and while it runs SIGINT is left to it. Timeout,
	// AbortOnDeadlock and StallAfter have no effect.
	Debug     bool
	DebugRank int

	// Timeout, unless zero, ends the job that long after its ranks start, with
	// a report of what they were doing.
	Timeout time.Duration
	// Signals are passed on to the ranks. SIGINT, SIGTERM, SIGHUP and SIGQUIT
	// also end the job after KillAfter (by default 1.5 seconds), or at once if
	// repeated. SIGTSTP stops the ranks and then the calling process.
	Signals   <-chan os.Signal
	KillAfter time.Duration
}

// Error is why a job failed.
type Error struct {
	// Code is the exit code for the job, from 1 to 255.
	Code int
	// Rank and Host are where the failure began. They are -1 and empty if it
	// did not begin at a rank, or at a host.
	Rank int
	Host string
	// Cause says what happened there.
	Cause string
}

// Error names the rank or host where the failure began, and its cause.
func (e *Error) Error() string {
	switch {
	case e == nil:
		return "<nil>"
	case e.Rank >= 0:
		return fmt.Sprintf("rank %d on %s %s", e.Rank, e.Host, e.Cause)
	case e.Host != "":
		return fmt.Sprintf("host %s: %s", e.Host, e.Cause)
	}
	return e.Cause
}

// Run runs the job until every rank has ended, one has failed, or ctx is done.
// When it returns, no process or file of the job is left on any host that it
// can still reach. If the job is invalid it says why; every later failure is
// an [*Error].
func Run(ctx context.Context, job Job) error {
	p, err := planWithSurvey(ctx, &job)
	if err != nil {
		return err
	}
	if job.DisplayMap && job.Stdout != nil {
		if _, err := io.WriteString(job.Stdout, p.String()); err != nil {
			return err
		}
	}
	r, err := newRun(&job, p)
	if err != nil {
		return err
	}
	return r.executeMonitored(ctx)
}

// Map describes where Run would place the job's ranks. It starts nothing, so where the other
// hosts' topologies matter it takes them to be like this one's, and says so.
func Map(job Job) (string, error) { return predict(&job) }

// Init returns at once in an ordinary process. In one that Run started as an
// agent, it does that work and exits.
func Init() {
	if len(os.Args) < 2 {
		return
	}
	var err error
	switch args := os.Args[2:]; {
	case os.Args[1] == control.AgentFlag && len(args) == 0:
		err = agent.Main("", nil)
	case os.Args[1] == control.AgentFlag && len(args) == 1: // remote; the argument is the session directory
		err = agent.Supervise(args[0])
	case os.Args[1] == control.AgentFlag: // started by Supervise
		err = agent.Main(args[0], loginForLauncher)
	case os.Args[1] == agent.StepFlag && len(args) == 1:
		err = agent.ServeStep(args[0])
	case os.Args[1] == agent.DialFlag && len(args) == 3:
		err = agent.ServeTask(args[0], args[1], args[2])
	case os.Args[1] == builderFlag && len(args) > 0:
		err = builderMain(args[0], args[1:])
	case os.Args[1] == bootstrap.ReducerFlag:
		err = errors.New("only gompirun can start reducers")
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
