package simulated

import (
	"fmt"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/gompi/gompi/internal/base/device"
)

// Kernel stands for a kernel. Run does the work of all its threads, and may wait.
type Kernel struct {
	// Sizes gives the bytes of each parameter.
	Sizes []int
	Run   func(m Memory, args [][]byte) error
}

// Memory is what a kernel can address.
type Memory struct{ gpu *gpu }

// At returns what size bytes at an address hold.
func (m Memory) At(address uintptr, size int) ([]byte, error) {
	d := m.gpu.lock()
	defer d.mu.Unlock()
	memory, _, err := m.gpu.resolve(address, size)
	return memory, err
}

// Load reads a word that queues may be writing.
func (m Memory) Load(address uintptr) uint64 {
	d := m.gpu.lock()
	defer d.mu.Unlock()
	memory, _, _ := m.gpu.resolve(address, 8) // a bad address reads as 0
	return atomic.LoadUint64((*uint64)(unsafe.Pointer(&memory[0])))
}

// resolve returns what size bytes at an address hold, or else as many others and an error. The driver's lock is held.
func (g *gpu) resolve(address uintptr, size int) (memory []byte, pinned bool, err error) {
	e, offset := g.driver.find(address)
	if e == nil || e.on != nil && e.on != g || offset+size > len(e.data) {
		return make([]byte, size), false, fmt.Errorf("simulated: device %d cannot address %d bytes at %#x", g.info.Index, size, address)
	}
	return e.data[offset : offset+size], e.on == nil, nil
}

// Every module has the kernels of the Config, whatever its image.
type module struct{ driver *Driver }

func (g *gpu) Load([]byte) (device.Module, error) { return module{g.driver}, nil }

func (m module) Function(name string) (device.Function, error) {
	k, found := m.driver.config.Kernels[name]
	if !found {
		return nil, fmt.Errorf("simulated: no kernel is called %q", name)
	}
	return k, nil
}

func (module) Close() error { return nil }

// Parameters implements device.Function.
func (k Kernel) Parameters() ([]int, error) { return k.Sizes, nil }

func (s *stream) Launch(f device.Function, _ device.Grid, args [][]byte) error {
	args = slices.Clone(args)
	for i := range args {
		args[i] = slices.Clone(args[i])
	}
	s.enqueue(func() error { return f.(Kernel).Run(Memory{s.gpu}, args) })
	return nil
}
