package core

// This file is for layers that build one call of the program out of many of the core's.

// Untimed returns a view of c whose calls the profile and the trace leave out, because the call
// that they are part of is timed as a whole.
func (c *Comm) Untimed() *Comm {
	view := *c
	view.untimed = true
	return &view
}

// TimeTransfer is Time for a call that moves data, and that either blocks or only starts its work.
func (c *Comm) TimeTransfer(name string, bytes int, blocks bool) (end func()) {
	switch {
	case !c.Timed():
		return func() {}
	case blocks:
		return c.time(name, bytes, waits)
	}
	return c.time(name, bytes, starts)
}

// Sibling is NewComm for c's group, with c's Go context. It is timed if c is.
func (c *Comm) Sibling(context uint64) *Comm {
	sibling := c.Job.NewComm(context, c.Group, nil)
	sibling.ctx, sibling.stop, sibling.untimed = c.ctx, c.stop, c.untimed
	return sibling
}

// UntimedSubContext is InSubContext with neither the calls nor the waits for them timed.
func (c *Comm) UntimedSubContext(sub uint64) *Comm {
	view := c.InSubContext(sub)
	view.untimed, view.wire.Timer = true, nil
	return view
}
