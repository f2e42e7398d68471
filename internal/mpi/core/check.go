package core

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/mpi/diag"
	"github.com/gompi/gompi/internal/ucx/worker"
)

const (
	// holdHeartbeats is the most heartbeats for which a send is held. That is well
	// beyond what the watcher needs to detect a deadlock, and it keeps the checks
	// from hanging a job whose deadlock cannot be proved.
	holdHeartbeats = 20
	// maxRuns is how many contiguous runs of a noncontiguous receive are checked
	// for overlap.
	maxRuns = 4096
)

// checker makes the point-to-point checks of gompirun --check: reliance on
// buffering, send buffers changed in flight, overlapping receives, and requests
// or messages left at Finalize. The worker's lock guards it. The methods that a
// job calls do nothing on a nil checker.
type checker struct {
	job           *Job
	tracked       map[*Request]*trackedOp
	count         int
	receiving     diag.Regions[*trackedOp]
	held          map[*Request]*heldSend
	released      int                // the sends that were held, and whose copies are still not received
	bufferedSites map[diag.Site]bool // call sites whose sends are no longer held
	sites         map[diag.Stack]diag.Site
	findings      diag.Findings
	typeName      func(id uint16) string // nil unless the binding names its types
}

// A trackedOp is an operation that the program has started, and not yet seen
// finish.
type trackedOp struct {
	op      diag.Op
	site    diag.Site
	order   int
	buffer  datatype.Buffer
	sum     uint32    // the checksum of a send's data
	regions []uintptr // where a receive's ranges in checker.receiving start
	handle  bool      // the program has a Request for it
}

func (u *trackedOp) String() string {
	return strings.TrimSpace(u.op.Call+" "+u.op.String()) + u.site.At()
}

// A heldSend replaces an eager send by a synchronous send of a copy, which
// exposes a program that relies on buffering. The original completes when the
// copy is received, or earlier through releaseHeld.
type heldSend struct {
	copy Request
	site diag.Site
	age  int
}

func newChecker(j *Job) *checker {
	return &checker{
		job: j, tracked: map[*Request]*trackedOp{}, held: map[*Request]*heldSend{},
		bufferedSites: map[diag.Site]bool{}, sites: map[diag.Stack]diag.Site{},
	}
}

func (k *checker) report(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); k.findings.Add(text) {
		_ = k.job.Boot.Report(diag.ReportFinding, []byte(text)) // a rank that loses its launcher exits
	}
}

// site returns where the program is calling the library.
func (k *checker) site() diag.Site {
	var stack diag.Stack
	stack.Capture()
	site, known := k.sites[stack]
	if !known {
		site = stack.Site()
		k.sites[stack] = site
	}
	return site
}

// isUserCall reports whether t is one of the program's own messages, from a Go
// or C call whose name contains the lower-case word.
func isUserCall(c *worker.Comm, t *Transfer, word string) bool {
	return c.Context%worker.SubContexts == 0 && strings.Contains(strings.ToLower(t.Call), word)
}

// track starts the record of a request. Kind is empty unless it is the transfer t.
func (k *checker) track(c *worker.Comm, r *Request, kind diag.Kind, t *Transfer) *trackedOp {
	k.count++
	u := &trackedOp{site: k.site(), order: k.count}
	if kind != "" {
		u.buffer = t.Buffer
		u.op = diag.Op{Kind: kind, Call: t.Call, Comm: k.job.commOf(c.Context), Peer: k.job.shown(t.Process), Tag: max(t.Tag, -1), Bytes: t.Buffer.Size()}
	}
	k.tracked[r] = u
	return u
}

// holdSend starts t as a heldSend, and reports false if it is not one to hold.
func (k *checker) holdSend(c *worker.Comm, t *Transfer, r *Request) bool {
	if k == nil || t.Sync || t.Buffer.Memory != datatype.Host || !isUserCall(c, t, "send") || isUserCall(c, t, "bsend") {
		return false
	}
	w, site := k.job.Worker, k.site()
	if k.bufferedSites[site] || !w.Eager(t.Process, t.Buffer.Size()) {
		return false
	}
	h, data := &heldSend{site: site}, make([]byte, t.Buffer.Size())
	t.Buffer.Pack(data, 0)
	original, copied := *t, *t
	original.Hooks = &Hooks{OnCancel: func(error) { w.Cancel(&h.copy, nil) }, Parts: []*Request{&h.copy}}
	if t.Hooks != nil {
		original.Hooks.OnDone = t.Hooks.OnDone
	}
	copied.Buffer, copied.Sync, copied.Hooks = datatype.Of(data), true, &Hooks{OnDone: func(*Request) {
		if k.held[r] == h {
			delete(k.held, r)
			w.FinishTransfer(r, h.copy.Status(), h.copy.Err())
		} else if h.copy.Err() == nil {
			k.released--
		}
	}}
	k.held[r] = h
	w.BeginTransfer(c, &original, false, r)
	w.PostSend(c, &copied, &h.copy)
	return true
}

func (k *checker) holding(r *Request) bool { return k != nil && k.held[r] != nil }

// releaseHeld ages each held send by one. Those older than maxAge complete as if
// they had been buffered, and later sends from their call sites are not held.
func (k *checker) releaseHeld(maxAge int) {
	if k == nil {
		return
	}
	for r, h := range k.held {
		h.age++
		if h.age > maxAge {
			delete(k.held, r)
			k.released++
			k.bufferedSites[h.site] = true
			k.job.Worker.Finish(r, nil)
		}
	}
}

