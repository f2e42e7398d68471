package device

import (
	"time"
	"unsafe"
)

// Programmable is a Device on which a program runs its own streams and kernels.
// Every Device but Broken is one.
type Programmable interface {
	Device
	NewStream() (UserStream, error)
	// WrapStream stands for a stream of another library, which its Close leaves alone.
	WrapStream(handle uintptr) (UserStream, error)
	NewEvent() (UserEvent, error)
	// Load loads a module of PTX text or machine code.
	Load(image []byte) (Module, error)
}

// UserStream is a stream of the program. Any goroutine may call its methods, and all but
// Synchronize only enqueue.
type UserStream interface {
	Handle() uintptr
	Copy(dst, src unsafe.Pointer, size int) error
	// Launch runs a function of a module on the same device. Each argument is its bytes.
	Launch(f Function, g Grid, args [][]byte) error
	// WriteValue stores a 64-bit word, after the stream's earlier writes are visible everywhere.
	WriteValue(word unsafe.Pointer, value uint64) error
	// WaitValue holds the stream until a 64-bit word is at least value. Both stay below 1<<62.
	WaitValue(word unsafe.Pointer, value uint64) error
	Record(UserEvent) error
	WaitEvent(UserEvent) error
	// Capturing reports whether the stream records its work in a graph instead of running it.
	Capturing() bool
	// NewQueue returns a queue whose work runs within this stream.
	NewQueue() (StreamQueue, error)
	Synchronize() error
	Close() error
}

// StreamQueue is a Queue that works within a program's stream, in turns that the stream gives it.
//
// While a program's stream waits for the library, the library cannot use streams of its own: the
// driver shares a few hardware queues among all streams, so their work may be stuck behind the
// waiting one. A turn is therefore a kernel in the program's stream that takes its work from the host.
type StreamQueue interface {
	Queue
	// EnqueueTurn adds a turn to the stream. It may be called beside the other methods.
	EnqueueTurn() error
	// TurnBegun reports whether the stream has reached the next turn. From then until EndTurn,
	// the queue may be given work.
	TurnBegun() bool
	// EndTurn lets the stream go on, once the work given so far has ended.
	EndTurn()
	// Err returns the error that has ended the device's work, once it is known. It does not wait.
	Err() error
}

// UserEvent marks a point in a UserStream.
type UserEvent interface {
	Reached() (bool, error)
	Synchronize() error
	// Since returns the time between an earlier event and this one, both reached.
	Since(earlier UserEvent) (time.Duration, error)
	Close() error
}

// Module is a set of kernels on one device.
type Module interface {
	Function(name string) (Function, error)
	Close() error
}

// Function is a kernel of a Module.
type Function interface {
	// Parameters returns the bytes of each parameter.
	Parameters() ([]int, error)
}

// Grid is the threads of a launch, and the dynamic shared memory of each block.
type Grid struct {
	Blocks, Threads [3]int
	SharedBytes     int
}
