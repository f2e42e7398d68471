// Package srun runs a Slurm job step with one task on each of some nodes. Each task
// has all of the job's processors, memory and GPUs on its node.
//
// It owns srun's options and environment, and sorts srun's output by task. It does
// not know what the tasks do.
package srun

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// exitLimit is how long srun has to exit, first by itself and then after SIGTERM.
	exitLimit = 2 * time.Second
	// outputDelay allows for a task's last lines, which may follow the news of its end.
	outputDelay = 200 * time.Millisecond
	// maxText bounds what is kept of the output of srun, and of each task.
	maxText = 8 << 10
)

var (
	taskLine   = regexp.MustCompile(`^(?:P\d+ )? *(\d+): ?(.*)`)
	taskFailed = regexp.MustCompile(`^srun: error: \S+: tasks? ([\d,-]+): (.*)`)
	// ownOption matches what srun says of Start's options in a healthy step.
	ownOption = regexp.MustCompile(`lacks support for cpu binding$|Ignoring --gpus-per-socket`)
)

// Options describes a step.
type Options struct {
	// Nodes are Slurm's names for the nodes. Whole says that they are all that the job, or
	// the component, has.
	Nodes []string
	Whole bool
	// Component is the nodes' component of a heterogeneous job, or -1.
	Component int
	// Script is what each task's shell runs.
	Script string
	// OnLine is called, on one goroutine, with each line that a task prints. It reports
	// whether the line was expected. The others are kept for Reason.
	OnLine func(task int, line string) bool
}

// Step is a running srun.
type Step struct {
	// Stdin goes to every task.
	Stdin *os.File

	cmd    *exec.Cmd
	exited chan struct{}
	tasks  []task

	mu   sync.Mutex
	text string // srun's own messages
}

type task struct {
	ended    chan struct{}
	markOver func()
	// These are guarded by Step.mu.
	text, status string
}

// Start runs srun.
func Start(o Options) (*Step, error) {
	n := strconv.Itoa(len(o.Nodes))
	// Whether the job outlives a task or a node is the launcher's decision, not Slurm's.
	args := []string{"--nodes=" + n, "--ntasks=" + n, "--overlap", "--whole", "--cpu-bind=none", "--mpi=none", "--export=ALL",
		"--kill-on-bad-exit=0", "--wait=0", "--no-kill", "--job-name=gompi-agent", "--input=all", "--label", "--quiet"}
	if countsGPUs(os.Getenv, o.Component) {
		// A step that names no GPUs inherits the job's request, and would get one task's. Slurm
		// does not count a step's GPUs by socket, and answers this with all that the job has on the node.
		args = append(args, "--gpus-per-socket=1")
	}
	if !o.Whole {
		args = append(args, "--nodelist="+strings.Join(o.Nodes, ","))
	}
	if o.Component >= 0 {
		args = append(args, "--het-group="+strconv.Itoa(o.Component))
	}
	s := &Step{cmd: exec.Command("srun", append(args, "sh", "-c", o.Script)...), exited: make(chan struct{}), tasks: make([]task, len(o.Nodes))}
	for i := range s.tasks {
		ended := make(chan struct{})
		s.tasks[i] = task{ended: ended, markOver: sync.OnceFunc(func() { close(ended) })}
	}
	theirIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirIn.Close()
	output, theirOut, err := os.Pipe()
	if err != nil {
		stdin.Close()
		return nil, err
	}
	defer theirOut.Close()
	s.Stdin, s.cmd.Stdin, s.cmd.Stdout, s.cmd.Stderr = stdin, theirIn, theirOut, theirOut
	s.cmd.Env = environment(os.Environ())
	// srun kills its step at SIGTERM or SIGHUP, so it must not get the signals of the caller's group.
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := s.cmd.Start(); err != nil {
		return nil, errors.Join(err, stdin.Close(), output.Close())
	}
	go s.watch(output, o.OnLine)
	return s, nil
}

// watch reads srun's output until srun has exited.
func (s *Step) watch(output *os.File, onLine func(int, string) bool) {
	reaped := make(chan struct{})
	go func() {
		_ = s.cmd.Wait()                                        // Reason reads ProcessState
		_ = output.SetReadDeadline(time.Now().Add(outputDelay)) // a plugin's child may hold the pipe
		close(reaped)
	}()
	for lines := bufio.NewReader(output); ; {
		line, _, err := lines.ReadLine()
		if err != nil {
			break
		}
		s.sort(string(line), onLine)
	}
	output.Close()
	<-reaped
	close(s.exited)
	for i := range s.tasks {
		s.tasks[i].markOver()
	}
}

// sort files one line of srun's output under the task that it concerns.
func (s *Step) sort(line string, onLine func(int, string) bool) {
	keep := func(text *string, line string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if len(*text) < maxText {
			*text += line + "\n"
		}
	}
	if m := taskLine.FindStringSubmatch(line); m != nil {
		if i, err := strconv.Atoi(m[1]); err == nil && i < len(s.tasks) && !onLine(i, m[2]) {
			keep(&s.tasks[i].text, m[2])
		}
		return
	}
	m := taskFailed.FindStringSubmatch(line)
	if m == nil {
		if !ownOption.MatchString(line) {
			keep(&s.text, line)
		}
		return
	}
	for span := range strings.SplitSeq(m[1], ",") {
		from, to, _ := strings.Cut(span, "-")
		first, err1 := strconv.Atoi(from)
		last, err2 := strconv.Atoi(cmp.Or(to, from))
		for i := first; err1 == nil && err2 == nil && i <= last && i < len(s.tasks); i++ {
			keep(&s.tasks[i].status, "srun reports for its task: "+m[2])
			time.AfterFunc(outputDelay, s.tasks[i].markOver)
		}
	}
}

// Ended returns a channel that is closed once a task has failed or srun has exited.
func (s *Step) Ended(task int) <-chan struct{} { return s.tasks[task].ended }

// Reason says why a task has ended: by its own words, or else by srun's. It is empty if
// there are none and srun still runs.
func (s *Step) Reason(task int) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := &s.tasks[task]
	reason := strings.TrimSpace(t.text)
	if reason == "" || !strings.Contains(t.status, "Exited with") { // a task that was killed has not said why
		reason = strings.TrimSpace(reason + "\n" + t.status)
	}
	reason = cmp.Or(reason, strings.TrimSpace(s.text))
	select {
	case <-s.exited:
		return cmp.Or(reason, fmt.Sprint("srun ended with ", s.cmd.ProcessState))
	default:
		return reason
	}
}

// End closes the tasks' input and returns once srun has exited. If the tasks are
// slow to end, it has srun kill them.
func (s *Step) End() {
	s.Stdin.Close()
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		select {
		case <-s.exited:
			return
		case <-time.After(exitLimit):
			_ = s.cmd.Process.Signal(sig) // it may just have exited
		}
	}
	<-s.exited
}
