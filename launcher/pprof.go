package launcher

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/internal/mpi/diag"
	"github.com/gompi/gompi/launcher/internal/profiles"
)

// pprofFiles gathers the ranks' profiles for Job.CPUProfile and Job.MemProfile.
type pprofFiles struct {
	cpu, memory pprofFile
	last        []*diag.Pprof // by rank, without the profiles; nil if it has sent none
	merging     sync.WaitGroup
}

// pprofFile is one of the two files. Its file is nil if the job does not ask for it.
type pprofFile struct {
	profiles.Merger
	name      string
	file      *os.File
	firstFail sync.Once
	err       error
}

func createPprofFiles(job *Job, size int) (*pprofFiles, error) {
	p := &pprofFiles{last: make([]*diag.Pprof, size)}
	if err := p.cpu.create("CPU profile", job.CPUProfile); err != nil {
		return nil, err
	}
	err := p.memory.create("memory profile", job.MemProfile)
	if err == nil && p.cpu.file != nil && p.memory.file != nil && sameDestination(p.cpu.file, p.memory.file) {
		err = errors.New("the CPU profile and the memory profile need a file each")
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (f *pprofFile) create(name, path string) (err error) {
	f.name = name
	if path == "" {
		return nil
	}
	if f.file, err = openResultFile(path); err != nil {
		return fmt.Errorf("cannot write the %s: %w", name, limits.Explain(err))
	}
	return nil
}

func (p *pprofFiles) wanted() bool { return p.cpu.file != nil || p.memory.file != nil }

func (p *pprofFiles) close() {
	p.cpu.file.Close()
	p.memory.file.Close()
}

// add takes a rank's report. It does not hold up the event loop.
func (p *pprofFiles) add(rank int, host string, report *diag.Pprof) {
	from := profiles.Source{Rank: rank, PID: report.PID, Host: host}
	p.last[rank] = &diag.Pprof{Last: report.Last, Problem: report.Problem}
	if len(report.Memory) > 0 {
		p.memory.Replace(from, report.Memory)
	}
	if len(report.CPU) > 0 {
		p.merging.Go(func() {
			if err := p.cpu.Add(from, report.CPU); err != nil {
				p.cpu.firstFail.Do(func() { p.cpu.err = err })
			}
		})
	}
}

// write writes the files once the job has ended.
func (p *pprofFiles) write() error {
	p.merging.Wait()
	return errors.Join(p.cpu.write(), p.memory.write())
}

func (f *pprofFile) write() error {
	switch {
	case f.file == nil:
		return nil
	case f.Empty():
		return fmt.Errorf("no rank sent a %s", f.name)
	}
	if err := errors.Join(f.err, f.Write(f.file), f.file.Close()); err != nil {
		return fmt.Errorf("cannot write the %s: %w", f.name, limits.Explain(err))
	}
	return nil
}

// gaps says which ranks are missing from the files, wholly or in part, and why.
func (p *pprofFiles) gaps() (lines []string) {
	ranks := map[string][]int{}
	for rank, last := range p.last {
		var why string
		switch {
		case last == nil:
			why = "ended too soon, or not a Go program that joins the job"
		case last.Problem != "":
			why = last.Problem
		case !last.Last:
			why = "ended abruptly, so the last samples are lost"
		default:
			continue
		}
		ranks[why] = append(ranks[why], rank)
	}
	for _, why := range slices.Sorted(maps.Keys(ranks)) {
		lines = append(lines, fmt.Sprintf("the profile is incomplete for these ranks: %s (%s)", diag.RankList(ranks[why]), why))
	}
	return lines
}
