package mpiio_test

import (
	"encoding/binary"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpiio"
	"github.com/gompi/gompi/mpi/mpitest"
)

func TestArraysComeBackOnOtherRanks(t *testing.T) {
	path := tempPath(t)
	vector := func(i int) [2]float32 { return [2]float32{float32(i), -float32(i)} }
	mpitest.Run(t, 6, func(c *mpi.Comm) error {
		succeed(writeArray(c, path+".empty", number[int], 0, 4))
		succeed(writeArray(c, path+".short", number[int], 2))
		return writeArray(c, path, vector, 70, 61, 83)
	}, mpitest.VirtualNodes(2))
	mpitest.Run(t, 4, func(c *mpi.Comm) error {
		same("the shape", must(mpiio.Shape(c, path)), []int{70, 61, 83, 2})
		checkArray(c, path, vector, 70, 61, 83)
		checkArray(c, path+".empty", number[int], 0, 4)
		checkArray(c, path+".short", number[int], 2)

		// Each rank reads the same box, into the inside of a halo.
		p, cells := mpiio.Part{Global: []int{70, 61, 83}, Start: []int{1, 2, 3}, Size: []int{1, 1, 2}}, make([][2]float32, 12)
		succeed(mpiio.ReadArray(c, path, p, mpi.Subarray(cells, []int{3, 4}, []int{1, 2}, []int{1, 1})))
		first := (61+2)*83 + 3
		same("the row", cells[4:8], [][2]float32{{}, vector(first), vector(first + 1), {}})
		return nil
	})
}

func TestAnArrayWithoutDimensions(t *testing.T) {
	path := tempPath(t)
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		succeed(mpiio.WriteArray(c, path, mpiio.Part{}, mpi.ViewOf([]int{7}[:c.Rank()])))
		got := []int{0}
		succeed(mpiio.ReadArray(c, path, mpiio.Part{}, mpi.ViewOf(got)))
		same("the element", got, []int{7})
		same("the dimensions", len(must(mpiio.Shape(c, path))), 0)
		return nil
	})
}

func TestAFailedWriteKeepsTheOldArray(t *testing.T) {
	path := tempPath(t)
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		succeed(writeArray(c, path, number[int], 10))
		write := func(paths [2]string, global, start, size, length [2]int) error {
			r := c.Rank()
			p := mpiio.Part{Global: []int{global[r]}, Start: []int{start[r]}, Size: []int{size[r]}}
			return mpiio.WriteArray(c, paths[r], p, mpi.ViewOf(make([]int, length[r])))
		}
		type two = [2]int
		both, missing := [2]string{path, path}, filepath.Join(filepath.Dir(path), "missing", "other.npy")
		failsWith(write(both, two{8, 8}, two{0, 3}, two{4, 4}, two{4, 4}), mpi.ErrDims, "overlap", "[3]", path)
		failsWith(write(both, two{8, 8}, two{0, 5}, two{4, 3}, two{4, 3}), mpi.ErrDims, "holes", "7 of the 8")
		failsWith(write(both, two{8, 8}, two{0, 5}, two{4, 4}, two{4, 4}), mpi.ErrDims, "outside")
		failsWith(write(both, two{8, 9}, two{0, 4}, two{4, 4}, two{4, 4}), mpi.ErrDims, "shape is [9], but [8]")
		failsWith(write(both, two{8, 8}, two{0, 4}, two{4, 4}, two{4, 3}), mpi.ErrCount, "3 elements")
		failsWith(write([2]string{path, missing}, two{8, 8}, two{0, 4}, two{4, 4}, two{4, 4}), fs.ErrNotExist, missing)
		failsWith(write([2]string{path, path + "2"}, two{8, 8}, two{0, 4}, two{4, 4}, two{4, 4}), mpi.ErrArg, "different file names")
		failsWith(writeArray(c, filepath.Dir(path), number[int], 4), syscall.EISDIR)
		if c.Rank() == 0 {
			failsWith(writeArray(c, path, number[int], 4), mpi.ErrType, "'<f8'")
		} else {
			failsWith(writeArray(c, path, number[float64], 4), mpi.ErrType, "'<f8'")
		}
		checkArray(c, path, number[int], 10)
		same("the folder", namesBeside(path), []string{"data.npy"})
		return nil
	})
}

