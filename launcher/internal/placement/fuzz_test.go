package placement

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// checkOutcome requires that a command line be refused, or that every rank get a host and, if bound, some CPUs.
func checkOutcome(t *testing.T, line string, ranks int) {
	got, err := outcome(line)
	words := strings.Fields(got)
	if err == nil && (len(words) == 0 || ranks > 0 && len(words) != ranks || slices.ContainsFunc(words, func(w string) bool { return strings.HasSuffix(w, ":") })) {
		t.Errorf("%s gives %q", line, got)
	}
}

func FuzzFlags(f *testing.F) {
	f.Add("ppr:2:package:PE=2", "numa:span", "core:overload-allowed", "", uint8(4))
	f.Add("l3cache:2", "fill", "user:0+2,1+3", "", uint8(9))
	f.Add("pe-list=0-3:ordered", "node", "cpu-list", "", uint8(3))
	f.Add("", "", "rr:2", "[1,4-6]", uint8(2))
	f.Fuzz(func(t *testing.T, mapBy, rankBy, bindTo, cpuSet string, ranks uint8) {
		if strings.Contains(mapBy, "/") {
			t.Skip("it may name any file")
		}
		line := fmt.Sprint("-H a:4,s:2,c:3,v:1 -np ", 1+int(ranks))
		for flag, value := range map[string]string{"map-by": mapBy, "rank-by": rankBy, "bind-to": bindTo, "cpu-set": cpuSet} {
			if words := strings.Fields(value); len(words) > 0 {
				line += " --" + flag + " " + words[0]
			}
		}
		checkOutcome(t, line, 1+int(ranks))
	})
}

func FuzzRankfile(f *testing.F) {
	for _, text := range files {
		f.Add(text)
	}
	path := filepath.Join(f.TempDir(), "ranks")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
		checkOutcome(t, two+"--rankfile "+path, 0)
	})
}
