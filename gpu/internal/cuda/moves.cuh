// What the library's kernels do to data: combine buffers, and copy rows. All threads of a row of
// blocks share each such move.
//
// Each thread reads its elements from every source before it writes any
// destination, so a destination may be a source. No thread waits for another.
// Results have the same bits as those of the host's kernels.

#define DEVICE static inline __attribute__((device, always_inline))

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef u32 Vector __attribute__((ext_vector_type(4)));

enum { SUM, PROD, MIN, MAX, UNSIGNED_MIN, UNSIGNED_MAX, LAND, LOR, LXOR, BAND, BOR, BXOR };
enum { MAX_FAN = 32 };

// KernelArgs has the layout of the Go type kernelArgs.
struct KernelArgs {
  u64 src[MAX_FAN], dst[MAX_FAN];
  u64 count;   // elements
  u64 head;    // elements before the first vector
  u64 vectors; // 16-byte vectors, aligned in every buffer
  u32 sources, dests, op;
  u32 aligned; // whether every buffer is aligned to its elements
};

template <class To, class From> DEVICE To as(From v) { return __builtin_bit_cast(To, v); }

template <class U, class Signed> struct Integer {
  typedef U Bits;
  enum { INTEGER = 1 };
  template <int op> DEVICE U apply(U a, U b) {
    if (op == SUM) return a + b;
    if (op == PROD) return 1u * a * b; // not in int, which must not overflow
    if (op == UNSIGNED_MIN || op == UNSIGNED_MAX) return (a < b) == (op == UNSIGNED_MIN) ? a : b;
    if (op == LAND) return a && b;
    if (op == LOR) return a || b;
    if (op == LXOR) return !a != !b;
    if (op == BAND) return a & b;
    if (op == BOR) return a | b;
    if (op == BXOR) return a ^ b;
    return ((Signed)a < (Signed)b) == (op == MIN) ? a : b;
  }
};

template <class U, class F, U nan> struct Float {
  typedef U Bits;
  enum { INTEGER = 0 };
  template <int op> DEVICE U apply(U a, U b) {
    F x = as<F>(a), y = as<F>(b);
    if (op == SUM || op == PROD) {
      F z = op == SUM ? x + y : x * y;
      return z != z ? nan : as<U>(z);
    }
    U zeros = op == MIN ? a | b : a & b; // -0 is less than +0
    U pick = (x < y) == (op == MIN) ? a : b;
    return __builtin_isunordered(x, y) ? nan : x == y ? zeros : pick;
  }
};

typedef Float<u32, float, 0x7fc00000> Float32;
typedef Float<u64, double, 0x7ff8000000000000> Float64;

struct Float16 {
  typedef u16 Bits;
  enum { INTEGER = 0 };
  DEVICE u32 widen(u16 h) {
    float f;
    asm("cvt.f32.f16 %0, %1;" : "=f"(f) : "h"(h));
    return as<u32>(f);
  }
  template <int op> DEVICE u16 apply(u16 a, u16 b) {
    u32 z = Float32::apply<op>(widen(a), widen(b));
    u16 h;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(h) : "f"(as<float>(z)));
    return z == 0x7fc00000 ? 0x7e00 : h;
  }
};

struct BFloat16 {
  typedef u16 Bits;
  enum { INTEGER = 0 };
  template <int op> DEVICE u16 apply(u16 a, u16 b) {
    u32 z = Float32::apply<op>((u32)a << 16, (u32)b << 16);
    return (z + 0x7fff + (z >> 16 & 1)) >> 16; // to nearest, ties to even
  }
};

template <class U, int n> using Lanes = U __attribute__((ext_vector_type(n)));

template <class T, int op, class L> DEVICE void each(L &a, L b) {
#pragma unroll
  for (int i = 0; i < sizeof(L) / sizeof(typename T::Bits); i++) a[i] = T::template apply<op>(a[i], b[i]);
}

