// Package verbs adds the lane "verbs", for InfiniBand and RoCE, to a program that imports it:
//
//	import _ "github.com/gompi/gompi/ucx/verbs"
//
// It loads libibverbs at run time, and needs no cgo. On a host without RDMA devices it does
// nothing. It is a package of its own because loading a library ties a program to the system's
// C library. It has been tested on Soft-RoCE, and on no real card.
//
// The package owns the choice of ports, the connections and the table of regions. Protocols belong
// to the worker, which it may not import.
package verbs

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/ucx/internal/optional"
	"github.com/gompi/gompi/ucx/verbs/internal/ibverbs"
)

func init() { optional.Verbs = open }

var loadLibrary = sync.OnceValues(ibverbs.Load)

func open(job *bootstrap.Job, s *setting.Settings) (lane.Lane, error) {
	// Loading the library and its drivers takes milliseconds, which most hosts are spared.
	if _, err := os.Stat("/dev/infiniband"); errors.Is(err, os.ErrNotExist) {
		return nil, optional.Absent("this host has no RDMA device")
	}
	library, err := loadLibrary()
	if err != nil {
		return nil, fmt.Errorf("this host has RDMA devices, but %w", err)
	}
	return newAdapter(library, job, s)
}
