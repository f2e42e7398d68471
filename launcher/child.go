package launcher

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gompi/gompi/launcher/internal/control"
)

const (
	// exitLimit is how long a child has to exit once its input is closed.
	exitLimit = 2 * time.Second
	// maxStderr bounds what is kept of a child's standard error.
	maxStderr = 8 << 10
	// maxBanner bounds what a login may print before the greeting.
	maxBanner = 1 << 20
)

// child is a helper process that the launcher talks to over pipes, or one that a
// scheduler has started and that it talks to over a connection.
type child struct {
	name         string
	hint         string // appended to an error about starting the agent
	stdin        timedWriter
	stdout       timedReader
	reader       *bufio.Reader
	exited       <-chan struct{}
	exitDeadline func() <-chan struct{}

	// A process has cmd and stderr, and a connection has reason.
	cmd    *exec.Cmd
	stderr stderrBuffer
	reason func() string
}

type timedWriter interface {
	io.WriteCloser
	SetWriteDeadline(time.Time) error
}

type timedReader interface {
	io.ReadCloser
	SetReadDeadline(time.Time) error
}

// stderrBuffer keeps the beginning of what is written to it.
type stderrBuffer []byte

// startSelf starts a copy of this executable as a helper process, which has the
// inherited files from descriptor 3 on.
func startSelf(dir string, inherited []*os.File, args ...string) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	// The child has its own process group, so that a signal to the launcher's group
	// leaves it alive to clean up.
	cmd := &exec.Cmd{Path: self, Args: append([]string{"gompi-agent"}, args...), Dir: dir, ExtraFiles: inherited, SysProcAttr: &syscall.SysProcAttr{Setpgid: true}}
	return startChild("the agent", cmd)
}

func startChild(name string, cmd *exec.Cmd) (*child, error) {
	theirIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirIn.Close()
	stdout, theirOut, err := os.Pipe()
	if err != nil {
		stdin.Close()
		return nil, err
	}
	defer theirOut.Close()
	exited := make(chan struct{})
	c := &child{name: name, cmd: cmd, stdin: stdin, stdout: stdout, reader: bufio.NewReader(stdout), exited: exited}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = theirIn, theirOut, &c.stderr
	cmd.WaitDelay = 100 * time.Millisecond // an ssh ControlPersist master keeps standard error open
	if err := cmd.Start(); err != nil {
		c.closePipes()
		return nil, err
	}
	c.exitDeadline = newExitDeadline()
	go func() {
		_ = cmd.Wait() // exitReason reads cmd.ProcessState
		close(exited)
	}()
	return c, nil
}

// connectedChild is an agent whose standard streams are conn. Reason returns what is
// known of why it has ended, which may be nothing.
func connectedChild(conn net.Conn, exited <-chan struct{}, reason func() string) *child {
	return &child{name: "the agent", stdin: conn, stdout: conn, reader: bufio.NewReader(conn), exited: exited, exitDeadline: newExitDeadline(), reason: reason}
}

// newExitDeadline returns a deadline that starts at its first use and is shared by all
// waiters. Closing all children first thus makes their limits run concurrently.
func newExitDeadline() func() <-chan struct{} {
	return sync.OnceValue(func() <-chan struct{} {
		passed := make(chan struct{})
		time.AfterFunc(exitLimit, func() { close(passed) })
		return passed
	})
}

func (w *stderrBuffer) Write(data []byte) (int, error) {
	*w = append(*w, data[:min(len(data), maxStderr-len(*w))]...)
	return len(data), nil
}

// String returns the text without ssh's warning about a new host key.
func (w *stderrBuffer) String() string {
	var text strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(string(*w), "\r", "")) {
		if !strings.HasPrefix(line, "Warning: Permanently added") {
			text.WriteString(line)
		}
	}
	return strings.TrimSpace(text.String())
}

func (c *child) Read(b []byte) (int, error) { return c.reader.Read(b) }

func (c *child) Close() error { return c.stdout.Close() }

// readGreeting returns the rest of the first line that has the prefix. A login may
// print anything before it.
func (c *child) readGreeting(prefix string) (string, error) {
	for skipped := 0; skipped < maxBanner; {
		line, err := c.reader.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return "", err
		}
		if rest, ok := strings.CutPrefix(string(line), prefix); ok {
			return strings.TrimSuffix(rest, "\n"), nil
		}
		skipped += len(line)
	}
	return "", io.ErrShortBuffer
}

// closePipes tells the child to exit, and starts its exit deadline.
func (c *child) closePipes() {
	if !c.byParent() {
		c.stdin.Close()
		c.stdout.Close()
	}
	if c.exitDeadline != nil {
		c.exitDeadline()
	}
}

// wait returns when the child has exited. It kills a child that misses its exit
// deadline.
func (c *child) wait() {
	select {
	case <-c.exited:
	case <-c.exitDeadline():
		c.kill()
	}
}

func (c *child) kill() {
	if c.cmd == nil {
		return // its starter ends it
	}
	select {
	case <-c.exited:
	default:
		_ = syscall.Kill(-c.cmd.Process.Pid, syscall.SIGKILL) // with any ProxyCommand
		<-c.exited
	}
}

// byParent reports whether the child stands for another agent's, and so has no streams here.
func (c *child) byParent() bool { return c.stdin == nil }

// endedWithAgent reports whether the child has exited because its agent has. Ssh exits with 255, or is
// killed, if only the connection has ended.
func (c *child) endedWithAgent() bool {
	select {
	case <-c.exited:
		return c.cmd == nil || c.cmd.ProcessState.ExitCode() >= 0 && c.cmd.ProcessState.ExitCode() != 255
	default:
		return false
	}
}

// exitReason returns an exited child's standard error, or else its exit status.
func (c *child) exitReason() string {
	if c.cmd == nil {
		return cmp.Or(c.reason(), "the connection to the agent was closed")
	}
	if text := c.stderr.String(); text != "" {
		return text
	}
	return fmt.Sprintf("%s ended with %v", c.name, c.cmd.ProcessState)
}

// reasonIfExited is exitReason, or empty while the child runs.
func (c *child) reasonIfExited() string {
	select {
	case <-c.exited:
		return c.exitReason()
	default:
		return ""
	}
}

// failureReason ends a child after an error on its pipes, and returns the most
// likely cause of that error.
func (c *child) failureReason(err error) string {
	c.closePipes()
	_, timedOut := errors.AsType[*control.HeartbeatError](err)
	if timedOut || errors.Is(err, os.ErrDeadlineExceeded) {
		c.kill()
		if c.stderr.String() == "" {
			return "it does not answer"
		}
	}
	c.wait()
	if errors.Is(err, io.ErrShortBuffer) {
		return fmt.Sprintf("its login printed more than %d bytes", maxBanner)
	}
	return c.exitReason()
}
