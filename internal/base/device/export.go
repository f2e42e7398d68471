package device

import (
	"slices"
	"time"
	"unsafe"
)

type exportKey struct{ base, id uint64 }

func keyOf(r Region) exportKey { return exportKey{uint64(uintptr(r.Base)), r.ID} }

// An export is an allocation of this rank that peers may have mapped.
type export struct {
	region    Region
	handle    Handle
	err       error // some kinds of memory have no IPC handle
	importers []int // in ascending order
}

// Export returns the descriptor of a span. Call Share for each peer that may use it.
func (m *Manager) Export(s Span) (Descriptor, error) {
	if m.exports[keyOf(s.Region)] == nil {
		m.sweep(sweepLimit)
		if !Watch(s.Region, m.peers) {
			m.unwatched = append(m.unwatched, s.Region)
			m.sweepLater()
		}
	}
	return m.export(s)
}

// ExportBounce is Export for a bounce buffer, which is never freed.
func (m *Manager) ExportBounce(r Region) (Descriptor, error) { return m.export(Span{r, r.Base}) }

func (m *Manager) export(s Span) (Descriptor, error) {
	r := s.Region
	key := keyOf(r)
	e := m.exports[key]
	if e == nil {
		e = &export{region: r}
		e.handle, e.err = r.Device.Export(r)
		m.exports[key] = e
	}
	return Descriptor{e.handle, r.ID, key.base, uint64(r.Size), uint64(uintptr(s.Start)) - key.base}, e.err
}

// Exported returns the span of one of this rank's own descriptors, unless its
// memory has been freed.
func (m *Manager) Exported(d *Descriptor) (Span, bool) {
	e := m.exports[exportKey{d.Base, d.ID}]
	if e == nil {
		return Span{}, false
	}
	return Span{e.region, unsafe.Add(e.region.Base, d.Offset)}, true
}

// Share records that peer may map an exported region, and must be told when it is freed.
func (m *Manager) Share(r Region, peer int) {
	e := m.exports[keyOf(r)]
	if e == nil {
		return
	}
	if i, found := slices.BinarySearch(e.importers, peer); !found {
		e.importers = slices.Insert(e.importers, i, peer)
	}
}

const (
	// sweepLimit is the regions that the export of a new one checks. Each costs a call of the driver.
	sweepLimit = 64
	// The timer checks as many at each sweepPeriod, or enough to get through all in sweepsPerRound.
	sweepPeriod    = 50 * time.Millisecond
	sweepsPerRound = 20
)

// sweepLater keeps sweeping while there are unwatched regions. A freed one stays allocated for as
// long as a peer has it mapped, and the program may make no further call.
func (m *Manager) sweepLater() {
	if m.sweeper != nil || len(m.unwatched) == 0 {
		return
	}
	m.sweeper = time.AfterFunc(sweepPeriod, func() {
		m.peers.Locked(func() {
			m.sweeper = nil
			m.sweep(max(sweepLimit, len(m.unwatched)/sweepsPerRound))
			m.sweepLater()
		})
	})
}

// sweep unexports regions that the program has freed without telling the library,
// as a C program does with cudaFree. Each call goes on where the last one stopped.
func (m *Manager) sweep(limit int) {
	for range min(len(m.unwatched), limit) {
		if m.sweepNext <= 0 {
			m.sweepNext = len(m.unwatched)
		}
		m.sweepNext--
		r := m.unwatched[m.sweepNext]
		if now, _ := Locate(r.Base); now == r {
			continue
		}
		m.Unexport(r)
		last := len(m.unwatched) - 1
		m.unwatched[m.sweepNext] = m.unwatched[last]
		m.unwatched = m.unwatched[:last]
	}
}

// Unexport removes an exported region, and asks the peers that share it to unmap it.
func (m *Manager) Unexport(r Region) {
	key := keyOf(r)
	if e := m.exports[key]; e != nil {
		delete(m.exports, key)
		for _, peer := range e.importers {
			m.peers.Unmap(peer, r.ID)
		}
	}
}
