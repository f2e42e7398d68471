"""Objects, arrays, callbacks, windows and errors through mpi4py."""

import numpy as np
from mpi4py import MPI

assert MPI.Get_library_version().startswith("gompi")
world = MPI.COMM_WORLD
rank, size = world.rank, world.size
left, right = (rank - 1) % size, (rank + 1) % size

status = MPI.Status()
assert world.sendrecv({"from": rank}, right, sendtag=5, status=status) == {"from": left}
assert (status.source, status.tag) == (left, 5)
assert world.allgather(str(rank)) == [str(r) for r in range(size)]

data = np.full(100_000, rank + 1.0)
world.Iallreduce(MPI.IN_PLACE, data).Wait()
assert (data == size * (size + 1) / 2).all()


def multiply(a, b, datatype):
    assert datatype == MPI.INT64_T
    np.frombuffer(b, np.int64)[:] *= np.frombuffer(a, np.int64)


product, op = np.array([rank + 1], np.int64), MPI.Op.Create(multiply, commute=True)
world.Allreduce(MPI.IN_PLACE, [product, MPI.INT64_T], op)
op.Free()
assert product[0] == np.arange(1, size + 1).prod()

cell = np.zeros(1, np.int64)
window = MPI.Win.Create(cell, comm=world)
window.Fence()
window.Put(np.array([rank], np.int64), right)
window.Fence()
assert cell[0] == left and window.flavor == MPI.WIN_FLAVOR_CREATE
window.Free()

# Even an empty partition has not arrived before it is sent.
send, receive = MPI.COMM_SELF.Psend_init(cell[:0], 1, 0), MPI.COMM_SELF.Precv_init(cell[:0], 1, source=0, tag=0)
MPI.Prequest.Startall([send, receive])
assert not receive.Parrived(0)
send.Pready(0)
while not receive.Parrived(0):
    pass
for request in send, receive:
    request.Wait()
    request.Free()

try:
    world.Bcast(cell, root=size)
except MPI.Exception as e:
    assert e.Get_error_class() == MPI.ERR_ROOT
else:
    raise AssertionError("the broadcast succeeded")

if rank == 0:
    print("ok")
