// Package ucx is gompi's transport layer, which also serves programs that have no MPI job and no launcher.
//
// Such a program makes a [Worker], and listens or dials with a shared secret. Each connection is an [Endpoint],
// which sends and receives tagged messages, and reads and writes the memory that its peer has registered.
// Peers may come and go. All methods are safe for concurrent use.
//
// The lanes are self, shm (shared memory within a node), tcp, rdma, which
// emulates the verbs model in software, and verbs, which package ucx/verbs adds. For each peer the engine takes the lane
// with the lowest latency, and for each message size the protocol with the
// lowest cost.
//
// The package owns the list of lanes and the exchange of their addresses. It leaves
// the protocols of messages to the engine, and knows nothing of communicators or collectives.
package ucx

import (
	"errors"
	"fmt"
	"os"

	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/launcher/bootstrap/inprocess"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/ucx/internal/optional"
	"github.com/gompi/gompi/ucx/internal/rdma"
	"github.com/gompi/gompi/ucx/internal/self"
	"github.com/gompi/gompi/ucx/internal/shm"
	"github.com/gompi/gompi/ucx/internal/sockets"
	"github.com/gompi/gompi/ucx/internal/tcp"
)

// kind is a lane that gompi has.
type kind struct {
	name, about string
	make        func(*bootstrap.Job, *setting.Settings) (lane.Lane, error)
}

// kinds lists the lanes in the order of their published addresses, which is also
// the order of polling. Those without system calls come first, because a step of
// progress skips the rest once its caller has what it waits for. Verbs is the last, and
// can be left out after the others have opened.
func kinds() []kind {
	return []kind{
		{"self", "a rank to itself", func(job *bootstrap.Job, _ *setting.Settings) (lane.Lane, error) {
			return self.New(job.Rank), nil
		}},
		{"shm", "shared memory within a node", func(job *bootstrap.Job, s *setting.Settings) (lane.Lane, error) {
			if s.Portable {
				return nil, excludedError("GOMPI_PORTABLE is set")
			}
			return shm.New(job)
		}},
		{"rdma", "emulated RDMA: the verbs model in software", func(job *bootstrap.Job, s *setting.Settings) (lane.Lane, error) {
			return rdma.New(job, socketOptions(s))
		}},
		{"tcp", "TCP sockets", func(job *bootstrap.Job, s *setting.Settings) (lane.Lane, error) {
			return tcp.New(job, socketOptions(s))
		}},
		{"verbs", "InfiniBand and RoCE, through libibverbs", openVerbs},
	}
}

func openVerbs(job *bootstrap.Job, s *setting.Settings) (lane.Lane, error) {
	switch {
	case s.Portable:
		return nil, excludedError("GOMPI_PORTABLE is set")
	case len(job.Hosts) == 1 && s.Allows("shm"):
		return nil, excludedError("the job has one node") // which spares it the pinned memory
	}
	l, err := optional.Verbs(job, s)
	if absent, ok := errors.AsType[optional.Absent](err); ok && s.Lanes == nil {
		return nil, excludedError(absent)
	}
	return l, err
}

func socketOptions(s *setting.Settings) sockets.Options {
	return sockets.Options{Iface: s.Iface, PortRange: s.PortRange, Portable: s.Portable, FailureTimeout: s.FailureTimeout, Encrypt: s.Encrypt}
}

// keepsSecrets reports whether the lane stays within a host or obeys Settings.Encrypt. Any
// lane that is not named here is left out of an encrypted job.
func (k kind) keepsSecrets() bool {
	return k.name == "self" || k.name == "shm" || k.name == "rdma" || k.name == "tcp"
}

func (k kind) open(job *bootstrap.Job, s *setting.Settings) (lane.Lane, error) {
	if k.name != "self" && !s.Allows(k.name) {
		return nil, excludedError("GOMPI_LANES leaves it out")
	}
	if s.Encrypt && !k.keepsSecrets() {
		return nil, excludedError("GOMPI_ENCRYPT is set, and it cannot encrypt")
	}
	l, err := k.make(job, s)
	return l, limits.Explain(err)
}

// Lane describes one transport on this host.
type Lane struct {
	// Name is the lane's name in GOMPI_LANES.
	Name string
	// About says in a few words what the lane is.
	About string
	// Unusable is why a job here could not use the lane, or nil.
	Unusable error
	// Limited is why a usable lane is slower here than it can be, or nil.
	Limited error
}

// Probe tries each lane under the settings in the environment. It sends nothing.
func Probe() ([]Lane, error) {
	settings, err := setting.Read(os.Getenv)
	if err != nil {
		return nil, err
	}
	job := *inprocess.Clients(2, 2)[0].Job()
	job.InProcess = nil
	var lanes []Lane
	for _, k := range kinds() {
		l, err := k.open(&job, &settings)
		if err == nil {
			err = l.Close()
		}
		found := Lane{Name: k.name, About: k.about, Unusable: err}
		if err == nil && k.name == "rdma" {
			if err := rdma.Direct(socketOptions(&settings)); err != nil {
				found.Limited = fmt.Errorf("it uses sockets within a node too: %w", err)
			}
		}
		if limited, ok := l.(interface{ Limited() error }); ok && err == nil {
			found.Limited = limited.Limited()
		}
		lanes = append(lanes, found)
	}
	return lanes, nil
}
