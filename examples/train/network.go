package main

import (
	"math"
	"math/rand/v2"
)

const learningRate, momentum = 0.05, 0.9

// A layer is fully connected. Each of its units has a row of in weights and a bias.
type layer struct {
	in, out                     int
	weights, gradient, velocity []float64
	// For each point and unit: the output, and the loss's derivative by the unit's sum.
	outputs, deltas []float64
}

// A network has tanh in its hidden layers, and one logit as its output.
type network []*layer

// newNetwork takes the number of points in a pass, and the width of each level.
func newNetwork(points int, widths ...int) network {
	random := rand.New(rand.NewPCG(1, 2))
	var net network
	for i, out := range widths[1:] {
		in := widths[i]
		n := out * (in + 1)
		l := &layer{
			in: in, out: out, weights: make([]float64, n), gradient: make([]float64, n), velocity: make([]float64, n),
			outputs: make([]float64, points*out), deltas: make([]float64, points*out),
		}
		for j := range l.weights {
			l.weights[j] = random.NormFloat64() / math.Sqrt(float64(in))
		}
		net = append(net, l)
	}
	return net
}

func (l *layer) row(of []float64, unit int) []float64 { return of[unit*(l.in+1):][:l.in+1] }

// forward returns the points' cross-entropy times scale, and sets the last layer's deltas.
func (net network) forward(points, labels []float64, scale float64) (loss float64) {
	inputs, last := points, net[len(net)-1]
	for _, l := range net {
		for i := range l.outputs {
			row := l.row(l.weights, i%l.out)
			sum := row[l.in]
			for j, x := range inputs[i/l.out*l.in:][:l.in] {
				sum += row[j] * x
			}
			if l != last {
				sum = math.Tanh(sum)
			}
			l.outputs[i] = sum
		}
		inputs = l.outputs
	}
	for i, logit := range last.outputs {
		loss += max(logit, 0) + math.Log1p(math.Exp(-math.Abs(logit))) - labels[i]*logit
		last.deltas[i] = (1/(1+math.Exp(-logit)) - labels[i]) * scale
	}
	return loss * scale
}

// backward turns one layer's deltas into its gradient, and the deltas of the layer below.
func (net network) backward(index int, points []float64) {
	l, inputs := net[index], points
	var below []float64
	if index > 0 {
		inputs, below = net[index-1].outputs, net[index-1].deltas
	}
	clear(l.gradient)
	clear(below)
	for i, delta := range l.deltas {
		first := i / l.out * l.in
		weights, gradient := l.row(l.weights, i%l.out), l.row(l.gradient, i%l.out)
		gradient[l.in] += delta
		for j, x := range inputs[first:][:l.in] {
			gradient[j] += delta * x
			if index > 0 {
				below[first+j] += delta * weights[j] * (1 - x*x)
			}
		}
	}
}

func (l *layer) descend() {
	for i, g := range l.gradient {
		l.velocity[i] = momentum*l.velocity[i] - learningRate*g
		l.weights[i] += l.velocity[i]
	}
}
