package testnet

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Private folders of each host. They are HOME and TMPDIR in its ssh sessions.
const (
	HomeDir = "/run/home"
	TempDir = "/run/tmp"
)

// startLimit bounds the wait for a daemon on a loaded machine.
const startLimit = 60 * time.Second

// Host is one emulated machine.
type Host struct {
	// Name is its host name.
	Name string

	cluster     *Cluster
	number      int
	holder      *exec.Cmd // keeps the namespaces alive; process 1 except on the head
	holderStdin io.Closer // the holder's standard input
	daemons     []*exec.Cmd
}

// bootScript takes the host name, the text of /etc/hosts and the folders to
// hide. Ignoring SIGCHLD makes the kernel reap the orphans that process 1 adopts.
const bootScript = `set -e
mount -n -t proc proc /proc
mount -n -t sysfs sysfs /sys
mount -n -t tmpfs -o mode=755 tmpfs /run
mount -n -t tmpfs tmpfs /dev/shm
mkdir /run/sshd ` + HomeDir + " " + TempDir + `
printf %s "$1" >/proc/sys/kernel/hostname
printf %s "$2" >/run/hosts
mount -n --bind /run/hosts /etc/hosts
cat /proc/sys/kernel/random/uuid >/run/boot_id
mount -n --bind /run/boot_id /proc/sys/kernel/random/boot_id
echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad
shift 2
for folder; do mount -n -t tmpfs tmpfs "$folder"; done
echo ready
exec env --ignore-signal=CHLD cat`

func (h *Host) boot() error {
	args := []string{"-c", bootScript, "boot", h.Name, h.cluster.hostsFile()}
	if slices.Contains(h.cluster.Hosts, h) {
		args = append(args, h.cluster.options.Hide...)
	}
	cmd := exec.Command("sh", args...)
	cmd.Dir = "/"
	cmd.SysProcAttr = newNamespaces(h.ownsProcesses())
	holderStdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := startAndAwait(cmd, "ready"); err != nil {
		return fmt.Errorf("booting %s: %w", h.Name, err)
	}
	h.holder, h.holderStdin = cmd, holderStdin
	return nil
}

func (h *Host) ownsProcesses() bool { return h != h.cluster.Head }

func (h *Host) halt() {
	if h.holder == nil {
		return
	}
	h.holderStdin.Close()
	for _, cmd := range append(h.daemons, h.holder) {
		if !h.ownsProcesses() {
			_ = cmd.Process.Kill()
		}
		_ = cmd.Wait() // most were killed
	}
	h.holder, h.daemons = nil, nil
}

// Crash stops the host as a power cut would: its peers hear nothing more, and
// every process on it ends. The host cannot be used afterwards.
func (h *Host) Crash() error {
	for link := range h.cluster.options.Links {
		if err := h.Unplug(link); err != nil {
			return err
		}
	}
	h.halt()
	return nil
}

// Command prepares a program to run on the host. Dir, Env and the streams work
// as usual. Except on the head, the process returned is the program's parent:
// to signal the program, run kill on the host.
func (h *Host) Command(name string, args ...string) *exec.Cmd {
	return h.CommandContext(context.Background(), name, args...)
}

// CommandContext is Command with a context that ends the wait for the program.
func (h *Host) CommandContext(ctx context.Context, name string, args ...string) *exec.Cmd {
	if h.holder == nil {
		return &exec.Cmd{Path: name, Err: fmt.Errorf("%s is down", h.Name)}
	}
	script := fmt.Sprintf(`exec nsenter -t %d -n -u -i -m`, h.holder.Process.Pid)
	if h.ownsProcesses() {
		script += " -p"
	}
	if h.cluster.options.Slurm {
		script = "export SLURM_CONF=" + slurmConfig + "; " + script
	}
	if h.cluster.options.GridEngine {
		script = "export SGE_ROOT=" + gridEngineRoot + " SGE_CELL=default; " + script
	}
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", script + ` -W "$PWD" -- "$@"`, h.Name, name}, args...)...)
	cmd.SysProcAttr = endWithParent()
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// Run runs a program on the host, in the root folder, and returns its standard
// output. An error quotes its standard error.
func (h *Host) Run(name string, args ...string) (string, error) {
	return h.runWithInput("", name, args...)
}

func (h *Host) runWithInput(input, name string, args ...string) (string, error) {
	cmd := h.Command(program(name), args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stderr = "/", strings.NewReader(input), &stderr
	cmd.WaitDelay = time.Minute // it also runs after a success, and a loaded machine may be slow to read the output
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s on %s: %w: %s", name, h.Name, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), err
}

// Path returns the name by which the caller reaches a file of the host.
func (h *Host) Path(path string) string {
	return filepath.Join("/proc", strconv.Itoa(h.holder.Process.Pid), "root", path)
}

// Processes returns the command lines of the live processes of a host other
// than the head, by the host's own process ids. Daemons are among them.
func (h *Host) Processes() (map[int]string, error) {
	entries, err := os.ReadDir(h.Path("/proc"))
	if err != nil {
		return nil, err
	}
	found := map[int]string{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == 1 {
			continue
		}
		// A process that has ended has no command line.
		if line, _ := os.ReadFile(h.Path("/proc/" + entry.Name() + "/cmdline")); len(line) > 0 {
			found[pid] = strings.TrimSpace(strings.ReplaceAll(string(line), "\x00", " "))
		}
	}
	return found, nil
}

func (h *Host) write(path, text string) error {
	return os.WriteFile(h.Path(path), []byte(text), 0o600)
}

// daemon starts a program that runs until the host halts, and waits for it to
// print ready.
func (h *Host) daemon(ready, name string, args ...string) error {
	cmd := h.Command(program(name), args...)
	cmd.Dir = "/"
	if err := startAndAwait(cmd, ready); err != nil {
		return fmt.Errorf("%s on %s: %w", name, h.Name, err)
	}
	h.daemons = append(h.daemons, cmd)
	return nil
}

// startAndAwait starts cmd and reads its output up to a line that contains
// ready. Later output is discarded.
func startAndAwait(cmd *exec.Cmd, ready string) error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = w, w
	err = cmd.Start()
	w.Close()
	if err != nil {
		r.Close()
		return err
	}
	_ = r.SetReadDeadline(time.Now().Add(startLimit)) // pipes have deadlines
	var said strings.Builder
	for lines := bufio.NewScanner(r); lines.Scan(); {
		if strings.Contains(lines.Text(), ready) {
			_ = r.SetReadDeadline(time.Time{})
			go func() {
				_, _ = io.Copy(io.Discard, r)
				r.Close()
			}()
			return nil
		}
		said.WriteString("\n" + lines.Text())
	}
	r.Close()
	_ = cmd.Process.Kill()
	return fmt.Errorf("did not come up: %w%s", cmd.Wait(), said.String())
}

// program finds system programs even when /usr/sbin is not in PATH.
func program(name string) string {
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	return name
}
