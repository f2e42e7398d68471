package algorithm_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gompi/gompi/collectives/internal/algorithm"
	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/collectives/reduce"
	"github.com/gompi/gompi/internal/collectives/schedule"
)

// A form is how a rank's buffers lie in memory.
type form uint8

const (
	contiguous form = iota
	strided
	onDevice
	stridedOnDevice
)

// A trial is one collective on all ranks, with its result worked out serially.
type trial struct {
	kind      schedule.Kind
	algorithm algorithm.Algorithm
	kernel    *reduce.Kernel
	root      int
	// count is the elements of a block, or the most in an irregular kind.
	count   int
	inPlace bool
	forms   []form // by rank; nil means contiguous

	calls []schedule.Call
	// results are where the ranks' results are to be found, and want what they are.
	results  []datatype.Buffer
	want     [][]byte
	outcomes []error
	ended    int
}

func (tr *trial) String() string {
	return fmt.Sprintf("%v by %v of %d x %d bytes, commutes %v, root %d, in place %v, forms %v",
		tr.kind, tr.algorithm, tr.count, tr.kernel.Size, tr.kernel.Commutes, tr.root, tr.inPlace, tr.forms)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func builtinSum() *reduce.Kernel { return must(reduce.Builtin(reduce.Sum, reduce.Uint32)) }

// matrixProduct multiplies unit triangular matrices, which do not commute.
func matrixProduct() *reduce.Kernel {
	le := binary.LittleEndian
	return &reduce.Kernel{Size: 12, Func: func(dst, a, b []byte) {
		for i := 0; i < len(dst); i += 12 {
			x, y, z := le.Uint32(a[i:]), le.Uint32(a[i+4:]), le.Uint32(a[i+8:])
			u, v, w := le.Uint32(b[i:]), le.Uint32(b[i+4:]), le.Uint32(b[i+8:])
			le.PutUint32(dst[i:], x+u)
			le.PutUint32(dst[i+4:], y+v)
			le.PutUint32(dst[i+8:], z+w+x*v)
		}
	}}
}

func randomBytes(random *rand.Rand, n int) []byte {
	b := make([]byte, n+8)
	for i := 0; i < n; i += 8 {
		binary.LittleEndian.PutUint64(b[i:], random.Uint64())
	}
	return b[:n]
}

// newBuffer returns a buffer of rank's form that holds data.
func (tr *trial) newBuffer(rank int, data []byte) datatype.Buffer {
	b := datatype.Of(slices.Clone(data))
	switch size := tr.kernel.Size; {
	case tr.forms == nil || tr.forms[rank] == contiguous:
	case tr.forms[rank] == onDevice:
		b.Memory = datatype.Device
	default:
		element := must(datatype.Contiguous(size, datatype.Scalar(datatype.KindUint8)))
		b = datatype.Of(make([]byte, 2*len(data)+2*size))
		b.Count, b.Type = len(data)/size, must(datatype.Resized(element, 0, 2*size))
		b.Unpack(data, 0)
		if tr.forms[rank] == stridedOnDevice {
			b.Memory = datatype.Device
		}
	}
	return b
}

func onHost(b datatype.Buffer) datatype.Buffer {
	b.Memory = datatype.Host
	return b
}

// build makes every rank's call, and the serial result.
func (tr *trial) build(random *rand.Rand, ranks int) {
	size, kind := tr.kernel.Size, tr.kind
	// counts(from, to) is the elements that pass between two ranks.
	salt := random.Uint64()
	counts := func(from, to int) int {
		switch kind {
		case schedule.Gatherv, schedule.Allgatherv:
			to = 0
		case schedule.Scatterv, schedule.ReduceScatter:
			from = 0
		case schedule.Alltoallv:
			if tr.inPlace {
				from, to = min(from, to), max(from, to)
			}
		default:
			return tr.count
		}
		h := (salt + uint64(from)<<20 + uint64(to)) * 0x9e3779b97f4a7c15
		return max(int(h>>33)%(tr.count*5/4+2)-tr.count/4, 0)
	}
	table := func(at func(r int) int) (list, ends []int) {
		list, ends = make([]int, ranks), make([]int, ranks+1)
		for r := range ranks {
			list[r] = at(r)
			ends[r+1] = ends[r] + list[r]*size
		}
		return list, ends
	}
	splits := kind >= schedule.Scatter && kind <= schedule.Scatterv || kind >= schedule.Alltoall && kind <= schedule.ReduceScatter
	joins := kind >= schedule.Gather && kind <= schedule.Gatherv || kind >= schedule.Allgather && kind <= schedule.Alltoallv
	pairs := kind == schedule.Alltoallv
	outCounts, outEnds := table(func(r int) int { return counts(0, r) })
	inCounts, inEnds := table(func(r int) int { return counts(r, 0) })

	inputs, cuts := make([][]byte, ranks), make([][]int, ranks)
	for rank := range ranks {
		cuts[rank] = outEnds
		if pairs {
			_, cuts[rank] = table(func(r int) int { return counts(rank, r) })
		}
		if !splits {
			inputs[rank] = randomBytes(random, counts(rank, 0)*size)
		} else if !kind.Rooted() || rank == tr.root {
			inputs[rank] = randomBytes(random, cuts[rank][ranks])
		}
	}
	tr.want = serial(kind, inputs, cuts, tr.root, tr.kernel)
	tr.calls, tr.results, tr.outcomes = make([]schedule.Call, ranks), make([]datatype.Buffer, ranks), make([]error, ranks)
	for rank := range ranks {
		if pairs {
			outCounts, _ = table(func(r int) int { return counts(rank, r) })
			inCounts, _ = table(func(r int) int { return counts(r, rank) })
		}
		c := schedule.Call{Kind: kind, Root: tr.root, Kernel: tr.kernel, InPlace: tr.inPlace && (!kind.Rooted() || rank == tr.root)}
		c.Send, c.Recv = tr.newBuffer(rank, inputs[rank]), tr.newBuffer(rank, make([]byte, len(tr.want[rank])))
		unit := size
		if c.Send.Type != nil {
			unit = 1
		}
		c.SendParts, c.RecvParts = schedule.Parts{Counts: outCounts, Unit: unit}, schedule.Parts{Counts: inCounts, Unit: unit}
		tr.results[rank] = c.Recv
		switch {
		case kind == schedule.Bcast:
			c.Recv, tr.results[rank] = c.Send, c.Send
		case !c.InPlace:
		case splits && kind.Rooted():
			tr.results[rank], c.Recv = c.Send.Slice(outEnds[rank]/size*unit, c.Recv.Count), datatype.Buffer{}
		case joins && !splits:
			onHost(c.Recv).Unpack(inputs[rank], inEnds[rank])
			c.Send = datatype.Buffer{}
		default:
			tr.results[rank], c.Recv, c.Send = c.Send.Slice(0, c.Recv.Count), c.Send, datatype.Buffer{}
		}
		tr.calls[rank] = c
	}
}

// serial returns each rank's result, as the standard defines it.
func serial(kind schedule.Kind, inputs [][]byte, cuts [][]int, root int, k *reduce.Kernel) [][]byte {
	want := make([][]byte, len(inputs))
	var all []byte
	for rank, in := range inputs {
		switch {
		case kind == schedule.Exscan && rank == 0:
			all = slices.Clone(in)
		case kind == schedule.Exscan:
			want[rank] = slices.Clone(all)
			k.Func(all, all, in)
		case kind.Reduces() && rank > 0:
			k.Func(all, all, in)
		case kind != schedule.Alltoall && kind != schedule.Alltoallv:
			all = append(all, in...)
		}
		if kind == schedule.Scan {
			want[rank] = slices.Clone(all)
		}
	}
	for rank := range want {
		switch kind {
		case schedule.Bcast:
			want[rank] = inputs[root]
		case schedule.Reduce, schedule.Gather, schedule.Gatherv:
			want[root] = all
		case schedule.Allreduce, schedule.Allgather, schedule.Allgatherv:
			want[rank] = all
		case schedule.Scatter, schedule.Scatterv, schedule.ReduceScatter, schedule.ReduceScatterBlock:
			want[rank] = all[cuts[root][rank]:cuts[root][rank+1]]
		case schedule.Alltoall, schedule.Alltoallv:
			for from, in := range inputs {
				want[rank] = append(want[rank], in[cuts[from][rank]:cuts[from][rank+1]]...)
			}
		}
	}
	return want
}

// start queues the trial on every rank's queue.
func (tr *trial) start(t testing.TB, queues []*schedule.Queue) {
	for rank, queue := range queues {
		tr.startAt(t, rank, queue)
	}
}

func (tr *trial) startAt(t testing.TB, rank int, queue *schedule.Queue) {
	o := &schedule.Operation{Owner: onDone(func(err error) { tr.outcomes[rank], tr.ended = err, tr.ended+1 })}
	if err := o.Prepare(&tr.calls[rank], rank, len(tr.calls)); err != nil {
		t.Fatalf("%v: rank %d: %v", tr, rank, err)
	}
	if ended, err := queue.Start(o); ended {
		o.Owner.Done(err)
	}
}

func (tr *trial) check() error {
	for rank, err := range tr.outcomes {
		if err != nil {
			return fmt.Errorf("%v: rank %d: %w", tr, rank, err)
		}
	}
	if tr.ended < len(tr.calls) {
		return fmt.Errorf("%v: deadlock with %d of %d ranks done", tr, tr.ended, len(tr.calls))
	}
	var got []byte
	for rank, want := range tr.want {
		got = slices.Grow(got[:0], len(want))[:len(want)]
		onHost(tr.results[rank]).Pack(got, 0)
		if !bytes.Equal(got, want) {
			return fmt.Errorf("%v: rank %d has a wrong result", tr, rank)
		}
	}
	return nil
}
