//go:build !race

package monitor_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/launcher/jobport"
	"github.com/gompi/gompi/internal/mpi/diag"
	"github.com/gompi/gompi/internal/test/testenv"
	"github.com/gompi/gompi/internal/test/testnet"
	"github.com/gompi/gompi/launcher"
)

// output collects what a job prints, and may end the job.
type output struct {
	mu   sync.Mutex
	text string
	// end is called once the text contains until, unless that is empty.
	until string
	end   func()
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.text += string(data)
	if o.until != "" && strings.Contains(o.text, o.until) {
		o.end()
	}
	return len(data), nil
}

// expect checks that each text occurs once, or after "!" never. @ stands for a line of a program.
func expect(t *testing.T, printed string, want ...string) {
	t.Helper()
	printed = regexp.MustCompile(`monitor/programs_test.go:\d+`).ReplaceAllString(printed, "@")
	for _, text := range want {
		text, unwanted := strings.CutPrefix(text, "!")
		if n := strings.Count(printed, text); unwanted && n != 0 || !unwanted && n != 1 {
			t.Errorf("%q occurs %d times in:\n%s", text, n, printed)
		}
	}
}

const (
	reportEnd = "the job goes on."
	stall     = "suspected stall: "
	deadlock  = "deadlock: no rank has moved"
)

// The jobs mostly sleep, so all run at once, whatever the limit on parallel tests.
func TestJobsThatWait(t *testing.T) {
	var running sync.WaitGroup
	defer running.Wait()
	for name, c := range map[string]struct {
		program string
		job     launcher.Job
		ranks   int
		until   string // the job is cancelled when this is printed
		code    int
		want    []string
	}{
		"a panic and Finalize":              {program: "panic", code: 2, want: []string{"panic: boom\n", "the deferred Finalize was waiting for other ranks after a panic at @"}},
		"a panic and Finalize in a closure": {program: "panic in closure", code: 2, want: []string{"panic: boom\n"}},
		"Goexit":                            {program: "goexit", code: 1, want: []string{"rank 1 on ", "after runtime.Goexit at @"}},
		"Goexit that holds up nobody":       {program: "goexit at the end", code: 1, want: []string{"runtime.Goexit at @", "rank 1 on "}},
		"Goexit beside a logger":            {program: "goexit beside a logger", code: 1, want: []string{"runtime.Goexit at @", "rank 1 on "}},
		"a panic and collectives":           {program: "panic and collectives", code: 2, want: []string{"panic: boom\n", "the deferred Barrier"}},
		"a panic beside a server":           {program: "panic beside a server", code: 2, want: []string{"panic: boom\n"}},
		"a panic beside a rank that polls":  {program: "panic beside polling", code: 2, want: []string{"panic: boom\n"}},
		"a panic while main sleeps":         {program: "panic beside main", code: 2, want: []string{"panic: boom\n"}},
		"Goexit without Finalize":           {program: "goexit alone", code: 1, want: []string{"rank 1 ends: main has called runtime.Goexit"}},
		"Goexit is a death":                 {program: "goexit among survivors", job: launcher.Job{KeepGoing: true}, want: []string{"after runtime.Goexit at @", "the job goes on"}},
		"Goexit that leaves work":           {program: "goexit leaves work", want: []string{"!gompi"}},
		"a panic that will be recovered":    {program: "recovers further up", want: []string{"!stops"}},
		"a recovered panic":                 {program: "recovered", want: []string{"!gompi"}},

		"WaitUntil":                 {program: "WaitUntil", code: 1, want: []string{deadlock, "ranks 0-1: in WaitUntil at @"}},
		"WaitUntil between nodes":   {program: "WaitUntil", job: launcher.Job{VirtualNodes: 2}, code: 1, want: []string{deadlock, "ranks 0-1: in WaitUntil at @"}},
		"a channel":                 {program: "channel", code: 1, want: []string{deadlock, "rank 0: in Done for Irecv from rank 1, tag 3", "ranks 0-1: blocked (chan receive) at @"}},
		"many goroutines":           {program: "goroutines", code: 1, want: []string{deadlock, "rank 1: 49984 more goroutines"}},
		"a timer beside a channel":  {program: "a timer", want: []string{"!gompi"}},
		"a select with a timer":     {program: "a select", want: []string{"!" + deadlock}},
		"a request with a deadline": {program: "a deadline", want: []string{"!" + deadlock}},
		"a sampler":                 {program: "channel", job: launcher.Job{VirtualNodes: 2, Profile: true}, code: 1, want: []string{deadlock, "CALLER"}},
		"a CPU profile":             {program: "profiled", code: 1, want: []string{deadlock}},

		"a server and a ticker": {program: "served", job: launcher.Job{StallAfter: time.Second}, until: reportEnd, code: 1, want: []string{stall, "cycle: 0 -> 1 -> 0", "!" + deadlock}},
		"polling": {program: "polls", job: launcher.Job{StallAfter: time.Second}, until: reportEnd, code: 1, want: []string{
			"rank 0: polling for Irecv from rank 1, tag 5, on world", "rank 1: polling for a message from rank 0, tag 8", "with tag 7; this receive wants 8",
		}},
		"the same stall twice":     {program: "times out twice", job: launcher.Job{StallAfter: time.Second}, want: []string{stall}},
		"no report of stalls":      {program: "times out twice", job: launcher.Job{StallAfter: -1}, want: []string{"!gompi"}},
		"collectives are no stall": {program: "broadcasts", ranks: 3, job: launcher.Job{StallAfter: 2 * time.Second}, want: []string{"!gompi"}},
		"signals are no stall":     {program: "signals", ranks: 3, job: launcher.Job{StallAfter: 2 * time.Second}, want: []string{"!gompi"}},

		"a profile counts each call once": {program: "pauses", job: launcher.Job{Profile: true}, want: []string{"Barrier  4 "}},

		"requests left": {program: "leaves requests", ranks: 3, want: []string{
			"gompirun: ", "warning: rank 1 called Finalize with 1 request not completed (Irecv from rank 0, tag 4, on world), and rank 2 left some too",
		}},
	} {
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				out, job := &output{until: c.until, end: cancel}, c.job
				job.Programs = []launcher.Program{{Args: []string{os.Args[0], "rank", c.program}, Ranks: max(c.ranks, 2)}}
				job.Stderr, job.AbortOnDeadlock, job.Timeout = out, true, 2*time.Minute
				err := launcher.Run(ctx, job)
				out.mu.Lock()
				defer out.mu.Unlock()
				printed, code := out.text, 0
				if failure, ok := errors.AsType[*launcher.Error](err); ok {
					printed, code = printed+failure.Error(), failure.Code
				}
				if code != c.code || code == 0 && err != nil {
					t.Errorf("the job ended with code %d (%v), want %d:\n%s", code, err, c.code, printed)
				}
				expect(t, printed, c.want...)
			})
		})
	}
	// With more than 17 ranks, the tree has a second level.
	for _, ranks := range []int{1, 19} {
		running.Go(func() {
			t.Run(fmt.Sprint(ranks, " ranks without a launcher"), func(t *testing.T) { testWithoutLauncher(t, ranks) })
		})
	}
	for _, name := range []string{"srun", "mpiexec"} {
		running.Go(func() { t.Run(name, func(t *testing.T) { testOnEmulatedHosts(t, name) }) })
	}
}

