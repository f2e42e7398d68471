package gpu

import (
	"maps"
	"slices"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/collectives/schedule"
	"github.com/gompi/gompi/mpi"
)

// AlltoallSparse is [mpi.AlltoallSparse] into memory of the caller's, so that the data can stay on
// the devices. The parts that come are packed into recv in the order of their senders, and the
// result has the slice of each. It is blocking, like the calls of package mpi.
//
// If recv is too short on any rank, all return mpi.ErrTruncate and no data has moved.
func AlltoallSparse[T any](c *mpi.Comm, parts map[int][]T, recv []T) (map[int][]T, error) {
	const name = "gpu.AlltoallSparse"
	if _, err := sizeOf[T](0); err != nil {
		return nil, fail("AlltoallSparse", err)
	}
	lengths := make(map[int][]int, len(parts))
	for peer, part := range parts {
		if len(part) > 0 || peer < 0 || peer >= c.Size() {
			lengths[peer] = []int{len(part)}
		}
	}
	coming, err := mpi.AlltoallSparse(c, lengths)
	if err != nil {
		return nil, err
	}
	total := 0
	for _, length := range coming {
		total += length[0]
	}
	lacking := []mpi.Loc[int]{{Value: total - len(recv), Index: c.Rank()}}
	if err := mpi.Allreduce(c, lacking, lacking, mpi.MaxLoc); err != nil {
		return nil, err
	}
	if worst := lacking[0]; worst.Value > 0 {
		return nil, coreOf(c).Fail(name, errs.New(errs.Truncate, "recv is %d elements too short on rank %d", worst.Value, worst.Index))
	}
	got := make(map[int][]T, len(coming))
	for _, source := range slices.Sorted(maps.Keys(coming)) {
		n := coming[source][0]
		got[source], recv = recv[:n:n], recv[n:]
	}
	call := schedule.Call{Kind: schedule.Alltoallv, SendParts: blocksOf(c, parts), RecvParts: blocksOf(c, got)}
	if err := coreOf(c).Collective(name, &call); err != nil {
		return nil, err
	}
	return got, nil
}

// blocksOf returns a block for each rank. The caller has checked T and the ranks.
func blocksOf[T any](c *mpi.Comm, parts map[int][]T) schedule.Parts {
	blocks := make([]datatype.Buffer, c.Size())
	for rank, part := range parts {
		blocks[rank], _ = bufferOf(part)
	}
	return schedule.Parts{Each: blocks}
}
