//go:build !linux

package sockets

import "golang.org/x/sys/unix"

// hasLinux being false, nothing below is called, or it has nothing to tell.
const hasLinux = false

func rawRead(int, []byte, []byte) (int, unix.Errno)                { return 0, unix.ENOSYS }
func rawWrite(int, []byte, []byte, []byte, bool) (int, unix.Errno) { return 0, unix.ENOSYS }
func outputQueue(int) int                                          { return 0 }
func tuneLoopback(int)                                             {}
func avoidBBR(int)                                                 {}
func limitUnsent(int, int)                                         {}
func readKernelStats(int) kernelStats                              { return kernelStats{} }
func unanswered(int) bool                                          { return false }

type epoll struct{ fd int }

func newEpoll() *epoll                   { return nil }
func (*epoll) add(int) bool              { return false }
func (*epoll) remove(int)                {}
func (*epoll) ready(fds []int32) []int32 { return fds }
