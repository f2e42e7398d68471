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

// start tells every agent to start its ranks.
func (r *run) start() {
	p := r.plan
	r.broadcast(&control.Message{Kind: control.KindPlacement, Start: &control.Start{Job: bootstrap.Job{Node: p.node, Hosts: p.nodeNames}}})
	job := bootstrap.Job{ID: r.id, Size: p.size, Secret: r.secret, Reducers: len(p.node) - p.size}
	job.Check, job.Trace, job.Profile = r.job.Check, r.job.Trace != "", r.job.profiled()
	job.CPUProfile, job.MemProfile = r.job.CPUProfile != "", r.job.MemProfile != ""
	job.KeepGoing, job.Debug = r.job.KeepGoing, r.job.Debug
	if r.job.OutputDir == "" {
		job.StdoutIsTerminal, job.StderrIsTerminal = isTerminal(r.job.Stdout), isTerminal(r.job.Stderr)
	}
	job.OneMachine = len(p.hosts) == 1 || !slices.ContainsFunc(p.hosts, func(h *host) bool { return !h.local })
	for _, h := range p.hosts {
		go r.serve(h)
		start := &control.Start{Job: job, Apps: slices.Clone(r.apps), Ranks: h.ranks, Stdin: -1}
		start.KillAfter, start.KeepDetached = r.killAfter(), r.job.KeepDetached
		start.Cover, start.Debug = r.job.CoverDir != "", r.debugOn(h)
		for i := 0; h.Rack != "" && i < len(start.Apps); i++ {
			start.Apps[i].Env = append(slices.Clip(start.Apps[i].Env), "GOMPI_RACK="+h.Rack)
		}
		start.Job.MachineRanks, start.Job.RanksBefore, start.Job.Oversubscribed = h.machineRanks, h.ranksBefore, h.oversubscribed
		if r.job.Stdin != nil && p.hostOf[r.job.StdinRank] == h {
			start.Stdin = r.job.StdinRank
		}
		files, err := openPreloaded(h, start.Apps)
		if err == nil {
			files, err = r.openReplacement(h, start, files)
		}
		if err == nil {
			err = r.tree.send([]*host{h}, control.Message{Kind: control.KindStart, Start: start})
		}
		if err != nil {
			r.failJob(&Error{Code: 1, Rank: -1, Host: h.Name, Cause: limits.Explain(err).Error()})
		}
		go r.sendInputs(h, files, start.Stdin)
	}
}

// needsCopy reports whether h, if it is remote, is sent the executable of an App.
func (h *host) needsCopy(apps []control.App, app int) bool {
	return apps[app].Path != "" && slices.ContainsFunc(h.ranks, func(r control.Rank) bool { return r.App == app })
}

// preloadedSize returns the bytes of the executables that a remote host is sent.
func (r *run) preloadedSize(h *host) (size int64) {
	for i, app := range r.apps {
		if !h.needsCopy(r.apps, i) {
			continue
		}
		if info, err := os.Stat(app.Path); err == nil { // openPreloaded reports an error
			size += info.Size()
		}
	}
	return size + r.replacementSize()
}

// openPreloaded opens, by App, the executables that h needs a copy of.
func openPreloaded(h *host, apps []control.App) ([]*os.File, error) {
	files := make([]*os.File, len(apps))
	for i := range apps {
		app := &apps[i]
		if h.local || !h.needsCopy(apps, i) {
			continue
		}
		var err error
		if files[i], app.PreloadSize, err = openSized(app.Path); err != nil {
			return files, err
		}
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
func (r *run) sendInputs(h *host, files []*os.File, stdin int) {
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
	if stdin >= 0 {
		send(control.Stdin, stdin, r.job.Stdin)
	}
}
