package tcp_test

import (
	"testing"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/internal/ucx/lane/lanetest"
	"github.com/gompi/gompi/ucx/internal/sockets"
	"github.com/gompi/gompi/ucx/internal/tcp"
)

func config(o sockets.Options) lanetest.Config {
	return lanetest.Config{Apart: true, Allocates: o.Encrypt, New: func(job *bootstrap.Job) (lane.Lane, error) { return tcp.New(job, o) }}
}

func TestConformance(t *testing.T) { lanetest.Run(t, config(sockets.Options{})) }

func TestPortableConformance(t *testing.T) { lanetest.Run(t, config(sockets.Options{Portable: true})) }

func TestEncryptedConformance(t *testing.T) { lanetest.Run(t, config(sockets.Options{Encrypt: true})) }
