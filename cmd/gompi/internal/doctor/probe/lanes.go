package probe

import (
	"slices"
	"strings"
	"time"

	"github.com/gompi/gompi/cmd/gompi/internal/doctor/diagnosis"
	"github.com/gompi/gompi/cmd/gompi/internal/workload"
	"github.com/gompi/gompi/mpi"
)

// Lanes measures with ordinary messages, which take the lanes and rails that a job's would.
type Lanes struct {
	world  *mpi.Comm
	buffer []byte
}

// FreeTag is the lowest tag that Lanes does not use.
const FreeTag = 3

const (
	// A burst is a message with its size, and then its bytes in chunks. The size -1 ends the trial.
	sizeTag, chunkTag, ackTag = 0, 1, 2
	chunkSize, chunksUnderWay = 2 << 20, 4
)

// NewLanes prepares to measure between the ranks of world.
func NewLanes(world *mpi.Comm) *Lanes {
	// Touch the buffer, so that no trial pays for its pages.
	return &Lanes{world: world, buffer: slices.Repeat([]byte{1}, chunkSize*chunksUnderWay)}
}

type laneSender struct {
	*Lanes
	peer int
}

// Measure times the link to a rank, which must call Serve.
func (l *Lanes) Measure(peer int, span time.Duration) (t diagnosis.Trial, err error) {
	if t.Latency, t.Bandwidth, err = timeLink(laneSender{l, peer}, mostPings, span); err != nil {
		return t, err
	}
	var lanes []string
	for _, bytes := range []int{0, chunkSize} {
		route, err := workload.Route(l.world, peer, bytes)
		if err != nil {
			return t, err
		}
		lane, _, _ := strings.Cut(route, "/")
		lanes = append(lanes, lane)
	}
	t.Lane = strings.Join(slices.Compact(lanes), "+")
	return t, mpi.Send(l.world, []int{-1}, peer, sizeTag)
}

func (s laneSender) burst(bytes int) error {
	if err := mpi.Send(s.world, []int{bytes}, s.peer, sizeTag); err != nil {
		return err
	}
	if err := s.transfer(bytes, s.peer, mpi.Isend[byte]); err != nil {
		return err
	}
	_, err := mpi.Recv[byte](s.world, nil, s.peer, ackTag)
	return err
}

// Serve answers one Measure of a rank.
func (l *Lanes) Serve(peer int) error {
	for size := []int{0}; ; {
		if _, err := mpi.Recv(l.world, size, peer, sizeTag); err != nil || size[0] < 0 {
			return err
		}
		if err := l.transfer(size[0], peer, mpi.Irecv[byte]); err != nil {
			return err
		}
		if err := mpi.Send[byte](l.world, nil, peer, ackTag); err != nil {
			return err
		}
	}
}

// transfer sends or receives the chunks of a burst.
func (l *Lanes) transfer(bytes, peer int, start func(c *mpi.Comm, chunk []byte, peer, tag int) *mpi.Request) error {
	var requests [chunksUnderWay]*mpi.Request
	for chunk := 0; bytes > 0; chunk, bytes = chunk+1, bytes-chunkSize {
		slot := chunk % chunksUnderWay
		if err := mpi.WaitAll(requests[slot]); err != nil {
			return err
		}
		requests[slot] = start(l.world, l.buffer[slot*chunkSize:][:min(bytes, chunkSize)], peer, chunkTag)
	}
	return mpi.WaitAll(requests[:]...)
}
