//go:build system && linux

package files

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpiio"
)

var kills = flag.Int("kills", 40, "jobs to kill during WriteArray")

const (
	// writerVariable makes this program a rank, which writes the array at that path.
	writerVariable = "GOMPI_TEST_ARRAY"
	writers        = 4
	rows, columns  = 512, 1024
)

func TestMain(m *testing.M) {
	if path := os.Getenv(writerVariable); path != "" {
		mpi.Main(func(world *mpi.Comm) error { return writeGenerations(world, path, os.Args[1], os.Args[2]) })
		return
	}
	m.Run()
}

// strip returns a rank's columns of the array. Each element tells its place and its generation.
func strip(c *mpi.Comm, generation int) (mpiio.Part, []int64) {
	lo, hi := mpi.Block(columns, c.Size(), c.Rank())
	values := make([]int64, 0, rows*(hi-lo))
	for row := range rows {
		for column := lo; column < hi; column++ {
			values = append(values, int64((generation*rows+row)*columns+column))
		}
	}
	return mpiio.Part{Global: []int{rows, columns}, Start: []int{0, lo}, Size: []int{rows, hi - lo}}, values
}

// writeGenerations writes count arrays, and reports each with the time that it took.
func writeGenerations(c *mpi.Comm, path, firstText, countText string) error {
	first, _ := strconv.Atoi(firstText)
	count, _ := strconv.Atoi(countText)
	pids := make([]int, c.Size())
	if err := mpi.Allgather(c, []int{os.Getpid()}, pids); err != nil {
		return err
	}
	for generation := first; generation < first+count; generation++ {
		p, values := strip(c, generation)
		began := time.Now()
		if err := mpiio.WriteArray(c, path, p, mpi.ViewOf(values)); err != nil {
			return err
		}
		if c.Rank() == 0 {
			fmt.Println(generation, int64(time.Since(began)), pids[0], pids[1], pids[2], pids[3])
		}
	}
	return nil
}

// generationIn checks a file without the library's help, and returns the generation that all of it is of.
func generationIn(t *testing.T, path string) int {
	t.Helper()
	file, err := os.ReadFile(path)
	header, data, _ := bytes.Cut(file, []byte("\n"))
	if err != nil || !bytes.Contains(header, fmt.Appendf(nil, "'shape': (%d, %d)", rows, columns)) || len(data) != 8*rows*columns {
		t.Fatalf("the file has the header %.100q and %d bytes of elements (%v)", header, len(data), err)
	}
	first := int(binary.LittleEndian.Uint64(data))
	for i := range rows * columns {
		if got := int(binary.LittleEndian.Uint64(data[8*i:])); got != first+i {
			t.Fatalf("element %d is %d, and element 0 is %d", i, got, first)
		}
	}
	return first / (rows * columns)
}

// killJob starts a job, and kills a rank or all of it at a random moment after its first write. It
// returns the last generation that the job has reported.
func killJob(t *testing.T, job *exec.Cmd, random *rand.Rand) (reported int) {
	t.Helper()
	var stderr bytes.Buffer
	job.Stderr = &stderr
	stdout, err := job.StdoutPipe()
	if err == nil {
		err = job.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	var took time.Duration
	var pids [writers]int
	lines := bufio.NewScanner(stdout)
	lines.Scan()
	if _, err := fmt.Sscan(lines.Text(), &reported, &took, &pids[0], &pids[1], &pids[2], &pids[3]); err != nil {
		t.Fatalf("the job wrote nothing (%v): %s", job.Wait(), &stderr)
	}
	var ranks []*os.Process // these hold on to the processes, whose ids may be reused
	for _, pid := range pids {
		rank, _ := os.FindProcess(pid)
		defer rank.Release() //nolint:errcheck // it only closes a descriptor
		ranks = append(ranks, rank)
	}
	time.Sleep(time.Duration(random.Float64() * 2 * float64(took)))
	victims := append([]*os.Process{job.Process}, ranks...)
	if one := random.IntN(2 * writers); one < writers {
		victims = ranks[one : one+1]
	}
	for _, victim := range victims {
		_ = victim.Signal(syscall.SIGKILL) // it may have ended with the others
	}
	for lines.Scan() {
		_, _ = fmt.Sscan(lines.Text(), &reported)
	}
	if job.Wait() == nil {
		t.Fatal("the job survived")
	}
	for _, rank := range ranks {
		awaitEnd(rank)
	}
	return reported
}

// awaitEnd returns when a process that is not a child has ended.
func awaitEnd(p *os.Process) {
	_ = p.WithHandle(func(pidfd uintptr) { // it fails for one that had ended before it was found
		for n := 0; n <= 0; {
			n, _ = unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, -1)
		}
	})
}

func TestKillsLeaveAWholeArray(t *testing.T) {
	launcher, folder := filepath.Join(t.TempDir(), "gompirun"), t.TempDir()
	build := exec.Command("go", "build", "-ldflags=-w", "-o", launcher, "../../../../cmd/gompirun")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	path, generation, interrupted := filepath.Join(folder, "array.npy"), 0, 0
	job := func(count, nodes int) *exec.Cmd {
		cmd := exec.Command(launcher, "--timeout", "300", "-np", fmt.Sprint(writers), "--virtual-nodes", fmt.Sprint(nodes), self, fmt.Sprint(generation+1), fmt.Sprint(count))
		cmd.Env = append(os.Environ(), writerVariable+"="+path)
		return cmd
	}
	files := func() int {
		entries, _ := os.ReadDir(folder)
		return len(entries)
	}
	for seed := range *kills {
		reported := killJob(t, job(1<<30, 1+seed%2), rand.New(rand.NewPCG(uint64(seed), 0)))
		if generation = generationIn(t, path); generation < reported {
			t.Fatalf("seed %d: the write of generation %d returned, but the file has %d", seed, reported, generation)
		}
		if files() > 2 {
			t.Fatalf("seed %d: the debris of an earlier job is left", seed)
		}
		interrupted += files() - 1
	}
	if out, err := job(1, 1).CombinedOutput(); err != nil || files() != 1 {
		t.Fatalf("the last write left %d files (%v)\n%s", files(), err, out)
	}
	t.Logf("%d kills, of which %d left a partial file", *kills, interrupted)
	if interrupted == 0 && *kills >= 40 {
		t.Error("no kill came during a write")
	}
}
