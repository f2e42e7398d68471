package workload

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unsafe"

	"github.com/gompi/gompi/gpu"
	"github.com/gompi/gompi/mpi"
)

// elements makes the cases, and owns their buffers. It hides the type parameter of typed.
type elements interface {
	size() int
	useDevice(world *mpi.Comm)
	release() error

	collective(r *Runner, k Collective, bytes int) (*Case, error)
	pingPong(r *Runner, pairs []Pair, bytes int) (*Case, error)
	stream(r *Runner, pairs []Pair, bothWays bool, bytes int) (*Case, error)
	oneSided(r *Runner, o OneSided, bytes int) (*Case, error)
	neighbors(r *Runner, kind Exchange, dims, bytes int) (*Case, error)
	sparse(r *Runner, peers, bytes int) (*Case, error)
	files(r *Runner, o Files, bytes int) (*Case, error)
}

// typed is the elements of one type.
type typed[T mpi.Real] struct {
	// from converts a whole number, exactly if it is from 0 to largest.
	from    func(int) T
	largest int
	op      mpi.Op[T]
	model   reduction

	// selectOn, if set, is the communicator by which the rank selects the GPU of its buffers.
	selectOn *mpi.Comm
	host     []T
	device   *gpu.Buffer[T]
}

// Types lists the types of elements.
func Types() []string {
	return []string{"int8", "uint8", "int32", "uint32", "int64", "uint64", "float16", "bfloat16", "float32", "float64"}
}

// Canonical returns the name in Types of a type as nccl-tests spells it, and any other name as it is.
func Canonical(typeName string) string {
	if name, ok := map[string]string{"half": "float16", "float": "float32", "double": "float64"}[typeName]; ok {
		return name
	}
	return typeName
}

// CheckElements says why there is no such type, or no such reduction on it.
func CheckElements(typeName, op string) error {
	_, err := newElements(typeName, op)
	return err
}

func newElements(typeName, op string) (elements, error) {
	const narrow, wide = 127, 1<<24 - 1
	switch typeName {
	case "int8":
		return newInteger[int8](op, narrow)
	case "uint8":
		return newInteger[uint8](op, narrow)
	case "int32":
		return newInteger[int32](op, wide)
	case "uint32":
		return newInteger[uint32](op, wide)
	case "int64":
		return newInteger[int64](op, wide)
	case "uint64":
		return newInteger[uint64](op, wide)
	case "float16":
		return newTyped(op, narrow, func(n int) mpi.Float16 { return mpi.NewFloat16(float32(n)) }, nil)
	case "bfloat16":
		return newTyped(op, narrow, func(n int) mpi.BFloat16 { return mpi.NewBFloat16(float32(n)) }, nil)
	case "float32":
		return newTyped(op, wide, func(n int) float32 { return float32(n) }, nil)
	case "float64":
		return newTyped(op, wide, func(n int) float64 { return float64(n) }, nil)
	}
	return nil, fmt.Errorf("no type is called %q; there are %s", typeName, strings.Join(Types(), ", "))
}

func newInteger[T mpi.Integer](op string, largest int) (elements, error) {
	return newTyped(op, largest, func(n int) T { return T(n) }, map[string]mpi.Op[T]{"band": mpi.BAnd[T], "bor": mpi.BOr[T], "bxor": mpi.BXor[T]})
}

func newTyped[T mpi.Real](op string, largest int, from func(int) T, more map[string]mpi.Op[T]) (elements, error) {
	ops := map[string]mpi.Op[T]{"sum": mpi.Sum[T], "prod": mpi.Prod[T], "min": mpi.Min[T], "max": mpi.Max[T]}
	maps.Copy(ops, more)
	if ops[op] == nil {
		return nil, fmt.Errorf("this type has no operation %q; it has %s", op, strings.Join(slices.Sorted(maps.Keys(ops)), ", "))
	}
	return &typed[T]{from: from, largest: largest, op: ops[op], model: reductionOf(op, largest)}, nil
}

func (e *typed[T]) size() int { return int(unsafe.Sizeof(*new(T))) }

func (e *typed[T]) useDevice(world *mpi.Comm) { e.selectOn = world }

func (e *typed[T]) release() error {
	device := e.device
	e.host, e.device = nil, nil
	if device == nil {
		return nil
	}
	return device.Free()
}

// buffers returns two slices that do not overlap. It invalidates those that it
// returned before.
func (e *typed[T]) buffers(first, second int) (a, b []T, err error) {
	line := 64 / e.size()
	gap := (first + line - 1) / line * line
	if n := max(gap+second, 1); len(e.host) < n {
		if err := e.grow(n); err != nil {
			return nil, nil, err
		}
	}
	all := e.host
	if e.device != nil {
		all = e.device.DeviceSlice()
	}
	return all[:first], all[gap:][:second], nil
}

func (e *typed[T]) grow(n int) error {
	if err := e.release(); err != nil {
		return err
	}
	if e.selectOn != nil {
		dev, err := gpu.Select(e.selectOn)
		if err != nil {
			return err
		}
		if e.device, err = gpu.Alloc[T](dev, n); err != nil {
			return err
		}
	}
	e.host = make([]T, n)
	return nil
}

// fill sets each element of a buffer.
func (e *typed[T]) fill(buffer []T, value values) error {
	staged := buffer
	if e.device != nil {
		staged = e.host[:len(buffer)]
	}
	for i := range staged {
		staged[i] = e.from(value(i))
	}
	if e.device == nil || len(buffer) == 0 {
		return nil
	}
	return gpu.Copy(buffer, staged)
}

// differences counts the elements of a buffer that are not as wanted.
func (e *typed[T]) differences(buffer []T, want values) (n int, err error) {
	if e.device != nil && len(buffer) > 0 {
		staged := e.host[:len(buffer)]
		if err := gpu.Copy(staged, buffer); err != nil {
			return 0, err
		}
		buffer = staged
	}
	for i, value := range buffer {
		if value != e.from(want(i)) {
			n++
		}
	}
	return n, nil
}

// expect gives a case its Reset and Check, and resets it. Want is nil on a rank that gets no result.
func (e *typed[T]) expect(c *Case, send []T, input values, recv []T, want values) error {
	c.Reset = func() error {
		if err := e.fill(recv, unwritten); err != nil {
			return err
		}
		return e.fill(send, input)
	}
	if want != nil {
		c.Check = func() (int, error) { return e.differences(recv, want) }
	}
	return c.Reset()
}

// pattern returns the data that a rank sends.
func (e *typed[T]) pattern(rank int) values {
	return func(i int) int { return hash(rank, i) & e.largest }
}
