package agent

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"syscall"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/launcher/pmi"
	"github.com/gompi/gompi/launcher/internal/control"
)

// servePMI serves PMI-1 on a new socket pair, in case the rank was built with
// MPICH. It returns the rank's end, which stays open across exec.
func (s *server) servePMI(rank int) (int, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return 0, err
	}
	syscall.CloseOnExec(pair[0])
	_ = syscall.SetNonblock(pair[0], true) // a blocking socket only costs a thread
	go func() {
		conn := os.NewFile(uintptr(pair[0]), "pmi")
		defer conn.Close()
		r := &pmiRank{server: s, rank: rank}
		err := pmi.Serve(conn, pmi.Process{Name: "gompi-" + s.job.ID, App: s.member(rank).app, Node: s.job.Node[:s.job.Size]}, r)
		switch {
		case !r.active:
		case err != nil && !isDisconnect(err):
			r.Abort(1, fmt.Sprintf("its PMI request was refused: %v", err))
		default:
			s.link.Post(&control.Message{Kind: control.KindDisconnected, Rank: rank})
		}
	}()
	return pair[1], nil
}

func isDisconnect(err error) bool {
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)
}

// pmiRank turns one rank's PMI requests into the messages of a gompi rank.
type pmiRank struct {
	*server
	rank   int
	active bool // between init and finalize
	puts   map[string][]byte
}

func (r *pmiRank) forward(m *bootstrap.Message) error {
	return r.link.Send(&control.Message{Kind: control.KindForward, Rank: r.rank, Payload: m})
}

func (r *pmiRank) Joined() {
	r.active = true
	r.link.Post(&control.Message{Kind: control.KindJoined, Rank: r.rank})
}

func (r *pmiRank) Put(key, value string) error {
	if r.puts == nil {
		r.puts = map[string][]byte{}
	}
	r.puts[key] = []byte(value)
	return nil
}

func (r *pmiRank) Barrier() error {
	body, err := bootstrap.EncodePuts(r.puts)
	if err != nil {
		return err
	}
	r.puts = nil
	r.mu.Lock()
	if r.barrier == nil {
		r.barrier = make(chan struct{})
	}
	ended := r.barrier
	r.mu.Unlock()
	if err := r.forward(&bootstrap.Message{Kind: bootstrap.KindFence, Body: body}); err != nil {
		return err
	}
	<-ended
	return nil
}

// endBarrier merges a completed fence into the PMI key-value store, and releases
// the ranks that wait in the PMI barrier. The caller holds s.mu.
func (s *server) endBarrier(table [][]byte) error {
	if s.values == nil {
		s.values = map[string][]byte{}
	}
	for _, body := range table {
		puts, err := bootstrap.DecodePuts(body)
		if err != nil {
			return err
		}
		maps.Copy(s.values, puts)
	}
	close(s.barrier)
	s.barrier = nil
	return nil
}

func (r *pmiRank) Get(key string) (string, bool) {
	value, found := r.puts[key]
	if !found {
		r.mu.Lock()
		defer r.mu.Unlock()
		value, found = r.values[key]
	}
	return string(value), found
}

func (r *pmiRank) Finalized() {
	r.active = false
	_ = r.forward(&bootstrap.Message{Kind: bootstrap.KindFinalize}) // fails only for an oversized message
}

func (r *pmiRank) Abort(code int, cause string) {
	r.active = false
	_ = r.forward(&bootstrap.Message{Kind: bootstrap.KindAbort, Code: code, Text: cause}) // a PMI line is never oversized
}
