package cases

import (
	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpiio"
)

func checkpointAtRoot(c *mpi.Comm, p mpiio.Part, x []float64) error {
	if c.Rank() == 0 {
		return mpiio.WriteArray(c, "x.npy", p, mpi.ViewOf(x)) // want "only some ranks call the collective WriteArray"
	}
	mpiio.ReadArray(c.WithContext(nil), "x.npy", p, mpi.ViewOf(x)) // want "the error of mpiio.ReadArray is ignored" "collective ReadArray"
	return nil
}

func headerAndBody(c *mpi.Comm, x []int) error {
	f, err := mpiio.Open[int](c, "x", mpiio.ReadWrite, nil)
	if err != nil {
		return err
	}
	defer f.Close()
	if c.Rank() == 0 {
		_, _ = f.WriteAt(mpi.ViewOf(x), 0)
		_, _ = f.WriteAtAll(mpi.ViewOf(x), 0) // want "only some ranks call the collective WriteAtAll"
	}
	r := f.IreadAt(mpi.ViewOf(x), 0)
	x[0] = 1 // want "IreadAt"
	_, err = r.Wait()
	return err
}

func fileOfStrings(c *mpi.Comm) (*mpiio.File[string], error) {
	return mpiio.Open[string](c, "x", mpiio.ReadOnly, nil) // want "Open needs elements without pointers"
}
