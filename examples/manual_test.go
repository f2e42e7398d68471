//go:build !race

package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestProgramInThePortingGuide(t *testing.T) {
	guide, err := os.ReadFile("../docs/porting.md")
	if err != nil {
		t.Fatal(err)
	}
	_, text, _ := strings.Cut(string(guide), "```go\n")
	text, _, _ = strings.Cut(text, "```")
	source := filepath.Join(t.TempDir(), "ported.go")
	if err := os.WriteFile(source, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	got, err := exec.Command(built(t, "../cmd/gompirun"), "--timeout", "120", "-np", "4", source).CombinedOutput()
	if err != nil || string(got) != "24\n" {
		t.Errorf("it printed %q, and ended with %v", got, err)
	}
}
