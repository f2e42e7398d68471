package core

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/launcher/frame"
	"github.com/gompi/gompi/internal/launcher/port"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// Two groups that may not know each other become an inter-communicator in one way, whether by Spawn, by a port
// or by a third communicator. Each gathers its members' addresses, the two roots trade them as offers, and each
// root broadcasts both offers. Every member then adds the others to its worker.

// jobDynamic is a rank's state for the processes outside its job.
type jobDynamic struct {
	// introduced is set once the rank has published its address. Until then none of this costs anything.
	introduced atomic.Bool
	// firstShared is the number below those of the communicators that the rank proposes from then on.
	firstShared uint64
	parent      *Comm
	names       port.Names // used if the launcher keeps none

	mu    sync.Mutex
	ports map[string]*port.Port
	// launchers counts the gompiruns that this rank has started, for lack of one of its own.
	launchers sync.WaitGroup
}

// offer is one group's part in an introduction. It holds a secret.
type offer struct {
	Members []worker.Address
	Context uint64
	Secret  [32]byte
	Check   bool
	// Origin is when the trace begins, in Unix nanoseconds.
	Origin int64
}

// An exchanger gives the other root this group's offer, and returns the other group's.
type exchanger func(ctx context.Context, ours []byte) (theirs []byte, err error)

// outcome is what a root broadcasts: the exchanger's argument without its Members, and its results.
type outcome struct {
	Ours    offer
	Theirs  []byte
	Error   string
	Classes []byte
}

// member is what each rank gives to its group: its address, or why it has none.
type member struct {
	Address worker.Address
	Error   string
}

func decode[T any](data []byte) (*T, error) {
	v, err := frame.Read[T](bytes.NewReader(data))
	if err != nil {
		return nil, errs.New(errs.Other, "the other side has sent something that gompi does not understand: %w", err)
	}
	return v, nil
}

func (j *Job) address() (*worker.Address, error) {
	j.dynamic.introduced.Store(true)
	return j.Worker.Address()
}

func (j *Job) newOffer(members ...worker.Address) offer {
	o := offer{Members: members, Context: j.NewContext(), Check: j.Info.Check, Origin: j.profiler.origin()}
	rand.Read(o.Secret[:])
	return o
}

func (c *Comm) goContext() context.Context { return cmp.Or(c.ctx, context.Background()) }

// introduce is collective over c, and returns the inter-communicator to another group. Only the root calls
// exchange. If that fails, all get its error.
func (c *Comm) introduce(name string, root int, exchange exchanger) (*Comm, error) {
	if err := c.CheckIntra(); err != nil {
		return nil, err
	}
	if root < 0 || root >= c.Size() {
		return nil, errs.New(errs.Root, "%d is not one of the communicator's ranks, 0 to %d", root, c.Size()-1)
	}
	if c.Size() == 1 { // nobody else depends on the order of its calls, so threads may share Self
		c = c.Sibling(c.Job.NewContext())
		defer func(own *Comm) { _ = own.Free() }(c) // nothing else frees it
	}
	c, call := c.BeginCall(name, Waits)
	defer call.End()
	held, err := c.BeginCompound()
	if err != nil {
		return nil, err
	}
	defer c.EndCompound()
	return held.introduceHeld(name, root, exchange)
}

