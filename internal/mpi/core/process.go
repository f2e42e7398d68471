package core

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/bootstrap/join"
)

// process is this process's one rank in the job that started it. Each time that it
// joins, it gets a new Job.
var process struct {
	initCalled atomic.Bool
	job        atomic.Pointer[Job]
	timing     atomic.Pointer[timing]

	joining sync.Mutex // held while job is replaced
	// failure is why joining has failed. The other ranks may be past that, so it is not tried again.
	failure error
}

// Init is Join for the program's one call of Init.
func Init() (*Job, error) {
	if process.initCalled.Swap(true) {
		return nil, errors.New("this process has called Init already")
	}
	return Join()
}

// Join takes the program's hold on the process's job. Unless a session has done so, it joins
// the job that started this process, or makes a world of one.
func Join() (*Job, error) { return holdProcess(nil) }

// OpenSession takes a new hold on the caller's job, which it joins if need be.
func OpenSession() (*Session, error) {
	s := new(Session)
	s.opener.Capture()
	j, err := goroutineRanks.find()
	switch {
	case err != nil:
		return nil, err
	case j == nil:
		join.ExpectRejoin()
		_, err = holdProcess(s)
	case !j.hold(s):
		err = errs.New(errs.Finalized, "a rank of mpitest can join again only with mpitest.Processes")
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Current returns the caller's job, or nil while it is in none.
func Current() *Job {
	j, _ := goroutineRanks.find()
	if j == nil {
		j = process.job.Load()
	}
	if j == nil || j.hasLeft() {
		return nil
	}
	return j
}

// holdProcess adds a session, or for nil the program's hold, to the process's job.
func holdProcess(s *Session) (*Job, error) {
	process.joining.Lock()
	defer process.joining.Unlock()
	j := process.job.Load()
	if j != nil && j.hold(s) {
		j.watchMain()
		return j, nil
	}
	if j != nil {
		<-j.holds.left
	}
	if process.failure == nil {
		j, process.failure = joinJob(s)
	}
	if process.failure != nil {
		return nil, process.failure
	}
	j.watchMain()
	process.job.Store(j)
	return j, nil
}

// joinJob returns a new Job whose one hold is s, or for nil the program's.
func joinJob(s *Session) (*Job, error) {
	settings, err := setting.Read(os.Getenv)
	if err != nil {
		return nil, err
	}
	boot, err := join.Join()
	if err != nil {
		return nil, limits.Explain(err)
	}
	if s != nil {
		s.reportTo(boot) // before the fence, so that the launcher has it before this process can exit
	}
	j, err := Open(boot, settings)
	if err != nil {
		return nil, err
	}
	if err := j.startMonitor(); err != nil {
		return nil, errors.Join(err, j.Worker.Close())
	}
	if err := j.meetParent(); err != nil {
		return nil, errors.Join(err, j.Worker.Close())
	}
	if s != nil {
		j.holds.program, j.holds.reported = beforeInit, s
		j.hold(s)
	}
	return j, nil
}
