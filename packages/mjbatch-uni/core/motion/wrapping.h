// The way of a tendon around a sphere, or around an endless cylinder.
//
// It is the shortest way from one end to the other that winds about the centre as the way through
// the side site does, or the shortest of all without one. It is found in a plane through the
// centre.
#pragma once

#include "math/spatial.h"

// Where the tendon meets the geom and leaves it, and its length in between. A tendon that passes
// clear does both at its own middle.
struct Wrap {
  Vec3 meets, leaves;
  Lane arc;
};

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
  const Lane straight[2] = {sqrt(at_least(squares[0] - radius * radius, 0)),
                            sqrt(at_least(squares[1] - radius * radius, 0))};
  const Lane arc =
      radius * (abs(winding) - angle_of(radius, straight[0]) - angle_of(radius, straight[1]));
  const Mask wraps = (arc > 0) & (straight[0] > 0) & (straight[1] > 0);
  const Lane sense = select(winding < 0, splat(-1), splat(1));
  Vec3 meets =
      (start * radius + cross(normal, start) * (sense * straight[0])) * (radius / squares[0]);
  Vec3 leaves = (end * radius - cross(normal, end) * (sense * straight[1])) * (radius / squares[1]);

  // Along a cylinder it rises evenly.
  const Lane slope = dot(to - from, normal) / (straight[0] + arc + straight[1]);
  meets = meets + normal * (dot(from, normal) + slope * straight[0]);
  leaves = leaves + normal * (dot(to, normal) - slope * straight[1]);
  const Vec3 middle = (from + to) * splat(0.5f);
  return {select(wraps, meets, middle), select(wraps, leaves, middle),
          only(wraps, arc * sqrt(1 + slope * slope))};
}
