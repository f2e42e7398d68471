#!/bin/sh
# Gives the installation at $1 the names that every MPI library has. They go in a folder of their own,
# so that they hide no other library until "gompi env" puts that folder on the paths.
# All links are relative, so the installation can be moved.
set -eu

install -d "$1/lib/gompi/bin" "$1/lib/gompi/include" "$1/lib/gompi/lib/pkgconfig"
CDPATH='' cd -- "$1/lib/gompi"

# link FOLDER FILE NAME... gives a file of the installation those names, in the same folder here.
link() {
	folder=$1 file=$2
	shift 2
	for name do
		ln -sf "../../../$folder/$file" "$folder/$name"
	done
}

link bin gompi gompi
link bin gompi-pmix gompi-pmix
link bin gompirun gompirun mpirun mpiexec
link bin gompicc gompicc mpicc
link bin gompicxx gompicxx mpicxx mpic++
link include mpi.h mpi.h
link include mpi-ext.h mpi-ext.h
link lib libmpi_abi.so.1 libmpi_abi.so.1 libmpi_abi.so libmpi.so libmpich.so

# These lie two folders deeper than gompi.pc, which finds the prefix from its own place.
for name in gompi mpi mpi-c mpi-cxx mpich ompi ompi-c ompi-cxx; do
	sed '/^prefix=/s|$|/../..|' ../pkgconfig/gompi.pc >"lib/pkgconfig/$name.pc"
	chmod 644 "lib/pkgconfig/$name.pc"
done
