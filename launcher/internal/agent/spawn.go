package agent

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/gompi/gompi/launcher/internal/control"
)

// startRanks starts this host's ranks.
func (a *agent) startRanks() error {
	// Each rank needs two pipes and two sockets, and the agent a few descriptors.
	var limit syscall.Rlimit
	if need := 4*len(a.start.Ranks) + 32; syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil && limit.Cur < uint64(need) {
		return fmt.Errorf("%d ranks need %d open files, and the limit is %d: raise ulimit -n", len(a.start.Ranks), need, limit.Cur)
	}
	programs, err := a.preparePrograms()
	if err != nil {
		return err
	}
	if a.start.Cover {
		if err := a.collectCoverage(programs); err != nil {
			return err
		}
	}
	commands, err := a.commands(programs)
	if err != nil {
		return err
	}
	address, err := a.socketAddress()
	if err != nil {
		return err
	}
	if a.server, err = listen(address, a.link.Link, a.start); err != nil {
		return err
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer null.Close()
	for i, r := range a.start.Ranks {
		command := *commands[i]
		command.env = command.env.withProcs(r.Procs)
		if err := boundTo(r.CPUs, func() error { return a.spawn(r.Rank, &command, address, null) }); err != nil {
			return err
		}
	}
	a.link.Post(&control.Message{Kind: control.KindStarted, Pids: a.groups})
	return nil
}

// commands returns what to run for each of this host's ranks.
func (a *agent) commands(programs map[int]*program) (commands []*program, err error) {
	for _, r := range a.start.Ranks {
		p := programs[r.App]
		if a.debugs(r.Rank) {
			if p, err = a.debugger(p); err != nil {
				return nil, err
			}
		}
		commands = append(commands, p)
	}
	return commands, nil
}

func (a *agent) spawn(rank int, p *program, address string, stdin *os.File) error {
	var childEnds []*os.File
	defer func() {
		for _, f := range childEnds {
			f.Close()
		}
	}()
	noDescriptor := func(err error) error { return fmt.Errorf("cannot start rank %d: %w", rank, err) }
	if rank == a.start.Stdin {
		r, w, err := os.Pipe()
		if err != nil {
			return noDescriptor(err)
		}
		stdin, childEnds = r, append(childEnds, r)
		go a.forwardStdin(w)
	}
	files, forwarded, attributes := []uintptr{stdin.Fd()}, []control.StreamKind{control.Stdout, control.Stderr}, rankAttributes()
	if a.debugs(rank) {
		files, forwarded, attributes.Pgid = terminalFiles, nil, a.start.Debug.Group
	}
	for _, kind := range forwarded {
		r, w, err := os.Pipe()
		if err != nil {
			return noDescriptor(err)
		}
		files, childEnds = append(files, w.Fd()), append(childEnds, w) // Fd makes the rank's end blocking
		a.forwarders.Go(func() { a.forwardOutput(r, kind, rank) })
	}
	// Only this goroutine starts processes, so only this rank inherits the socket.
	// The socket keeps its descriptor number, which is above the low ones that shell
	// scripts redirect.
	pmiSocket, err := a.server.servePMI(rank)
	if err != nil {
		return noDescriptor(err)
	}
	defer syscall.Close(pmiSocket)
	env := rankEnvironment(p.env, a.start, rank, address, pmiSocket)
	if a.signals.inTask && os.Getenv("SLURM_STEP_ID") != "" {
		env = taskEnvironment(env, a.start)
	}
	pid, err := syscall.ForkExec(p.path, p.args, &syscall.ProcAttr{
		Dir:   p.dir,
		Env:   env,
		Files: files,
		Sys:   attributes,
	})
	if err != nil {
		return &startError{codeCannotRun, fmt.Errorf("cannot start rank %d: %s: %w%s", rank, p.args[0], err, execHint(err))}
	}
	a.running[pid] = rank
	a.groups = append(a.groups, pid)
	return nil
}

func execHint(err error) string {
	switch {
	case errors.Is(err, syscall.ENOEXEC):
		return " (it is for another architecture, or a script without a #! line)"
	case errors.Is(err, syscall.ENOENT):
		return " (the file exists, so its interpreter or loader does not)"
	case errors.Is(err, syscall.EAGAIN):
		return " (the limit on processes, ulimit -u or the cgroup's pids.max, is reached)"
	}
	return ""
}

// forwardStdin copies the input stream to a rank, on a goroutine of its own.
func (a *agent) forwardStdin(w *os.File) {
	defer w.Close()
	if s, ok := <-a.streams; ok {
		_, _ = io.Copy(w, s) // a rank need not read its input
	}
}
