// Spheres and capsules against each other: all points within a radius of a point or of a segment.
#pragma once

#include "block.h"

template <class Found>
INLINE void collide_round(const Block& b, const PairSpec& pair, Found found) {
  const ShapeSpec &spec1 = b.model.shapes[pair.first], &spec2 = b.model.shapes[pair.second];
  const Shape &one = b.shapes[pair.first], &two = b.shapes[pair.second];
  const Vec3 &size1 = b.geom_size[spec1.geom], &size2 = b.geom_size[spec2.geom];
  const Vec3 apart = two.centre - one.centre;
  const auto on_first = [&](Lane along) { return clamp(along, -size1.y, size1.y); };
  const auto on_second = [&](Lane along) { return clamp(along, -size2.y, size2.y); };

  // Between the points that lie so far along each axis.
  const auto between = [&](Lane along1, Lane along2, Mask exists, int order) {
    const Vec3 offset = two.axis * along2, gap = apart + offset - one.axis * along1;
    const Lane length = norm(gap), radii = size1.x + size2.x;
    Vec3 normal = gap * (1 / length);
    if (const Mask coincide = length <= 1e-6f * radii; any(coincide)) {
      const Vec3 across = cross(b.states[spec1.link].axes * one.local_axis,
                                b.states[spec2.link].axes * two.local_axis);
      const Vec3 fallback = select(dot(across, across) < 1e-8f, constant(1, 0, 0), unit(across));
      normal = select(coincide, fallback, normal);
    }
    const Lane distance = length - radii;
    const Vec3 point = two.centre + offset - normal * (size2.x + distance * 0.5f);
    found(Touch{select(exists, distance, splat(kInfinity)), point, normal, nullptr,
                splat_int(order)});
  };

  const Lane ahead1 = dot(one.axis, apart), ahead2 = dot(two.axis, apart);
  if (spec1.type == kSphere) {
    return between(Lane{}, spec2.type == kSphere ? Lane{} : on_second(-ahead2), ~Mask{}, 0);
  }
  const Vec3 across = cross(one.axis, two.axis);
  const Lane cosine = dot(one.axis, two.axis), sine_squared = dot(across, across);
  const Mask parallel = sine_squared <= 1e-8f;  // Then they touch at both ends of their overlap.
  const Lane crossing = on_first(dot(across, cross(apart, two.axis)) / sine_squared);
  for (int end = 0; end < 1 + any(parallel); ++end) {
    const Lane start = select(parallel, end ? -size1.y : size1.y, crossing);
    const Lane nearest = start * cosine - ahead2, along2 = on_second(nearest);
    const Lane along1 = select(along2 == nearest, start, on_first(along2 * cosine + ahead1));
    between(along1, along2, end ? parallel : ~Mask{}, end);
  }
}
