package device

import (
	"sync"
	"unsafe"
)

// A Pinning is host memory of the library that is pinned for the devices, or about to be.
type Pinning struct {
	memory []byte
	on     Device
	done   <-chan struct{} // closed once start is set
	start  unsafe.Pointer  // nil if pinning has failed
}

// Pin starts to pin memory, unless it has before. Release must precede the memory's end.
func (m *Manager) Pin(memory []byte, on Device) *Pinning {
	p := m.pinnings[&memory[0]]
	if p == nil {
		p = &Pinning{memory: memory, on: on}
		// Without it, copies pass through the rank's own pinned buffers.
		p.done = m.background(func() { p.start, _ = on.Pin(memory) })
		m.pinnings[&memory[0]] = p
	}
	return p
}

// Address returns the address by which queues reach a part of the memory, or nil if they do not
// yet. Nothing waits for that, since the driver may hold up pinning as it does allocations.
func (p *Pinning) Address(part []byte) unsafe.Pointer {
	if p == nil || !isClosed(p.done) || p.start == nil {
		return nil
	}
	return unsafe.Add(p.start, uintptr(unsafe.Pointer(&part[0]))-uintptr(unsafe.Pointer(&p.memory[0])))
}

// Release undoes Pin, and then calls end, perhaps without the worker's lock. Close waits for that.
func (m *Manager) Release(memory []byte, end func()) {
	p := m.pinnings[&memory[0]]
	delete(m.pinnings, &memory[0])
	if p == nil {
		end()
		return
	}
	m.undo(p.done, func() {
		if p.start != nil {
			_ = p.on.Unpin(memory) // a broken context shows in the next transfer
		}
		end()
	})
}

// programPinned holds the ends of the ranges that the program has allocated as pinned.
var programPinned struct {
	mu     sync.Mutex
	ranges rangeMap[uint64]
}

func boundsOf(memory []byte) (start, end uint64) {
	return Region{Base: unsafe.Pointer(&memory[0]), Size: len(memory)}.bounds()
}

// AddPinned records pinned memory of the program, until RemovePinned.
func AddPinned(memory []byte) {
	programPinned.mu.Lock()
	defer programPinned.mu.Unlock()
	start, end := boundsOf(memory)
	programPinned.ranges = programPinned.ranges.with(start, end, end)
}

// RemovePinned undoes AddPinned.
func RemovePinned(memory []byte) {
	programPinned.mu.Lock()
	defer programPinned.mu.Unlock()
	programPinned.ranges = programPinned.ranges.without(boundsOf(memory))
}

// IsPinned reports whether size bytes at p lie in one range of AddPinned.
func IsPinned(p unsafe.Pointer, size int) bool {
	programPinned.mu.Lock()
	defer programPinned.mu.Unlock()
	end, found := programPinned.ranges.find(uint64(uintptr(p)))
	return found && uint64(size) <= end-uint64(uintptr(p))
}
