package mpi_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpitest"
)

var sentinels = []error{
	mpi.ErrOther, mpi.ErrArg, mpi.ErrBuffer, mpi.ErrCount, mpi.ErrType, mpi.ErrTag, mpi.ErrComm, mpi.ErrRank,
	mpi.ErrRoot, mpi.ErrRequest, mpi.ErrGroup, mpi.ErrOp, mpi.ErrTopology, mpi.ErrDims, mpi.ErrTruncate, mpi.ErrRange,
	mpi.ErrSync, mpi.ErrNoMemory, mpi.ErrUnsupported, mpi.ErrProcFailed, mpi.ErrRevoked, mpi.ErrFinalized, mpi.ErrIO, mpi.ErrSpawn,
}

func TestEveryErrorClassHasASentinel(t *testing.T) {
	for class := range errs.NumClasses {
		if !slices.Contains(sentinels, error(class)) {
			t.Errorf("package mpi exports no sentinel for the class %q", class)
		}
	}
}

func TestCallsReturnTheirErrorClass(t *testing.T) {
	mpitest.Run(t, 1, func(c *mpi.Comm) error {
		x := make([]int, 3)
		failsWith(errorOf(c.Split(-1, 0)), mpi.ErrArg)
		failsWith(mpi.Allreduce(c, x[:2], x[1:], mpi.Sum), mpi.ErrBuffer)
		failsWith(c.Free(), mpi.ErrComm)
		failsWith(mpi.Bcast(c, x, 1), mpi.ErrRoot)
		failsWith(mpi.Bcast(c, x, 1), mpi.ErrRank)
		failsWith(new(mpi.Persistent).Free(), mpi.ErrRequest)
		failsWith(mpi.Allreduce(c, x, x, nil), mpi.ErrOp)
		failsWith(errorOf(c.Coords(0)), mpi.ErrTopology)
		failsWith(errorOf(mpi.Dims(6, []int{4, 0})), mpi.ErrDims)
		succeed(c.Finalize())
		failsWith(c.Finalize(), mpi.ErrFinalized)
		return nil
	})
}

// sameClasses panics unless got matches exactly the sentinels that want does.
func sameClasses(got, want error) {
	for _, sentinel := range sentinels {
		same(fmt.Sprintf("%q matches %q", got, sentinel), errors.Is(got, sentinel), errors.Is(want, sentinel))
	}
}

func TestErrorsFromOtherRanksCompareByClass(t *testing.T) {
	mpitest.Run(t, 3, func(c *mpi.Comm) error {
		// Rank 1 fails. Rank 0 gets its error directly, and rank 2 through rank 0.
		throughMap := func(cause error) error {
			return errorOf(mpi.Map(c, upTo(3), func(int) (int, error) {
				return 0, onlyIf(c.Rank() == 1, fmt.Errorf("wrapped: %w", cause))
			}, 0))
		}
		for _, sentinel := range sentinels {
			lookalike := errors.New(sentinel.Error())

			err := throughMap(sentinel)
			sameClasses(err, sentinel)
			same("a class matches a program's error of its text", errors.Is(err, lookalike), false)

			err = throughMap(lookalike)
			sameClasses(err, lookalike)
			failsWith(err, lookalike)

			for _, sent := range []error{sentinel, lookalike} {
				got := must(mpi.BcastValue(c, onlyIf(c.Rank() == 1, sent), 1))
				sameClasses(got, sent)
				same("the text", got.Error(), sent.Error())
			}
		}
		return nil
	})
}
