package rdma

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
)

func TestLauncherPID(t *testing.T) {
	// Each case gives the environments of the rank and of its ancestors, which are 9, 8, 7...
	for name, c := range map[string]struct {
		chain []string
		want  int
	}{
		"no wrapper":                  {[]string{"PMI_RANK=0", "A=1"}, 9},
		"two wrappers":                {[]string{"A=2 PMI_RANK=3", "PMI_RANK=3", "PMI_RANK=3 A=1", "A=1"}, 7},
		"a job inside a rank":         {[]string{"PMI_RANK=0 GOMPI_AGENT=b", "PMI_RANK=0 GOMPI_AGENT=b", "PMI_RANK=0 GOMPI_AGENT=a"}, 8},
		"the launcher is root's":      {[]string{"PMIX_RANK=1", "PMIX_RANK=1"}, 8},
		"a wrapper that sets its own": {[]string{"RANK=1 PMI_RANK=1", "PMI_RANK=1", ""}, 8},
		"no launcher":                 {[]string{"A=1", "A=1", "A=1"}, 9},
	} {
		proc := fstest.MapFS{}
		for i, variables := range c.chain {
			folder := fmt.Sprint(10 - i)
			if i == 0 {
				folder = "self"
			}
			proc[folder+"/environ"] = &fstest.MapFile{Data: []byte(strings.ReplaceAll(variables, " ", "\x00"))}
			proc[folder+"/status"] = &fstest.MapFile{Data: fmt.Appendf(nil, "Name:\tsh\nPid:\t%d\nPPid:\t%d\n", 10-i, 9-i)}
		}
		if got := launcherPID(proc, 9); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
