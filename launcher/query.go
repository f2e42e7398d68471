package launcher

import (
	"context"
	"errors"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/launcher/monitor"
)

// Why a rank gave no answer.
var (
	errNotJoined = errors.New("it has not called Init")
	errFinalized = errors.New("it has finalized")
	errEnded     = errors.New("it has ended")
	errNoAnswer  = errors.New(monitor.NoAnswer)
)

// answer is one rank's answer to a query.
type answer struct {
	body []byte
	err  error
}

// queryTable holds the calls of query in progress, by sequence number.
type queryTable struct {
	lastSeq uint64
	pending map[uint64]*pendingQuery
}

// pendingQuery is a query that some ranks have not answered yet.
type pendingQuery struct {
	answers []answer
	waiting map[int]int // the index of each peer's answer
	result  chan<- []answer
}

// query sends a request to the bootstrap.Listener of every rank, and returns the
// answers by rank once all have arrived or ctx is done. It returns nil if the
// job has ended. It must not be called from the event loop.
func (r *run) query(ctx context.Context, topic string, body []byte) []answer {
	result := make(chan []answer, 1)
	var seq uint64
	r.post(func() { seq = r.startQuery(topic, body, result) })
	for done := ctx.Done(); ; {
		select {
		case answers := <-result:
			return answers
		case <-r.done:
			return nil
		case <-done:
			done = nil
			r.post(func() { r.queries.finish(seq) })
		}
	}
}

// startQuery sends the query to the ranks that can answer, and returns its
// sequence number.
func (r *run) startQuery(topic string, body []byte, result chan<- []answer) uint64 {
	q := &pendingQuery{answers: make([]answer, len(r.state.shown)), waiting: map[int]int{}, result: result}
	if len(r.state.shown) == len(r.plan.node) { // no rank follows the reducers
		q.answers = q.answers[:r.plan.size]
	}
	for rank, process := range r.state.shown[:len(q.answers)] {
		p := &peer{exited: true}
		if process >= 0 {
			p = &r.state.peers[process]
		}
		switch {
		case p.state == peerFinalized:
			q.answers[rank].err = errFinalized
		case p.exited || p.state == peerDisconnected || p.state == peerFailed:
			q.answers[rank].err = errEnded
		case p.state == peerLaunched:
			q.answers[rank].err = errNotJoined
		default:
			q.answers[rank].err, q.waiting[process] = errNoAnswer, rank
		}
	}
	t := &r.queries
	if t.pending == nil {
		t.pending = map[uint64]*pendingQuery{}
	}
	t.lastSeq++
	t.pending[t.lastSeq] = q
	if len(q.waiting) == 0 {
		t.finish(t.lastSeq)
	} else {
		r.sendToPeers(&bootstrap.Message{Kind: bootstrap.KindQuery, Seq: t.lastSeq, Topic: topic, Body: body})
	}
	return t.lastSeq
}

func (t *queryTable) recordAnswer(rank int, m *bootstrap.Message) {
	a := answer{body: m.Body}
	if m.Text != "" {
		a.err = errors.New(m.Text)
	}
	t.record(m.Seq, rank, a)
}

// rankEnded stops waiting for a rank that can no longer answer.
func (t *queryTable) rankEnded(rank int) {
	for seq := range t.pending {
		t.record(seq, rank, answer{err: errEnded})
	}
}

func (t *queryTable) record(seq uint64, rank int, a answer) {
	q := t.pending[seq]
	if q == nil {
		return
	}
	if i, waits := q.waiting[rank]; waits {
		q.answers[i] = a
		delete(q.waiting, rank)
		if len(q.waiting) == 0 {
			t.finish(seq)
		}
	}
}

// finish hands the answers so far to the caller of query.
func (t *queryTable) finish(seq uint64) {
	if q := t.pending[seq]; q != nil {
		delete(t.pending, seq)
		q.result <- q.answers
	}
}
