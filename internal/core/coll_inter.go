package core

import (
	"github.com/gompi/gompi/internal/errs"
	"github.com/gompi/gompi/internal/schedule"
)

// interSteps turns a collective on an inter-communicator into a script. It runs
// under the worker's lock.
func (c *Comm) interSteps(call schedule.Call) ([]schedule.Step, error) {
	return nil, errs.New(errs.Unsupported, "%v on an inter-communicator", call.Kind)
}
