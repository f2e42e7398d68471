package compat

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const root = "../../.."

// scratch holds what is built. It is the Makefile's BUILD too, so that make
// finds the commands up to date.
var scratch string

// watchSources lists every folder of the module. That is how go test learns
// that a cached result depends on files that only child processes read.
var watchSources = sync.OnceValue(func() error {
	return filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return err
	})
})

var build = sync.OnceValue(func() error {
	cmd := exec.Command("go", "build", "-o", scratch+"/bin/", root+"/cmd/gompi", root+"/cmd/gompirun", "./testdata/rank")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, out)
	}
	// make install would take it for one of the commands.
	return errors.Join(os.Rename(scratch+"/bin/rank", scratch+"/rank"), watchSources())
})

// steering matches the variables by which the caller could change an outcome.
var steering = regexp.MustCompile(`^(GOMPI_|OMPI_|PRTE_|HYDRA_|SLURM_|PMI_|MAKE|(GOMAXPROCS|RANK|WORLD_SIZE|PREFIX|DESTDIR|BUILD)=)`)

// shell runs command lines in a folder of its own, with gompi, gompirun and
// testdata/rank on the PATH.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

func newShell(t *testing.T) shell {
	t.Helper()
	must(t, build())
	return shell{t: t, dir: t.TempDir()}
}

func (s shell) command(line string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(s.t.Context(), 4*time.Minute)
	s.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "sh", "-c", line)
	cmd.Dir = s.dir
	cmd.Env = append(slices.DeleteFunc(os.Environ(), steering.MatchString),
		"PATH="+scratch+"/bin:"+scratch+":"+os.Getenv("PATH"), "GOMPI_IFACE=127.0.0.0/8")
	cmd.Env = append(cmd.Env, s.env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// try returns a line's standard output and exit code.
func (s shell) try(line string) (string, int) {
	s.t.Helper()
	cmd := s.command(line)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		s.t.Logf("%s: %v\n%s", line, err, exit.Stderr)
	} else {
		must(s.t, err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

// output is try for a line that must succeed.
func (s shell) output(line string) string {
	s.t.Helper()
	out, code := s.try(line)
	if code != 0 {
		s.t.Fatalf("%s: exit code %d", line, code)
	}
	return out
}

// transcript runs each line of a script, and states its exit code and output.
func (s shell) transcript(script string) (f facts) {
	s.t.Helper()
	for line := range strings.Lines(strings.TrimSpace(script)) {
		line = strings.TrimSpace(line)
		out, code := s.try(line)
		f.addf("%s => exit %d %s", line, code, strings.ReplaceAll(strings.TrimSpace(out), "\n", " / "))
	}
	return f
}
