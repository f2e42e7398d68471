package core

import (
	"fmt"
	"math/bits"
	"math/rand/v2"

	"github.com/gompi/gompi/internal/ucx/worker"
)

// A communicator's number is its context id over worker.SubContexts. Within a job its top bit is 0.
// Below that come the rank plus 1 of the process that proposed it, and that process's count of
// proposals. The count has the bits that the job's size leaves: 48 for 1,024 ranks. The predefined
// communicators have 0 for the rank.
const numbersPerJob = 1 << 63 / worker.SubContexts

// Jobs know nothing of each other's numbers. So a process that has met another job proposes *shared* numbers,
// which have the top bit set, and count on from a random one. Two processes that make a million communicators
// each then have one chance in 10^11 of proposing the same.

func firstSharedNumber() uint64 { return numbersPerJob + rand.Uint64N(numbersPerJob-1<<48) }

// isShared reports whether a context id means the same in every job.
func isShared(context uint64) bool { return context/worker.SubContexts >= numbersPerJob }

// countBits returns the width of the count in the numbers that this job proposes.
func (j *Job) countBits() int { return bits.Len64(numbersPerJob-1) - bits.Len(uint(j.Info.Size+1)) }

// firstNumber is the number below those that this process proposes.
func (j *Job) firstNumber() uint64 { return uint64(j.Info.Rank+1) << j.countBits() }

// NewContext returns a context id that no process has used or will use. One member proposes
// it to the others, so no agreement on free ids is needed.
func (j *Job) NewContext() uint64 {
	count := j.contexts.Add(1)
	if count>>j.countBits() != 0 {
		go j.Abort(1, "rank %d has made %d communicators, which is the limit in a job of %d ranks", j.Info.Rank, count-1, j.Info.Size)
	}
	if j.dynamic.introduced.Load() {
		return (j.dynamic.firstShared + count) * worker.SubContexts
	}
	return (j.firstNumber() | count) * worker.SubContexts
}

// label is what reports call a communicator without a name: the rank that proposed it and that rank's count then,
// or the end of a shared number.
func (j *Job) label(number uint64) string {
	if isShared(number * worker.SubContexts) {
		return fmt.Sprintf("%06x", number%(1<<24))
	}
	return fmt.Sprintf("%d.%d", j.Info.ShownAs(int(number>>j.countBits()-1)), number%(1<<j.countBits()))
}
