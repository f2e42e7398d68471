// Kernels for the tests on a real GPU. kernels.ptx is compiled from this file by the command in kernel_test.go.

#include "../include/gompi_shmem.cuh"

using gompi::u64;

#define KERNEL extern "C" __attribute__((global)) void

KERNEL fill(float *out, int n, float value) {
  for (int i = gompi::detail::thread(); i < n; i += gompi::detail::threads()) out[i] = value;
}

// Each PE passes its block round the ring, checks what it gets, and counts itself at PE 0.
// A block does it all, and every thread also adds to a counter and puts one element by itself.
KERNEL ring(gompi::array<int> data, gompi::array<u64> flags, gompi::array<float> counts, int *scratch, int n, int *wrong) {
  int me = gompi::detail::thread(), threads = gompi::detail::threads();
  int next = (data.pe + 1) % data.pes, previous = (data.pe + data.pes - 1) % data.pes;
  for (int i = me; i < n; i += threads) scratch[i] = data.pe * n + i;
  gompi::atomic_add(counts, 0, 1, 0);
  gompi::atomic_add_block(counts, 1, 1, 0);
  gompi::put(data, me, scratch + me, 1, next);
  gompi::quiet_block();
  if (!gompi::put_signal_block(data, threads, scratch + threads, n - threads, flags, 0, 1, gompi::SET, next)) return;
  if (!gompi::wait_until_block(flags, 0, gompi::EQ, 1)) return;
  for (int i = me; i < n; i += threads)
    if (data.local[i] != previous * n + i) *wrong = 1;
  gompi::get_block(scratch + n, data, 0, n, next);
  gompi::get(scratch + 2 * n + me, data, me, 1, next);
  for (int i = me; i < n; i += threads)
    if (scratch[n + i] != scratch[i] || scratch[2 * n + me] != scratch[me]) *wrong = 2;
  for (int pe = 0; me == 0 && pe < data.pes; pe++) gompi::signal(flags, 1, 1, gompi::ADD, pe);
  if (me == 0 && gompi::wait_until(flags, 1, gompi::GE, data.pes) && *wrong == -1) *wrong = 0;
}

KERNEL out_of_range(gompi::array<int> data, int *refused) { *refused = !gompi::put(data, data.length, refused, 1, 0); }
