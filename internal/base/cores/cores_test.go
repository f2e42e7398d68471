package cores

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestDivide(t *testing.T) {
	on := func(cpus string, processes int, quotas ...Quota) Group {
		return Group{Allowance{Kernel: "k", CPUs: cpus, Quotas: quotas}, processes}
	}
	elsewhere := on("0-3", 4)
	elsewhere.Kernel = "other"
	for name, c := range map[string]struct {
		groups []Group
		want   []Share
	}{
		"as many ranks as CPUs":    {[]Group{on("0-5", 6)}, []Share{{1, false}}},
		"more ranks":               {[]Group{on("0-1", 4)}, []Share{{0.5, true}}},
		"two machines":             {[]Group{on("0-3", 2), elsewhere}, []Share{{2, false}, {1, false}}},
		"a quota":                  {[]Group{on("0-63", 2, Quota{1, 1.5})}, []Share{{0.75, true}}},
		"pods with a quota each":   {[]Group{on("0-63", 2, Quota{1, 2}), on("0-63", 2, Quota{2, 8})}, []Share{{1, false}, {4, false}}},
		"pods under one quota":     {[]Group{on("0-63", 2, Quota{1, 2}, Quota{9, 2}), on("0-63", 2, Quota{9, 2})}, []Share{{0.5, true}, {0.5, true}}},
		"pods without quotas":      {[]Group{on("0-15", 2), on("0-15", 2)}, []Share{{4, false}, {4, false}}},
		"pods with their own CPUs": {[]Group{on("0-1", 4), on("2-9", 2)}, []Share{{0.5, true}, {4, false}}},
		"two bound to one CPU":     {[]Group{on("0", 1), on("0", 1), on("1-7", 1)}, []Share{{0.5, true}, {0.5, true}, {7, false}}},
		"one bound and one free":   {[]Group{on("0", 1), on("0-1", 1)}, []Share{{0.5, false}, {1.5, false}}},
		"overlapping masks":        {[]Group{on("0-1", 2), on("1-2", 2)}, []Share{{0.75, true}, {0.75, true}}},
	} {
		if got := Divide(c.groups); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestCount(t *testing.T) {
	for quota, want := range map[float64]int{0.5: 1, 2.5: 2, 100: 8} {
		if got := (Allowance{CPUs: "0-7", Quotas: []Quota{{1, quota}}}).Count(); got != want {
			t.Errorf("a quota of %v: got %d, want %d", quota, got, want)
		}
	}
}

func TestReadQuotas(t *testing.T) {
	const unified = "1 0 0:1 / /cg rw shared:1 - cgroup2 cgroup2 rw\n"
	for name, c := range map[string]struct {
		files map[string]string
		want  []float64
	}{
		"version 2, on ancestors": {map[string]string{
			"proc/self/cgroup": "0::/job/step/task\n", "proc/self/mountinfo": unified,
			"cg/job/cpu.max": "800000 100000\n", "cg/job/step/cpu.max": "75000 50000\n", "cg/job/step/task/cpu.max": "max 100000\n",
		}, []float64{1.5, 8}},
		"a cgroup namespace": {map[string]string{
			"proc/self/cgroup": "0::/\n", "proc/self/mountinfo": unified, "cg/cpu.max": "200000 100000\n", "cpu.max": "1 1\n",
		}, []float64{2}},
		"version 1, partly mounted": {map[string]string{
			"proc/self/cgroup": "3:cpuset:/x\n2:cpu,cpuacct:/pod a/c\n0::/\n",
			"proc/self/mountinfo": unified + `2 0 0:2 /pod\040a /v1 rw - cgroup cgroup rw,cpu,cpuacct` + "\n" +
				"3 0 0:3 / /set rw - cgroup cgroup rw,cpuset\n",
			"v1/cpu.cfs_quota_us": "300000\n", "v1/cpu.cfs_period_us": "100000\n",
			"v1/c/cpu.cfs_quota_us": "-1\n", "v1/c/cpu.cfs_period_us": "100000\n",
		}, []float64{3}},
		"another cgroup is mounted": {map[string]string{
			"proc/self/cgroup": "0::/mine\n", "proc/self/mountinfo": "1 0 0:1 /other /cg rw - cgroup2 none rw\n", "cg/cpu.max": "1 1\n",
		}, nil},
		"no proc": {},
	} {
		root := t.TempDir()
		for file, text := range c.files {
			path := filepath.Join(root, file)
			if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
				t.Fatal(err)
			}
		}
		var got []float64
		cgroups := map[uint64]bool{}
		for _, q := range readQuotas(root) {
			got, cgroups[q.Cgroup] = append(got, q.CPUs), true
		}
		if !slices.Equal(got, c.want) || len(cgroups) != len(got) {
			t.Errorf("%s: got %v of %d cgroups, want %v", name, got, len(cgroups), c.want)
		}
	}
}
