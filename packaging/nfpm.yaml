# release.sh sets the variables. The installation has a folder of its own, so that its mpi.h and
# libraries hide no other MPI's. Its commands find it through the links.
name: gompi
version: ${VERSION}
arch: ${ARCH}
section: devel
maintainer: The gompi maintainers
description: |-
  MPI runtime with launcher, tools, and C and Fortran libraries
  gompirun starts Go, C and Fortran programs on one host or many.
homepage: https://github.com/gompi/gompi
license: Apache-2.0
suggests: [gcc, gfortran]
overrides:
  deb: {depends: ["libc6 (>= ${GLIBC})"]}
  rpm: {depends: ["glibc >= ${GLIBC}"]}
contents:
  - {src: "${TREE}", dst: /usr/lib/gompi, type: tree, expand: true}
  - {src: /usr/lib/gompi/bin/gompi, dst: /usr/bin/gompi, type: symlink}
  - {src: /usr/lib/gompi/bin/gompirun, dst: /usr/bin/gompirun, type: symlink}
  - {src: /usr/lib/gompi/bin/gompi-pmix, dst: /usr/bin/gompi-pmix, type: symlink}
  - {src: /usr/lib/gompi/bin/gompicc, dst: /usr/bin/gompicc, type: symlink}
  - {src: /usr/lib/gompi/bin/gompicxx, dst: /usr/bin/gompicxx, type: symlink}
  - {src: /usr/lib/gompi/bin/gompifort, dst: /usr/bin/gompifort, type: symlink}
  - {src: "${SHARE}/doc/gompi", dst: /usr/share/doc/gompi, type: tree, expand: true}
  - {src: "${SHARE}/man/man1/*", dst: /usr/share/man/man1/, expand: true}
  - {src: "${SHARE}/bash-completion/completions/*", dst: /usr/share/bash-completion/completions/, expand: true}
  - {src: "${SHARE}/fish/vendor_completions.d/*", dst: /usr/share/fish/vendor_completions.d/, expand: true}
  - {src: "${SHARE}/zsh/site-functions/*", dst: /usr/share/zsh/site-functions/, expand: true, packager: rpm}
  - {src: "${SHARE}/zsh/site-functions/*", dst: /usr/share/zsh/vendor-completions/, expand: true, packager: deb}