func (k *checker) releasedSends() int {
	if k == nil {
		return 0
	}
	return k.released
}

// trackRecv checks the memory of a receive that is about to be posted, and returns its record.
// That is nil unless the receive is one of the program's.
func (k *checker) trackRecv(c *worker.Comm, t *Transfer, r *Request) *trackedOp {
	if k == nil || !isUserCall(c, t, "recv") {
		return nil
	}
	u := k.track(c, r, diag.Receive, t)
	if t.Buffer.Type != nil {
		k.checkWritten(u.op.Call+" "+u.op.String(), u.site, t.Buffer)
	}
	if isUserCall(c, t, "isendrecv") {
		k.forget(r) // the program holds another request, whose end it may never see
	} else {
		k.checkRecvOverlap(u)
	}
	return u
}

// checkRecvOverlap records the memory of a receive, and reports it if a pending receive has
// some of the same.
func (k *checker) checkRecvOverlap(u *trackedOp) {
	b, runs := u.buffer, 0
	if b.Memory != datatype.Host || b.Size() == 0 {
		return
	}
	b.Runs(0, b.Size(), func(disp, length int) {
		runs++
		if runs > maxRuns {
			return
		}
		lo := uintptr(b.Base) + uintptr(disp)
		if owner, ok := k.receiving.Add(lo, lo+uintptr(length), u); ok {
			u.regions = append(u.regions, lo)
		} else if owner != u {
			runs = maxRuns
			k.report("rank %d has two receives pending into the same memory:\n  %v\n  %v", k.job.ShownRank(), owner, u)
		}
	})
}

// trackSend takes the checksum of a nonblocking send.
func (k *checker) trackSend(c *Comm, r *Request, t *Transfer) {
	if k != nil && c.Context%worker.SubContexts == 0 && !isUserCall(&c.wire, t, "bsend") {
		k.track(&c.wire, r, diag.Send, t).sum = checksum(t.Buffer)
	}
}

// trackRequest records that the program has a request, which it must wait for. Unless that is
// the transfer t, it is known only by the name of its call.
func (k *checker) trackRequest(c *Comm, r *Request, call string, t *Transfer) {
	if k == nil || c.Context%worker.SubContexts != 0 || t != nil && isUserCall(&c.wire, t, "bsend") {
		return
	}
	u := k.tracked[r]
	if u == nil {
		u = k.track(&c.wire, r, "", nil)
		u.op = (diag.Op{Call: call, Comm: k.job.commOf(c.Context)})
		if t == nil && r.Pending() {
			u.op = k.job.describe(r)
		}
	}
	u.handle = true
	c.w.Observe(&c.wire, r, k.checkCompleted)
}

// trackCollective adds to the record of a request that it stands for o, unless o has ended.
func (k *checker) trackCollective(r *Request, o *collective) {
	if k != nil && k.tracked[r] != nil && r.Pending() {
		o.describe(&k.tracked[r].op)
	}
}

// checksum is 0 for device memory.
func checksum(b datatype.Buffer) (sum uint32) {
	if b.Memory != datatype.Host {
		return 0
	}
	if data, ok := b.Bytes(); ok {
		return crc32.ChecksumIEEE(data)
	}
	chunk := make([]byte, min(b.Size(), 32<<10))
	for off := 0; off < b.Size(); off += len(chunk) {
		part := chunk[:min(len(chunk), b.Size()-off)]
		b.Pack(part, off)
		sum = crc32.Update(sum, crc32.IEEETable, part)
	}
	return sum
}

// checkCompleted runs when the program sees r finish. It reports a send whose
// buffer has changed, and stops tracking r.
func (k *checker) checkCompleted(r *Request) {
	if u := k.tracked[r]; u != nil && u.handle && u.op.Kind == diag.Send && checksum(u.buffer) != u.sum {
		site := k.site()
		k.report("rank %d changed a send buffer in flight:\n  after %v\n  before %s%s", k.job.ShownRank(), u, cmp.Or(site.Call, "the wait for it"), site.At())
	}
	k.forget(r)
}

func (k *checker) forget(r *Request) {
	if k == nil || k.tracked[r] == nil {
		return
	}
	for _, lo := range k.tracked[r].regions {
		k.receiving.Remove(lo)
	}
	delete(k.tracked, r)
}

// checkPendingRequests reports the requests that were never waited for. It runs
// before the fence of Finalize, and takes the worker's lock.
func (k *checker) checkPendingRequests() {
	if k == nil {
		return
	}
	w := k.job.Worker
	w.Do(func() {
		for _, r := range slices.SortedFunc(maps.Keys(k.tracked), func(a, b *Request) int { return k.tracked[a].order - k.tracked[b].order }) {
			if u := k.tracked[r]; u.handle && (r.Err() == nil || isMistake(r.Err())) && !r.Status().Cancelled {
				k.report("rank %d called Finalize without having waited for its %v", k.job.ShownRank(), u)
			}
		}
	})
}

// checkUnreceived reports the messages that were never received. It runs after
// the fence of Finalize, and takes the worker's lock.
func (k *checker) checkUnreceived() {
	if k == nil {
		return
	}
	w := k.job.Worker
	w.Do(func() {
		for w.Progress() {
		}
		for _, m := range k.job.unreceived() {
			k.report("%s", diag.Unreceived(k.job.ShownRank(), &m))
		}
	})
}
