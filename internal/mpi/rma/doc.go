// Package rma is MPI's one-sided communication on untyped memory. It owns
// windows, their epochs and locks, and the protocol between an origin and a
// target. It knows nothing of Go's or C's types, and uses the message engine
// only through worker.go.
//
// An origin reaches a target in one of four ways.
//
//   - Mapped: its own memory, and allocated memory on its node. It loads and
//     stores (mapped.go).
//   - Neighbor: the program's own host memory on its node, where the system lets
//     one process read and write another. It copies with system calls
//     (neighbor.go), or leaves the operation in a queue in shared memory, for
//     either side to apply (queue.go).
//   - Remote: contiguous host memory on another node, where an RDMA lane carries the
//     messages. The lane reads and writes it (remote.go), and updates single words
//     (remote_atomic.go).
//   - Messages: everything else. It sends requests (issue.go), which the target's
//     server applies in order (server.go), on whichever goroutine is making
//     progress there.
//
// As in Open MPI's osc/rdma, each rank's epoch lock, accumulate lock and
// post/complete counters lie in the node's shared memory for every flavor of
// window. All ways use them, so they can be mixed on one target.
//
// Exported methods are safe from any goroutine, and their errors name the call.
// Unexported ones are called without the worker's lock, unless their name ends in
// Locked or they belong to an operation, the server or a task.
package rma
