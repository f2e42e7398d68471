// Package optional is where lanes that a program must import make themselves known to package ucx.
package optional

import (
	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// Verbs makes the verbs lane. Importing package ucx/verbs sets it.
var Verbs = func(*bootstrap.Job, *setting.Settings) (lane.Lane, error) {
	return nil, Absent("the program does not import package ucx/verbs")
}

// Absent says that a program or host does not have a lane. That is worth a warning only to a user
// who has asked for the lane by name.
type Absent string

func (a Absent) Error() string { return string(a) }

// Prober is a lane that can try its network before Start.
type Prober interface {
	// Probe returns why a peer does not answer. It is nil too if the lane would have no route to it.
	Probe(address []byte) error
	// AnswerWhile answers the probes of others, as Probe does meanwhile.
	AnswerWhile(waiting func() bool)
}
