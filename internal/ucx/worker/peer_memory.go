package worker

import "github.com/gompi/gompi/internal/ucx/lane"

// PeerMemory returns the address space of a peer on this node and the cost of
// one call on it, or nil if no lane reaches it.
func (w *Worker) PeerMemory(peer int) (lane.PeerMemory, lane.Cost) {
	for l := range w.lanesFor(peer) {
		if direct, ok := l.(lane.Direct); ok {
			return direct.PeerMemory(peer)
		}
	}
	return nil, lane.Cost{}
}
