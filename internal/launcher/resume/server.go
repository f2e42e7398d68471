package resume

import (
	"container/list"
	"context"
	"net"
	"sync"

	"github.com/gompi/gompi/internal/base/limits"
)

// MaxStrangers is how many connections that have not proved the secret a Server keeps, beyond
// those that it expects. Past that it closes the oldest.
const MaxStrangers = 128

// Server accepts transports.
type Server struct {
	party     *Party
	listeners []net.Listener
	limit     int
	ctx       context.Context // ends at Close
	cancel    func()

	mu        sync.Mutex
	strangers list.List
}

// Serve passes each authenticated connection of the listeners to handle, on a goroutine of its own.
// It expects the given number of peers, and calls warn if it cannot accept a connection.
func (p *Party) Serve(listeners []net.Listener, expected int, warn func(error), handle func(*Transport)) *Server {
	s := &Server{party: p, listeners: listeners, limit: expected*len(listeners) + MaxStrangers}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	for _, l := range listeners {
		go func() {
			for {
				socket, err := limits.Accept(l, warn)
				if err != nil {
					return
				}
				go s.admit(socket, s.addStranger(socket), handle)
			}
		}()
	}
	return s
}

// addStranger returns the function that takes the connection off the list again.
func (s *Server) addStranger(socket net.Conn) (remove func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.strangers.Len() >= s.limit {
		s.strangers.Remove(s.strangers.Front()).(net.Conn).Close()
	}
	entry := s.strangers.PushBack(socket)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.strangers.Remove(entry)
	}
}

func (s *Server) admit(socket net.Conn, removeStranger func(), handle func(*Transport)) {
	keep := context.AfterFunc(s.ctx, func() { socket.Close() })
	t, err := s.party.admit(socket, removeStranger)
	removeStranger()
	if !keep() || err != nil {
		socket.Close() // the dialer reports it
		return
	}
	handle(t)
}

// Addresses returns where the server listens, in the form that Dial takes.
func (s *Server) Addresses() (addresses []string) {
	for _, l := range s.listeners {
		addresses = append(addresses, l.Addr().String())
	}
	return addresses
}

// Close stops listening. Transports that have been handed over stay open.
func (s *Server) Close() error {
	s.cancel()
	for _, l := range s.listeners {
		l.Close()
	}
	return nil
}
