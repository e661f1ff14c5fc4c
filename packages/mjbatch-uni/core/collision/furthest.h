// Finds the vertex of a hull that lies furthest in a direction.
//
// Here and in the colliders of hulls, the lanes hold one world's vertices, facets or edges.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "math/vectors.h"
#include "topology.h"

INLINE float greatest_lane(Lane values) {
#if defined(__AVX512F__)
  return _mm512_reduce_max_ps(values);
#else
  float greatest = values[0];
  for (int lane = 1; lane < kLanes; ++lane) greatest = std::max(greatest, values[lane]);
  return greatest;
#endif
}

// Of the numbers that `offer` is given, the greatest and where it was.
struct Greatest {
  Lane values = splat(-kInfinity);
  Ints groups{};

  INLINE void offer(Lane value, int group) {
    groups = select(value > values, splat_int(group), groups);
    values = max(value, values);
  }
  INLINE float value() const { return greatest_lane(values); }
  INLINE int index() const {
    const int lane = __builtin_ctz(bits_of(values == value()) | 1u << (kLanes - 1));
    return groups[lane] * kLanes + lane;
  }
};

// Appends groups for so many members, by `set(group, lane, member)`. The last member fills up the
// last.
template <class Group, class Set>
inline void add_groups(std::vector<Group>& groups, int members, Set set) {
  for (int i = 0; i < (members + kLanes - 1) / kLanes * kLanes; ++i) {
    if (i % kLanes == 0) groups.emplace_back();
    set(groups.back(), i % kLanes, std::min(i, members - 1));
  }
}

// Directions are sorted into the square cells of the sides of a cube. Each cell lists the few
// vertices that can be furthest along any of its directions. A small hull has one list for all.
class FurthestVertices {
 public:
  FurthestVertices() = default;

  explicit FurthestVertices(const std::vector<Float3>& vertices) {
    std::vector<int> all(vertices.size());
    std::iota(all.begin(), all.end(), 0);
    if (count(vertices) <= 4 * kLanes) {
      cells_ = {list(vertices, all)};
      return;
    }
    for (across_ = 2; across_ < 32 && 24 * across_ * across_ < count(vertices);) across_ *= 2;
    cells_.resize(6 * across_ * across_);
    for (int side = 0; side < 6; ++side) divide(vertices, all, side, 0, 0, across_);
  }

  int operator()(const Float3& direction) const {
    const Span cell = cells_[across_ ? cell_of(direction) : 0];
    Greatest best;
    for (int i = cell.first; i < cell.end; ++i)
      best.offer(dot(groups_[i].vertices, splat(direction)), i);
    const int index = std::max(best.index(), cell.first * kLanes);
    return groups_[index / kLanes].numbers[index % kLanes];
  }

 private:
  struct Group {
    Vec3 vertices;
    Ints numbers;
  };
  struct Span {
    int first, end;
  };

  int cell_of(const Float3& d) const {
    const float parts[5] = {d.x, d.y, d.z, d.x, d.y};
    int axis = std::abs(d.y) > std::abs(d.x);
    if (std::abs(d.z) > std::abs(parts[axis])) axis = 2;
    const float half = 0.5f * float(across_), scale = half / std::abs(parts[axis]);
    const auto step = [&](float part) {  // A NaN comes out as 0.
      return int(std::min(std::max(0.f, half + part * scale), float(across_ - 1)));
    };
    return ((2 * axis + (parts[axis] < 0)) * across_ + step(parts[axis + 1])) * across_ +
           step(parts[axis + 2]);
  }

  Float3 direction_at(int side, float u, float v) const {
    float d[3];
    d[side / 2] = side % 2 ? -1 : 1;
    d[(side / 2 + 1) % 3] = 2 * u / float(across_) - 1,
                       d[(side / 2 + 2) % 3] = 2 * v / float(across_) - 1;
    return {d[0], d[1], d[2]};
  }

  Span list(const std::vector<Float3>& vertices, const std::vector<int>& numbers) {
    const int first = count(groups_);
    add_groups(groups_, count(numbers), [&](Group& to, int lane, int i) {
      set_lane(to.vertices, lane, vertices[numbers[i]]), to.numbers[lane] = numbers[i];
    });
    return {first, count(groups_)};
  }

  // Lists the square of `width` cells from (u, v). A vertex that another beats at all four of its
  // corners is beaten throughout.
  void divide(const std::vector<Float3>& vertices, std::vector<int> numbers, int side, int u, int v,
              int width) {
    const auto at = [&](float du, float dv) {
      return direction_at(side, float(u) + du * float(width), float(v) + dv * float(width));
    };
    const Float3 corners[4] = {at(0, 0), at(0, 1), at(1, 0), at(1, 1)};
    for (const Float3& d : {at(0.5f, 0.5f), corners[0], corners[1], corners[2], corners[3]}) {
      const auto is_lower = [&](int a, int c) { return dot(vertices[a], d) < dot(vertices[c], d); };
      const Float3 rival = vertices[*std::max_element(numbers.begin(), numbers.end(), is_lower)];
      const auto is_beaten = [&](int number) {
        const auto beats = [&](const Float3& corner) {
          return dot(rival - vertices[number], corner) > 0;
        };
        return std::all_of(corners, corners + 4, beats);
      };
      numbers.erase(std::remove_if(numbers.begin(), numbers.end(), is_beaten), numbers.end());
    }
    if (width == 1) cells_[(side * across_ + u) * across_ + v] = list(vertices, numbers);
    for (int quarter = 0; quarter < 4 && width > 1; ++quarter) {
      divide(vertices, numbers, side, u + quarter / 2 * width / 2, v + quarter % 2 * width / 2,
             width / 2);
    }
  }

  int across_ = 0;  // Cells along an edge of the cube.
  std::vector<Span> cells_;
  std::vector<Group> groups_;
};
