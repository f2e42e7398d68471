//go:build !race

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/mpi/diag"
	"github.com/gompi/gompi/launcher"
	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/shmem"
)

func readJSON[T any](t *testing.T, path string) *T {
	t.Helper()
	value := new(T)
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// profiled runs a program on 3 ranks with a profile and a trace, and returns the profile and the
// two output streams.
func profiled(t *testing.T, program string, nodes int) (p *diag.JobProfile, stdout, stderr string) {
	t.Helper()
	var out, log bytes.Buffer
	dir := t.TempDir()
	job := launcher.Job{
		Programs: []launcher.Program{{Args: []string{os.Args[0], "rank", program}, Ranks: 3}}, VirtualNodes: nodes,
		Profile: true, ProfileFile: dir + "/profile", Trace: dir + "/trace", Stdout: &out, Stderr: &log, Timeout: 5 * time.Minute,
	}
	if err := launcher.Run(t.Context(), job); err != nil {
		t.Fatalf("%v\n%s", err, &log)
	}
	checkTrace(t, job.Trace)
	p = readJSON[diag.JobProfile](t, job.ProfileFile)
	if err := p.Check(); err != nil {
		t.Fatal(err)
	}
	return p, out.String(), log.String()
}

func TestProfileHasTheBytesOfEveryCall(t *testing.T) {
	p, stdout, stderr := profiled(t, "every call", 2)
	want := [3]map[string]diag.Totals{{}, {}, {}}
	for line := range strings.Lines(stdout) {
		var rank int
		var name string
		one := diag.Totals{Count: 1}
		if _, err := fmt.Sscanf(line, "want %d %s %d", &rank, &name, &one.Bytes); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		want[rank][name] = want[rank][name].Plus(one)
	}
	for rank, r := range p.Ranks {
		delete(r.Calls, "Wait") // which counts only if the request was pending
		for name := range r.Calls {
			want[rank][name] = want[rank][name].Plus(diag.Totals{})
		}
		for name, w := range want[rank] {
			if got := r.Calls[name]; got.Count != w.Count || got.Bytes != w.Bytes {
				t.Errorf("rank %d has %d of %s with %d bytes, want %d with %d", rank, got.Count, name, got.Bytes, w.Count, w.Bytes)
			}
		}
		if ring := r.Regions["ring\t<b>"]; ring.Count != 1 || ring.Bytes != 8000 || ring.Waiting <= 0 || ring.Waiting > ring.Time || r.Regions["all"].Time < ring.Time {
			t.Errorf("rank %d has the regions %+v", rank, r.Regions)
		}
	}
	for _, name := range genericCalls(t) {
		if want[0][name].Count == 0 {
			t.Errorf("everyCall does not call %s", name)
		}
	}
	for _, site := range p.Sites {
		if !strings.HasPrefix(site.Place, "e2e/profile_calls_test.go:") {
			t.Errorf("%s is called at %s", site.Call, site.Place)
		}
	}
	line := slices.IndexFunc(p.Communicators, func(c diag.CommTotals) bool { return c.Name == "line" })
	if line < 0 || p.Communicators[line].Bytes != 15*8*8 || len(p.Communicators[line].Ranks) != 3 {
		t.Errorf("the communicators are %+v", p.Communicators)
	}
	for _, text := range []string{"CALLER", "\n  window 0.", "\n  \"ring\\t<b>\"  3 ", "TRAFFIC", "RETRANSMITTED"} {
		if !strings.Contains(stderr, text) {
			t.Errorf("no %q in\n%s", text, stderr)
		}
	}
}

// genericCalls returns the functions of package mpi that take typed data and a communicator or
// window, and that the test must therefore call.
func genericCalls(t *testing.T) (names []string) {
	// These move none of it, or only in a form of the library's own.
	exempt := strings.Fields("WinAllocateShared WinCreateDynamic Attach Map MapSeq Total Dot")
	paths, _ := filepath.Glob("../../../mpi/*.go")
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for _, d := range file.Decls {
			if f, ok := d.(*ast.FuncDecl); ok && f.Name.IsExported() && !slices.Contains(exempt, f.Name.Name) && takesData(f) {
				names = append(names, f.Name.Name)
			}
		}
	}
	if len(names) < 100 {
		t.Fatalf("only %d calls were found", len(names))
	}
	return names
}

func takesData(f *ast.FuncDecl) bool {
	mentions := func(fields *ast.FieldList, name string) bool {
		return fields != nil && slices.ContainsFunc(slices.Collect(ast.Preorder(fields)), func(n ast.Node) bool {
			id, ok := n.(*ast.Ident)
			return ok && id.Name == name
		})
	}
	params := f.Type.Params
	return f.Type.TypeParams != nil && (mentions(params, "Comm") || mentions(params, "Message")) || mentions(f.Recv, "Win") && mentions(params, "T")
}

func init() {
	programs["traffic"] = func(c *mpi.Comm) error {
		backwards, err := c.Split(0, -c.Rank())
		exitOn(err)
		parts := [][]byte{make([]byte, 100), nil, nil} // to rank 2 of the world
		exitOn(errOf(mpi.AlltoallSlices(backwards, parts)))
		exitOn(mpi.Bcast(c, make([]byte, 5000), 0))
		team, err := shmem.NewTeam(c)
		exitOn(err)
		a, err := shmem.Alloc[uint8](team, 99)
		exitOn(err)
		if c.Rank() == 0 {
			exitOn(mpi.Send(c, make([]byte, 1), 1, 0))
			exitOn(a.Get(make([]uint8, 40), 1, 1))
			exitOn(a.Put(make([]uint8, 20), 2, 1))
			exitOn(a.Update(1, 1, 0, mpi.Sum))
		} else if c.Rank() == 1 {
			exitOn(errOf(mpi.Recv(c, make([]byte, 1), 0, 0)))
			exitOn(errOf(shmem.WaitUntil(a, 0, func(v uint8) bool { return v == 1 })))
		}
		for range 300 { // more than a profile keeps apart
			d, err := c.Self().Dup()
			exitOn(err)
			exitOn(d.Barrier())
			exitOn(d.Free())
		}
		return a.Free()
	}
}

// Within a node most of this data takes no message.
func TestProfileHasTheTrafficBetweenRanks(t *testing.T) {
	p, _, _ := profiled(t, "traffic", 0)
	for rank, want := range []string{"[1 2] [2 120]", "[0 2] [40 100]", "[2] [100]"} {
		if got := p.Ranks[rank].Addressed; fmt.Sprint(got.To, got.Bytes) != want {
			t.Errorf("rank %d has addressed %+v, want %s", rank, got, want)
		}
	}
	if carried := p.Ranks[0].Carried; !slices.Contains(carried.To, 1) {
		t.Errorf("the lanes of rank 0 have carried %+v", carried)
	}
	if calls := p.Ranks[1].Calls; calls["WaitUntil"].Count != 1 || calls["FetchAndOp"].Count != 0 {
		t.Errorf("rank 1 has the calls %+v", calls)
	}
	var barriers uint64
	for _, c := range p.Communicators {
		barriers += c.Calls["Barrier"].Count
	}
	if barriers < 900 || len(p.Communicators) > 3*256 {
		t.Errorf("%d communicators have %d barriers", len(p.Communicators), barriers)
	}
}
