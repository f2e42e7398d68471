//go:build !race

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/gompi/gompi/launcher"
	"github.com/gompi/gompi/mpi"
)

// sessionPrograms run in a package's init function, where a library may call Open.
var sessionPrograms = map[string]func(){
	"rejoin": rejoin,
	"leak": func() {
		_, err := mpi.Open()
		exitOn(err)
		mpi.Main((*mpi.Comm).Barrier)
	},
}

func init() {
	if len(os.Args) == 3 && os.Args[1] == "sessions" {
		sessionPrograms[os.Args[2]]()
		os.Exit(0)
	}
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func require(holds bool, what string) {
	if !holds {
		exitOn(errors.New("it is not true that " + what))
	}
}

// rejoin joins three times. The second time, Main runs inside a session.
func rejoin() {
	var old *mpi.Comm
	for round := range 3 {
		require(mpi.World() == nil, "World is nil before joining")
		s, err := mpi.Open()
		exitOn(err)
		world := s.World()
		require(world == mpi.World() && world != old, "the world is new, and the process's")
		require(old == nil || errors.Is(old.Barrier(), mpi.ErrFinalized), "the old world is finalized")
		if round == 1 {
			require(errors.Is(world.Finalize(), mpi.ErrComm), "Finalize needs Init")
			mpi.Main(func(w *mpi.Comm) error {
				require(w == world, "Main has the session's world")
				return w.Barrier()
			})
		}
		exitOn(useWorld(world, round))
		exitOn(s.Close())
		old = world
	}
	_, err := mpi.Init()
	require(err != nil, "Init can be called only once")
}

// useWorld also uses what the launcher keeps for a world: revocations and agreements.
func useWorld(world *mpi.Comm, round int) error {
	_, err := mpi.SendrecvReplace(world, []int{round}, (world.Rank()+1)%world.Size(), 0, mpi.AnySource, 0)
	exitOn(err)
	c, err := world.Dup()
	if err = errors.Join(err, world.Barrier()); err != nil {
		return err
	}
	if c.Rank() == 0 {
		exitOn(c.Revoke())
	} else {
		_, err = mpi.Recv[int](c, nil, 0, 0)
		require(errors.Is(err, mpi.ErrRevoked), "the revocation arrives")
	}
	if c, err = c.Shrink(); err != nil {
		return err
	}
	size, err := mpi.AllreduceValue(c, 1, mpi.Sum)
	if mpi.World().Rank() == 0 {
		fmt.Printf("round %d has %d ranks\n", round, size)
	}
	return err
}

func launchSessions(t *testing.T, program string, job launcher.Job) (string, error) {
	var out bytes.Buffer
	job.Programs = []launcher.Program{{Args: []string{os.Args[0], "sessions", program}, Ranks: 3}}
	job.Stdout, job.Stderr, job.Timeout = &out, &out, time.Minute
	err := launcher.Run(t.Context(), job)
	return out.String(), err
}

func rounds(ranks int) string {
	return fmt.Sprintf("round 0 has %[1]d ranks\nround 1 has %[1]d ranks\nround 2 has %[1]d ranks\n", ranks)
}

func TestOpenJoinsAgain(t *testing.T) {
	trace := t.TempDir() + "/trace"
	out, err := launchSessions(t, "rejoin", launcher.Job{VirtualNodes: 2, Profile: true, Trace: trace})
	if err != nil || !strings.HasPrefix(out, rounds(3)) || !strings.Contains(strings.Join(strings.Fields(out), " "), " Dup 9 ") {
		t.Errorf("under gompirun: %v\n%s", err, out)
	}
	checkTrace(t, trace)
	alone, err := exec.Command(os.Args[0], "sessions", "rejoin").CombinedOutput()
	if err != nil || string(alone) != rounds(1) {
		t.Errorf("alone: %v\n%s", err, alone)
	}
}

func TestASessionLeftOpenIsNamed(t *testing.T) {
	out, err := launchSessions(t, "leak", launcher.Job{})
	if err == nil || !strings.Contains(err.Error(), "without closing the session opened at e2e/session_test.go:") {
		t.Errorf("%v\n%s", err, out)
	}
}
