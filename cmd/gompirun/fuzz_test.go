package main

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gompi/gompi/launcher"
)

// checkParsed requires that arguments be refused, or give programs that can be run.
func checkParsed(t *testing.T, args ...string) {
	c, err := parse(args, []string{"V=1"}, io.Discard)
	if err != nil || c == nil {
		return
	}
	if len(c.job.Programs) == 0 || slices.ContainsFunc(c.job.Programs, func(p launcher.Program) bool { return len(p.Args) == 0 || p.Ranks < 0 }) {
		t.Errorf("%q gives %+v", args, c.job.Programs)
	}
}

func FuzzCommandLine(f *testing.F) {
	f.Add("-x V -genv G a=b -envlist V -np2 a : -H h -wdir d -timeout 0.5 -n 2 b")
	f.Add("--mca btl self,vader --map-by node --cpus-per-proc 2 -npersocket 1 -genv I_MPI_PIN_DOMAIN omp --output tag,timestamp --debug 0 a")
	for _, flag := range foreignFlags {
		for name := range strings.FieldsSeq(flag.names) {
			f.Add("-" + name + " 1 a")
		}
	}
	f.Fuzz(func(t *testing.T, line string) {
		if strings.Contains(line, "/") {
			t.Skip("it may name any file")
		}
		checkParsed(t, strings.Split(line, " ")...)
	})
}

func FuzzFileOfPrograms(f *testing.F) {
	f.Add("-wdir d # for all\r\n-np 2 a 'x # y' \\\n \"z\"\n: -H h -n 1 b\n// the end")
	path := filepath.Join(f.TempDir(), "programs")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
		checkParsed(t, "--app", path)
	})
}
