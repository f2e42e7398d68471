//go:build !race

package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/urfave/cli/v2"

	"github.com/gompi/gompi/cmd/gompi/internal/bench"
	"github.com/gompi/gompi/cmd/gompi/internal/compare"
	"github.com/gompi/gompi/cmd/gompi/internal/doctor"
	"github.com/gompi/gompi/cmd/gompi/internal/info"
	"github.com/gompi/gompi/cmd/gompi/internal/tune"
	"github.com/gompi/gompi/internal/base/setting"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"gompi": main}) }

func TestScripts(t *testing.T) {
	bin := t.TempDir()
	if out, err := exec.Command("go", "build", "-o", bin, "../gompirun").CombinedOutput(); err != nil {
		t.Fatalf("building gompirun: %v\n%s", err, out)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", bin+string(filepath.ListSeparator)+env.Getenv("PATH"))
			env.Setenv("GOCACHE", filepath.Join(env.WorkDir, "cache")) // for go vet
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits CODE COMMAND...
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				err := ts.Exec(args[1], args[2:]...)
				if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
					ts.Fatalf("got %v, want exit code %s", err, args[0])
				}
			},
		},
	})
}

func TestManualIsComplete(t *testing.T) {
	var manual []byte
	for _, page := range []string{"tools.md", "cluster.md"} {
		text, err := os.ReadFile("../../docs/" + page)
		if err != nil {
			t.Fatal(err)
		}
		manual = append(manual, text...)
	}
	missing := map[string]bool{}
	want := func(name string) {
		if !strings.Contains(string(manual), "`"+name) {
			missing[name] = true
		}
	}
	for _, v := range setting.Variables() {
		want(v.Name)
	}
	for _, tool := range []*cli.Command{info.Command(), doctor.Command(), bench.Command(), compare.Command(), tune.Command()} {
		for _, command := range append(tool.Subcommands, tool) {
			for _, f := range command.Flags {
				want("--" + f.Names()[0])
			}
		}
	}
	for name := range missing {
		t.Errorf("the manual lacks %s", name)
	}
}
