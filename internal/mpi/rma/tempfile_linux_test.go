package rma

import (
	"os"
	"strings"
	"testing"
)

// A rank that is killed before it can remove a name would leave the file behind.
func TestAWindowsFileNeverHasAName(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	trial, err := createUnnamed()
	if err != nil {
		t.Skip(err)
	}
	trial.Close()
	file, path, remove, err := createWindowFile()
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if target, err := os.Readlink(path); err != nil || remove || strings.Contains(target, "gompi-window-") {
		t.Errorf("%s leads to %q (%v), and remove is %v", path, target, err, remove)
	}
}
