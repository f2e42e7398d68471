// Resilient counts the primes below a limit, and loses ranks on the way.
//
//	gompirun --keep-going -np 4 ./examples/resilient -kill 2
//
// The work goes in rounds. A round counts only if all living ranks agree that it
// went well; otherwise they form a communicator of their own and do it again.
//
//	gompirun --keep-going -np 4 ./examples/resilient -kill 2 -checkpoint primes.npy
//
// With a checkpoint, a dead rank is started again instead, and restores its count from there.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/gompi/gompi/mpi"
)

const rounds = 10

func main() {
	limit := flag.Int("limit", 1_000_000, "count the primes below this")
	kill := flag.String("kill", "1", "ranks that kill themselves, one a round from the third on, such as 0,2")
	checkpoint := flag.String("checkpoint", "", "respawn dead ranks, and keep their state in this file, which all hosts must see")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error {
		if *limit < 0 || *limit > 1e9 {
			return fmt.Errorf("-limit is %d, and must be from 0 to a billion", *limit)
		}
		lastRound, err := killRound(world, *kill)
		if err != nil {
			return err
		}
		if *checkpoint != "" {
			return countWithRespawn(world, *limit, lastRound, *checkpoint)
		}
		c, primes := world, 0
		for round := 0; round < rounds; {
			found := []int{countPrimes(*limit*round/rounds+c.Rank(), *limit*(round+1)/rounds, c.Size())}
			if round == lastRound {
				crash()
			}
			err := mpi.Allreduce(c, found, found, mpi.Sum)
			if err != nil && !errors.Is(err, mpi.ErrProcFailed) {
				return err
			}
			// A collective may succeed on some ranks and fail on others.
			if ok, err := c.Agree(err == nil); ok && err == nil {
				primes += found[0]
				round++
				continue
			}
			if c, err = c.Shrink(); c == nil {
				return err // nil if this rank was left out
			}
			if c.Rank() == 0 {
				fmt.Printf("Repeating round %d on %d ranks\n", round+1, c.Size())
			}
		}
		if c.Rank() == 0 {
			fmt.Printf("There are %d primes below %d, say %d of %d ranks\n", primes, *limit, c.Size(), world.Size())
		}
		return nil
	})
}

// countPrimes tests every stride-th number from first up to end.
func countPrimes(first, end, stride int) (primes int) {
	for n := first; n < end; n += stride {
		divisor := 2
		for divisor*divisor <= n && n%divisor != 0 {
			divisor++
		}
		if n > 1 && divisor*divisor > n {
			primes++
		}
	}
	return primes
}

// killRound returns the round in which this rank dies, or -1.
func killRound(world *mpi.Comm, list string) (round int, err error) {
	round = -1
	for i, field := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' }) {
		rank, err := strconv.Atoi(field)
		if err != nil || rank < 0 || rank >= world.Size() {
			return 0, fmt.Errorf("-kill: %q is not one of the %d ranks", field, world.Size())
		}
		if rank == world.Rank() {
			round = min(2+i, rounds-1)
		}
	}
	return round, nil
}

func crash() {
	if self, err := os.FindProcess(os.Getpid()); err == nil {
		_ = self.Kill()
	}
	os.Exit(1)
}
