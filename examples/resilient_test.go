//go:build !race

package examples

import (
	"path/filepath"
	"testing"
)

func TestResilient(t *testing.T) {
	stdout, stderr, err := launch(t, []string{"--keep-going", "-np", "4"}, "resilient", "-kill", "0,2")
	if err != nil {
		t.Errorf("%v\n%s", err, stderr)
	}
	wantText(t, stdout, "There are 78498 primes below 1000000, say 2 of 4 ranks\n")
	wantText(t, stderr, "gompirun: rank 0 on ", "gompirun: rank 2 on ", "(SIGKILL); the job goes on")
	wantText(t, failureOutput(t, 3, "resilient"), "gompirun: rank 1 on ", "SIGKILL")
	wantText(t, failureOutput(t, 3, "resilient", "-kill", "3"), `"3" is not one of the 3 ranks`)
}

func TestResilientRestoresACheckpoint(t *testing.T) {
	stdout, stderr, err := launch(t, []string{"--keep-going", "-np", "4"}, "resilient", "-kill", "0,2", "-checkpoint", filepath.Join(t.TempDir(), "primes.npy"))
	if err != nil {
		t.Errorf("%v\n%s", err, stderr)
	}
	wantText(t, stdout, "Rank 0 goes on at round 3 ", "Rank 2 goes on at round 4 ", "There are 78498 primes below 1000000, say all 4 ranks\n")
	wantText(t, stderr, "gompirun: rank 0 starts again on ", "gompirun: rank 2 starts again on ")
}
