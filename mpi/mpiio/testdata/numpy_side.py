"""NumPy's side of TestWithNumPy: checks the files that Go wrote in a folder, and writes those that Go reads."""
import os
import sys

import numpy as np

os.chdir(sys.argv[1])
index = np.arange(5 * 4 * 6).reshape(5, 4, 6)
arrays = {name: index.astype(name) for name in "i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8".split()}
arrays.update(b1=index % 3 == 0, c8=(index - 2j * index).astype("c8"), c16=index - 2j * index)
arrays["vector"] = np.stack([index, -index], axis=-1).astype("f4")

fields = [("Flag", "?"), ("Position", "f8", (3,)), ("Cell", [("Id", "i2"), ("Mass", "f4")]), ("größe", "u1")]
particles = np.zeros(index.shape, np.dtype(fields, align=True))
particles["Flag"], particles["größe"] = index % 2, index
particles["Position"] = index[..., None] + [0, 0.5, 1]
particles["Cell"]["Id"], particles["Cell"]["Mass"] = -index, index / 4
arrays["struct"] = particles


def save(name, array, version=None):
    with open(name, "wb") as file:
        np.lib.format.write_array(file, array, version)


for name, want in arrays.items():
    for got in np.load(f"go-{name}"), np.load(f"go-{name}", mmap_mode="r"):
        assert got.dtype == want.dtype and got.shape == want.shape and (got == want).all(), (name, got.dtype, got.shape)
    swapped = want.astype(want.dtype.newbyteorder())
    save(f"0-{name}", want, (1, 0))
    save(f"1-{name}", swapped, (2, 0))
    save(f"2-{name}", np.asfortranarray(want), (3, 0))
    save(f"3-{name}", np.asfortranarray(swapped))

# Without padding, in another order, and with other spellings.
packed = np.zeros(index.shape, [("cell", ">i2,>f4"), (("a title", "größe"), "u1"), ("position", "f8", 3), ("flag", "?")])
for name in packed.dtype.names:
    packed[name] = particles[name if name == "größe" else name.title()]
save("packed", packed)
save("bytes", index.astype("S3"))
save("text", index.astype(">U3"))
save("time", index.astype("M8[ns]"))
save("long", index.astype(np.longdouble))
