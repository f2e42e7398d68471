package core

import (
	"fmt"
	"os"
	"strings"

	"github.com/gompi/gompi/internal/launcher/bootstrap/agentclient"
	"github.com/gompi/gompi/internal/launcher/monitor"
	"github.com/gompi/gompi/internal/mpi/diag"
)

// startMonitor has the ranks monitor their job themselves, unless gompirun does. It is collective.
func (j *Job) startMonitor() (err error) {
	if !agentclient.Is(j.Boot) {
		j.monitor, err = monitor.StartTree(j.Boot, &j.Settings, j.diagnose)
	}
	return err
}

// warnOfRequestsLeft gives one line of warning if the program has left requests behind. It
// runs after the fence of Finalize, when all has ended that ever will, such as a send whose request
// was freed. The checks, which see every request, report more.
func (j *Job) warnOfRequestsLeft() {
	var pending []diag.Op
	w := j.Worker
	w.Do(func() {
		for step := 0; step < drainSteps && w.Progress(); step++ {
		}
		pending = j.unawaited()
	})
	count := max(len(pending), j.ActiveRequests)
	if count == 0 || j.checker != nil {
		return
	}
	left := diag.RequestsLeft{Count: count}
	if pending != nil {
		left.Example = strings.TrimSpace(pending[0].Call + " " + pending[0].String())
	}
	if j.monitor != nil {
		var alone diag.RanksWithRequests
		alone.Add(j.Info.Rank, &left)
		fmt.Fprintln(os.Stderr, "gompi:", alone.Warning())
	} else {
		report(j, diag.ReportRequests, &left)
	}
}
