package worker

import (
	"slices"

	"github.com/gompi/gompi/internal/mpi/diag"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// The methods here say how fast the rank and its links are going. They need the lock, and only
// read what the message path counts anyway.

// Links returns the rails that the lanes have connected, with what was measured on each. A worker
// that has halted has none.
func (e *Engine) Links() (links []diag.Link) {
	if e.halted != nil {
		return nil
	}
	for _, l := range e.lanes {
		meter, ok := l.(lane.Meter)
		if !ok {
			continue
		}
		for _, r := range meter.Rails(nil) {
			links = append(links, diag.Link{
				Peer: r.Peer, Lane: l.Name(), Interface: r.Interface, Down: r.Down, Sent: uint64(r.Sent), Received: uint64(r.Received),
				Speed: r.Speed, Measured: r.Measured, RoundTrip: diag.SecondsOf(r.RoundTrip),
				Segments: uint64(r.Segments), Retransmissions: uint64(r.Retransmissions), Reconnections: r.Reconnections,
			})
		}
	}
	return links
}

// Carried returns the messages that this rank has sent to each peer, by any lane.
func (e *Engine) Carried() map[int]diag.Volume {
	carried := map[int]diag.Volume{}
	for _, ep := range e.endpoints {
		if ep != nil && ep.traffic.messages > 0 {
			carried[ep.peer] = diag.Volume{Messages: ep.traffic.messages, Bytes: ep.traffic.bytes}
		}
	}
	return carried
}

// Departed is Carried for the peers that have been removed, by the numbers that the launcher shows. Unless
// the job is profiled, all count as diag.OtherJob, so that the map does not grow. The caller must not change it.
func (e *Engine) Departed() map[int]diag.Volume { return e.externals.departedCarried }

// keepTraffic keeps the counts of a peer that is being removed.
func (e *Engine) keepTraffic(ep *endpoint, a *Address) {
	t, shown := &e.externals, diag.OtherJob
	if e.job.Profile && a.Launcher != "" && a.Launcher == e.job.Launcher {
		shown = a.ShownAs
	}
	if ep.traffic.messages > 0 {
		ep.addSent(t.departedSent)
		t.departedCarried[shown] = t.departedCarried[shown].Plus(diag.Volume{Messages: ep.traffic.messages, Bytes: ep.traffic.bytes})
	}
}

// Arrived is what has come from a peer over some links. Fragment is the most bytes that arrive at once.
type Arrived struct{ Messages, Bytes, Fragment uint64 }

// Arrived sums links by peer.
func (e *Engine) Arrived(links []diag.Link) map[int]Arrived {
	arrived := map[int]Arrived{}
	for _, l := range links {
		if ep := e.endpoints[l.Peer]; ep != nil {
			arrived[l.Peer] = Arrived{ep.arrivals, arrived[l.Peer].Bytes + l.Received, uint64(ep.maxFragment)}
		}
	}
	return arrived
}

// Arriving returns the peers, in order, from which a message has begun to arrive or has been asked for,
// and is not whole yet.
func (e *Engine) Arriving() (peers []int) {
	for _, ep := range e.endpoints {
		if ep != nil && ep.inbound.size != 0 {
			peers = append(peers, ep.peer)
		}
	}
	for _, rv := range e.rendezvous.all {
		if rv.op != nil && !rv.sending {
			peers = append(peers, rv.ep.peer)
		}
	}
	slices.Sort(peers)
	return slices.Compact(peers)
}

// HasWaiters reports whether a caller waits in the worker.
func (w *Worker) HasWaiters() bool {
	return len(w.waiting.parked) > 0 || w.waiting.pollers > w.waiting.away
}
