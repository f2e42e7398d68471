// Communication from CUDA kernels, on the symmetric arrays of gompi's package gpu.
//
// A kernel takes a gompi::array<T> as an argument, which Go passes by Array.Arg:
//
//     extern "C" __global__ void pass_on(gompi::array<float> data, gompi::array<gompi::u64> flags, const float *mine) {
//       int next = (data.pe + 1) % data.pes;
//       gompi::put_signal_block(data, 0, mine, 1024, flags, 0, 1, gompi::SET, next);
//       gompi::wait_until_block(flags, 0, gompi::GE, 1);
//     }
//
// Offsets and counts are in elements. The plain calls are made by one thread. Those that end in
// _block are made by all threads of a block with the same arguments, and synchronize them.
//
// Within a node a call is loads and stores. Otherwise it goes through a queue to the host, and the
// thread waits until the target has the data. So a local buffer must be in global or pinned memory.
//
// Each call returns false if the team has failed or the job has ended, and a kernel should then
// return. An access outside an array makes the team fail.
//
// It compiles with nvcc, and with clang without the CUDA toolkit. If several threads of a warp wait
// for each other, they need compute capability 7.0.

#ifndef GOMPI_SHMEM_CUH
#define GOMPI_SHMEM_CUH

#define GOMPI_DEVICE static inline __attribute__((device, always_inline))

