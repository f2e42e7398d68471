package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpiio"
)

// checkpoints are files that NumPy can load. The step is in a file's name, so that one
// WriteArray saves both: a file is there whole, or not at all.
type checkpoints struct {
	folder string // "" for none
	every  int
	latest int // the step of the one that this run goes on from, or 0
}

const nameFormat = "step-%d.npy"

func (c *checkpoints) path(step int) string {
	return filepath.Join(c.folder, fmt.Sprintf(nameFormat, step))
}

// save writes a checkpoint, and only then removes the one before.
func (c *checkpoints) save(grid *mpi.Comm, step int, part mpiio.Part, cells mpi.View[float64]) error {
	if err := mpiio.WriteArray(grid, c.path(step), part, cells); err != nil {
		return err
	}
	earlier := c.latest
	c.latest = step
	if earlier > 0 && grid.Rank() == 0 {
		return os.Remove(c.path(earlier))
	}
	return nil
}

// restore reads the latest checkpoint up to a step, if there is one, and returns its step.
func (c *checkpoints) restore(grid *mpi.Comm, limit int, part mpiio.Part, cells mpi.View[float64]) (step int, err error) {
	if c.folder == "" {
		return 0, nil
	}
	if grid.Rank() == 0 {
		if step, err = c.find(limit); err != nil {
			return 0, err
		}
	}
	if c.latest, err = mpi.BcastValue(grid, step, 0); err != nil || c.latest == 0 {
		return 0, err
	}
	if grid.Rank() == 0 {
		fmt.Println("resuming after step", c.latest)
	}
	return c.latest, mpiio.ReadArray(grid, c.path(c.latest), part, cells)
}

func (c *checkpoints) find(limit int) (latest int, err error) {
	if err := os.MkdirAll(c.folder, 0o777); err != nil {
		return 0, err
	}
	files, err := os.ReadDir(c.folder)
	for _, file := range files {
		var step int
		_, _ = fmt.Sscanf(file.Name(), nameFormat, &step)
		if file.Name() == fmt.Sprintf(nameFormat, step) && step <= limit {
			latest = max(latest, step)
		}
	}
	return latest, err
}
