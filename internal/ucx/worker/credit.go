package worker

import "math/bits"

// Flow control limits payload, never envelopes. A rank has a budget for messages that no
// receive has matched, and lends it to its senders as credit. An eager message takes
// credit, which comes back once the message has been matched.
//
// A quarter of the budget is shared out evenly at the start. The rest is granted on
// request, so what one sender can have buffered does not shrink as the job grows:
//
//   - A sender that lacks credit asks for it, and its sends wait for the answer.
//   - Up to half of the budget is granted generously, by doubling a sender's window. Past
//     that, grants are small, and freed credit goes back to the budget instead of to its
//     sender. So senders that have fallen silent cannot tie the budget up.
//   - A window grows past an even share only while it is less than what is left, so one
//     sender cannot starve the others.
//   - A sender that is refused sends by rendezvous. A blocking send then waits, and a later
//     message can still be received first.

// Held data lives in buffers whose sizes are powers of two.
const (
	smallestClassBits = 5
	largestClassBits  = 18
	sizeClasses       = largestClassBits - smallestClassBits + 1

	// MaxEager is the largest message that is ever sent before it is matched.
	MaxEager = 1 << largestClassBits
	// messageOverhead is the memory of a held message apart from its data.
	messageOverhead = 192
)

func classOf(size int) int { return bits.Len(uint(max(size, 1)-1) >> smallestClassBits) }

// charge is the credit that an eager message takes: the memory that its receiver would
// need to hold it.
func charge(size int) int {
	if size <= 1<<smallestClassBits {
		return messageOverhead + 1<<smallestClassBits
	}
	return messageOverhead + 1<<(bits.Len(uint(size-1))&63)
}

// affordable returns the largest size whose charge is within the credit, or -1.
func affordable(credit int) int {
	if credit < charge(0) {
		return -1
	}
	return 1 << (bits.Len(uint(credit-messageOverhead)) - 1)
}

// budget is the receiver's account of all its senders.
type budget struct {
	limit   int
	initial int // each sender's window at the start
	lent    int // the sum of all windows
}

func newBudget(limit, peers int) budget {
	initial := limit / 4 / peers
	return budget{limit: limit, initial: initial, lent: initial * peers}
}

func (b *budget) initialCredit() creditState {
	return creditState{credit: b.initial, window: b.initial}
}

// creditState is one endpoint's account, in both directions.
type creditState struct {
	// credit is how much more the peer will hold for this rank.
	credit int
	// window is how much this rank has lent to the peer, and owed the part of it that has
	// been freed and not yet returned.
	window, owed int
	// requested is set while a kindCreditRequest awaits its answer, and refused after one
	// that gave too little. Unbuffered counts the pending rendezvous that this has caused.
	requested, refused bool
	unbuffered         int
}

// spend accounts for an eager message that has been sent. It reports whether the credit may no
// longer cover the inline limit.
func (ep *endpoint) spend(size int) (low bool) {
	ep.traffic.messages++
	ep.traffic.bytes += uint64(size)
	ep.credit -= charge(size)
	return ep.credit < 2*ep.inlineLimit+messageOverhead
}

// requestCredit asks for what a message of this size lacks, unless a request is under way.
func (e *Engine) requestCredit(ep *endpoint, size int) {
	if !ep.requested {
		ep.requested = true
		e.sendControl(ep, creditHeader{kind: kindCreditRequest, bytes: charge(size) - ep.credit}.encode(), nil)
	}
}

func (e *Engine) arriveCredit(ep *endpoint, h creditHeader) {
	if h.answers && h.bytes > 0 && ep.sendHead == nil {
		// The send has been cancelled, and no message would ever free this credit.
		e.sendControl(ep, creditHeader{kind: kindCreditUnused, bytes: h.bytes}.encode(), nil)
	} else {
		ep.credit += h.bytes
	}
	ep.refused = h.answers && h.bytes == 0 && ep.sendHead != nil
	ep.requested = ep.requested && !h.answers
	ep.updateLimit()
}

// reconsiderRefusal lets the next send ask again, once nothing remains of those that a
// refusal has met. Asking for each of them would cost a round trip apiece.
func (ep *endpoint) reconsiderRefusal() { ep.refused = ep.refused && ep.unbuffered > 0 }

// refund frees the credit of an eager message. It reports whether that is due to be returned,
// which is done a quarter of a window at a time.
func (ep *endpoint) refund(size int) (due bool) {
	ep.owed += charge(size)
	return ep.owed >= ep.window>>2
}

func (e *Engine) returnCredit(ep *endpoint) {
	if ep.window == 0 && ep.failure != nil { // RemovePeer has taken it back
		return
	}
	b := &e.budget
	kept := max(min(ep.owed, ep.window-b.initial, b.lent-b.limit/2), 0)
	ep.window, b.lent = ep.window-kept, b.lent-kept
	if ep.owed > kept {
		e.sendControl(ep, creditHeader{kind: kindCredit, bytes: ep.owed - kept}.encode(), nil)
	}
	ep.owed = 0
}

// grantCredit answers a request with at least what is needed, or with what is owed alone.
func (e *Engine) grantCredit(ep *endpoint, needed int) {
	b, grant := &e.budget, 0
	needed -= ep.owed
	if needed > 0 {
		left := b.limit - b.lent
		most := min(left, max(left, b.limit/(e.job.Peers()+len(e.externals.byID)))-ep.window)
		if most >= needed {
			grant = min(max(needed, ep.window/8, min(ep.window, b.limit/2-b.lent)), most)
		}
	}
	ep.window, b.lent = ep.window+grant, b.lent+grant
	e.sendControl(ep, creditHeader{kind: kindCredit, bytes: ep.owed + grant, answers: true}.encode(), nil)
	ep.owed = 0
}
