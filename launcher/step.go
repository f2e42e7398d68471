package launcher

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gompi/gompi/internal/base/locality"
	"github.com/gompi/gompi/launcher/internal/agent"
	"github.com/gompi/gompi/launcher/internal/agentport"
	"github.com/gompi/gompi/launcher/internal/srun"
)

// stepScript is remoteScript for the tasks of a Slurm step, which all read the same
// input. A task on another platform skips the agent's bytes. The shell makes way for
// the agent, since Slurm may signal only the task's own process.
const stepScript = `exec 2>&1; trap "" USR1 USR2 ALRM XCPU; echo ` + platformGreeting + `$SLURMD_NODENAME $(uname -sm); ` +
	`read size room ` + agent.TicketVariable + ` native || exit 0; export ` + agent.TicketVariable + `; ` +
	`if [ "$(uname -sm)" != "$native" ]; then head -c "$size" >/dev/null; exec gompirun ` + agent.StepFlag + ` ""; fi; ` +
	storeAgent + ` && exec "$a" ` + agent.StepFlag + ` "$d"`

// gpuVariables narrow the GPUs that a process sees.
var gpuVariables = []string{"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK"}

// step starts the agents of many hosts with one srun. The tasks share srun's streams,
// so each opens a port and prints where. The launcher dials it: a login node's firewall
// may admit only srun's own ports.
type step struct {
	*srun.Step
	limit  time.Duration // how long a stage of the start may take
	ticket agentport.Ticket
	tasks  []stepTask
	taskOf map[string]int // by host name
}

// stepTask holds the two lines that a task prints, each until it is taken.
type stepTask struct {
	greeting, addresses chan string
	platform            string
}

