package mpi

import "github.com/gompi/gompi/collectives"

// Tuning returns the placement of c's ranks and a copy of its tuning. Their
// [collectives.Tuning.Choose] tells which algorithm a collective on c uses.
func (c *Comm) Tuning() (collectives.Topology, *collectives.Tuning) {
	if c.core().Null() {
		return collectives.Topology{}, collectives.DefaultTuning()
	}
	return c.core().Tuning()
}

// SetTuning changes how later collectives on c, and on no other communicator,
// choose their algorithms. Nil restores what GOMPI_TUNING and GOMPI_ALGORITHM
// say. All ranks must give the same tuning between the same two collectives,
// with none pending.
func (c *Comm) SetTuning(t *collectives.Tuning) error {
	return c.core().Fail("SetTuning", c.core().SetTuning(t))
}
