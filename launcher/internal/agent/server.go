package agent

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/internal/launcher/auth"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/launcher/frame"
	"github.com/gompi/gompi/launcher/internal/control"
)

// handshakeLimit is generous because a rank may be waiting for a core.
const handshakeLimit = time.Minute

// server passes messages between this host's ranks and the launcher. Its
// methods are safe for concurrent use.
type server struct {
	link *control.Link
	job  *bootstrap.Job // the first world

	mu      sync.Mutex
	members map[int]member // by the launcher's number
	joined  map[int]*joinedRank
	// The PMI key-value store, and a channel that closes when the PMI barrier in
	// progress ends. Only programs built with MPICH use them.
	values  map[string][]byte
	barrier chan struct{}
}

// member is a process that may join.
type member struct {
	*world
	app int
}

// world is what the ranks that were started together have in common. The server's mu guards it.
type world struct {
	job *bootstrap.Job
	// table is that of the latest fence. Every live rank has it before the next fence ends.
	table *bootstrap.SharedTable
	// members counts those on this host.
	members int
}

// joinedRank is the agent's end of a rank's connection.
type joinedRank struct {
	queue *control.WriteQueue
	world *world
	// sharesTables is set once the rank has said that it reads every form of table.
	sharesTables atomic.Bool
}

func listen(address string, link *control.Link, job *bootstrap.Job) (*server, error) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: address})
	if err != nil {
		return nil, fmt.Errorf("cannot open the socket for ranks: %w", err)
	}
	s := &server{link: link, job: job, members: map[int]member{}, joined: map[int]*joinedRank{}}
	go s.accept(listener)
	return s, nil
}

// expect lets a world's ranks join.
func (s *server) expect(start *control.Start) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := &world{job: &start.Job, table: bootstrap.Share(nil), members: len(start.Ranks)}
	for _, r := range start.Ranks {
		s.members[r.Rank] = member{w, start.FirstApp + r.App}
	}
}

// forget undoes expect for a rank that has ended.
func (s *server) forget(rank int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m, known := s.members[rank]; known {
		delete(s.members, rank)
		if m.members--; m.members == 0 {
			m.table.Close()
		}
	}
}

func (s *server) member(rank int) member {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.members[rank]
}

// accept serves the ranks' connections. Running out of descriptors does not end the
// job, since connections that fail to authenticate give theirs back.
func (s *server) accept(listener net.Listener) {
	warn := func(err error) {
		s.link.Post(&control.Message{Kind: control.KindWarning, Text: fmt.Sprintf("ranks have to wait in Init: %v", err)})
	}
	for {
		conn, err := limits.Accept(listener, warn)
		if err != nil {
			return
		}
		go s.serve(conn)
	}
}

// serve authenticates one rank's connection and forwards its messages to the
// launcher.
func (s *server) serve(conn net.Conn) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(handshakeLimit))
	rank, err := auth.Accept(conn, &s.job.Secret, bootstrap.AgentPurpose, bootstrap.AgentID)
	if err != nil {
		return
	}
	_ = conn.SetDeadline(time.Time{})
	joined := &joinedRank{queue: control.NewWriteQueue(conn, func() {})} // reading shows a broken link
	if err := s.register(rank, joined); err != nil {
		_ = frame.Write(conn, &bootstrap.Message{Kind: bootstrap.KindRefused, Text: err.Error()})
		return
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.joined, rank)
	}()
	for {
		m, err := frame.Read[bootstrap.Message](conn)
		if err == nil && m.Kind == bootstrap.KindFence {
			joined.sharesTables.Store(m.Code >= bootstrap.TableInFile)
		}
		if err == nil {
			err = s.link.Send(&control.Message{Kind: control.KindForward, Rank: rank, Payload: m})
		}
		if err != nil {
			s.link.Post(&control.Message{Kind: control.KindDisconnected, Rank: rank})
			return
		}
		if m.Kind == bootstrap.KindReport {
			s.link.Flush() // a rank that reports faster than the launcher reads must wait
		}
		if m.Kind == bootstrap.KindFinalize || m.Kind == bootstrap.KindAbort {
			return
		}
	}
}

// register records that a rank has joined, and sends it the job's description.
func (s *server) register(rank int, joined *joinedRank) error {
	m := s.member(rank)
	if m.world == nil {
		return errors.New("it does not run on this host")
	}
	job := *m.job
	job.App, joined.world = m.app, m.world
	job.Secret = [32]byte{} // never sent; the rank has it from its token
	welcome, err := frame.Encode(&bootstrap.Message{Kind: bootstrap.KindWelcome, Code: bootstrap.WireVersion, Job: &job})
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.joined[rank] != nil {
		return errors.New("another process has already joined as that rank")
	}
	s.link.Post(&control.Message{Kind: control.KindJoined, Rank: rank})
	s.joined[rank] = joined
	joined.queue.Send(welcome)
	return nil
}

// deliver queues a message for those of its recipients that have joined here.
func (s *server) deliver(order *control.Message) error {
	m := order.Payload
	data, err := frame.Encode(m)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case m.Kind == bootstrap.KindTable:
		return s.deliverTable(order.Count, m.Table, data)
	case order.Ranks != nil:
		for _, rank := range order.Ranks {
			if joined := s.joined[rank]; joined != nil {
				joined.queue.Send(data)
			}
		}
	case order.Rank == control.AllRanks:
		for _, joined := range s.joined {
			joined.queue.Send(data)
		}
	case s.joined[order.Rank] != nil:
		s.joined[order.Rank].queue.Send(data)
	}
	return nil
}

// deliverTable ends the fence of the world with this first process. The ranks share one copy of the table,
// but those of the first release each get asList. The caller holds s.mu.
func (s *server) deliverTable(first int, entries [][]byte, asList []byte) error {
	if s.barrier != nil && first == 0 {
		if err := s.endBarrier(entries); err != nil {
			return err
		}
	}
	packed, err := bootstrap.NewTable(entries)
	if err != nil {
		return err
	}
	var table *bootstrap.SharedTable
	for _, joined := range s.joined {
		w := joined.world
		if w.job.First != first || w.members == 0 {
			continue
		}
		if table == nil {
			table = bootstrap.Share(packed)
			w.table.CloseFile()
			w.table = table
		}
		if joined.sharesTables.Load() {
			joined.queue.SendBy(table.Send)
		} else {
			joined.queue.Send(asList)
		}
	}
	return nil
}
