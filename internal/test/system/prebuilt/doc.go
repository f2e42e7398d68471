// Package prebuilt tests programs that were built for MPICH, in C, C++ and Python, on an installed gompi under
// gompirun --replace-mpi. Its tests need the build tag "system".
package prebuilt
