// Package provenance records when, where, on which release and with which
// settings a tool runs. It only reads the host, and never the job's secret.
package provenance

import (
	"cmp"
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/cmd/gompi/internal/result"
	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/base/version"
	"github.com/gompi/gompi/mpi"
)

// Start describes a run that starts now. It is collective, and only rank 0 gets the hosts.
func Start(world *mpi.Comm) (*result.Run, error) {
	run := &result.Run{Start: time.Now(), Release: version.String(), Go: runtime.Version(), Command: os.Args, Settings: Settings()}
	var own []result.Host
	if place := world.Place(); place.LocalRank == 0 {
		own = append(own, result.Host{Name: place.Host, Ranks: place.LocalSize, Cores: runtime.NumCPU(), CPU: CPU(), Kernel: Kernel()})
	}
	all, err := mpi.GatherValue(world, own, 0)
	for _, hosts := range all {
		run.Hosts = append(run.Hosts, hosts...)
	}
	return run, err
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

// CPU returns the processor's model, or "" if the system does not tell.
func CPU() string {
	text, _ := os.ReadFile("/proc/cpuinfo")
	for line := range strings.Lines(string(text)) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == "model name" {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// Kernel returns the system's name and release, or "" if it does not tell.
func Kernel() string {
	var u unix.Utsname
	if unix.Uname(&u) != nil {
		return ""
	}
	return unix.ByteSliceToString(u.Sysname[:]) + " " + unix.ByteSliceToString(u.Release[:])
}
