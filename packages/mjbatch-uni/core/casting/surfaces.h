// Rays against meshes and height fields, in the geom's own frame. Here a lane is a ray.
#pragma once

#include <algorithm>

#include "collision/rays.h"

// MjModel's arrays of these names.
struct Surfaces {
  const float* mesh_vert;
  const int *mesh_vertadr, *mesh_face, *mesh_faceadr, *mesh_bvhadr, *bvh_child, *bvh_nodeid;
  const double *bvh_aabb, *hfield_size;
  const int *hfield_nrow, *hfield_ncol, *hfield_adr;
  const float* hfield_data;
};

template <class T>
INLINE Float3 three(const T* values) {
  return {float(values[0]), float(values[1]), float(values[2])};
}

// From either side. Its edges reach out a little, so that no ray slips between two triangles.
INLINE Lane distance_to_triangle(const Float3& a, const Float3& b, const Float3& c,
                                 const Vec3& from, const Vec3& along) {
  constexpr float kSlack = 1e-5f;
  const Vec3 first = splat(b - a), second = splat(c - a), offset = from - splat(a);
  const Vec3 p = cross(along, second), q = cross(offset, first);
  const Lane scale = 1 / dot(first, p), u = dot(offset, p) * scale, v = dot(along, q) * scale;
  const Lane distance = dot(second, q) * scale;
  const Mask hits = (u >= -kSlack) & (v >= -kSlack) & (u + v <= 1 + kSlack) & (distance >= 0);
  return select(hits, distance, splat(kInfinity));
}

// Lowers `nearest` to the faces under `node` of the mesh's tree of boxes.
inline void meet_mesh(const Surfaces& s, int mesh, int node, const Vec3& from, const Vec3& along,
                      Lane& nearest) {
  const int at = s.mesh_bvhadr[mesh] + node;
  const Float3 half = three(s.bvh_aabb + 6 * at + 3) + Float3{1e-5f, 1e-5f, 1e-5f};
  const Passage box =
      passage_through(kBox, splat(half), from - splat(three(s.bvh_aabb + 6 * at)), along);
  if (!any((box.leaves >= 0) & (box.enters < nearest))) return;
  if (const int face = s.bvh_nodeid[at]; face >= 0) {
    const int* corners = s.mesh_face + 3 * (s.mesh_faceadr[mesh] + face);
    const auto corner = [&](int i) {
      return three(s.mesh_vert + 3 * (s.mesh_vertadr[mesh] + corners[i]));
    };
    nearest = min(distance_to_triangle(corner(0), corner(1), corner(2), from, along), nearest);
    return;
  }
  for (const int child : {s.bvh_child[2 * at], s.bvh_child[2 * at + 1]}) {
    if (child >= 0) meet_mesh(s, mesh, child, from, along, nearest);
  }
}

// One ray in units of cells, from `start` to `end` within the field's box. Its height above the
// surface is linear between the lines of the grid and the cells' diagonals.
inline float distance_to_heights(const float* heights, int columns, int rows, const Float3& from,
                                 const Float3& along, float start, float end) {
  const auto above = [&](float distance) {
    const Float3 at = from + along * distance;
    const int x = std::clamp(int(at.x), 0, columns - 2), y = std::clamp(int(at.y), 0, rows - 2);
    const float *near = heights + y * columns + x, u = at.x - x, v = at.y - y;
    const float middle = near[u >= v ? 1 : columns], far = near[columns + 1];
    return at.z - *near - (middle - *near) * std::max(u, v) - (far - middle) * std::min(u, v);
  };
  float next[3], every[3];  // Along x, along y and across the diagonals.
  for (int family = 0; family < 3; ++family) {
    const float rate = family < 2 ? along[family] : along.x - along.y;
    const float place = (family < 2 ? from[family] : from.x - from.y) + rate * start;
    every[family] = 1 / std::max(std::abs(rate), kTiny);
    const float ahead = rate > 0 ? std::floor(place) + 1 - place : place + 1 - std::ceil(place);
    next[family] = start + ahead * every[family];
  }
  float before = above(start);
  if (start > 0 && before <= 0) return start;  // It has met a side, or the base.
  for (int crossings = 2 * (columns + rows) + 4; start < end && crossings; --crossings) {
    const int family = int(std::min_element(next, next + 3) - next);
    const float stop = std::min(next[family], end), after = above(stop);
    if ((before > 0) != (after > 0)) return start + (stop - start) * before / (before - after);
    start = stop, before = after, next[family] += every[family];
  }
  return before < 0 ? end : kInfinity;
}

inline void meet_height_field(const Surfaces& s, int field, const Vec3& from, const Vec3& along,
                              Lane& nearest) {
  constexpr float kSlack = 1e-3f;  // Or rounding could hide a surface at the box's top or bottom.
  const Float3 size = three(s.hfield_size + 4 * field);
  const float base = float(s.hfield_size[4 * field + 3]), top = size.z + kSlack;
  const Passage box = passage_through(kBox, constant(size.x, size.y, (top + base) / 2),
                                      from - constant(0, 0, (top - base) / 2), along);
  const int columns = s.hfield_ncol[field], rows = s.hfield_nrow[field];
  const Vec3 scale = constant((columns - 1) / size.x / 2, (rows - 1) / size.y / 2, 1 / size.z);
  const Vec3 start = times(from + constant(size.x, size.y, 0), scale), rate = times(along, scale);
  each_world((box.leaves >= 0) & (box.enters < nearest), [&](int lane) {
    const float found = distance_to_heights(s.hfield_data + s.hfield_adr[field], columns, rows,
                                            in_lane(start, lane), in_lane(rate, lane),
                                            std::max(box.enters[lane], 0.f),
                                            std::min(box.leaves[lane], nearest[lane]));
    nearest[lane] = std::min(nearest[lane], found);
  });
}
