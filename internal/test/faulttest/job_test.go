//go:build linux && !race

package faulttest

import (
	"bufio"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/test/testnet"
	"github.com/gompi/gompi/mpi"
)

// The programs of a job: the launcher, and this test binary as the ranks.
var gompirun, self string

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == "rank" {
		n, err := strconv.ParseUint(os.Args[3], 10, 64)
		check(err)
		if os.Args[2] == "faults" {
			faultRankMain(n)
		} else {
			mpi.Main(func(world *mpi.Comm) error { return programs[os.Args[2]](world, int(n)) })
		}
		return
	}
	dir, err := os.MkdirTemp("", "gompi-faulttest")
	check(err)
	defer os.RemoveAll(dir)
	self, err = os.Executable()
	check(err)
	gompirun = os.Getenv("GOMPI_TEST_GOMPIRUN") // a guest has no compiler
	if gompirun == "" {
		gompirun = filepath.Join(dir, "gompirun")
		if out, err := exec.Command("go", "build", "-o", gompirun, "github.com/gompi/gompi/cmd/gompirun").CombinedOutput(); err != nil {
			panic(fmt.Sprintf("building gompirun: %v\n%s", err, out))
		}
	}
	m.Run()
}

var programs = map[string]func(world *mpi.Comm, n int) error{
	"soak": soak, "many-ranks": manyRanks, "ending": endIn, "mid-copy": crashMidCopy, "map": deadWorker,
	"descriptors": withoutDescriptors, "windows": manyWindows, "links": overBadLinks,
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// hangLimit is how long a job may take before it counts as hung. Two hosts can
// need several timeouts of 20 to 25 s to find all that is cut.
const hangLimit = 3 * time.Minute

// A job is a run of gompirun in a folder of its own.
type job struct {
	t       *testing.T
	dir     string
	cluster *testnet.Cluster // or nil
	cmd     *exec.Cmd
	done    chan struct{}
	limit   <-chan time.Time

	mu      sync.Mutex
	output  strings.Builder
	events  map[string]map[int][]string // by event and rank: the details
	changed chan struct{}
}

func start(t *testing.T, cluster *testnet.Cluster, flags []string, program string, n uint64) *job {
	j := &job{
		t: t, dir: t.TempDir(), cluster: cluster, done: make(chan struct{}), limit: time.After(hangLimit),
		events: map[string]map[int][]string{}, changed: make(chan struct{}, 1),
	}
	args := slices.Concat([]string{"--stdin", "none"}, flags, []string{self, "rank", program, fmt.Sprint(n)})
	j.cmd = exec.Command(gompirun, args...)
	if cluster != nil {
		j.cmd = cluster.Head.Command(gompirun, args...)
	}
	j.cmd.Dir = j.dir
	j.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} // the ranks would go on for ever
	j.cmd.Env = append(j.cmd.Environ(), "TMPDIR="+j.dir)
	pipe, err := j.cmd.StdoutPipe()
	check(err)
	j.cmd.Stderr = j.cmd.Stdout
	check(j.cmd.Start())
	go func() {
		defer close(j.done)
		lines := bufio.NewScanner(pipe)
		lines.Buffer(nil, math.MaxInt) // a progress bar's line has no end
		for lines.Scan() {
			j.record(strings.TrimLeft(lines.Text(), barCharacters))
		}
		_ = j.cmd.Wait() // end reads the code
	}()
	t.Cleanup(func() {
		_ = j.cmd.Process.Kill() // it has usually ended
		<-j.done
		if t.Failed() {
			t.Logf("gompirun %s\n%s", strings.Join(args, " "), j.text())
		}
	})
	return j
}

func (j *job) record(line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.output.WriteString(line + "\n")
	fields := append(strings.Fields(line), "", "")
	if rank, err := strconv.Atoi(fields[0]); err == nil {
		if j.events[fields[1]] == nil {
			j.events[fields[1]] = map[int][]string{}
		}
		j.events[fields[1]][rank] = fields[2:]
	}
	select {
	case j.changed <- struct{}{}:
	default:
	}
}

func (j *job) text() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.output.String()
}

// await returns the details of a rank's event, or nil if the job ends without it.
func (j *job) await(rank int, event string) []string {
	for done := false; ; {
		j.mu.Lock()
		details := j.events[event][rank]
		j.mu.Unlock()
		if details != nil || done {
			return details
		}
		select {
		case <-j.changed:
		case <-j.done:
			done = true
		case <-j.limit:
			j.hung()
		}
	}
}

// hung gets the ranks' stacks into the output, and fails the test.
func (j *job) hung() {
	_ = j.cmd.Process.Signal(syscall.SIGQUIT) // it may just have ended
	select {
	case <-j.done:
	case <-time.After(10 * time.Second):
	}
	j.t.Fatal("HANG")
}

// end returns the job's exit code, once nothing is left of it.
func (j *job) end() int {
	select {
	case <-j.done:
	case <-j.limit:
		j.hung()
	}
	// An agent that is cut off ends only after its own heartbeat timeout.
	for limit := time.Now().Add(time.Minute); j.leftovers() != nil; time.Sleep(100 * time.Millisecond) {
		if err := j.leftovers(); err != nil && (j.cluster == nil || time.Now().After(limit)) {
			j.t.Fatal(err)
		}
	}
	return j.cmd.ProcessState.ExitCode()
}

// leftovers lists the job's files, and its processes, which all run in its folder
// or on its hosts.
func (j *job) leftovers() (found error) {
	places, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, place := range places {
		if dir, _ := os.Readlink(place); dir == j.dir {
			found = errors.Join(found, fmt.Errorf("ORPHAN %s", filepath.Dir(place)))
		}
	}
	folders := []string{j.dir}
	for _, h := range j.hosts() {
		processes, err := h.Processes()
		check(err)
		for _, line := range processes {
			if strings.Contains(line, "gompi") {
				found = errors.Join(found, fmt.Errorf("ORPHAN on %s: %s", h.Name, line))
			}
		}
		folders = append(folders, h.Path(testnet.TempDir), h.Path("/dev/shm"))
	}
	for _, folder := range folders {
		files, err := os.ReadDir(folder)
		check(err)
		for _, file := range files {
			if file.Name() != stopFile {
				found = errors.Join(found, fmt.Errorf("LEFTOVER %s in %s", file.Name(), folder))
			}
		}
	}
	return found
}

func (j *job) hosts() []*testnet.Host {
	if j.cluster == nil {
		return nil
	}
	return j.cluster.Hosts
}
