package launcher

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/gompi/gompi/internal/base/locality"
	"github.com/gompi/gompi/launcher/internal/placement"
)

// planWithSurvey makes the job's plan. Where the hardware decides how many ranks a host gets, as with
// ppr:2:package, it first asks the hosts for their topologies: they may differ, and this one may be a login node.
func planWithSurvey(ctx context.Context, job *Job) (*plan, error) {
	pl, err := newPlacer(job)
	if err != nil {
		return nil, err
	}
	p, err := newPlan(job, pl)
	if len(pl.assumed) == 0 {
		return p, err
	}
	if err := pl.survey(ctx, *job); err != nil {
		return nil, err
	}
	return newPlan(job, pl)
}

// survey starts an agent on each assumed host, as for a job that ends before its first rank. So hosts
// are reached in the one way, and the job itself then involves only those that get ranks.
func (pl *placer) survey(ctx context.Context, job Job) error {
	job.Programs = []Program{{Args: []string{os.DevNull}, Env: job.Programs[0].Env}}
	job.BuildFlags, job.CoverDir, job.OutputDir, job.Reducers = nil, "", "", ""
	job.SpareHosts = ""
	job.VirtualNodes, job.Stdin, job.Preload, job.ReplaceMPI, job.Debug = 0, nil, false, false, false
	p, err := newPlan(&job, &placer{assumed: pl.assumed, surveying: true})
	if err != nil {
		return err
	}
	r, err := newRun(&job, p)
	if err != nil {
		return err
	}
	errSurveyed := errors.New("surveyed")
	r.onConnected = func() error { return errSurveyed }
	if err := r.execute(ctx); !errors.Is(err, errSurveyed) {
		return err
	}
	pl.surveyed = map[string]*locality.Topology{}
	for _, h := range p.hosts {
		pl.surveyed[strings.ToLower(h.Name)] = &h.hello.Topology
	}
	return nil
}

// predict describes the job's plan without asking any host.
func predict(job *Job) (string, error) {
	const caveat = "the other hosts' topologies are taken to be like this one's"
	pl, err := newPlacer(job)
	if err != nil {
		return "", err
	}
	p, err := newPlan(job, pl)
	assumes := len(pl.assumed) > 0
	var bindings string
	if err == nil && job.ReportBindings {
		own := placement.Machine{Topology: locality.CurrentTopology()}
		machines := make([]placement.Machine, len(p.placed.Hosts))
		for i, h := range p.hosts[:len(machines)] {
			if machines[i], assumes = own, assumes || !h.local; h.local {
				machines[i].ID = "this one"
			}
		}
		if err = p.bind(machines); err == nil {
			bindings = strings.Join(p.describeBindings(machines), "\n") + "\n"
		}
	}
	switch {
	case err != nil && assumes:
		return "", fmt.Errorf("%w; %s", err, caveat)
	case err != nil:
		return "", err
	case assumes:
		return p.String() + bindings + "note: " + caveat + "\n", nil
	}
	return p.String() + bindings, nil
}
