package mpiio_test

import (
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/gompi/gompi/internal/test/testenv"
	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpiio"
	"github.com/gompi/gompi/mpi/mpitest"
)

type particle struct {
	Flag     bool
	Position [3]float64
	Cell     struct {
		Id   int16
		Mass float32
	}
	size uint8 `npy:"größe"`
}

func particleAt(i int) particle {
	x := float64(i)
	p := particle{Flag: i%2 == 1, Position: [3]float64{x, x + 0.5, x + 1}, size: uint8(i)}
	p.Cell.Id, p.Cell.Mass = int16(-i), float32(i)/4
	return p
}

// A sample is an array that both sides know.
type sample struct {
	write, check func(c *mpi.Comm, path string)
}

func sampleOf[T any](value func(int) T) sample {
	return sample{
		func(c *mpi.Comm, path string) { succeed(writeArray(c, path, value, 5, 4, 6)) },
		func(c *mpi.Comm, path string) { checkArray(c, path, value, 5, 4, 6) },
	}
}

func digits[T byte | rune](i int) (text [3]T) {
	for j, digit := range strconv.Itoa(i) {
		text[j] = T(digit)
	}
	return text
}

func TestWithNumPy(t *testing.T) {
	python, folder := filepath.Join(testenv.Peer(t, "NUMPY"), "bin", "python"), t.TempDir()+"/"
	samples := map[string]sample{
		"i1": sampleOf(number[int8]), "i2": sampleOf(number[int16]), "i4": sampleOf(number[int32]), "i8": sampleOf(number[int]),
		"u1": sampleOf(number[uint8]), "u2": sampleOf(number[uint16]), "u4": sampleOf(number[uint32]), "u8": sampleOf(number[uint64]),
		"f2": sampleOf(func(i int) mpi.Float16 { return mpi.NewFloat16(float32(i)) }), "f4": sampleOf(number[float32]), "f8": sampleOf(number[float64]),
		"b1":     sampleOf(func(i int) bool { return i%3 == 0 }),
		"c8":     sampleOf(func(i int) complex64 { return complex(float32(i), float32(-2*i)) }),
		"c16":    sampleOf(func(i int) complex128 { return complex(float64(i), float64(-2*i)) }),
		"vector": sampleOf(func(i int) [2]float32 { return [2]float32{float32(i), float32(-i)} }),
		"struct": sampleOf(particleAt),
	}
	mpitest.Run(t, 4, func(c *mpi.Comm) error {
		for _, name := range slices.Sorted(maps.Keys(samples)) {
			samples[name].write(c, folder+"go-"+name)
		}
		return nil
	})
	if out, err := exec.Command(python, "testdata/numpy_side.py", folder).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	mpitest.Run(t, 4, func(c *mpi.Comm) error {
		for _, name := range slices.Sorted(maps.Keys(samples)) {
			for form := range 4 {
				samples[name].check(c, folder+strconv.Itoa(form)+"-"+name)
			}
		}
		sampleOf(particleAt).check(c, folder+"packed")
		sampleOf(digits[byte]).check(c, folder+"bytes")
		sampleOf(digits[rune]).check(c, folder+"text")
		sampleOf(number[int64]).check(c, folder+"time")

		p := blockOf(c, 5, 4, 6)
		succeed(mpiio.ReadArray(c, folder+"long", p, mpi.ViewOf(valuesOf(p, func(int) (raw [16]byte) { return }))))
		failsWith(mpiio.ReadArray(c, folder+"long", p, mpi.ViewOf(valuesOf(p, number[float64]))), mpi.ErrType, "[16]byte")
		type other struct{ A, B, C, D uint8 }
		failsWith(mpiio.ReadArray(c, folder+"packed", p, mpi.ViewOf(valuesOf(p, func(int) other { return other{} }))), mpi.ErrType, `"cell"`)
		return nil
	})
}
