// Casts one fan of rays in each world, as a depth camera or a lidar does.
//
// Here a lane is a ray, not a world: the rays of one sensor meet the same few geoms, while each
// world of a terrain has others around it.
#pragma once

#include <vector>

#include "casting/surfaces.h"

// A row for each world, `stride` items apart. With a stride of 0 they share one.
template <class T>
struct ByWorld {
  const T* data;
  int64_t stride;

  const T* operator()(int64_t world, int item) const { return data + world * stride + item; }
};

// As `mjbatch/vector/casting.py` fills it.
struct Targets {
  ByWorld<float> xpos, xquat, geom_pos, geom_quat, geom_size;
  ByWorld<int> geom_type, geom_dataid;
  ByWorld<uint8_t> geom_visible;
  const int *geom_bodyid, *others, *obstacles;  // The last two are ids of geoms.
  int64_t other_count, obstacle_count;
  const float* bounds;  // (6, obstacles): the least and then the greatest x, y and z.
  Surfaces surfaces;
};

// The rays in the sensor's frame. The last is repeated to fill its packet.
struct Fan {
  struct Packet {
    Vec3 from, along;
  };
  std::vector<Packet> packets;
  int rays;
  float reach;
  Float3 middle, half;  // Of the box around them.

  Fan(const float* rows, int number, float its_reach)
      : packets((number + kLanes - 1) / kLanes), rays(number), reach(its_reach) {
    Float3 low = three(rows), high = low;
    for (int ray = 0; ray < count(packets) * kLanes; ++ray) {
      const float* row = rows + 6 * std::min(ray, number - 1);
      set_lane(packets[ray / kLanes].from, ray % kLanes, three(row));
      set_lane(packets[ray / kLanes].along, ray % kLanes, three(row + 3));
      for (const Float3& end : {three(row), three(row) + three(row + 3) * reach}) {
        low = {std::min(low.x, end.x), std::min(low.y, end.y), std::min(low.z, end.z)};
        high = {std::max(high.x, end.x), std::max(high.y, end.y), std::max(high.z, end.z)};
      }
    }
    middle = (low + high) * 0.5f, half = (high - low) * 0.5f;
  }
};

inline Float33 axes_of(const float* quat) {
  return in_lane(matrix(unit(Quat{splat(quat[0]), splat(three(quat + 1))})), 0);
}

INLINE Float3 magnitudes(const Float3& v) { return {std::abs(v.x), std::abs(v.y), std::abs(v.z)}; }

// Half the sides of the box around a box that is turned by `axes`.
INLINE Float3 turned(const Float33& axes, const Float3& half) {
  return Float33{magnitudes(axes.x), magnitudes(axes.y), magnitudes(axes.z)} * half;
}

// Whether the geom's box, at `pos` and `axes` in the sensor's frame, lies apart from the fan's.
inline bool is_out_of_view(const Fan& fan, const Surfaces& s, GeomType type, int data,
                           const Float3& size, Float3 pos, const Float33& axes) {
  if (type == kPlane || type == kHeightField) return false;
  Float3 half = size;
  if (type == kSphere) half = {size.x, size.x, size.x};
  if (type == kCapsule || type == kCylinder) half = {size.x, size.x, size.x + size.y};
  if (type == kMesh) {
    const double* box = s.bvh_aabb + 6 * s.mesh_bvhadr[data];
    pos = pos + axes * three(box), half = three(box + 3);
  }
  const Float3 gap = magnitudes(pos - fan.middle) - fan.half - turned(axes, half);
  return !(gap.x <= 1e-3f && gap.y <= 1e-3f && gap.z <= 1e-3f);
}

// Writes each ray's distance to the nearest geom of `world`, at most the fan's reach. `pose` is the
// sensor's position and quaternion.
inline void cast(const Targets& t, const Fan& fan, int64_t world, const float* pose,
                 std::vector<Lane>& nearest, float* distances) {
  const Float3 eye = three(pose);
  const Float33 view = axes_of(pose + 3);
  nearest.assign(fan.packets.size(), splat(fan.reach));

  const auto meet = [&](int geom) {
    if (!*t.geom_visible(world, geom)) return;
    const int body = t.geom_bodyid[geom], data = *t.geom_dataid(world, geom);
    const GeomType type = GeomType(*t.geom_type(world, geom));
    const Float33 carrier = seen_from(view, axes_of(t.xquat(world, 4 * body)));
    const Float33 axes = seen_from(transposed(carrier), axes_of(t.geom_quat(world, 4 * geom)));
    const Float3 pos = transposed_times(view, three(t.xpos(world, 3 * body)) - eye) +
                       carrier * three(t.geom_pos(world, 3 * geom));
    const Float3 size = three(t.geom_size(world, 3 * geom));
    if (!(dot(pos, pos) + dot(axes.x, axes.y) < kHuge)) return;  // The world has diverged.
    if (is_out_of_view(fan, t.surfaces, type, data, size, pos, axes)) return;
    const Mat3 into = splat(transposed(axes));
    for (int index = 0; index < count(nearest); ++index) {
      const Fan::Packet& packet = fan.packets[index];
      const Vec3 from = into * (packet.from - splat(pos)), along = into * packet.along;
      if (type == kMesh) {
        meet_mesh(t.surfaces, data, 0, from, along, nearest[index]);
      } else if (type == kHeightField) {
        meet_height_field(t.surfaces, data, from, along, nearest[index]);
      } else {
        const Passage passage = passage_through(type, splat(size), from, along);
        nearest[index] = min(distance_to_surface(passage), nearest[index]);
      }
    }
  };

  for (int64_t index = 0; index < t.other_count; ++index) meet(t.others[index]);
  const Float3 middle = eye + view * fan.middle, half = turned(view, fan.half);
  const Float3 low = middle - half, high = middle + half;
  for (int64_t index = 0, n = t.obstacle_count; index < n; ++index) {
    const float* b = t.bounds + index;
    const bool is_near = (b[0] <= high.x) & (b[3 * n] >= low.x) & (b[n] <= high.y) &
                         (b[4 * n] >= low.y) & (b[2 * n] <= high.z) & (b[5 * n] >= low.z);
    if (SELDOM(is_near)) meet(t.obstacles[index]);
  }
  for (int ray = 0; ray < fan.rays; ++ray) distances[ray] = nearest[ray / kLanes][ray % kLanes];
}
