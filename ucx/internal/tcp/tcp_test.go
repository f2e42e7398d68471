package tcp_test

import (
	"testing"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/lane"
	"github.com/gompi/gompi/internal/lane/lanetest"
	"github.com/gompi/gompi/ucx/internal/fabric"
	"github.com/gompi/gompi/ucx/internal/tcp"
)

func config(o fabric.Options) lanetest.Config {
	return lanetest.Config{Apart: true, New: func(job *bootstrap.Job) (lane.Lane, error) { return tcp.New(job, o) }}
}

func TestConformance(t *testing.T) { lanetest.Run(t, config(fabric.Options{})) }

func TestPortableConformance(t *testing.T) { lanetest.Run(t, config(fabric.Options{Portable: true})) }
