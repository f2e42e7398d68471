package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpiio"
)

const cells, stepsPerCheckpoint = 2000, 20

// stencil runs a chaotic one-dimensional stencil, with checkpoints in the folder of its first argument. It ends
// after the number of steps in its second or, if that is 0, once the folder has a file called "stop".
func stencil(c *mpi.Comm) {
	host := get(os.Hostname())
	for {
		fmt.Println("rank", c.Rank(), "runs on", host)
		result, err := compute(c, os.Args[2], number(3))
		if err != nil {
			expect(errors.Is(err, mpi.ErrProcFailed) || errors.Is(err, mpi.ErrRevoked), "%v", err)
			must(c.Revoke())
		}
		if ok, err := c.Agree(err == nil); ok && err == nil {
			fmt.Println("result", result)
			must(c.Finalize())
			return
		}
		old := c
		c = get(c.Respawn())
		_ = old.Free() // the world refuses
	}
}

// compute goes on from the checkpoint, in which each rank's row has the step and then its cells.
func compute(c *mpi.Comm, dir string, steps int) (result string, err error) {
	n, rank, path := c.Size(), c.Rank(), filepath.Join(dir, "checkpoint.npy")
	row := mpiio.Part{Global: []int{n, 1 + cells}, Start: []int{rank, 0}, Size: []int{1, 1 + cells}}
	u, next := make([]float64, cells+2), make([]float64, cells+2)
	if err := mpiio.ReadArray(c, path, row, mpi.ViewOf(u[:1+cells])); errors.Is(err, fs.ErrNotExist) {
		for i := 1; i <= cells; i++ {
			u[i] = 0.5 + 0.4*math.Sin(float64(rank*cells+i))
		}
	} else if err != nil {
		return "", err
	}
	if err := c.Barrier(); err != nil {
		return "", err
	}
	if rank == 0 {
		fmt.Println("restored")
	}
	step := int(u[0])
	for stop := []int{0}; stop[0] == 0; {
		for range stepsPerCheckpoint {
			left, right := (rank+n-1)%n, (rank+1)%n
			if _, err := mpi.Sendrecv(c, u[1:2], left, 0, u[cells+1:], right, 0); err != nil {
				return "", err
			}
			if _, err := mpi.Sendrecv(c, u[cells:cells+1], right, 1, u[:1], left, 1); err != nil {
				return "", err
			}
			for i := 1; i <= cells; i++ {
				mean := 0.9*u[i] + 0.05*(u[i-1]+u[i+1])
				next[i] = 3.99 * mean * (1 - mean)
			}
			u, next, step = next, u, step+1
		}
		u[0] = float64(step)
		if _, err := os.Stat(filepath.Join(dir, "stop")); err == nil || step == steps {
			stop[0] = 1
		}
		if err := mpiio.WriteArray(c, path, row, mpi.ViewOf(u[:1+cells])); err != nil {
			return "", err
		}
		if err := mpi.Allreduce(c, stop, stop, mpi.Max); err != nil {
			return "", err
		}
	}
	all := make([]float64, n*cells)
	err = mpi.Allgather(c, u[1:1+cells], all)
	return fmt.Sprintf("%d %x", step, sha256.Sum256(fmt.Appendf(nil, "%b", all))), err
}
