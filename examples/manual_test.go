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
	if got := runFirstProgram(t, "../docs/porting.md"); got != "24\n" {
		t.Errorf("it printed %q", got)
	}
}

func TestProgramInTheReadme(t *testing.T) {
	if got := runFirstProgram(t, "../README.md"); strings.Count(got, " of 4: the ranks sum to 6\n") != 4 {
		t.Errorf("it printed %q", got)
	}
}

// runFirstProgram returns what a page's first Go program prints on four ranks.
func runFirstProgram(t *testing.T, page string) string {
	t.Helper()
	guide, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	_, text, _ := strings.Cut(string(guide), "```go\n")
	text, _, _ = strings.Cut(text, "```")
	source := filepath.Join(t.TempDir(), "main.go")
	if err := os.WriteFile(source, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	got, err := exec.Command(built(t, "../cmd/gompirun"), "--timeout", "120", "-np", "4", source).CombinedOutput()
	if err != nil {
		t.Fatalf("it printed %q, and ended with %v", got, err)
	}
	return string(got)
}