namespace gompi {

typedef unsigned long long u64;

enum signal_op { SET, ADD };
enum comparison { EQ, NE, GT, GE, LT, LE };

// The names in detail are not for programs. Their layouts are those of gpu/internal/proxy.
namespace detail {

enum operation { PUT, GET, STORE, INCREASE, INVALID };
enum { SLOTS = 256 };

struct command {
  u64 number; // its ticket plus 1, stored last
  unsigned op, array;
  u64 pe, offset, count;
  u64 operand; // the address of the local buffer, or the bits of a value
  u64 unused[2];
};

// A queue is in pinned host memory.
struct queue {
  u64 done, unused1[7];   // commands
  u64 failed, unused2[7]; // not 0 once no call should wait
  command slots[SLOTS];
};

// A team is in device memory.
struct team {
  u64 tickets;
  queue *host;
};

} // namespace detail

template <class T> struct array {
  T *local; // this PE's copy
  u64 length;
  int pe, pes;

  T *const *peers; // by PE; null where this device cannot address the copy
  detail::team *team;
  unsigned id;
  unsigned all_mapped; // no PE needs the queue
};

namespace detail {

GOMPI_DEVICE void fence() {
#if __CUDA_ARCH__ >= 700
  asm volatile("fence.acq_rel.sys;" ::: "memory");
#else
  asm volatile("membar.sys;" ::: "memory");
#endif
}

GOMPI_DEVICE u64 load_acquire(const u64 *p) {
  u64 v;
#if __CUDA_ARCH__ >= 700
  asm volatile("ld.acquire.sys.u64 %0, [%1];" : "=l"(v) : "l"(p) : "memory");
#else
  v = *(const volatile u64 *)p;
  fence();
#endif
  return v;
}

GOMPI_DEVICE void store_release(u64 *p, u64 v) {
  fence();
  *(volatile u64 *)p = v;
}

#if __CUDA_ARCH__ >= 600
#define GOMPI_ATOM "atom.sys.add"
#else
#define GOMPI_ATOM "atom.add"
#endif

GOMPI_DEVICE u64 add(u64 *p, u64 v) { asm volatile(GOMPI_ATOM ".u64 %0, [%1], %0;" : "+l"(v) : "l"(p) : "memory"); return v; }
GOMPI_DEVICE void add(unsigned *p, unsigned v) { asm volatile(GOMPI_ATOM ".u32 %0, [%1], %0;" : "+r"(v) : "l"(p) : "memory"); }
GOMPI_DEVICE void add(float *p, float v) { asm volatile(GOMPI_ATOM ".f32 %0, [%1], %0;" : "+f"(v) : "l"(p) : "memory"); }
GOMPI_DEVICE void add(int *p, int v) { add((unsigned *)p, (unsigned)v); }
GOMPI_DEVICE void add(long *p, long v) { add((u64 *)p, (u64)v); }
GOMPI_DEVICE void add(long long *p, long long v) { add((u64 *)p, (u64)v); }
GOMPI_DEVICE void add(unsigned long *p, unsigned long v) { add((u64 *)p, (u64)v); }

GOMPI_DEVICE void add(double *p, double v) {
#if __CUDA_ARCH__ >= 600
  asm volatile(GOMPI_ATOM ".f64 %0, [%1], %0;" : "+d"(v) : "l"(p) : "memory");
#else
  union { double value; u64 bits; } old, sum;
  u64 found = *(volatile u64 *)p;
  do {
    old.bits = found, sum.value = old.value + v;
    asm volatile("atom.cas.b64 %0, [%1], %2, %3;" : "=l"(found) : "l"(p), "l"(old.bits), "l"(sum.bits) : "memory");
  } while (found != old.bits);
#endif
}

#undef GOMPI_ATOM

template <class T> GOMPI_DEVICE u64 bits_of(T value) {
  union { u64 bits; T value; } u = {0};
  u.value = value;
  return u.bits;
}

#define GOMPI_REGISTER(name, text) GOMPI_DEVICE unsigned name() { unsigned v; asm("mov.u32 %0, %%" text ";" : "=r"(v)); return v; }
GOMPI_REGISTER(tid_x, "tid.x") GOMPI_REGISTER(tid_y, "tid.y") GOMPI_REGISTER(tid_z, "tid.z")
GOMPI_REGISTER(ntid_x, "ntid.x") GOMPI_REGISTER(ntid_y, "ntid.y") GOMPI_REGISTER(ntid_z, "ntid.z")
#undef GOMPI_REGISTER

GOMPI_DEVICE unsigned thread() { return (tid_z() * ntid_y() + tid_y()) * ntid_x() + tid_x(); }
GOMPI_DEVICE unsigned threads() { return ntid_x() * ntid_y() * ntid_z(); }

// all synchronizes the block, and reports whether ok is true in every thread.
GOMPI_DEVICE bool all(bool ok) {
  unsigned result;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; bar.red.and.pred p, 0, p; selp.u32 %0, 1, 0, p; }" : "=r"(result) : "r"((unsigned)ok) : "memory");
  return result;
}

GOMPI_DEVICE bool failed(const team *t) { return *(volatile u64 *)&t->host->failed != 0; }

// await waits until the host has done so many commands.
GOMPI_DEVICE bool await(const team *t, u64 commands) {
  while (load_acquire(&t->host->done) < commands)
    if (failed(t)) return false;
  return true;
}

// submit has the host do a command, and waits for it.
GOMPI_DEVICE bool submit(team *t, unsigned op, unsigned array, u64 pe, u64 offset, u64 count, u64 operand) {
  u64 ticket = add(&t->tickets, 1);
  if (ticket >= SLOTS && !await(t, ticket - SLOTS + 1)) return false;
  command *c = &t->host->slots[ticket % SLOTS];
  c->op = op, c->array = array, c->pe = pe, c->offset = offset, c->count = count, c->operand = operand;
  store_release(&c->number, ticket + 1);
  return await(t, ticket + 1);
}

template <class T> GOMPI_DEVICE bool within(const array<T> &a, u64 offset, u64 count, int pe) {
  return (unsigned)pe < (unsigned)a.pes && offset <= a.length && count <= a.length - offset;
}

// refuse tells the host of an access outside an array.
template <class T> GOMPI_DEVICE bool refuse(const array<T> &a, u64 offset, u64 count, int pe) {
  submit(a.team, INVALID, a.id, (u64)(long long)pe, offset, count, 0);
  return false;
}

struct __attribute__((aligned(16))) vector { u64 low, high; };

// copy is shared by n threads, of which this is number me.
template <class T> GOMPI_DEVICE void copy(T *dst, const T *src, u64 count, unsigned me, unsigned n) {
  u64 vectors = ((u64)dst | (u64)src) % sizeof(vector) == 0 ? count * sizeof(T) / sizeof(vector) : 0;
  for (u64 i = me; i < vectors; i += n) ((vector *)dst)[i] = ((const vector *)src)[i];
  for (u64 i = vectors * sizeof(vector) / sizeof(T) + me; i < count; i += n) dst[i] = src[i];
}

// transfer is a put or a get, shared by n threads.
template <class T> GOMPI_DEVICE bool transfer(const array<T> &a, unsigned op, u64 offset, T *buffer, u64 count, int pe, unsigned me, unsigned n) {
  if (!within(a, offset, count, pe)) return me != 0 || refuse(a, offset, count, pe);
  T *there = a.peers[pe];
  if (!there) return me != 0 || submit(a.team, op, a.id, pe, offset, count, (u64)buffer);
  if (op == PUT) copy(there + offset, buffer, count, me, n);
  else copy(buffer, there + offset, count, me, n);
  return true;
}

GOMPI_DEVICE bool holds(u64 value, comparison c, u64 other) {
  return c == EQ ? value == other : c == NE ? value != other : c == GT ? value > other : c == GE ? value >= other : c == LT ? value < other : value <= other;
}

GOMPI_DEVICE bool wait(const team *t, const u64 *flag, comparison c, u64 value) {
  // Looking for a failure crosses the bus, so it is done seldom.
  for (unsigned polls = 1; !holds(load_acquire(flag), c, value); polls++)
    if (polls % 1024 == 0 && failed(t)) return false;
  return true;
}

// plain keeps a parameter from deciding a template's type, so that a literal will do for it.
template <class T> struct plain { typedef T type; };

} // namespace detail

