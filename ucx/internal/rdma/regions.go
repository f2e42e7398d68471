package rdma

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"os"

	"github.com/gompi/gompi/internal/base/freelist"
	"github.com/gompi/gompi/internal/base/memorder"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// A key has the region's index in the table in its low bits, and a serial number
// above. Index 0 is never given out.
const (
	slotBits   = 13
	maxRegions = 1 << slotBits
)

func slotOf(key lane.Key) int { return int(key % maxRegions) }

// region is a registered memory region.
type region struct {
	key    lane.Key
	bytes  []byte
	access lane.Access
}

// regionTable is a rank's table of registrations.
type regionTable struct {
	list   []region
	free   freelist.List[int] // unused indexes of list
	serial uint64
	// shared is a copy of list at a fixed address, which the node's other ranks read
	// with CMA. It is nil if they cannot.
	shared *[maxRegions]sharedEntry
	cookie uint64 // random seed of the checksums
}

// sharedEntry is a region as another process reads it, possibly while it changes.
// The checksum exposes a torn read, and memory that is not this table at all.
type sharedEntry struct {
	key, base, sizeAndAccess, checksum uint64
}

const (
	entrySize = 32
	// The low sizeBits of sizeAndAccess are the size, and the rest the lane.Access.
	sizeBits = 56
)

func (e *sharedEntry) computeChecksum(cookie uint64) uint64 {
	for _, word := range [...]uint64{e.key, e.base, e.sizeAndAccess} {
		high, low := bits.Mul64(cookie^word, 0x9e3779b97f4a7c15)
		cookie = high ^ low
	}
	return cookie
}

func (t *regionTable) init() {
	t.list, t.serial, t.cookie = make([]region, 1), rand.Uint64(), rand.Uint64()
}

// share makes the copy that other processes read. Its entry 0 lets a peer check that it found the table.
func (t *regionTable) share() {
	t.shared = new([maxRegions]sharedEntry)
	for slot := range t.list {
		t.publish(slot)
	}
}

func (t *regionTable) publish(slot int) {
	r := &t.list[slot]
	e := sharedEntry{key: uint64(r.key), base: addressOf(r.bytes), sizeAndAccess: uint64(len(r.bytes)) | uint64(r.access)<<sizeBits}
	e.checksum = e.computeChecksum(t.cookie)
	t.shared[slot] = e
}

func (t *regionTable) register(bytes []byte, access lane.Access) (lane.Key, bool) {
	slot, ok := t.free.Get()
	if !ok {
		slot = len(t.list)
		if slot == maxRegions {
			return 0, false
		}
		t.list = append(t.list, region{})
	}
	t.serial++
	key := lane.Key(t.serial<<slotBits | uint64(slot))
	t.list[slot] = region{key, bytes, access}
	if t.shared != nil {
		t.publish(slot)
	}
	return key, true
}

func (t *regionTable) find(key lane.Key) *region {
	if slot := slotOf(key); slot > 0 && slot < len(t.list) && t.list[slot].key == key {
		return &t.list[slot]
	}
	return nil
}

func (t *regionTable) deregister(key lane.Key) {
	r := t.find(key)
	if r == nil {
		return
	}
	if t.shared != nil {
		memorder.StoreAndFence(&t.shared[slotOf(key)].key, 0)
	}
	*r = region{}
	t.free.Put(slotOf(key))
}

func (t *regionTable) clear() {
	for _, r := range t.list {
		t.deregister(r.key)
	}
}

// resolve returns the bytes from start to end of a region that grants need.
func (t *regionTable) resolve(key lane.Key, start, end uint64, need lane.Access) ([]byte, status) {
	r := t.find(key)
	if r == nil {
		return nil, badKey
	}
	if s := checkAccess(uint64(len(r.bytes)), r.access, start, end, need); s != success {
		return nil, s
	}
	return r.bytes[start:end], success
}

func checkAccess(size uint64, granted lane.Access, start, end uint64, need lane.Access) status {
	switch {
	case granted&need == 0:
		return badAccess
	case start > end || end > size:
		return badBounds
	}
	return success
}

// tableAddress tells a process on the same node where a rank's shared table is. It
// is zero if there is none.
type tableAddress struct{ pid, table, cookie uint64 }

const tableAddressSize = 24

func (t *regionTable) address() tableAddress {
	if t.shared == nil {
		return tableAddress{}
	}
	return tableAddress{uint64(os.Getpid()), addressOf(t.shared[0].bytes()), t.cookie}
}

func (l tableAddress) encode() []byte {
	var encoded []byte
	for _, word := range [...]uint64{l.pid, l.table, l.cookie} {
		encoded = binary.LittleEndian.AppendUint64(encoded, word)
	}
	return encoded
}

func splitAddress(encoded []byte) (l tableAddress, sockets []byte) {
	if len(encoded) < tableAddressSize {
		return tableAddress{}, nil
	}
	word := binary.LittleEndian.Uint64
	return tableAddress{word(encoded), word(encoded[8:]), word(encoded[16:])}, encoded[tableAddressSize:]
}
