// The widest vector of floats that this build has, and the activations on it.
#pragma once

#include <cstdint>
#include <cstring>

#if defined(__SSE2__)
#include <xmmintrin.h>
#endif

#if defined(__AVX512F__)
constexpr int kWidth = 16, kRegisters = 32;
#elif defined(__AVX2__)
constexpr int kWidth = 8, kRegisters = 16;
#elif defined(__aarch64__)
constexpr int kWidth = 4, kRegisters = 32;
#else
constexpr int kWidth = 4, kRegisters = 16;
#endif

#define INLINE inline __attribute__((always_inline))

using Vector = float __attribute__((vector_size(4 * kWidth)));
using Integers = int32_t __attribute__((vector_size(4 * kWidth)));

constexpr int vectors_for(int floats) { return (floats + kWidth - 1) / kWidth; }

INLINE Vector splat(float value) { return value - Vector{}; }
INLINE float* floats(Vector* vectors) { return reinterpret_cast<float*>(vectors); }
INLINE const float* floats(const Vector* vectors) {
  return reinterpret_cast<const float*>(vectors);
}

// It passes a NaN on.
template <class T>
INLINE T clamped(T value, T low, T high) {
  return value < low ? low : value > high ? high : value;
}

// 2^n exp(r), with n the nearest integer to x / ln 2 and a Taylor series for the rest.
INLINE Vector exp(Vector x) {
  constexpr float kRounder = 12582912;  // 1.5 * 2^23: adding it leaves an integer in the low bits
  x = clamped(x, splat(-80), splat(80));
  const Vector shifted = x * 1.44269504f + kRounder, n = shifted - kRounder;
  const Vector r = x - n * 0.693359375f + n * 2.12194440e-4f;
  const Vector high = 1.f / 24 + r * (1.f / 120 + r * (1.f / 720));
  const Vector series = 1 + r * (1 + r * (0.5f + r * (1.f / 6 + r * high)));
  return series * Vector((Integers(shifted) + 127) << 23);
}

enum Activation { kElu, kRelu, kSilu, kTanh };

// Replaces `x` with its activation, and returns the slope there.
template <Activation kind>
INLINE Vector activate(Vector& x) {
  if constexpr (kind == kRelu) {
    const Vector slope = x > 0 ? splat(1) : splat(0);
    x *= slope;
    return slope;
  } else if constexpr (kind == kElu) {
    const Vector slope = x > 0 ? splat(1) : exp(x);
    x = x > 0 ? x : slope - 1;
    return slope;
  } else if constexpr (kind == kSilu) {
    const Vector sigmoid = 1 / (1 + exp(-x));
    x *= sigmoid;
    return sigmoid + x * (1 - sigmoid);
  } else {
    x = 1 - 2 / (1 + exp(2 * x));
    return 1 - x * x;
  }
}

// While one lives, this thread takes denormal numbers for zero; each would cost a hundred cycles.
struct NoDenormals {
#if defined(__SSE2__)
  const unsigned before = _mm_getcsr();
  NoDenormals() { _mm_setcsr(before | 0x8040); }
  ~NoDenormals() { _mm_setcsr(before); }
#endif
};
