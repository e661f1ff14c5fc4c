// The functions that unilab/base/kernel.py loads. Each has a twin in torch, which tests hold it to.
#include "optimizer.h"
#include "ppo.h"
#include "rows.h"
#include "terrain.h"
#include "tracking.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

// 0 for the baseline build, 1 for AVX2 and 2 for AVX-512.
EXPORT int ul_cpu_level() {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 0;
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") ? 2 : 1;
#else
  return 0;
#endif
}

// Normalizes `count` rows as `Normalizer` does, and puts them through the MLP. `normalized` may be
// null.
EXPORT void ul_forward(const MlpSpec* spec, const float* mean, const float* variance, float limit,
                       const float* inputs, int64_t stride, int64_t count, float* normalized,
                       float* outputs, int threads) {
  constexpr int kRowsOfATask = 8 * kTile;
  thread_local Mlp own;
  Mlp& mlp = own;
  mlp.take(*spec, false);
  const int size = spec->sizes[0], last = spec->sizes[spec->layers];
  std::vector<float> factors(size);
  float* factor = factors.data();
  for (int i = 0; i < size; ++i) factor[i] = 1 / (std::sqrt(variance[i]) + 0.01f);
  Team::run(threads, int((count + kRowsOfATask - 1) / kRowsOfATask), [&](int task) {
    thread_local Tile tile;
    tile.fit(*spec);
    const int64_t end = std::min<int64_t>(count, int64_t(task + 1) * kRowsOfATask);
    for (int64_t first = int64_t(task) * kRowsOfATask; first < end; first += kTile) {
      const int rows = int(std::min<int64_t>(kTile, end - first));
      for (int row = 0; row < rows; ++row) {
        const float* __restrict raw = inputs + (first + row) * stride;
        float* __restrict value = tile.values[0][row];
        for (int i = 0; i < size; ++i)
          value[i] = clamped((raw[i] - mean[i]) * factor[i], -limit, limit);
        if (normalized) std::copy_n(value, size, normalized + (first + row) * size);
      }
      const Matrix& result = tile.forward(mlp, rows);
      for (int row = 0; row < rows; ++row)
        std::copy_n(result[row], last, outputs + (first + row) * last);
    }
  });
}

// The sums over the rows of d and of d², where d is a row less `centre`, clipped at ± `reach`.
EXPORT void ul_moments(const float* inputs, int64_t stride, int64_t count, int size,
                       const float* centre, const float* reach, double* __restrict sums,
                       double* __restrict squares) {
  for (int64_t row = 0; row < count; ++row, inputs += stride) {
    for (int i = 0; i < size; ++i) {
      const double d = clamped(inputs[i] - centre[i], -reach[i], reach[i]);
      sums[i] += d, squares[i] += d * d;
    }
  }
}

EXPORT void ul_ppo_gradient(const MlpSpec* actor, const MlpSpec* critic, const PpoBatch* batch,
                            float* gradient, float* losses, int threads) {
  ppo_gradient(*actor, *critic, *batch, gradient, losses, threads);
}

EXPORT void ul_step(const Optimizer* optimizer, float* packed, int threads) {
  optimizer->step(packed, threads);
}

EXPORT void ul_tracking_errors(const float* actual, const float* wanted, float* out, int64_t count,
                               int bodies) {
  tracking_errors(actual, wanted, count, bodies, out);
}

#define ROWS(name) float *name, int64_t name##_by_row, int64_t name##_by_column
#define AS_ROWS(name) \
  Rows { name, name##_by_row, name##_by_column }

EXPORT void ul_rotation(int kind, ROWS(a), ROWS(b), int64_t count, float* out) {
  rotation(kind, AS_ROWS(a), AS_ROWS(b), count, out);
}

EXPORT void ul_squares(ROWS(a), ROWS(b), int64_t count, int size, float std, float* out) {
  squares(AS_ROWS(a), AS_ROWS(b), count, size, std, out);
}

// Without `values`, the rows are filled with `number`.
EXPORT void ul_assign(ROWS(target), ROWS(values), float number, const bool* mask, int64_t count,
                      int size) {
  const Rows to = AS_ROWS(target), from = values ? AS_ROWS(values) : Rows{&number, 0, 0};
  for (int64_t row = 0; row < count; ++row) {
    if (!mask[row]) continue;
    for (int i = 0; i < size; ++i) to(row, i) = from(row, i);
  }
}

EXPORT void ul_noise(const int16_t* __restrict steps, const float* __restrict half_width,
                     int64_t count, int size, float* __restrict out) {
  for (int64_t row = 0; row < count; ++row, steps += size, out += size) {
    for (int i = 0; i < size; ++i) out[i] = (steps[i] + 0.5f) * 0x1p-15f * half_width[i];
  }
}

EXPORT void ul_observe(const ObservedPart* parts, int part_count, const float* noise,
                       const float* low, const float* high, const float* scale, const bool* mask,
                       int64_t count, ROWS(out)) {
  observe(parts, part_count, noise, low, high, scale, mask, count, AS_ROWS(out));
}

EXPORT void ul_ground_height(const Ground* given, const float* __restrict x,
                             const float* __restrict y, int64_t count, float* __restrict out) {
  const Ground ground = *given;
  for (int64_t at = 0; at < count; ++at) out[at] = ground.height(x[at], y[at]);
}
