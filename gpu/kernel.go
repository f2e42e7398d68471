package gpu

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/gompi/gompi/gpu/internal/ptx"
	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/base/errs"
)

// Module is a set of kernels that has been loaded on a device.
type Module struct {
	inner device.Module
	on    device.Device
	// text is the module's PTX, or nil if it is machine code.
	text   []byte
	closed atomic.Bool
}

// Load loads PTX text, a cubin or a fat binary on d. PTX is compiled by the driver, whose
// complaints are in the error. Kernels in machine code need the driver of CUDA 12.4 or later.
//
// Loading may wait for all work on the device, so load before you enqueue communication.
func Load(d *Device, image []byte) (*Module, error) {
	p, err := d.programmable()
	if err != nil {
		return nil, fail("Load", err)
	}
	m := &Module{on: p}
	if err := ptx.CheckBinary(image); errors.Is(err, ptx.ErrText) {
		m.text = ptx.Clean(image)
		image = m.text
	} else if err != nil {
		return nil, fail("Load", errs.New(errs.Arg, "%w", err))
	}
	if m.inner, err = p.Load(bytes.Clone(image)); err != nil {
		return nil, fail("Load", err)
	}
	return m, nil
}

func (m *Module) usable() error {
	if m == nil || m.inner == nil || m.closed.Load() {
		return errs.New(errs.Arg, "the module is nil or closed")
	}
	return nil
}

// Close unloads the module, none of whose kernels may be enqueued. A second Close does nothing.
func (m *Module) Close() error {
	if m == nil || m.inner == nil || m.closed.Swap(true) {
		return nil
	}
	return fail("Close", m.inner.Close())
}

// Kernel is a function of a Module that streams can launch.
type Kernel struct {
	module *Module
	name   string
	inner  device.Function
	params []ptx.Parameter
}

// Kernel finds a kernel by its symbol. Declare it extern "C" for that to be its plain name.
func (m *Module) Kernel(name string) (*Kernel, error) {
	k, err := m.kernel(name)
	return k, fail("Kernel", err)
}

func (m *Module) kernel(name string) (k *Kernel, err error) {
	if err := m.usable(); err != nil {
		return nil, err
	}
	k = &Kernel{module: m, name: name}
	if m.text != nil {
		if k.params, err = ptx.Parameters(m.text, name); err != nil {
			return nil, errs.New(errs.Arg, "%w", err)
		}
	}
	if k.inner, err = m.inner.Function(name); err != nil {
		return nil, fmt.Errorf("the kernel %q: %w", name, err)
	}
	if m.text != nil {
		return k, nil
	}
	sizes, err := k.inner.Parameters()
	if err != nil {
		return nil, err
	}
	for _, size := range sizes {
		k.params = append(k.params, ptx.Parameter{Size: size})
	}
	return k, nil
}

// Grid is the shape of a launch. A dimension that is 0 counts as 1, unless all three are.
type Grid struct {
	Blocks, Threads [3]int
	// SharedBytes is the dynamic shared memory of each block.
	SharedBytes int
}

// Arg is an argument of a kernel, from Value, Slice or Array.Arg.
type Arg struct {
	bytes []byte
	kind  ptx.Kind
	// about says what it is, for errors. On is the device whose memory it refers to, if any.
	about string
	on    device.Device
	err   error
}

// Value passes a number, or a struct or array with the layout that the kernel expects. Mind that
// Go's int has 8 bytes and C's has 4.
func Value[T any](v T) Arg {
	t := reflect.TypeFor[T]()
	size, err := sizeOf[T](1)
	a := Arg{bytes: slices.Clone(unsafe.Slice((*byte)(unsafe.Pointer(&v)), size)), about: t.String(), err: err}
	switch zero := reflect.Zero(t); {
	case zero.CanFloat():
		a.kind = ptx.Float
	case zero.CanInt() || zero.CanUint():
		a.kind = ptx.Integer
	}
	return a
}

// Slice passes the address of a device slice, or of that of a Pinned. It does not pass the length.
func Slice[T any](s []T) Arg {
	p, err := reach(nil, s)
	region, _ := device.Locate(p)
	return Arg{bytes: binary.NativeEndian.AppendUint64(nil, uint64(uintptr(p))), kind: ptx.Integer, about: "an address", on: region.Device, err: err}
}

// Launch enqueues a kernel. The number of arguments and the size of each must be those that the
// kernel declares. In a module of PTX, integers and floating-point numbers are told apart too.
func (s *Stream) Launch(k *Kernel, g Grid, args ...Arg) error {
	return s.do("Launch", func() error {
		if k == nil || k.inner == nil {
			return errs.New(errs.Arg, "the kernel is nil")
		}
		grid, err := g.complete()
		if err = cmp.Or(k.module.usable(), err, k.check(s.inner.Device, args)); err != nil {
			return fmt.Errorf("%s: %w", k.name, err)
		}
		values := make([][]byte, len(args))
		for i := range args {
			values[i] = args[i].bytes
		}
		if err := s.inner.Launch(k.inner, grid, values); err != nil {
			return fmt.Errorf("%s in %v blocks of %v threads: %w", k.name, grid.Blocks, grid.Threads, err)
		}
		return nil
	})
}

func (g Grid) complete() (device.Grid, error) {
	const limit = 1<<31 - 1
	for _, dimensions := range [...]*[3]int{&g.Blocks, &g.Threads} {
		if slices.Min(dimensions[:]) < 0 || slices.Max(dimensions[:]) == 0 || slices.Max(dimensions[:]) > limit {
			return device.Grid{}, errs.New(errs.Arg, "%v are not the dimensions of a grid or a block", *dimensions)
		}
		for i := range dimensions {
			dimensions[i] = max(dimensions[i], 1)
		}
	}
	if g.SharedBytes < 0 || g.SharedBytes > limit {
		return device.Grid{}, errs.New(errs.Arg, "a block cannot have %d bytes of shared memory", g.SharedBytes)
	}
	return device.Grid(g), nil
}

func (k *Kernel) check(d device.Device, args []Arg) error {
	if k.module.on != d {
		return errs.New(errs.Arg, "its module is on device %d, but the stream is on device %d", k.module.on.Info().Index, d.Info().Index)
	}
	if len(args) != len(k.params) {
		return errs.New(errs.Arg, "it takes %d arguments, but was given %d", len(k.params), len(args))
	}
	for i, a := range args {
		switch p := k.params[i]; {
		case a.err != nil:
			return fmt.Errorf("argument %d: %w", i+1, a.err)
		case !p.Takes(a.kind, len(a.bytes)):
			return errs.New(errs.Type, "argument %d is %v, but was given %s of %d bytes", i+1, p, cmp.Or(a.about, "a zero Arg"), len(a.bytes))
		case a.on != nil && a.on != d:
			return errs.New(errs.Buffer, "argument %d is on device %d, but the stream is on device %d", i+1, a.on.Info().Index, d.Info().Index)
		}
	}
	return nil
}
