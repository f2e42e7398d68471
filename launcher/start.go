package launcher

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/launcher/internal/agent"
	"github.com/gompi/gompi/launcher/internal/control"
)

// resolveApps builds the programs that are Go source, and finds the executables
// that are to be copied to other hosts.
func (r *run) resolveApps(ctx context.Context, built *builds) error {
	cwd, err := os.Getwd()
	if err != nil {
		return jobError(1, "cannot find the working directory: %v", err)
	}
	var settings []string
	for _, v := range setting.Variables() {
		if value, ok := os.LookupEnv(v.Name); ok {
			settings = append(settings, v.Name+"="+value)
		}
	}
	for _, program := range r.job.Programs {
		app := control.App{Args: program.Args, Env: slices.DeleteFunc(slices.Concat(settings, program.Env), describesThisNode), Dir: program.Dir, LaunchDir: cwd}
		if app.Dir != "" && !filepath.IsAbs(app.Dir) {
			app.Dir = filepath.Join(cwd, app.Dir)
		}
		if source, ok := findSource(app.Args[0], app.Dir, cwd); ok {
			app.Path, err = built.get(ctx, source, cwd)
		} else if r.job.Preload {
			app.Path, err = agent.LookPath(app.Args[0], os.Getenv("PATH"), cmp.Or(app.Dir, cwd), cwd)
		}
		if err != nil {
			return jobError(1, "%v", limits.Explain(err))
		}
		r.apps = append(r.apps, app)
	}
	if len(r.job.BuildFlags) > 0 && len(built.paths) == 0 {
		return jobError(codeUsage, "%s is for go build, but %s is not Go source: name its package folder or .go file, or build it that way yourself",
			r.job.BuildFlags[0], r.job.Programs[0].Args[0])
	}
	// A reducer must agree with the ranks on their settings.
	r.apps = append(r.apps, control.App{Args: []string{"gompi-reducer", bootstrap.ReducerFlag}, Env: r.apps[0].Env, LaunchDir: cwd, Self: true})
	return r.findReplacement()
}

// describeJob returns what all the job's worlds are told alike.
func (r *run) describeJob() bootstrap.Job {
	job := bootstrap.Job{ID: r.id, Launcher: r.id, Secret: r.secret, Slots: r.plan.slots()}
	job.Check, job.Trace, job.Profile = r.job.Check, r.job.Trace != "", r.job.profiled()
	job.CPUProfile, job.MemProfile = r.job.CPUProfile != "", r.job.MemProfile != ""
	job.KeepGoing, job.Debug = r.job.KeepGoing, r.job.Debug
	if r.job.OutputDir == "" {
		job.StdoutIsTerminal, job.StderrIsTerminal = isTerminal(r.job.Stdout), isTerminal(r.job.Stderr)
	}
	return job
}

// start tells every agent to start its ranks.
func (r *run) start() {
	p := r.plan
	r.broadcast(&control.Message{Kind: control.KindPlacement, Start: &control.Start{Job: bootstrap.Job{Node: p.node, Hosts: p.nodeNames, OnMachine: r.describeFirstWorld()}}})
	job := r.describeJob()
	job.Size, job.Reducers = p.size, len(p.node)-p.size
	job.OneMachine = !slices.ContainsFunc(p.hostOf, func(h *host) bool { return h != p.hostOf[0] }) || !slices.ContainsFunc(p.hostOf, func(h *host) bool { return !h.local })
	for _, h := range p.hosts {
		r.startAgent(h, job)
	}
}

// startAgent tells an agent about the job, and to start its ranks of the first world, if it has any.
func (r *run) startAgent(h *host, job bootstrap.Job) {
	go r.serve(h)
	start := &control.Start{Job: job, Apps: r.apps, Ranks: h.ranks, Stdin: -1}
	start.KillAfter, start.KeepDetached = r.killAfter(), r.job.KeepDetached
	start.Cover, start.Debug = r.job.CoverDir != "", r.debugOn(h)
	start.Job.MachineRanks, start.Job.RanksBefore, start.Job.Oversubscribed = h.machineRanks, h.ranksBefore, h.oversubscribed
	if r.job.Stdin != nil && r.plan.hostOf[r.job.StdinRank] == h {
		start.Stdin = r.job.StdinRank
	}
	h.ready = true
	r.sendStart(h, control.KindStart, start)
}

