// From rows of 32-bit numbers, one for each world, to lanes, and back.
#pragma once

#include <algorithm>
#include <cstring>

#include "math/lanes.h"

typedef float Unaligned __attribute__((vector_size(sizeof(Lane)), aligned(4), may_alias));

// The lanes of `a` and `b` in turn, from lane `first` on.
template <int first>
INLINE Lane interleave(Lane a, Lane b) {
#if defined(__clang__)  // It finds the shuffle by itself.
  Lane mixed{};
  for (int lane = 0; lane < kLanes; ++lane) mixed[lane] = (lane % 2 ? b : a)[first + lane / 2];
  return mixed;
#else
  Ints sources{};
  for (int lane = 0; lane < kLanes; ++lane) sources[lane] = first + lane / 2 + lane % 2 * kLanes;
  return __builtin_shuffle(a, b, sources);
#endif
}

// Each round of interleaving moves one bit of an entry's row number into its column number.
INLINE void transpose(Lane (&tile)[kLanes]) {
#pragma GCC unroll 4
  for (int round = 1; round < kLanes; round *= 2) {
    Lane mixed[kLanes];
    for (int i = 0; i < kLanes / 2; ++i) {
      mixed[2 * i] = interleave<0>(tile[i], tile[i + kLanes / 2]);
      mixed[2 * i + 1] = interleave<kLanes / 2>(tile[i], tile[i + kLanes / 2]);
    }
    for (int i = 0; i < kLanes; ++i) tile[i] = mixed[i];
  }
}

// Copies column `i` of `rows` to `lanes[places[i]]`, bit for bit, for each `i` below `columns`.
inline void rows_to_lanes(const float* const* rows, int columns, const int* places, Lane* lanes) {
  if (columns < kLanes) {
    for (int i = 0; i < columns; ++i) {
      Ints column{};
      for (int lane = 0; lane < kLanes; ++lane) {
        int32_t bits;
        std::memcpy(&bits, rows[lane] + i, sizeof(bits));
        column[lane] = bits;
      }
      lanes[places[i]] = Lane(column);
    }
    return;
  }
  for (int next = 0; next < columns; next += kLanes) {
    const int start = std::min(next, columns - kLanes);  // The last two tiles may overlap.
    Lane tile[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      tile[lane] = *reinterpret_cast<const Unaligned*>(rows[lane] + start);
    }
    transpose(tile);
    for (int i = 0; i < kLanes; ++i) lanes[places[start + i]] = tile[i];
  }
}

// Copies `lanes[i]` to column `i` of `rows`. Adding zero turns -0 into 0: which of the two a sum
// gives depends on the terms that were skipped, and so on the neighbours.
inline void lanes_to_rows(const Lane* lanes, int columns, float* const* rows) {
  if (columns < kLanes) {
    for (int lane = 0; lane < kLanes; ++lane) {
      for (int i = 0; i < columns; ++i) rows[lane][i] = lanes[i][lane] + 0.f;
    }
    return;
  }
  for (int next = 0; next < columns; next += kLanes) {
    const int start = std::min(next, columns - kLanes);
    Lane tile[kLanes];
    for (int i = 0; i < kLanes; ++i) tile[i] = lanes[start + i] + 0.f;
    transpose(tile);
    for (int lane = 0; lane < kLanes; ++lane) {
      *reinterpret_cast<Unaligned*>(rows[lane] + start) = tile[lane];
    }
  }
}
