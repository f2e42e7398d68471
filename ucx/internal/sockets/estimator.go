package sockets

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gompi/gompi/internal/ucx/lane"
)

// The estimates before any measurement, in nanoseconds and bytes per nanosecond.
const (
	hostLatency  = 5000 // the two hosts' part of a one-way trip
	wireLatency  = 20000
	loopbackRate = 4
	unknownRate  = 0.125 // 1 Gbit/s
)

const (
	// sampleTime is the least busy time that makes one sample of a rate.
	sampleTime = 2 * time.Millisecond
	// unsentTime is how much unsent data a socket may hold, as the time it takes to
	// send. Less would let the link fall idle between Polls; more would delay messages.
	unsentTime = float64(2 * time.Millisecond)
	minUnsent  = 32 << 10
	minRate    = 1e-5
	// enoughSamples is how many it takes to believe that a rail is slow.
	enoughSamples = 4
	// The samples may have shown a slow receiver, and a rail without messages may get no more. So
	// they expire, after beliefFactor times what it would take to gather them again.
	beliefFactor = 100
)

// estimator estimates the bandwidth of a rail from its transfers.
type estimator struct {
	rate    float64 // bytes per nanosecond
	latency float64
	// peak follows the samples up at once and down slowly. It tells the rail's capacity even
	// if the receiver has been slow of late.
	peak float64
	// calibrated is true once a new sample is averaged into rate instead of replacing it.
	calibrated bool
	// samples counts those on the present connection that have not expired.
	samples   int
	sampledAt time.Duration // 0 if there has never been one

	// The last observation, and the sample being accumulated.
	at                 time.Duration
	written, delivered int64
	busyTime           time.Duration
	busyBytes          int64
}

// observe records that the rail had delivered so many bytes in all by now, and
// reports whether the rate changed. An interval in which the rail was always busy
// measures its bandwidth. Any other gives only a lower bound.
func (e *estimator) observe(now time.Duration, delivered int64, busy bool) bool {
	elapsed, bytes := now-e.at, delivered-e.delivered
	e.at, e.delivered = now, delivered
	if !busy {
		atLeast := float64(bytes) / float64(elapsed+1)
		if bytes < 4*minFragment || atLeast <= e.rate {
			return false
		}
		e.rate += (min(atLeast, 2*e.rate) - e.rate) / 8
		e.peak = max(e.peak, e.rate)
		return true
	}
	e.busyTime, e.busyBytes = e.busyTime+elapsed, e.busyBytes+bytes
	if e.busyTime < sampleTime || e.busyBytes < 4*minFragment {
		return false
	}
	sample := max(float64(e.busyBytes)/float64(e.busyTime), minRate)
	e.busyTime, e.busyBytes = 0, 0
	e.peak = max(sample, e.peak-e.peak/16)
	e.samples, e.sampledAt = e.samples+1, now
	if e.calibrated {
		sample = e.rate + (sample-e.rate)/4
	}
	e.rate, e.calibrated = sample, true
	return true
}

// expire forgets the samples if the latest is too old.
func (e *estimator) expire(now time.Duration) {
	eachSample := max(float64(sampleTime), 4*minFragment/max(e.peak, minRate))
	if float64(now-e.sampledAt) > beliefFactor*enoughSamples*eachSample {
		e.samples = 0
	}
}

// restart begins the measurements of a new connection, after so many bytes on earlier ones.
func (e *estimator) restart(sent int64) {
	e.written, e.delivered = sent, sent
	e.samples, e.busyTime, e.busyBytes = 0, 0, 0
}

func initialEstimate(p path) estimator {
	if p.loopback() {
		return estimator{rate: loopbackRate, latency: hostLatency, calibrated: true}
	}
	return estimator{rate: min(p.reportedRate(), loopbackRate), latency: hostLatency + wireLatency}
}

// reportedRate returns the speed that the path's interfaces report, or else a guess.
func (p path) reportedRate() float64 {
	if p.mbits == 0 {
		return unknownRate
	}
	return float64(p.mbits) / 8000
}

// configure sets the socket options of a new connection, and the first estimate of a new path.
func (r *rail) configure() {
	if r.estimator.rate == 0 || !r.detour && r.home != r.path {
		r.estimator = initialEstimate(r.path)
	}
	if !r.detour {
		r.home = r.path
	}
	r.estimator.restart(r.sent)
	if r.link.mesh.system.linux && r.path.loopback() {
		tuneLoopback(r.fd)
	} else if r.link.mesh.system.linux {
		avoidBBR(r.fd)
	}
	r.tuneSendQueue(true)
}

// measure updates the estimate after a write.
func (r *rail) measure(wasBlocked bool) {
	l, m, e := r.link, r.link.mesh, &r.estimator
	inSocket, known := m.system.unacknowledged(r.fd)
	delivered := r.sent - int64(inSocket)
	// The rail was busy throughout if some of the previous write is still undelivered.
	busy := known && delivered+minFragment <= e.written || !known && wasBlocked
	e.written = r.sent
	if now := time.Since(m.created); slices.Contains(l.usable, r) && e.observe(now, delivered, busy) {
		for _, each := range l.usable {
			each.estimator.expire(now)
		}
		r.tuneSendQueue(false)
		l.updateCost()
		l.choosePrimary()
	}
}

// tuneSendQueue limits the socket's unsent data to unsentTime at the estimated rate.
// For a fresh connection it also takes the latency from the kernel's round-trip time.
func (r *rail) tuneSendQueue(fresh bool) {
	if !r.link.mesh.system.linux || r.path.loopback() {
		return
	}
	limitUnsent(r.fd, max(int(r.estimator.rate*unsentTime), minUnsent))
	if !fresh {
		return
	}
	if rtt := readKernelStats(r.fd).minRoundTrip; rtt > 0 {
		r.estimator.latency = hostLatency + float64(rtt)/2
	}
}

// predictRoute sets the route from the interfaces' reported speeds.
func (l *Link) predictRoute(paths []path) {
	names, rate := make([]string, len(paths)), 0.0
	for i, p := range paths {
		names[i], rate = p.local, rate+initialEstimate(p).rate
	}
	cost := lane.Cost{Latency: initialEstimate(paths[0]).latency, PerByte: 1 / rate}
	l.route = lane.Route{Message: cost, Rails: len(paths), Via: strings.Join(names, ", "), Predicted: true}
}

// updateRoute sets the route from the usable rails.
func (l *Link) updateRoute() {
	if len(l.usable) == 0 {
		return
	}
	paths := make([]path, len(l.usable))
	for i, r := range l.usable {
		paths[i] = r.path
	}
	l.predictRoute(paths)
	l.updateCost()
	l.route.Predicted = false
}

// updateCost sets the route's cost from the rails' estimates.
func (l *Link) updateCost() {
	rate, latency := 0.0, math.Inf(1)
	for _, r := range l.usable {
		rate, latency = rate+r.estimator.rate, min(latency, r.estimator.latency)
	}
	l.route.Message = lane.Cost{Latency: latency, PerByte: 1 / rate}
}