// sendStart sends a host an order to start ranks, and then the files that it needs for that.
func (r *run) sendStart(h *host, kind control.Kind, start *control.Start) {
	start.Apps = slices.Clone(start.Apps)
	for i := 0; h.Rack != "" && i < len(start.Apps); i++ {
		start.Apps[i].Env = append(slices.Clip(start.Apps[i].Env), "GOMPI_RACK="+h.Rack)
	}
	files, err := openPreloaded(h, start)
	if err == nil && kind == control.KindStart {
		files, err = r.openReplacement(h, start, files)
	}
	if err == nil {
		err = r.tree.send([]*host{h}, control.Message{Kind: kind, Start: start})
	}
	if err != nil {
		r.failJob(&Error{Code: 1, Rank: -1, Host: h.Name, Cause: limits.Explain(err).Error()})
	}
	before, sent := h.sent, make(chan struct{})
	h.sent = sent
	go func() {
		if before != nil {
			<-before // the agent takes the files in the order of the starts
		}
		r.sendInputs(h, files, start.Stdin, sent)
	}()
}

// needsCopy reports whether h, if it is remote, is sent the executable of an App.
func (h *host) needsCopy(apps []control.App, ranks []control.Rank, app int) bool {
	return apps[app].Path != "" && !h.copied[apps[app].Path] && slices.ContainsFunc(ranks, func(r control.Rank) bool { return r.App == app })
}

// preloadedSize returns the bytes of the executables that a remote host is sent.
func (r *run) preloadedSize(h *host) (size int64) {
	for i, app := range r.apps {
		if !h.needsCopy(r.apps, h.ranks, i) {
			continue
		}
		if info, err := os.Stat(app.Path); err == nil { // openPreloaded reports an error
			size += info.Size()
		}
	}
	return size + r.replacementSize()
}

// preloadHint returns what to add to the failure of h's agent, if that lacks a program which this host has.
func (r *run) preloadHint(h *host, cause string) string {
	for _, app := range r.apps {
		if h.local || app.Self || cause != agent.NotFound(app.Args[0]) {
			continue
		}
		if _, err := agent.LookPath(app.Args[0], os.Getenv("PATH"), cmp.Or(app.Dir, app.LaunchDir), app.LaunchDir); err == nil {
			return "; this host has it, and --preload-binary copies it there"
		}
	}
	return ""
}

// openPreloaded opens, by App, the executables that h needs a copy of.
func openPreloaded(h *host, start *control.Start) ([]*os.File, error) {
	apps := start.Apps
	files := make([]*os.File, len(apps))
	for i := range apps {
		app := &apps[i]
		if h.local || !h.needsCopy(apps, start.Ranks, i) {
			continue
		}
		var err error
		if files[i], app.PreloadSize, err = openSized(app.Path); err != nil {
			return files, err
		}
		h.copied[app.Path] = true
	}
	return files, nil
}

func openSized(path string) (*os.File, int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	if info.Size() == 0 {
		return nil, 0, fmt.Errorf("%s is empty", path)
	}
	f, err := os.Open(path)
	return f, info.Size(), err
}

// sendInputs sends a host its preloaded executables and then the job's standard
// input. It ignores errors, because the agent and serve report a broken link.
func (r *run) sendInputs(h *host, files []*os.File, stdin int, filesSent chan<- struct{}) {
	send := func(kind control.StreamKind, index int, from io.Reader) {
		if s, err := h.link.Open(kind, index); err == nil {
			_, _ = io.Copy(s, from)
			s.Close()
		}
	}
	for app, f := range files {
		if f != nil {
			send(control.Program, app, f)
			f.Close()
		}
	}
	close(filesSent)
	if stdin >= 0 {
		send(control.Stdin, stdin, r.job.Stdin)
	}
}
