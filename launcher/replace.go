package launcher

import (
	"os"
	"path/filepath"
	"runtime"

	"github.com/gompi/gompi/launcher/internal/control"
	"github.com/gompi/gompi/launcher/internal/mpich"
)

// findReplacement finds the libraries that stand in for MPICH's, if the job asks for them.
func (r *run) findReplacement() (err error) {
	if !r.job.ReplaceMPI {
		return nil
	}
	if r.replacement, err = mpich.Find(); err != nil {
		return jobError(codeUsage, "%v", err)
	}
	return nil
}

// replacementSize returns the bytes of those libraries, which every remote host is sent.
func (r *run) replacementSize() (size int64) {
	if r.replacement == "" {
		return 0
	}
	for _, name := range mpich.Files {
		if info, err := os.Stat(filepath.Join(r.replacement, name)); err == nil { // openReplacement reports an error
			size += info.Size()
		}
	}
	return size
}

// openReplacement describes those libraries in start, and appends to files the ones that h needs a copy of.
func (r *run) openReplacement(h *host, start *control.Start, files []*os.File) ([]*os.File, error) {
	if r.replacement == "" {
		return files, nil
	}
	start.Replacement = &control.Replacement{Dir: r.replacement, Architecture: runtime.GOARCH}
	if h.local {
		return files, nil
	}
	for _, name := range mpich.Files {
		f, size, err := openSized(filepath.Join(r.replacement, name))
		if err != nil {
			return files, err
		}
		files, start.Replacement.Sizes = append(files, f), append(start.Replacement.Sizes, size)
	}
	return files, nil
}