func TestAWriteKeepsLinksAndPermissionsAndClearsDebris(t *testing.T) {
	path := tempPath(t)
	folder := filepath.Dir(path)
	link, pipe := filepath.Join(folder, "latest"), filepath.Join(folder, "pipe")
	succeed(os.Symlink("data.npy", link))
	succeed(syscall.Mkfifo(pipe, 0o600))
	for _, name := range []string{"data.npy", ".data.npy.KILLED.gompi-partial", ".data.npy.old.OTHER.gompi-partial"} {
		succeed(os.WriteFile(filepath.Join(folder, name), nil, 0o640))
	}
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		failsWith(writeArray(c, pipe, number[int], 4), mpi.ErrIO, "not a regular file")
		failsWith(errorOf(mpiio.Shape(c, pipe)), mpi.ErrIO, pipe)
		succeed(writeArray(c, link, number[int], 4))
		checkArray(c, path, number[int], 4)
		return nil
	})
	same("the permissions", must(os.Stat(path)).Mode().Perm(), 0o640)
	same("the folder", namesBeside(path), []string{".data.npy.old.OTHER.gompi-partial", "data.npy", "latest", "pipe"})
}

func npyFile(header string, elements int) []byte {
	file := binary.LittleEndian.AppendUint32([]byte("\x93NUMPY\x02\x00"), uint32(len(header)))
	return append(append(file, header...), make([]byte, elements)...)
}

func TestBadFilesNameTheirFault(t *testing.T) {
	good := "{'descr': '<f8', 'fortran_order': False, 'shape': (4,), }"
	with := func(old, replacement string) []byte { return npyFile(strings.Replace(good, old, replacement, 1), 32) }
	path := tempPath(t)
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		for _, bad := range []struct {
			file  []byte
			class error
			words string
		}{
			{nil, mpi.ErrIO, "truncated"},
			{npyFile(good, 0)[:30], mpi.ErrIO, "truncated within its header"},
			{npyFile(good, 31), mpi.ErrIO, "truncated, with 31 of the 32 bytes"},
			{[]byte("1,2,3,4\n"), mpi.ErrIO, "magic"},
			{[]byte("PK\x03\x04 and so on"), mpi.ErrIO, ".npz"},
			{[]byte("\x93NUMPY\x04\x00\x00\x00\x00\x00"), mpi.ErrIO, "version 4.0"},
			{[]byte("\x93NUMPY\x02\x00\xff\xff\xff\xff"), mpi.ErrIO, "header is too large"},
			{with("'<f8'", "'|O'"), mpi.ErrIO, "pickled"},
			{with("'<f8'", "'<f3'"), mpi.ErrIO, "unknown"},
			{with("'<f8'", strings.Repeat("[", 9999)), mpi.ErrIO, "nested"},
			{with("(4,)", "(-4,)"), mpi.ErrIO, "negative"},
			{with("(4,)", "(4294967296, 4294967296)"), mpi.ErrIO, "too large"},
			{with("False", "0"), mpi.ErrIO, "dictionary"},
			{with("}", ""), mpi.ErrIO, "ends too soon"},
			{with("'<f8'", "'<i8'"), mpi.ErrType, "'<i8' is not '<f8'"},
			{with("'<f8'", "[('x', '<f8')]"), mpi.ErrType, "float64"},
			{with("(4,)", "(2, 2)"), mpi.ErrDims, "shape [2 2], not [4]"},
		} {
			if c.Rank() == 0 {
				succeed(os.WriteFile(path, bad.file, 0o666))
			}
			failsWith(mpiio.ReadArray(c, path, blockOf(c, 4), mpi.ViewOf(make([]float64, 2))), bad.class, bad.words, path)
		}
		if c.Rank() == 0 {
			succeed(os.WriteFile(path, npyFile(`{"shape":(4L,),u'descr':"=f8","fortran_order":True}`, 40), 0o666))
		}
		checkArray(c, path, func(int) float64 { return 0 }, 4)
		return nil
	})
}
