// The one number type of the core: a float32 for each of `kLanes` worlds.
//
// No operation here moves a value between lanes. `any` and `each_world` look across them, and may
// only be used to skip work that would leave every lane as it is. That is why a world's result does
// not depend on its lane or on its neighbours.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#if defined(__SSE2__)
#pragma GCC diagnostic push
#if !defined(__clang__)  // GCC 12 warns of the undefined vectors in its own header.
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#endif

#if defined(__AVX512F__)
#define X86(operation) _mm512_##operation
constexpr int kLanes = 16;
#elif defined(__AVX2__)
#define X86(operation) _mm256_##operation
constexpr int kLanes = 8;
#elif defined(__SSE2__)
#define X86(operation) _mm_##operation
constexpr int kLanes = 4;
#else
constexpr int kLanes = 4;
#endif

// For the small operations, which must dissolve into their callers to stay in registers.
#ifdef __SANITIZE_ADDRESS__  // Then that would take minutes to compile.
#define INLINE inline
#else
#define INLINE inline __attribute__((always_inline))
#endif
// For the branches of a sweep that few links take. The compiler then spills registers there alone.
#define SELDOM(condition) __builtin_expect(!!(condition), 0)

using Lane = float __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));
using Mask = Ints;  // What a comparison gives: all bits set where it holds.

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kTiny = 1e-15f;  // mjMINVAL
constexpr float kPi = 3.14159265f;
constexpr float kHuge = 1e10f;  // mjMAXVAL

INLINE Lane splat(float value) { return value - Lane{}; }
INLINE Ints splat_int(int value) { return value + Ints{}; }
INLINE Lane select(Mask mask, Lane yes, Lane no) { return mask < 0 ? yes : no; }
INLINE Ints select(Mask mask, Ints yes, Ints no) { return mask < 0 ? yes : no; }
INLINE Lane only(Mask mask, Lane value) { return Lane(mask & Ints(value)); }
INLINE Lane abs(Lane value) { return Lane(Ints(value) & 0x7fffffff); }

// Applies a scalar function lane by lane. It is slow: for what few models need.
template <class Function>
INLINE Lane each_lane(Function function, Lane a, Lane b) {
  for (int lane = 0; lane < kLanes; ++lane) a[lane] = function(a[lane], b[lane]);
  return a;
}

#ifdef X86
INLINE Lane min(Lane a, Lane b) { return X86(min_ps)(a, b); }
INLINE Lane max(Lane a, Lane b) { return X86(max_ps)(a, b); }
INLINE Lane sqrt(Lane value) { return X86(sqrt_ps)(value); }
#else
INLINE Lane min(Lane a, Lane b) { return a < b ? a : b; }
INLINE Lane max(Lane a, Lane b) { return a > b ? a : b; }
INLINE Lane sqrt(Lane value) {
  for (int lane = 0; lane < kLanes; ++lane) value[lane] = std::sqrt(value[lane]);
  return value;
}
#endif

// Bit `lane` says whether the mask holds there.
INLINE unsigned bits_of(Mask mask) {
#if defined(X86) && defined(__AVX512F__)
  return _mm512_test_epi32_mask(__m512i(mask), __m512i(mask));
#elif defined(X86)
  return X86(movemask_ps)(Lane(mask));
#else
  return (mask[0] & 1) | (mask[1] & 2) | (mask[2] & 4) | (mask[3] & 8);
#endif
}
INLINE bool any(Mask mask) { return bits_of(mask); }

// Calls `visit(lane)` wherever the mask holds.
template <class Visit>
INLINE void each_world(Mask mask, Visit visit) {
  for (unsigned bits = bits_of(mask); bits; bits &= bits - 1) visit(__builtin_ctz(bits));
}

// Each of these passes a NaN in `value` on.
INLINE Lane at_least(Lane value, float low) { return max(splat(low), value); }
INLINE Lane clamp(Lane value, Lane low, Lane high) { return min(high, max(low, value)); }
INLINE Lane clamp(Lane value, float low, float high) {
  return clamp(value, splat(low), splat(high));
}

INLINE Mask is_wild(Lane value) { return ~(abs(value) <= kHuge); }

constexpr float kRounder = 12582912;  // 1.5 * 2^23: adding it leaves an integer in the low bits

struct SinCos {
  Lane sin, cos;
};

// Taylor series about the nearest multiple of pi/2, good to about one unit in the last place.
INLINE SinCos sincos(Lane angle) {
  const Lane shifted = angle * 0.636619772f + kRounder, turns = shifted - kRounder;
  const Lane x = angle - turns * 1.5703125f - turns * 4.83751297e-4f - turns * 7.54978995e-8f;
  const Lane y = x * x;
  const Lane sin = x + x * y * (-1.f / 6 + y * (1.f / 120 + y * (-1.f / 5040 + y * 2.7557e-6f)));
  const Lane cos = 1 + y * (-0.5f + y * (1.f / 24 + y * (-1.f / 720 + y * 2.4635e-5f)));
  const Mask odd = (Ints(shifted) & 1) != 0, opposite = (Ints(shifted) & 2) != 0;
  const Lane sign = select(opposite, splat(-1), splat(1));
  return {sign * select(odd, cos, sin), sign * select(odd, -sin, cos)};
}

// The angle of (x, y) from the x axis. Halved three times, it is small enough for a Taylor series.
INLINE Lane angle_of(Lane x, Lane y) {
  Lane t = y / at_least(abs(x) + sqrt(x * x + y * y), kTiny);
  for (int halving = 0; halving < 2; ++halving) t = t / (1 + sqrt(1 + t * t));
  const Lane s = t * t;
  const Lane near = 8 * t * (1 + s * (-1.f / 3 + s * (1.f / 5 + s * (-1.f / 7 + s * (1.f / 9)))));
  return select(x < 0, select(y < 0, splat(-kPi), splat(kPi)) - near, near);
}

// `value` less the nearest multiple of `period`.
INLINE Lane wrapped(Lane value, Lane period) {
  return value - period * ((value / period + kRounder) - kRounder);
}

// While one lives, this thread treats denormal numbers as zero; they cost a hundred cycles each.
class FlushDenormals {
#if defined(__SSE2__)
 public:
  FlushDenormals() { _mm_setcsr(saved_ | 0x8040); }
  ~FlushDenormals() { _mm_setcsr(saved_); }

 private:
  const unsigned saved_ = _mm_getcsr();
#endif
};
