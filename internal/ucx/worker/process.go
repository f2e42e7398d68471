package worker

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/base/locality"
	"github.com/gompi/gompi/internal/mpi/diag"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// A peer is a process that this one can address. The engine knows it by a small
// index, so that the way to its endpoint is one look into a slice. The processes of
// this job have their ranks as indices. Those of other jobs, the external peers, have
// higher ones, which mean nothing to another process.

// ProcessID names a process in every job. Job is as good as random.
type ProcessID struct {
	Job  uint64
	Rank int
}

// Compare orders processes, in the same way everywhere.
func (a ProcessID) Compare(b ProcessID) int {
	return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Rank, b.Rank))
}

// Address is what a process of another job needs to know of this one, besides a secret that
// the two share. It is not secret itself. It travels with its fields' names.
type Address struct {
	ID ProcessID
	// Host is for people. Machine is the same for the processes that loopback joins, and Node for
	// those of them that share memory.
	Host, Machine, Node string
	// Lanes has each lane's address, by name.
	Lanes map[string][]byte
	// Launcher, Number and ShownAs are the process's bootstrap.Job.Launcher, Process and ShownAs.
	Launcher        string
	Number, ShownAs int
}

// Address returns this process's address. The first call has the lanes listen for external peers.
// The caller must not change the result.
func (w *Worker) Address() (a *Address, err error) {
	w.Do(func() { a, err = w.listen() })
	return a, err
}

func (e *Engine) listen() (*Address, error) {
	t, job := &e.externals, e.job
	if e.halted != nil || t.address != nil {
		return t.address, e.halted
	}
	a := &Address{
		ID: e.Process(job.Rank), Host: e.Host(job.Rank), Machine: locality.Machine(), Lanes: map[string][]byte{},
		Launcher: job.Launcher, Number: job.Process(job.Rank), ShownAs: job.ShownAs(job.Rank),
	}
	a.Node = a.Machine + "/" + strconv.Itoa(job.PlaceOnMachine())
	var failures error
	for _, l := range e.lanes {
		if dynamic, ok := l.(lane.Dynamic); ok {
			address, err := dynamic.Listen(&t.directory)
			if err != nil {
				failures = errors.Join(failures, fmt.Errorf("%s: %w", l.Name(), err))
				continue
			}
			a.Lanes[l.Name()], t.lanes = address, append(t.lanes, dynamic)
		}
	}
	if t.lanes == nil {
		return nil, errs.New(errs.Other, "no lane can accept processes of other jobs: %w", cmp.Or(failures, errors.New("the settings leave them out")))
	}
	if e.shared == nil || a.Lanes[e.shared.Name()] == nil {
		a.Node += " without shared memory"
	}
	t.address, t.refused = a, failures
	t.byID, t.nodes = map[ProcessID]*externalPeer{}, map[string]*node{}
	t.departedSent, t.departedCarried = map[string]uint64{}, map[int]diag.Volume{}
	t.locate(a.Node, e.Node(job.Rank))
	return a, nil
}

// jobID derives ProcessID.Job. The secret makes it random where another launcher has named the job.
func (e *Engine) jobID() uint64 {
	mac := hmac.New(sha256.New, e.job.Secret[:])
	mac.Write([]byte("job " + e.job.ID))
	return binary.LittleEndian.Uint64(mac.Sum(nil))
}

// The methods below need no lock.

// IsExternal reports whether a peer is outside this job.
func (e *Engine) IsExternal(peer int) bool { return peer >= e.job.Peers() }

// External returns the address of an external peer. It is nil for any other, and once the peer has been removed.
func (e *Engine) External(peer int) *Address {
	if p := e.external(peer); p != nil {
		return &p.address
	}
	return nil
}

// Process returns a peer's id, which is zero once it has been removed.
func (e *Engine) Process(peer int) ProcessID {
	if !e.IsExternal(peer) {
		return ProcessID{e.externals.jobID(), peer}
	}
	return cmp.Or(e.External(peer), &Address{}).ID
}

// Node returns a peer's node. Nodes that have no rank of this job come after those that do, and their
// numbers mean nothing to another process.
func (e *Engine) Node(peer int) int {
	if !e.IsExternal(peer) {
		return e.job.Node[peer]
	}
	if p := e.external(peer); p != nil {
		return int(p.node.number.Load())
	}
	return len(e.job.Hosts)
}

// Host returns the name of a peer's host.
func (e *Engine) Host(peer int) string {
	if !e.IsExternal(peer) {
		return e.job.Hosts[e.job.Node[peer]]
	}
	return cmp.Or(e.External(peer), &Address{Host: "an unknown host"}).Host
}

// Name describes a peer for people, by the number that the launcher shows for it.
func (e *Engine) Name(peer int) string {
	switch p := e.external(peer); {
	case !e.IsExternal(peer):
		return fmt.Sprintf("rank %d on %s", e.job.ShownAs(peer), e.Host(peer))
	case p == nil:
		return "a process that has been disconnected"
	default:
		return p.Name
	}
}

func (e *Engine) nameOf(a *Address) string {
	if a.Launcher != "" && a.Launcher == e.job.Launcher {
		return fmt.Sprintf("rank %d on %s", a.ShownAs, a.Host)
	}
	return fmt.Sprintf("rank %d of another job on %s", a.ShownAs, a.Host)
}

// onThisNode reports whether a peer is a process of this job on this rank's node.
func (e *Engine) onThisNode(peer int) bool {
	return !e.IsExternal(peer) && e.job.Node[peer] == e.job.Node[e.job.Rank]
}
