// What an env does to many short rows, each of which would be several slow operations in torch.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "vectors.h"

// A tensor of two axes, with any strides.
struct Rows {
  float* data;
  int64_t by_row, by_column;

  float& operator()(int64_t row, int64_t column) const {
    return data[row * by_row + column * by_column];
  }
};

typedef float Four __attribute__((vector_size(16), aligned(4), may_alias));

inline Four& four(float& first) { return reinterpret_cast<Four&>(first); }

struct Quat {
  float w, x, y, z;
};

inline Quat quat_at(const Rows& rows, int64_t row, int first = 0) {
  return {rows(row, first), rows(row, first + 1), rows(row, first + 2), rows(row, first + 3)};
}

inline void store(const Quat& q, float* out) {
  out[0] = q.w, out[1] = q.x, out[2] = q.y, out[3] = q.z;
}

inline Quat operator*(const Quat& a, const Quat& b) {
  return {
      a.w * b.w - a.x * b.x - a.y * b.y - a.z * b.z, a.w * b.x + a.x * b.w + a.y * b.z - a.z * b.y,
      a.w * b.y - a.x * b.z + a.y * b.w + a.z * b.x, a.w * b.z + a.x * b.y - a.y * b.x + a.z * b.w};
}

inline void store_matrix(const Quat& q, float* m) {
  const float ww = q.w * q.w, xx = q.x * q.x, yy = q.y * q.y, zz = q.z * q.z;
  m[0] = ww + xx - yy - zz, m[4] = ww - xx + yy - zz, m[8] = ww - xx - yy + zz;
  m[1] = 2 * (q.x * q.y - q.w * q.z), m[3] = 2 * (q.x * q.y + q.w * q.z);
  m[2] = 2 * (q.x * q.z + q.w * q.y), m[6] = 2 * (q.x * q.z - q.w * q.y);
  m[5] = 2 * (q.y * q.z - q.w * q.x), m[7] = 2 * (q.y * q.z + q.w * q.x);
}

// In the order of `_Operation` in base/rotations.py. A matrix is a row of nine.
enum Rotation { kQuatMul, kQuatToMatrix, kRotate, kRotateBack, kQuatFromEuler };

inline void rotation(int kind, const Rows& a, const Rows& b, int64_t count, float* out) {
  const auto each = [&](int size, auto compute) {
    for (int64_t row = 0; row < count; ++row) compute(row, out + row * size);
  };
  const auto product = [&](int by_output, int by_input) {
    each(3, [&](int64_t row, float* to) {
      const float x = b(row, 0), y = b(row, 1), z = b(row, 2);
      for (int i = 0, at = 0; i < 3; ++i, at += by_output)
        to[i] = a(row, at) * x + a(row, at + by_input) * y + a(row, at + 2 * by_input) * z;
    });
  };
  switch (kind) {
    case kQuatMul:
      return each(4, [&](int64_t row, float* to) { store(quat_at(a, row) * quat_at(b, row), to); });
    case kQuatToMatrix:
      return each(9, [&](int64_t row, float* to) { store_matrix(quat_at(a, row), to); });
    case kRotate:
      return product(3, 1);
    case kRotateBack:
      return product(1, 3);
    default:
      return each(4, [&](int64_t row, float* to) {
        const float r = a(row, 0) / 2, p = a(row, 1) / 2, y = a(row, 2) / 2;
        Quat turn{std::cos(y), 0, 0, std::sin(y)};
        if (p != 0) turn = turn * Quat{std::cos(p), 0, std::sin(p), 0};
        if (r != 0) turn = turn * Quat{std::cos(r), std::sin(r), 0, 0};
        store(turn, to);
      });
  }
}

// For each row, s = the sum of (a - b)², or else exp(-s / std²) if `std` is not zero.
inline void squares(const Rows& a, const Rows& b, int64_t count, int size, float std, float* out) {
  const bool is_dense = a.by_column == 1 && (!b.data || b.by_column == 1);
  for (int64_t first = 0; first < count; first += kWidth) {
    const int rows = int(std::min<int64_t>(kWidth, count - first));
    Vector sums{};
    for (int lane = 0; lane < rows; ++lane) {
      const int64_t row = first + lane;
      Four part{};
      int i = 0;
      for (; is_dense && i + 4 <= size; i += 4) {
        const Four gap = b.data ? four(a(row, i)) - four(b(row, i)) : four(a(row, i));
        part += gap * gap;
      }
      float sum = part[0] + part[1] + part[2] + part[3];
      for (; i < size; ++i) {
        const float gap = a(row, i) - (b.data ? b(row, i) : 0);
        sum += gap * gap;
      }
      sums[lane] = sum;
    }
    if (std != 0) sums = exp(sums * (-1 / (std * std)));
    std::memcpy(out + first, &sums, rows * sizeof(float));
  }
}

struct ObservedPart {
  Rows rows;
  int64_t size;
};

// `_Group._observe` of managers/observation.py, for the rows in `mask`. Each pointer that is not
// to `parts` or `out` may be null.
inline void observe(const ObservedPart* parts, int part_count, const float* noise, const float* low,
                    const float* high, const float* scale, const bool* mask, int64_t count,
                    const Rows& out) {
  for (int64_t row = 0; row < count; ++row) {
    if (mask && !mask[row]) continue;
    float* __restrict to = &out(row, 0);
    int size = 0;
    for (const ObservedPart* part = parts; part < parts + part_count; ++part) {
      const float* from = &part->rows(row, 0);
      const int64_t length = part->size, stride = part->rows.by_column;
      int64_t i = 0;
      for (; stride == 1 && i + 4 <= length; i += 4) four(to[size + i]) = four(part->rows(row, i));
      for (; i < length; ++i) to[size + i] = from[i * stride];
      size += int(length);
    }
    for (int i = 0; noise && i < size; ++i) to[i] += noise[row * size + i];
    for (int i = 0; low && i < size; ++i) to[i] = clamped(to[i], low[i], high[i]);
    for (int i = 0; scale && i < size; ++i) to[i] *= scale[i];
  }
}
