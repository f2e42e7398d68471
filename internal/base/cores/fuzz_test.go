package cores

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func FuzzCgroups(f *testing.F) {
	f.Add("0::/job\n", "1 0 0:1 / /cg rw shared:1 - cgroup2 cgroup2 rw\n", "150000 100000\n")
	f.Add("2:cpu,cpuacct:/a b/job\n", `2 0 0:2 /a\040b /cg rw - cgroup cgroup rw,cpu`, "max 100000\n")
	root := f.TempDir()
	f.Fuzz(func(t *testing.T, cgroup, mounts, quota string) {
		if strings.Contains(mounts, "..") {
			t.Skip("it may name any folder")
		}
		for name, text := range map[string]string{"proc/self/cgroup": cgroup, "proc/self/mountinfo": mounts, "cg/job/cpu.max": quota} {
			path := filepath.Join(root, name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)); err != nil {
				t.Fatal(err)
			}
		}
		if quotas := readQuotas(root); len(quotas) > 1 || len(quotas) == 1 && !(quotas[0].CPUs >= 0) {
			t.Errorf("got %v", quotas)
		}
	})
}
