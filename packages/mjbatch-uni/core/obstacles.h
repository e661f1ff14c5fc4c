// Where moving shapes touch obstacles: the boxes and height fields of the world, such as a terrain.
//
// Each world is near obstacles of its own, so this goes lane by lane. A grid and a box around each
// obstacle leave a few pairs, and MuJoCo's own colliders find their points, in double precision.
#pragma once

#include <algorithm>
#include <array>

#include "block.h"

using Triple = std::array<float, 3>;

INLINE Triple in_lane(const Vec3& v, int lane) { return {v.x[lane], v.y[lane], v.z[lane]}; }
INLINE std::array<double, 3> widened(const Vec3& v, int lane) {
  return {double{v.x[lane]}, double{v.y[lane]}, double{v.z[lane]}};
}
INLINE void set_lane(Vec3& v, int lane, double x, double y, double z) {
  v.x[lane] = static_cast<float>(x), v.y[lane] = static_cast<float>(y);
  v.z[lane] = static_cast<float>(z);
}

// A roamer lies within `radius` of the box whose half edges are `spans`.
struct Roamer {
  const ShapeSpec& spec;
  const Shape& shape;
  Vec3 centre;  // In the world.
  Quat quat;
  Mat3 axes, spans;
  Lane radius;
};

INLINE Roamer roamer_of(const Block& b, int index) {
  const ShapeSpec& spec = b.model.shapes[index];
  const Shape& shape = b.shapes[index];
  const Vec3& size = b.geom_size[spec.geom];
  const Quat quat = b.states[spec.link].quat * shape.local_quat;
  const Mat3 axes = matrix(quat);
  Vec3 half = size;
  Lane radius = b.geom_margin[spec.geom];
  if (spec.type == kCylinder) half = {size.x, size.x, size.y};
  if (spec.type == kSphere || spec.type == kCapsule) {
    half = {Lane{}, Lane{}, spec.type == kCapsule ? size.y : Lane{}};
    radius += size.x;
  }
  const Mat3 spans{axes.x * half.x, axes.y * half.y, axes.z * half.z};
  return {spec, shape, b.focus + shape.centre, quat, axes, spans, radius};
}

// Whether no face of the box around the obstacle has the roamer beyond it. The top comes first.
INLINE bool may_touch(const ObstacleSpec& obstacle, const Roamer& roamer, int lane) {
  Triple apart = in_lane(roamer.centre, lane);
  for (int i = 0; i < 3; ++i) apart[i] -= obstacle.centre[i];
  for (int i = 2; i >= 0; --i) {
    const float* axis = obstacle.axes[i];
    const auto along = [&](const Triple& v) {
      return std::abs(axis[0] * v[0] + axis[1] * v[1] + axis[2] * v[2]);
    };
    const float gap = along(apart) - obstacle.half[i];
    if (gap > roamer.shape.reach[lane]) return false;
    const Mat3& s = roamer.spans;
    const float span =
        along(in_lane(s.x, lane)) + along(in_lane(s.y, lane)) + along(in_lane(s.z, lane));
    if (gap > span + roamer.radius[lane]) return false;
  }
  return true;
}

// Puts one world's roamer into MuJoCo's model and data.
inline void show_to_mujoco(const Block& b, const Roamer& roamer, int lane) {
  const Narrowphase& mj = b.narrowphase;
  const int geom = roamer.spec.geom;
  const auto focus = widened(b.focus, lane), centre = widened(roamer.shape.centre, lane);
  const auto size = widened(b.geom_size[geom], lane), turn = widened(roamer.quat.v, lane);
  const Mat3& axes = roamer.axes;
  const std::array columns{widened(axes.x, lane), widened(axes.y, lane), widened(axes.z, lane)};
  mj.geom_type[geom] = roamer.spec.type;
  mj.geom_rbound[geom] = double{roamer.shape.reach[lane] - b.geom_margin[geom][lane]};
  mj.geom_xquat[4 * geom] = double{roamer.quat.w[lane]};
  for (int i = 0; i < 3; ++i) {
    mj.geom_size[3 * geom + i] = size[i];
    mj.geom_xpos[3 * geom + i] = focus[i] + centre[i];
    mj.geom_xquat[4 * geom + 1 + i] = turn[i];
    for (int j = 0; j < 3; ++j) mj.geom_xmat[9 * geom + 3 * i + j] = columns[j][i];
  }
}