// put copies count elements from src to a PE's copy. When it returns, src may be used again. The
// data is sure to be there after quiet, or before a later signal of the same thread.
template <class T> GOMPI_DEVICE bool put(const array<T> &a, u64 offset, const T *src, u64 count, int pe) {
  return detail::transfer(a, detail::PUT, offset, (T *)src, count, pe, 0, 1);
}

// get fills dst with count elements of a PE's copy.
template <class T> GOMPI_DEVICE bool get(T *dst, const array<T> &a, u64 offset, u64 count, int pe) {
  return detail::transfer(a, detail::GET, offset, dst, count, pe, 0, 1);
}

// atomic_add adds to an element of a PE's copy: an integer of 32 or 64 bits, a float or a double.
// If any PE needs the queue, all additions use it, so that one agent makes those to an element.
template <class T> GOMPI_DEVICE bool atomic_add(const array<T> &a, u64 offset, typename detail::plain<T>::type value, int pe) {
  if (!detail::within(a, offset, 1, pe)) return detail::refuse(a, offset, 1, pe);
  if (!a.all_mapped) return detail::submit(a.team, detail::INCREASE, a.id, pe, offset, 1, detail::bits_of(value));
  detail::add(a.peers[pe] + offset, value);
  return true;
}

// quiet returns when this thread's puts and additions can be seen at their targets.
GOMPI_DEVICE void quiet() { detail::fence(); }

// signal sets a flag of a PE or adds to it, after this thread's earlier puts have arrived.
GOMPI_DEVICE bool signal(const array<u64> &flags, u64 index, u64 value, signal_op op, int pe) {
  if (op == ADD) return quiet(), atomic_add(flags, index, value, pe);
  if (!detail::within(flags, index, 1, pe)) return detail::refuse(flags, index, 1, pe);
  u64 *there = flags.peers[pe];
  if (!there) return detail::submit(flags.team, detail::STORE, flags.id, pe, index, 1, value);
  detail::store_release(there + index, value);
  return true;
}

// put_signal is put and then signal, on the same PE.
template <class T>
GOMPI_DEVICE bool put_signal(const array<T> &a, u64 offset, const T *src, u64 count, const array<u64> &flags, u64 index, u64 value, signal_op op, int pe) {
  return put(a, offset, src, count, pe) && signal(flags, index, value, op, pe);
}

// wait_until waits until a flag of this PE compares so with value. What was put before the signal can then be read.
GOMPI_DEVICE bool wait_until(const array<u64> &flags, u64 index, comparison c, u64 value) {
  if (index >= flags.length) return detail::refuse(flags, index, 1, flags.pe);
  return detail::wait(flags.team, flags.local + index, c, value);
}

template <class T> GOMPI_DEVICE bool put_block(const array<T> &a, u64 offset, const T *src, u64 count, int pe) {
  detail::all(true);
  return detail::all(detail::transfer(a, detail::PUT, offset, (T *)src, count, pe, detail::thread(), detail::threads()));
}

template <class T> GOMPI_DEVICE bool get_block(T *dst, const array<T> &a, u64 offset, u64 count, int pe) {
  detail::all(true);
  return detail::all(detail::transfer(a, detail::GET, offset, dst, count, pe, detail::thread(), detail::threads()));
}

// atomic_add_block adds value once.
template <class T> GOMPI_DEVICE bool atomic_add_block(const array<T> &a, u64 offset, typename detail::plain<T>::type value, int pe) {
  return detail::all(detail::thread() != 0 || atomic_add(a, offset, value, pe));
}

// quiet_block covers the puts and additions of all the block's threads.
GOMPI_DEVICE void quiet_block() {
  quiet();
  detail::all(true);
}

template <class T>
GOMPI_DEVICE bool put_signal_block(const array<T> &a, u64 offset, const T *src, u64 count, const array<u64> &flags, u64 index, u64 value, signal_op op, int pe) {
  return put_block(a, offset, src, count, pe) && detail::all(detail::thread() != 0 || signal(flags, index, value, op, pe));
}

GOMPI_DEVICE bool wait_until_block(const array<u64> &flags, u64 index, comparison c, u64 value) {
  return detail::all(detail::thread() != 0 || wait_until(flags, index, c, value));
}

} // namespace gompi

#undef GOMPI_DEVICE

#endif
