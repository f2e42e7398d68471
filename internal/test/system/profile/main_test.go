//go:build system && linux

package profile

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/test/testenv"
	"github.com/gompi/gompi/mpi"
)

// patience bounds every wait, on a loaded machine too.
const patience = 3 * time.Minute

// bin holds gompirun and gompi.
var bin string

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "solver" {
		mpi.Main(solver)
		return
	}
	testenv.TestsMostlyWait()
	var err error
	bin, err = os.MkdirTemp("", "profile-")
	check(err)
	build := exec.Command("go", "build", "-ldflags=-s", "-o", bin, "../../../../cmd/gompirun", "../../../../cmd/gompi")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	check(build.Run())
	code := m.Run()
	os.RemoveAll(bin)
	os.Exit(code)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// solver is the program "solver SLOW BYTES REGION". In each step it computes and then exchanges
// BYTES with every rank. Rank SLOW computes for ten times as long. The program says "ready" after a
// while, and ends once its input has. It computes by sleeping, so that the machine's load does not
// make a rank slow.
func solver(c *mpi.Comm) error {
	const warmUp, minSteps, stepTime = 2 * time.Second, 8, 20 * time.Millisecond
	slow, _ := strconv.Atoi(os.Args[2])
	size, _ := strconv.Atoi(os.Args[3])
	compute := stepTime
	if c.Rank() == slow {
		compute *= 10
	}
	var stop atomic.Bool
	send, recv := make([]byte, size*c.Size()), make([]byte, size*c.Size())
	for began, step, ready := time.Now(), 0, false; ; step++ {
		end := c.Region(os.Args[4])
		time.Sleep(compute)
		end()
		if err := mpi.Alltoall(c, send, recv); err != nil {
			return err
		}
		if c.Rank() == 0 && !ready && step >= minSteps && time.Since(began) > warmUp {
			ready = true
			fmt.Println("ready")
			go func() {
				_, _ = io.Copy(io.Discard, os.Stdin)
				stop.Store(true)
			}()
		}
		if done, err := mpi.BcastValue(c, stop.Load(), 0); done || err != nil {
			return err
		}
	}
}
