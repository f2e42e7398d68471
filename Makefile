# Go programs need none of this. It builds and installs the commands and the C library:
#
#   make install PREFIX=DIR

PREFIX ?= /usr/local
BUILD ?= build
GO ?= go

# Recipes read these from the environment, so that any character may appear in a path.
export PREFIX DESTDIR BUILD

.PHONY: all commands library mpich fortran install release generate fuzz clean

all: commands library mpich fortran

# gompirun is copied to other hosts, so it must not depend on this host's C library.
commands:
	CGO_ENABLED=0 $(GO) build -o "$$BUILD/bin/" ./cmd/...

# Keeps constants out of the executable segment. That is not every linker's default, and gold lacks the option.
SEPARATE_CODE = $(shell trial=$$(mktemp); $$($(GO) env CC) $$CGO_LDFLAGS -shared -Wl,-z,separate-code -x c /dev/null -o "$$trial" 2>/dev/null \
	&& echo -Wl,-z,separate-code; rm -f "$$trial")

# The Go runtime sends no signal to preempt a goroutine, and keeps the stacks that signal handlers run on large.
RUNTIME_SETTINGS = asyncpreemptoff=1,gcshrinkstackoff=1

# cabi/internal/link says why this is not -buildmode=c-shared.
library:
	@test "$$($(GO) env GOOS)" = linux || { echo 'The C library needs Linux; "make commands" builds the rest.' >&2; exit 1; }
	CGO_ENABLED=1 $(GO) build -buildmode=c-archive \
		-ldflags=-X=runtime.godebugDefault=$(RUNTIME_SETTINGS) -o "$$BUILD/obj/cabi.a" ./cabi
	mkdir -p "$$BUILD/lib"
	GOOS= GOARCH= CGO_ENABLED=0 $(GO) run ./cabi/internal/link "$$BUILD/obj/cabi.a" $$($(GO) env CC) -- -shared -o "$$BUILD/lib/libmpi_abi.so.1" \
		$(SEPARATE_CODE) -Wl,-soname,libmpi_abi.so.1,--version-script=cabi/install/exports.map,-Bsymbolic,-z,nodelete,-z,relro,-z,now \
		-static-libgcc -pthread $$CGO_LDFLAGS -ldl -lresolv

# The translation of MPICH's ABI, and an empty library that depends on it for each of MPICH's names. launcher/internal/mpich says why.
mpich:
	mkdir -p "$$BUILD/lib/gompi/mpich"
	$$($(GO) env CC) -std=gnu11 -O2 -fno-tree-vectorize -fPIC -fno-omit-frame-pointer -fvisibility=hidden -Icabi/include cabi/mpich/*.c -shared \
		-o "$$BUILD/lib/gompi/mpich/libgompi_mpich.so" $(SEPARATE_CODE) -Wl,-soname,libgompi_mpich.so,--version-script=cabi/mpich/exports.map,-Bsymbolic-functions,-z,nodelete,-z,defs,-z,relro,-z,now \
		-pthread $$CGO_LDFLAGS -ldl
	for name in libmpi.so.12 libmpich.so.12; do \
		$$($(GO) env CC) -shared -o "$$BUILD/lib/gompi/mpich/$$name" -Wl,-soname,$$name,--no-as-needed,--disable-new-dtags,-rpath,'$$ORIGIN' \
			"$$BUILD/lib/gompi/mpich/libgompi_mpich.so" $$CGO_LDFLAGS || exit; \
	done

# It is left out, with a message, where there is no gfortran. GOMPI_FC names another one, or if empty none.
fortran: library
	GO="$(GO)" sh cabi/fortran/build.sh "$$BUILD" $$($(GO) env CC)

install: all
	install -d "$$DESTDIR$$PREFIX/bin" "$$DESTDIR$$PREFIX/include" "$$DESTDIR$$PREFIX/lib/pkgconfig" \
		|| { echo 'Name a folder that you may write to: make install PREFIX=$$HOME/gompi' >&2; exit 1; }
	install "$$BUILD"/bin/* cabi/install/gompicc "$$DESTDIR$$PREFIX/bin"
	install cabi/install/gompicc "$$DESTDIR$$PREFIX/bin/gompicxx"
	install -m 644 cabi/include/*.h gpu/include/*.cuh "$$DESTDIR$$PREFIX/include"
	install "$$BUILD/lib/libmpi_abi.so.1" "$$DESTDIR$$PREFIX/lib"
	ln -sf libmpi_abi.so.1 "$$DESTDIR$$PREFIX/lib/libmpi_abi.so"
	install -D -t "$$DESTDIR$$PREFIX/lib/gompi/mpich" "$$BUILD"/lib/gompi/mpich/*
	install -D -m 644 cabi/install/valgrind.supp "$$DESTDIR$$PREFIX/share/gompi/valgrind.supp"
	install -m 644 cabi/install/gompi.pc "$$DESTDIR$$PREFIX/lib/pkgconfig"
	if [ -d "$$BUILD/fortran" ]; then sh cabi/install/fortran.sh "$$BUILD/fortran" "$$DESTDIR$$PREFIX"; fi
	sh cabi/install/common-names.sh "$$DESTDIR$$PREFIX"

# The archives and packages, for all platforms. CONTRIBUTING.md says what that needs.
release:
	GO="$(GO)" sh packaging/release.sh "$$BUILD/release"

# Run this after a change to the table in cabi/internal/abi or to a binding in cabi/internal/face.
generate:
	cd cabi && $(GO) run ./internal/gen

# Runs each fuzz target in turn, since go test takes only one.
FUZZTIME ?= 10s
fuzz:
	grep -ro --include='*_test.go' '^func Fuzz[A-Za-z]*' . | while IFS=': ' read -r file _ name; do \
		$(GO) test "$${file%/*}" -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) || exit; \
	done

clean:
	rm -f "$$BUILD/bin/gompirun" "$$BUILD/bin/gompi" "$$BUILD/bin/gompi-pmix" "$$BUILD"/lib/libmpi_abi.* "$$BUILD"/lib/gompi/mpich/* "$$BUILD"/obj/cabi.*
	rm -rf "$$BUILD/fortran" "$$BUILD/obj/fortran"
