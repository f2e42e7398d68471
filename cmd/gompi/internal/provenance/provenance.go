// Package provenance records when, where, on which release and with which
// settings a tool runs. It only reads the host, and never the job's secret.
package provenance

import (
	"cmp"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/cmd/gompi/internal/result"
	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/base/version"
	"github.com/gompi/gompi/mpi"
)

// Begin describes a run that starts now, but for its hosts.
func Begin() *result.Run {
	return &result.Run{Start: time.Now(), Release: version.String(), Go: runtime.Version(), Command: os.Args, Settings: Settings()}
}

// Start is Begin with the hosts. It is collective, and only rank 0 gets them.
func Start(world *mpi.Comm) (*result.Run, error) {
	run := Begin()
	var own []result.Host
	if world.Place().LocalRank == 0 {
		own = append(own, Host(world))
	}
	all, err := mpi.GatherValue(world, own, 0)
	run.Hosts = slices.Concat(all...)
	return run, err
}

// Host describes this rank's node.
func Host(world *mpi.Comm) result.Host {
	place := world.Place()
	return result.Host{Name: place.Host, Ranks: place.LocalSize, Cores: runtime.NumCPU(), CPU: cpu(), Kernel: kernel()}
}

// Finish records how long the run took.
func Finish(run *result.Run) {
	run.Seconds = time.Since(run.Start).Round(time.Millisecond).Seconds()
	run.Start = run.Start.Truncate(time.Second)
}

// Settings returns the value of each setting in this process.
func Settings() map[string]string {
	values := map[string]string{}
	for _, v := range setting.Variables() {
		values[v.Name] = cmp.Or(os.Getenv(v.Name), v.Default)
	}
	return values
}

// cpu returns the processor's model, or "" if the system does not tell.
func cpu() string {
	text, _ := os.ReadFile("/proc/cpuinfo")
	for line := range strings.Lines(string(text)) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == "model name" {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// kernel returns the system's name and release, or "" if it does not tell.
func kernel() string {
	var u unix.Utsname
	if unix.Uname(&u) != nil {
		return ""
	}
	return unix.ByteSliceToString(u.Sysname[:]) + " " + unix.ByteSliceToString(u.Release[:])
}
