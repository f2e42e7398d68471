// The kernels of the library's own streams. combine.ptx is compiled from this file by the command
// in combine.go, which needs clang and no CUDA toolkit.

#include "moves.cuh"

#define KERNEL(number, name, ...) \
  extern "C" __attribute__((global)) void combine_##name(const KernelArgs args) { combine<__VA_ARGS__>(args); }

ELEMENTS(KERNEL)

enum { MAX_BATCH = 64 };

// Batch has the layout of the Go type batchArgs.
struct Batch {
  Rows copies[MAX_BATCH];
};

// Each row of blocks makes one copy.
extern "C" __attribute__((global)) void copy_batch(const Batch batch) { copyRows(batch.copies[__nvvm_read_ptx_sreg_ctaid_y()]); }
