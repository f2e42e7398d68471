//go:build linux && !race

package faulttest

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/mpi"
)

const (
	// stopFile appears in the job's folder when the ranks may finish.
	stopFile  = "stop"
	codeWrong = 42
	// stepDeadline bounds a step of the fault "deadline". A busy machine can miss it with
	// no rank stopped, which must do no harm either.
	stepDeadline = 100 * time.Millisecond
)

// emit prints a line for the harness: the rank, an event and its details.
func emit(rank int, event string, details ...any) {
	fmt.Println(append([]any{rank, event}, details...)...)
}

// faultRankMain is a rank of the fault harness.
func faultRankMain(seed uint64) {
	token, _ := bootstrap.ParseToken(os.Getenv(bootstrap.TokenVariable)) // else Init fails too
	r := &faultRank{plan: newPlan(seed), rank: token.Rank}
	requests := make(chan os.Signal, 1)
	signal.Notify(requests, syscall.SIGUSR1)
	go func() {
		<-requests
		r.answerHarness()
		emit(r.rank, "answered")
	}()
	emit(r.rank, "pid", os.Getpid())
	if r.fault != panics && r.fault != goexit {
		mpi.Main(r.run)
		return
	}
	world, err := mpi.Init()
	check(err)
	defer world.Finalize() //nolint:errcheck // as programs write it
	if err := r.run(world); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
}

// faultRank is one rank's part in a plan.
type faultRank struct {
	plan
	rank   int
	inStep sync.Mutex // held during a step
}

// answerHarness does what the harness asks for with SIGUSR1.
func (r *faultRank) answerHarness() {
	switch r.fault {
	case reset:
		for !resetConnection(r.seed, r.inUse) {
			time.Sleep(time.Millisecond)
		}
	case deadline: // wait until this rank's calls have returned
		r.inStep.Lock()
		defer r.inStep.Unlock()
	}
}

func (r *faultRank) run(world *mpi.Comm) error {
	r.beginProgramFault()
	if r.fault == descriptors { // no rank may connect to the victim sooner, and Agree makes no connection
		if _, err := world.Agree(true); err != nil {
			return err
		}
	}
	emit(r.rank, "ready")
	err := r.runSteps(world)
	if err != nil && !r.explains(err) {
		fmt.Fprintln(os.Stderr, err)
		world.Abort(codeWrong)
	}
	return err
}

// explains reports whether the plan's fault can cause a call's error.
func (p plan) explains(err error) bool {
	switch {
	case errors.Is(err, errWrong):
		return false
	case p.fault == deadline && errors.Is(err, context.DeadlineExceeded),
		p.fault == deadline && errors.Is(err, mpi.ErrOther) && strings.Contains(err.Error(), "context"), // it has had some effect
		p.fault == descriptors && strings.Contains(err.Error(), namesOpenFiles),
		errors.Is(err, errMismatch):
		return true
	}
	return errors.Is(err, mpi.ErrProcFailed) || errors.Is(err, mpi.ErrRevoked)
}

// step is one step of the plan. The last ones have no deadline, so that the job ends
// on a machine of any speed.
func (r *faultRank) step(c *mpi.Comm, number uint64, ending bool) error {
	r.inStep.Lock()
	defer r.inStep.Unlock()
	switch {
	case r.fault == deadline:
		// Ranks may learn of the end at different steps, so the traffic must not depend on it.
		if !ending {
			ctx, cancel := context.WithTimeout(context.Background(), stepDeadline)
			defer cancel()
			c = c.WithContext(ctx)
		}
		random := rand.New(rand.NewPCG(r.seed, number))
		return repeat(c, withinOneComm[random.IntN(len(withinOneComm))], random)
	case number != r.faultyStep:
	case r.fault == mismatch:
		return r.mismatchedCollective(c)
	case r.fault == panics && r.rank == r.victim:
		panic(panicText)
	case r.fault == goexit && r.rank == r.victim:
		runtime.Goexit()
	}
	return step(c, r.seed, number)
}

// runSteps runs traffic, recovering from failures, until all ranks have seen
// stopFile. It ends by printing a digest of every result of Agree and Shrink,
// which must be equal on all survivors.
func (r *faultRank) runSteps(world *mpi.Comm) error {
	stepsLeft := 1
	if r.fault == reset {
		stepsLeft = 5 // so that one of them needs the connection
	}
	c, decisions, sawError := world, fnv.New64a(), false
	agree := func(mine bool) (all bool, err error) {
		all, err = c.Agree(mine)
		fmt.Fprint(decisions, all, err == nil)
		return all, err
	}
	reportFirstError := func(err error) {
		if !sawError && err != nil {
			sawError = true
			emit(world.Rank(), "error", time.Now().UnixNano(), strings.ReplaceAll(err.Error(), "\n", "; "))
		}
	}
	for number := uint64(0); ; number++ {
		if _, err := os.Stat(stopFile); err == nil {
			stepsLeft--
		}
		err := r.step(c, number, stepsLeft <= 0)
		reportFirstError(err)
		if err != nil && (!r.recovers || !r.explains(err)) {
			return err
		} else if err != nil {
			_ = c.Revoke()
		}
		ok, err := agree(err == nil)
		if ok && r.fault == mismatch && number == r.faultyStep {
			return fmt.Errorf("%w: no rank noticed the mismatch", errWrong)
		}
		stop := false
		if ok && err == nil {
			stop, err = agree(stepsLeft <= 0)
		}
		reportFirstError(err)
		if !ok {
			reportFirstError(errors.New("another rank's step failed"))
		}
		switch {
		case err != nil && !r.recovers:
			return err
		case err == nil && stop:
			emit(world.Rank(), "lost", join(world.Failed()))
			emit(world.Rank(), "done", join(worldRanks(world, c)), decisions.Sum64())
			return nil
		case err == nil && ok:
			continue
		}
		if c, err = c.Shrink(); c == nil {
			emit(world.Rank(), "lost", join(world.Failed()))
			emit(world.Rank(), "left-out")
			return err
		}
		fmt.Fprint(decisions, worldRanks(world, c))
	}
}

func worldRanks(world, c *mpi.Comm) []int {
	ranks, err := c.Group().TranslateRanks(tabulate(c.Size(), func(i int) int { return i }), world.Group())
	if err != nil {
		panic(err)
	}
	return ranks
}

// join writes ranks as ",1,2,", so that one is easy to find.
func join(ranks []int) string {
	text := ","
	for _, rank := range ranks {
		text += strconv.Itoa(rank) + ","
	}
	return text
}
