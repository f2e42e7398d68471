#!/bin/sh
# Adds the Fortran bindings that were built in $1 to the installation at $2.
set -eu

install cabi/install/gompicc "$2/bin/gompifort"
install -m 644 "$1/mpif.h" "$1/mpi.mod" "$1/mpi_f08.mod" "$2/include"
install "$1/libgompifort.so.1" "$2/lib"
ln -sf libgompifort.so.1 "$2/lib/libgompifort.so"
sed 's/^Name: gompi/&-fort/; s/^Description: .*/Description: MPI 5.0 for gfortran over gompi/; s/ -lmpi_abi/ -lgompifort&/' \
	cabi/install/gompi.pc >"$2/lib/pkgconfig/gompi-fort.pc"
chmod 644 "$2/lib/pkgconfig/gompi-fort.pc"
