package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpiio"
)

// countWithRespawn keeps the job at its size. Each rank has a count of its own, which would die with it. So
// every round ends with a checkpoint, and after a death all ranks go back to that, the replacement too.
func countWithRespawn(c *mpi.Comm, limit, lastRound int, checkpoint string) error {
	if c.Respawned() {
		lastRound = -1 // it has died once
	}
	for {
		primes, err := countFromCheckpoint(c, limit, lastRound, checkpoint)
		if err != nil && !errors.Is(err, mpi.ErrProcFailed) && !errors.Is(err, mpi.ErrRevoked) {
			return err
		}
		if err != nil {
			_ = c.Revoke() // others may be waiting for this rank
		}
		// No rank may leave while another still needs it for a repair.
		if ok, err := c.Agree(err == nil); ok && err == nil {
			if c.Rank() != 0 {
				return nil
			}
			fmt.Printf("There are %d primes below %d, say all %d ranks\n", primes, limit, c.Size())
			return os.Remove(checkpoint)
		}
		if c, err = c.Respawn(); err != nil {
			return err
		}
	}
}

// countFromCheckpoint does the rounds that are left. The checkpoint has a row for each rank: the next
// round, and its count so far.
func countFromCheckpoint(c *mpi.Comm, limit, lastRound int, checkpoint string) (primes int, err error) {
	state := []int{0, 0}
	row := mpiio.Part{Global: []int{c.Size(), 2}, Start: []int{c.Rank(), 0}, Size: []int{1, 2}}
	if err := mpiio.ReadArray(c, checkpoint, row, mpi.ViewOf(state)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	if c.Respawned() {
		fmt.Printf("Rank %d goes on at round %d with the %d primes of its checkpoint\n", c.Rank(), state[0]+1, state[1])
	}
	for round := state[0]; round < rounds; round++ {
		first, end := mpi.Block(limit, rounds*c.Size(), round*c.Size()+c.Rank())
		state[0], state[1] = round+1, state[1]+countPrimes(first, end, 1)
		if round == lastRound {
			crash()
		}
		if err := mpiio.WriteArray(c, checkpoint, row, mpi.ViewOf(state)); err != nil {
			return 0, err
		}
	}
	err = mpi.Allreduce(c, state[1:], state[1:], mpi.Sum)
	return state[1], err
}
