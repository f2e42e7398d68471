package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/test/testenv"
)

func TestPagesAndCompletionsOfTheCommands(t *testing.T) {
	bash, bin := testenv.Program(t, "bash"), t.TempDir()
	if out, err := exec.Command("go", "build", "-o", bin, "../../../cmd/gompirun", "../../../cmd/gompi").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for name, want := range map[string]struct {
		inPage      []string
		completions map[string]string
	}{
		"gompirun": {
			[]string{`gompirun \- start a parallel job`, ".TP\n.B\n" + roff("--np, -n, -c N"), roff("GOMPI_LANES")},
			map[string]string{"-np 4 --keep-g": "--keep-going", "./a": ""},
		},
		"gompi": {
			[]string{".SH gompi doctor", roff("barrier, bcast, ")},
			map[string]string{"doc": "doctor", "bench lat": "latency", "bench put --ite": "--iters", "bench put lat": ""},
		},
	} {
		c, err := describe(filepath.Join(bin, name))
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range want.inPage {
			if !strings.Contains(c.page(), text) {
				t.Errorf("the page of %s lacks %q", name, text)
			}
		}
		for typed, offered := range want.completions {
			script := c.bash() + `COMP_WORDS=($0 $1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _$0; printf %s "${COMPREPLY[*]}"`
			if out, err := exec.Command(bash, "-c", script, name, typed).CombinedOutput(); err != nil || string(out) != offered {
				t.Errorf("%s %s offers %q, %v; want %q", name, typed, out, err, offered)
			}
		}
	}
}
