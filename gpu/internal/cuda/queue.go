package cuda

import (
	"errors"
	"slices"
	"unsafe"

	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/base/freelist"
)

// queue is a CUDA stream that does not wait for the program's default stream. A
// device.Event is the serial number of a CUevent recorded on it.
type queue struct {
	gpu     *gpu
	stream  uintptr
	err     error
	reached device.Event
	pending eventQueue             // the CUevents after reached
	free    freelist.List[uintptr] // CUevents to reuse

	// Arguments that the driver takes by address.
	args   kernelArgs
	params [1]uintptr
	rows   memcpy2D
	batch  batchArgs
	copies []rowsArgs
}

// memcpy2D is CUDA_MEMCPY2D.
type memcpy2D struct {
	src, dst      rectangle
	width, height uintptr
}

type rectangle struct {
	_, _       uintptr // x and y
	memoryType uintptr
	_          uintptr // host
	device     uintptr
	_          uintptr // array
	pitch      uintptr
}

// nonBlocking is the flag of a stream that does not wait for the default one.
const nonBlocking = 1

// maxPitch is the largest pitch that every device takes.
const maxPitch = 1<<31 - 1

func (g *gpu) NewQueue() (device.Queue, error) {
	stream, err := g.create(cuStreamCreate, nonBlocking)
	if err != nil {
		return nil, err
	}
	return &queue{gpu: g, stream: stream}, nil
}

func (q *queue) call(fn function, args ...uintptr) {
	if q.err == nil {
		q.err = q.gpu.call(fn, args...)
	}
}

func (q *queue) Copy(m device.Move) {
	switch {
	case m.Size == 0:
	case m.Rows > 1 && min(m.DstPitch, m.SrcPitch) >= m.Size && max(m.DstPitch, m.SrcPitch) <= maxPitch:
		q.rows = memcpy2D{
			src:   rectangle{memoryType: memoryUnified, device: uintptr(m.Src), pitch: uintptr(m.SrcPitch)},
			dst:   rectangle{memoryType: memoryUnified, device: uintptr(m.Dst), pitch: uintptr(m.DstPitch)},
			width: uintptr(m.Size), height: uintptr(m.Rows),
		}
		q.call(cuMemcpy2DAsync, address(&q.rows), q.stream)
	default:
		for row := range max(m.Rows, 1) {
			dst, src := unsafe.Add(m.Dst, row*m.DstPitch), unsafe.Add(m.Src, row*m.SrcPitch)
			q.call(cuMemcpyAsync, uintptr(dst), uintptr(src), uintptr(m.Size), q.stream)
		}
	}
}

func (q *queue) CopyAll(moves []device.Move) {
	q.copies = q.copies[:0]
	for _, m := range moves {
		q.copies = appendRows(q.copies, m)
	}
	for batch := range slices.Chunk(q.copies, len(q.batch)) {
		var longest uint64
		for i, r := range batch {
			q.batch[i], longest = r, max(longest, r.length*r.count)
		}
		// Each copy gets the blocks that the longest needs. A limit keeps the idle ones few.
		blocks := min((longest+blockSize-1)/blockSize, maxBatchBlocks)
		q.params[0] = address(&q.batch)
		q.call(cuLaunchKernel, q.gpu.kernels[copyBatch], uintptr(blocks), uintptr(len(batch)), 1, blockSize, 1, 1, 0, q.stream, address(&q.params), 0)
	}
}

func (q *queue) Combine(k device.Kernel, dst, src []unsafe.Pointer, size int) {
	if size == 0 || len(dst) == 0 {
		return
	}
	elem, blocks := q.args.set(k, dst, src, size)
	q.params[0] = address(&q.args)
	q.call(cuLaunchKernel, q.gpu.kernels[elem], uintptr(blocks), 1, 1, blockSize, 1, 1, 0, q.stream, address(&q.params), 0)
}

func (q *queue) Record() device.Event {
	const noTiming = 2
	if q.err == nil {
		q.err = q.gpu.inContext(func(f *frame) error {
			event, ok := q.free.Get()
			if !ok {
				if err := f.call(cuEventCreate, address(&f.word[0]), noTiming); err != nil {
					return err
				}
				event = f.word[0]
			}
			q.pending.push(event)
			return f.call(cuEventRecord, event, q.stream)
		})
	}
	return q.reached + device.Event(q.pending.len())
}

func (q *queue) Reached(m device.Event) (bool, error) {
	if q.err != nil || m <= q.reached {
		return q.err == nil, q.err
	}
	n := int(m - q.reached)
	f := q.gpu.driver.api.frame()
	defer f.release()
	r := f.try(cuEventQuery, q.pending.at(n-1))
	if r == notReady {
		return false, nil
	}
	q.err = f.check(cuEventQuery, r)
	q.retire(n)
	return q.err == nil, q.err
}

// retire marks the n oldest pending events as reached.
func (q *queue) retire(n int) {
	for range n {
		q.free.Put(q.pending.pop())
	}
	q.reached += device.Event(n)
}

func (q *queue) Wait() error {
	// Also after an error, so that no earlier work outlives the call.
	err := q.gpu.call(cuStreamSynchronize, q.stream)
	if q.err == nil {
		q.err = err
	}
	q.retire(q.pending.len())
	return q.err
}

func (q *queue) Close() error {
	err := q.Wait()
	for q.free.Len() > 0 {
		event, _ := q.free.Get()
		err = errors.Join(err, q.gpu.call(cuEventDestroy, event))
	}
	return errors.Join(err, q.gpu.call(cuStreamDestroy, q.stream))
}
