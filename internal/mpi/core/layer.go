package core

// This file is for layers that build one call of the program out of many of the core's.

// TimeTransfer is BeginCall for a call whose bytes are known at its start, and that either blocks
// or only starts its work. It returns what records the end.
func (c *Comm) TimeTransfer(name string, bytes int, blocks bool) (end func()) {
	if !c.Timed() {
		return func() {}
	}
	kind := Starts
	if blocks {
		kind = Waits
	}
	_, call := c.BeginCall(name, kind)
	call.Moved(bytes)
	return call.End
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
