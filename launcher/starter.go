package launcher

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/launcher/internal/hosts"
	"github.com/gompi/gompi/launcher/internal/srun"
)

// A starter gets agents running on other hosts. Each set of hosts that joins the
// job at one time has its own.
type starter interface {
	// reach returns the standard streams of the agent on h, whose greeting is
	// still unread. It is called once for each host, and for many at a time.
	reach(ctx context.Context, h *host) (*child, error)
	// end waits until nothing of the starter runs. The agents' streams are closed by then.
	end()
}

// readAllocation reads the allocation that the launcher is in. Only Slurm's limits the
// hosts that a job may name.
func (p *plan) readAllocation(job *Job) (err error) {
	named := job.Hosts != "" || job.Hostfile != "" || slices.ContainsFunc(job.Programs, func(p Program) bool { return p.Hosts != "" || p.Hostfile != "" })
	p.allocation, err = hosts.FromEnvironment(os.Getenv)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !named: // as in a container
		p.warnings = append(p.warnings, fmt.Sprintf("%v, so all ranks run on this host", err))
		fallthrough
	case errors.Is(err, fs.ErrNotExist):
		p.allocation, err = &hosts.Allocation{}, nil
	case err == nil && named && p.allocation.Scheduler != hosts.Slurm:
		p.allocation.Hosts = nil
	}
	return err
}

// chooseStart decides how the agents are started, and which is the launcher's own child.
func (p *plan) chooseStart(job *Job, self string) {
	if len(job.SSH) == 0 && !job.Fork {
		p.via = p.allocation.Scheduler
	}
	for _, h := range p.hosts {
		h.local = job.Fork || isLocal(h.Host, self)
	}
	if p.via != hosts.Slurm {
		return
	}
	// Slurm accounts only for what srun starts.
	if len(p.hosts) > 1 {
		for _, h := range p.hosts {
			h.local = false
		}
		return
	}
	// A job that stays on this host is inside the allocation already. But the signals
	// of sbatch --signal and of scancel go to steps, and a batch script is none.
	only := p.hosts[0]
	if !only.local || job.Debug || inStep() || !p.allocation.Has(only.Host) {
		return
	}
	if _, err := exec.LookPath("srun"); err != nil { // as in a container
		p.warnings = append(p.warnings, "srun is not on the PATH, so the ranks run in no step, and the signals of sbatch --signal will not reach them")
		return
	}
	only.local, p.stepOnlyHere = false, true
}

// inStep reports whether this process descends from a task of an ordinary Slurm step.
// The batch script and the shell of salloc have no step id, or one of the highest.
func inStep() bool {
	_, err := strconv.ParseUint(os.Getenv("SLURM_STEP_ID"), 10, 31)
	return err == nil
}

// startAgents begins to start agents on those of the hosts that are not local,
// and sets their starter.
func (r *run) startAgents(ctx context.Context, all []*host) error {
	r.starting.Lock()
	defer r.starting.Unlock()
	for _, warning := range r.plan.warnings {
		r.out.logf("warning: %s", warning)
	}
	r.plan.warnings = nil
	remote := slices.DeleteFunc(slices.Clone(all), func(h *host) bool { return h.local })
	if len(remote) > 0 && r.plan.via == hosts.Slurm {
		return r.startSteps(ctx, remote)
	}
	// Another scheduler's command reaches only the hosts that it has granted, by their names there.
	var granted []*host
	r.useStarter(logins{r}, remote)
	for _, h := range remote {
		if r.plan.via != "" && r.plan.allocation.Has(h.Host) && h.User == "" && h.Port == 0 {
			granted = append(granted, h)
		}
	}
	if len(granted) == 0 {
		return nil
	}
	command, missing := findTaskCommand(r.plan.via)
	if command == nil {
		r.out.logf("warning: %s is not on the PATH, so ssh starts the ranks, and %s may not account for them", strings.Join(missing, " or "), r.plan.via)
		return nil
	}
	tasks, err := r.startBatchTasks(command, granted)
	if err != nil {
		r.out.logf("warning: %s cannot start the agents: %v; trying ssh", command.name, err)
		return nil
	}
	r.useStarter(tasks, granted)
	return nil
}

func (r *run) useStarter(s starter, on []*host) {
	r.starters = append(r.starters, s)
	for _, h := range on {
		h.starter = s
	}
}

// logins starts each agent by a command of its own, such as ssh, that carries its
// standard streams.
type logins struct{ r *run }

func (l logins) reach(ctx context.Context, h *host) (*child, error) { return l.r.login(ctx, h) }

func (logins) end() {}

// portRange returns the ports that the job may listen on.
func (r *run) portRange() (setting.PortRange, error) {
	text := os.Getenv("GOMPI_PORT_RANGE")
	for _, entry := range r.job.Programs[0].Env {
		if value, ok := strings.CutPrefix(entry, "GOMPI_PORT_RANGE="); ok {
			text = value
		}
	}
	ports, err := setting.ParsePortRange(text)
	if err != nil {
		return ports, jobError(codeUsage, "GOMPI_PORT_RANGE=%s: %v", text, err)
	}
	return ports, nil
}

// describesThisNode reports whether a NAME=value entry is one that Slurm or the site has set for the
// launcher's own node. It is never exported, since each node has its own.
func describesThisNode(entry string) bool {
	name, value, _ := strings.Cut(entry, "=")
	return srun.IsLocal(entry) && os.Getenv(name) == value
}
