package core

// Name returns what this rank calls the communicator. Only the predefined ones
// have a name before SetName.
func (c *Comm) Name() string {
	switch name := c.userName.Load(); {
	case name != nil:
		return *name
	case c.state == c.Job.World.state:
		return "MPI_COMM_WORLD"
	case c.state == c.Job.Self.state:
		return "MPI_COMM_SELF"
	}
	return ""
}

// SetName names the communicator on this rank. A duplicate does not inherit the name.
func (c *Comm) SetName(name string) {
	c.userName.Store(&name)
	c.w.Do(c.publishName)
}
