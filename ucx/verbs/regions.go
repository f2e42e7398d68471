package verbs

import (
	"hash/crc32"
	"math/rand/v2"
	"slices"

	"github.com/gompi/gompi/internal/base/freelist"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/ucx/verbs/internal/card"
	"github.com/gompi/gompi/ucx/verbs/internal/regcache"
)

// A lane.Key cannot hold an address and a card's key for each port. It is the slot of an entry in a
// table, and above that a serial number. A peer reads the entry remotely, and checks its operation
// against it. So a bad one is refused without a card's refusal, which would stop the connection,
// and also while the registration lives on in the cache.
const (
	maxRegions = 1 << 12 // slot 0 is never given out
	entrySize  = 64
	wordSize   = 8
)

func slotOf(key lane.Key) int { return int(key % maxRegions) }

// regionEntry is a region as peers see it.
type regionEntry struct {
	key        lane.Key
	base, size uint64
	access     lane.Access
	remoteKeys [maxPorts]uint32
}

// The checksum ends an entry. It exposes one that was read while it changed.
const checksumAt = entrySize - 4

func (e *regionEntry) encode(b []byte) {
	b = le.AppendUint64(le.AppendUint64(le.AppendUint64(b[:0], uint64(e.key)), e.base), e.size)
	for _, key := range e.remoteKeys {
		b = le.AppendUint32(b, key)
	}
	b = append(b, byte(e.access))[:entrySize]
	le.PutUint32(b[checksumAt:], crc32.ChecksumIEEE(b[:checksumAt]))
}

func decodeEntry(b []byte) (e regionEntry, ok bool) {
	e = regionEntry{key: lane.Key(le.Uint64(b)), base: le.Uint64(b[8:]), size: le.Uint64(b[16:]), access: lane.Access(b[24+4*maxPorts])}
	for i := range e.remoteKeys {
		e.remoteKeys[i] = le.Uint32(b[24+4*i:])
	}
	return e, le.Uint32(b[checksumAt:]) == crc32.ChecksumIEEE(b[:checksumAt])
}

type regionTable struct {
	shared []byte // the encoded entries, which every port has registered
	list   []region
	free   freelist.List[int]
	serial uint64
}

type region struct {
	key          lane.Key
	bytes        []byte          // kept alive
	registration *regcache.Entry // nil if it is empty
}

func (t *regionTable) init() (err error) {
	t.list, t.serial = make([]region, 1), rand.Uint64()
	t.shared, err = mapMemory(maxRegions * entrySize)
	return err
}

func (t *regionTable) entry(slot int) []byte { return t.shared[slot*entrySize:][:entrySize] }

func (a *adapter) Register(bytes []byte, access lane.Access) (lane.Key, bool) {
	t := &a.regions
	if t.free.Len() == 0 && len(t.list) == maxRegions {
		return 0, false
	}
	r, e := region{bytes: bytes}, regionEntry{base: addressOf(bytes), size: uint64(len(bytes)), access: access}
	if len(bytes) > 0 {
		var err error
		// Only the end of a registration shuts out a peer that has looked the region up already.
		r.registration, err = a.pin(bytes, rightsFor(access), access&(lane.Lasting|lane.Cancellable) == 0)
		if err != nil {
			return 0, false
		}
		for i, each := range r.registration.Regions {
			e.remoteKeys[i] = each.RemoteKey
		}
	}
	slot, ok := t.free.Get()
	if !ok {
		slot, t.list = len(t.list), append(t.list, region{})
	}
	t.serial++
	r.key = lane.Key(t.serial*maxRegions + uint64(slot))
	t.list[slot], e.key = r, r.key
	e.encode(t.entry(slot))
	return r.key, true
}

// rightsFor lets this rank's own reads fill a region that grants peers nothing.
func rightsFor(access lane.Access) (rights card.Access) {
	if access&lane.RemoteRead != 0 {
		rights |= card.RemoteRead
	}
	if access&lane.RemoteWrite != 0 {
		rights |= card.RemoteWrite | card.LocalWrite
	}
	if access&lane.RemoteAtomic != 0 {
		rights |= card.RemoteAtomic | card.LocalWrite
	}
	if rights == 0 {
		return card.LocalWrite
	}
	return rights
}

// pin registers memory, and warns the user if that is slow or fails. Most hosts refuse device
// memory, which is then staged as on any other lane.
func (a *adapter) pin(memory []byte, rights card.Access, cached bool) (e *regcache.Entry, err error) {
	if rights&card.RemoteAtomic != 0 && slices.ContainsFunc(a.ports, func(p *port) bool { return !p.address.Atomics }) {
		return nil, errNoAtomics
	}
	if cached {
		e, err = a.cache.Acquire(memory, rights)
	} else {
		e, err = a.cache.Register(memory, rights)
	}
	switch job := a.job; {
	case onDevice(memory):
	case err != nil:
		a.warnOnce("cannot register %d bytes, and copies what it cannot register: %v", len(memory), explainPinning(err))
	case cached && a.uncached != nil && slices.Index(job.Node, job.Node[job.Rank]) == job.Rank: // one rank speaks for its node
		a.warnOnce("is slower than it can be: %v", a.Limited())
	}
	return e, err
}

func (a *adapter) Deregister(key lane.Key) {
	t, slot := &a.regions, slotOf(key)
	if slot == 0 || slot >= len(t.list) || t.list[slot].key != key {
		return
	}
	clear(t.entry(slot))
	if r := t.list[slot].registration; r != nil {
		a.cache.Release(r)
	}
	t.list[slot] = region{}
	t.free.Put(slot)
}
