// The one matrix product, in blocks that stay in registers. Each sum is taken in the order of k.
#pragma once

#include <vector>

#include "vectors.h"

// Rows of whole vectors, with zeros for padding.
struct Matrix {
  int rows = 0, vectors = 0;
  std::vector<Vector> data;

  void resize(int new_rows, int columns) {
    if (rows == new_rows && columns_ == columns) return;
    rows = new_rows, columns_ = columns, vectors = vectors_for(columns);
    data.assign(size_t(rows) * vectors, Vector{});
  }
  int stride() const { return vectors * kWidth; }
  float* operator[](int row) { return floats(data.data() + size_t(row) * vectors); }
  const float* operator[](int row) const { return floats(data.data() + size_t(row) * vectors); }

 private:
  int columns_ = 0;
};

// The left factor: its element (i, k) is data[i * by_row + k * by_column].
struct Factor {
  const float* data;
  int by_row, by_column;
};
INLINE Factor plain(const Matrix& matrix) { return {matrix[0], matrix.stride(), 1}; }
INLINE Factor transposed(const Matrix& matrix) { return {matrix[0], 1, matrix.stride()}; }

// What a product is added to: its row i is at data + i * by_row. Without data, zero.
struct Start {
  const Vector* data = nullptr;
  int by_row = 0;
};

template <int kRows, int kVectors>
void multiply_block(Factor a, const Vector* b, int depth, Start start, Vector* c, int stride) {
  Vector sums[kRows][kVectors];
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j)
      sums[i][j] = start.data ? start.data[i * start.by_row + j] : Vector{};
  }
  for (int k = 0; k < depth; ++k, b += stride, a.data += a.by_column) {
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      const float factor = a.data[i * a.by_row];
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) sums[i][j] += factor * b[j];
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) c[i * stride + j] = sums[i][j];
  }
}

template <int kRows, int kVectors>
void multiply_strip(int rows, Factor a, const Vector* b, int depth, Start start, Vector* c,
                    int stride) {
  for (; rows >= kRows; rows -= kRows) {
    multiply_block<kRows, kVectors>(a, b, depth, start, c, stride);
    a.data += kRows * a.by_row, c += kRows * stride;
    if (start.data) start.data += kRows * start.by_row;
  }
  if constexpr (kRows > 1) {
    constexpr int kFewer = kRows > 4 ? 4 : kRows / 2;
    if (rows) multiply_strip<kFewer, kVectors>(rows, a, b, depth, start, c, stride);
  }
}

// c = start + a b, for `rows` rows of a and `depth` rows of b. c is as wide as b.
inline void multiply(int rows, int depth, Factor a, const Matrix& b, Start start, Matrix& c) {
  constexpr int kMost = kRegisters / 8;
  for (int j = 0, count; j < b.vectors; j += count) {
    const int left = b.vectors - j;
    count = left > kMost ? (left % kMost ? kMost - (kMost > 2) : kMost) : left;
    const auto strip = count == 4   ? multiply_strip<6, 4>
                       : count == 3 ? multiply_strip<8, 3>
                                    : count == 2 ? multiply_strip < kMost == 2 ? 6 : 8,
               2 > : multiply_strip<8, 1>;
    const Start shifted{start.data ? start.data + j : nullptr, start.by_row};
    strip(rows, a, b.data.data() + j, depth, shifted, c.data.data() + j, b.vectors);
  }
}
