// Package mpiio lets the ranks of a communicator share a file.
//
// [WriteArray] and [ReadArray] keep one distributed array in one file of NumPy's .npy format, and are
// all that a checkpoint needs. [File] is MPI's file, for any other layout.
//
// A collective call that fails on one rank fails on all. An error of the file system matches
// [mpi.ErrIO] and its cause, such as [io/fs.ErrNotExist] or [syscall.ENOSPC], on every rank.
// See docs/files.md.
package mpiio
