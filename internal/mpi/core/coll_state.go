package core

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/gompi/gompi/collectives"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/base/freelist"
	"github.com/gompi/gompi/internal/base/locality"
	"github.com/gompi/gompi/internal/collectives/exactsum"
	"github.com/gompi/gompi/internal/collectives/gpu"
	"github.com/gompi/gompi/internal/collectives/schedule"
)

// collectiveContext is the sub-context of collectives.
const collectiveContext = 1

// jobCollectives is what a rank's communicators share. The worker's lock guards it.
type jobCollectives struct {
	engine schedule.Engine
	tuning *collectives.Tuning
	idle   freelist.List[*collective]
	queues map[*queue]struct{}
	// terms is a digest of the settings that the ranks of a communicator must have in common.
	terms int
	// hasDevices is set in all ranks if rank 0 can use devices.
	hasDevices bool
	// racks has each node's rack. It is nil if the ranks' settings name none.
	racks []string
	// cacheSize is the bytes of the last-level cache, or 0 if unknown.
	cacheSize int
	inbox     reportInbox
	// timer runs while watching is set. See watchProgress.
	timer    *time.Timer
	watching bool
	// See coll_exact.go for these.
	exactOps        uint32
	exactSums       *exactsum.Engine
	roundingWarning sync.Once
}

// maxIdleOperations bounds the idle operations of a rank.
const maxIdleOperations = 256

// takeOperation returns an operation that goes back to j.idle when it ends.
func (j *jobCollectives) takeOperation() *collective {
	o, ok := j.idle.Get()
	if !ok {
		o = &collective{pooled: true}
		o.bind()
	}
	return o
}

const collectiveSettingsKey = "collectives"

// readTuning applies the settings, before the job's first fence. It returns a
// digest of them, or nil if they are the default.
func (j *Job) readTuning() (digest []byte, err error) {
	tuning, s := collectives.DefaultTuning(), &j.Settings
	j.collectives.tuning = tuning
	if s.Tuning == "" && s.Algorithm == "" {
		return nil, nil
	}
	if s.Tuning != "" {
		f, err := os.Open(s.Tuning)
		if err == nil {
			tuning, err = collectives.ReadTuning(f)
			f.Close()
		}
		if err != nil {
			return nil, fmt.Errorf("GOMPI_TUNING=%q: %w", s.Tuning, err)
		}
	}
	j.collectives.tuning, err = tuning.Force(s.Algorithm)
	if err != nil {
		return nil, fmt.Errorf("GOMPI_ALGORITHM=%q: %w", s.Algorithm, err)
	}
	hash := sha256.New()
	if err := j.collectives.tuning.Write(hash); err != nil {
		return nil, err
	}
	return hash.Sum(nil), nil
}

// publishCollectiveSettings encodes what all ranks must have in common to choose
// the same algorithms: a byte of the flags below, and the
// tuning's digest. Rank 0 publishes its own, for the others to compare.
func (j *Job) publishCollectiveSettings() ([]byte, error) {
	digest, err := j.readTuning()
	ours := append([]byte{0}, digest...)
	j.collectives.terms = int(crc32.ChecksumIEEE(fmt.Append(nil, digest, j.mayShare(), j.Settings.Reproducible)))
	if len(j.Info.Hosts) > 1 && j.mayShare() { // on a single node, each rank sees directly whether all share memory
		ours[0] |= sharesMemory
	}
	if j.Settings.Reproducible {
		ours[0] |= reproducible
	}
	if j.mapsDevices() {
		ours[0] |= hasDevices
	}
	if j.Settings.Rack != "" && len(j.Info.Hosts) > 1 {
		ours[0] |= hasRack
	}
	if err == nil && j.Info.Rank == 0 {
		err = j.Boot.Put(collectiveSettingsKey, ours)
	}
	if err == nil && j.mapsDevices() {
		err = j.Boot.Put(mapsDevicesKey, []byte{1})
	}
	if err == nil && ours[0]&hasRack != 0 {
		err = j.publishRack()
	}
	return ours, err
}

// The flags among the collective settings.
const (
	sharesMemory = 1 << iota
	reproducible
	// Ranks may differ in these, and then rank 0 decides.
	hasRack
	hasDevices
)

