package workload

import (
	"crypto/rand"
	"errors"
	"path/filepath"

	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpiio"
)

// Files describes a test of one file, in which the ranks' pieces lie in turn.
type Files struct {
	Folder string
	// Piece is the bytes of a piece, or 0 for one piece a rank.
	Piece int
	Write bool
	// Array uses WriteArray and ReadArray. Otherwise the file stays open, Independent leaves out
	// the collective calls, and Sync follows each write by one.
	Array, Independent, Sync bool
}

// Files makes the case in which each rank writes or reads so many bytes, rounded down to whole pieces.
func (r *Runner) Files(o Files, bytes int) (*Case, error) { return r.elements.files(r, o, bytes) }

func (e *typed[T]) files(r *Runner, o Files, bytes int) (*Case, error) {
	n := count(bytes, e.size(), 1)
	piece := max(n, 1)
	if o.Piece > 0 {
		piece = min(piece, count(o.Piece, e.size(), 1))
	}
	pieces := n / piece
	send, recv, err := e.buffers(pieces*piece, pieces*piece)
	if err != nil {
		return nil, err
	}
	name, err := mpi.BcastValue(r.world, "gompi-bench-"+rand.Text(), 0)
	if err != nil {
		return nil, err
	}
	c := r.NewCase(len(send)*e.size(), len(send))
	c.Streams = r.ranks
	if err := e.expect(c, send, e.pattern(r.rank), recv, e.pattern(r.rank)); err != nil {
		return nil, err
	}
	part := mpiio.Part{Global: []int{pieces, r.ranks, piece}, Start: []int{0, r.rank, 0}, Size: []int{pieces, 1, piece}}
	calls := arrayCalls[T]
	if !o.Array {
		calls = fileCalls[T]
	}
	write, read, err := calls(c, o, filepath.Join(o.Folder, name), part, mpi.ViewOf(send), mpi.ViewOf(recv))
	if err != nil {
		return nil, err
	}
	if compare := c.Check; o.Write {
		c.Run, c.Check = write, func() (int, error) {
			if err := read(); err != nil {
				return 0, err
			}
			return compare()
		}
	} else {
		c.Run, c.Reset = read, inTurn(c.Reset, write)
	}
	// A failure ends the tool, which must not leave a large file behind. Nobody calls Close then.
	remove := func(step func() error) func() error {
		return func() error {
			err := step()
			if err != nil {
				_ = mpiio.Delete(filepath.Join(o.Folder, name)) // another rank may have
			}
			return err
		}
	}
	c.Run, c.Reset = remove(c.Run), remove(c.Reset)
	return c, nil
}

func named(algorithm string) func() (string, float64, error) {
	return func() (string, float64, error) { return algorithm, 0, nil }
}

func arrayCalls[T any](c *Case, _ Files, path string, p mpiio.Part, send, recv mpi.View[T]) (write, read func() error, err error) {
	comm := c.runner.comm
	c.Describe = named("npy")
	c.Close = func() error {
		if err := comm.Barrier(); err != nil || comm.Rank() != 0 {
			return err
		}
		return mpiio.Delete(path)
	}
	return func() error { return mpiio.WriteArray(comm, path, p, send) }, func() error { return mpiio.ReadArray(comm, path, p, recv) }, nil
}

func fileCalls[T any](c *Case, o Files, path string, p mpiio.Part, send, recv mpi.View[T]) (write, read func() error, err error) {
	f, err := mpiio.Open[T](c.runner.comm, path, mpiio.Create|mpiio.Exclusive|mpiio.ReadWrite|mpiio.DeleteOnClose, nil)
	if err != nil {
		return nil, nil, err
	}
	if err := f.SetView(0, mpiio.Box(p)); err != nil {
		return nil, nil, errors.Join(err, f.Close())
	}
	c.Close, c.Describe = f.Close, named("collective")
	writeAt, readAt := f.WriteAtAll, f.ReadAtAll
	if o.Independent {
		c.Describe, writeAt, readAt = named("independent"), f.WriteAt, f.ReadAt
	}
	write = func() error {
		_, err := writeAt(send, 0)
		return err
	}
	if o.Sync {
		write = inTurn(write, f.Sync)
	}
	return write, func() error {
		_, err := readAt(recv, 0)
		return err
	}, nil
}
