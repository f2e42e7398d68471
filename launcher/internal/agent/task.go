package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gompi/gompi/launcher/internal/agentport"
)

const (
	// StepFlag is the first argument of a process that is to call ServeStep.
	StepFlag = "--gompi-step"
	// TicketVariable holds that process's agentport.Ticket.
	TicketVariable = "GOMPI_AGENT_TICKET"
	// PortGreeting begins the line on which it prints its addresses.
	PortGreeting = "gompi-port "
	// DialFlag is the first argument of a process that is to call ServeTask.
	DialFlag = "--gompi-dial"

	// dialLimit is how long such a process tries to reach the launcher.
	dialLimit = time.Minute
)

// ServeStep is a task of the Slurm step that starts the agents. It waits for the
// launcher's connection, and supervises an agent that has it for its standard streams.
func ServeStep(sessionDir string) error {
	defer os.RemoveAll(sessionDir)
	ticket, err := agentport.ParseTicket(os.Getenv(TicketVariable))
	if err != nil {
		return err
	}
	os.Unsetenv(TicketVariable)
	conn, err := awaitLauncher(ticket)
	if conn == nil {
		return err
	}
	return superviseTask(conn, ticket, sessionDir)
}

// ServeTask is a task that a scheduler's remote-start command has started on the host
// with that number. It is ServeStep, but dials the launcher.
func ServeTask(sessionDir, ticketFile, number string) error {
	defer os.RemoveAll(sessionDir)
	self, err := strconv.Atoi(number)
	if err != nil {
		return err
	}
	word, err := os.ReadFile(ticketFile)
	if err != nil {
		return err
	}
	ticket, err := agentport.ParseTicket(string(word))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), dialLimit)
	defer cancel()
	conn, err := agentport.Dial(ctx, ticket.Launcher, &ticket.Secret, self, agentport.Launcher)
	if err != nil {
		return fmt.Errorf("the agent cannot reach gompirun (--port-range chooses its port): %w", err)
	}
	return superviseTask(conn, ticket, sessionDir)
}

// superviseTask runs the agent, and tells it of each signal that the scheduler sends the task.
func superviseTask(conn net.Conn, ticket *agentport.Ticket, sessionDir string) error {
	for _, entry := range ticket.Env {
		name, value, _ := strings.Cut(entry, "=")
		os.Setenv(name, value)
	}
	runtime.LockOSThread() // the agent inherits this thread's affinity
	if err := setAffinity(ticket.CPUs); err != nil {
		return fmt.Errorf("cannot keep to the processors of gompirun: %w", err)
	}
	notices, relay, err := os.Pipe()
	if err != nil {
		return err
	}
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, taskSignals...)
	go func() {
		for sig := range signals {
			_, _ = relay.Write([]byte{byte(sig.(syscall.Signal))}) // the agent may have ended
		}
	}()
	return superviseOn(conn, sessionDir, notices)
}

// awaitLauncher opens a port, prints its addresses, and returns the launcher's
// connection. It returns nil if the launcher gives up, which closes standard input.
func awaitLauncher(ticket *agentport.Ticket) (net.Conn, error) {
	task, err := strconv.Atoi(os.Getenv("SLURM_PROCID"))
	if err != nil {
		return nil, errors.New("the agent is no task of a Slurm step: SLURM_PROCID is not a number")
	}
	srunHost, _ := netip.ParseAddr(os.Getenv("SLURM_LAUNCH_NODE_IPADDR")) // it only orders the addresses
	l, err := agentport.Listen(ticket.Ports, ticket.Loopback, srunHost)
	if err != nil {
		return nil, err
	}
	defer l.Close()
	outcome := make(chan net.Conn, 1)
	go l.Serve(&ticket.Secret, task, func(conn net.Conn, _ int) { outcome <- conn })
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		outcome <- nil
	}()
	line := PortGreeting
	for _, address := range l.Addresses {
		line += address.String() + " "
	}
	if _, err := fmt.Println(line); err != nil {
		return nil, err
	}
	return <-outcome, nil
}
