package device

import (
	"unsafe"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
)

// stridedCopier turns the contiguous runs of a datatype into copies. It joins runs of
// equal length and stride into one two-dimensional copy. The gaps between runs are
// never touched.
type stridedCopier struct {
	q       Queue
	base    unsafe.Pointer
	packed  unsafe.Pointer
	done    int // bytes of packed that have been queued
	unpacks bool
	region  Region // of the latest run
	err     error

	first, size, count, pitch int // the runs being joined

	visit func(disp, size int) // the method add, bound once to save an allocation
}

// queue copies between n bytes at packed, which the queue can address, and b's packed bytes from off on.
func (r *stridedCopier) queue(q Queue, b datatype.Buffer, off int, packed unsafe.Pointer, n int, unpacks bool) error {
	if r.visit == nil {
		r.visit = r.add
	}
	*r = stridedCopier{q: q, base: b.Base, packed: packed, unpacks: unpacks, visit: r.visit}
	b.Runs(off, n, r.visit)
	r.flush()
	return r.err
}

func (r *stridedCopier) add(disp, size int) {
	if p := unsafe.Add(r.base, disp); r.err == nil && !r.region.Contains(p, size) {
		r.flush()
		r.region, r.err = regionOf(p, size)
	}
	if r.count == 1 && size == r.size && disp >= r.first+size {
		r.pitch = disp - r.first
	}
	if r.count > 0 && size == r.size && r.pitch > 0 && disp == r.first+r.count*r.pitch {
		r.count++
		return
	}
	r.flush()
	r.first, r.size, r.count, r.pitch = disp, size, 1, 0
}

func (r *stridedCopier) flush() {
	if r.count == 0 || r.size == 0 || r.err != nil {
		return
	}
	m := Move{
		Dst: unsafe.Add(r.packed, r.done), DstPitch: r.size,
		Src: unsafe.Add(r.base, r.first), SrcPitch: r.pitch,
		Size: r.size, Rows: r.count,
	}
	if r.unpacks {
		m.Dst, m.DstPitch, m.Src, m.SrcPitch = m.Src, m.SrcPitch, m.Dst, m.DstPitch
	}
	r.q.Copy(m)
	r.done, r.count = r.done+r.size*r.count, 0
}

// regionOf returns the allocation that holds all size bytes at p.
func regionOf(p unsafe.Pointer, size int) (Region, error) {
	r, ok := Locate(p)
	if !ok {
		return r, errs.New(errs.Buffer, "%p is not in device memory, or no longer", p)
	}
	return r, r.Check(p, size)
}

// Check returns an error if size bytes at p, which is in r, run past r's end.
func (r Region) Check(p unsafe.Pointer, size int) error {
	if r.Contains(p, size) {
		return nil
	}
	return errs.New(errs.Buffer, "%d bytes at %p run past the end of a device allocation of %d bytes at %p", size, p, r.Size, r.Base)
}

// Span is a device buffer that is contiguous.
type Span struct {
	Region Region
	Start  unsafe.Pointer
}

// SpanOf finds the allocation of a device buffer that is not empty. If the
// buffer is not contiguous, whole is false and the span is of its first byte.
func SpanOf(b datatype.Buffer) (s Span, whole bool, err error) {
	size := b.Size()
	if s.Start, whole = b.Contiguous(); !whole {
		size = 1
		b.Runs(0, size, func(disp, _ int) { s.Start = unsafe.Add(b.Base, disp) })
	}
	s.Region, err = regionOf(s.Start, size)
	return s, whole, err
}
