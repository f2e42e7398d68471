package gpu_test

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gompi/gompi/gpu"
	"github.com/gompi/gompi/internal/base/device/simulated"
	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpitest"
)

//go:generate clang -x cuda -std=c++17 -O2 -S --cuda-device-only --cuda-gpu-arch=sm_70 -nocudainc -nocudalib -Xclang -target-feature -Xclang +ptx60 -fno-verbose-asm -o testdata/kernels.ptx testdata/kernels.cu
//go:embed testdata/kernels.ptx
var testPTX []byte

var oneBlock = gpu.Grid{Blocks: [3]int{1}, Threads: [3]int{8, 4, 2}}

func launches(r *rank, image []byte) {
	s, m, out := r.stream(), must(gpu.Load(r.dev, image)), put(r, true, make([]float32, 100))
	fill := must(m.Kernel("fill"))
	check(s.Launch(fill, oneBlock, gpu.Slice(out[1:]), gpu.Value(int32(99)), gpu.Value(float32(1.5))))
	check(s.Synchronize())
	want(out, append([]float32{0}, slices.Repeat([]float32{1.5}, 99)...), "the kernel's result")
	n, v := gpu.Value(int32(1)), gpu.Value(float32(1))
	for _, c := range []struct {
		args []gpu.Arg
		said string
	}{
		{[]gpu.Arg{gpu.Slice(out), n}, "takes 3 arguments, but was given 2"},
		{[]gpu.Arg{gpu.Slice(out), gpu.Value(1), v}, "of 4 bytes, but was given int of 8 bytes"},
		{[]gpu.Arg{gpu.Slice(make([]float32, 1)), n, v}, "a slice is neither"},
		{[]gpu.Arg{gpu.Value("text"), n, v}, "argument 1"},
		{[]gpu.Arg{{}, n, v}, "a zero Arg"},
	} {
		if err := s.Launch(fill, oneBlock, c.args...); err == nil || !strings.Contains(err.Error(), c.said) {
			panic(fmt.Sprintf("got %v, want an error with %q", err, c.said))
		}
	}
	if _, err := m.Kernel("absent"); err == nil || !errors.Is(s.Launch(fill, gpu.Grid{}, gpu.Slice(out), n, v), mpi.ErrArg) {
		panic("an absent kernel or an empty grid was accepted")
	}
	check(m.Close())
}

func TestLaunchChecksItsArguments(t *testing.T) {
	simulate(t, simulated.Config{Devices: 1}, 1, func(r *rank) {
		launches(r, testPTX)
		launches(r, append([]byte("\ufeff"), strings.ReplaceAll(string(testPTX), "\n", "\r\n")...))
		launches(r, []byte("\x50\xed\x55\xba\x01\x00\x10\x00\x00\x00\x00\x00\x00\x00\x00\x00")) // a fat binary, whose sizes the driver gives
		fill := must(must(gpu.Load(r.dev, testPTX)).Kernel("fill"))
		err := r.stream().Launch(fill, oneBlock, gpu.Slice([]int32(nil)), gpu.Value(int32(0)), gpu.Value(int32(1)))
		if !errors.Is(err, mpi.ErrType) || !strings.Contains(err.Error(), "argument 3 is a floating-point number of 4 bytes, but was given int32") {
			t.Error(err)
		}
		for _, image := range []string{"", "\x7fELF cut short", "\x50\xed\x55\xba\x01\x00\x10\x00\xff\x00\x00\x00\x00\x00\x00\x00"} {
			if _, err := gpu.Load(r.dev, []byte(image)); !errors.Is(err, mpi.ErrArg) {
				t.Errorf("the image %q gave %v", image, err)
			}
		}
	})
}

// fromKernels runs the header's calls, which simulated devices cannot.
func fromKernels(r *rank) {
	const n = 50_000
	s, m, team := r.stream(), must(gpu.Load(r.dev, testPTX)), must(gpu.NewTeam(r.Comm, r.dev))
	ring, outOfRange := must(m.Kernel("ring")), must(m.Kernel("out_of_range"))
	data, flags, counts := must(gpu.AllocArray[int32](team, n)), must(gpu.AllocArray[uint64](team, 2)), must(gpu.AllocArray[float32](team, 2))
	scratch, wrong := put(r, true, make([]int32, 3*n)), put(r, true, []int32{-1})
	check(r.Barrier())
	check(s.Launch(ring, oneBlock, data.Arg(), flags.Arg(), counts.Arg(), gpu.Slice(scratch), gpu.Value(int32(n)), gpu.Slice(wrong)))
	check(s.Synchronize())
	check(team.Err())
	want(wrong, []int32{0}, "the kernel's own check")
	if r.Rank() == 0 {
		want(counts.DeviceSlice(), []float32{64 * float32(r.Size()), float32(r.Size())}, "the additions")
	}
	check(r.Barrier())
	if r.Rank() == 0 {
		check(s.Launch(outOfRange, gpu.Grid{Blocks: [3]int{1}, Threads: [3]int{1}}, data.Arg(), gpu.Slice(wrong)))
		check(s.Synchronize())
		want(wrong, []int32{1}, "a put past the end")
		if err := team.Err(); !errors.Is(err, mpi.ErrRange) {
			panic(fmt.Sprint("a put past the end gave ", err))
		}
	}
	check(r.Barrier())
	if err := team.Free(); err != nil && !errors.Is(err, mpi.ErrRevoked) {
		panic(err)
	}
	check(m.Close())
}

func TestRealKernels(t *testing.T) {
	needGPU(t)
	images := [][]byte{testPTX}
	if nvcc, err := exec.LookPath("nvcc"); err == nil {
		for _, form := range []string{"--cubin", "--fatbin", "--ptx"} {
			path := filepath.Join(t.TempDir(), "image")
			output(t, nvcc, form, "-arch=native", "-Werror=all-warnings", "testdata/kernels.cu", "-o", path)
			images = append(images, must(os.ReadFile(path)))
		}
	}
	mpitest.Run(t, 1, asRank(func(r *rank) {
		for _, image := range images {
			launches(r, image)
		}
		if _, err := gpu.Load(r.dev, []byte(".version 6.0\n.target sm_50\nnonsense")); err == nil || !strings.Contains(err.Error(), "line 3") {
			t.Errorf("bad PTX gave %v", err)
		}
	}))
}
