package join

import (
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/launcher/bootstrap/tcpstar"
)

// A process that a launcher calls one of several ranks never runs alone in silence.
func FuzzEnvironment(f *testing.F) {
	f.Add("RANK=1 WORLD_SIZE=2 MASTER_ADDR=[::1] MASTER_PORT=5 LOCAL_WORLD_SIZE=2 " + tcpstar.SecretVariable + "=0123456789abcdef0123456789abcdef")
	f.Add("SLURM_STEP_NUM_TASKS=2 PMIX_RANK=1 PMIX_NAMESPACE=slurm.pmix.1")
	f.Add("OMPI_COMM_WORLD_SIZE=2 PALS_RANKID=0 PMI_PORT=h:1")
	f.Fuzz(func(t *testing.T, entries string) {
		env := map[string]string{}
		for entry := range strings.FieldsSeq(entries) {
			name, value, _ := strings.Cut(entry, "=")
			env[name] = value
		}
		join, err := detectExternal(func(name string) string { return env[name] })
		if join != nil && err != nil || join == nil && err == nil && env["OMPI_COMM_WORLD_SIZE"] == "2" && env[joinedVariable] == "" {
			t.Errorf("%v: a way to join: %t, the error: %v", env, join != nil, err)
		}
	})
}
