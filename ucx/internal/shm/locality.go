package shm

import (
	"sync/atomic"

	"github.com/gompi/gompi/internal/base/locality"
)

// publishLocality writes this rank's locality to its mailbox. That happens once, before the
// job's first fence, so every rank of the node reads the same value ever after.
func (l *Lane) publishLocality(own locality.Locality) {
	numa, cache, nodes := l.layout.locality(l.domain.mailboxes(), l.me)
	atomic.StoreUint32(numa, own.NUMA)
	atomic.StoreUint32(cache, own.Cache)
	atomic.StoreUint64(nodes, uint64(own.Nodes))
}

// Locality implements lane.Shared.
func (l *Lane) Locality(peer int) locality.Locality {
	if local := l.local(peer); local >= 0 {
		return readLocality(l.layout, l.domain.mailboxes(), local)
	}
	if n := l.neighbor(peer); n != nil {
		return n.locality
	}
	return locality.Locality{}
}

func readLocality(y layout, mailboxes []byte, local int) locality.Locality {
	numa, cache, nodes := y.locality(mailboxes, local)
	return locality.Locality{NUMA: atomic.LoadUint32(numa), Cache: atomic.LoadUint32(cache), Nodes: locality.Nodes(atomic.LoadUint64(nodes))}
}
