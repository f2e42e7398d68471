package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gompi/gompi/launcher/internal/mpich"
)

// prepareReplacement finds or receives the libraries that stand in for MPICH's, and returns a path of
// their lib folder that LD_PRELOAD can hold. That is empty if the job keeps its MPI library.
func (a *agent) prepareReplacement() (string, error) {
	r := a.start.Replacement
	if r == nil {
		return "", nil
	}
	dir := r.Dir
	if r.Sizes == nil && mpich.CanPreload(dir) {
		return dir, nil
	}
	sessionDir, err := a.makeSessionDir()
	if err != nil {
		return "", err
	}
	for i, size := range r.Sizes {
		dir = filepath.Join(sessionDir, "lib")
		if err := a.receiveFile(len(a.start.Apps)+i, filepath.Join(dir, mpich.Files[i]), size); err != nil {
			return "", fmt.Errorf("cannot store a copy of %s: %w", mpich.Files[i], err)
		}
	}
	if r.Architecture != runtime.GOARCH { // then this agent is the host's own gompirun
		if dir, err = mpich.Find(); err != nil {
			return "", err
		}
	}
	if !mpich.CanPreload(dir) {
		link := filepath.Join(sessionDir, "installed")
		if !mpich.CanPreload(link) {
			return "", fmt.Errorf("--replace-mpi needs a TMPDIR without a space, colon or dollar sign, since LD_PRELOAD cannot name %s", link)
		}
		return link, os.Symlink(dir, link)
	}
	return dir, nil
}

// adaptToLibrary has a program load the libraries in replacement, unless that is empty. It refuses one whose
// ranks would each run alone, unless there is only one.
func (a *agent) adaptToLibrary(p *program, replacement string) error {
	if replacement != "" {
		p.env = p.env.with("LD_PRELOAD=" + mpich.Preload(replacement, p.env.get("LD_PRELOAD")))
	} else if a.start.Job.Size == 1 {
		return nil
	}
	if p.env.get(mpich.OpenMPIVariable) == "" {
		p.env = p.env.with(mpich.OpenMPIVariable + "=" + mpich.OpenMPIRefusal)
	}
	if err := mpich.RefuseOpenMPI(p.path); err != nil {
		return &startError{codeCannotRun, err}
	}
	return nil
}
