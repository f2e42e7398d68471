package mpiio

import (
	"io"

	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/internal/mpi/file"
	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/internal/bridge"
)

// transfer makes a blocking read or write.
func (f *File[T]) transfer(v mpi.View[T], t file.Transfer) (int, error) {
	inner, err := f.engine(t.Call)
	if err != nil {
		return 0, err
	}
	t.Buffer, t.Err = bridge.Buffer(v, !t.Write)
	moved, err := inner.Do(&t)
	switch {
	case err != nil || moved == t.Buffer.Size():
	case t.Write:
		err = io.ErrShortWrite // the file's view selects nothing
	default:
		err = io.EOF
	}
	return moved / sizeOf[T](), err
}

// start starts a nonblocking one.
func (f *File[T]) start(v mpi.View[T], t file.Transfer) *mpi.Request {
	r := new(mpi.Request)
	inner, err := f.engine(t.Call)
	if err != nil {
		(*core.Comm)(nil).Finished(t.Call, err, bridge.Core(r))
		return r
	}
	t.Buffer, t.Err = bridge.Buffer(v, !t.Write)
	t.Elem = sizeOf[T]()
	inner.Start(&t, bridge.Core(r))
	return r
}

// ReadAt fills v with the elements from an offset on, and returns their number. If the file ends
// first, that is less than v.Len() and the error is [io.EOF], as in all blocking reads.
func (f *File[T]) ReadAt(v mpi.View[T], offset int64) (int, error) {
	return f.transfer(v, file.Transfer{Call: "File.ReadAt", Offset: int(offset)})
}

// WriteAt writes the elements of v from an offset on, and returns their number.
func (f *File[T]) WriteAt(v mpi.View[T], offset int64) (int, error) {
	return f.transfer(v, file.Transfer{Call: "File.WriteAt", Write: true, Offset: int(offset)})
}

// ReadAtAll is a collective ReadAt. The ranks read short pieces together, in long accesses. Each
// may have a View of its own length, an empty one too, and only those that meet the end get [io.EOF].
func (f *File[T]) ReadAtAll(v mpi.View[T], offset int64) (int, error) {
	return f.transfer(v, file.Transfer{Call: "File.ReadAtAll", Collective: true, Offset: int(offset)})
}

// WriteAtAll is a collective WriteAt. The ranks write short pieces together, in long accesses.
func (f *File[T]) WriteAtAll(v mpi.View[T], offset int64) (int, error) {
	return f.transfer(v, file.Transfer{Call: "File.WriteAtAll", Write: true, Collective: true, Offset: int(offset)})
}

// Read is ReadAt at this rank's file pointer, which it moves.
func (f *File[T]) Read(v mpi.View[T]) (int, error) {
	return f.transfer(v, file.Transfer{Call: "File.Read", At: file.Individual})
}

// Write is WriteAt at this rank's file pointer, which it moves.
func (f *File[T]) Write(v mpi.View[T]) (int, error) {
	return f.transfer(v, file.Transfer{Call: "File.Write", Write: true, At: file.Individual})
}

// ReadAll is a collective Read.
func (f *File[T]) ReadAll(v mpi.View[T]) (int, error) {
	return f.transfer(v, file.Transfer{Call: "File.ReadAll", Collective: true, At: file.Individual})
}

// WriteAll is a collective Write.
func (f *File[T]) WriteAll(v mpi.View[T]) (int, error) {
	return f.transfer(v, file.Transfer{Call: "File.WriteAll", Write: true, Collective: true, At: file.Individual})
}

// ReadShared is ReadAt at the shared file pointer, which it moves. All ranks must have the same view.
func (f *File[T]) ReadShared(v mpi.View[T]) (int, error) {
	return f.transfer(v, file.Transfer{Call: "File.ReadShared", At: file.Shared})
}