// startSteps starts one step, or in a heterogeneous job one for each component, and
// copies the agent to the nodes.
func (r *run) startSteps(ctx context.Context, on []*host) error {
	components := map[int][]*host{}
	for _, h := range on {
		component, err := r.plan.allocation.Component(h.Host)
		if err != nil {
			return jobError(codeUsage, "%v", err)
		}
		components[component] = append(components[component], h)
	}
	order := slices.Sorted(maps.Keys(components))
	steps := make([]*step, len(order))
	for i, component := range order {
		var err error
		if steps[i], err = r.newStep(component, components[component]); err != nil {
			return err
		}
		r.useStarter(steps[i], components[component])
	}
	for i, component := range order {
		var preloaded int64
		for _, h := range components[component] {
			preloaded = max(preloaded, r.preloadedSize(h))
		}
		if err := steps[i].copyAgent(ctx, components[component], preloaded); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) newStep(component int, on []*host) (s *step, err error) {
	s = &step{limit: cmp.Or(r.job.ConnectTimeout, defaultConnectTimeout), taskOf: map[string]int{}}
	rand.Read(s.ticket.Secret[:])
	if s.ticket.Ports, err = r.portRange(); err != nil {
		return nil, err
	}
	s.ticket.Env = srun.Withheld(os.Environ(), component)
	if r.plan.stepOnlyHere {
		// The ranks get what children of this process would, which a job script may have narrowed.
		s.ticket.Loopback, s.ticket.CPUs = true, locality.KnownAffinity()
		for _, name := range gpuVariables {
			if value, ok := os.LookupEnv(name); ok {
				s.ticket.Env = append(s.ticket.Env, name+"="+value)
			}
		}
	}
	o := srun.Options{Component: component, Script: stepScript, OnLine: s.takeLine}
	for _, h := range on {
		o.Nodes = append(o.Nodes, h.Name)
		s.tasks = append(s.tasks, stepTask{greeting: make(chan string, 1), addresses: make(chan string, 1)})
	}
	o.Whole = r.plan.allocation.IsWhole(component, o.Nodes)
	if s.Step, err = srun.Start(o); err != nil {
		return nil, jobError(1, "cannot start the agents: %v", err)
	}
	return s, nil
}

func (s *step) takeLine(task int, line string) bool {
	to := s.tasks[task].greeting
	rest, ok := strings.CutPrefix(line, platformGreeting)
	if !ok {
		to = s.tasks[task].addresses
		rest, ok = strings.CutPrefix(line, agent.PortGreeting)
	}
	if !ok {
		return false
	}
	select {
	case to <- rest:
		return true
	default:
		return false
	}
}

// await returns a line of a task, or why it has not come.
func (s *step) await(ctx context.Context, task int, line <-chan string) (string, error) {
	select {
	case text := <-line:
		return text, nil
	case <-s.Ended(task):
		return "", errors.New(s.Reason(task))
	case <-time.After(s.limit):
		return "", fmt.Errorf("%s, after %v", cmp.Or(s.Reason(task), "no word from srun's task"), s.limit)
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

// copyAgent learns which task runs where, and sends them all this executable.
func (s *step) copyAgent(ctx context.Context, on []*host, preloaded int64) error {
	native := ""
	for i := range s.tasks {
		greeting, err := s.await(ctx, i, s.tasks[i].greeting)
		if err != nil {
			return s.startError(on, err)
		}
		node, uname, _ := strings.Cut(greeting, " ")
		s.taskOf[strings.ToLower(node)], s.tasks[i].platform = i, platformOf(uname)
		if s.tasks[i].platform == ownPlatform {
			native = uname
		}
	}
	f, size, err := openSelf()
	if err != nil {
		return jobError(1, "%v", err)
	}
	defer f.Close()
	defer context.AfterFunc(ctx, func() { s.Stdin.Close() })()
	header := fmt.Sprintln(size, size+preloaded+spareRoom, s.ticket.Encode(), native)
	limit := max(s.limit, copyStallLimit)
	err = copySteadily(s.Stdin, io.MultiReader(strings.NewReader(header), f), limit)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return jobError(1, "cannot copy the agent through srun: nothing has moved for %v", limit)
	}
	return nil // after any other error srun has ended, and reach says why
}

// startError names a host whose task has not come up.
func (s *step) startError(on []*host, cause error) error {
	greeted := maps.Clone(s.taskOf)
	for i := range s.tasks {
		select {
		case greeting := <-s.tasks[i].greeting:
			node, _, _ := strings.Cut(greeting, " ")
			greeted[strings.ToLower(node)] = i
		default:
		}
	}
	missing := slices.IndexFunc(on, func(h *host) bool {
		_, ok := greeted[strings.ToLower(h.Name)]
		return !ok
	})
	return &Error{Code: 1, Rank: -1, Host: on[max(missing, 0)].Name, Cause: "cannot be reached: " + cause.Error()}
}

func (s *step) reach(ctx context.Context, h *host) (*child, error) {
	task, ok := s.taskOf[strings.ToLower(h.Name)]
	if !ok {
		return nil, errors.New("srun has started no task on a node of this name")
	}
	hint := platformHint(s.tasks[task].platform)
	line, err := s.await(ctx, task, s.tasks[task].addresses)
	if err != nil {
		return nil, fmt.Errorf("the agent did not start%s: %w", hint, err)
	}
	var addresses []netip.AddrPort
	for field := range strings.FieldsSeq(line) {
		address, err := netip.ParseAddrPort(field)
		if err != nil {
			return nil, fmt.Errorf("the agent has printed %q for its addresses", line)
		}
		addresses = append(addresses, address)
	}
	ctx, cancel := context.WithTimeout(ctx, s.limit)
	defer cancel()
	conn, err := agentport.Dial(ctx, addresses, &s.ticket.Secret, agentport.Launcher, task)
	if err != nil {
		return nil, fmt.Errorf("srun has started the agent, but its port cannot be reached (--port-range chooses the ports): %w", err)
	}
	c := connectedChild(conn, s.Ended(task), func() string { return s.Reason(task) })
	c.hint = hint
	return c, conn.SetReadDeadline(time.Now().Add(s.limit))
}

func (s *step) end() { s.End() }
