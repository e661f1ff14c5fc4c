// A plane against a sphere, a capsule, an ellipsoid, a cylinder or a box.
//
// Like each collider that takes a whole block, it calls `found(touch)` for the points at which
// MuJoCo's looks.
#pragma once

#include "block.h"

constexpr float kParallel = 1e-12f;  // The squared sine of an angle too small to give a direction.

template <class Found>
INLINE void collide_with_plane(const Block& b, const PairSpec& pair, Found found) {
  const ShapeSpec& spec = b.model.shapes[pair.second];
  const Shape &plane = b.shapes[pair.first], &shape = b.shapes[pair.second];
  const Vec3 &size = b.geom_size[spec.geom], &normal = plane.axis;
  const Lane height = dot(shape.centre - plane.centre, normal);
  const auto own_axes = [&] { return matrix(b.states[spec.link].quat * shape.local_quat); };
  Vec3 points[4];  // From the shape's centre.
  Ints orders[4] = {splat_int(0), splat_int(1), splat_int(2), splat_int(3)};
  int number = 4;
  if (spec.type == kSphere) {
    number = 1;
    points[0] = normal * -size.x;
  } else if (spec.type == kCapsule) {
    number = 2;
    points[0] = shape.axis * size.y - normal * size.x;
    points[1] = shape.axis * -size.y - normal * size.x;
  } else if (spec.type == kEllipsoid) {
    number = 1;
    const Mat3 axes = own_axes();
    points[0] = axes * times(size, unit(times(size, transposed_times(axes, -normal))));
  } else if (spec.type == kBox) {  // The lower end of each diagonal.
    const Mat3 axes = own_axes();
    const Vec3 x = axes.x * size.x, y = axes.y * size.y, z = axes.z * size.z;
    points[0] = -x - y - z, points[1] = x - y - z, points[2] = y - x - z, points[3] = x + y - z;
    for (int i = 0; i < 4; ++i) {
      const Mask is_upper = dot(points[i], normal) > 0;
      points[i] = select(is_upper, -points[i], points[i]), orders[i] ^= is_upper & 7;
    }
  } else {  // The lowest point of each rim, and two more that make a triangle on the lower one.
    const Vec3 down = select(dot(shape.axis, normal) > 0, -shape.axis, shape.axis);
    const Vec3 slope = cross(down, cross(down, normal));
    const Vec3 spoke = select(dot(slope, slope) < kParallel, own_axes().x, unit(slope)) * size.x;
    const Vec3 cap = down * size.y, back = cap - spoke * splat(0.5f);
    const Vec3 side = cross(spoke, down) * splat(0.866025404f);
    points[0] = spoke + cap, points[1] = spoke - cap;
    points[2] = back + side, points[3] = back - side;
  }
  const Vec3* heading = spec.type == kCapsule ? &shape.axis : nullptr;
  for (int i = 0; i < number; ++i) {
    const Lane distance = height + dot(points[i], normal);
    const Vec3 point = shape.centre + points[i] - normal * (distance * 0.5f);
    found(Touch{distance, point, normal, heading, orders[i]});
  }
}
