package ucx

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/gompi/gompi/internal/ucx/worker"
)

// Access says what peers may do to a region.
type Access int

// The kinds of access.
const (
	ReadOnly  Access = iota // Get
	ReadWrite               // Get and Put
)

// Key names a region to the peers of its worker. It is random, and a program hands it out in a message.
type Key uint64

// Region is memory that peers can reach with Get and Put.
type Region struct {
	w      *Worker
	key    Key
	access Access
	// The engine's lock guards these.
	memory    []byte
	transfers map[*worker.Request]bool // those under way
}

// Register opens memory to each peer of the worker that knows its key. The worker serves them in the
// background. The program keeps its own use of the memory apart from theirs, as by a message after a Put.
func (w *Worker) Register(memory []byte, access Access) (*Region, error) {
	if access != ReadOnly && access != ReadWrite {
		return nil, fmt.Errorf("ucx: the access %d is neither ReadOnly nor ReadWrite", access)
	}
	r := &Region{w: w, access: access, memory: memory, transfers: map[*worker.Request]bool{}}
	if err := w.ifOpen(func() {
		for r.key == 0 || w.regions[r.key] != nil {
			var random [8]byte
			rand.Read(random[:])
			r.key = Key(binary.LittleEndian.Uint64(random[:]))
		}
		w.regions[r.key] = r
	}); err != nil {
		return nil, err
	}
	return r, nil
}

// Key returns the region's key, which is never 0.
func (r *Region) Key() Key {
	if r == nil {
		return 0
	}
	return r.key
}

// Close refuses later accesses, and returns once no peer can change the memory or get anything more of it.
// Accesses that are under way have 0.4 s to finish, and then fail.
func (r *Region) Close() error {
	if r == nil || r.w == nil {
		return errUnmade
	}
	engine := r.w.engine
	engine.Do(func() {
		delete(r.w.regions, r.key)
		r.memory = nil
		if len(r.transfers) == 0 {
			return
		}
		engine.AfterGrace(func() {
			for _, t := range slices.Collect(maps.Keys(r.transfers)) {
				if r.transfers[t] { // one that has ended may be in other use
					engine.Cancel(t, nil)
					engine.Abandon(t)
				}
			}
			engine.Wake()
		})
		engine.Until(func() bool { return len(r.transfers) == 0 }, nil)
	})
	return nil
}

// resolve returns the bytes of an access. It needs the engine's lock.
func (w *Worker) resolve(a access, need Access) (*Region, []byte, refusal) {
	switch r := w.regions[a.key]; {
	case r == nil:
		return nil, nil, noRegion
	case r.access < need:
		return nil, nil, notWritable
	case a.offset > uint64(len(r.memory)) || a.size > uint64(len(r.memory))-a.offset:
		return nil, nil, outOfBounds
	default:
		return r, r.memory[a.offset:][:a.size], served
	}
}

// Get fills dst from an offset of the peer's region. After an error, what dst holds is unknown.
func (e *Endpoint) Get(ctx context.Context, key Key, offset int, dst []byte) error {
	return e.access(ctx, getTag, key, offset, dst)
}

// Put writes src at an offset of the peer's region, and returns once it is there. If the key, the bounds
// or the access is wrong, nothing is written. After another error any part may be.
func (e *Endpoint) Put(ctx context.Context, key Key, offset int, src []byte) error {
	return e.access(ctx, putTag, key, offset, src)
}

func (e *Endpoint) access(ctx context.Context, tag int, key Key, offset int, data []byte) error {
	if err := e.enter(ctx); err != nil {
		return err
	}
	defer e.calls.RUnlock()
	var parts struct{ reply, access, data worker.Request }
	e.engine.Do(func() {
		e.lastAccess = (e.lastAccess + 1) % (math.MaxInt32 - firstID)
		id := firstID + e.lastAccess
		reply := e.transfer(id, nil)
		if tag == getTag {
			reply = e.transfer(id, data)
		}
		reply.Peer = worker.AnySource
		e.engine.PostRecv(&e.in[replyContext], &reply, &parts.reply)
		t := e.transfer(tag, access{id, key, uint64(offset), uint64(len(data))}.encode())
		e.engine.PostSend(&e.out[requestContext], &t, &parts.access)
		if tag == putTag {
			t = e.transfer(id, data)
			e.engine.PostSend(&e.out[requestContext], &t, &parts.data)
		}
		e.engine.Flush()
		e.engine.AwaitOrWithdraw(ctx.Done(), &parts.reply, &parts.data, &parts.access)
	})
	status, err := parts.reply.Status(), parts.reply.Err()
	if err == nil && !status.Cancelled && refusal(status.Source) != served {
		return fmt.Errorf("%w: %d bytes at offset %d: %v", ErrAccess, len(data), offset, refusal(status.Source))
	}
	err = e.outcome(ctx, status, err)
	if err != nil && ctx.Err() == nil && !errors.Is(err, ErrClosed) && !errors.Is(err, ErrPeerClosed) && !errors.Is(err, ErrPeerLost) {
		return fmt.Errorf("%w: %d bytes at offset %d: %v (%w)", ErrAccess, len(data), offset, interrupted, err)
	}
	return err
}
