"""Times gompi's allreduce of a 64 MiB PyTorch tensor: gompirun -np 4 python3 tensor.py LIBRARY LABEL

PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True makes it memory from cuMemCreate."""

import ctypes
import statistics
import sys
import time

import torch

# The standard ABI fixes these handles.
WORLD, FLOAT, SUM, IN_PLACE = (ctypes.c_void_p(value) for value in (0x101, 0x210, 0x21, 1))

mpi = ctypes.CDLL(sys.argv[1])
mpi.MPI_Init(None, None)
rank, ranks = ctypes.c_int(), ctypes.c_int()
mpi.MPI_Comm_rank(WORLD, ctypes.byref(rank))
mpi.MPI_Comm_size(WORLD, ctypes.byref(ranks))
torch.cuda.set_device(rank.value % torch.cuda.device_count())

index = torch.arange(16 << 20, device="cuda")
inputs = [((index * 7 + r * 13) % 1021).float() for r in range(ranks.value)]
tensor, expected = inputs[rank.value].clone(), sum(inputs)


def batch(calls):
    torch.cuda.synchronize()
    mpi.MPI_Barrier(WORLD)
    start = time.perf_counter()
    for _ in range(calls):
        mpi.MPI_Allreduce(IN_PLACE, ctypes.c_void_p(tensor.data_ptr()), tensor.numel(), FLOAT, SUM, WORLD)
    mpi.MPI_Barrier(WORLD)
    return (time.perf_counter() - start) / calls


batch(1)
if not torch.equal(tensor, expected):
    sys.exit(f"rank {rank.value}: wrong sum")
took = statistics.median(batch(10) for _ in range(5))
if rank.value == 0:
    print(f"{sys.argv[2]:16} {'allreduce':20} {tensor.numel() * 4:10} B {took * 1e6:12.1f} us", flush=True)
mpi.MPI_Finalize()
