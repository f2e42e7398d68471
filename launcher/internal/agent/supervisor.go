package agent

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/gompi/gompi/launcher/internal/control"
)

// Supervise runs a remote agent as a child. If that agent is killed, Supervise
// inherits the ranks' orphaned descendants and kills them. On the launcher's own
// host, the launcher cleans up after the agent.
func Supervise(sessionDir string) error {
	return supervise(&exec.Cmd{Stdin: os.Stdin, Stdout: os.Stdout}, sessionDir, func() {})
}

// superviseOn is Supervise for an agent whose standard streams are a connection.
// Notices is the pipe on which it is told of this process's signals.
func superviseOn(conn net.Conn, sessionDir string, notices *os.File) error {
	socket, err := conn.(*net.TCPConn).File()
	conn.Close()
	if err != nil {
		return err
	}
	// In a group of its own, the agent gets only the signals that the ranks get too.
	cmd := &exec.Cmd{Stdin: socket, Stdout: socket, ExtraFiles: []*os.File{notices}, SysProcAttr: &syscall.SysProcAttr{Setpgid: true}}
	cmd.Env = append(os.Environ(), noticesVariable+"=1")
	return supervise(cmd, sessionDir, func() { socket.Close() })
}

func supervise(cmd *exec.Cmd, sessionDir string, started func()) (err error) {
	becomeSubreaper("gompi-reaper")
	if cmd.Path, err = os.Executable(); err != nil {
		return err
	}
	a := &agent{sigchld: make(chan os.Signal, 1)}
	signal.Notify(a.sigchld, syscall.SIGCHLD)
	// The agent acts on these.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2)
	cmd.Args, cmd.Stderr = []string{"gompi-agent", control.AgentFlag, sessionDir, "supervised"}, os.Stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	started()
	err = cmd.Wait()
	if err != nil { // an agent that ends well leaves only what it was told to spare
		a.killAll()
		return fmt.Errorf("the agent ended with %w", err)
	}
	return nil
}