func (j *Job) mayShare() bool {
	return j.Settings.Allows("shm") && !j.Settings.Portable && runtime.GOOS == "linux"
}

// openCollectives sets up the engine and checks that this rank's settings match
// those of rank 0. It is called after the job's first fence.
func (j *Job) openCollectives(ours []byte) error {
	j.collectives.queues = make(map[*queue]struct{})
	j.collectives.idle.Limit = maxIdleOperations
	j.collectives.cacheSize = locality.CacheSize(locality.System())
	j.collectives.engine = schedule.Engine{
		Port: schedule.WorkerPort{Worker: j.Worker}, Device: gpu.NewExecutor(j.Worker, j.nodeMapsDevices()), FirstReducer: j.Info.Size,
		Failed: func(rank int) bool { return j.Worker.Failure(rank) != nil }, Unlocked: j.Worker.Unlocked, Inflow: &j.Worker.Inflow,
		Revoked:    func(context uint64) bool { return j.Worker.Revoked(context) != nil },
		SendReport: j.Worker.SendReport,
	}
	j.collectives.exactOps, j.collectives.exactSums = j.exactOps(), exactsum.NewEngine(j.collectives.engine.Device)
	j.collectives.inbox.job = j
	j.Worker.Do(func() { j.Worker.ReceiveReports(j.collectives.inbox.add) })
	if shared := j.Worker.Shared(); shared != nil {
		j.collectives.engine.Memory = shared
	}
	theirs, err := j.Boot.Get(0, collectiveSettingsKey)
	switch {
	case err != nil || len(theirs) == 0:
		return nil // rank 0 has died, which later calls report
	case (theirs[0]^ours[0])&reproducible != 0:
		return fmt.Errorf("only one of ranks 0 and %d has GOMPI_REPRODUCIBLE set; give it to all ranks or none", j.Info.Rank)
	case (theirs[0]^ours[0])&sharesMemory != 0:
		return fmt.Errorf("only one of ranks 0 and %d may use the shm lane; set GOMPI_LANES and GOMPI_PORTABLE so that all or none do", j.Info.Rank)
	case !bytes.Equal(theirs[1:], ours[1:]):
		return fmt.Errorf("GOMPI_ALGORITHM or the file in GOMPI_TUNING differs between ranks 0 and %d", j.Info.Rank)
	}
	j.collectives.hasDevices = theirs[0]&hasDevices != 0
	return j.learnRacks(theirs[0]&hasRack != 0)
}

// closeCollectives releases the shared segments, once no rank uses them any more.
func (j *Job) closeCollectives() {
	j.Worker.Do(func() {
		for q := range j.collectives.queues {
			q.Abort(errs.Finalized)
			q.Queue.Advance()
			q.close()
		}
		j.collectives.engine.Close()
		if j.collectives.timer != nil {
			j.collectives.timer.Stop()
		}
	})
}

// commCollectives is a communicator's state for collectives, made by the first of
// them. The worker's lock guards it.
type commCollectives struct {
	schedule.Communicator
	comm     *Comm
	topology collectives.Topology
	tuning   *collectives.Tuning
	queue    *queue
	// lastQueue is the number of the latest persistent collective's queue.
	lastQueue int
	// busy is set during a blocking collective.
	busy     bool
	blocking collective
	request  Request // of the blocking collective
	// sparse counts the sparse exchanges.
	sparse int
}

func (c *Comm) collectiveState() *commCollectives {
	if c.collectives == nil {
		c.collectives = c.newCollectiveState()
	}
	return c.collectives
}

