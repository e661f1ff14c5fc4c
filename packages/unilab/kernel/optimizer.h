// `Adam.step` and `orthogonalized` of rl/optimizer.py.
#pragma once

#include <algorithm>
#include <cmath>

#include "product.h"
#include "team.h"

// In place. With G = X X', a step is X <- a X + (b G + c G G) X, on the shorter side.
inline void orthogonalize(float* matrix, int rows, int columns) {
  constexpr int steps = 5;
  constexpr float abc[] = {3.4445f, -4.7750f, 2.0315f};
  const bool is_tall = rows > columns;
  const int few = is_tall ? columns : rows, many = is_tall ? rows : columns;
  const int by_few = is_tall ? 1 : columns, by_many = is_tall ? columns : 1;
  Matrix x, x_transposed, next, gram, square;
  x.resize(few, many), next.resize(few, many), x_transposed.resize(many, few);
  gram.resize(few, few), square.resize(few, few);
  Vector squares{};
  for (int i = 0; i < few; ++i) {
    for (int j = 0; j < many; ++j) x[i][j] = matrix[i * by_few + j * by_many];
  }
  for (const Vector& each : x.data) squares += each * each;
  float norm = 0;
  for (int lane = 0; lane < kWidth; ++lane) norm += squares[lane];
  for (Vector& each : x.data) each *= 1 / (std::sqrt(norm) + 1e-12f);
  for (int step = 0; step < steps; ++step) {
    for (int j = 0; j < many; ++j) {
      for (int i = 0; i < few; ++i) x_transposed[j][i] = x[i][j];
    }
    multiply(few, many, plain(x), x_transposed, {}, gram);
    multiply(few, few, plain(gram), gram, {}, square);
    for (size_t at = 0; at < gram.data.size(); ++at)
      gram.data[at] = abc[1] * gram.data[at] + abc[2] * square.data[at];
    for (int i = 0; i < few; ++i) gram[i][i] += abc[0];
    multiply(few, few, plain(gram), x, {}, next);
    std::swap(x, next);
  }
  for (int i = 0; i < few; ++i) {
    for (int j = 0; j < many; ++j) matrix[i * by_few + j * by_many] = x[i][j];
  }
}

struct Optimizer {
  float *flat, *first, *second, *steps, *skipped, *rate;
  const int64_t* sources;  // With `signs`, the mirror of the weights. Null if they are not tied.
  const float* signs;
  const int64_t* shapes;  // The start, the rows and the columns of each of Muon's matrices.
  int64_t size, matrices;
  float max_grad_norm, beta1, beta2, weight_decay, muon_size;

  void project(float* values) const {
    for (int64_t i = 0; sources && i < size; ++i) {
      if (sources[i] < i) continue;
      values[i] = (values[i] + signs[i] * values[sources[i]]) / 2;
      values[sources[i]] = signs[i] * values[i];
    }
  }

  // `packed` is the gradient and then the loss. It is used up.
  void step(float* __restrict packed, int threads) const {
    const NoDenormals scope;
    project(packed);
    Vector squares{};
    for (int64_t i = 0; i < size; i += kWidth) {
      Vector part{};
      if (i + kWidth <= size)
        std::memcpy(&part, packed + i, sizeof part);
      else
        std::memcpy(&part, packed + i, (size - i) * sizeof(float));
      squares += part * part;
    }
    float norm = 0;
    for (int lane = 0; lane < kWidth; ++lane) norm += squares[lane];
    norm = std::sqrt(norm);
    if (!std::isfinite(norm + packed[size])) return void(++*skipped);

    const float clip = std::min(1.f, max_grad_norm / (norm + 1e-6f)), taken = ++*steps;
    const float share1 = 1 - beta1, share2 = 1 - beta2;
    const float unbias1 = 1 - std::pow(beta1, taken), unbias2 = 1 / (1 - std::pow(beta2, taken));
    float* __restrict mean = first, * __restrict square = second;
    for (int64_t i = 0, end = size; i < end; ++i) {
      const float gradient = packed[i] * clip;
      mean[i] += share1 * (gradient - mean[i]);
      square[i] += share2 * (gradient * gradient - square[i]);
      packed[i] = mean[i] / ((std::sqrt(square[i] * unbias2) + 1e-8f) * unbias1);
    }
    Team::run(threads, int(matrices), [&](int index) {
      const int64_t start = shapes[3 * index], rows = shapes[3 * index + 1],
                    columns = shapes[3 * index + 2];
      float* matrix = packed + start;
      std::copy_n(first + start, rows * columns, matrix);
      orthogonalize(matrix, int(rows), int(columns));
      const float scale = muon_size * std::sqrt(float(std::max(rows, columns)));
      for (int64_t i = 0; i < rows * columns; ++i) matrix[i] *= scale;
    });
    const float kept = 1 - *rate * weight_decay, by = *rate;
    for (int64_t i = 0, end = size; i < end; ++i) flat[i] = flat[i] * kept - by * packed[i];
    project(flat);
  }
};
