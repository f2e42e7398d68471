package core

import (
	"testing"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/mpi/diag"
	"github.com/gompi/gompi/internal/test/testenv"
)

// A quadratic cost would stall this test.
func TestManyCallsUnderWayHaveARowEach(t *testing.T) {
	job := &Job{Info: &bootstrap.Job{Trace: true}}
	p := newProfiler(job)
	job.profiler = p
	c, n := &Comm{state: &state{Job: job}}, testenv.Scale(300_000)
	calls := make([]*TimedCall, n)
	for row := range calls {
		_, calls[row] = c.BeginCall("Recv", Waits)
	}
	for row, call := range calls {
		p.recordFlow(diag.Flow{Tag: row})
		call.end()
		batch, _ := p.takeBatch(false)
		if len(batch.Spans) != 1 || batch.Spans[0].Row != row || len(batch.Flows) != 1 || batch.Flows[0].Row != row {
			t.Fatalf("the call in row %d gave %+v", row, batch)
		}
	}
	c.BeginCall("Send", Waits)
	batch, _ := p.takeBatch(true)
	if profile, _ := p.totals(); batch.Spans[0].Row != 0 || !batch.Spans[0].Unfinished || profile.Calls["Recv"].Count != uint64(n) {
		t.Errorf("the last call gave %+v, and the profile is %+v", batch, profile)
	}
}
