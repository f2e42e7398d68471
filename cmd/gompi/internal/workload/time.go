package workload

import (
	"math"
	"time"

	"github.com/gompi/gompi/mpi"
)

// Sample is the timing of a batch of calls, in seconds. It is the same on every rank.
type Sample struct {
	// Mean is a rank's time for one operation, averaged over those that take
	// part, and Slowest the most that one took.
	Mean, Slowest float64
	// Batch is the slowest rank's time for all the calls.
	Batch float64
	// Laps has the Mean of each of up to maxLaps consecutive shares of the calls.
	Laps []float64
}

const maxLaps = 8

// Time makes the call so many times, back to back, after a barrier.
func (c *Case) Time(calls int) (Sample, error) {
	world := c.runner.world
	if err := world.Barrier(); err != nil {
		return Sample{}, err
	}
	laps := make([]float64, min(calls, maxLaps))
	start, batch := time.Now(), 0.0
	for lap := range laps {
		lo, hi := mpi.Block(calls, len(laps), lap)
		for range hi - lo {
			if err := c.Run(); err != nil {
				return Sample{}, err
			}
		}
		elapsed := max(time.Since(start), 1).Seconds()
		laps[lap], batch = (elapsed-batch)/float64(hi-lo), elapsed
	}
	// The sums over the ranks that take part: their number, their mean, and each lap.
	sums, most := make([]float64, 2+len(laps)), []float64{0, 0}
	if operations := float64(c.Operations); operations > 0 {
		each := batch / float64(calls) / operations
		sums[0], sums[1], most = 1, each, []float64{each, batch}
		for lap, seconds := range laps {
			sums[2+lap] = seconds / operations
		}
	}
	if err := mpi.Allreduce(world, sums, sums, mpi.Sum); err != nil {
		return Sample{}, err
	}
	for lap := range laps {
		laps[lap] = sums[2+lap] / sums[0]
	}
	err := mpi.Allreduce(world, most, most, mpi.Max)
	return Sample{Mean: sums[1] / sums[0], Slowest: most[0], Batch: most[1], Laps: laps}, err
}

// Calibrate warms the case up, and returns how many calls take about span, and
// the timing of its last batch.
func (c *Case) Calibrate(span time.Duration) (calls int, last Sample, err error) {
	for calls = 1; ; calls *= 4 {
		if last, err = c.Time(calls); err != nil {
			return 0, last, err
		}
		// A first call can take a hundred times as long as the next.
		if last.Batch >= span.Seconds() || calls > 1 && last.Batch >= span.Seconds()/8 {
			return callsIn(span, last, calls), last, nil
		}
	}
}

func callsIn(span time.Duration, s Sample, calls int) int {
	return int(math.Ceil(float64(calls) * span.Seconds() / s.Batch))
}
