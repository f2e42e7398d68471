package report

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/gompi/gompi/internal/mpi/diag"
)

func statusSection(document []byte) (*section, error) {
	var job diag.Status
	if err := json.Unmarshal(document, &job); err != nil {
		return nil, err
	}
	s := &section{Title: "Running job"}
	hosts := make([]string, len(job.Ranks))
	t := newTable("", "Rank|Host|Outside the library|Posted|Unexpected|State")
	for rank, state := range job.States() {
		r, computing := &job.Ranks[rank], numeric("–", 0)
		if r.Computing != nil {
			computing = share(diag.Seconds(*r.Computing), 1)
		}
		hosts[rank] = r.Host
		t.add(count(rank), text(r.Host), computing, count(r.Posted), count(r.Unexpected), text(state))
	}
	s.fact("Command", strings.Join(job.Command, " "))
	s.fact("Size", sizeOf(hosts))
	s.fact("Job", fmt.Sprintf("%s, after %.0f s", job.Job, job.Seconds))
	for _, lag := range job.Lags {
		s.fact("Lag", lag.String())
	}
	for _, b := range job.Findings {
		s.Findings = append(s.Findings, b.Text)
	}
	s.add("Ranks", "", nil, t)
	s.addLinks(job.Links(), rankAxis(hosts))
	return s, nil
}
