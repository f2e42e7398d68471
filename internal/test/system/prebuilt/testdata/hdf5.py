"""All ranks write one HDF5 file in the folder that the argument names. Each then reads all of it without MPI."""

import sys

import h5py
import numpy as np
from mpi4py import MPI

assert MPI.Get_library_version().startswith("gompi")
world, path = MPI.COMM_WORLD, sys.argv[1] + "/grid.h5"
whole = np.arange(64 * 16 * world.size, dtype=np.float64).reshape(64, -1)
mine = np.s_[:, 16 * world.rank : 16 * (world.rank + 1)]

with h5py.File(path, "w", driver="mpio", comm=world) as f:
    f.attrs["ranks"] = world.size
    f.create_dataset("independent", whole.shape, whole.dtype)[mine] = whole[mine]
    for name, options in ("collective", {}), ("compressed", {"chunks": (16, 24), "compression": "gzip"}):
        dataset = f.create_dataset(name, whole.shape, whole.dtype, **options)
        with dataset.collective:
            dataset[mine] = whole[mine]

world.Barrier()
with h5py.File(path, "r") as f:
    assert f.attrs["ranks"] == world.size and len(f) == 3
    for name, dataset in f.items():
        assert (dataset[...] == whole).all(), name

if world.rank == 0:
    print("ok")
