// Where the shapes are, and the bounds that rule most pairs out a block at a time.
#pragma once

#include <utility>

#include "block.h"

// Sets the box and the sphere that hold a shape of `type`, whose `size` and `data` are set.
inline void bound_solids(const Block& b, GeomType type, Solids& solids) {
  const Vec3& size = solids.size;
  solids.local_middle = Vec3{}, solids.half = size, solids.rounding = Lane{};
  if (type == kCylinder) solids.half = {size.x, size.x, size.y};
  if (type == kSphere || type == kCapsule) {
    solids.half = {Lane{}, Lane{}, type == kCapsule ? size.y : Lane{}};
    solids.rounding = size.x;
  }
  if (type == kHeightField) solids.half = constant(1e6f, 1e6f, 1e6f);  // Its collider knows.
  solids.radius = norm(solids.half) + solids.rounding;
  if (type != kMesh) return;
  each_world(solids.type == int{kMesh}, [&](int lane) {
    const Hull& hull = b.hulls.of_meshes[solids.data[lane]];
    set_lane(solids.local_middle, lane, hull.middle), set_lane(solids.half, lane, hull.half);
    solids.radius[lane] = hull.radius;
  });
}

// Once a call.
inline void mount_shapes(Block& b) {
  for (int index = 0; index < count(b.shapes); ++index) {
    const ShapeSpec& spec = b.model.shapes[index];
    const Pose pose = b.body_poses[spec.body] * Pose{b.geom_pos[spec.geom], b.geom_quat[spec.geom]};
    Shape& shape = b.shapes[index];
    shape.local_centre = pose.pos, shape.local_quat = pose.quat;
    shape.local_axis = matrix(pose.quat).z;
    shape.reach = at_least(b.geom_margin[spec.geom], 0) + at_least(b.geom_gap[spec.geom], 0);
    if (!spec.is_solid && spec.type == kPlane) continue;
    Solids unkept;
    Solids& solids = spec.is_solid ? b.solids[index] : unkept;
    solids.type = b.geom_type[spec.geom], solids.data = b.geom_dataid[spec.geom];
    solids.size = b.geom_size[spec.geom];
    bound_solids(b, spec.type, solids);
    if (spec.type != kPlane) shape.reach += solids.radius;
  }
  // These worlds may have other shapes.
  for (Gap& gap : b.gaps) gap.extents = splat(kInfinity), gap.is_closed = Mask{};
}

inline void place_shapes(Block& b) {
  for (int index = 0; index < count(b.shapes); ++index) {
    const ShapeSpec& spec = b.model.shapes[index];
    const LinkState& state = b.states[spec.link];
    Shape& shape = b.shapes[index];
    shape.centre = (state.origin - b.focus) + (state.pos + state.axes * shape.local_centre);
    if (spec.type != kSphere) shape.axis = state.axes * shape.local_axis;
    shape.is_placed = false;
  }
}

// Most shapes are near no other in most steps, so their `Solids` are placed on demand.
inline const Solids& solids_of(Block& b, int index) {
  Shape& shape = b.shapes[index];
  Solids& solids = b.solids[index];
  if (std::exchange(shape.is_placed, true)) return solids;
  solids.centre = shape.centre;
  solids.quat = b.states[b.model.shapes[index].link].quat * shape.local_quat;
  solids.axes = matrix(solids.quat);
  solids.middle = shape.centre + solids.axes * solids.local_middle;
  return solids;
}

// The worlds in which the pair's geoms have the types of its shapes.
INLINE Mask has_shapes(const Block& b, const PairSpec& pair) {
  const ShapeSpec &one = b.model.shapes[pair.first], &two = b.model.shapes[pair.second];
  return (b.geom_type[one.geom] == int{one.type}) & (b.geom_type[two.geom] == int{two.type});
}

// The worlds in which the pair's bounding spheres meet.
INLINE Mask is_near(const Block& b, const PairSpec& pair) {
  const Shape &one = b.shapes[pair.first], &two = b.shapes[pair.second];
  const Vec3 apart = two.centre - one.centre;
  Lane reach = one.reach + two.reach;
  if (pair.stated >= 0) reach += at_least(b.pair_margin[pair.stated] + b.pair_gap[pair.stated], 0);
  if (b.model.shapes[pair.first].type == kPlane) return dot(apart, one.axis) <= reach;
  return dot(apart, apart) <= reach * reach;
}

// A bound never rules out a pair by less than this share of its size, which covers the rounding.
constexpr float kSlack = 1e-5f;

// The worlds in which the box around a shape comes within `sought` of a plane.
INLINE Mask box_reaches_plane(const Solids& plane, const Solids& two, Lane sought) {
  const Lane extent = dot(abs(transposed_times(two.axes, plane.axes.z)), two.half);
  return dot(two.middle - plane.centre, plane.axes.z) <= extent + sought + kSlack * two.radius;
}

// Of the worlds `near`, those in which no axis of the separating-axis test parts the two boxes.
inline Mask boxes_meet(const Solids& one, const Solids& two, Lane sought, Mask near) {
  const Lane pad = at_least(sought + one.rounding + two.rounding, 0);
  const Lane slack = kSlack * (one.radius + two.radius);
  const Mat3 turn = seen_from(one.axes, two.axes), spans{abs(turn.x), abs(turn.y), abs(turn.z)};
  const Vec3 apart = transposed_times(one.axes, two.middle - one.middle);
  for (const Vec3& gap :
       {abs(apart) - one.half - spans * two.half,
        abs(transposed_times(turn, apart)) - two.half - transposed_times(spans, one.half)}) {
    near &= max(gap.x, max(gap.y, gap.z)) <= pad + slack;
  }
  if (!any(near)) return near;
#pragma GCC unroll 3
  for (int j = 0; j < 3; ++j) {  // Across edge `j` of the second, and each edge of the first.
    const int next = (j + 1) % 3, last = (j + 2) % 3;
    const Vec3 &s = spans[j], &h = one.half;
    const Vec3 own{h.y * s.z + h.z * s.y, h.z * s.x + h.x * s.z, h.x * s.y + h.y * s.x};
    const Vec3 gap = abs(cross(turn[j], apart)) - own - spans[last] * two.half[next] -
                     spans[next] * two.half[last];
#pragma GCC unroll 3
    for (int i = 0; i < 3; ++i) {
      const Lane beyond = at_least(gap[i] - slack, 0);
      near &= beyond * beyond <= pad * pad * (1.00001f - s[i] * s[i]);
    }
  }
  return near;
}