template <class T, class L> DEVICE void fold(u32 op, L &a, L b) {
  switch (op) {
  case SUM: return each<T, SUM>(a, b);
  case PROD: return each<T, PROD>(a, b);
  case MIN: return each<T, MIN>(a, b);
  case MAX: return each<T, MAX>(a, b);
  }
  if constexpr (T::INTEGER) switch (op) {
    case UNSIGNED_MIN: return each<T, UNSIGNED_MIN>(a, b);
    case UNSIGNED_MAX: return each<T, UNSIGNED_MAX>(a, b);
    case LAND: return each<T, LAND>(a, b);
    case LOR: return each<T, LOR>(a, b);
    case LXOR: return each<T, LXOR>(a, b);
    case BAND: return each<T, BAND>(a, b);
    case BOR: return each<T, BOR>(a, b);
    default: return each<T, BXOR>(a, b);
    }
}

template <class U> DEVICE U load(u64 address, bool aligned) {
  if (aligned) return *(const U *)address;
  U v;
  __builtin_memcpy(&v, (const u8 *)address, sizeof v);
  return v;
}

template <class U> DEVICE void store(u64 address, U v, bool aligned) {
  if (aligned) *(U *)address = v;
  else __builtin_memcpy((u8 *)address, &v, sizeof v);
}

// step combines the one Unit, an element or a vector, at a byte offset.
template <class T, class Unit> DEVICE void step(const KernelArgs &args, u64 offset, bool aligned) {
  typedef Lanes<typename T::Bits, sizeof(Unit) / sizeof(typename T::Bits)> L;
  L total = as<L>(load<Unit>(args.src[0] + offset, aligned));
#pragma nounroll
  for (u32 s = 1; s < args.sources; s++)
    fold<T>(args.op, total, as<L>(load<Unit>(args.src[s] + offset, aligned)));
#pragma nounroll
  for (u32 d = 0; d < args.dests; d++) store(args.dst[d] + offset, as<Unit>(total), aligned);
}

DEVICE u64 firstIndex() { return (u64)__nvvm_read_ptx_sreg_ctaid_x() * __nvvm_read_ptx_sreg_ntid_x() + __nvvm_read_ptx_sreg_tid_x(); }
DEVICE u64 threads() { return (u64)__nvvm_read_ptx_sreg_nctaid_x() * __nvvm_read_ptx_sreg_ntid_x(); }

template <class T> DEVICE void combine(const KernelArgs &args) {
  typedef typename T::Bits U;
  for (u64 i = firstIndex(); i < args.vectors; i += threads())
    step<T, Vector>(args, args.head * sizeof(U) + i * sizeof(Vector), true);
  u64 body = args.vectors * (sizeof(Vector) / sizeof(U));
  for (u64 i = firstIndex(); i < args.count - body; i += threads())
    step<T, U>(args, (i < args.head ? i : i + body) * sizeof(U), args.aligned);
}

// ELEMENTS applies a macro to each type of element, in the order of device.Elem.
#define ELEMENTS(X) \
  X(0, int8, Integer<u8, signed char>) X(1, int16, Integer<u16, short>) X(2, int32, Integer<u32, int>) \
  X(3, int64, Integer<u64, long long>) X(4, float16, Float16) X(5, bfloat16, BFloat16) X(6, float32, Float32) X(7, float64, Float64)

// Rows has the layout of the Go type rowsArgs. Sizes and pitches count units of 1, 2, 4, 8 or 16 bytes.
struct Rows {
  u64 dst, src, length, count, dstPitch, srcPitch, unit;
};

template <class Unit> DEVICE void copyUnits(const Rows &r) {
#pragma nounroll
  for (u64 i = firstIndex(); i < r.length * r.count; i += threads()) {
    u64 row = r.count > 1 ? i / r.length : 0, at = i - row * r.length;
    ((Unit *)r.dst)[row * r.dstPitch + at] = ((const Unit *)r.src)[row * r.srcPitch + at];
  }
}

DEVICE void copyRows(const Rows &r) {
  switch (r.unit) {
  case 16: return copyUnits<Vector>(r);
  case 8: return copyUnits<u64>(r);
  case 4: return copyUnits<u32>(r);
  case 2: return copyUnits<u16>(r);
  default: return copyUnits<u8>(r);
  }
}
