package workload

// values gives each element of a buffer as a whole number.
type values func(i int) int

// unwritten is what a result holds before the call. No input or result is negative.
func unwritten(int) int { return -1 }

// hash returns 24 bits, so that a misplaced element is detected.
func hash(rank, i int) int {
	return int((uint32(i)*0x9e3779b1 + uint32(rank+1)*0x85ebca6b) >> 8)
}

// reduction describes inputs whose result is exact in any order, on any number
// of ranks. To that end only some ranks contribute to each element, and the others
// give a neutral value.
type reduction struct {
	combine func(a, b int) int
	neutral int
	// Each of at most so many contributors gives a number from 1 to top.
	contributors, top int
}

// reductionOf returns the inputs for a type that holds whole numbers up to largest, which is at least 127.
func reductionOf(op string, largest int) reduction {
	switch op {
	case "prod":
		return reduction{func(a, b int) int { return a * b }, 1, 4, 3}
	case "min":
		return reduction{func(a, b int) int { return min(a, b) }, 127, 16, 126}
	case "max":
		return reduction{func(a, b int) int { return max(a, b) }, 0, 16, 126}
	case "band":
		return reduction{func(a, b int) int { return a & b }, 127, 3, 126}
	case "bor":
		return reduction{func(a, b int) int { return a | b }, 0, 3, 126}
	case "bxor":
		return reduction{func(a, b int) int { return a ^ b }, 0, largest, 126}
	}
	top := min(largest/15, 127)
	return reduction{func(a, b int) int { return a + b }, 0, largest / top, top}
}

// classes is the number of different elements that a rank's input has.
const classes = 251

// over returns the result of ranks first to end-1 out of so many. That of one rank is its input.
func (m reduction) over(first, end, ranks int) values {
	stride := (ranks + m.contributors - 1) / m.contributors
	var results [classes]int
	for class := range results {
		results[class] = m.neutral
		for rank := first; rank < end; rank++ {
			if (rank+class)%stride == 0 {
				results[class] = m.combine(results[class], 1+hash(rank, class)%m.top)
			}
		}
	}
	return func(i int) int { return results[hash(0, i)%classes] }
}

// after returns the values from an offset on.
func (v values) after(offset int) values { return func(i int) int { return v(offset + i) } }
