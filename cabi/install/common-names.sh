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

# package FILE NAME... does that for pkg-config. The copies lie two folders deeper than the file, which finds the prefix from its own place.
package() {
	file=$1
	shift
	for name do
		sed '/^prefix=/s|$|/../..|' "../pkgconfig/$file.pc" >"lib/pkgconfig/$name.pc"
		chmod 644 "lib/pkgconfig/$name.pc"
	done
}

package gompi gompi mpi mpi-c mpi-cxx mpich ompi ompi-c ompi-cxx

if [ -e ../../bin/gompifort ]; then
	link bin gompifort gompifort mpifort mpif90 mpif77
	link lib libgompifort.so.1 libgompifort.so.1 libgompifort.so libmpifort.so
	for file in mpif.h mpi.mod mpi_f08.mod; do
		link include $file $file
	done
	package gompi-fort gompi-fort mpi-fort ompi-fort
fi
