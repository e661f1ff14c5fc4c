// The points at which two shapes may touch: the same ones, in the same frames, as MuJoCo's.
//
// `collide` calls `found(touch)` for each candidate point, however far apart the shapes are there.
#pragma once

#include "block.h"

struct Touch {
  Lane distance;
  Vec3 surface;         // The second shape's nearest point, from the block's focus.
  Vec3 normal;          // From the first shape to the second.
  const Vec3* heading;  // If not null, the first tangent lies along it.
};

constexpr float kParallel = 1e-12f;  // The squared sine of an angle too small to give a direction.

template <class Found>
INLINE void collide_with_plane(const Block& b, const Shape& plane, int index, Found found) {
  const ShapeSpec& spec = b.model.shapes[index];
  const Shape& shape = b.shapes[index];
  const Vec3 &size = b.geom_size[spec.geom], &normal = plane.axis;
  const Lane height = dot(shape.centre - plane.centre, normal);
  Vec3 points[4];  // From the shape's centre.
  int number = 4;
  if (spec.type == kSphere) {
    number = 1;
    points[0] = normal * -size.x;
  } else if (spec.type == kCapsule) {
    number = 2;
    points[0] = shape.axis * size.y - normal * size.x;
    points[1] = shape.axis * -size.y - normal * size.x;
  } else if (spec.type == kBox) {  // The lower end of each diagonal.
    const Mat3 axes = matrix(b.states[spec.link].quat * shape.local_quat);
    const Vec3 x = axes.x * size.x, y = axes.y * size.y, z = axes.z * size.z;
    points[0] = z + x + y, points[1] = z + x - y, points[2] = z - x + y, points[3] = z - x - y;
    for (Vec3& point : points) point = select(dot(point, normal) > 0, -point, point);
  } else {  // The lowest point of each rim, and two more that make a triangle on the lower one.
    const Vec3 down = select(dot(shape.axis, normal) > 0, -shape.axis, shape.axis);
    const Vec3 slope = cross(down, cross(down, normal));
    const Vec3 level = matrix(b.states[spec.link].quat * shape.local_quat).x;
    const Vec3 spoke = select(dot(slope, slope) < kParallel, level, unit(slope)) * size.x;
    const Vec3 cap = down * size.y, back = cap - spoke * splat(0.5f);
    const Vec3 side = cross(spoke, down) * splat(0.866025404f);
    points[0] = spoke + cap, points[1] = spoke - cap;
    points[2] = back + side, points[3] = back - side;
  }
  const Vec3* heading = spec.type == kCapsule ? &shape.axis : nullptr;
  for (int i = 0; i < number; ++i) {
    found(Touch{height + dot(points[i], normal), shape.centre + points[i], normal, heading});
  }
}

// Spheres and capsules: all points within a radius of a point or of a segment.
template <class Found>
INLINE void collide_round(const Block& b, const PairSpec& pair, Found found) {
  const ShapeSpec &spec1 = b.model.shapes[pair.first], &spec2 = b.model.shapes[pair.second];
  const Shape &one = b.shapes[pair.first], &two = b.shapes[pair.second];
  const Vec3 &size1 = b.geom_size[spec1.geom], &size2 = b.geom_size[spec2.geom];
  const Vec3 apart = two.centre - one.centre;
  const auto on_first = [&](Lane along) { return clamp(along, -size1.y, size1.y); };
  const auto on_second = [&](Lane along) { return clamp(along, -size2.y, size2.y); };

  // Between the points that lie so far along each axis.
  const auto between = [&](Lane along1, Lane along2, Mask exists) {
    const Vec3 offset = two.axis * along2, gap = apart + offset - one.axis * along1;
    const Lane length = norm(gap), radii = size1.x + size2.x;
    Vec3 normal = gap * (1 / length);
    if (const Mask coincide = length <= 1e-6f * radii; any(coincide)) {
      const Vec3 across = cross(b.states[spec1.link].axes * one.local_axis,
                                b.states[spec2.link].axes * two.local_axis);
      const Vec3 fallback = select(dot(across, across) < 1e-8f, constant(1, 0, 0), unit(across));
      normal = select(coincide, fallback, normal);
    }
    const Lane distance = select(exists, length - radii, splat(kInfinity));
    found(Touch{distance, two.centre + offset - normal * size2.x, normal, nullptr});
  };

  const Lane ahead1 = dot(one.axis, apart), ahead2 = dot(two.axis, apart);
  if (spec1.type == kSphere || spec2.type == kSphere) {
    between(spec1.type == kSphere ? Lane{} : on_first(ahead1),
            spec2.type == kSphere ? Lane{} : on_second(-ahead2), ~Mask{});
    return;
  }
  const Vec3 across = cross(one.axis, two.axis);
  const Lane cosine = dot(one.axis, two.axis), sine_squared = dot(across, across);
  const Mask parallel = sine_squared <= 1e-8f;  // Then they touch at both ends of their overlap.
  const Lane crossing = on_first(dot(across, cross(apart, two.axis)) / sine_squared);
  for (int end = 0; end < 1 + any(parallel); ++end) {
    const Lane start = select(parallel, end ? size1.y : -size1.y, crossing);
    const Lane nearest = start * cosine - ahead2, along2 = on_second(nearest);
    const Lane along1 = select(along2 == nearest, start, on_first(along2 * cosine + ahead1));
    between(along1, along2, end ? parallel : ~Mask{});
  }
}

template <class Found>
INLINE void collide(const Block& b, const PairSpec& pair, Found found) {
  if (b.model.shapes[pair.first].type == kPlane) {
    collide_with_plane(b, b.shapes[pair.first], pair.second, found);
  } else {
    collide_round(b, pair, found);
  }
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
  const Lane reach = one.reach + two.reach;
  if (b.model.shapes[pair.first].type == kPlane) return dot(apart, one.axis) <= reach;
  return dot(apart, apart) <= reach * reach;
}

// What MuJoCo lays the first tangent along, if a collider names no direction.
INLINE Vec3 usual_heading(const Vec3& normal) {
  return select(abs(normal.y) < 0.5f, constant(0, 1, 0), constant(0, 0, 1));
}

// The normal and the two tangents of a contact.
INLINE Mat3 frame_of(const Touch& touch) {
  const Vec3& normal = touch.normal;
  const auto flattened = [&](const Vec3& v) { return cross(normal, cross(v, normal)); };
  Vec3 tangent;
  if (touch.heading) {
    tangent = flattened(*touch.heading);
    for (const Vec3& fallback : {constant(1, 0, 0), constant(0, 1, 0)}) {
      const Mask lost = dot(tangent, tangent) < kParallel;
      if (!any(lost)) break;
      tangent = select(lost, flattened(fallback), tangent);
    }
  } else {
    tangent = flattened(usual_heading(normal));
  }
  tangent = unit(tangent);
  return {normal, tangent, cross(normal, tangent)};
}
