package monitor

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/launcher/frame"
)

const (
	// fanOut is the most children of a rank, which bounds its connections in a job of any size.
	fanOut = 16
	// maxQueued is how many queries wait for a child that does not read. Later ones are dropped.
	maxQueued = 8
)

// Tree is one rank's part in monitoring a job that gompirun did not start. The ranks form a tree
// of connections under rank 0, which runs the Monitor. Queries go down it, and answers up.
//
// The connections are separate from the lanes, whose counters the heartbeats must find at rest.
// A broken one resumes, and one that cannot only silences the ranks below it: ending the job is the launcher's task.
type Tree struct {
	job    *bootstrap.Job
	answer func(topic string) ([]byte, error)
	// ctx ends at Close, and with it every connection.
	ctx    context.Context
	cancel func()
	// listeners are closed before Close returns, since on some systems they are files.
	listeners []io.Closer

	mu       sync.Mutex
	parent   io.ReadWriter // nil in rank 0, and until it is connected
	children []chan *treeQuery
	// In rank 0, pending holds the queries in progress by their numbers.
	lastSeq uint64
	pending map[uint64]chan *treeAnswer
}

type treeQuery struct {
	Seq   uint64
	Topic string
}

type treeAnswer struct {
	Seq    uint64
	Rank   int
	Answer Answer
}

func parentOf(rank int) int { return (rank - 1) / fanOut }

// StartTree joins this rank to the tree, and has it answer queries with the function. It passes
// one fence. A rank that cannot listen or connect warns, and the job goes on without its reports.
func StartTree(boot bootstrap.Client, settings *setting.Settings, answer func(topic string) ([]byte, error)) (*Tree, error) {
	job := boot.Job()
	t := &Tree{job: job, answer: answer, pending: map[uint64]chan *treeAnswer{}}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	if err := t.connect(boot, settings); err != nil {
		t.Close()
		return nil, err
	}
	if job.Rank != 0 {
		return t, nil
	}
	m := &Monitor{ID: job.ID, Command: os.Args, Query: t.query, Logf: logf, StallAfter: settings.StallAfter}
	for _, node := range job.Node[:job.Size] {
		m.Hosts = append(m.Hosts, job.Hosts[node])
	}
	port, err := m.Start(t.ctx.Done())
	if err != nil {
		logf("warning: gompi status will not find this job: %v", err)
	} else {
		t.listeners = append(t.listeners, port)
	}
	return t, nil
}

func logf(format string, args ...any) { fmt.Fprintf(os.Stderr, "gompi: "+format+"\n", args...) }

// Close leaves the tree. T may be nil.
func (t *Tree) Close() {
	if t == nil {
		return
	}
	t.cancel()
	for _, l := range t.listeners {
		l.Close()
	}
}

// query implements Monitor.Query in rank 0.
func (t *Tree) query(ctx context.Context, topic string) []Answer {
	arrivals := make(chan *treeAnswer, t.job.Size)
	t.mu.Lock()
	t.lastSeq++
	q := &treeQuery{t.lastSeq, topic}
	t.pending[q.Seq] = arrivals
	t.mu.Unlock()
	defer func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.pending, q.Seq)
	}()
	t.passDown(q)
	answers := make([]Answer, t.job.Size)
	for rank := range answers {
		answers[rank].Silence = NoAnswer
	}
	for range answers {
		select {
		case a := <-arrivals:
			answers[a.Rank] = a.Answer
		case <-ctx.Done():
			return answers
		case <-t.ctx.Done():
			return nil
		}
	}
	return answers
}

// passDown sends a query to the children, and answers it in the background.
func (t *Tree) passDown(q *treeQuery) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, child := range t.children {
		select {
		case child <- q:
		default:
		}
	}
	go func() {
		body, err := t.answer(q.Topic)
		a := &treeAnswer{q.Seq, t.job.Rank, Answer{Body: body}}
		if err != nil {
			a.Answer = Answer{Silence: err.Error()}
		}
		t.passUp(a)
	}()
}

// passUp sends an answer to the parent or, in rank 0, hands it to its query.
func (t *Tree) passUp(a *treeAnswer) {
	t.mu.Lock()
	parent := t.parent
	select {
	case t.pending[a.Seq] <- a: // nil in other ranks, and once the query has ended
	default:
	}
	t.mu.Unlock()
	if parent != nil {
		_ = frame.Write(parent, a) // the query ends at its time limit
	}
}

// serveParent passes on the parent's queries until the connection ends.
func (t *Tree) serveParent(conn io.ReadWriter) {
	t.mu.Lock()
	t.parent = conn
	t.mu.Unlock()
	for {
		q, err := frame.Read[treeQuery](conn)
		if err != nil {
			return
		}
		t.passDown(q)
	}
}

// serveChild sends a child the queries, and passes on its answers, until the connection ends.
func (t *Tree) serveChild(conn io.ReadWriter) {
	queries := make(chan *treeQuery, maxQueued)
	t.mu.Lock()
	t.children = append(t.children, queries)
	t.mu.Unlock()
	go func() {
		for {
			select {
			case q := <-queries:
				_ = frame.Write(conn, q) // the reader notices a broken connection
			case <-t.ctx.Done():
				return
			}
		}
	}()
	for {
		a, err := frame.Read[treeAnswer](conn)
		if err != nil || a.Rank < 1 || a.Rank >= t.job.Size {
			return
		}
		t.passUp(a)
	}
}
