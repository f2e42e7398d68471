package core

import (
	"fmt"
	"math"
	"os"
	"strings"

	"github.com/gompi/gompi/internal/mpi/diag"
)

// showLanes implements gompirun --show-lanes. It prints the lane and protocol
// for each peer and size now, and again at Finalize where measurements of real
// transfers have changed them. There it also prints what each link has carried, and sends
// that to gompirun, which compares the ranks.
func (j *Job) showLanes() {
	j.showDevices()
	atStart := j.laneTables(nil)
	j.printLanes(atStart, "")
	j.AtFinalize(func() error {
		activity := j.sampler.activity()
		atEnd := j.laneTables(activity.Links)
		for peer := range atEnd {
			if atEnd[peer] == atStart[peer] {
				atEnd[peer] = ""
			}
		}
		j.printLanes(atEnd, ", at the end")
		_, _ = os.Stderr.WriteString(activity.WriteLinks(j.Info.Rank))
		activity.Links, activity.Inflows = diag.Busiest(j.shownLinks(activity.Links)), byShown(j, activity.Inflows)
		report(j, diag.ReportActivity, activity)
		return nil
	})
}

// laneTables returns the text of each peer's table. The links say which costs a lane has measured.
func (j *Job) laneTables(links []diag.Link) []string {
	measured := map[int]string{}
	for _, l := range links {
		if l.Measured {
			measured[l.Peer] = l.Lane
		}
	}
	tables := make([]string, j.Info.Peers())
	for peer := range tables {
		if peer == j.Info.Rank && len(tables) > 1 {
			continue
		}
		choices, why, err := j.Worker.Explain(peer)
		if err != nil {
			tables[peer] = err.Error() + "\n"
			continue
		}
		var b strings.Builder
		b.WriteString(why + "\n")
		from := 0
		for _, c := range choices {
			sizes := "up to " + powerOfTwo(c.UpTo)
			if c.UpTo == math.MaxInt {
				sizes = "above " + powerOfTwo(from)
			}
			name, basis := c.Lane, "estimated"
			if name == "rdma" {
				name += " (emulated)"
			}
			if c.Measured || measured[peer] == c.Lane {
				basis = "measured"
			}
			fmt.Fprintf(&b, "  %-14s %-16s %-33s %.2f us + size at %.3g GB/s, %s\n",
				sizes, name, c.Protocol, c.Cost.Latency/1000, 1/c.Cost.PerByte, basis)
			from = c.UpTo
		}
		tables[peer] = b.String() + j.deviceRow(peer)
	}
	return tables
}

// printLanes prints each distinct table once, with the peers that have it.
func (j *Job) printLanes(tables []string, when string) {
	peers := map[string][]int{}
	for peer, table := range tables {
		peers[table] = append(peers[table], peer)
	}
	var b strings.Builder
	for peer, table := range tables {
		if table != "" && peers[table][0] == peer {
			fmt.Fprintf(&b, "rank %d -> %s%s: %s", j.Info.Rank, diag.RankList(peers[table]), when, table)
		}
	}
	_, _ = os.Stderr.WriteString(b.String())
}

func powerOfTwo(size int) string {
	if size >= 1<<20 {
		return fmt.Sprintf("%d MiB", size>>20)
	}
	return fmt.Sprintf("%d KiB", size>>10)
}
