// The kernels of the Jacobi solver. A rank's grid has a halo row above and below its own rows.
// kernels.ptx is compiled from this file by the command in main.go.

#include "../../gpu/include/gompi_shmem.cuh"

using gompi::u64;

#define KERNEL extern "C" __attribute__((global)) void

// sweep replaces each inner point by the mean of its neighbours. Each block does one row.
KERNEL sweep(float *next, const float *now, int width) {
  int row = __nvvm_read_ptx_sreg_ctaid_x() + 1;
  for (int x = 1 + __nvvm_read_ptx_sreg_tid_x(); x < width - 1; x += __nvvm_read_ptx_sreg_ntid_x()) {
    const float *p = now + row * width + x;
    next[row * width + x] = (p[-1] + p[1] + p[-width] + p[width]) * 0.25f;
  }
}

// exchange puts the rank's edge rows into its neighbours' halos, and waits for theirs. Block 0
// serves the neighbour above, and block 1 the one below. A flag holds the step of its halo.
KERNEL exchange(gompi::array<float> grid, gompi::array<u64> flags, int width, int rows, u64 step) {
  int below = __nvvm_read_ptx_sreg_ctaid_x(), neighbour = grid.pe + 2 * below - 1;
  if (neighbour < 0 || neighbour == grid.pes) return;
  const float *edge = grid.local + (below ? rows : 1) * width;
  int halo = (below ? 0 : rows + 1) * width;
  if (gompi::put_signal_block(grid, halo, edge, width, flags, !below, step, gompi::SET, neighbour))
    gompi::wait_until_block(flags, below, gompi::GE, step);
}
