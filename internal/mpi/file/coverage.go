package file

import (
	"math/bits"
	"slices"

	"github.com/gompi/gompi/internal/base/datatype"
)

// coverage says which bytes of a block the ranks have given. It has a bit for each unit from a start
// on. The unit is the largest power of two that divides every run, so long runs take few bits.
type coverage struct {
	start, shift int // a unit has 1<<shift bytes
	words        []uint64
}

const wordBits = 64

// set makes c the union of runs that lie within [lo, hi).
func (c *coverage) set(runs []datatype.Strided, lo, hi int) {
	multiple := hi - lo
	for _, s := range runs {
		multiple |= (s.Disp - lo) | s.Length | min(s.Count-1, 1)*s.Stride
	}
	c.start, c.shift = lo, bits.TrailingZeros(uint(multiple))
	words := ((hi-lo)>>c.shift + wordBits - 1) / wordBits
	c.words = slices.Grow(c.words[:0], words)[:words]
	clear(c.words)
	for _, s := range runs {
		for i := range s.Count {
			c.add(uint(s.Disp-lo+i*s.Stride)>>c.shift, uint(s.Length)>>c.shift)
		}
	}
}

// add sets count bits from the bit lo on.
func (c *coverage) add(lo, count uint) {
	const ones = ^uint64(0)
	hi := lo + count - 1
	first, last, head, tail := lo/wordBits, hi/wordBits, ones<<(lo%wordBits), ones>>(wordBits-1-hi%wordBits)
	for w := first; w < last; w, head = w+1, ones {
		c.words[w] |= head
	}
	c.words[last] |= head & tail
}

// find returns the first unit from one on that is covered, or is not. If there is none, it returns the number of bits.
func (c *coverage) find(from int, covered bool) int {
	var flip uint64
	if !covered {
		flip = ^flip
	}
	for w, skip := from/wordBits, from%wordBits; w < len(c.words); w, skip = w+1, 0 {
		if word := (c.words[w] ^ flip) >> skip; word != 0 {
			return w*wordBits + skip + bits.TrailingZeros64(word)
		}
	}
	return len(c.words) * wordBits
}

// hasGap reports whether a byte below hi is not covered.
func (c *coverage) hasGap(hi int) bool { return c.start+c.find(0, false)<<c.shift < hi }

// runs yields the start and the end of each longest covered range of bytes.
func (c *coverage) runs(yield func(start, end int) bool) {
	for first := c.find(0, true); first < len(c.words)*wordBits; {
		last := c.find(first, false)
		if !yield(c.start+first<<c.shift, c.start+last<<c.shift) {
			return
		}
		first = c.find(last, true)
	}
}
