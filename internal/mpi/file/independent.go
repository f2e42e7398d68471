package file

import (
	"math"

	"github.com/gompi/gompi/internal/base/datatype"
)

const (
	// maxStaged is how much of an independent transfer is staged at once.
	maxStaged = 4 << 20
	// maxGap is the widest gap between two runs that costs less to access than another system call.
	maxGap = 32 << 10
)

// independent moves a transfer's data with no help from other ranks, and returns how much.
func (t *transfer) independent() (moved int, err error) {
	if t.region.size == 0 {
		return 0, nil
	}
	s, h := sieve{storage: t.file.storage, write: t.Write, gap: maxGap}, &t.hints
	// A sieved write puts back the gaps as it has read them, so it is safe only if all writes take locks.
	switch {
	case t.Write && t.sievesWrites():
		s.limit = h.writeSieve
	case !t.Write && h.sieveReads == enabled:
		s.limit, s.gap = h.readSieve, math.MaxInt
	case !t.Write && h.sieveReads == automatic:
		s.limit = h.readSieve
	}
	err = s.storage.guard(t.region.lo, t.region.hi, t.Write, t.atomic || t.Write && t.sievesWrites(), func() (err error) {
		if t.Buffer.Memory != datatype.Host {
			moved, err = t.moveDevice(&s)
			return err
		}
		for moved < t.region.size && !s.ended {
			n, err := t.movePart(&s, moved)
			if err != nil {
				return err
			}
			moved += n
		}
		return nil
	})
	return moved, err
}

func (t *transfer) sievesWrites() bool {
	return t.hints.sieveWrites == enabled && t.file.storage.readable
}

// movePart moves as much from an offset on as can be staged, and returns how much that was.
func (t *transfer) movePart(s *sieve, offset int) (int, error) {
	size := t.region.size - offset
	if t.memory.staged {
		size = min(size, maxStaged)
	}
	s.packed, s.moved = t.memory.space(offset, size, false), 0
	if t.Write {
		s.err = t.memory.load(s.packed, offset)
	}
	t.region.each(offset, size, s.add)
	s.flush()
	if s.err != nil || t.Write {
		return s.moved, s.err
	}
	return s.moved, t.memory.commit(s.packed[:s.moved], offset)
}

// A sieve accesses runs that lie close together by one system call, gaps and all. That is the data
// sieving of Thakur, Gropp and Lusk, "Data Sieving and Collective I/O in ROMIO" (1999).
type sieve struct {
	storage *storage
	write   bool
	// limit bounds the span of runs that go together, and gap the space between two.
	limit, gap int
	buffer     []byte

	packed []byte
	moved  int  // of packed
	ended  bool // a read has met the end of the file
	err    error

	// The runs that wait, with displacements from lo, and their bytes.
	runs         []datatype.Strided
	lo, hi, size int
}

// add takes the next runs of the stream.
func (s *sieve) add(next datatype.Strided) {
	for next.Count > 0 && s.err == nil && !s.ended {
		if next.Disp < s.hi || next.Disp-s.hi > s.gap || next.Disp+next.Length-s.lo > s.limit {
			s.flush()
		}
		if len(s.runs) == 0 {
			s.lo = next.Disp
		}
		taken := datatype.Strided{Disp: next.Disp - s.lo, Count: 1, Length: next.Length, Stride: next.Stride}
		if next.Count > 1 && next.Stride-next.Length <= s.gap {
			taken.Count = min(max((s.limit-taken.Disp-taken.Length)/next.Stride+1, 1), next.Count)
		}
		s.runs, s.hi, s.size = append(s.runs, taken), s.lo+taken.End(), s.size+taken.Size()
		next.Disp, next.Count = next.Disp+taken.Count*next.Stride, next.Count-taken.Count
	}
}

// flush accesses the runs that wait.
func (s *sieve) flush() {
	runs, packed := s.runs, s.packed[s.moved:][:s.size]
	s.runs, s.size = s.runs[:0], 0
	if len(runs) == 0 || s.err != nil || s.ended {
		return
	}
	n := len(packed)
	switch whole := s.hi-s.lo == len(packed); {
	case whole && s.write:
		s.err = s.storage.write(packed, s.lo)
	case whole:
		n, s.err = s.storage.read(packed, s.lo)
	case s.write:
		s.err = s.update(runs, packed)
	default:
		n, s.err = s.extract(runs, packed)
	}
	s.moved, s.ended = s.moved+n, n < len(packed)
}

// update writes runs by reading their span, and writing it back.
func (s *sieve) update(runs []datatype.Strided, packed []byte) error {
	s.buffer = resized(s.buffer, s.hi-s.lo)
	if err := s.storage.readOrZeros(s.buffer, s.lo); err != nil {
		return err
	}
	scatter(s.buffer, runs, packed)
	return s.storage.write(s.buffer, s.lo)
}

// extract reads runs by reading their span, and returns how many of their bytes the file has.
func (s *sieve) extract(runs []datatype.Strided, packed []byte) (n int, err error) {
	s.buffer = resized(s.buffer, s.hi-s.lo)
	got, err := s.storage.read(s.buffer, s.lo)
	if got == len(s.buffer) {
		collect(packed, s.buffer, runs)
		return len(packed), err
	}
	for _, r := range runs {
		for i := 0; i < r.Count && r.Disp+i*r.Stride < got; i++ {
			start := r.Disp + i*r.Stride
			n += copy(packed[n:], s.buffer[start:min(start+r.Length, got)])
		}
	}
	return n, err
}
