#!/bin/sh
# release.sh OUT builds the archives and packages into the folder OUT. It runs in the repository's root, on Linux.
# VERSION names the release, and PLATFORMS may name fewer than all.
set -eu

out=$1 go=${GO:-go} nfpm=${NFPM:-${GO:-go} run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.43.4}
platforms=${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}
if [ -z "${VERSION-}" ]; then
	VERSION=$(git describe --tags --match 'v[0-9]*' 2>/dev/null) || VERSION=0.0.0-$(git log -1 --format=%cd.g%h --date=format:%Y%m%d)
fi
VERSION=${VERSION#v}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM
mkdir -p "$out"
umask 022

# tools_for ARCH prints what goes before gcc and gfortran, to compile for Linux on ARCH.
tools_for() {
	case $1 in
	"$($go env GOHOSTARCH)") ;;
	amd64) echo x86_64-linux-gnu- ;;
	arm64) echo aarch64-linux-gnu- ;;
	esac
}

for platform in $platforms; do
	case $platform in
	darwin/amd64 | darwin/arm64) continue ;;
	linux/amd64 | linux/arm64) ;;
	*) echo "There is no release for $platform." >&2; exit 1 ;;
	esac
	for compiler in "$(tools_for "${platform#*/}")gcc" "$(tools_for "${platform#*/}")gfortran"; do
		command -v "$compiler" >/dev/null || { echo "$platform needs $compiler. Install it, or leave that out of PLATFORMS." >&2; exit 1; }
	done
done

make commands BUILD="$work/host" >/dev/null
# Go takes the version that the programs report from git, and has no flag for it.
reported=$("$work/host/bin/gompirun" --version)
case $VERSION:$reported in
0.0.0-*:*\ v0.0.0-* | *:*" v$VERSION "*) ;;
*) echo "Warning: the files are named $VERSION, but the programs will report \"$reported\". Build a release from a clean checkout of its tag." >&2 ;;
esac
$go run ./packaging/internal/manual "$work/host/bin" "$work/share"
mkdir -p "$work/share/doc/gompi"
cp -R docs ./*.md LICENSE "$work/share/doc/gompi"

# The licences of the modules that are linked in ask for their texts beside the binaries. Each folder's name says where the source is.
$go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}' ./cmd/... ./cabi >"$work/modules"
echo "go $($go env GOROOT)" >>"$work/modules"
sort -u "$work/modules" | while read -r module folder; do
	install -D -m 644 -t "$work/share/doc/gompi/licenses/$module" "$folder"/LICENSE*
done

for platform in $platforms; do
	os=${platform%/*} arch=${platform#*/}
	name=gompi-$VERSION-$os-$arch
	tree=$work/$name
	if [ "$os" = darwin ]; then
		GOOS=$os GOARCH=$arch make commands BUILD="$tree" >/dev/null
	else
		tools=$(tools_for "$arch")
		GOARCH=$arch CC=${tools}gcc GOMPI_FC=${tools}gfortran make install PREFIX="$tree" DESTDIR= BUILD="$work/build-$arch" >/dev/null
		glibc=$(find "$tree/lib" -type f -name '*.so*' -exec readelf -V {} + | sed -n 's/.*Name: GLIBC_\([0-9.]*\) .*/\1/p' | sort -V | tail -n 1)
		# The packages have the manual in the system's places, so they are made before it joins the tree.
		for packager in deb rpm; do
			VERSION=$VERSION GLIBC=$glibc ARCH=$arch TREE=$tree SHARE=$work/share $nfpm package --config packaging/nfpm.yaml --packager $packager --target "$out" >/dev/null
		done
	fi
	cp -R "$work/share" "$tree"
	tar -C "$work" --owner=0 --group=0 -czf "$out/$name.tar.gz" "$name"
done
(cd "$out" && sha256sum gompi* >SHA256SUMS)
ls "$out"
