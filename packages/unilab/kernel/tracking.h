// `tracking_errors` of terms/motion/errors.py.
#pragma once

#include "rows.h"

// The angle between two orientations, from their quaternions' dot product. The polynomial for the
// arc cosine is Abramowitz and Stegun's 4.4.46, which is good to single precision.
inline float angle_from(float dot) {
  const float x = clamped(std::abs(dot), 0.f, 1.f);
  const float high = 0.0308918810f + x * (-0.0170881256f + x * (0.0066700901f - x * 0.0012624911f));
  const float low = -0.2145988016f + x * (0.0889789874f + x * (-0.0501743046f + x * high));
  return 2 * std::sqrt(1 - x) * (1.5707963050f + x * low);
}

// `actual` and `wanted` are (count, bodies, 13). `out` has `count` columns, and as rows the six
// squares, then 3 * bodies offsets, then the bodies' heights.
inline void tracking_errors(const float* actual, const float* wanted, int64_t count, int bodies,
                            float* out) {
  for (int64_t env = 0; env < count; ++env, actual += 13 * bodies, wanted += 13 * bodies) {
    float sums[6] = {}, half_cos = 1, half_sin = 0;
    for (int body = 0; body < bodies; ++body) {
      const float *is = actual + 13 * body, *clip = wanted + 13 * body;
      const float a = is[3] * clip[3] + is[4] * clip[4] + is[5] * clip[5] + is[6] * clip[6];
      const float b = is[6] * clip[3] - is[3] * clip[6] + is[5] * clip[4] - is[4] * clip[5];
      const auto square = [&](int at) { return (is[at] - clip[at]) * (is[at] - clip[at]); };
      if (body == 0) {
        const float length = std::sqrt(a * a + b * b);
        if (length != 0) half_cos = a / length, half_sin = b / length;
        sums[0] = square(0) + square(1) + square(2), sums[1] = angle_from(a) * angle_from(a);
      }
      const float cos = half_cos * half_cos - half_sin * half_sin, sin = 2 * half_cos * half_sin;
      const float ahead = clip[0] - wanted[0], aside = clip[1] - wanted[1];
      const float offset[] = {is[0] - actual[0] - (cos * ahead - sin * aside),
                              is[1] - actual[1] - (sin * ahead + cos * aside),
                              is[2] - actual[2] - (clip[2] - wanted[2])};
      const float angle = angle_from(a * half_cos + b * half_sin);
      sums[2] += offset[0] * offset[0] + offset[1] * offset[1] + square(2);
      sums[3] += angle * angle;
      sums[4] += square(7) + square(8) + square(9), sums[5] += square(10) + square(11) + square(12);
      for (int axis = 0; axis < 3; ++axis)
        out[(6 + axis * bodies + body) * count + env] = offset[axis];
      out[(6 + 3 * bodies + body) * count + env] = std::abs(is[2] - clip[2]);
    }
    for (int row = 0; row < 6; ++row) out[row * count + env] = sums[row] / (row < 2 ? 1 : bodies);
  }
}
