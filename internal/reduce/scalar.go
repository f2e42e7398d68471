package reduce

import "github.com/gompi/gompi/internal/datatype"

// The portable kernels for scalars. Each has its own loop, because the
// compiler does not inline an operation that is passed as an argument.

type (
	integer interface {
		int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
	}
	float  interface{ float32 | float64 }
	number interface{ integer | float }
)

func sum[T integer](dst, a, b []byte) {
	d, x, y := views[T](dst, a, b)
	for i := range d {
		d[i] = x[i] + y[i]
	}
}

func prod[T integer](dst, a, b []byte) {
	d, x, y := views[T](dst, a, b)
	for i := range d {
		d[i] = x[i] * y[i]
	}
}

func least[T integer](dst, a, b []byte) {
	d, x, y := views[T](dst, a, b)
	for i := range d {
		d[i] = min(x[i], y[i])
	}
}

func greatest[T integer](dst, a, b []byte) {
	d, x, y := views[T](dst, a, b)
	for i := range d {
		d[i] = max(x[i], y[i])
	}
}

func land[T integer](dst, a, b []byte) {
	d, x, y := views[T](dst, a, b)
	for i := range d {
		d[i] = truth(x[i]) & truth(y[i])
	}
}

func lor[T integer](dst, a, b []byte) {
	d, x, y := views[T](dst, a, b)
	for i := range d {
		d[i] = truth(x[i] | y[i])
	}
}

func lxor[T integer](dst, a, b []byte) {
	d, x, y := views[T](dst, a, b)
	for i := range d {
		d[i] = truth(x[i]) ^ truth(y[i])
	}
}

func band[T integer](dst, a, b []byte) {
	d, x, y := views[T](dst, a, b)
	for i := range d {
		d[i] = x[i] & y[i]
	}
}

func bor[T integer](dst, a, b []byte) {
	d, x, y := views[T](dst, a, b)
	for i := range d {
		d[i] = x[i] | y[i]
	}
}

func bxor[T integer](dst, a, b []byte) {
	d, x, y := views[T](dst, a, b)
	for i := range d {
		d[i] = x[i] ^ y[i]
	}
}

func sumFloat[T float](dst, a, b []byte) {
	d, x, y := views[T](dst, a, b)
	for i := range d {
		d[i] = canonical(x[i] + y[i])
	}
}

func prodFloat[T float](dst, a, b []byte) {
	d, x, y := views[T](dst, a, b)
	for i := range d {
		d[i] = canonical(x[i] * y[i])
	}
}

func minFloat[T float](dst, a, b []byte) {
	d, x, y := views[T](dst, a, b)
	for i := range d {
		d[i] = canonical(min(x[i], y[i]))
	}
}

func maxFloat[T float](dst, a, b []byte) {
	d, x, y := views[T](dst, a, b)
	for i := range d {
		d[i] = canonical(max(x[i], y[i]))
	}
}

func truth[T integer](v T) (t T) {
	if v != 0 {
		t = 1
	}
	return t
}

type parts[T float] struct{ re, im T }

func sumComplex[T float](dst, a, b []byte) {
	d, x, y := views[parts[T]](dst, a, b)
	for i := range d {
		d[i] = parts[T]{canonical(x[i].re + y[i].re), canonical(x[i].im + y[i].im)}
	}
}

func prodComplex[T float](dst, a, b []byte) {
	d, x, y := views[parts[T]](dst, a, b)
	for i := range d {
		p, q := x[i], y[i]
		// The conversions forbid fused multiply-adds, which would not commute.
		d[i] = parts[T]{canonical(T(p.re*q.re) - T(p.im*q.im)), canonical(T(p.re*q.im) + T(p.im*q.re))}
	}
}

type half interface {
	datatype.Float16 | datatype.BFloat16
}

// addHalf adds the kernels of a type that is computed in float32.
func addHalf[H half](t *table, kind datatype.Kind, widen func(H) float32, round func(float32) H) {
	kernel := func(op func(x, y float32) float32) func(dst, a, b []byte) {
		return func(dst, a, b []byte) {
			d, x, y := views[H](dst, a, b)
			for i := range d {
				d[i] = round(op(widen(x[i]), widen(y[i])))
			}
		}
	}
	t.add(Scalar(kind), funcs{
		Sum:  kernel(func(x, y float32) float32 { return x + y }),
		Prod: kernel(func(x, y float32) float32 { return x * y }),
		Min:  kernel(func(x, y float32) float32 { return min(x, y) }),
		Max:  kernel(func(x, y float32) float32 { return max(x, y) }),
	})
	t.add(Loc(kind), funcs{MinLoc: halfLocKernel(MinLoc, widen, round), MaxLoc: halfLocKernel(MaxLoc, widen, round)})
}
