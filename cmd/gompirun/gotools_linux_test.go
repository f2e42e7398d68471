//go:build !race

package main

import (
	"bytes"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/pprof/profile"
	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/test/testenv"
	"github.com/gompi/gompi/internal/test/testnet"
)

// sumBy adds up the samples that have the function on their stack, by their labels.
func sumBy(t *testing.T, path, function string) map[string]int64 {
	t.Helper()
	data, err := os.ReadFile(path)
	check(err)
	p, err := profile.ParseData(data)
	if err != nil {
		t.Fatal(err)
	}
	sums := map[string]int64{}
	for _, s := range p.Sample {
		for _, location := range s.Location {
			if slices.ContainsFunc(location.Line, func(l profile.Line) bool { return l.Function.Name == function }) {
				sums[strings.Join(slices.Concat(s.Label["rank"], s.Label["host"]), "@")] += s.Value[1]
			}
		}
	}
	return sums
}

func wantProfiles(t *testing.T, dir string, allocated map[string]int64) {
	t.Helper()
	if got := sumBy(t, dir+"/memory", "main.allocate"); !maps.Equal(got, allocated) {
		t.Errorf("the memory profile has %v, want %v", got, allocated)
	}
	got, want := slices.Sorted(maps.Keys(sumBy(t, dir+"/cpu", "main.compute"))), slices.Sorted(maps.Keys(allocated))
	if !slices.Equal(got, want) {
		t.Errorf("the CPU profile has samples of %q, want %q", got, want)
	}
}

// session is gompirun on a terminal of its own.
type session struct {
	*exec.Cmd
	t      *testing.T
	screen *os.File
	shown  []byte
	seen   int // bytes of shown that expect has passed
}

func startSession(t *testing.T, args ...string) *session {
	screen, device := openTerminal(t)
	defer device.Close()
	s := &session{Cmd: exec.Command("gompirun", args...), t: t, screen: screen}
	s.Stdin, s.Stdout, s.Stderr = device, device, device
	s.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	home := t.TempDir()
	s.Env = append(s.Environ(), "HOME="+home, "XDG_CONFIG_HOME="+home, "TERM=dumb", "DEBUGINFOD_URLS=")
	check(s.Start())
	t.Cleanup(func() { _ = s.Process.Kill() })
	return s
}

// expect waits for text to appear, and then types keys.
func (s *session) expect(text, keys string) {
	s.t.Helper()
	for buf := make([]byte, 4096); !bytes.Contains(s.shown[s.seen:], []byte(text)); {
		n, err := s.screen.Read(buf)
		if err != nil {
			s.t.Fatalf("no %q: %v\n%s", text, err, s.shown)
		}
		s.shown = append(s.shown, buf[:n]...)
	}
	s.seen += bytes.Index(s.shown[s.seen:], []byte(text)) + len(text)
	if keys != "" {
		_, err := s.screen.WriteString(keys)
		check(err)
	}
}

// ends checks the exit code, and that the terminal is left fit for a shell.
func (s *session) ends(code int) {
	s.t.Helper()
	if got := exitCode(s.Wait()); got != code {
		s.t.Fatalf("exit code %d, want %d\n%s", got, code, s.shown)
	}
	modes, err := unix.IoctlGetTermios(int(s.screen.Fd()), unix.TCGETS)
	check(err)
	if want := uint32(unix.ECHO | unix.ICANON); modes.Lflag&want != want {
		s.t.Errorf("the terminal is left with the modes %#o", modes.Lflag)
	}
}

func TestGoTools(t *testing.T) {
	t.Parallel()
	solver := filepath.Join(t.TempDir(), "solver")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", solver, "./testdata/solver").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	profiled := func(dir string, args ...string) []string {
		return append([]string{"--cpuprofile", dir + "/cpu", "--memprofile", dir + "/memory"}, args...)
	}
	const unit = 1 << 25

	t.Run("profiles of a job that fails on another host", func(t *testing.T) {
		c, dir := newCluster(t, testnet.Options{Hosts: 1, SSH: true}), t.TempDir()
		c.start(profiled(dir, "-H", "head,node1", "--preload-binary", solver, "error")...).ends(1, "rank 1 on node1 aborted: no convergence")
		wantProfiles(t, dir, map[string]int64{"0@head": unit, "1@node1": 2 * unit})
	})
	t.Run("profiles of a job that succeeds", func(t *testing.T) {
		dir := t.TempDir()
		local(t, profiled(dir, "-H", "localhost:2", solver, "ok")...).ends(0, "")
		wantProfiles(t, dir, map[string]int64{"0@localhost": unit, "1@localhost": 2 * unit})
	})
	t.Run("earlier results last until a job starts", func(t *testing.T) {
		dir, earlier := t.TempDir(), strings.Repeat("earlier", 100_000)
		names := []string{"cpu", "memory", "trace"}
		for _, name := range names {
			check(os.WriteFile(filepath.Join(dir, name), []byte(earlier), 0o600))
		}
		check(os.WriteFile(dir+"/broken.go", []byte("package main\nfunc main() { nothing() }\n"), 0o600))
		for _, started := range []bool{false, true} {
			args := profiled(dir, "--trace", dir+"/trace", "-H", "localhost:1")
			if started {
				local(t, append(args, solver, "ok")...).ends(0, "")
			} else {
				local(t, append(args, dir+"/broken.go")...).ends(1, "nothing")
			}
			for _, name := range names {
				text, err := os.ReadFile(filepath.Join(dir, name))
				if err != nil || strings.Contains(string(text), "earlierearlier") == started || !started && string(text) != earlier {
					t.Errorf("started is %v, and %s has %d bytes, %v", started, name, len(text), err)
				}
			}
		}
	})
	t.Run("profiles of a job that is interrupted", func(t *testing.T) {
		dir := t.TempDir()
		j := local(t, profiled(dir, "-H", "localhost:1", solver, "sleep")...)
		j.lines(1)
		check(j.Process.Signal(syscall.SIGINT))
		j.ends(130, "SIGINT")
		wantProfiles(t, dir, map[string]int64{"0@localhost": unit})
	})
	t.Run("delve", func(t *testing.T) {
		testenv.Program(t, "dlv")
		s := startSession(t, "-n", "2", "--debug", "1", "--timeout", "0.001", solver, "error")
		s.expect("(dlv) ", "break main.allocate\n")
		s.expect("(dlv) ", "continue\n")
		s.expect("(dlv) ", "print size\n")
		s.expect("67108864", "")
		s.expect("(dlv) ", "continue\n")
		s.expect("> [abort]", "")
		s.expect("(dlv) ", "continue\n")
		s.expect("rank 1 on ", "")
		s.expect("aborted: no convergence", "")
		s.ends(1)
	})
}

func TestGDB(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "gdb")
	// Ctrl-C stops the rank and not the job. Rank 1 ends that later, while gdb has the terminal in raw mode.
	fifo := filepath.Join(t.TempDir(), "fifo")
	check(unix.Mkfifo(fifo, 0o600))
	s := startSession(t, "--debug", "0", "-n", "1", "sh", "-c", `echo "rank $PMI_RANK $0"; read line`, "it's $here",
		":", "-n", "1", "sh", "-c", `read code <"$0"; exit $code`, fifo)
	s.expect("(gdb) ", "\x03")
	s.expect("Quit", "")
	s.expect("(gdb) ", "run\n")
	s.expect("rank 0 it's $here", "\x03")
	s.expect("received signal SIGINT", "")
	s.expect("(gdb) ", "")
	check(os.WriteFile(fifo, []byte("7\n"), 0))
	s.expect("exited with code 7", "")
	s.ends(7)
}
