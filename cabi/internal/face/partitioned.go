package face

import (
	"math"

	"github.com/gompi/gompi/internal/mpi/core"
)

//mpi:bind Psend_init(false) Psend_init_c(false) Precv_init(true) Precv_init_c(true)
func (l *Library) partitionedInit(receive bool, base address, partitions, count int, element handle, peer, tag int, c *comm, f form) error {
	if partitions > 0 && count > math.MaxInt/partitions {
		return fail(mpiErrCount, "%d partitions of %d elements are too many", partitions, count)
	}
	d := decoder{l: l}
	b := d.buffer(int64(base), int64(max(partitions, 1)*count), int64(element))
	if d.err != nil {
		return d.err
	}
	p, err := c.core.InitPartitioned(&core.Transfer{Call: f.call, Buffer: b, Peer: peer, Tag: tag}, partitions, receive)
	if err != nil {
		return err
	}
	r := l.newPersistent(f, &c.object, func(r *request) error {
		p.Start(&r.main)
		return nil
	})
	r.partitioned, r.release = p, func() { _ = p.Free() } // which fails only while it runs
	return nil
}

var errNotPartitioned = fail(mpiErrRequest, "the request is not one of MPI_Psend_init or MPI_Precv_init")

func (r *request) ready(call string, partitions []int) error {
	err := errNotPartitioned
	if r.partitioned != nil {
		err = r.partitioned.Ready(call, partitions)
	}
	return r.own(err)
}

//mpi:bind Pready
func (l *Library) pready(partition int, r *request, f form) error {
	return r.ready(f.call, []int{partition})
}

//mpi:bind Pready_range
func (l *Library) preadyRange(low, high int, r *request, f form) error {
	if low > high || high-low >= core.MaxPartitions {
		return r.own(fail(mpiErrArg, "%d to %d is not a range of partitions", low, high))
	}
	partitions := make([]int, high-low+1)
	for i := range partitions {
		partitions[i] = low + i
	}
	return r.ready(f.call, partitions)
}

//mpi:bind Pready_list
func (l *Library) preadyList(n int, list ints, r *request, f form) error {
	partitions, err := list.appendTo(nil, n)
	if err != nil {
		return r.own(err)
	}
	return r.ready(f.call, partitions)
}

//mpi:bind Parrived
func (l *Library) parrived(h handle, partition int) (bool, error) {
	if h == mpiRequestNull {
		return true, nil
	}
	r, err := l.request(h)
	if err != nil {
		return false, err
	}
	if r.partitioned == nil {
		return false, r.own(errNotPartitioned)
	}
	arrived, err := r.partitioned.Arrived("MPI_Parrived", partition)
	return arrived, r.own(err)
}
