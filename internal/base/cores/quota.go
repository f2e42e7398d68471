package cores

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// readQuotas returns the CPU quotas of this process's cgroup and of those ancestors that it can
// see, under either version of cgroups. A scheduler often sets the quota on an ancestor.
func readQuotas(root string) []Quota {
	mountPoint, folder := findCgroup(root)
	var quotas []Quota
	for ; mountPoint != "" && len(folder) >= len(mountPoint); folder = filepath.Dir(folder) {
		words := strings.Fields(read(folder, "cpu.max") + " " + read(folder, "cpu.cfs_quota_us") + " " + read(folder, "cpu.cfs_period_us"))
		if len(words) != 2 {
			continue
		}
		quota, _ := strconv.ParseFloat(words[0], 64) // "max" and -1 mean that there is none
		period, _ := strconv.ParseFloat(words[1], 64)
		var stat syscall.Stat_t
		if quota > 0 && period > 0 && syscall.Stat(folder, &stat) == nil {
			quotas = append(quotas, Quota{Cgroup: stat.Ino, CPUs: quota / period})
		}
	}
	return quotas
}

// findCgroup returns where the hierarchy with the cpu controller is mounted, and the folder of
// this process's cgroup in it. Both are empty if there is none to see.
func findCgroup(root string) (mountPoint, folder string) {
	hasCPU := func(list string) bool { return slices.Contains(strings.Split(list, ","), "cpu") }
	var cgroup, fileSystem string
	for line := range strings.SplitSeq(read(root, "proc/self/cgroup"), "\n") {
		switch fields := strings.SplitN(line, ":", 3); {
		case len(fields) != 3:
		case hasCPU(fields[1]):
			cgroup, fileSystem = fields[2], "cgroup"
		case fields[1] == "" && fileSystem == "":
			cgroup, fileSystem = fields[2], "cgroup2"
		}
	}
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace
	for line := range strings.SplitSeq(read(root, "proc/self/mountinfo"), "\n") {
		before, after, _ := strings.Cut(line, " - ")
		mount, source := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(source) < 3 || source[0] != fileSystem || fileSystem == "cgroup" && !hasCPU(source[2]) {
			continue
		}
		// A container may have only a part of the hierarchy mounted.
		inside, err := filepath.Rel(unescape(mount[3]), cgroup)
		if err == nil && filepath.IsLocal(inside) && mount[4] != "/" {
			mountPoint = filepath.Join(root, unescape(mount[4]))
			folder = filepath.Join(mountPoint, inside)
		}
	}
	return mountPoint, folder
}

// read returns a file's text, or "" if it is missing.
func read(folder, name string) string {
	text, _ := os.ReadFile(filepath.Join(folder, name))
	return string(text)
}
