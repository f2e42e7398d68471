// Package proxy holds what the host shares with the kernels that use gompi_shmem.cuh: the layouts
// of its structs, the queue of commands for the targets that a device cannot address, and the
// kernels that make the same calls from a stream. It does not carry the commands out.
package proxy

import (
	_ "embed"
	"sync/atomic"
	"unsafe"
)

// PTX has the kernels of calls.cu. Atomic operations across devices need compute capability 6.0.
//
//go:generate clang -x cuda -std=c++17 -O2 -S --cuda-device-only --cuda-gpu-arch=sm_60 -nocudainc -nocudalib -Xclang -target-feature -Xclang +ptx60 -fno-verbose-asm -o calls.ptx calls.cu
//go:embed calls.ptx
var PTX []byte

// Op is the header's detail::operation.
type Op uint32

// The operations.
const (
	Put Op = iota
	Get
	Store
	Increase
	Invalid // an access outside the array
)

// Command is what a kernel asks of the host. Operand is the address of the local buffer, or the bits of a value.
type Command struct {
	Op                         Op
	Array                      uint32
	PE, Offset, Count, Operand uint64
}

// Slot is the header's detail::command. A kernel stores Number last.
type Slot struct {
	Number atomic.Uint64
	Command
	_ [2]uint64
}

// Queue is the header's detail::queue. It lies in pinned memory.
type Queue struct {
	Done   atomic.Uint64
	_      [7]uint64
	Failed atomic.Uint64
	_      [7]uint64
	Slots  [256]Slot
}

// QueueSize is the bytes of a Queue.
const QueueSize = int(unsafe.Sizeof(Queue{}))

// QueueIn returns the Queue at the start of memory.
func QueueIn(memory []byte) *Queue { return (*Queue)(unsafe.Pointer(&memory[:QueueSize][0])) }

// Pending appends the commands after the done ones that kernels have completely written.
func (q *Queue) Pending(list []Command) []Command {
	for ticket := q.Done.Load(); ; ticket++ {
		slot := &q.Slots[ticket%uint64(len(q.Slots))]
		if slot.Number.Load() != ticket+1 {
			return list
		}
		list = append(list, slot.Command)
	}
}

// Team is the header's detail::team. It lies in device memory.
type Team struct{ Tickets, Queue uint64 }

// Array is the header's array, as a kernel's argument. Local, Peers and Team are addresses on the device.
type Array struct {
	Local, Length uint64
	PE, PEs       int32
	Peers, Team   uint64
	ID, AllMapped uint32
}
