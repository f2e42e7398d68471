package launcher

import "os"

// A job's trace and profiles go to files that are opened before it starts, so that a bad path
// costs no run. They are emptied only once it has started, so that a failed build loses no earlier result.

func openResultFile(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
}

// emptyResultFile does nothing to a pipe or a terminal.
func emptyResultFile(f *os.File) error {
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	return f.Truncate(0)
}
