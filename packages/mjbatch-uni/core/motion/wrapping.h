// The way of a tendon around a sphere, or around an endless cylinder.
//
// It is the shortest way from one end to the other that winds about the centre as the way through
// the side site does, or the shortest of all without one. It is found in a plane through the
// centre. If the side site is inside the geom, the tendon goes through it, as through a ring.
#pragma once

#include "math/spatial.h"

// Where the tendon meets the geom and leaves it, and its length in between. A tendon that passes
// clear does both at its own middle.
struct Wrap {
  Vec3 meets, leaves;
  Lane arc;
};

// The point of a circle on the shortest way between two outside it, found by halving the angle.
inline Vec3 point_of_ring(Lane radius, const Vec3& start, const Vec3& end) {
  Vec3 low = unit(start), high = unit(end), middle{};
  for (int i = 0; i < 22; ++i) {
    middle = unit(low + high);
    const Vec3 pull = unit(start - middle * radius) + unit(end - middle * radius);
    const Mask onwards = dot(cross(middle, pull), cross(start, end)) > 0;
    low = select(onwards, middle, low), high = select(onwards, high, middle);
  }
  return middle * radius;
}

// All points are in the geom's frame. `side` may be null.
inline Wrap wrap_around(bool is_sphere, Lane radius, const Vec3& from, const Vec3& to,
                        const Vec3* side) {
  Vec3 normal = constant(0, 0, 1);
  if (is_sphere) {
    normal = cross(unit(from), unit(to));
    const Vec3 aside = select(abs(from.x) < abs(from.y), constant(1, 0, 0), constant(0, 1, 0));
    normal = unit(select(dot(normal, normal) < 1e-12f, cross(from, aside), normal));
  }
  const auto flat = [&](const Vec3& v) { return v - normal * dot(v, normal); };
  const auto angle = [&](const Vec3& a, const Vec3& c) {
    return angle_of(dot(a, c), dot(cross(a, c), normal));
  };
  const Vec3 start = flat(from), end = flat(to);
  const Lane winding =
      side ? angle(start, flat(*side)) + angle(flat(*side), end) : angle(start, end);

  // Each straight part is a tangent, and accounts for some of the winding.
  const Lane squares[2] = {dot(start, start), dot(end, end)};
  Lane straight[2] = {sqrt(at_least(squares[0] - radius * radius, 0)),
                      sqrt(at_least(squares[1] - radius * radius, 0))};
  Lane arc =
      radius * (abs(winding) - angle_of(radius, straight[0]) - angle_of(radius, straight[1]));
  Mask wraps = (arc > 0) & (straight[0] > 0) & (straight[1] > 0);
  const Lane sense = select(winding < 0, splat(-1), splat(1));
  Vec3 meets =
      (start * radius + cross(normal, start) * (sense * straight[0])) * (radius / squares[0]);
  Vec3 leaves = (end * radius - cross(normal, end) * (sense * straight[1])) * (radius / squares[1]);

  if (const Mask is_ring = side ? dot(*side, *side) < radius * radius : Mask{}; any(is_ring)) {
    const Vec3 along = end - start, point = point_of_ring(radius, start, end);
    const Vec3 nearest =
        start + along * clamp(-dot(start, along) / dot(along, along), Lane{}, splat(1));
    wraps = (is_ring & (dot(nearest, nearest) > radius * radius)) | (~is_ring & wraps);
    meets = select(is_ring, point, meets), leaves = select(is_ring, point, leaves);
    straight[0] = select(is_ring, norm(start - point), straight[0]);
    straight[1] = select(is_ring, norm(end - point), straight[1]);
    arc = only(~is_ring, arc);
  }

  // Along a cylinder it rises evenly.
  const Lane slope = dot(to - from, normal) / (straight[0] + arc + straight[1]);
  meets = meets + normal * (dot(from, normal) + slope * straight[0]);
  leaves = leaves + normal * (dot(to, normal) - slope * straight[1]);
  const Vec3 middle = (from + to) * splat(0.5f);
  return {select(wraps, meets, middle), select(wraps, leaves, middle),
          only(wraps, arc * sqrt(1 + slope * slope))};
}
