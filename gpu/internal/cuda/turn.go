package cuda

import (
	_ "embed"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/gompi/gompi/internal/base/device"
)

//go:generate clang -x cuda -std=c++17 -O2 -S --cuda-device-only --cuda-gpu-arch=sm_50 -nocudainc -nocudalib -Xclang -target-feature -Xclang +ptx60 -fno-verbose-asm -o turn.ptx turn.cu
//go:embed turn.ptx
var turnPTX []byte

// command, ring and progress are the structs of turn.cu. A ring lies in pinned memory, and
// the host touches its counters only by atomic operations.
type command struct {
	kind, elem uint32
	combine    kernelArgs
	copy       rowsArgs
}

// The kinds of command.
const (
	combineCommand = iota
	copyCommand
	endCommand
)

type ring struct {
	posted   atomic.Uint64
	_        [7]uint64
	finished atomic.Uint64
	_        [7]uint64
	// The stream sets begun to the number of a turn when it gets there. It starts the turn's kernel
	// only when fed is that number, so no kernel spins while the ranks wait for each other.
	begun, fed atomic.Uint64
	_          [6]uint64
	commands   [64]command
}

type progress struct {
	_ [3]uint64
	_ command
}

const (
	turnThreads = 512
	// A turn takes a quarter of the device's multiprocessors. The rest stay free for other streams.
	turnShare = 4
)

// streamQueue is a device.StreamQueue. An Event is the number of commands before it.
type streamQueue struct {
	stream   *stream
	kernel   kernel
	grid     device.Grid
	pinned   []byte
	ring     *ring
	progress device.Region
	enqueued atomic.Uint64 // turns

	querying sync.Mutex // held while a goroutine asks the driver for an error
	failure  atomic.Pointer[error]

	ended   uint64    // turns
	backlog []command // what the ring had no room for
	copies  []rowsArgs
	checked time.Time // when the device was last asked for an error
	err     error
}

func (g *gpu) loadTurnKernel() (uintptr, error) {
	m, err := g.Load(turnPTX)
	if err != nil {
		return 0, err
	}
	f, err := m.Function("run_turn")
	if err != nil {
		return 0, err
	}
	return f.(*kernel).handle, nil
}

func (s *stream) NewQueue() (device.StreamQueue, error) {
	const multiprocessors = 16 // a value of CUdevice_attribute
	g := s.gpu
	q := &streamQueue{stream: s, kernel: kernel{gpu: g}}
	devices, _ := g.driver.devices()
	err := g.inContext(func(f *frame) error {
		err := f.call(cuDeviceGetAttribute, address(&f.word[0]), multiprocessors, devices[g.info.Index].handle)
		q.grid = device.Grid{Blocks: [3]int{max(int(f.word[0])/turnShare, 1), 1, 1}, Threads: [3]int{turnThreads, 1, 1}}
		return err
	})
	if err == nil {
		q.kernel.handle, err = g.turnKernel()
	}
	if err == nil {
		q.pinned, err = g.AllocPinned(int(unsafe.Sizeof(ring{})))
	}
	if err != nil {
		return nil, err
	}
	clear(q.pinned)
	q.ring = (*ring)(unsafe.Pointer(&q.pinned[0]))
	if q.progress, err = g.Alloc(int(unsafe.Sizeof(progress{}))); err != nil {
		return nil, errors.Join(err, g.FreePinned(q.pinned))
	}
	return q, nil
}

func (q *streamQueue) EnqueueTurn() error {
	turn := q.enqueued.Add(1)
	err := q.stream.WriteValue(unsafe.Pointer(&q.ring.begun), turn)
	if err == nil {
		err = q.stream.WaitValue(unsafe.Pointer(&q.ring.fed), turn)
	}
	if err != nil {
		return err
	}
	args := [2]unsafe.Pointer{unsafe.Pointer(q.ring), q.progress.Base}
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(&args)), 16)
	return q.stream.Launch(&q.kernel, q.grid, [][]byte{bytes[:8], bytes[8:]})
}

func (q *streamQueue) TurnBegun() bool { return q.ring.begun.Load() > q.ended }

func (q *streamQueue) EndTurn() {
	q.post(&command{kind: endCommand})
	for len(q.backlog) > 0 && q.err == nil {
		_, _ = q.Reached(q.Record()) // an error stays
	}
	q.ended++
}

// post hands a command to the kernel, or keeps it until the ring has room.
func (q *streamQueue) post(c *command) {
	if len(q.backlog) > 0 || !q.tryPost(c) {
		q.backlog = append(q.backlog, *c)
	}
}

func (q *streamQueue) tryPost(c *command) bool {
	r := q.ring
	number := r.posted.Load()
	if number-r.finished.Load() == uint64(len(r.commands)) {
		return false
	}
	r.commands[number%uint64(len(r.commands))] = *c
	r.posted.Store(number + 1)
	r.fed.Store(q.ended + 1)
	return true
}

func (q *streamQueue) Copy(m device.Move) {
	q.copies = appendRows(q.copies[:0], m)
	for _, rows := range q.copies {
		q.post(&command{kind: copyCommand, copy: rows})
	}
}

func (q *streamQueue) CopyAll(moves []device.Move) {
	for _, m := range moves {
		q.Copy(m)
	}
}

func (q *streamQueue) Combine(k device.Kernel, dst, src []unsafe.Pointer, size int) {
	if size > 0 && len(dst) > 0 {
		c := command{kind: combineCommand}
		elem, _ := c.combine.set(k, dst, src, size)
		c.elem = uint32(elem)
		q.post(&c)
	}
}

func (q *streamQueue) Record() device.Event {
	return device.Event(q.ring.posted.Load()) + device.Event(len(q.backlog))
}

// errorCheckPeriod is how long commands may make no progress until the driver is asked why.
const errorCheckPeriod = 10 * time.Millisecond

func (q *streamQueue) Reached(e device.Event) (bool, error) {
	for len(q.backlog) > 0 && q.tryPost(&q.backlog[0]) {
		q.backlog = q.backlog[1:]
	}
	if q.err != nil || device.Event(q.ring.finished.Load()) >= e {
		q.checked = time.Time{}
		return q.err == nil, q.err
	}
	switch now := time.Now(); {
	case q.checked.IsZero():
		q.checked = now
	case now.Sub(q.checked) > errorCheckPeriod:
		q.checked, q.err = now, q.Err()
	}
	return false, q.err
}

// Err asks on a goroutine, and returns what an earlier call has learned. The driver holds up the
// query while a thread of the program waits for room in the stream, which only a turn's end makes.
func (q *streamQueue) Err() error {
	if failure := q.failure.Load(); failure != nil {
		return *failure
	}
	if q.querying.TryLock() {
		go func() {
			defer q.querying.Unlock()
			if _, err := q.stream.gpu.query(cuStreamQuery, q.stream.handle); err != nil {
				q.failure.Store(&err)
			}
		}()
	}
	return nil
}

func (q *streamQueue) Wait() error {
	for e := q.Record(); ; runtime.Gosched() {
		if reached, err := q.Reached(e); reached || err != nil {
			return err
		}
	}
}

// Close follows the end of the last turn's kernel.
func (q *streamQueue) Close() error {
	q.querying.Lock() // for good, since the program may now destroy the stream
	return errors.Join(q.stream.gpu.FreePinned(q.pinned), q.stream.gpu.Free(q.progress))
}
