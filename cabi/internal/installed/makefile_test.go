//go:build system && linux && !race

package installed

import (
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/test/testenv"
)

func TestPlainMakeBuildsEverything(t *testing.T) {
	plan := run(t, nil, testenv.Program(t, "make"), "-n", "-C", "../../..")
	if !strings.Contains(plan, "./cmd/...") || !strings.Contains(plan, "libmpi_abi.so.1") {
		t.Errorf("make would run:\n%s", plan)
	}
}
