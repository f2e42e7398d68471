package file

import (
	"sort"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
)

// View is the part of a file that a rank sees: copies of Filetype, side by side from Disp on.
// Offsets count copies of Etype. Both types are as the file has them, not as memory does.
type View struct {
	Disp int
	// AtSharedPointer replaces Disp by the position of the shared file pointer.
	AtSharedPointer bool
	Etype, Filetype *datatype.Type
}

// view is a View that has been checked. It never changes.
type view struct {
	View
	unit int // bytes in an etype, and at least 1
	// runs is the number in one filetype, or 0 if the stream is one run.
	runs int
	// overlaps is set if one filetype names a byte twice, and tilesOverlap if one does not end before the next begins.
	overlaps, tilesOverlap bool
}

var byteType = datatype.Scalar(datatype.KindUint8)

// ElementView returns the View of all elements of a size, from a position on.
func ElementView(disp, size int) View {
	element, _ := datatype.Contiguous(max(size, 1), byteType) // a count of bytes cannot overflow
	return View{Disp: disp, Etype: element, Filetype: element}
}

func newView(v View, writable bool) (*view, error) {
	if v.Disp < 0 || v.Disp > maxPosition {
		return nil, errs.New(errs.Arg, "the displacement is %d", v.Disp)
	}
	t := v.Filetype
	made := &view{View: v, unit: max(v.Etype.Size(), 1), tilesOverlap: t.Extent() < t.TrueExtent()}
	if _, _, err := inspect("etype", v.Etype, writable); err != nil {
		return nil, err
	}
	var err error
	if made.runs, made.overlaps, err = inspect("filetype", t, writable); err != nil {
		return nil, err
	}
	if t.Size()%made.unit != 0 {
		return nil, errs.New(errs.Arg, "a filetype of %d bytes cannot be made of etypes of %d", t.Size(), made.unit)
	}
	if made.runs == 1 && t.Extent() == t.Size() {
		made.runs = 0
	}
	return made, nil
}

// inspect applies the standard's rules for the types of a view. The class of its errors is ROMIO's.
func inspect(name string, t *datatype.Type, writable bool) (runs int, overlaps bool, err error) {
	if t.Size() > 0 && t.TrueLB() < 0 {
		return 0, false, errs.New(errs.IO, "the view's %s has the negative displacement %d", name, t.TrueLB())
	}
	start, end, descends := 0, 0, false
	datatype.Buffer{Count: 1, Type: t}.Strides(0, t.Size(), func(s datatype.Strided) {
		descends, overlaps = descends || s.Disp < start, overlaps || s.Disp < end
		start, end, runs = s.End()-s.Length, s.End(), runs+s.Count
	})
	switch {
	case descends:
		err = errs.New(errs.IO, "the displacements in the view's %s decrease", name)
	case overlaps && writable:
		err = errs.New(errs.IO, "the view's %s names a byte twice, which only a read-only file allows", name)
	}
	return runs, overlaps, err
}

// A region is a part of a view's stream. Offsets into it count from its own start.
type region struct {
	view        *view
	tiles       datatype.Buffer
	start, size int
	// ascending is set if each byte lies after the one before.
	ascending bool
	// lo and hi bound its positions.
	lo, hi int
}

// region returns size bytes from an offset on, or none if the view selects nothing.
func (v *view) region(start, size int) (region, error) {
	tile := v.Filetype.Size()
	if size == 0 || tile == 0 {
		return region{view: v, ascending: true}, nil
	}
	if start > maxPosition-size {
		return region{}, errOutside(start, size)
	}
	first, count := start/tile, (start+size-1)/tile+1
	lo, hi, err := v.Filetype.Span(count)
	if err != nil || lo < -v.Disp || hi > maxPosition-v.Disp {
		return region{}, errOutside(start, size)
	}
	r := region{
		view: v, tiles: datatype.Buffer{Count: count, Type: v.Filetype}, start: start, size: size,
		ascending: !v.overlaps && (!v.tilesOverlap || count == first+1), lo: v.Disp + lo, hi: v.Disp + hi,
	}
	if r.ascending {
		r.lo, r.hi = r.position(0), r.position(size-1)+1
	}
	return r, nil
}

func errOutside(start, size int) error {
	return errs.New(errs.Arg, "%d bytes at byte %d of the view lie outside the positions that a file can have", size, start)
}

// position returns where in the file a byte is.
func (r *region) position(offset int) (position int) {
	if r.view.runs == 0 {
		return r.view.Disp + r.view.Filetype.TrueLB() + r.start + offset
	}
	r.tiles.Runs(r.start+offset, 1, func(disp, _ int) { position = r.view.Disp + disp })
	return position
}

// below returns how many bytes of an ascending region lie below a position. At least known do.
func (r *region) below(position, known int) int {
	return known + sort.Search(r.size-known, func(i int) bool { return r.position(known+i) >= position })
}

// each visits the runs behind size bytes from an offset on, with their positions.
func (r *region) each(offset, size int, visit func(datatype.Strided)) {
	r.tiles.Strides(r.start+offset, size, func(s datatype.Strided) {
		s.Disp += r.view.Disp
		visit(s)
	})
}

// runs estimates the number of runs.
func (r *region) runs() int {
	if r.size == 0 || r.view.runs == 0 || r.hi-r.lo == r.size {
		return min(r.size, 1)
	}
	return 1 + r.size/(r.view.Filetype.Size()/r.view.runs)
}

// bytesOf converts an offset in etypes.
func (v *view) bytesOf(offset int) (int, error) {
	if offset < 0 || offset > maxPosition/v.unit {
		return 0, errs.New(errs.Arg, "the offset is %d", offset)
	}
	return offset * v.unit, nil
}

// positionOf returns where in the file a byte of the stream is.
func (v *view) positionOf(offset int) (int, error) {
	r, err := v.region(offset, 1)
	if r.size == 0 {
		return v.Disp, err
	}
	return r.position(0), nil
}

// end returns the offset of the first etype that starts past the last byte of a file.
func (v *view) end(fileSize int) (int, error) {
	t, tiles := v.Filetype, 0
	if t.Size() == 0 {
		return 0, nil
	}
	// These tiles lie wholly within the file.
	if rest := fileSize - v.Disp - t.TrueLB() - t.TrueExtent(); rest >= 0 && t.Extent() > 0 {
		tiles = rest/t.Extent() + 1
	}
	r, err := v.region(tiles*t.Size(), t.Size())
	return (r.start + r.below(fileSize, 0) + v.unit - 1) / v.unit, err
}

// seek returns the byte of the stream that is offset etypes from the start, from current, or from the end of the file.
func (v *view) seek(s *storage, current, offset int, whence Whence) (int, error) {
	from := 0
	switch whence {
	case FromStart:
	case FromCurrent:
		from = current / v.unit
	case FromEnd:
		size, err := s.size()
		if err == nil {
			from, err = v.end(size)
		}
		if err != nil {
			return 0, err
		}
	default:
		return 0, errs.New(errs.Arg, "a seek is from the start, the current offset or the end")
	}
	return v.bytesOf(from + offset)
}
