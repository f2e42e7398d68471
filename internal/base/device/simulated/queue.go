package simulated

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/gompi/gompi/internal/base/device"
)

// A queue runs its work on every second call of Reached, so that callers see it
// pending first. An Event is the number of jobs before it.
type queue struct {
	gpu      *gpu
	jobs     []func()
	done     device.Event
	asked    bool
	inStream bool
	err      error
}

// memory returns what size bytes at p hold. The driver's lock is held.
func (q *queue) memory(p unsafe.Pointer, size int) []byte {
	memory, pinned, err := q.gpu.resolve(uintptr(p), size)
	if err != nil {
		q.err = err
	} else if pinned {
		q.gpu.driver.counts.Staged += size
	}
	return memory
}

func (q *queue) Copy(m device.Move) {
	q.jobs = append(q.jobs, func() {
		q.gpu.driver.counts.Copies++
		for row := 0; row < max(m.Rows, 1) && m.Size > 0; row++ {
			copy(q.memory(unsafe.Add(m.Dst, row*m.DstPitch), m.Size), q.memory(unsafe.Add(m.Src, row*m.SrcPitch), m.Size))
		}
	})
}

func (q *queue) CopyAll(moves []device.Move) {
	for _, m := range slices.Backward(moves) { // in no order that a caller could rely on
		q.Copy(m)
	}
}

func (q *queue) Combine(k device.Kernel, dst, src []unsafe.Pointer, size int) {
	if size == 0 || len(dst) == 0 {
		return
	}
	dst, src = slices.Clone(dst), slices.Clone(src)
	q.jobs = append(q.jobs, func() {
		q.gpu.driver.counts.Kernels++
		if max(len(dst), len(src)) > device.MaxFan || size%k.Elem.Size() != 0 {
			q.err = fmt.Errorf("simulated: no kernel takes %d bytes from %d sources to %d destinations", size, len(src), len(dst))
			return
		}
		total := slices.Clone(q.memory(src[0], size))
		for _, p := range src[1:] {
			host, err := k.Host()
			if err != nil {
				q.err = err
				return
			}
			host.Func(total, total, q.memory(p, size))
		}
		for _, p := range dst {
			copy(q.memory(p, size), total)
		}
	})
}

func (q *queue) Record() device.Event { return q.done + device.Event(len(q.jobs)) }

func (q *queue) Reached(m device.Event) (bool, error) {
	if stall := q.gpu.driver.config.Stall; m > q.done && (stall == nil || !stall()) && !q.stuck() {
		q.asked = !q.asked
		if !q.asked {
			q.run(m)
		}
	}
	return m <= q.done && q.err == nil, q.err
}

// stuck reports whether the queue is behind a program's stream that waits. A real driver does that
// to a queue of the library only sometimes.
func (q *queue) stuck() bool {
	return !q.inStream && q.gpu.driver.config.OneHardwareQueue && q.gpu.waiting.Load() > 0
}

func (q *queue) run(to device.Event) {
	d := q.gpu.lock()
	defer d.mu.Unlock()
	for ; q.done < to; q.done++ {
		if q.err == nil {
			q.jobs[0]()
		}
		q.jobs = q.jobs[1:]
	}
}

func (q *queue) Wait() error {
	q.run(q.Record())
	return q.err
}

func (q *queue) Close() error { return q.Wait() }