func testOnEmulatedHosts(t *testing.T, launcher string) {
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	args := []string{"srun", "--mpi=pmi2", "-N2", "-n4"}
	if launcher == "mpiexec" {
		args = []string{filepath.Join(testenv.Peer(t, "MPICH"), "bin", "mpiexec"), "-hosts", "node1:2,node2:2", "-n", "4"}
	}
	c := testnet.Start(t, testnet.Options{Hosts: 2, Slurm: launcher == "srun", SSH: launcher == "mpiexec", Decoys: true})
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	reported, report := context.WithCancel(ctx)
	out := &output{until: reportEnd, end: report}
	cmd := c.Head.CommandContext(ctx, "env", slices.Concat([]string{"GOMPI_STALL_AFTER=1"}, args, []string{program, "rank", "served"})...)
	cmd.Stderr, cmd.WaitDelay = out, time.Second
	defer cmd.Wait() //nolint:errcheck // it is killed
	defer cancel()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	<-reported.Done()
	out.mu.Lock()
	expect(t, out.text, "gompi: "+stall, "cycle: 0 -> 1 -> 2 -> 3 -> 0", "!warning: rank")
	out.mu.Unlock()
	status, err := c.Hosts[0].Run(program, "status")
	expect(t, fmt.Sprint(status, err), "4 ranks", "in Recv from rank 0, tag 0, on world at @")
}

func testWithoutLauncher(t *testing.T, ranks int) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	free.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	reported, report := context.WithCancel(ctx)
	out, secret, pid := &output{until: reportEnd, end: report}, rand.Text(), 0
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	for rank := range ranks {
		cmd := exec.CommandContext(ctx, os.Args[0], "rank", "served")
		cmd.Stderr, cmd.Env = out, append(os.Environ(), "GOMPI_STALL_AFTER=1")
		if ranks > 1 {
			cmd.Env = append(cmd.Env, fmt.Sprint("RANK=", rank), fmt.Sprint("WORLD_SIZE=", ranks), "GOMPI_SECRET="+secret,
				"MASTER_ADDR=127.0.0.1", fmt.Sprint("MASTER_PORT=", free.Addr().(*net.TCPAddr).Port))
		}
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		if rank == 0 {
			pid = cmd.Process.Pid
		}
		running.Go(func() { _ = cmd.Wait() })
	}
	<-reported.Done()
	out.mu.Lock()
	expect(t, out.text, "gompi: "+stall, "cycle: 0 -> ", "!warning")
	out.mu.Unlock()
	expect(t, statusOf(func(s *diag.Status) bool { return s.PID == pid }), fmt.Sprintf("%d ranks", ranks), "in Recv from rank 0, tag 0, on world at @")
}

// statusOf returns what gompi status prints for the first job whose summary is wanted.
func statusOf(wanted func(*diag.Status) bool) string {
	ids, err := jobport.Jobs()
	for _, id := range ids {
		if s, _ := jobport.Query(id, jobport.Summary, time.Second); s != nil && wanted(s) {
			s, err := jobport.Query(id, jobport.Ranks, time.Minute)
			return fmt.Sprint(s, err)
		}
	}
	return fmt.Sprint("no job: ", err)
}
