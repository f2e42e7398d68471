package sockets

import (
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const hasLinux = true

// Tuning is best effort: a connection works without any of it.

// tuneLoopback selects reno, which does not pace: loopback has no network to protect.
func tuneLoopback(fd int) {
	_ = unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno")
}

// avoidBBR replaces BBR, where it is the host's default, by a congestion control that
// does not pace. Under BBR, bursts that alternate with silence, as in a pipelined
// collective, stall for tens of milliseconds on an idle link.
func avoidBBR(fd int) {
	name, err := unix.GetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION)
	if err == nil && strings.HasPrefix(name, "bbr") && unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "cubic") != nil {
		tuneLoopback(fd) // an unprivileged user may always select reno
	}
}

// limitUnsent bounds the bytes that wait in the socket ahead of a new message.
func limitUnsent(fd, bytes int) {
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, bytes)
}

// readKernelStats returns zeros if the system does not tell. It leaves out the retransmissions
// that the peer has reported as duplicates: on a sound link, TCP repeats the tail of many a short
// message only because its acknowledgement was delayed.
func readKernelStats(fd int) kernelStats {
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		return kernelStats{}
	}
	k := kernelStats{
		roundTrip: time.Duration(info.Rtt) * time.Microsecond,
		segments:  int64(info.Data_segs_out), retransmissions: max(int64(info.Total_retrans)-int64(info.Dsack_dups), 0),
	}
	if info.Min_rtt != ^uint32(0) {
		k.minRoundTrip = time.Duration(info.Min_rtt) * time.Microsecond
	}
	return k
}

// unanswered reports whether the peer's host has ignored two retransmissions or probes in
// a row, for some time. A host whose rank merely does not read answers.
func unanswered(fd int) bool {
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	return err == nil && max(info.Retransmits, info.Probes) >= 2 && time.Duration(info.Last_ack_recv)*time.Millisecond > watchPeriod
}

// epoll finds the readable among many sockets in one call.
type epoll struct {
	fd     int
	events [64]unix.EpollEvent
}

func newEpoll() *epoll {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil
	}
	return &epoll{fd: fd}
}

func (e *epoll) add(fd int) bool {
	return unix.EpollCtl(e.fd, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)}) == nil
}

func (e *epoll) remove(fd int) { _ = unix.EpollCtl(e.fd, unix.EPOLL_CTL_DEL, fd, nil) }

func (e *epoll) ready(fds []int32) []int32 {
	for _, event := range e.events[:rawReady(e.fd, e.events[:])] {
		fds = append(fds, event.Fd)
	}
	return fds
}
