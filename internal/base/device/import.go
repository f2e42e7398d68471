package device

import (
	"errors"
	"slices"
	"unsafe"
)

// importCache holds this rank's mappings of one peer's allocations.
type importCache struct {
	// byID has, for each allocation, an Import for each device that maps it.
	byID map[uint64][]*Import
	// byAddress gives the ID of the allocation last seen at an address of the peer's.
	byAddress rangeMap[uint64]
	latest    *Import // for Manager.Route
}

// Import is a peer's allocation, mapped on one device or about to be.
type Import struct {
	manager        *Manager
	cache          *importCache
	on             Device
	owner          UUID   // the peer's device
	id, base, size uint64 // as in the Descriptor
	refs           int
	stale          bool // unmap it when refs is 0
	// contested is set if others were still being unmapped, which may be why this one fails.
	contested bool

	mapped <-chan struct{} // closed once start and err are set
	start  unsafe.Pointer
	err    error
}

// ErrUnreachable means that a device has no peer access to another.
var ErrUnreachable = errors.New("no peer access between the devices")

// Import starts to map a peer's allocation, which is on the device owner, for the
// queues of on. The mapping, or its failure, is cached. Release it after use.
func (m *Manager) Import(peer int, d *Descriptor, owner UUID, on Device) *Import {
	cache := m.imports[peer]
	if cache == nil {
		cache = &importCache{byID: map[uint64][]*Import{}}
		m.imports[peer] = cache
	}
	for _, im := range cache.byID[d.ID] {
		if im.on == on {
			im.refs++
			return im
		}
	}
	for _, id := range cache.byAddress.overlapping(d.Base, d.Base+d.Size) {
		if id != d.ID { // the peer has reused the address, so it has freed what was there
			cache.invalidate(id)
		}
	}
	im := &Import{manager: m, cache: cache, on: on, owner: owner, id: d.ID, base: d.Base, size: d.Size, refs: 1}
	im.contested = !isClosed(m.tail)
	handle := d.Handle
	im.mapped = m.background(func() {
		if on.Link(owner) == Staged {
			im.err = ErrUnreachable
			return
		}
		im.start, im.err = on.Map(handle)
	})
	cache.byID[d.ID] = append(cache.byID[d.ID], im)
	cache.byAddress = cache.byAddress.with(d.Base, d.Base+d.Size, d.ID)
	cache.latest = im
	return im
}

// Address returns the address of the allocation, or nil while it is being mapped.
func (im *Import) Address() (unsafe.Pointer, error) {
	if !isClosed(im.mapped) {
		return nil, nil
	}
	if im.err != nil {
		return nil, im.err
	}
	return im.start, nil
}

// Release ends one use. The mapping stays cached for the next, unless it is stale.
func (im *Import) Release() {
	im.refs--
	if im.stale || im.contested && isClosed(im.mapped) && im.err != nil {
		im.invalidate()
	}
}

// invalidate marks the mapping stale, and closes it if it is not in use.
func (im *Import) invalidate() {
	im.stale = true
	if im.refs > 0 || !im.cache.remove(im) {
		return
	}
	im.manager.undo(im.mapped, func() {
		if im.err == nil {
			// Nobody waits for this mapping, and a broken context shows in the next transfer.
			_ = im.on.Unmap(im.start)
		}
	})
}

// invalidate invalidates the mappings of an allocation on every device.
func (c *importCache) invalidate(id uint64) {
	for _, im := range slices.Clone(c.byID[id]) {
		im.invalidate()
	}
}

// remove takes im out of the cache, and reports whether it was there.
func (c *importCache) remove(im *Import) bool {
	list := c.byID[im.id]
	i := slices.Index(list, im)
	if i < 0 {
		return false
	}
	if len(list) > 1 {
		c.byID[im.id] = slices.Delete(list, i, i+1)
		return true
	}
	delete(c.byID, im.id)
	if id, ok := c.byAddress.find(im.base); ok && id == im.id {
		c.byAddress = c.byAddress.without(im.base, im.base+im.size)
	}
	return true
}

// CloseImport unmaps an allocation of peer once it is out of use. Poll it until it
// reports that the mapping is closed.
func (m *Manager) CloseImport(peer int, id uint64) (closed bool) {
	if cache := m.imports[peer]; cache != nil && len(cache.byID[id]) > 0 {
		cache.invalidate(id)
		return false
	}
	return isClosed(m.tail)
}

// ClosePeerImports unmaps all allocations of a peer that has died, each once it is
// out of use.
func (m *Manager) ClosePeerImports(peer int) {
	if cache := m.imports[peer]; cache != nil {
		for id := range cache.byID {
			cache.invalidate(id)
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
