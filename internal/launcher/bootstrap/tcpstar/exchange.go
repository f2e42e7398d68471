package tcpstar

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/launcher/frame"
	"github.com/gompi/gompi/internal/launcher/resume"
)

// abortLimit bounds the time spent on a rank's last message, if that is an abort.
const abortLimit = 2 * time.Second

// tcpExchange implements exchange.Exchange. Rank 0 has a link to every other
// rank and does a launcher's work: it gathers and broadcasts each fence, and
// forwards aborts.
type tcpExchange struct {
	rank, size  int
	timeout     time.Duration      // the longest outage
	listener    *resume.Listener   // in rank 0 of several; guarded by mu
	closed      chan struct{}      // closed when this rank has failed or finalized
	remoteAbort *bootstrap.Message // why another rank ended the job, or nil; set before closed is closed

	mu    sync.Mutex // orders attach and shutdown
	links []*peerLink
}

type peerLink struct {
	conn  *resume.Conn
	host  string
	inbox chan *bootstrap.Message // closed when the remote rank finalizes
}

func newExchange(rank, size int, timeout time.Duration) *tcpExchange {
	e := &tcpExchange{rank: rank, size: size, timeout: timeout, closed: make(chan struct{}), links: make([]*peerLink, 1)}
	if rank == 0 {
		e.links = make([]*peerLink, size)
	}
	return e
}

func (e *tcpExchange) attach(rank int, host string, conn *resume.Conn) {
	link := &peerLink{conn: conn, host: host, inbox: make(chan *bootstrap.Message, 1)}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.isClosed() {
		conn.Close()
		return
	}
	e.links[rank] = link
	go e.read(rank, link)
}

func (e *tcpExchange) read(rank int, link *peerLink) {
	for {
		m, err := frame.Read[bootstrap.Message](link.conn)
		switch {
		case errors.Is(err, io.EOF):
			m = &bootstrap.Message{Kind: bootstrap.KindAbort, Code: 1, Text: fmt.Sprintf("rank %d on %s ended without calling Finalize", rank, link.host)}
		case err != nil:
			m = &bootstrap.Message{Kind: bootstrap.KindAbort, Code: 1, Text: fmt.Sprintf("lost contact with rank %d on %s: %v", rank, link.host, err)}
		}
		switch m.Kind {
		case bootstrap.KindAbort:
			e.shutdown(m, m)
			return
		case bootstrap.KindFinalize:
			close(link.inbox)
			return
		}
		select {
		case link.inbox <- m:
		case <-e.closed:
			return
		}
	}
}

// shutdown sends this rank's last message on every link and closes them. Only
// the first call has an effect.
func (e *tcpExchange) shutdown(last, remoteAbort *bootstrap.Message) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.isClosed() {
		return
	}
	limit := abortLimit
	if last.Kind == bootstrap.KindFinalize {
		limit = e.timeout
	}
	var sent sync.WaitGroup
	for _, link := range e.links {
		if link != nil {
			sent.Go(func() {
				defer time.AfterFunc(limit, func() { link.conn.Close() }).Stop()
				_ = frame.Write(link.conn, last) // if that fails, the remote rank still sees the connection close
				link.conn.Shutdown(limit)
			})
		}
	}
	sent.Wait()
	if e.listener != nil {
		e.listener.Close()
	}
	e.remoteAbort = remoteAbort
	close(e.closed)
}

func (e *tcpExchange) isClosed() bool {
	select {
	case <-e.closed:
		return true
	default:
		return false
	}
}

// closeReason says why the exchange has been shut down.
func (e *tcpExchange) closeReason() error {
	if e.remoteAbort == nil {
		return errors.New("this rank has left the job")
	}
	return errors.New(e.remoteAbort.Text)
}

// missing lists the first few ranks that have no link to rank 0.
func (e *tcpExchange) missing() string {
	var ranks []string
	for rank := 1; rank < e.size; rank++ {
		if e.links[rank] == nil {
			ranks = append(ranks, fmt.Sprint(rank))
		}
	}
	if shown := 16; len(ranks) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(ranks[:shown], ", "), len(ranks)-shown)
	}
	return strings.Join(ranks, ", ")
}

func (e *tcpExchange) receive(rank int) (*bootstrap.Message, error) {
	select {
	case m, ok := <-e.links[rank].inbox:
		if !ok {
			return nil, fmt.Errorf("rank %d has already called Finalize", rank)
		}
		return m, nil
	case <-e.closed:
		return nil, e.closeReason()
	}
}

// send writes m to every link. It ignores write errors, because read reports a
// broken link.
func (e *tcpExchange) send(m *bootstrap.Message) error {
	data, err := frame.Encode(m)
	if err != nil {
		return err
	}
	for _, link := range e.links {
		if link != nil {
			_, _ = link.conn.Write(data)
		}
	}
	return nil
}

func (e *tcpExchange) Allgather(body []byte) (*bootstrap.SharedTable, error) {
	if e.isClosed() {
		return nil, e.closeReason()
	}
	if e.rank == 0 {
		bodies := [][]byte{body}
		for rank := 1; rank < e.size; rank++ {
			m, err := e.receive(rank)
			if err != nil {
				return nil, err
			}
			bodies = append(bodies, m.Body)
		}
		table, err := bootstrap.NewTable(bodies)
		if err != nil {
			return nil, err
		}
		return &bootstrap.SharedTable{Table: table}, e.send(&bootstrap.Message{Kind: bootstrap.KindTable, Code: bootstrap.TableInBody, Body: table})
	}
	if err := e.send(&bootstrap.Message{Kind: bootstrap.KindFence, Body: body}); err != nil {
		return nil, err
	}
	m, err := e.receive(0)
	if err != nil {
		return nil, err
	}
	return bootstrap.TableOf(m, nil)
}

func (e *tcpExchange) Abort(code int, cause string) {
	e.shutdown(&bootstrap.Message{Kind: bootstrap.KindAbort, Code: code, Text: cause}, nil)
}

func (e *tcpExchange) Finalize() error {
	e.shutdown(&bootstrap.Message{Kind: bootstrap.KindFinalize}, nil)
	return nil
}
