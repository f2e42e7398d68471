package algorithm_test

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"github.com/gompi/gompi/collectives/internal/algorithm"
	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/base/device/simulated"
	"github.com/gompi/gompi/internal/collectives/gpu"
	"github.com/gompi/gompi/internal/collectives/schedule"
)

// devices runs the real executors of a simulator's ranks on simulated devices, whose memory is
// the trials' own.
type devices struct {
	*simulated.Driver
	count   int
	workers []*deviceWorker
	regions []device.Region
	// staged counts the bytes that executors have read or written through the host.
	staged int
}

// deviceWorker is all that an executor and its manager need of a worker.
type deviceWorker struct {
	all     *devices
	rank    int
	manager *device.Manager
}

func (w *deviceWorker) Rank() int                        { return w.rank }
func (w *deviceWorker) Devices() *device.Manager         { return w.manager }
func (w *deviceWorker) AwaitDevice(f device.Fence) error { return f.Wait() }
func (w *deviceWorker) Freeing(device.Region)            {}
func (w *deviceWorker) Unmap(int, uint64)                {}
func (w *deviceWorker) Wake()                            { runtime.Gosched() }
func (w *deviceWorker) Locked(func())                    {}

func (w *deviceWorker) ReadDevice(dst []byte, src datatype.Buffer, off int) error {
	onHost(src).Pack(dst, off)
	w.all.staged += len(dst)
	return nil
}

func (w *deviceWorker) WriteDevice(dst datatype.Buffer, off int, src []byte) error {
	onHost(dst).Unpack(src, off)
	w.all.staged += len(src)
	return nil
}

func (s *simulator) addDevices(c simulated.Config) *devices {
	d := &devices{Driver: simulated.New(c), count: c.Devices}
	for rank := range s.world {
		w := &deviceWorker{all: d, rank: rank}
		w.manager = device.NewManager(w)
		d.workers, s.peers[rank].engine.Device = append(d.workers, w), gpu.NewExecutor(w, true)
	}
	return d
}

// adopt puts the memory of a trial's device buffers on their ranks' devices.
func (d *devices) adopt(tr *trial) {
	for rank, call := range tr.calls {
		for _, b := range [...]datatype.Buffer{call.Send, call.Recv} {
			if b.Memory == datatype.Device && b.Size() > 0 && !device.Holds(b.Base) {
				_, end := b.Span()
				d.regions = append(d.regions, d.Adopt(rank%d.count, unsafe.Slice((*byte)(b.Base), end)))
				device.Add(d.regions[len(d.regions)-1])
			}
		}
	}
}

func (d *devices) close(t *testing.T) {
	for _, w := range d.workers {
		if err := w.manager.Close(func(wait func()) { wait() }); err != nil {
			t.Error(err)
		}
	}
	for _, r := range d.regions {
		device.Remove(r)
	}
}

// randomDevices describes devices on which some, all or none of the program's memory must bounce.
func randomDevices(random *rand.Rand) simulated.Config {
	share := uint64(random.IntN(4))
	return simulated.Config{Devices: 1 + random.IntN(3), NoPins: random.IntN(3) == 0, Pooled: func(id uint64) bool { return id*2654435761>>8%3 < share }}
}

// Every kind stays on the devices within a node, at any size and in any memory. Between nodes the
// executors stage nothing themselves in the kinds that go through slots.
func TestMappedCallsStageNothing(t *testing.T) {
	rounds := uint64(150)
	if testing.Short() {
		rounds = 60
	}
	for seed := range rounds {
		random := rand.New(rand.NewPCG(seed, 2))
		nodes := slices.Repeat([]int{0}, 2+random.IntN(4))
		if seed%2 == 1 {
			nodes = slices.Repeat([]int{0, 1, 2}[:2+random.IntN(2)], 2+random.IntN(2))
		}
		s := newSimulator(seed, nodes, schedule.Cluster{Shared: true, Links: 1 + random.IntN(3), ChunkLimit: 64 << random.IntN(8)})
		d := s.addDevices(randomDevices(random))
		tr := randomTrial(random, &s.cluster, 20000)
		for tr.kernel.Op == 0 || seed%2 == 1 && (tr.kind >= schedule.Gather && tr.kind <= schedule.Scatterv || tr.kind == schedule.Alltoall || tr.kind == schedule.Alltoallv || tr.kind >= schedule.Scan) {
			tr = randomTrial(random, &s.cluster, 20000)
		}
		for range nodes {
			tr.forms = append(tr.forms, onDevice+form(seed/2%3/2*uint64(random.IntN(2))))
		}
		tr.build(random, len(nodes))
		d.adopt(tr)
		tr.start(t, s.open(0, func(schedule.Shape) algorithm.Algorithm { return tr.algorithm }))
		s.run()
		if err := tr.check(); err != nil || d.staged > 0 || seed%2 == 0 && d.Counts().Staged > 0 {
			t.Fatalf("seed %d, nodes %v, %v: %v; %d bytes staged, %+v", seed, nodes, tr, err, d.staged, d.Counts())
		}
		d.close(t)
		s.close()
	}
}
