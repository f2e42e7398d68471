#!/bin/sh
# build.sh BUILD CC... builds the Fortran bindings into BUILD/fortran.
# It runs in the repository's root, after the C library is in BUILD/lib. Without gfortran it says so and builds nothing.
set -euf

build=$1 compiler=${GOMPI_FC-gfortran}
shift
out=$build/fortran work=$build/obj/fortran
rm -rf "$out"

skip() {
	echo "Leaving out the Fortran bindings: $1." >&2
	exit 0
}
[ -n "$compiler" ] || skip 'GOMPI_FC is empty'
if ! version=$($compiler --version 2>/dev/null); then
	[ -n "${GOMPI_FC-}" ] || skip 'there is no gfortran, and GOMPI_FC names no other'
	echo "GOMPI_FC is $compiler, which does not run." >&2
	exit 1
fi
case $version in
'GNU Fortran'*) ;;
*) skip "they need gfortran, and $compiler is another compiler" ;;
esac
version=$($compiler -dumpversion) target=$($compiler -dumpmachine) wanted=$("$@" -dumpmachine)
[ "${version%%.*}" -ge 8 ] || skip "they need gfortran 8 or later, and $compiler is version $version"
[ "${target%%-*}" = "${wanted%%-*}" ] || skip "$compiler compiles for $target, and the C compiler for $wanted"

mkdir -p "$work" "$out"
GOOS='' GOARCH='' CGO_ENABLED=0 ${GO:-go} run ./cabi/internal/fortran "$work"

# The modules are only interfaces, apart from the comparison of handles. They compile while the C does.
sources=$PWD/cabi
(
	CDPATH='' cd -- "$work"
	$compiler -O2 -fPIC -c gompi_types.f90
	$compiler -fsyntax-only mpi.f90 mpi_f08.f90
) &
modules=$!
# The procedures only pass arguments on. More optimization gains nothing there, and takes twice as long.
set -- "$@" -std=gnu11 -Wall -fPIC -fno-plt -fno-omit-frame-pointer -I"$sources/include" -I"$sources/fortran"
"$@" -Og -c -o "$work/procedures.o" "$work/procedures.c"
wait $modules
"$@" -O2 -shared -o "$out/libgompifort.so.1" "$work/procedures.o" "$work/gompi_types.o" \
	cabi/fortran/arguments.c cabi/fortran/callbacks.c cabi/fortran/sections.c cabi/fortran/special.c \
	-Wl,-soname,libgompifort.so.1,-z,defs,-z,nodelete,-z,relro,-z,now,--enable-new-dtags,-rpath,'$ORIGIN' \
	-pthread "$build/lib/libmpi_abi.so.1" ${CGO_LDFLAGS-}

cp "$work/mpif.h" "$work/mpi.mod" "$work/mpi_f08.mod" "$out"
