#!/bin/sh
# Times gompi's calls on a GPU, and an allreduce with CUDA-aware Open MPI and PyTorch's Gloo.
#
#   compare.sh GOMPI_PREFIX OPENMPI_PREFIX GO_BENCHMARK [RANKS]
#
# GOMPI_PREFIX is where `make install` put gompi, and GO_BENCHMARK is this folder's
# Go program, built. It needs nvcc and a python3 with PyTorch.
set -eu
if [ $# -lt 3 ]; then
	sed -n '2,7s/^# \{0,1\}//p' "$0" >&2
	exit 2
fi
gompi=$1 openmpi=$2 benchmark=$3 ranks=${4:-4}
peers=$(dirname "$0")/peers
cuda=$(dirname "$(dirname "$(readlink -f "$(command -v nvcc)")")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

build() {
	"$1/bin/$2" -O2 "$peers/allreduce.c" -I"$cuda/include" -L"$cuda/lib64" -lcudart \
		-Wl,-rpath,"$cuda/lib64:$1/lib" -o "$work/$2"
}
ompi() {
	label=$1
	shift
	"$openmpi/bin/mpirun" -np "$ranks" --mca opal_cuda_support 1 --mca btl ^tcp "$@" "$work/mpicc" "$label"
}
build "$gompi" gompicc
build "$openmpi" mpicc

nvidia-smi --query-gpu=name,driver_version --format=csv,noheader
run=$gompi/bin/gompirun
"$run" -np "$ranks" "$benchmark" allreduce alltoall
"$run" -np "$ranks" "$work/gompicc" "gompi, C"
"$run" -np "$ranks" --virtual-nodes 2 "$benchmark" -label "gompi, 2 nodes" allreduce
for expandable in False True; do
	PYTORCH_CUDA_ALLOC_CONF=expandable_segments:$expandable "$run" -np "$ranks" python3 "$peers/tensor.py" "$gompi/lib/libmpi_abi.so.1" "expandable $expandable"
done
"$run" -np 2 "$benchmark" -label "2 processes" steps pingpong
"$run" -np 2 --virtual-nodes 2 "$benchmark" -label "2 nodes" steps pingpong
"$benchmark" -label "1 process" -one-process steps pingpong
ompi "Open MPI, ob1" --mca pml ob1
ompi "Open MPI, UCX" --mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any
python3 "$peers/gloo.py" "$ranks"
