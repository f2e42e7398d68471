package setting

import (
	"strings"
	"testing"
)

func readRack(rack, address, pattern string) (string, error) {
	env := map[string]string{"GOMPI_RACK": rack, "SLURM_TOPOLOGY_ADDR": address, "SLURM_TOPOLOGY_ADDR_PATTERN": pattern}
	s, err := Read(func(name string) string { return env[name] })
	return s.Rack, err
}

func TestRackFromSlurm(t *testing.T) {
	for _, c := range []struct{ rack, address, pattern, want string }{
		{"", "", "", ""},
		{"", "n1", "node", ""}, // no topology plugin
		{"", "top.r1.n1", "switch.switch.node", "top/r1"},
		{"", "r1.n1.example.org", "switch.node", "r1"},
		{"", ".r1.n1", "switch.switch.node", "r1"},
		{"", "s[0-1].r1.n1", "switch.switch.node", "s[0-1]/r1"},
		{"", "b3.n1", "block.node", "b3"},
		{"mine", "top.r1.n1", "switch.switch.node", "mine"},
	} {
		if got, err := readRack(c.rack, c.address, c.pattern); got != c.want || err != nil {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
	if _, err := readRack("", strings.Repeat("s.", 9)+"n", strings.Repeat("switch.", 9)+"node"); err == nil || !strings.Contains(err.Error(), "SLURM_TOPOLOGY_ADDR") {
		t.Errorf("with 9 levels: %v", err)
	}
}

// The ranks exchange racks as lines of words.
func FuzzRack(f *testing.F) {
	f.Add("", "top.r1.n1", "switch.switch.node")
	f.Add("row/a\nb", "", "")
	f.Fuzz(func(t *testing.T, rack, address, pattern string) {
		got, err := readRack(rack, address, pattern)
		if err == nil && (strings.ContainsAny(got, " \n") || strings.Count(got, "/") >= MaxRackLevels) {
			t.Errorf("accepted %q", got)
		}
	})
}
