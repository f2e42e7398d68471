//go:build !race

package examples

import (
	"strings"
	"testing"

	"github.com/gompi/gompi/gpu"
)

func TestGPU(t *testing.T) {
	if _, err := gpu.Count(); err != nil {
		wantText(t, failureOutput(t, 2, "gpu"), strings.TrimPrefix(err.Error(), "gpu.Count: "))
		return
	}
	wantText(t, output(t, 4, "gpu"), "over 4 ranks", "are right")
}

func TestGPUKernels(t *testing.T) {
	if _, err := gpu.Count(); err != nil {
		t.Skipf("needs a GPU: %v", err)
	}
	for _, how := range []string{"host", "stream", "kernel"} {
		wantText(t, output(t, 3, "jacobi", "-exchange", how), "the result is right")
	}
	wantText(t, output(t, 4, "moe"), "all results are right")
}
