package rma

import (
	"fmt"
	"os"
)

// createWindowFile makes a temporary file, and returns a path by which other processes can open it.
// Where it can that is the descriptor's, so that a kill leaves nothing behind. Otherwise remove is
// true, and the caller must remove the path.
func createWindowFile() (file *os.File, path string, remove bool, err error) {
	if file, err = createUnnamed(); err == nil {
		if path, ok := descriptorPath(file); ok {
			return file, path, false, nil
		}
		file.Close()
	}
	if file, err = os.CreateTemp("", "gompi-window-"); err != nil {
		return nil, "", false, err
	}
	if path, ok := descriptorPath(file); ok && os.Remove(file.Name()) == nil {
		return file, path, false, nil
	}
	return file, file.Name(), true, nil
}

func descriptorPath(file *os.File) (path string, ok bool) {
	path = fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), file.Fd())
	_, err := os.Stat(path)
	return path, err == nil
}
