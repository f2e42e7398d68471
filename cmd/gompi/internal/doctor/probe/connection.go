package probe

import (
	"encoding/binary"
	"io"
	"net"
	"time"
)

// connection is the sending end of a connection on a rail.
type connection struct {
	net.Conn
	// socket is Conn, or what lies under its encryption.
	socket *net.TCPConn
}

func (c *connection) burst(bytes int) error { return c.burstIn(bytes, blockSize) }

// burstIn sends a burst in writes of up to so many bytes.
func (c *connection) burstIn(bytes, piece int) error {
	block := blocks.Get().(*[blockSize]byte)
	defer blocks.Put(block)
	binary.LittleEndian.PutUint64(block[:], uint64(bytes))
	for left := 8 + bytes; left > 0; left -= piece {
		if _, err := c.Write(block[:min(left, piece)]); err != nil {
			return err
		}
	}
	_, err := io.ReadFull(c, block[:1])
	return err
}

// countLosses sends small packets, too few at a time to fill any queue, and returns how many
// of them TCP had to send again. A full stream would lose packets on a sound link too, since
// that is how TCP finds a link's speed.
func (c *connection) countLosses(span time.Duration) (packets, lost int, err error) {
	const packetSize, packetsUnderWay, fewestBursts, mostBursts = 256, 32, 4, 64
	sentBefore, lostBefore := segments(c.socket)
	start := time.Now()
	for bursts := 1; err == nil && bursts <= mostBursts; bursts++ {
		err = c.burstIn(packetSize*packetsUnderWay, packetSize)
		// A loss can cost TCP's timeout, so a link that has shown one gets no extra time.
		if _, lost = segments(c.socket); time.Since(start) >= span && (bursts >= fewestBursts || lost > lostBefore) {
			break
		}
	}
	if err == nil {
		err = c.burst(0) // by now the peer has reported any duplicates
	}
	packets, lost = segments(c.socket)
	return packets - sentBefore, max(lost-lostBefore, 0), err
}
