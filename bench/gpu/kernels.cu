// The benchmark's kernels. kernels.ptx is compiled from this file by the command in steps.go.

#include "../../gpu/include/gompi_shmem.cuh"

using gompi::u64;

#define KERNEL extern "C" __attribute__((global)) void

KERNEL increment(float *out, const float *in) { out[gompi::detail::thread()] = in[gompi::detail::thread()] + 1; }

// ping_pong passes a counter between PEs 0 and 1 for the rounds (first, last]. Each adds 1 to it.
KERNEL ping_pong(gompi::array<u64> data, gompi::array<u64> flags, u64 first, u64 last) {
  for (u64 round = first + 1; round <= last; round++) {
    if (data.pe == 1 && !gompi::wait_until(flags, 0, gompi::GE, round)) return;
    data.local[1] = data.local[0] + 1;
    if (!gompi::put_signal(data, 0, data.local + 1, 1, flags, 0, round, gompi::SET, 1 - data.pe)) return;
    if (data.pe == 0 && !gompi::wait_until(flags, 0, gompi::GE, round)) return;
  }
}
