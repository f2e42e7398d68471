// Package file implements MPI-IO without Go types, as a layer on the core: open files, views, file
// pointers, and independent and collective access. The bindings (mpi/mpiio, cabi) convert their
// arguments and their data representations, and call it.
//
// It touches no file while it holds the worker's lock. A nonblocking call runs on a goroutine of
// its own, so it needs no later call to go on. All of the program's data passes through Memory.
//
// # Terms
//
//   - A view's stream is the bytes that the view selects, side by side. An offset is into that
//     stream, and a position is a byte of the file.
//   - A run is a contiguous part of the file.
//   - An aggregator is a rank that accesses the file for the others in a collective call.
//   - A block is an aligned part of the file that one aggregator accesses at once.
package file
