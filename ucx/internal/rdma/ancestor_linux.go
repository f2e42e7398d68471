package rdma

import (
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
)

// rankVariables tell a launcher's ranks apart. Those of a launcher that may run inside another come first.
var rankVariables = []string{bootstrap.TokenVariable, "PMI_RANK", "PMIX_RANK", "RANK"}

// launcherPID returns the nearest ancestor that this rank has in common with the others, given
// /proc and the parent. A wrapper that does not exec, such as a shell script or time(1), is
// known by having been started with this rank's own variable.
func launcherPID(proc fs.FS, parent int) int {
	own := environment(proc, "self")
	for _, name := range rankVariables {
		i := slices.IndexFunc(own, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
		if i < 0 {
			continue
		}
		for parent > 1 && slices.Contains(environment(proc, strconv.Itoa(parent)), own[i]) {
			status, _ := fs.ReadFile(proc, fmt.Sprintf("%d/status", parent))
			_, rest, _ := strings.Cut(string(status), "\nPPid:")
			if _, err := fmt.Sscan(rest, &parent); err != nil {
				break // it has ended
			}
		}
		break
	}
	return parent
}

// environment returns what a process was started with, or nothing if it is another user's.
func environment(proc fs.FS, process string) []string {
	text, _ := fs.ReadFile(proc, process+"/environ")
	return strings.Split(string(text), "\x00")
}
