package core

import (
	"fmt"
	"os"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/collectives/exactsum"
	"github.com/gompi/gompi/internal/collectives/reduce"
	"github.com/gompi/gompi/internal/collectives/schedule"
)

// This file hands exact sums to package exactsum: those with ExactSum, and in a reproducible job
// also those of floating-point numbers with Sum.

// sumsExactly reports whether a collective with kernel k, which may be nil, is an exact sum.
func (j *Job) sumsExactly(k *reduce.Kernel) bool {
	return k != nil && j.collectives.exactOps>>(k.Op%32)&1 != 0 && k.Elem.Format() != nil
}

// exactOps returns the set of the operations that are exact on floating-point numbers.
func (j *Job) exactOps() uint32 {
	if j.Settings.Reproducible {
		return 1<<reduce.ExactSum | 1<<reduce.Sum
	}
	return 1 << reduce.ExactSum
}

// prepareExact is prepare for an exact sum within a group. It needs the worker's lock.
func (o *collective) prepareExact(c *Comm, call *schedule.Call) error {
	exact := *call
	exact.Kernel = reduce.Exact(call.Kernel.Elem)
	if err := o.Prepare(&exact, c.rank, c.Size()); err != nil {
		return err
	}
	s := o.emptyBuilder()
	s.localExactSum(&exact, &o.Operation)
	o.RunAs(s.body.Steps)
	return nil
}

// localExactSum adds an exact sum within the local group. See Reduction.Init for prepared.
func (s *schedBuilder) localExactSum(call *schedule.Call, prepared *schedule.Operation) {
	n := len(s.exactSums)
	if n == cap(s.exactSums) {
		s.exactSums = append(s.exactSums, nil)
	}
	s.exactSums = s.exactSums[:n+1] // those past the length are used again
	if s.exactSums[n] == nil {
		s.exactSums[n] = new(exactsum.Reduction)
	}
	*s.step(schedule.StepCalls) = s.exactSums[n].Init(s.Job.collectives.exactSums, call, prepared, s.rank, s.Group.Size())
}

// ReadDevice fills dst with the packed bytes of a device buffer from an offset on.
func (c *Comm) ReadDevice(dst []byte, src datatype.Buffer, offset int) (err error) {
	c.w.Do(func() { err = c.w.ReadDevice(dst, src, offset) })
	return err
}

// WarnIfRounded is for the accumulates of a reproducible job. It says, once, if one adds
// floating-point numbers. A kernel with no Elem is for a type that only C has, such as long double.
func (j *Job) WarnIfRounded(k *reduce.Kernel) {
	if k.Op != reduce.Sum || k.Elem != 0 && k.Elem.Format() == nil {
		return
	}
	j.collectives.roundingWarning.Do(func() {
		fmt.Fprintf(os.Stderr, "gompi: rank %d: warning: --reproducible does not cover one-sided accumulates, whose floating-point sums are rounded in the order in which they arrive\n", j.ShownRank())
	})
}
