// Moe runs the dispatch and combine of a mixture-of-experts layer, with one expert on each rank.
// Every token goes to two experts, and their results come back to be mixed. No rank knows
// beforehand who sends to it or how much, and within a node the tokens never leave the GPUs.
//
//	gompirun -np 4 ./examples/moe
package main

import (
	"cmp"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/gompi/gompi/gpu"
	"github.com/gompi/gompi/mpi"
)

//go:generate clang -x cuda -std=c++17 -O2 -S --cuda-device-only --cuda-gpu-arch=sm_50 -nocudainc -nocudalib -Xclang -target-feature -Xclang +ptx60 -fno-verbose-asm -o kernels.ptx kernels.cu
//go:embed kernels.ptx
var kernels []byte

var (
	tokens = flag.Int("tokens", 1024, "tokens on each rank")
	width  = flag.Int("width", 512, "floats in a token")
)

func main() {
	flag.Parse()
	mpi.Main(run)
}

// layer is one rank's device and what it has allocated there. It keeps its first error.
type layer struct {
	dev    *gpu.Device
	stream *gpu.Stream
	module *gpu.Module
	frees  []func() error
	err    error
}

func upload[T any](l *layer, values []T) []T {
	buf, err := gpu.Alloc[T](l.dev, len(values))
	l.frees, l.err = append(l.frees, buf.Free), cmp.Or(l.err, err, gpu.Copy(buf.DeviceSlice(), values))
	return buf.DeviceSlice()
}

// launch runs a kernel on so many tokens, and waits for it.
func (l *layer) launch(name string, count int, args ...gpu.Arg) error {
	if l.err != nil || count == 0 {
		return l.err
	}
	k, err := l.module.Kernel(name)
	if err == nil {
		err = l.stream.Launch(k, gpu.Grid{Blocks: [3]int{count}, Threads: [3]int{128}}, append(args, gpu.Value(int32(*width)))...)
	}
	return cmp.Or(err, l.stream.Synchronize())
}

// route picks two experts for each token, with a strong liking for the low ones, as real gates have.
func route(rank, experts int) []int {
	random, choices := rand.New(rand.NewPCG(uint64(rank), 1)), make([]int, 2**tokens)
	for i := range choices {
		choices[i] = min(random.IntN(experts), random.IntN(experts))
	}
	return choices
}

func run(world *mpi.Comm) (err error) {
	n, w := *tokens, *width
	if n < 1 || w < 1 || n > 1<<29/w/world.Size() {
		return errors.New("-tokens and -width must be positive, and all ranks' tokens must fit one GPU")
	}
	l := new(layer)
	if l.dev, err = gpu.Select(world); err != nil {
		return err
	}
	if l.stream, err = gpu.NewStream(l.dev); err != nil {
		return err
	}
	if l.module, err = gpu.Load(l.dev, kernels); err != nil {
		return err
	}
	input := make([]float32, n*w)
	for i := range input {
		input[i] = float32((i + world.Rank()) % 251) // small whole numbers, so that no result is rounded
	}

	// Sort the choices by expert. Row i of sorted is token from[i], and choice c is in row at[c].
	choices, order := route(world.Rank(), world.Size()), make([]int, 2*n)
	for c := range order {
		order[c] = c
	}
	slices.SortStableFunc(order, func(a, b int) int { return choices[a] - choices[b] })
	from, at, counts := make([]int32, 2*n), make([]int32, 2*n), make([]int, world.Size())
	for row, c := range order {
		from[row], at[c] = int32(c/2), int32(row)
		counts[choices[c]]++
	}
	data, sorted := upload(l, input), upload(l, make([]float32, 2*n*w))
	inbox := upload(l, make([]float32, 2*n*w*world.Size())) // for the worst case
	if err := l.launch("sort", 2*n, gpu.Slice(sorted), gpu.Slice(data), gpu.Slice(upload(l, from))); err != nil {
		return err
	}
	parts, rest := map[int][]float32{}, sorted
	for expert, count := range counts {
		parts[expert], rest = rest[:count*w], rest[count*w:]
	}

	// Dispatch, compute, and send each result back where its token came from.
	got, err := gpu.AlltoallSparse(world, parts, inbox)
	if err != nil {
		return err
	}
	served := 0
	for _, part := range got {
		served += len(part) / w
	}
	if err := l.launch("expert", served, gpu.Slice(inbox), gpu.Value(float32(world.Rank()+2))); err != nil {
		return err
	}
	if _, err := gpu.AlltoallSparse(world, got, sorted); err != nil { // packed by expert, as they were sent
		return err
	}
	output := make([]float32, n*w)
	if err := cmp.Or(l.launch("combine", n, gpu.Slice(data), gpu.Slice(sorted), gpu.Slice(upload(l, at))), gpu.Copy(output, data)); err != nil {
		return err
	}

	for i, v := range output {
		if want := input[i] * (0.75*float32(choices[i/w*2]+2) + 0.25*float32(choices[i/w*2+1]+2)); v != want {
			return fmt.Errorf("element %d of token %d is %v, not %v", i%w, i/w, v, want)
		}
	}
	loads := make([]int, world.Size())
	err = mpi.Gather(world, []int{served}, loads, 0)
	for _, free := range append(l.frees, l.module.Close, l.stream.Close) {
		err = errors.Join(err, free())
	}
	if err == nil && world.Rank() == 0 {
		fmt.Printf("the experts served %v tokens, and all results are right\n", loads)
	}
	return err
}
