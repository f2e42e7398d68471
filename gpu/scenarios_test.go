package gpu_test

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpiio"
	"github.com/gompi/gompi/shmem"
)

// columns receives two columns of one matrix at once, so that each lies in the
// other's gaps.
func columns(r *rank) {
	const width = 5
	for _, rows := range []int{10, 150_000} {
		send, recv := put(r, true, randomBytes(r.Rank(), rows*width)), put(r, true, make([]byte, rows*width))
		var all []*mpi.Request
		for tag, first := range []int{0, 3} {
			all = append(all,
				mpi.IrecvView(r.Comm, mpi.Vector(recv[first:], rows, 2, width), r.previous(), tag),
				mpi.IsendView(r.Comm, mpi.Vector(send[first:], rows, 2, width), r.next(), tag))
		}
		check(mpi.WaitAll(all...))
		values := randomBytes(r.previous(), rows*width)
		for row := range rows {
			values[row*width+2] = 0
		}
		want(recv, values, "%d rows", rows)
	}
}

func symmetric(r *rank) {
	team := must(shmem.NewTeam(r.Comm))
	flags := must(shmem.Alloc[uint64](team, 1))
	var signals uint64
	for _, n := range []int{9, large} {
		array := must(shmem.Wrap(team, put(r, true, make([]byte, n+1))))
		for seed, onDevice := range []bool{true, false} {
			signals++
			buf := put(r, onDevice, randomBytes(r.Rank()+seed, n))
			check(array.PutSignal(buf, r.next(), 1, shmem.Signal{Flags: flags, Value: signals}))
			must(shmem.WaitUntil(flags, 0, func(v uint64) bool { return v == signals }))
			want(array.Local()[1:], randomBytes(r.previous()+seed, n), "a put of %d bytes", n)
			check(array.Get(buf[1:], r.next(), 1))
			want(buf[1:], randomBytes(r.Rank()+seed, n)[:n-1], "a get of %d bytes", n)
			check(team.Barrier())
		}
		check(array.Free())
	}
	check(flags.Free())
	check(team.Free())
}

// allocatingCalls passes device slices to the calls that copy or allocate for the caller.
func allocatingCalls(r *rank) {
	for _, n := range []int{9, large} {
		mine := put(r, true, randomBytes(r.Rank(), n))
		parts := slices.Repeat([][]byte{mine}, r.Size())
		check(mpi.Bsend(r.Comm, mine, r.next(), 0))
		got, _, err := mpi.RecvSlice[byte](r.Comm, r.previous(), 0)
		check(err)
		for call, got := range map[string][]byte{
			"Bsend":           got,
			"AllgatherSlices": must(mpi.AllgatherSlices(r.Comm, mine))[r.previous()],
			"AlltoallSlices":  must(mpi.AlltoallSlices(r.Comm, parts))[r.previous()],
			"AlltoallSparse":  must(mpi.AlltoallSparse(r.Comm, map[int][]byte{r.next(): mine}))[r.previous()],
		} {
			want(got, randomBytes(r.previous(), n), "%s of %d bytes", call, n)
		}
		want(must(mpi.ScatterSlices(r.Comm, parts, 0)), randomBytes(0, n), "ScatterSlices of %d bytes", n)
		must(mpi.SendrecvReplace(r.Comm, mine, r.next(), 0, r.previous(), 0))
		want(mine, randomBytes(r.previous(), n), "SendrecvReplace of %d bytes", n)
	}
}

// files writes every other byte of device memory to a file, by collective and by independent calls, and reads them back.
func files(r *rank) {
	const n, piece = 300_000, 1000
	var folder string
	if r.Rank() == 0 {
		folder = must(os.MkdirTemp("", "gompi-gpu"))
		defer os.RemoveAll(folder)
	}
	f := must(mpiio.Open[byte](r.Comm, filepath.Join(must(mpi.BcastValue(r.Comm, folder, 0)), "data"), mpiio.Create|mpiio.ReadWrite, nil))
	check(f.SetView(int64(r.Rank()*piece), mpiio.Strided(piece, r.Size()*piece)))
	values := randomBytes(r.Rank(), 2*n)
	send, recv := put(r, true, values), put(r, true, make([]byte, n))
	must(f.WriteAtAll(mpi.Vector(send, n/2, 1, 2), 0))
	must(f.WriteAt(mpi.ViewOf(send[n:][:n/2]), n/2))
	must(f.ReadAt(mpi.ViewOf(recv[:n/2]), 0))
	must(f.ReadAtAll(mpi.ViewOf(recv[n/2:]), n/2))
	for i := range n / 2 {
		values[i] = values[2*i]
	}
	want(recv, append(values[:n/2], values[n:][:n/2]...), "the file's bytes")
	check(f.Close())
}
