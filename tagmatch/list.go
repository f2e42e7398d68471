package tagmatch

// order is a doubly linked list of envelopes in order of arrival. Entries live
// in one slice and refer to each other by position; position 0 means none.
type order struct {
	entries    []entry
	head, tail int32
	free       int32
	length     int
	lastSeq    uint64
}

type entry struct {
	envelope Envelope
	seq      uint64 // rises with each arrival; 0 in a free entry
	links
}

type links struct{ prev, next int32 }

// list adds a value to each entry of an order.
type list[T any] struct {
	order
	values []T
}

func (l *list[T]) push(e Envelope, value T) Ticket {
	at := l.free
	if at != 0 {
		l.free = l.entries[at].next
	} else {
		at = l.grow()
	}
	l.lastSeq++
	n := &l.entries[at]
	n.envelope.Context, n.envelope.Source, n.envelope.Tag = e.Context, e.Source, e.Tag
	n.seq, n.prev, n.next = l.lastSeq, l.tail, 0
	l.values[at] = value
	if l.tail != 0 {
		l.entries[l.tail].next = at
	} else {
		l.head = at
	}
	l.tail = at
	l.length++
	return Ticket{at, l.lastSeq}
}

func (l *list[T]) grow() int32 {
	var zero T
	for first := true; first || len(l.entries) < 2; first = false {
		l.entries = append(l.entries, entry{})
		l.values = append(l.values, zero)
	}
	return int32(len(l.entries) - 1)
}

func (l *list[T]) pop(at int32) (value T) {
	e := &l.entries[at]
	if e.prev != 0 {
		l.entries[e.prev].next = e.next
	} else {
		l.head = e.next
	}
	if e.next != 0 {
		l.entries[e.next].prev = e.prev
	} else {
		l.tail = e.prev
	}
	e.seq, e.next, l.free = 0, l.free, at
	l.length--
	value, l.values[at] = l.values[at], value
	return value
}

func (o *order) holds(t Ticket) bool {
	return t.at != 0 && int(t.at) < len(o.entries) && o.entries[t.at].seq == t.seq
}

func (l *list[T]) all(yield func(Ticket, T) bool) {
	for at := l.head; at != 0; at = l.entries[at].next {
		if !yield(Ticket{at, l.entries[at].seq}, l.values[at]) {
			return
		}
	}
}
