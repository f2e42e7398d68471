package agent

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/launcher/internal/control"
)

// startFirst starts this host's ranks of the first world, of which there may be none.
func (a *agent) startFirst() (err error) {
	if err = a.receivePrograms(a.start.Apps); err != nil {
		return err
	}
	if a.replacement, err = a.prepareReplacement(); err != nil {
		return err
	}
	if a.start.Cover {
		if err := a.collectCoverage(); err != nil {
			return err
		}
	}
	if a.address, err = a.socketAddress(); err != nil {
		return err
	}
	if a.server, err = listen(a.address, a.link.Link, &a.start.Job); err != nil {
		return err
	}
	a.groups, err = a.startRanks(a.start)
	return err
}

// startLater starts this host's ranks of a later world. A failure is only that of the ranks which it has stopped.
func (a *agent) startLater(start *control.Start) {
	var pids []int
	err := a.receivePrograms(start.Apps)
	if err == nil {
		pids, err = a.startRanks(start)
	}
	for _, r := range start.Ranks[len(pids):] {
		a.server.forget(r.Rank)
		exit := &control.Exit{Code: codeCannotRun, NotStarted: limits.Explain(err).Error()}
		a.link.Post(&control.Message{Kind: control.KindExited, Rank: r.Rank, Exit: exit})
	}
}

// startRanks returns the process ids of the ranks that it has started, even with an error.
func (a *agent) startRanks(start *control.Start) (pids []int, err error) {
	// Each rank needs two pipes and two sockets, and the agent a few descriptors.
	var limit syscall.Rlimit
	ranks := len(a.running) + len(start.Ranks)
	if need := 4*ranks + 32; syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil && limit.Cur < uint64(need) {
		return nil, fmt.Errorf("%d ranks need %d open files, and the limit is %d: raise ulimit -n", ranks, need, limit.Cur)
	}
	programs, err := a.preparePrograms(start)
	if err != nil {
		return nil, err
	}
	commands, err := a.commands(start, programs)
	if err != nil {
		return nil, err
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	a.server.expect(start)
	started := &control.Message{Kind: control.KindStarted}
	for i, r := range start.Ranks {
		command := *commands[i]
		command.env = command.env.withProcs(r.Procs)
		err = boundTo(r.CPUs, func() error {
			pid, err := a.spawn(start, r.Rank, &command, null)
			if err == nil {
				started.Pids, started.Ranks = append(started.Pids, pid), append(started.Ranks, r.Rank)
			}
			return err
		})
		if err != nil {
			break
		}
	}
	a.link.Post(started)
	return started.Pids, err
}

// commands returns what to run for each of this host's ranks.
func (a *agent) commands(start *control.Start, programs map[int]*program) (commands []*program, err error) {
	for _, r := range start.Ranks {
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

// spawn starts the process that the launcher numbers rank.
func (a *agent) spawn(start *control.Start, rank int, p *program, stdin *os.File) (pid int, err error) {
	shown := start.Job.ShownAs(rank - start.Job.First)
	var childEnds []*os.File
	defer func() {
		for _, f := range childEnds {
			f.Close()
		}
	}()
	noDescriptor := func(err error) error { return fmt.Errorf("cannot start rank %d: %w", shown, err) }
	if rank == start.Stdin {
		r, w, err := os.Pipe()
		if err != nil {
			return 0, noDescriptor(err)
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
			return 0, noDescriptor(err)
		}
		files, childEnds = append(files, w.Fd()), append(childEnds, w) // Fd makes the rank's end blocking
		a.forwarders.Go(func() { a.forwardOutput(r, kind, shown) })
	}
	// Only this goroutine starts processes, so only this rank inherits the socket.
	// The socket keeps its descriptor number, which is above the low ones that shell
	// scripts redirect.
	pmiSocket := -1
	if start.Job.First == 0 { // a later world could not reach its parent through PMI
		if pmiSocket, err = a.server.servePMI(rank); err != nil {
			return 0, noDescriptor(err)
		}
		defer syscall.Close(pmiSocket)
	}
	env := rankEnvironment(p.env, start, rank-start.Job.First, a.address, pmiSocket)
	if a.signals.inTask && os.Getenv("SLURM_STEP_ID") != "" {
		env = taskEnvironment(env, start)
	}
	pid, err = syscall.ForkExec(p.path, p.args, &syscall.ProcAttr{
		Dir:   p.dir,
		Env:   env,
		Files: files,
		Sys:   attributes,
	})
	if err != nil {
		return 0, &startError{codeCannotRun, fmt.Errorf("cannot start rank %d: %s: %w%s", shown, p.args[0], err, execHint(err))}
	}
	a.running[pid] = rank
	return pid, nil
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
	if s, ok := <-a.stdin; ok {
		_, _ = io.Copy(w, s) // a rank need not read its input
	}
}
