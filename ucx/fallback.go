package ucx

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
)

// lostLanesKey is the bootstrap key under which a rank publishes why it lacks lanes
// that it should have. Only ranks that lack one have it.
const lostLanesKey = "lanes-lost"

// excludedError says that a setting leaves a lane out, which needs no warning.
type excludedError string

func (e excludedError) Error() string { return string(e) }

// fallback describes what a rank does without a lane that failed to open. It is
// empty if the user chose that, or the system never has the lane.
func fallback(job *bootstrap.Job, name string, err error) string {
	_, excluded := errors.AsType[excludedError](err)
	switch {
	case excluded || errors.Is(err, errors.ErrUnsupported):
	case name == "shm" && hasNeighbors(job):
		return fmt.Sprintf("cannot use shared memory (shm), and falls back on sockets: %v", err)
	case limits.Met(err) || name == "verbs":
		return fmt.Sprintf("does without the %s lane: %v", name, err)
	}
	return ""
}

func hasNeighbors(job *bootstrap.Job) bool {
	node := job.Node[job.Rank]
	return slices.Contains(job.Node[:job.Rank], node) || slices.Contains(job.Node[job.Rank+1:], node)
}

// announceFallbacks warns of the lanes that this rank has lost, one on each line
// of lost. Of a node's ranks with the same reasons, the first speaks for all.
func announceFallbacks(boot bootstrap.Client, lost string) {
	job := boot.Job()
	alike := 0
	for rank, node := range job.Node {
		if node != job.Node[job.Rank] || rank == job.Rank {
			continue
		}
		theirs, _ := boot.Get(rank, lostLanesKey) // a rank that has all its lanes put nothing
		if string(theirs) == lost && rank < job.Rank {
			return
		} else if string(theirs) == lost {
			alike++
		}
	}
	who := ""
	if alike > 0 {
		who = fmt.Sprintf(", like %d more there,", alike)
	}
	for line := range strings.Lines(lost) {
		warn(job, who+" "+strings.TrimSuffix(line, "\n"))
	}
}

// announceSplitNode warns if this rank has shared memory, but not the same as the
// first of its node that has any. Kind is shm's index in kinds.
func announceSplitNode(job *bootstrap.Job, book addressBook, kind int, own []byte) {
	for rank, node := range job.Node[:job.Rank] {
		if node != job.Node[job.Rank] {
			continue
		}
		theirs := book.address(rank, kind)
		if theirs == nil {
			continue
		}
		if !bytes.Equal(theirs, own) {
			warn(job, fmt.Sprintf(" could not get the shared memory (shm) of rank %d, and falls back on sockets to it", rank))
		}
		return
	}
}

func warn(job *bootstrap.Job, predicate string) {
	fmt.Fprintf(os.Stderr, "gompi: warning: rank %d on %s%s\n", job.Rank, job.Hosts[job.Node[job.Rank]], predicate)
}
