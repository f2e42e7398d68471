package file

import (
	"cmp"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/mpi/core"
)

// Positioning says where in the view a transfer starts.
type Positioning uint8

// The kinds of positioning.
const (
	Explicit   Positioning = iota // at Transfer.Offset
	Individual                    // at this rank's pointer
	Shared                        // at the shared pointer; in the order of the ranks, if collective
)

// Transfer is the arguments of a read or a write.
type Transfer struct {
	Call              string
	Write, Collective bool
	At                Positioning
	Offset            int // in etypes
	// Buffer holds the data as the file has them.
	Buffer datatype.Buffer
	// Elem is the size of the elements that a request's status counts, or 0 for bytes.
	Elem int
	// Count, unless it is nil, turns the bytes that were moved into those that the call reports.
	Count func(moved int) int
	// Err is as in Config.
	Err error
}

// transfer is a Transfer under way. Err is set if it cannot be done.
type transfer struct {
	Transfer
	settings
	file   *File
	memory Memory
	region region
	closed bool // so the ranks cannot be told of its failure
}

// begin checks a transfer and moves its pointer, unless that takes a collective.
func (f *File) begin(arguments *Transfer) *transfer {
	t := &transfer{Transfer: *arguments, file: f}
	size := t.Buffer.Size()
	f.mu.Lock()
	t.settings, t.closed = f.settings, f.closed
	t.Err = t.check()
	if t.Err == nil && t.At == Individual {
		if t.region, t.Err = t.view.region(f.pointer, size); t.Err == nil {
			f.pointer += t.region.size
		}
	}
	f.mu.Unlock()
	if t.Err != nil {
		return t
	}
	t.memory = NewMemory(f.Comm().Job.Worker, t.Buffer)
	var start int
	switch {
	case t.At == Explicit:
		start, t.Err = t.view.bytesOf(t.Offset)
	case t.At == Shared && !t.Collective:
		start, t.Err = f.shared.add(t.Call, size)
	default:
		return t
	}
	if t.Err == nil {
		t.region, t.Err = t.view.region(start, size)
	}
	return t
}

func (t *transfer) check() error {
	if t.closed {
		return errClosed
	}
	err := cmp.Or(t.Err, t.file.checkAccess(t.Write))
	if err == nil && t.At != Shared {
		err = t.file.checkRandomAccess()
	}
	if size := t.Buffer.Size(); err == nil && size%t.view.unit != 0 {
		err = errs.New(errs.Type, "%d bytes are not a whole number of the view's etypes, which have %d", size, t.view.unit)
	}
	if err == nil && !t.Collective {
		err = t.file.Comm().Usable() // its context may have ended
	}
	return err
}

// run returns the number of bytes that were moved.
func (t *transfer) run() (int, error) {
	if t.closed || t.Err != nil && !t.Collective {
		return 0, t.Err
	}
	if _, err := t.file.current(); err != nil && t.Collective {
		return 0, err // another goroutine's Close has come first
	}
	if !t.Collective {
		return t.independent()
	}
	if t.At == Shared {
		start, err := t.file.shared.addInOrder(t.Call, t.Buffer.Size(), t.Err)
		if err != nil {
			return 0, err
		}
		t.region, t.Err = t.view.region(start, t.Buffer.Size())
	}
	return t.collective()
}

// Do makes a transfer, and returns the number of bytes moved. Only the end of the file makes that
// fewer than the buffer has, or a view that selects nothing.
func (f *File) Do(arguments *Transfer) (moved int, err error) {
	_, timed := f.Comm().BeginCall(arguments.Call, core.Waits)
	defer func() {
		timed.Moved(moved)
		timed.End()
	}()
	t := f.begin(arguments)
	if t.Collective {
		f.collectives.run(func() { moved, err = t.run() })
	} else {
		moved, err = t.run()
	}
	if r := &t.region; t.At == Individual && moved < r.size {
		f.change(func() {
			if f.pointer == r.start+r.size {
				f.pointer = r.start + moved - moved%t.view.unit
			}
		})
	}
	return t.count(moved), f.Comm().Fail(t.Call, err)
}

func (t *transfer) count(moved int) int {
	if t.Count == nil {
		return moved
	}
	return t.Count(moved)
}

// Start starts a transfer, with the zero r as its request. The pointers move by the size of the buffer.
// If the arguments are wrong, r is refused at once.
func (f *File) Start(arguments *Transfer, r *core.Request) {
	c, w := f.Comm().WithContext(nil), f.Comm().Job.Worker //nolint:staticcheck // the work itself ends with the context
	defer f.Comm().TimeTransfer(arguments.Call, arguments.Buffer.Size(), false)()
	t, q := f.begin(arguments), &f.independents
	if t.Collective {
		q = &f.collectives
	}
	if t.Err != nil {
		c.Finished(t.Call, c.Fail(t.Call, t.Err), r)
		if t.Collective {
			q.start(func() { _, _ = t.run() }) // tells the other ranks
		}
		return
	}
	w.Do(func() { c.Begin(t.Call, &core.Hooks{OnCancel: func(error) {}}, r) })
	q.start(func() {
		moved, err := t.run()
		moved = t.count(moved)
		w.Do(func() {
			if err != nil {
				w.Finish(r, err)
			} else {
				w.FinishCounting(r, moved, t.Elem)
			}
		})
	})
}
