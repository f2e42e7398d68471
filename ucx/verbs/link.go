package verbs

import (
	"errors"
	"fmt"
	"strings"

	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/ucx/verbs/internal/card"
)

// latency is a guess at a message's one-way nanoseconds. It lies below that of sockets, and above
// that of shared memory even where ranks share cores.
const latency = 2500

var errPeerLeft = errors.New("the peer has left the job")

// link is the way to one peer, a lane.Remote. It has a connection on each rail. Messages, atomic
// operations and short transfers take the first, and long transfers all of them.
type link struct {
	adapter *adapter
	peer    int
	rails   []*connection // nil until planned
	route   lane.Route

	// err says why nothing more is sent. A peer that has left may still have messages in the
	// completion queue.
	err  error
	left bool

	reserved buffer // between Reserve and Commit
	size     int

	// head and tail are a FIFO of the operations that have work to post.
	head, tail *operation
	waiting    bool // it is in adapter.waiting
	// lasting has the peer's regions that are lane.Lasting, as far as they have been looked up.
	lasting map[lane.Key]regionEntry
}

func (k *link) delivers() bool { return k.err == nil || k.left }

func (a *adapter) gids() (gids []card.GID) {
	for _, p := range a.ports {
		gids = append(gids, p.config.GID)
	}
	return gids
}

// plan finds the rails. It opens nothing.
func (k *link) plan() error {
	if k.rails != nil {
		return nil
	}
	a := k.adapter
	remote, err := decodeAddress(a.addresses(k.peer))
	if err != nil {
		return err
	}
	var names []string
	gbits := 0
	for _, p := range pairPorts(a.gids(), remote) {
		c := &connection{link: k, port: a.ports[p.local], remote: remote[p.remote], remoteIndex: p.remote}
		k.rails, names, gbits = append(k.rails, c), append(names, c.port.config.Name()), gbits+c.gbits()
	}
	if k.rails == nil {
		return fmt.Errorf("no port here, such as %v, reaches one of the peer's, such as %v", &a.ports[0].address, &remote[0])
	}
	first := k.rails[0]
	k.route = lane.Route{
		Message: lane.Cost{Latency: latency, PerByte: 8 / float64(first.gbits())},
		Remote:  lane.Cost{Latency: 4 * latency, PerByte: 8 / float64(gbits)}, // with the look-up of the key
		Rails:   len(k.rails), Via: strings.Join(names, ", "), Hardware: true,
		// Operations are atomic only against others through the same card, so all must enter by one port.
		Atomics: first.remoteIndex == 0 && first.remote.Atomics && first.port.address.Atomics,
	}
	return nil
}

func (k *link) MaxPayload() int { return maxPayload }

// Send discards a message for a peer that is gone.
func (k *link) Send(h lane.Header, payload []byte) bool {
	room := k.Reserve(len(payload))
	if room == nil {
		return false
	}
	copy(room, payload)
	k.Commit(h)
	return true
}

func (k *link) Reserve(n int) []byte {
	if k.err != nil {
		return make([]byte, n)
	}
	c := k.rails[0]
	if c.messages == maxMessages || !k.adapter.hasRoom(c.port) {
		return nil
	}
	k.reserved, _ = c.port.buffers.Get()
	k.size = lane.HeaderSize + n
	return k.reserved.bytes[lane.HeaderSize:k.size]
}

func (k *link) Commit(h lane.Header) {
	if k.err != nil {
		return
	}
	*headerAt(k.reserved.bytes) = h
	w := k.adapter.newWork(card.Send)
	w.useBuffer(k.reserved, k.size)
	k.rails[0].push(w)
}

// hasRoom reports whether a port can take a buffer's work, and the read that may follow it. If not,
// it has work under way, whose completion makes room.
func (a *adapter) hasRoom(p *port) bool {
	if p.room < 2 {
		return false
	}
	for p.buffers.Len() == 0 && p.addBuffers() != nil {
		if !a.cache.Evict() {
			return false
		}
	}
	return true
}

// fail gives the peer up, and reports that.
func (k *link) fail(cause error) {
	if k.err == nil {
		k.drop(cause)
		k.adapter.later(callback{peer: k.peer, err: cause})
	}
}

// drop also shuts the peer out of this rank's memory.
func (k *link) drop(cause error) {
	k.left = false
	for _, p := range k.adapter.ports {
		p.retire(k.peer)
	}
	k.end(cause)
}

// end closes the connections, and fails the operations with cause.
func (k *link) end(cause error) {
	k.err, k.lasting = cause, nil
	for _, c := range k.rails {
		c.abandon(cause)
	}
	for k.head != nil {
		op := k.head
		k.head = op.next
		op.release(cause)
	}
	k.adapter.requestPoll() // other links have room now
}
