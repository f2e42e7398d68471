package face

import (
	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/internal/mpi/file"
)

// transferKind tells the reads and writes of files apart.
type transferKind uint8

const (
	reads  transferKind = 0
	writes transferKind = 1 << iota
	together
	atShared
	atOffset
	inTwo // a split collective
)

// splitCollective is a nonblocking collective whose request the file holds.
type splitCollective struct {
	kind    transferKind
	request core.Request
	done    func() error
}

//mpi:bind File_read(reads) File_iread(reads) File_write(writes) File_iwrite(writes)
//mpi:bind File_read_all(reads|together) File_iread_all(reads|together) File_read_all_begin(reads|together|inTwo)
//mpi:bind File_write_all(writes|together) File_iwrite_all(writes|together) File_write_all_begin(writes|together|inTwo)
//mpi:bind File_read_shared(reads|atShared) File_iread_shared(reads|atShared)
//mpi:bind File_write_shared(writes|atShared) File_iwrite_shared(writes|atShared)
//mpi:bind File_read_ordered(reads|together|atShared) File_read_ordered_begin(reads|together|atShared|inTwo)
//mpi:bind File_write_ordered(writes|together|atShared) File_write_ordered_begin(writes|together|atShared|inTwo)
func (l *Library) fileTransfer(k transferKind, f *openFile, d data, fm form) error {
	return l.transferFile(k, f, 0, d, fm)
}

//mpi:bind File_read_at(reads) File_iread_at(reads) File_write_at(writes) File_iwrite_at(writes)
//mpi:bind File_read_at_all(reads|together) File_iread_at_all(reads|together) File_read_at_all_begin(reads|together|inTwo)
//mpi:bind File_write_at_all(writes|together) File_iwrite_at_all(writes|together) File_write_at_all_begin(writes|together|inTwo)
func (l *Library) fileTransferAt(k transferKind, f *openFile, offset int, d data, fm form) error {
	return l.transferFile(k|atOffset, f, offset, d, fm)
}

// transferFile gives a bad buffer to the core too, so that a collective call fails on every rank.
func (l *Library) transferFile(k transferKind, f *openFile, offset int, d data, fm form) error {
	t := file.Transfer{Call: fm.call, Write: k&writes != 0, Collective: k&together != 0, At: file.Individual, Offset: offset}
	switch {
	case k&atOffset != 0:
		t.At = file.Explicit
	case k&atShared != 0:
		t.At = file.Shared
	}
	var done func() error // follows a transfer that has succeeded
	if t.Buffer, t.Err = l.buffer(d); t.Err == nil && t.Buffer.Size() > 0 {
		done, t.Err = l.convert(l.viewOf(f).datarep, d, &t)
	}
	t.Err = forAllRanks(t.Err)
	switch {
	case k&inTwo != 0:
		return l.beginSplit(f, &splitCollective{kind: k &^ inTwo, done: done}, &t)
	case fm.kind == nonblocking:
		r := l.newRequest(fm, &f.object)
		r.collective, r.done = t.Collective || done != nil, done
		f.core.Start(&t, &r.main)
		return l.checkStarted(fm, r)
	}
	moved, err := f.core.Do(&t)
	fm.status.set(mpiAnySource, mpiAnyTag, moved, false)
	if err == nil && done != nil {
		err = done()
	}
	return err
}

func (l *Library) beginSplit(f *openFile, s *splitCollective, t *file.Transfer) error {
	l.mu.Lock()
	busy := f.split != nil
	if !busy {
		f.split = s
	}
	l.mu.Unlock()
	if busy {
		return fail(mpiErrIo, "a split collective on this file has begun, and not ended")
	}
	if f.core.Start(t, &s.request); s.request.Refused() {
		return l.endSplit(s.kind, f, 0, nil)
	}
	return nil
}

//mpi:bind File_read_all_end(reads|together) File_read_at_all_end(reads|together|atOffset) File_read_ordered_end(reads|together|atShared)
//mpi:bind File_write_all_end(writes|together) File_write_at_all_end(writes|together|atOffset) File_write_ordered_end(writes|together|atShared)
func (l *Library) endSplit(k transferKind, f *openFile, _ address, st *status) error {
	l.mu.Lock()
	s := f.split
	begun := s != nil && (s.kind^k)&^atOffset == 0 // other libraries let programs mix up those two ends
	if begun {
		f.split = nil
	}
	l.mu.Unlock()
	if !begun {
		return fail(mpiErrIo, "no such split collective has begun on this file")
	}
	outcome, err := s.request.Wait()
	st.setFrom(outcome)
	if err == nil && s.done != nil {
		err = s.done()
	}
	return err
}
