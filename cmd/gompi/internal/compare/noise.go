package compare

import (
	"math"
	"slices"
)

// Changes and noise are natural logarithms of ratios, so that twice and half as fast are equally far.

// deviations is how many standard deviations a change must exceed. It is high, since a run has hundreds of figures.
const deviations = 4

// median returns 0 for no values.
func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// relativeError returns the standard error of the mean of some samples, as a share of that mean.
func relativeError(samples []float64) float64 {
	n, mean, squares := float64(len(samples)), 0.0, 0.0
	for _, sample := range samples {
		mean += sample / n
	}
	for _, sample := range samples {
		squares += (sample - mean) * (sample - mean)
	}
	if n < 2 || mean <= 0 {
		return 0
	}
	return math.Sqrt(squares/(n-1)/n) / mean
}

// steps returns how much each change of a series differs from the one before.
func steps(changes []float64) (list []float64) {
	for i := 1; i < len(changes); i++ {
		list = append(list, math.Abs(changes[i]-changes[i-1]))
	}
	return list
}

// fewestSteps is the least from which scatter says anything.
const fewestSteps = 8

// scatter estimates the standard deviation of the changes of a series from their steps. A real change
// moves a range of sizes together, and makes only two large steps, which the median ignores. Noise makes
// every step. So this sees noise that outlasts the timing of one figure, and needs no samples in the files.
func scatter(steps []float64) float64 {
	const normalMedianStep = 0.954 // the median distance between two draws of a standard normal variable
	if len(steps) < fewestSteps {
		return 0
	}
	return median(steps) / normalMedianStep
}
