package rdma

import (
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/ucx/lane"
)

// PeerMemory implements lane.Direct.
func (n *nic) PeerMemory(peer int) (lane.PeerMemory, lane.Cost) {
	if !n.cma.allowed || !n.sameNode(peer) {
		return nil, lane.Cost{}
	}
	if n.job.InProcess != nil && peer < n.job.Peers() {
		return process(os.Getpid()), lane.Cost{Latency: copyLatency / 2, PerByte: copyPerByte}
	}
	q := n.pair(peer)
	if !q.direct() {
		return nil, lane.Cost{}
	}
	// The time of a system call differs severalfold between processors and
	// kernels, so it is measured. The least of a few leaves out interruptions.
	const samples = 4
	latency := time.Hour
	for range samples {
		start := time.Now()
		if !n.cma.readEntry(q, 0) {
			return nil, lane.Cost{}
		}
		latency = min(latency, time.Since(start))
	}
	return process(q.target.pid), lane.Cost{Latency: float64(latency), PerByte: q.perByte}
}

// process is the lane.PeerMemory of the process with this id.
type process uintptr

func (p process) Read(spans []lane.Span) error  { return p.copy(unix.SYS_PROCESS_VM_READV, spans) }
func (p process) Write(spans []lane.Span) error { return p.copy(unix.SYS_PROCESS_VM_WRITEV, spans) }

// copy passes the spans to the kernel in batches. Go's scheduler cannot interrupt
// a raw system call, so a batch has at most copyBudget bytes.
func (p process) copy(call uintptr, spans []lane.Span) error {
	const batch = 16
	var local [batch]unix.Iovec
	var remote [batch]unix.RemoteIovec
	for copied := 0; len(spans) > 0; { // copied counts bytes of spans[0]
		count, size := 0, 0
		for ; count < batch && size < copyBudget && len(spans) > 0; count++ {
			rest := spans[0].Local[copied:]
			n := min(len(rest), copyBudget-size)
			local[count].Base = unsafe.SliceData(rest)
			local[count].SetLen(n)
			remote[count] = unix.RemoteIovec{Base: uintptr(spans[0].Remote) + uintptr(copied), Len: n}
			size += n
			copied += n
			if n == len(rest) {
				spans, copied = spans[1:], 0
			}
		}
		if err := p.call(call, local[:count], remote[:count], size); err != nil {
			return err
		}
	}
	return nil
}

// call makes one system call. The kernel uses the pointers only during it. As a
// function of its own it has a prologue, where the goroutine can be preempted.
//
//go:noinline
func (p process) call(call uintptr, local []unix.Iovec, remote []unix.RemoteIovec, size int) error {
	n, _, errno := unix.RawSyscall6(call, uintptr(p),
		uintptr(unsafe.Pointer(&local[0])), uintptr(len(local)), uintptr(unsafe.Pointer(&remote[0])), uintptr(len(remote)), 0)
	switch {
	case errno != 0:
		return errno
	case int(n) < size:
		return unix.EFAULT
	}
	return nil
}
