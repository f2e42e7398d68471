package schedule

import "sync/atomic"

// Sprint is Start for a caller that will wait for o anyway. It reports whether o
// has ended, in which case its Done has been called.
//
// A mirror takes less time than the executor needs to get going. So Sprint
// follows its ops by itself, polling each flag up to spins times, and leaves to
// the executor only what remains after that.
func (s *Stream) Sprint(o *Operation, spins int) bool {
	c := s.mirror
	if c == nil || c.key != o.key || c.stage != mirrorStage || c.Custom || !c.plain || !o.sides[input].whole.plain ||
		s.head != nil || s.segment == nil || s.opening != 0 || s.broken != nil {
		s.Start(o)
		return false
	}
	spaces := [...][]byte{input: o.sides[input].whole.bytes, output: o.sides[output].whole.bytes, shared: s.bank}
	ops := c.ops
run:
	for ; len(ops) > 0; ops = ops[1:] {
		switch op := &ops[0]; op.kind {
		case opCopy:
			copy(s.bank[op.dst.off:], spaces[input])
		case opPost:
			s.raise(op, c.signature)
		case opAwait:
			flag, value := word(s.bank, op.dst.off), s.segment.base+uint64(op.n)
			for left := spins; atomic.LoadUint64(flag) < value; left-- {
				if left == 0 {
					break run
				}
			}
			if !s.signed(op, c.signature) {
				break run
			}
		case opReduce:
			o.kernel.Func(spaces[output], spaces[op.a.space][op.a.off:], spaces[op.b.space][op.b.off:])
		}
	}
	// The fence in here is cheap by now, as the post has reached the others.
	s.engine.Memory.NotifyAll(s.team.others())
	if len(ops) == 0 {
		s.turn(c.stamps, false)
		o.Done(nil)
		return true
	}
	s.Start(o)
	x := s.executor()
	x.begin(o)
	x.launch()
	x.tracks[0].program = ops
	return false
}
