package cuda

import (
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/base/device"
)

// module is a CUmodule.
type module struct {
	gpu    *gpu
	handle uintptr
}

// Load gives the compiler's own words if it refuses PTX.
func (g *gpu) Load(image []byte) (device.Module, error) {
	const errorLog, errorLogSize = 5, 6 // values of CUjit_option
	m, terminated, log := &module{gpu: g}, append(image[:len(image):len(image)], 0), make([]byte, 4096)
	var pin runtime.Pinner
	defer pin.Unpin()
	pin.Pin(&terminated[0])
	pin.Pin(&log[0])
	err := g.inContext(func(f *frame) error {
		f.keys[0], f.refs[0] = errorLog, address(&log[0])
		f.keys[1], f.refs[1] = errorLogSize, uintptr(len(log)-1)
		err := f.call(cuModuleLoadDataEx, address(&f.word[0]), address(&terminated[0]), 2, address(&f.keys), address(&f.refs))
		m.handle = f.word[0]
		return err
	})
	if said := strings.TrimSpace(unix.ByteSliceToString(log)); err != nil && said != "" {
		return nil, fmt.Errorf("%w: %s", err, strings.ReplaceAll(said, "\n", "; "))
	} else if err != nil {
		return nil, err
	}
	return m, nil
}

func (m *module) Function(name string) (device.Function, error) {
	k := &kernel{gpu: m.gpu}
	err := m.gpu.inContext(func(f *frame) error {
		err := f.callWithText(cuModuleGetFunction, name, address(&f.word[0]), m.handle)
		k.handle = f.word[0]
		return err
	})
	if err != nil {
		return nil, err
	}
	return k, nil
}

func (m *module) Close() error { return m.gpu.call(cuModuleUnload, m.handle) }

// kernel is a CUfunction.
type kernel struct {
	gpu    *gpu
	handle uintptr
	// shared is the most dynamic shared memory that it has been allowed.
	shared atomic.Int64
}

// Parameters needs CUDA 12.4, whose driver answers "invalid value" past the last one.
func (k *kernel) Parameters() (sizes []int, err error) {
	err = k.gpu.inContext(func(f *frame) error {
		for {
			r := f.try(cuFuncGetParamInfo, k.handle, uintptr(len(sizes)), address(&f.word[0]), address(&f.word[1]))
			if r == invalidValue {
				return nil
			} else if r != success {
				return f.check(cuFuncGetParamInfo, r)
			}
			sizes = append(sizes, int(f.word[1]))
		}
	})
	return sizes, err
}

// allowShared asks for shared memory beyond what every kernel may have.
func (k *kernel) allowShared(bytes int) error {
	const byDefault, maxDynamicShared = 48 << 10, 8
	if int64(bytes) <= max(byDefault, k.shared.Load()) {
		return nil
	}
	if err := k.gpu.call(cuFuncSetAttribute, k.handle, maxDynamicShared, uintptr(bytes)); err != nil {
		return fmt.Errorf("a block cannot have %d bytes of shared memory: %w", bytes, err)
	}
	k.shared.Store(int64(bytes))
	return nil
}
