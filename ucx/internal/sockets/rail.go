package sockets

import (
	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/ucx/lane"
)

// rail is a stream of frames in each direction between two ranks. It outlives its
// TCP connections: see resume.go.
type rail struct {
	connection
	link   *Link
	number int
	// home is the path that the rail was made for.
	home path

	out outbox
	// The latest fragment's data lies between these positions of out.
	fragmentStart, fragmentEnd int64
	sent                       int64 // all bytes that its sockets have accepted

	// received is the position that the input has been read up to.
	received int64
	// in holds the start of a frame whose end has not arrived, or is nil.
	in []byte
	// fragment is being received while its Received is less than its Size.
	fragment Fragment
	// closed is true once the rail has ended for good.
	closed bool
	// unread is true while the rail is in Mesh.unread.
	unread bool

	ackState
	estimator estimator
	history   history
}

// connection is the TCP connection that carries a rail now.
type connection struct {
	fd         int // -1 if there is none
	pollIndex  int // the place of fd in poller.fds
	generation uint32
	path       path
	// detour is true if path is not the rail's home.
	detour bool
	// session is nil unless the connection is encrypted.
	session *session
	// resumed is true once the position from which to write is known. Until then the
	// first positionRead bytes of it are in position.
	resumed      bool
	position     [positionSize]byte
	positionRead int
	// blocked is true when the last write left output behind, or resumed is false.
	blocked bool
	// failure is the error of a write. It is acted on only when there is no more to
	// read, because the peer's last frame may be waiting.
	failure unix.Errno
}

func noConnection() connection { return connection{fd: -1, blocked: true} }

func (r *rail) hasOutput() bool {
	return r.out.written < r.out.end || r.session != nil && r.session.hasOutput()
}

// buffered returns the unsent bytes, not counting those of the latest fragment.
func (r *rail) buffered() int {
	return r.out.unsent() - int(max(r.fragmentEnd-max(r.out.written, r.fragmentStart), 0))
}

// encodeHeader writes a frame's header to the start of room.
func (r *rail) encodeHeader(room []byte, t frameType, length int, h *lane.Header) {
	r.told = r.received
	encodeFrameHeader((*[frameHeaderSize]byte)(room), framePrefix{t, length, uint32(r.received)}, h)
}

// appendSignal queues a frame that has only a type.
func (r *rail) appendSignal(t frameType) {
	r.encodeHeader(r.out.reserveSmall(frameHeaderSize), t, 0, &lane.Header{})
	r.out.commit(frameHeaderSize)
}

// signal sends a frame that has only a type.
func (r *rail) signal(t frameType) {
	r.appendSignal(t)
	if !r.blocked {
		r.write()
	}
	if r.blocked {
		r.link.schedule()
	}
}

// send offers a, b and c to the connection, and returns how much it took.
func (r *rail) send(a, b, c []byte) (taken int) { return r.sendPart(a, b, c, false) }

// sendPart is send with the more of system.write.
func (r *rail) sendPart(a, b, c []byte, more bool) (taken int) {
	if r.failure != 0 {
		return 0
	}
	var sent int
	var errno unix.Errno
	if r.session == nil {
		taken, errno = r.link.mesh.system.write(r.fd, a, b, c, more)
		sent, r.blocked = taken, taken < len(a)+len(b)+len(c)
	} else {
		taken, sent, errno = r.session.write(a, b, c, more)
		r.blocked = errno != 0 || r.session.hasOutput()
	}
	r.sent += int64(sent)
	if errno != 0 && !wouldBlock(errno) {
		r.failure = errno
		r.link.mesh.readAgain(r)
	}
	return taken
}

// write sends what the socket takes of the output, and returns how much that was.
// The rail must be resumed.
func (r *rail) write() int {
	o := &r.out
	from, sentBefore, wasBlocked := o.written, r.sent, r.blocked
	for {
		a, b, c := o.next()
		o.written += int64(r.sendPart(a, b, c, len(a)+len(b)+len(c) < o.unsent()))
		if r.blocked || o.written == o.end {
			break
		}
	}
	if r.sent > sentBefore {
		r.wrote(from, wasBlocked)
	}
	return int(r.sent - sentBefore)
}

// writeThrough queues a frame whose header is written, and whose body goes into room. It writes from the caller's
// memory first, so that the peer need not wait for the copy.
func (r *rail) writeThrough(room, body []byte) {
	o := &r.out
	from := o.written
	o.commit(frameHeaderSize)
	a, b, _ := o.next()
	if len(a)+len(b) == o.unsent() {
		o.written += int64(r.send(a, b, body))
	}
	o.commit(copy(room, body))
	r.wrote(from, false)
}

// wrote follows a write that began at the position from.
func (r *rail) wrote(from int64, wasBlocked bool) {
	if from < r.fragmentEnd || r.sent-r.estimator.written >= 4*minFragment && !r.path.loopback() {
		r.measure(wasBlocked)
	}
	if l := r.link; l.wasFull && r == l.primary {
		l.wasFull = false
		l.mesh.RequestPoll()
	}
}
