package gpu_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gompi/gompi/gpu"
	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/base/device/simulated"
	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpitest"
)

// A scenario is a program that must work wherever its ranks and devices are. It
// panics if it does not.
type scenario struct {
	name string
	run  func(*rank)
}

func scenarios() []scenario {
	return []scenario{
		{"ring", ring}, {"unexpected", unexpected}, {"many", many}, {"mismatch", mismatch}, {"reuse", reuse},
		{"reductions", reductions}, {"moves", moves}, {"fallbacks", fallbacks},
		{"columns", columns}, {"symmetric", symmetric}, {"allocating calls", allocatingCalls}, {"files", files}, {"long files", longFiles},
		{"v forms", vForms}, {"sparse", sparse}, {"streams and events", streamsAndEvents}, {"exchanges on a stream", exchangesOnAStream},
		{"collectives on a stream", collectivesOnAStream}, {"arrays on a stream", arraysOnAStream},
	}
}

// realScenarios are all that run on a real GPU.
func realScenarios() []scenario {
	return append(scenarios(), scenario{"failures on a stream", failuresOnAStream}, scenario{"from kernels", fromKernels}, scenario{"waits end", waitsEndWithTheTeam})
}

// rankVariable makes the test binary a rank that runs every scenario.
const rankVariable = "GPU_TEST_IS_RANK"

func TestMain(m *testing.M) {
	if os.Getenv(rankVariable) == "" {
		os.Exit(m.Run())
	}
	mpi.Main(func(world *mpi.Comm) error {
		for _, s := range realScenarios() {
			if err := asRank(s.run)(world); err != nil {
				return err
			}
			if world.Rank() == 0 {
				fmt.Println("passed", s.name)
			}
		}
		return nil
	})
}

type rank struct {
	*mpi.Comm
	dev      *gpu.Device
	thorough bool // real devices get more and larger cases
	frees    []func() error
}

func asRank(run func(*rank)) func(*mpi.Comm) error {
	return func(world *mpi.Comm) error {
		dev, err := gpu.Select(world)
		if err != nil {
			return err
		}
		r := &rank{Comm: world, dev: dev, thorough: !strings.HasPrefix(dev.Name(), "simulated")}
		run(r)
		r.freeAll()
		return nil
	}
}

func (r *rank) freeAll() {
	for _, free := range r.frees {
		check(free())
	}
	r.frees = nil
}

func (r *rank) next() int     { return (r.Rank() + 1) % r.Size() }
func (r *rank) previous() int { return (r.Rank() + r.Size() - 1) % r.Size() }

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// put returns a copy of values on the device or on the host. On the device, ranks
// start it at different distances from an aligned address.
func put[T any](r *rank, onDevice bool, values []T) []T {
	if !onDevice {
		return slices.Clone(values)
	}
	skew := r.Rank() * (len(values) % 2)
	buf := must(gpu.Alloc[T](r.dev, skew+len(values)))
	r.frees = append(r.frees, buf.Free)
	s := buf.DeviceSlice()[skew:]
	check(gpu.Copy(s, values))
	return s
}

func get[T any](s []T) []T {
	values := make([]T, len(s))
	check(gpu.Copy(values, s))
	return values
}

// stream returns a stream, which freeAll closes.
func (r *rank) stream() *gpu.Stream {
	s := must(gpu.NewStream(r.dev))
	r.frees = append(r.frees, s.Close)
	return s
}

func want[T comparable](got, values []T, format string, args ...any) {
	if !slices.Equal(get(got), values) {
		panic(fmt.Sprintf(format, args...) + ": wrong data")
	}
}

// randomBytes returns n random bytes that any rank can work out.
func randomBytes(rank, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(rank), byte(n), byte(n >> 8)}).Read(b)
	return b
}

// simulate runs a job on simulated devices, and returns what they did.
func simulate(t *testing.T, c simulated.Config, ranks int, run func(*rank), opts ...mpitest.Option) simulated.Counts {
	t.Helper()
	c.Kernels = simulatedKernels()
	driver := simulated.New(c)
	driver.Install(t)
	mpitest.Run(t, ranks, asRank(run), append(opts, mpitest.NoChecks())...) // the checks would replace the protocols under test
	n := driver.Counts()
	if n.Maps != n.Unmaps || n.FreedWhileMapped != 0 || n.Pinned != 0 {
		t.Errorf("mappings outlived their memory: %+v", n)
	}
	return n
}

// inPairs joins devices 0 and 1, 2 and 3, and no others.
func inPairs(a, b int) device.Link {
	if a/2 == b/2 {
		return device.NVLink
	}
	return device.Staged
}

func TestSimulated(t *testing.T) {
	type options = []mpitest.Option
	machines := []struct {
		name   string
		config simulated.Config
		ranks  int
		opts   options
	}{
		{"two devices", simulated.Config{Devices: 2}, 3, nil},
		{"two nodes", simulated.Config{Devices: 2}, 3, options{mpitest.VirtualNodes(2)}},
		{"uneven nodes", simulated.Config{Devices: 2}, 5, options{mpitest.VirtualNodes(2)}},
		{"one device", simulated.Config{Devices: 1, Files: true}, 4, nil},
		{"one rank", simulated.Config{Devices: 1}, 1, nil},
		{"islands", simulated.Config{Devices: 3, Link: inPairs}, 3, nil},
		{"one cannot map", simulated.Config{Devices: 2, NoMaps: []int{1}}, 2, nil},
		{"no handles", simulated.Config{Devices: 1, NoHandles: true}, 2, nil},
		{"pooled", simulated.Config{Devices: 2, Pooled: func(id uint64) bool { return id%3 > 0 }}, 3, nil},
		{"tcp and cuda", simulated.Config{Devices: 1}, 2, options{mpitest.Setting("GOMPI_LANES", "tcp,cuda")}},
		{"rdma", simulated.Config{Devices: 1}, 2, options{mpitest.Setting("GOMPI_LANES", "rdma")}},
	}
	if testing.Short() {
		machines = machines[:2]
	}
	for _, m := range machines {
		for _, s := range scenarios() {
			t.Run(m.name+"/"+s.name, func(t *testing.T) { simulate(t, m.config, m.ranks, s.run, m.opts...) })
		}
	}
}