// introduceHeld is introduce within a compound collective.
func (c *Comm) introduceHeld(name string, root int, exchange exchanger) (*Comm, error) {
	j := c.Job
	members, err := c.gatherAddresses(name)
	if err != nil {
		return nil, err
	}
	var packed []byte
	var failure error
	if c.rank == root {
		result := outcome{Ours: j.newOffer(members...)}
		ours, err := frame.Encode(&result.Ours)
		if failure = err; err == nil {
			result.Theirs, failure = exchange(c.goContext(), ours)
		}
		if failure != nil {
			result = outcome{Error: failure.Error(), Classes: errs.AppendClasses(nil, failure)}
		}
		result.Ours.Members = nil
		packed, _ = frame.Encode(&result) // if it is too long, decode says so
	}
	if packed, err = c.bcastBytes(name, packed, root); err != nil || failure != nil {
		return nil, cmp.Or(failure, err)
	}
	result, err := decode[outcome](packed)
	if err != nil {
		return nil, err
	} else if result.Error != "" {
		return nil, errs.WithClasses(fmt.Sprintf("rank %d says: %s", root, result.Error), result.Classes)
	} else if result.Theirs == nil {
		return nil, nil // there is no other group
	}
	theirs, err := decode[offer](result.Theirs)
	switch {
	case err != nil:
		return nil, err
	case len(theirs.Members) == 0 || !isShared(theirs.Context):
		return nil, errs.New(errs.Other, "the other side has sent no group")
	case theirs.Check != j.Info.Check:
		return nil, errs.New(errs.Other, "only one of the two jobs runs under --check, which changes the messages of collectives")
	}
	ours := &result.Ours
	subtle.XORBytes(ours.Secret[:], ours.Secret[:], theirs.Secret[:])
	j.profiler.alignWith(theirs.Origin)
	return c.withPeers(slices.Concat(members, theirs.Members), &ours.Secret, func(peers []int) (*Comm, error) {
		remote := NewGroup(peers[len(members):])
		if slices.ContainsFunc(remote.world, c.Group.has) {
			return nil, errs.New(errs.Comm, "the two groups have a member in common")
		}
		return j.NewComm(min(ours.Context, theirs.Context), c.Group, remote), nil
	})
}

// withPeers connects to the processes with these addresses, and has build make a communicator of them. One that has
// died meanwhile is a member all the same, so that all ranks get the same communicator.
func (c *Comm) withPeers(addresses []worker.Address, secret *[32]byte, build func(peers []int) (*Comm, error)) (*Comm, error) {
	return c.untilCancelled(func(c *Comm) (*Comm, error) { return c.connectTo(addresses, secret, build) })
}

func (c *Comm) connectTo(addresses []worker.Address, secret *[32]byte, build func(peers []int) (*Comm, error)) (*Comm, error) {
	w := c.w
	peers, err := w.AddPeers(addresses, secret)
	defer w.Do(func() {
		for _, peer := range peers {
			w.Release(peer)
		}
	})
	if err != nil {
		return nil, err
	}
	w.Do(func() {
		for _, peer := range peers {
			if death := c.Job.Death(peer); death != nil && w.IsExternal(peer) { // the notice has come before the peer
				w.FailPeer(peer, death)
			}
		}
	})
	if !w.AwaitPeers(peers, nil) {
		return nil, errs.Finalized
	}
	return build(peers)
}

// gatherAddresses returns the addresses of c's members. If one has none, all fail.
func (c *Comm) gatherAddresses(name string) ([]worker.Address, error) {
	var own member
	if a, err := c.Job.address(); err != nil {
		own.Error = err.Error()
	} else {
		own.Address = *a
	}
	packed, _ := frame.Encode(&own) // it is short
	lengths, err := c.Allgather(name, Ints(nil).Append(len(packed)))
	if err != nil {
		return nil, err
	}
	longest := slices.Max(Ints(lengths).From(0))
	all, err := c.Allgather(name, append(packed, make([]byte, longest-len(packed))...))
	if err != nil {
		return nil, err
	}
	addresses := make([]worker.Address, c.Size())
	for rank := range addresses {
		m, err := decode[member](all[rank*longest:][:longest])
		if err != nil {
			return nil, err
		} else if m.Error != "" {
			return nil, errs.New(errs.Other, "rank %d says: %s", rank, m.Error)
		}
		addresses[rank] = m.Address
	}
	return addresses, nil
}

// bcastBytes returns the root's data, whose length the others do not know.
func (c *Comm) bcastBytes(name string, data []byte, root int) ([]byte, error) {
	length := Ints(nil).Append(len(data))
	if err := c.Bcast(name, length, root); err != nil {
		return nil, err
	}
	if c.rank != root {
		data = make([]byte, length.At(0))
	}
	return data, c.Bcast(name, data, root)
}
