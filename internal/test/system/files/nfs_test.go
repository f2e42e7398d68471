//go:build system && linux

package files

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gompi/gompi/internal/test/guest"
	"github.com/gompi/gompi/internal/test/testenv"
	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpiio"
	"github.com/gompi/gompi/mpi/mpitest"
)

// nfsScript exports /export, and mounts it at /client1 and /client2. Each client has a network
// namespace and a host name, and so a cache and locks of its own. The second is not root on the server.
const nfsScript = `
mkdir -p /export /var/lib/nfs/v4recovery /run/netns
touch /var/lib/nfs/etab /var/lib/nfs/rmtab
mount -t tmpfs -o size=3m,mode=777 tmpfs /export
mkdir -m 755 /export/private
mount -t nfsd nfsd /proc/fs/nfsd
exportfs -i -o rw,fsid=0,insecure,no_subtree_check,no_root_squash 10.0.1.2:/export
exportfs -i -o rw,fsid=0,insecure,no_subtree_check,root_squash 10.0.2.2:/export
rpc.mountd -N 2 -N 3
rpc.nfsd -N 3 -G 10 4
echo Y >/proc/fs/nfsd/v4_end_grace || true
for i in 1 2; do
	ip netns add client$i
	ip link add server$i type veth peer name eth0 netns client$i
	ip addr add 10.0.$i.1/24 dev server$i
	ip link set server$i up
	ip -n client$i addr add 10.0.$i.2/24 dev eth0
	ip -n client$i link set eth0 up
	mkdir /client$i
	nsenter --net=/run/netns/client$i unshare -u sh -c "hostname client$i && mount -i -t nfs4 -o vers=4.2,addr=10.0.$i.1,clientaddr=10.0.$i.2 10.0.$i.1:/ /client$i"
done
umask 0
`

// Two of the four ranks are on each client.
func TestNFSWithTwoClients(t *testing.T) {
	if !guest.Inside() {
		testenv.Program(t, "rpc.nfsd")
		guest.Rerun(t, guest.Options{Script: nfsScript, Modules: []string{"veth", "nfsd", "nfsv4"}})
		return
	}
	for _, scenario := range []struct {
		name string
		run  func(c *mpi.Comm, folder string) error
	}{
		{"writes within a page", writeWithinPages}, {"atomic mode", writeAtomically}, {"replacing an array", replaceArrays},
		{"a full disk", fillDisk}, {"no permission", lackPermission},
	} {
		t.Run(scenario.name, func(t *testing.T) {
			mpitest.Run(t, 4, func(c *mpi.Comm) error { return scenario.run(c, fmt.Sprintf("/client%d/", 1+c.Rank()/2)) }, mpitest.VirtualNodes(2))
		})
	}
	t.Run("a full local disk", func(t *testing.T) {
		mpitest.Run(t, 4, func(c *mpi.Comm) error { return fillDisk(c, "/export/") })
	})
}

func must[T any](v T, err error) T {
	succeed(err)
	return v
}

func succeed(err error) {
	if err != nil {
		panic(err)
	}
}

// writeWithinPages has each rank write pieces of pages that its client has cached, in turn with the
// other client. A client that wrote whole pages back would undo the other's writes.
func writeWithinPages(c *mpi.Comm, folder string) error {
	const piece, pieces = 100, 30
	f := must(mpiio.Open[byte](c, folder+"pages", mpiio.Create|mpiio.ReadWrite|mpiio.DeleteOnClose, mpiio.Hints{"cb_buffer_size": "3000"}))
	for round, write := range []func(mpi.View[byte], int64) (int, error){f.WriteAtAll, f.WriteAt, f.WriteAtAll, f.WriteAt} {
		var want []byte
		for rank := range c.Size() {
			want = append(want, bytes.Repeat([]byte{byte(1 + 4*round + rank)}, piece)...)
		}
		mine, count := want[c.Rank()*piece:][:piece], pieces+round
		succeed(f.SetView(int64(c.Rank()*piece), mpiio.Strided(piece, c.Size()*piece)))
		must(write(mpi.ViewOf(bytes.Repeat(mine, count)), 0))
		succeed(f.Sync())
		succeed(f.SetView(0, mpiio.Layout{}))
		want = bytes.Repeat(want, count)
		for _, read := range []func(mpi.View[byte], int64) (int, error){f.ReadAtAll, f.ReadAt} {
			got := make([]byte, must(f.Size()))
			must(read(mpi.ViewOf(got), 0))
			if !bytes.Equal(got, want) || !bytes.Equal(must(os.ReadFile("/export/pages")), want) {
				return fmt.Errorf("round %d: the file, or this rank's %d bytes of it, are not what was written", round, len(got))
			}
		}
	}
	succeed(f.Preallocate(1 << 16))
	succeed(f.SetSize(5<<30 + 1))
	if size := must(f.Size()); size != 5<<30+1 {
		return fmt.Errorf("the size is %d", size)
	}
	return f.Close()
}