// Adds one world's points with one obstacle to `b.hits`, of which that world has `filled` so far.
inline void hit_obstacle(Block& b, const Roamer& roamer, int index, int lane, int& filled) {
  const Narrowphase& mj = b.narrowphase;
  const ObstacleSpec& obstacle = b.model.obstacles[index];
  int one = obstacle.geom, two = roamer.spec.geom;
  if (!((b.geom_contype[one][lane] & b.geom_conaffinity[two][lane]) |
        (b.geom_contype[two][lane] & b.geom_conaffinity[one][lane]))) {
    return;
  }
  show_to_mujoco(b, roamer, lane);
  const float margin = b.geom_margin[one][lane] + b.geom_margin[two][lane];
  const double side = obstacle.type > roamer.spec.type ? -1 : 1;  // The lower type comes first.
  if (side < 0) std::swap(one, two);
  const auto collider = mj.colliders[mj.geom_type[one] * mj.types + mj.geom_type[two]];
  // Points in the gap bear no force, but it changes where some colliders find the others.
  const float sought = margin + b.geom_gap[one][lane] + b.geom_gap[two][lane];
  const int number = collider(mj.model, mj.data, mj.points, one, two, double{sought});
  const auto focus = widened(b.focus, lane);
  for (const Point* p = mj.points; p < mj.points + number; ++p) {
    if (!(p->distance < double{margin})) continue;
    if (filled == count(b.hits)) b.hits.emplace_back();
    Hit& hit = b.hits[filled++];
    hit.distance[lane] = static_cast<float>(p->distance), hit.margin[lane] = margin;
    set_lane(hit.point, lane, p->pos[0] - focus[0], p->pos[1] - focus[1], p->pos[2] - focus[2]);
    set_lane(hit.normal, lane, side * p->normal[0], side * p->normal[1], side * p->normal[2]);
    set_lane(hit.heading, lane, p->tangent[0], p->tangent[1], p->tangent[2]);
    hit.obstacle[lane] = index, hit.found[lane] = -1;
  }
}

// The cells from `first` to `last`, along one axis, that lie under a roamer, if it is `inside`.
struct Cells {
  Ints first, last;
  Mask inside;
};

INLINE Cells cells_under(const GridSpec& grid, int axis, Lane centre, Lane extent) {
  const Lane low = (centre - extent - grid.corner[axis]) * grid.cells_per_metre;
  const Lane high = (centre + extent - grid.corner[axis]) * grid.cells_per_metre;
  const float cells = static_cast<float>(grid.cells[axis]);
  const Mask inside = (high >= 0) & (low < cells);
  const auto cell = [&](Lane at) {
    return __builtin_convertvector(only(inside, clamp(at, 0, cells - 1)), Ints);
  };
  return {cell(low), cell(high), inside};
}

// Fills `b.hits` for one shape. A world's points come in an order that no other world bears on.
inline void find_hits(Block& b, int shape) {
  b.hits.clear();
  const Topology& model = b.model;
  const GridSpec& grid = model.grid[0];
  const Roamer roamer = roamer_of(b, shape);
  const Mat3& s = roamer.spans;
  const Cells xs =
      cells_under(grid, 0, roamer.centre.x, abs(s.x.x) + abs(s.y.x) + abs(s.z.x) + roamer.radius);
  const Cells ys =
      cells_under(grid, 1, roamer.centre.y, abs(s.x.y) + abs(s.y.y) + abs(s.z.y) + roamer.radius);
  const Mask present = xs.inside & ys.inside & ~b.diverged & ~is_wild(roamer.centre.z) &
                       (b.geom_type[roamer.spec.geom] == int{roamer.spec.type});
  for (int lane = 0; lane < kLanes; ++lane) {
    if (!present[lane]) continue;
    int filled = 0;
    for (int x = xs.first[lane]; x <= xs.last[lane]; ++x) {
      for (int y = ys.first[lane]; y <= ys.last[lane]; ++y) {
        const int cell = x * grid.cells[1] + y;
        for (int i = model.cell_starts[cell]; i < model.cell_starts[cell + 1]; ++i) {
          const int index = model.cell_obstacles[i];
          const ObstacleSpec& obstacle = model.obstacles[index];
          // Of the cells that the two share, only the first counts.
          if (x != std::max(xs.first[lane], obstacle.first_cell[0])) continue;
          if (y != std::max(ys.first[lane], obstacle.first_cell[1])) continue;
          if (may_touch(obstacle, roamer, lane)) hit_obstacle(b, roamer, index, lane, filled);
        }
      }
    }
  }
}
