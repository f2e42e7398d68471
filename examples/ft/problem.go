package main

import (
	"math"
	"math/big"
)

// A class is a problem size and its published checksums.
type class struct {
	nx, ny, nz int
	checksums  []complex128
}

func classes() map[string]class {
	return map[string]class{
		"S": {64, 64, 64, []complex128{
			5.546087004964e+02 + 4.845363331978e+02i,
			5.546385409189e+02 + 4.865304269511e+02i,
			5.546148406171e+02 + 4.883910722336e+02i,
			5.545423607415e+02 + 4.901273169046e+02i,
			5.544255039624e+02 + 4.917475857993e+02i,
			5.542683411902e+02 + 4.932597244941e+02i,
		}},
		"W": {128, 128, 32, []complex128{
			5.673612178944e+02 + 5.293246849175e+02i,
			5.631436885271e+02 + 5.282149986629e+02i,
			5.594024089970e+02 + 5.270996558037e+02i,
			5.560698047020e+02 + 5.260027904925e+02i,
			5.530898991250e+02 + 5.249400845633e+02i,
			5.504159734538e+02 + 5.239212247086e+02i,
		}},
		"A": {256, 256, 128, []complex128{
			5.046735008193e+02 + 5.114047905510e+02i,
			5.059412319734e+02 + 5.098809666433e+02i,
			5.069376896287e+02 + 5.098144042213e+02i,
			5.077892868474e+02 + 5.101336130759e+02i,
			5.085233095391e+02 + 5.104914655194e+02i,
			5.091487099959e+02 + 5.107917842803e+02i,
		}},
	}
}

// randomize fills plane z with its stretch of the benchmark's random sequence,
// x(k+1) = 5^13 x(k) mod 2^46.
func randomize(plane matrix, z int) {
	const seed, multiplier, modulus = 314159265, 1220703125, 1 << 46
	before := big.NewInt(int64(2 * z * len(plane) * len(plane[0])))
	x := seed * new(big.Int).Exp(big.NewInt(multiplier), before, big.NewInt(modulus)).Uint64()
	draw := func() float64 {
		x = x * multiplier % modulus // overflow is harmless: the modulus divides 2^64
		return float64(int64(x)) / modulus
	}
	for _, row := range plane {
		for i := range row {
			row[i] = complex(draw(), draw())
		}
	}
}

// A decay is how far each frequency has faded at some time. It is a product of
// one factor for each axis, which includes that axis's part of the normalisation.
type decay struct{ x, y, z []float64 }

func (g grid) decay(time int) decay {
	axis := func(n int) []float64 {
		factors := make([]float64, n)
		for i := range factors {
			k := float64(min(i, n-i))
			factors[i] = math.Exp(-4e-6*math.Pi*math.Pi*float64(time)*k*k) / float64(n)
		}
		return factors
	}
	return decay{axis(g.nx), axis(g.ny), axis(g.nz)}
}

// apply writes the faded form of sheet y of the spectrum to dst.
func (d decay) apply(dst, spectrum matrix, y int) {
	for z, row := range spectrum {
		out, yz := dst[z], d.y[y]*d.z[z]
		for x, v := range row {
			factor := d.x[x] * yz
			out[x] = complex(real(v)*factor, imag(v)*factor)
		}
	}
}

// checksum adds those of the benchmark's 1,024 sample points that lie in plane z.
func (g grid) checksum(plane matrix, z int) (sum complex128) {
	for q := 1; q <= 1024; q++ {
		if 5*q%g.nz == z {
			sum += plane[3*q%g.ny][q%g.nx]
		}
	}
	return sum
}
