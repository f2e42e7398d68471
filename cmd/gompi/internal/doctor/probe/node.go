package probe

import (
	"slices"
	"time"

	"github.com/gompi/gompi/cmd/gompi/internal/doctor/diagnosis"
)

// Node times one core of this host. Its zero value is ready for use.
type Node struct{ memory []byte }

const (
	// memorySize is more than one core's share of any cache.
	memorySize, copySize = 64 << 20, 1 << 20
	multiplySteps        = 20_000
	flopsInStep          = 8
)

// Speed returns what a resource sustains over span. So a core that is throttled, or
// busy with another process, is as slow here as it would be for a job.
func (n *Node) Speed(r diagnosis.Resource, span time.Duration) float64 {
	x := 1.0
	work, amount := func(int) { x = multiply(x) }, multiplySteps*flopsInStep
	if r == diagnosis.Memory {
		if n.memory == nil {
			n.memory = slices.Repeat([]byte{1}, memorySize)
		}
		work, amount = n.copy, copySize
	}
	start, steps := time.Now(), 0
	for ; steps == 0 || time.Since(start) < span; steps++ {
		work(steps)
	}
	return float64(steps) * float64(amount) / time.Since(start).Seconds()
}

// copy copies the next piece of one half of the memory to the other.
func (n *Node) copy(step int) {
	offset := step * copySize % (memorySize / 2)
	copy(n.memory[memorySize/2+offset:], n.memory[offset:][:copySize])
}

// multiply runs four independent chains of a multiplication and an addition.
//
//go:noinline
func multiply(x float64) float64 {
	a, b, c, d := x, x+1, x+2, x+3
	for range multiplySteps {
		a, b, c, d = a*0.5+1, b*0.5+2, c*0.5+3, d*0.5+4
	}
	return a + b + c + d
}
