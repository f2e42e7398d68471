package ucx

import (
	"encoding/binary"
	"math"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// Remote access and closing are requests, which the peer's engine serves in order from the hooks of one
// receive. So they work on every lane, and need no goroutine and no call of the peer's program.
//
//	Get:   an access, answered by a reply with the data
//	Put:   an access and the data, answered by an empty reply
//	Close: closeTag, answered by confirmTag
//
// A Put's data and each reply have the access's id as their tag. A reply has its refusal as its source.
// Everything in this file needs the engine's lock.

// The tags of requests.
const (
	getTag = iota
	putTag
	closeTag
	confirmTag
	firstID
)

// access names the bytes of a Get or a Put.
type access struct {
	id           int
	key          Key
	offset, size uint64
}

type encodedAccess [32]byte

func (a access) encode() []byte {
	encoded := make([]byte, 0, len(encodedAccess{}))
	for _, word := range [...]uint64{uint64(a.id), uint64(a.key), a.offset, a.size} {
		encoded = binary.LittleEndian.AppendUint64(encoded, word)
	}
	return encoded
}

func (b *encodedAccess) decode() access {
	word := binary.LittleEndian.Uint64
	return access{int(word(b[:]) & math.MaxInt32), Key(word(b[8:])), word(b[16:]), word(b[24:])}
}

// refusal is why an access has not been served.
type refusal int

const (
	served refusal = iota
	noRegion
	outOfBounds
	notWritable
	interrupted
)

func (r refusal) String() string {
	switch r {
	case noRegion:
		return "no region has this key"
	case outOfBounds:
		return "the bytes are not all within the region"
	case notWritable:
		return "the region is read-only"
	}
	return "the transfer was cut short, as when its region is closed"
}

// service is the state of an endpoint's receives for requests and late replies.
type service struct {
	request worker.Request
	hooks   worker.Hooks
	encoded encodedAccess
	// put is the latest Put. While its data arrives, either target or refused is set.
	put     access
	target  *Region
	refused refusal
}

// parting is an endpoint's state in the exchange of closeTag and confirmTag.
type parting struct{ peerClosed, confirmSent, confirmed bool }

func (e *Endpoint) awaitRequest() {
	if e.hooks.OnDone == nil {
		e.hooks = worker.Hooks{Allocate: e.placeRequest, OnDone: e.serveRequest}
	}
	t := e.transfer(worker.AnyTag, nil)
	t.Hooks = &e.hooks
	e.engine.PostRecv(&e.in[requestContext], &t, &e.request)
}

// placeRequest returns where a request goes. Data that is refused gets no room, and so is dropped.
func (e *Endpoint) placeRequest(size int) datatype.Buffer {
	tag := e.request.Status().Tag
	if tag < firstID {
		return datatype.Of(e.encoded[:])
	}
	var memory []byte
	if tag != e.put.id || uint64(size) != e.put.size {
		e.refused = interrupted // its access has been withdrawn
	} else if e.target, memory, e.refused = e.w.resolve(e.put, ReadWrite); e.refused == served {
		e.target.transfers[&e.request] = true
	}
	return datatype.Of(memory)
}

func (e *Endpoint) serveRequest(r *worker.Request) {
	if e.target != nil {
		delete(e.target.transfers, r)
		e.target = nil
	}
	if e.engine.Failure(e.peer) != nil && (r.Err() != nil || r.Status().Tag != closeTag) {
		return
	}
	switch tag := r.Status().Tag; {
	case tag >= firstID && e.refused == served && r.Err() != nil:
		e.reply(tag, interrupted)
	case tag >= firstID:
		e.reply(tag, e.refused)
	case r.Err() != nil: // its sender has abandoned it
	case tag == getTag:
		e.serveGet(e.encoded.decode())
	case tag == putTag:
		e.put = e.encoded.decode()
	case tag == closeTag:
		e.peerClosed = true
		e.confirmIfDue()
	case tag == confirmTag:
		e.confirmed = true
	}
	e.awaitRequest()
}

func (e *Endpoint) serveGet(a access) {
	region, memory, refused := e.w.resolve(a, ReadOnly)
	if refused != served {
		e.reply(a.id, refused)
		return
	}
	t, r := e.transfer(a.id, memory), new(worker.Request)
	t.Hooks = &worker.Hooks{OnDone: func(*worker.Request) {
		delete(region.transfers, r)
		if r.Status().Cancelled {
			e.reply(a.id, interrupted)
		}
	}}
	region.transfers[r] = true
	e.engine.PostSend(&e.out[replyContext], &t, r)
}

// reply answers an access with no data.
func (e *Endpoint) reply(id int, r refusal) {
	t, c := e.transfer(id, nil), &e.out[replyContext]
	if r != served {
		c = &worker.Comm{Context: c.Context, Rank: int(r), Worker: e.engine}
	}
	e.engine.PostSend(c, &t, new(worker.Request))
}

// notify sends a request that has only a tag.
func (e *Endpoint) notify(tag int) {
	t := e.transfer(tag, nil)
	e.engine.PostSend(&e.out[requestContext], &t, new(worker.Request))
	e.engine.Flush()
}

// confirmIfDue lets a peer that is closing drop the link. The data of a long message may arrive after its closeTag.
func (e *Endpoint) confirmIfDue() {
	if e.peerClosed && e.receiving == 0 && !e.confirmSent {
		e.confirmSent = true
		e.notify(confirmTag)
	}
}

// awaitLateReply drops the replies that no receive takes, which are those to cancelled calls.
func (e *Endpoint) awaitLateReply() {
	var late *worker.Message
	t := e.transfer(worker.AnyTag, nil)
	t.Peer, t.Hooks = worker.AnySource, &worker.Hooks{OnDone: func(r *worker.Request) {
		if r.Err() == nil {
			drop := e.transfer(worker.AnyTag, nil)
			drop.Message = late
			e.engine.PostRecv(&e.in[replyContext], &drop, new(worker.Request))
			e.awaitLateReply()
		}
	}}
	e.engine.PostProbe(&e.in[replyContext], &t, &late, new(worker.Request))
}
