package hosts

import (
	"os"
	"path/filepath"
	"testing"
)

// FuzzAllocation gives each scheduler's variables a list of hosts, a count and a file.
func FuzzAllocation(f *testing.F) {
	f.Add("n[1-2],g", "2(x2),1", "n1 2 all.q@n1 UNDEFINED\nn2 1\n")
	f.Add("a 2 b 1", "", "a\na\nb\n")
	path := filepath.Join(f.TempDir(), "hosts")
	f.Fuzz(func(t *testing.T, list, counts, file string) {
		if err := os.WriteFile(path, []byte(file), 0o666); err != nil {
			t.Fatal(err)
		}
		for _, env := range []map[string]string{
			{"SLURM_JOB_ID": "1", "SLURM_JOB_NODELIST": list, "SLURM_TASKS_PER_NODE": counts},
			{"SLURM_JOB_ID": "1", "SLURM_JOB_NODELIST_HET_GROUP_0": list, "SLURM_JOB_CPUS_PER_NODE_HET_GROUP_0": counts},
			{"PBS_JOBID": "1", "PBS_NODEFILE": path},
			{"JOB_ID": "1", "PE_HOSTFILE": path},
			{"LSB_JOBID": "1", "LSB_MCPU_HOSTS": list},
			{"LSB_JOBID": "1", "LSB_HOSTS": list},
		} {
			found, _ := allocated(env)
			for _, h := range found {
				if !isSafeName(h.Name, "") && !isIPv6(h.Name) || h.Slots < 0 || h.Slots > MaxRanks {
					t.Errorf("%v gives the host %+v", env, h)
				}
			}
		}
	})
}
