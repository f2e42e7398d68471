// Package setting parses and describes the GOMPI_ environment variables that
// configure a rank. It acts on none of them, reads the environment only through the
// function given to Read, and imports no other package of the module.
package setting

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Settings are one rank's settings.
type Settings struct {
	// Lanes names the lanes that may be used. Nil allows all.
	Lanes []string
	// Iface and PortRange restrict the sockets of the network lanes.
	Iface, PortRange string
	// VerbsPorts lists the ports that the verbs lane may use. Nil leaves the choice to it.
	VerbsPorts []VerbsPort
	// VerbsTrafficClass goes in the headers of its RoCE packets.
	VerbsTrafficClass uint8
	// ShowLanes prints the choice of lanes for each peer.
	ShowLanes bool
	// UnexpectedLimit bounds the bytes held for messages that no receive has
	// matched yet.
	UnexpectedLimit int
	// Wait says how a rank waits.
	Wait Wait
	// Portable avoids every feature that only Linux has.
	Portable bool
	// Algorithm forces collective algorithms.
	Algorithm string
	// Tuning is the path of a tuning file.
	Tuning string
	// Rack is this host's rack, from the setting or else from Slurm.
	Rack string
	// Reproducible makes the floating-point sums of collectives exact.
	Reproducible bool
	// JoinTimeout is how long ranks without a launcher wait for each other.
	JoinTimeout time.Duration
	// StallAfter is how long ranks wait with no data moving until that is reported. 0 is never.
	StallAfter time.Duration
	// FailureTimeout is how long a host may be silent. Any shorter outage is survived.
	FailureTimeout time.Duration
	// PortTimeout is how long a connect waits for an accept, or 0 for ever.
	PortTimeout time.Duration
	// Encrypt protects all that crosses between hosts with TLS.
	Encrypt bool
	// FanOut is the most agents that gompirun, or an agent, has directly below it.
	FanOut int
}

// Variable describes one setting.
type Variable struct {
	Name, Default, Meaning string
	parse                  func(s *Settings, value string) error
}

// Variables lists every setting.
func Variables() []Variable {
	return []Variable{
		{"GOMPI_LANES", "", "lanes that may be used: any of shm,tcp,rdma,verbs,cuda (default all)",
			func(s *Settings, v string) (err error) { s.Lanes, err = ParseLanes(v); return }},
		{"GOMPI_IFACE", "", "interfaces to use, as names or CIDRs, or after ^ to avoid (default all)",
			func(s *Settings, v string) (err error) { s.Iface = v; _, err = ParseFilter(v); return }},
		{"GOMPI_PORT_RANGE", "", "ports to listen on, as LOW-HIGH (default any)",
			func(s *Settings, v string) (err error) { s.PortRange = v; _, err = ParsePortRange(v); return }},
		{"GOMPI_VERBS_PORTS", "", "RDMA ports to use, as DEVICE[:PORT[:GID]],... (default the nearest)",
			func(s *Settings, v string) (err error) { s.VerbsPorts, err = parseVerbsPorts(v); return }},
		{"GOMPI_VERBS_TRAFFIC_CLASS", "0", "traffic class of RoCE packets, from 0 to 255",
			func(s *Settings, v string) (err error) { s.VerbsTrafficClass, err = parseByte(v); return }},
		{"GOMPI_SHOW_LANES", "0", "print what each pair of ranks chose, and why",
			func(s *Settings, v string) (err error) { s.ShowLanes, err = parseSwitch(v); return }},
		{"GOMPI_UNEXPECTED_LIMIT", "64MiB", "most memory held for messages not yet received",
			func(s *Settings, v string) (err error) { s.UnexpectedLimit, err = ParseSize(v); return }},
		{"GOMPI_WAIT", "auto", "how ranks wait: auto, spin, yield or sleep",
			func(s *Settings, v string) (err error) { s.Wait, err = parseWait(v); return }},
		{"GOMPI_PORTABLE", "0", "use only what systems other than Linux have",
			func(s *Settings, v string) (err error) { s.Portable, err = parseSwitch(v); return }},
		{"GOMPI_ALGORITHM", "", "collective algorithms to force, as OPERATION=NAME,...",
			func(s *Settings, v string) error { s.Algorithm = v; return nil }},
		{"GOMPI_TUNING", "", "tuning file written by gompi tune",
			func(s *Settings, v string) error { s.Tuning = v; return nil }},
		{"GOMPI_RACK", "", "this host's rack, as NAME or ROW/NAME (default from the hostfile, Slurm or the tuning file)",
			func(s *Settings, v string) error { s.Rack = v; return CheckRack(v) }},
		{"GOMPI_PORT_TIMEOUT", "180", "seconds that MPI_Comm_connect waits for an accept; 0 is for ever",
			func(s *Settings, v string) (err error) { s.PortTimeout, err = parseSecondsOrNever(v); return }},
		{"GOMPI_NAME_DIR", "", "folder of the names that MPI_Publish_name publishes (default ~/.gompi/names)",
			func(*Settings, string) error { return nil }}, // read by the process that keeps the names
		{"GOMPI_REPRODUCIBLE", "0", "make the floating-point sums of collectives exact, and round them once",
			func(s *Settings, v string) (err error) { s.Reproducible, err = parseSwitch(v); return }},
		{"GOMPI_JOIN_TIMEOUT", "600", "seconds that ranks without a launcher wait for each other",
			func(s *Settings, v string) (err error) { s.JoinTimeout, err = parseSeconds(v); return }},
		{"GOMPI_STALL_AFTER", "60", "seconds that ranks wait with no data moving until that is reported; 0 is never",
			func(s *Settings, v string) (err error) { s.StallAfter, err = parseSecondsOrNever(v); return }},
		{"GOMPI_FAILURE_TIMEOUT", "20", "seconds that a host may be silent until it counts as lost",
			func(s *Settings, v string) (err error) { s.FailureTimeout, err = parseSeconds(v); return }},
		{"GOMPI_ENCRYPT", "0", "protect all that crosses between hosts with TLS 1.3",
			func(s *Settings, v string) (err error) { s.Encrypt, err = parseSwitch(v); return }},
		{"GOMPI_FAN_OUT", "32", "most hosts that gompirun or an agent serves itself; more form a tree",
			func(s *Settings, v string) (err error) { s.FanOut, err = parseFanOut(v); return }},
	}
}

