package mpi

import (
	"slices"

	"github.com/gompi/gompi/internal/mpi/core"
)

// Spawn is a collective that starts n ranks of a program, and returns an inter-communicator to them once
// they have all called [Init]. They have a world of their own, and reach c's ranks through [Comm.Parent].
// Only the root's n and argv count. As for gompirun, argv[0] may also be the folder of a Go main package.
// To start the calling program again, give os.Args[0].
//
// The new ranks take the job's free slots, and share those that are taken if there are too few. They stay
// connected until both sides have freed every communicator that they share, and until then their
// [Comm.Finalize] waits. If they cannot be started, the error is [ErrSpawn], and the job goes on.
// If the root's context ends the call, they are killed.
func (c *Comm) Spawn(n int, argv []string, root int) (*Comm, error) {
	return c.SpawnOn("", n, argv, root)
}

// SpawnOn is [Comm.Spawn] on the hosts of a list such as "a:2,b", which need not be the job's.
// An empty list means the job's free slots.
func (c *Comm) SpawnOn(hosts string, n int, argv []string, root int) (*Comm, error) {
	d, err := c.core().Spawn(root, func() ([]core.Program, error) {
		return []core.Program{{Args: slices.Clone(argv), Count: n, Hosts: hosts}}, nil
	})
	return wrap(d), c.core().Fail("Spawn", err)
}

// Parent, called on the world, returns the inter-communicator to the ranks that have spawned this one.
// It is nil if none have, and once it has been freed.
func (c *Comm) Parent() *Comm {
	if !c.core().IsWorld() {
		return nil
	}
	return wrap(c.core().Job.Parent())
}

// Respawn is [Comm.Shrink] that starts each dead rank's program again. In the communicator that it returns,
// a replacement has the dead rank's number. Call it on one that has the world's members, as the world and
// the results of Respawn do.
// In a replacement, [Init] and [Main] give that same communicator, and [Comm.Respawned] is true.
//
// It needs gompirun --keep-going. Ranks that die during the call are replaced too, but one that dies as it ends
// may still be a member. Of two living ranks that have lost their connection, one is killed and replaced.
//
// If a rank cannot be replaced, all get [ErrSpawn], and can still call Shrink. That happens when
// --max-respawns is reached, a lost host has no spare, or a rank has already called Finalize.
func (c *Comm) Respawn() (*Comm, error) {
	d, err := c.core().Respawn()
	return wrap(d), c.core().Fail("Respawn", err)
}

// Respawned reports whether this process is a replacement that [Comm.Respawn] has started.
func (c *Comm) Respawned() bool { return !c.core().Null() && c.core().Job.Info.Replaces }
