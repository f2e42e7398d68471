package gpu_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/base/device/simulated"
	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpiio"
)

func longFiles(r *rank) {
	if r.Rank() == 0 {
		path := writeAndRead(r)
		if r.thorough {
			fmt.Println("device memory and files:", path)
		}
	}
}

// writeAndRead moves several staging buffers' worth at an odd position, and reads past the end.
// It returns the way that the data has taken.
func writeAndRead(r *rank) string {
	const n, at = 9<<20 + 3, 5
	folder := must(os.MkdirTemp("", "gpu"))
	defer os.RemoveAll(folder)
	name, data := filepath.Join(folder, "data"), randomBytes(0, n)
	f := must(mpiio.Open[byte](r.Self(), name, mpiio.Create|mpiio.ReadWrite, nil))
	must(f.WriteAt(mpi.ViewOf(put(r, true, data)), at))
	want(must(os.ReadFile(name))[at:], data, "the file")
	back := put(r, true, make([]byte, n+1<<20))
	if got, err := f.ReadAt(mpi.ViewOf(back), at); got != n || !errors.Is(err, io.EOF) {
		panic(fmt.Sprintf("read %d of %d bytes: %v", got, n, err))
	}
	want(back, append(data, make([]byte, 1<<20)...), "what was read")
	path := f.Hints()["gompi_device_io"]
	check(f.Close())
	return path
}

func TestAFileSaysHowDeviceMemoryReachedIt(t *testing.T) {
	for expected, accepts := range map[string]bool{"cufile": true, "staged: simulated: the driver takes no files": false} {
		n := simulate(t, simulated.Config{Devices: 1, Files: accepts}, 1, func(r *rank) {
			if path := writeAndRead(r); !strings.HasPrefix(path, expected) {
				t.Errorf("got %q, want %q", path, expected)
			}
		})
		if (n.Staged == 0) != accepts {
			t.Errorf("%s: %+v", expected, n)
		}
	}
}
