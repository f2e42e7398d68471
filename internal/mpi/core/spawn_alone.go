package core

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/gompi/gompi/internal/launcher/port"
)

// A rank that gompirun has not started spawns by starting a gompirun of its own, on its own host unless the call
// names others. The new job connects to a port, whose name it finds in the environment.

// parentVariable holds that name.
const parentVariable = "GOMPI_PARENT_PORT"

func (j *Job) spawnAlone(ctx context.Context, programs []Program, ours []byte, withdraw *func()) (theirs []byte, err error) {
	launcher, err := findLauncher()
	if err != nil {
		return nil, err
	}
	p, err := port.Open(&j.Settings, !slices.ContainsFunc(programs, func(p Program) bool { return p.Hosts != "" || p.Hostfile != "" }))
	if err != nil {
		return nil, err
	}
	defer p.Close()
	args, err := launcherArguments(programs, j.Info.Check)
	if err != nil {
		return nil, err
	}
	wanted, unwant := context.WithCancel(context.Background())
	*withdraw = unwant
	command := exec.CommandContext(wanted, launcher, args...)
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	command.Stdout, command.Stderr, command.SysProcAttr = os.Stdout, os.Stderr, diesWithParent()
	command.Env = append(slices.DeleteFunc(os.Environ(), describesLauncher), parentVariable+"="+p.Name())
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	j.dynamic.launchers.Go(func() {
		runtime.LockOSThread() // the signal for a parent's death comes when the thread ends
		if err := command.Run(); err != nil {
			end(fmt.Errorf("%s has failed: %w", launcher, err))
		}
		end(errors.New("the program has exited without calling Init"))
	})
	return p.Accept(ctx, ours)
}

func launcherArguments(programs []Program, check bool) (args []string, err error) {
	args = []string{"--stdin", "none"}
	if check {
		args = append(args, "--check")
	}
	first := true
	for _, p := range programs {
		if p.Count == 0 {
			continue
		}
		if slices.Contains(p.Args, ":") {
			return nil, errors.New(`without gompirun, an argument of a spawned program cannot be ":"`)
		}
		if !first {
			args = append(args, ":")
		}
		first = false
		args = append(args, "-np", strconv.Itoa(p.Count), "-x", parentVariable)
		for flag, value := range map[string]string{"--host": p.Hosts, "--hostfile": p.Hostfile, "--wdir": p.Dir} {
			if value != "" {
				args = append(args, flag, value)
			}
		}
		for _, entry := range p.Env {
			args = append(args, "-x", entry)
		}
		args = append(args, p.Args...)
	}
	return args, nil
}

// describesLauncher reports whether an entry of the environment is about this rank's own launcher or scheduler.
// With those, gompirun would take the whole allocation for the new job.
func describesLauncher(entry string) bool {
	return slices.ContainsFunc([]string{"PMI_", "PMIX_", "OMPI_", "SLURM_", "PBS_", "LSB_", "PE_HOSTFILE="}, func(prefix string) bool {
		return strings.HasPrefix(entry, prefix)
	})
}

// findLauncher looks in the installation of the C library that this process has loaded, and then on the PATH.
func findLauncher() (string, error) {
	maps, _ := os.ReadFile("/proc/self/maps") // only Linux has it
	for line := range strings.Lines(string(maps)) {
		if i := strings.IndexByte(line, '/'); i >= 0 && strings.Contains(line, "/libmpi") {
			for dir, up := filepath.Dir(line[i:]), 0; up < 3; dir, up = filepath.Dir(dir), up+1 {
				if path, err := exec.LookPath(filepath.Join(dir, "..", "bin", "gompirun")); err == nil {
					return path, nil
				}
			}
		}
	}
	path, err := exec.LookPath("gompirun")
	if err != nil {
		return "", errors.New("gompirun has not started this job, and is not on the PATH")
	}
	return path, nil
}