// Read parses the settings that getenv supplies.
func Read(getenv func(name string) string) (Settings, error) {
	var s Settings
	for _, v := range Variables() {
		value := getenv(v.Name)
		if value == "" {
			value = v.Default
		}
		if value == "" {
			continue
		}
		if err := v.parse(&s, value); err != nil {
			return Settings{}, fmt.Errorf("%s=%q: %w", v.Name, value, err)
		}
	}
	if rack := slurmRack(getenv); s.Rack == "" && rack != "" {
		if err := CheckRack(rack); err != nil {
			return Settings{}, fmt.Errorf("SLURM_TOPOLOGY_ADDR: %w; set GOMPI_RACK instead", err)
		}
		s.Rack = rack
	}
	return s, nil
}

// Allows reports whether the named lane may be used.
func (s *Settings) Allows(lane string) bool {
	return s.Lanes == nil || slices.Contains(s.Lanes, lane)
}

// ParseLanes reads a comma-separated list of lanes.
func ParseLanes(list string) ([]string, error) {
	var lanes []string
	for name := range strings.SplitSeq(strings.ToLower(list), ",") {
		switch name = strings.TrimSpace(name); name {
		case "self", "shm", "tcp", "rdma", "verbs", "cuda":
			lanes = append(lanes, name)
		default:
			return nil, fmt.Errorf("no lane is called %q; there are shm, tcp, rdma, verbs and cuda", name)
		}
	}
	return lanes, nil
}

// ParseSize reads a number of bytes such as 4096, 64K or 16MiB. Units are
// powers of 1024.
func ParseSize(text string) (int, error) {
	digits := strings.ToUpper(strings.TrimSpace(text))
	digits = strings.TrimSuffix(digits, "B")
	shift := 0
	for i, unit := range []string{"K", "M", "G", "T"} {
		if rest, ok := strings.CutSuffix(strings.TrimSuffix(digits, "I"), unit); ok {
			digits, shift = rest, 10*(i+1)
			break
		}
	}
	n, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 62-shift)
	if err != nil {
		return 0, fmt.Errorf("%q is not a size such as 4096, 64KiB or 16MiB", text)
	}
	return int(n) << shift, nil
}

func parseSwitch(text string) (bool, error) {
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, fmt.Errorf("want 0 or 1")
	}
	return on, nil
}

func parseFanOut(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 2 {
		return 0, fmt.Errorf("want a whole number from 2 up")
	}
	return n, nil
}

func parseSeconds(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text + "s")
	if _, numberErr := strconv.ParseFloat(text, 64); numberErr != nil || err != nil || d <= 0 {
		return 0, fmt.Errorf("want a number of seconds above 0")
	}
	return d, nil
}

func parseSecondsOrNever(text string) (time.Duration, error) {
	if n, err := strconv.ParseFloat(text, 64); err == nil && n == 0 {
		return 0, nil
	}
	d, err := parseSeconds(text)
	if err != nil {
		return 0, fmt.Errorf("want a number of seconds, or 0 for never")
	}
	return d, nil
}
