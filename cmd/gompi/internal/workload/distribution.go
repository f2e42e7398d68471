package workload

import (
	"math"
	"time"

	"github.com/gompi/gompi/mpi"
)

// Distribution describes the seconds that single operations took, over all ranks.
// Median and P99 are right to within half a percent.
type Distribution struct{ Min, Median, P99, Max float64 }

// maxSingleCalls bounds the calls whose times are kept.
const maxSingleCalls = 100_000

// TimeEach makes the call up to so many times, after a barrier, and times each.
// Reading the clock slows short calls down, which is why Time does not.
func (c *Case) TimeEach(calls int) (Distribution, error) {
	world := c.runner.world
	ends := make([]time.Duration, min(calls, maxSingleCalls))
	if err := world.Barrier(); err != nil {
		return Distribution{}, err
	}
	start := time.Now()
	for i := range ends {
		if err := c.Run(); err != nil {
			return Distribution{}, err
		}
		ends[i] = time.Since(start)
	}
	h := newHistogram()
	if c.Operations > 0 {
		var before time.Duration
		for _, end := range ends {
			h.add(max(end-before, 1).Seconds() / float64(c.Operations))
			before = end
		}
	}
	if err := mpi.Allreduce(world, h.counts, h.counts, mpi.Sum); err != nil {
		return Distribution{}, err
	}
	extremes := []float64{-h.least, h.most}
	err := mpi.Allreduce(world, extremes, extremes, mpi.Max)
	h.least, h.most = -extremes[0], extremes[1]
	return Distribution{Min: h.least, Median: h.quantile(0.5), P99: h.quantile(0.99), Max: h.most}, err
}

// histogram counts times in buckets that grow geometrically, so that its size
// depends on neither the calls nor the ranks.
type histogram struct {
	counts      []int
	least, most float64
}

const (
	firstBucket  = 1e-9 // seconds
	bucketGrowth = 1.01
	buckets      = 2800 // up to 20 minutes
)

func newHistogram() *histogram { return &histogram{counts: make([]int, buckets), least: math.Inf(1)} }

func (h *histogram) add(seconds float64) {
	bucket := int(math.Log(seconds/firstBucket) / math.Log(bucketGrowth))
	h.counts[min(max(bucket, 0), buckets-1)]++
	h.least, h.most = min(h.least, seconds), max(h.most, seconds)
}

// quantile returns the least time that a fraction of the times do not exceed.
func (h *histogram) quantile(fraction float64) float64 {
	total, seen := 0, 0
	for _, n := range h.counts {
		total += n
	}
	for bucket, n := range h.counts {
		seen += n
		if float64(seen) >= fraction*float64(total) {
			return min(max(firstBucket*math.Pow(bucketGrowth, float64(bucket)+0.5), h.least), h.most)
		}
	}
	return h.most
}
