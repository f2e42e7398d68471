package join

import (
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/launcher/bootstrap/pmiclient"
)

func environment(settings string) func(string) string {
	return func(name string) string {
		for setting := range strings.FieldsSeq(settings) {
			if value, ok := strings.CutPrefix(setting, name+"="); ok {
				return value
			}
		}
		return ""
	}
}

func TestExternalEnvironments(t *testing.T) {
	const torch = "RANK=1 WORLD_SIZE=2 MASTER_ADDR=127.0.0.1 MASTER_PORT=1 "
	for _, alone := range []string{
		"", "GOMPI_SECRET=s", "RANK=3", "SLURM_NTASKS=4", "SLURM_STEP_NUM_TASKS=1",
		"PMI_SIZE=1 PMI_RANK=0 PALS_RANKID=0", "GOMPI_JOINED=1 PMI_SIZE=8 PMIX_RANK=3",
		"SLURM_STEP_NUM_TASKS=1 PMIX_NAMESPACE=slurm.pmix.1.0 PMIX_RANK=0", "SLURM_STEP_NUM_TASKS=4 OMPI_COMM_WORLD_SIZE=1 PMIX_NAMESPACE=p PMIX_RANK=0",
		"GOMPI_JOINED=1 SLURM_STEP_NUM_TASKS=4 " + torch,
	} {
		if join, err := detectExternal(environment(alone)); join != nil || err != nil {
			t.Errorf("%s is not a world of one: %v", alone, err)
		}
	}
	for settings, want := range map[string]string{
		"SLURM_STEP_NUM_TASKS=4":                             "add --mpi=pmi2",
		"OMPI_COMM_WORLD_SIZE=2 PMIX_RANK=0":                 "OMPI_COMM_WORLD_SIZE=2 says that a launcher",
		"PMI_SIZE=8 PMI_RANK=0 PALS_RANKID=0":                "PMI_SIZE=8 says that a launcher",
		"PMI_SIZE=many":                                      "PMI_SIZE=many",
		"PALS_RANKID=0 SLURM_STEP_NUM_TASKS=1":               "PALS_RANKID=0",
		"ALPS_APP_PE=0":                                      "ALPS_APP_PE=0",
		"MV2_COMM_WORLD_SIZE=2":                              "neither PMI_FD nor PMIx",
		"PMI_PORT=h:1":                                       "without -pmi-port",
		torch:                                                "GOMPI_SECRET is not set",
		"GOMPI_SECRET=s RANK=2 " + torch:                     `RANK is "2", not a number from 0 to 1`,
		"GOMPI_SECRET=s GOMPI_JOIN_TIMEOUT=5m " + torch:      "want a number of seconds",
		"GOMPI_SECRET=s RANK=0 WORLD_SIZE=2 MASTER_ADDR=::1": "MASTER_PORT is not set",
	} {
		_, err := detectExternal(environment(settings))
		wantError(t, err, want)
	}
	for _, pmix := range []string{"PMIX_NAMESPACE=p PMIX_RANK=0 SLURM_STEP_NUM_TASKS=1", "PMIX_NAMESPACE=p PMIX_RANK=0 GOMPI_JOINED=1"} {
		if join, err := detectExternal(environment(pmix)); join == nil {
			t.Errorf("%s does not join through PMIx: %v", pmix, err)
		}
	}
	_, err := pmiclient.Joiner(environment("PMI_FD=999999 PMI_RANK=0 PMI_SIZE=1"))()
	wantError(t, err, "PMI_FD=999999 is not an open socket")
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}