func (c *Comm) newCollectiveState() *commCollectives {
	world, job := c.Group.world, &c.Job.collectives
	l := schedule.NewLayout(len(world), func(rank int) int { return c.w.Node(world[rank]) })
	shared, sharingFailed := c.sharing(l)
	// What the ranks of a job have agreed on at its start does not hold for another job's.
	spansJobs, reducers := c.spansJobs(), c.Job.Info.Reducers
	if spansJobs {
		reducers = 0
	}
	t := &commCollectives{comm: &Comm{state: c.state}, topology: collectives.Topology{
		Ranks: l.Size(), Nodes: l.Nodes(), PerNode: l.MaxPerNode(), Interleaved: !l.Consecutive(),
		NoSharedMemory: !shared, Reducers: reducers,
	}}
	t.Communicator = schedule.Communicator{
		World: world, Rank: c.rank, Context: c.Context + collectiveContext, Layout: l, SharingFailed: sharingFailed, Choose: t.choose,
		SpansJobs: spansJobs, Revoke: c.revoker(), CacheSize: job.cacheSize,
		Cluster: schedule.Cluster{
			Ranks: l.Size(), Nodes: l.Nodes(), MaxPerNode: l.MaxPerNode(), Consecutive: l.Consecutive(),
			Shared: shared, Reducers: reducers,
		},
	}
	if shared && !sharingFailed {
		t.Locality = c.w.Shared().Locality
	}
	t.tune(job.tuning)
	t.queue = t.newQueue(0)
	t.blocking.bind()
	c.AtFree(t.queue.close)
	return t
}

// sharing reports whether the nodes of l use shared memory, on which all ranks
// agree, and whether it failed on this rank's node, which only that node knows.
func (c *Comm) sharing(l *schedule.Layout) (shared, sharingFailed bool) {
	memory, info := c.w.Shared(), c.Job.Info
	works := memory != nil && !slices.ContainsFunc(c.Group.world, func(peer int) bool {
		return c.w.Node(peer) == info.Node[info.Rank] && !memory.Reaches(peer)
	})
	if l.Nodes() == 1 {
		return works, false
	}
	shared = memory != nil || c.Job.mayShare()
	return shared, shared && !works
}

func (t *commCollectives) newQueue(number int) *queue {
	job := &t.comm.Job.collectives
	q := &queue{Queue: job.engine.NewQueue(&t.Communicator, number), owner: t, job: t.comm.Job, worker: t.comm.w, number: number}
	job.queues[q] = struct{}{}
	q.closeAtRevoke()
	return q
}

func (t *commCollectives) tune(tuning *collectives.Tuning) {
	t.tuning, t.Cluster.Links = tuning, tuning.Links
	if t.comm.Job.collectives.hasDevices && !t.SpansJobs {
		t.Cluster.Links = max(tuning.Links, leadersWithDevices)
	}
	t.arrangeRacks()
}

func (t *commCollectives) choose(s schedule.Shape) string {
	// The tuning has been validated, and the topology and work are real.
	e, _ := t.tuning.Choose(t.topology, collectives.Work{
		Operation: collectives.Operation(s.Kind.Family()), Bytes: s.Bytes, ElementSize: s.Unit, Custom: s.Custom, Ordered: s.Ordered,
	})
	return string(e.Algorithm)
}

// fault returns why no collective of the communicator can complete, or nil.
func (t *commCollectives) fault() error { return t.comm.Fault() }

// Tuning returns the placement of c's ranks, and a copy of the tuning by which
// its algorithms are chosen. C must not be null.
func (c *Comm) Tuning() (topology collectives.Topology, tuning *collectives.Tuning) {
	c.w.Do(func() { topology, tuning = c.collectiveState().topology, cloneTuning(c.collectiveState().tuning) })
	return topology, tuning
}

func cloneTuning(t *collectives.Tuning) *collectives.Tuning {
	clone := *t
	clone.Rules, clone.Uplinks, clone.Racks = slices.Clone(t.Rules), slices.Clone(t.Uplinks), maps.Clone(t.Racks)
	return &clone
}

// SetTuning changes how c's later collectives choose their algorithms. Nil
// restores the job's own tuning.
func (c *Comm) SetTuning(tuning *collectives.Tuning) error {
	if err := c.Usable(); err != nil {
		return err
	}
	if tuning == nil {
		tuning = c.Job.collectives.tuning
	}
	if err := tuning.Validate(); err != nil {
		return errs.New(errs.Arg, "%w", err)
	}
	var err error
	c.w.Do(func() {
		if t := c.collectiveState(); t.busy || !t.queue.Replan() {
			err = errs.New(errs.Sync, "a collective is under way on this communicator")
		} else {
			t.tune(cloneTuning(tuning))
		}
	})
	return err
}
