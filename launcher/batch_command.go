package launcher

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gompi/gompi/launcher/internal/hosts"
)

// taskCommand is a scheduler's command that runs a program on another host of the job.
type taskCommand struct {
	scheduler hosts.Scheduler
	// name is looked for on the PATH, and then in dir, in which variables are expanded.
	name, dir string
	// before and after are the options around the host's name.
	before, after []string
	// hint is added to the message about a task that has ended too soon.
	hint string

	path string // once found
}

const pbsHint = ", and the task's own message is in the job's standard error"

// taskCommands lists each scheduler's commands, the preferred first. Torque has only pbsdsh.
var taskCommands = []taskCommand{
	{scheduler: hosts.PBS, name: "pbs_tmrsh", dir: "$PBS_EXEC/bin", hint: pbsHint},
	{scheduler: hosts.PBS, name: "pbsdsh", dir: "$PBS_EXEC/bin", before: []string{"-h"}, after: []string{"--"}, hint: pbsHint},
	{scheduler: hosts.LSF, name: "blaunch", dir: "$LSF_BINDIR", before: []string{"-n"}},
	{scheduler: hosts.GridEngine, name: "qrsh", dir: "$SGE_ROOT/bin/$ARC", before: []string{"-inherit", "-nostdin"},
		hint: ", and the parallel environment must have control_slaves TRUE"},
}

// findTaskCommand returns a scheduler's command, or else nil and the names that it has looked for.
func findTaskCommand(s hosts.Scheduler) (found *taskCommand, missing []string) {
	for _, c := range taskCommands {
		if c.scheduler != s {
			continue
		}
		for _, candidate := range []string{c.name, filepath.Join(os.ExpandEnv(c.dir), c.name)} {
			if path, err := exec.LookPath(candidate); err == nil {
				c.path = path
				return &c, nil
			}
		}
		missing = append(missing, c.name)
	}
	return nil, missing
}

func (c *taskCommand) on(host string, program ...string) *exec.Cmd {
	return exec.Command(c.path, slices.Concat(c.before, []string{host}, c.after, program)...)
}

// hostVariables are prefixes of the entries that a scheduler or a login sets for each host or task.
var hostVariables = []string{"PBS_", "LSB_", "LSF_", "LS_", "SGE_", "PE_HOSTFILE=", "QUEUE=", "ARC=", "NCPUS=", "QRSH_",
	"HOSTNAME=", "HOST=", "TMPDIR=", "TMP=", "PWD=", "OLDPWD=", "SSH_", "DISPLAY=", "XDG_", "KRB5CCNAME=", "GOMPI_RACK="}

// describesThisHost reports whether a NAME=value entry would be wrong on another host. All others
// are passed on, so that the modules which a job script has loaded hold for every rank.
func describesThisHost(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return slices.Contains(gpuVariables, name) || slices.ContainsFunc(hostVariables, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
}
