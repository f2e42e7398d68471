package launcher

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/internal/base/version"
	"github.com/gompi/gompi/internal/mpi/diag"
)

func (j *Job) profiled() bool { return j.Profile || j.ProfileFile != "" }

// jobProfile gathers the ranks' reports for Job.Profile and Job.ProfileFile.
type jobProfile struct {
	start time.Time
	// reports has each rank's latest. Only the last is ever decoded.
	reports map[int][]byte
	file    *os.File // nil unless the job asks for one
}

// createProfile opens the file. Others are the job's other files, which may be nil.
func createProfile(path string, others ...*os.File) (p *jobProfile, err error) {
	p = &jobProfile{start: time.Now(), reports: map[int][]byte{}}
	if path == "" {
		return p, nil
	}
	if p.file, err = openResultFile(path); err != nil {
		return nil, fmt.Errorf("cannot write the profile: %w", limits.Explain(err))
	}
	for _, other := range others {
		if other != nil && sameDestination(p.file, other) {
			p.file.Close()
			return nil, errors.New("the profile needs a file of its own")
		}
	}
	return p, nil
}

// merge returns the profile of a job whose ranks run on these hosts.
func (p *jobProfile) merge(id string, command, hosts []string) *diag.JobProfile {
	profiles := make([]*diag.Profile, len(hosts))
	for rank := range profiles {
		if profile, err := diag.Decode[diag.Profile](p.reports[rank]); err == nil {
			profiles[rank] = profile
		}
	}
	all := diag.Merge(profiles, hosts)
	all.Job, all.Command, all.Start, all.Release = id, command, p.start, version.String()
	return all
}

// save writes the file, if the job asks for one.
func (p *jobProfile) save(all *diag.JobProfile) error {
	if p.file == nil {
		return nil
	}
	if err := errors.Join(json.NewEncoder(p.file).Encode(all), p.file.Close()); err != nil {
		return fmt.Errorf("cannot write the profile: %w", limits.Explain(err))
	}
	if len(p.reports) == 0 {
		return errors.New("no rank sent a profile")
	}
	return nil
}
