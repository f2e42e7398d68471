// The kernels by which the host enqueues the header's calls on a stream. Each runs on one thread.
// calls.ptx is compiled from this file by the command in proxy.go.

#include "../../include/gompi_shmem.cuh"

using namespace gompi;

#define KERNEL extern "C" __attribute__((global)) void

KERNEL submit(detail::team *t, unsigned op, unsigned array, u64 pe, u64 offset, u64 count, u64 operand) {
  detail::submit(t, op, array, pe, offset, count, operand);
}

// update stores a flag, or adds a value of the given size to an element, that this device can address.
KERNEL update(void *element, u64 bits, unsigned op, unsigned size, unsigned is_float) {
  union { u64 bits; double f64; float f32; unsigned u32; } value = {bits};
  if (op == detail::STORE) return detail::store_release((u64 *)element, bits);
  quiet();
  if (is_float && size == 8) detail::add((double *)element, value.f64);
  else if (is_float) detail::add((float *)element, value.f32);
  else if (size == 8) detail::add((u64 *)element, bits);
  else detail::add((unsigned *)element, value.u32);
}

KERNEL wait(const detail::team *t, const u64 *flag, unsigned c, u64 value) { detail::wait(t, flag, (comparison)c, value); }
