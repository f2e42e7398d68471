package core

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/launcher/frame"
	"github.com/gompi/gompi/internal/launcher/port"
)

// Program is one part of a job to spawn.
type Program = bootstrap.Program

// manager returns the launcher, or nil if it cannot spawn.
func (j *Job) manager() bootstrap.Manager {
	if m, ok := j.Boot.(bootstrap.Manager); ok && j.Info.Launcher != "" {
		return m
	}
	return nil
}

// Spawn starts a job, and returns the inter-communicator to it once all its ranks have called Init. Only the
// root calls describe, whose error all then get. If the call fails at the root, the job is ended.
func (c *Comm) Spawn(root int, describe func() ([]Program, error)) (*Comm, error) {
	withdraw := func() {}
	inter, err := c.introduce("Spawn", root, func(ctx context.Context, ours []byte) ([]byte, error) {
		programs, err := describe()
		if err == nil {
			err = checkPrograms(programs)
		}
		if err != nil {
			return nil, err
		}
		theirs, err := c.Job.spawn(ctx, programs, ours, &withdraw)
		if err != nil {
			err = cmp.Or(ctx.Err(), errs.New(errs.Spawn, "%w", err))
		}
		return theirs, err
	})
	if err != nil {
		withdraw()
	}
	return inter, err
}

func checkPrograms(programs []Program) error {
	total := 0
	for _, p := range programs {
		switch {
		case len(p.Args) == 0 || p.Args[0] == "":
			return errs.New(errs.Arg, "no program was named")
		case p.Count < 0:
			return errs.New(errs.Arg, "the count of ranks, %d, is negative", p.Count)
		case slices.ContainsFunc(p.Env, func(entry string) bool { return strings.IndexByte(entry, '=') < 1 }):
			return errs.New(errs.Arg, "an entry of the environment is not NAME=value")
		}
		total |= p.Count
	}
	if total == 0 {
		return errs.New(errs.Arg, "no rank was asked for")
	}
	return nil
}

// spawn sets withdraw to what ends the new job, as soon as there may be one.
func (j *Job) spawn(ctx context.Context, programs []Program, ours []byte, withdraw *func()) (theirs []byte, err error) {
	if j.Info.InProcess != nil {
		return nil, fmt.Errorf("%w: the ranks of mpitest are goroutines, and cannot spawn", errs.Unsupported)
	}
	self, _ := os.Executable() // without it, the program is found like any other
	for i := range programs {
		if p := &programs[i]; p.Args[0] == self || len(os.Args) > 0 && p.Args[0] == os.Args[0] {
			p.Self = true
		}
	}
	m := j.manager()
	if m == nil {
		return j.spawnAlone(ctx, programs, ours, withdraw)
	}
	dir, _ := os.Getwd() // or else they start where this rank did
	key := rand.Text()
	*withdraw = func() {
		ended, end := context.WithCancel(ctx)
		end()
		_, _ = m.Request(ended, &bootstrap.Request{Op: bootstrap.Withdraw, Key: key}) // a rank that loses its launcher exits
	}
	return firstOf(m.Request(ctx, &bootstrap.Request{Op: bootstrap.Spawn, Key: key, Programs: programs, Dir: dir, Body: ours}))
}

// firstOf returns the one body of a reply, which is nil if it has none.
func firstOf(reply bootstrap.Reply, err error) ([]byte, error) {
	if len(reply) == 0 {
		return nil, err
	}
	return reply[0], err
}

