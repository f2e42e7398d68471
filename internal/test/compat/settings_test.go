package compat

import (
	"regexp"
	"strings"
	"testing"

	"github.com/gompi/gompi/collectives"
)

var settingDefault = regexp.MustCompile(`(?m)^ +(GOMPI_\w+) +(\S+)`)

// Each setting's last value is bad. Its refusal shows that the setting is read.
var settingValues = map[string][]string{
	"GOMPI_LANES":            {"shm,tcp,rdma,cuda", "self, TCP", "smoke"},
	"GOMPI_IFACE":            {"lo", "lo*,127.0.0.1", "127.0.0.0/8,::1/128", "^*", "lo,^eth0"},
	"GOMPI_PORT_RANGE":       {"40000-50000", "40000", "2-1"},
	"GOMPI_SHOW_LANES":       {"0", "1", "true", "false", "perhaps"},
	"GOMPI_UNEXPECTED_LIMIT": {"4096", "64K", "64kb", "16MiB", "1G", "1TiB", "much"},
	"GOMPI_PORTABLE":         {"0", "1", "true", "false", "perhaps"},
	"GOMPI_REPRODUCIBLE":     {"0", "1", "true", "false", "perhaps"},
	"GOMPI_ALGORITHM":        {"allreduce=ring,bcast=tree", "ring", "allreduce=guess"},
	"GOMPI_TUNING":           {"absent.json"},
	"GOMPI_FAILURE_TIMEOUT":  {"20", "0.5", "0", "-1"},
	"GOMPI_FAN_OUT":          {"32", "2", "1"},
	"GOMPI_ENCRYPT":          {"0", "1", "yes"},
	"GOMPI_STALL_AFTER":      {"60", "0.5", "0", "-1"},
	"GOMPI_JOIN_TIMEOUT":     {"30", "0.5", "soon"},
}

func TestSettings(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	var script strings.Builder
	for name, values := range settingValues {
		for _, value := range values {
			script.WriteString(name + "='" + value + "' gompi info >/dev/null\n")
		}
	}
	f := sh.transcript(script.String())
	// A setting that is set hides its default, and the shell sets GOMPI_IFACE.
	for _, line := range []string{"gompi info", "GOMPI_IFACE= GOMPI_LANES=shm gompi info"} {
		for _, match := range settingDefault.FindAllStringSubmatch(sh.output(line), -1) {
			if match[2][0] != '"' {
				f.addf("%s defaults to %s", match[1], match[2])
			}
		}
	}
	for _, op := range collectives.Operations() {
		for _, algorithm := range op.Algorithms() {
			f.addf("GOMPI_ALGORITHM takes %s=%s", op, algorithm)
		}
	}
	f.cover(t, "settings.txt")
}
