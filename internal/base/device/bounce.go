package device

import (
	"errors"
	"fmt"
	"math/bits"
	"os"
	"slices"
	"sync"
	"time"
)

// MaxBounce is the size of the largest bounce buffer.
const MaxBounce = 64 << 20

// minBounce is the unit in which drivers share memory between processes.
const minBounce = 2 << 20

// BouncePool keeps a device's bounce buffers. They are plain allocations, which always have an
// IPC handle, and stand in for a program's buffer that has none or is not contiguous.
//
// They last as long as the process. Freeing one would wait for all work of the device, which may
// itself be waiting for the library, and for every peer that has it mapped.
type BouncePool struct {
	mu   sync.Mutex
	idle []Region
	// late is closed when an allocation that TakeBounce has given up on has ended.
	late chan struct{}
}

// reservePatience bounds the wait for a new bounce buffer. The driver holds up allocations while
// another thread is blocked in it, as in cudaFree, and that thread may be waiting for a stream
// which waits for this call.
const reservePatience = 500 * time.Millisecond

var errHeldUp = errors.New("the driver allocates nothing while another thread waits in it for the device")

// TakeBounce returns a bounce buffer of at least size bytes on d.
func TakeBounce(d Device, size int) (Region, error) {
	size = max(1<<bits.Len(uint(max(size, 1)-1)), minBounce)
	p := d.Bounces()
	p.mu.Lock()
	defer p.mu.Unlock()
	// The latest to come back is the likeliest to be mapped by the peers.
	for i, r := range slices.Backward(p.idle) {
		if r.Size == size {
			p.idle = slices.Delete(p.idle, i, i+1)
			return r, nil
		}
	}
	if p.late != nil && !isClosed(p.late) {
		return Region{}, errHeldUp
	}
	return p.reserve(d, size)
}

// reserve allocates a buffer. One that comes too late joins the pool.
func (p *BouncePool) reserve(d Device, size int) (Region, error) {
	var region Region
	var err error
	done := make(chan struct{})
	go func() {
		region, err = d.Reserve(size)
		close(done)
	}()
	select {
	case <-done:
		return region, err
	case <-time.After(reservePatience):
	}
	p.late = done
	go func() {
		<-done
		if err == nil {
			ReturnBounce(region)
		}
	}()
	return Region{}, errHeldUp
}

// ReturnBounce gives back what TakeBounce returned, once no device uses it. It ignores the zero Region.
func ReturnBounce(r Region) {
	if r.Base == nil {
		return
	}
	p := r.Device.Bounces()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, r)
}

var bounceWarning sync.Once

// WarnOfNoBounce says, once, that data passes through the host because TakeBounce has failed.
func WarnOfNoBounce(cause error) {
	bounceWarning.Do(func() {
		fmt.Fprintf(os.Stderr, "gompi: warning: device data is staged through the host, for want of a bounce buffer: %v\n", cause)
	})
}