// meetParent ends the Init of a rank that Spawn or Respawn has started. For any other it does nothing.
func (j *Job) meetParent() (err error) {
	m, parentPort := j.manager(), os.Getenv(parentVariable)
	if m == nil {
		return nil
	}
	os.Unsetenv(parentVariable)
	world := j.World.Untimed() // the trace has no origin yet
	switch {
	case j.Info.Replaces:
		if world, err = j.Self.repair(&bootstrap.Request{Op: bootstrap.Adopt}, true); err == nil {
			j.World, j.OpaqueWorld = world, world.Opaque()
		}
	case j.Info.First > 0:
		j.dynamic.parent, err = world.introduce("Init", 0, func(ctx context.Context, ours []byte) ([]byte, error) {
			return firstOf(m.Request(ctx, &bootstrap.Request{Op: bootstrap.Adopt, Body: ours}))
		})
	case parentPort != "":
		j.dynamic.parent, err = world.introduce("Init", 0, func(ctx context.Context, ours []byte) ([]byte, error) {
			return port.Connect(ctx, parentPort, ours)
		})
	}
	if err != nil {
		return fmt.Errorf("cannot reach the ranks that have started this one: %w", err)
	}
	if j.dynamic.parent != nil {
		j.dynamic.parent.SetName("MPI_COMM_PARENT")
	}
	return nil
}

// Parent returns the inter-communicator to the ranks that have spawned this job. It is nil if none
// have, or once it has been freed.
func (j *Job) Parent() *Comm {
	if p := j.dynamic.parent; p != nil && !p.freed.Load() {
		return p
	}
	return nil
}

// IsWorld reports whether c is the world, or what Respawn has made of it.
func (c *Comm) IsWorld() bool { return !c.Null() && (c.Context == c.Job.World.Context || c.repaired) }

// Respawn is Shrink that replaces the ranks that it would leave out.
func (c *Comm) Respawn() (*Comm, error) {
	if err := c.WithContext(nil).Usable(); err != nil { //nolint:staticcheck // nil removes the context
		return nil, err
	}
	j := c.Job
	if c.Remote != nil || !slices.Equal(slices.Sorted(slices.Values(j.shownAll(c.Group.world))), slices.Sorted(slices.Values(j.shownAll(j.World.Group.world)))) {
		return nil, errs.New(errs.Comm, "it must have the world's members, as the world does and the results of Respawn do")
	}
	c, call := c.BeginCall("Respawn", Waits)
	defer call.End()
	return c.untilCancelled((*Comm).respawn)
}

func (c *Comm) respawn() (*Comm, error) {
	j := c.Job
	// Shrink settles which of two ranks that have lost each other has to go.
	survivors, context, err := c.shrink()
	switch {
	case err != nil:
		return nil, err
	case j.manager() != nil:
	case survivors != nil && survivors.Size() == c.Size():
		survivors.repaired = true
		return survivors, nil
	default:
		return nil, errs.New(errs.Spawn, "%w: only gompirun can replace a rank", errs.Unsupported)
	}
	if survivors != nil {
		defer func() { _ = survivors.Free() }() // nothing else frees it
	}
	request := &bootstrap.Request{Op: bootstrap.Repair, Key: j.contextKey(context), Members: j.processesOf(c.Group.world)}
	return c.repair(request, survivors != nil)
}

// repair gives the launcher this rank's offer, and returns the communicator of the ranks whose offers it has
// collected. A rank that does not stay gives none, and is killed unless the repair fails.
func (c *Comm) repair(request *bootstrap.Request, stays bool) (*Comm, error) {
	j := c.Job
	if a, err := j.address(); err != nil {
		fmt.Fprintf(os.Stderr, "gompi: rank %d has to be replaced too: %v\n", j.ShownRank(), err)
	} else if stays {
		own := j.newOffer(*a)
		request.Body, _ = frame.Encode(&own) // it is short
	}
	reply, err := j.manager().Request(context.Background(), request)
	if err != nil {
		return nil, errs.New(errs.Spawn, "%w", err)
	}
	var all offer
	for _, body := range reply {
		o, err := decode[offer](body)
		if err != nil {
			return nil, err
		}
		all.Members, all.Context = append(all.Members, o.Members...), max(all.Context, o.Context)
		subtle.XORBytes(all.Secret[:], all.Secret[:], o.Secret[:])
		j.profiler.alignWith(o.Origin)
	}
	return c.withPeers(all.Members, &all.Secret, func(peers []int) (*Comm, error) {
		world := j.NewComm(all.Context, NewGroup(peers), nil)
		world.repaired = true
		return world, nil
	})
}