// WriteShared is WriteAt at the shared file pointer, which it moves. All ranks must have the same view.
func (f *File[T]) WriteShared(v mpi.View[T]) (int, error) {
	return f.transfer(v, file.Transfer{Call: "File.WriteShared", Write: true, At: file.Shared})
}

// ReadOrdered is a collective ReadShared, in the order of the ranks.
func (f *File[T]) ReadOrdered(v mpi.View[T]) (int, error) {
	return f.transfer(v, file.Transfer{Call: "File.ReadOrdered", Collective: true, At: file.Shared})
}

// WriteOrdered is a collective WriteShared, in the order of the ranks.
func (f *File[T]) WriteOrdered(v mpi.View[T]) (int, error) {
	return f.transfer(v, file.Transfer{Call: "File.WriteOrdered", Write: true, Collective: true, At: file.Shared})
}

// IreadAt starts a ReadAt. As in all nonblocking calls, the Count of its status is the number of
// elements, the end of the file is no error, and Cancel does nothing.
func (f *File[T]) IreadAt(v mpi.View[T], offset int64) *mpi.Request {
	return f.start(v, file.Transfer{Call: "File.IreadAt", Offset: int(offset)})
}

// IwriteAt starts a WriteAt.
func (f *File[T]) IwriteAt(v mpi.View[T], offset int64) *mpi.Request {
	return f.start(v, file.Transfer{Call: "File.IwriteAt", Write: true, Offset: int(offset)})
}

// IreadAtAll starts a ReadAtAll.
func (f *File[T]) IreadAtAll(v mpi.View[T], offset int64) *mpi.Request {
	return f.start(v, file.Transfer{Call: "File.IreadAtAll", Collective: true, Offset: int(offset)})
}

// IwriteAtAll starts a WriteAtAll.
func (f *File[T]) IwriteAtAll(v mpi.View[T], offset int64) *mpi.Request {
	return f.start(v, file.Transfer{Call: "File.IwriteAtAll", Write: true, Collective: true, Offset: int(offset)})
}

// Iread starts a Read. The file pointer moves at once, by v.Len().
func (f *File[T]) Iread(v mpi.View[T]) *mpi.Request {
	return f.start(v, file.Transfer{Call: "File.Iread", At: file.Individual})
}

// Iwrite starts a Write.
func (f *File[T]) Iwrite(v mpi.View[T]) *mpi.Request {
	return f.start(v, file.Transfer{Call: "File.Iwrite", Write: true, At: file.Individual})
}

// IreadAll starts a ReadAll.
func (f *File[T]) IreadAll(v mpi.View[T]) *mpi.Request {
	return f.start(v, file.Transfer{Call: "File.IreadAll", Collective: true, At: file.Individual})
}

// IwriteAll starts a WriteAll.
func (f *File[T]) IwriteAll(v mpi.View[T]) *mpi.Request {
	return f.start(v, file.Transfer{Call: "File.IwriteAll", Write: true, Collective: true, At: file.Individual})
}

// IreadShared starts a ReadShared.
func (f *File[T]) IreadShared(v mpi.View[T]) *mpi.Request {
	return f.start(v, file.Transfer{Call: "File.IreadShared", At: file.Shared})
}

// IwriteShared starts a WriteShared.
func (f *File[T]) IwriteShared(v mpi.View[T]) *mpi.Request {
	return f.start(v, file.Transfer{Call: "File.IwriteShared", Write: true, At: file.Shared})
}

// IreadOrdered starts a ReadOrdered.
func (f *File[T]) IreadOrdered(v mpi.View[T]) *mpi.Request {
	return f.start(v, file.Transfer{Call: "File.IreadOrdered", Collective: true, At: file.Shared})
}

// IwriteOrdered starts a WriteOrdered.
func (f *File[T]) IwriteOrdered(v mpi.View[T]) *mpi.Request {
	return f.start(v, file.Transfer{Call: "File.IwriteOrdered", Write: true, Collective: true, At: file.Shared})
}
