package core_test

import (
	"errors"
	"sync"
	"testing"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/core"
	"github.com/gompi/gompi/internal/datatype"
	"github.com/gompi/gompi/internal/errs"
	"github.com/gompi/gompi/internal/schedule"
	"github.com/gompi/gompi/internal/setting"
)

// A rank that dies as it starts may leave its node without shared memory before
// the news of its death has come. Here it is without from the start, and dies late.
func TestNodeWithoutSharedMemoryNamesItsDead(t *testing.T) {
	const ranks, victim = 4, 1
	hub := bootstrap.NewHub(ranks, 2)
	jobs := make([]*core.Job, ranks)
	var running sync.WaitGroup
	for rank, boot := range hub.Clients() {
		running.Go(func() {
			settings, err := setting.Read(func(string) string { return "" })
			if rank == victim {
				settings.Lanes = []string{"tcp"}
			}
			if err == nil {
				jobs[rank], err = core.Open(boot, settings)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	if running.Wait(); t.Failed() {
		return
	}
	var r core.Request
	jobs[0].World.StartCollective("Ialltoall", &schedule.Call{Kind: schedule.Alltoall, InPlace: true, Recv: datatype.Of(make([]byte, ranks))}, &r)
	hub.Fail(victim, "was killed")
	if _, err := r.Wait(); !errors.Is(err, errs.ProcFailed) {
		t.Errorf("got %v", err)
	}
	for _, j := range jobs {
		_ = j.Worker.Close() // the job is over
	}
}