func writeAtomically(c *mpi.Comm, folder string) error {
	f := must(mpiio.Open[int32](c, folder+"atomic", mpiio.Create|mpiio.ReadWrite|mpiio.DeleteOnClose, nil))
	succeed(f.SetAtomic(true))
	succeed(f.SetView(0, mpiio.Strided(1, 300)))
	got := make([]int32, 10)
	for range 3 {
		must(f.WriteAt(mpi.ViewOf(slices.Repeat([]int32{int32(c.Rank())}, len(got))), 0))
		must(f.ReadAt(mpi.ViewOf(got), 0))
		if slices.Min(got) != slices.Max(got) {
			return fmt.Errorf("read a mixture of writes: %v", got)
		}
	}
	succeed(f.SetView(0, mpiio.Layout{}))
	must(f.WriteShared(mpi.ViewOf([]int32{int32(c.Rank())})))
	succeed(c.Barrier())
	must(f.ReadAt(mpi.ViewOf(got[:4]), 0))
	if !slices.Equal(slices.Sorted(slices.Values(got[:4])), []int32{0, 1, 2, 3}) {
		return fmt.Errorf("the writes at the shared pointer gave %v", got[:4])
	}
	return f.Close()
}

// column returns a rank's column of an array, whose elements all tell the rank and a generation.
func column(c *mpi.Comm, length, generation int) (mpiio.Part, []int) {
	return mpiio.Part{Global: []int{length, c.Size()}, Start: []int{0, c.Rank()}, Size: []int{length, 1}}, slices.Repeat([]int{10*generation + c.Rank()}, length)
}

func checkColumn(c *mpi.Comm, path string, length, generation int) error {
	p, want := column(c, length, generation)
	got := make([]int, length)
	succeed(mpiio.ReadArray(c, path, p, mpi.ViewOf(got)))
	if !slices.Equal(got, want) {
		return fmt.Errorf("read %v and so on, not %v", got[0], want[0])
	}
	return nil
}

func writeColumn(c *mpi.Comm, path string, length, generation int) error {
	p, values := column(c, length, generation)
	return mpiio.WriteArray(c, path, p, mpi.ViewOf(values))
}

// replaceArrays keeps each old file open, so that a client which remembers it could go on reading it.
func replaceArrays(c *mpi.Comm, folder string) error {
	path := folder + "array.npy"
	if _, err := mpiio.Shape(c, path); !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("before the first write: %w", err)
	}
	_, _ = os.Stat(path) // the client remembers that it is missing
	for generation := range 3 {
		succeed(writeColumn(c, path, 1000, generation))
		succeed(checkColumn(c, path, 1000, generation))
		defer must(os.Open(path)).Close()
	}
	return nil
}

func failsWith(err, cause error, path string) {
	if !errors.Is(err, cause) || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), cause.Error()) {
		panic(fmt.Sprintf("got the error %v, want %v for %s", err, cause, path))
	}
}

func fillDisk(c *mpi.Comm, folder string) error {
	path := folder + "full.npy"
	succeed(writeColumn(c, path, 10, 1))
	failsWith(writeColumn(c, path, 1<<17, 2), syscall.ENOSPC, "/full.npy")
	succeed(checkColumn(c, path, 10, 1))
	for _, entry := range must(os.ReadDir("/export")) {
		if strings.HasPrefix(entry.Name(), ".full.npy") {
			return fmt.Errorf("%s is left", entry.Name())
		}
	}
	return nil
}

func lackPermission(c *mpi.Comm, folder string) error {
	if c.Rank() == 0 {
		succeed(os.WriteFile(folder+"private/array.npy", []byte("old"), 0o644))
	}
	succeed(c.Barrier())
	failsWith(writeColumn(c, folder+"private/array.npy", 10, 1), syscall.EACCES, "/client2/private/array.npy")
	_, err := mpiio.Open[byte](c, folder+"private/array.npy", mpiio.WriteOnly, nil)
	failsWith(err, syscall.EACCES, "/client2/private/array.npy")
	if kept := must(os.ReadFile("/export/private/array.npy")); string(kept) != "old" {
		return fmt.Errorf("the file holds %q", kept)
	}
	return nil
}
