//go:build !race

package fabric

// Race is true under the race detector.
const Race = false
