// Where moving shapes touch obstacles: the boxes and height fields of the world, such as a terrain.
//
// Each world is near obstacles of its own, so this goes world by world. A grid and a box around
// each obstacle leave a few pairs for the colliders.
#pragma once

#include <algorithm>

#include "collision/one_by_one.h"

// A shape that may meet obstacles. It lies within `radius` of the box whose half edges are `spans`.
struct MovingShape {
  const ShapeSpec& spec;
  const Solids& solids;
  Vec3 middle;  // In the world.
  Mat3 spans;
  Lane radius, reach;
};

// Whether no face of the box around the obstacle has the shape beyond it. The top comes first.
INLINE bool may_touch(const ObstacleSpec& obstacle, const MovingShape& moving, int lane) {
  const auto triple = [](const float* v) { return Float3{v[0], v[1], v[2]}; };
  const Float3 apart = in_lane(moving.middle, lane) - triple(obstacle.centre);
  for (int i = 2; i >= 0; --i) {
    const auto along = [&](const Float3& v) { return std::abs(dot(triple(obstacle.axes[i]), v)); };
    const float gap = along(apart) - obstacle.half[i];
    if (gap > moving.reach[lane]) return false;
    const Float33 s = in_lane(moving.spans, lane);
    if (gap > along(s.x) + along(s.y) + along(s.z) + moving.radius[lane]) return false;
  }
  return true;
}

inline Solid solid_of_obstacle(const Block& b, int index, int lane) {
  const ObstacleSpec& obstacle = b.model.obstacles[index];
  const double* pose = b.narrowphase.obstacle_poses + 7 * index;
  double centre[3];
  widen(in_lane(b.focus, lane), centre);
  for (int i = 0; i < 3; ++i) centre[i] = pose[i] - centre[i];
  const auto& a = obstacle.axes;
  return {obstacle.type,
          b.geom_dataid[obstacle.geom][lane],
          narrowed(centre),
          in_lane(b.geom_size[obstacle.geom], lane),
          {{a[0][0], a[0][1], a[0][2]}, {a[1][0], a[1][1], a[1][2]}, {a[2][0], a[2][1], a[2][2]}},
          {float(pose[3]), float(pose[4]), float(pose[5]), float(pose[6])},
          norm(Float3{obstacle.half[0], obstacle.half[1], obstacle.half[2]})};
}

// Adds one world's points with one obstacle to `b.hits`, of which it has `filled` so far.
inline void hit_obstacle(Block& b, const MovingShape& moving, int index, int lane, int& filled) {
  const int one = b.model.obstacles[index].geom, two = moving.spec.geom;
  if (!((b.geom_contype[one][lane] & b.geom_conaffinity[two][lane]) |
        (b.geom_contype[two][lane] & b.geom_conaffinity[one][lane]))) {
    return;
  }
  // Points in the gap bear no force, but it changes where some colliders find the others.
  const float sought = b.geom_margin[one][lane] + b.geom_margin[two][lane] + b.geom_gap[one][lane] +
                       b.geom_gap[two][lane];
  Solid first = solid_of_obstacle(b, index, lane), second = moving.solids[lane];
  if (second.type < first.type) std::swap(first, second);
  collide_solids(b, first, second, sought, [] { return false; });
  keep_spots(b, lane, index, filled);
}

// The cells from `first` to `last`, along one axis, that lie under a shape, if it is `inside`.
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
inline void collide_with_obstacles(Block& b, int shape) {
  b.hits.clear();
  const Topology& model = b.model;
  const GridSpec& grid = model.grid[0];
  const ShapeSpec& spec = model.shapes[shape];
  const Solids& solids = solids_of(b, shape);
  const Mat3 s{solids.axes.x * solids.half.x, solids.axes.y * solids.half.y,
               solids.axes.z * solids.half.z};
  const Lane radius = solids.rounding + (b.shapes[shape].reach - solids.radius);
  const MovingShape moving{spec, solids, b.focus + solids.middle,
                           s,    radius, radius + norm(solids.half)};
  const Vec3 extent = abs(s.x) + abs(s.y) + abs(s.z) + Vec3{radius, radius, radius};
  const Cells xs = cells_under(grid, 0, moving.middle.x, extent.x);
  const Cells ys = cells_under(grid, 1, moving.middle.y, extent.y);
  const Mask present = xs.inside & ys.inside & (moving.middle.z - extent.z <= grid.top) &
                       is_tame(solids) & (solids.type == int{spec.type});
  each_world(present, [&](int lane) {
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
          if (may_touch(obstacle, moving, lane)) hit_obstacle(b, moving, index, lane, filled);
        }
      }
    }
  });
}
