package file

import (
	"math/bits"
	"slices"

	"github.com/gompi/gompi/internal/base/datatype"
)

// coverage has a bit for each byte of a block, which is set if a rank has given that byte.
type coverage []uint64

const wordBits = 64

func (c *coverage) reset(size int) {
	words := (size + wordBits - 1) / wordBits
	*c = slices.Grow((*c)[:0], words)[:words]
	clear(*c)
}

func (c coverage) add(runs []datatype.Strided) {
	const ones = ^uint64(0)
	for _, s := range runs {
		for i := range s.Count {
			lo := uint(s.Disp + i*s.Stride)
			hi := lo + uint(s.Length) - 1
			first, last, head, tail := lo/wordBits, hi/wordBits, ones<<(lo%wordBits), ones>>(wordBits-1-hi%wordBits)
			if first == last {
				c[first] |= head & tail
				continue
			}
			c[first], c[last] = c[first]|head, c[last]|tail
			for w := range c[first+1 : last] {
				c[first+1+uint(w)] = ones
			}
		}
	}
}

// find returns the first byte from one on that is covered, or is not. If there is none, it returns the number of bits.
func (c coverage) find(from int, covered bool) int {
	var flip uint64
	if !covered {
		flip = ^flip
	}
	for w, skip := from/wordBits, from%wordBits; w < len(c); w, skip = w+1, 0 {
		if word := (c[w] ^ flip) >> skip; word != 0 {
			return w*wordBits + skip + bits.TrailingZeros64(word)
		}
	}
	return len(c) * wordBits
}

// runs yields the start and the end of each longest covered range.
func (c coverage) runs(yield func(start, end int) bool) {
	for start := c.find(0, true); start < len(c)*wordBits; {
		end := c.find(start, false)
		if !yield(start, end) {
			return
		}
		start = c.find(end, true)
	}
}
