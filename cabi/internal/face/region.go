package face

import "sync"

// regions holds what ends each region that the program has begun, by name, the latest last.
type regions struct {
	mu   sync.Mutex
	open map[string][]func()
}

//mpi:bind Region_begin
func (l *Library) regionBegin(name string) error {
	if err := l.checkRunning(); err != nil {
		return err
	}
	r := &l.regions
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open == nil {
		r.open = map[string][]func(){}
	}
	r.open[name] = append(r.open[name], l.job.World.Region(name))
	return nil
}

//mpi:bind Region_end
func (l *Library) regionEnd(name string) error {
	if err := l.checkRunning(); err != nil {
		return err
	}
	end := l.regions.take(name)
	if end == nil {
		return fail(mpiErrArg, "no region called %q has begun", name)
	}
	end()
	return nil
}

// take removes the latest region of a name, or returns nil.
func (r *regions) take(name string) (end func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	open := r.open[name]
	switch n := len(open); n {
	case 0:
		return nil
	case 1:
		delete(r.open, name)
	default:
		r.open[name] = open[:n-1]
	}
	return open[len(open)-1]
}
