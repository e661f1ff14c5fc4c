// Looks for a direction in which two convex shapes are apart, by the method of Gilbert, Johnson and
// Keerthi. A direction that is found has been checked, so that giving up is always safe.
#pragma once

#include "collision/shapes.h"
#include "collision/simplex.h"

// The point of the solid that lies furthest along `d`, both in its own frame.
inline Float3 furthest_point(const Hulls& hulls, const Solid& solid, const Float3& d) {
  const Float3& size = solid.size;
  const float end = std::copysign(size.y, d.z);
  switch (solid.type) {
    case kSphere:
      return d * size.x;
    case kCapsule:
      return d * size.x + Float3{0, 0, end};
    case kEllipsoid:
      return times(size, unit(times(size, d)));
    case kCylinder:
      return unit(Float3{d.x, d.y, 0}) * size.x + Float3{0, 0, end};
    case kBox:
      return {std::copysign(size.x, d.x), std::copysign(size.y, d.y), std::copysign(size.z, d.z)};
    default:
      const Hull& hull = hulls.of_meshes[solid.data];
      return hull.vertices[hull.furthest(d)];
  }
}

// Whether the two are more than `sought` apart. It starts from one lane of `gap`, and updates that.
inline bool find_gap(const Hulls& hulls, const Solid& one, const Solid& two, float sought, Gap& gap,
                     int lane) {
  constexpr int kMostTrials = 16;
  const Float33 turn = seen_from(one.axes, two.axes);
  const Float3 apart = transposed_times(one.axes, two.centre - one.centre);
  const float least = std::max(sought, 0.f) + kSlack * (one.radius + two.radius);
  Float3 direction = in_lane(gap.in_first, lane);
  if (!(dot(direction, direction) > 0.5f)) direction = unit(apart + Float3{0, 0, 1e-9f});
  Simplex simplex;
  for (int trial = 0; trial < kMostTrials; ++trial) {
    const Float3 back = -transposed_times(turn, direction);
    const Float3 w =
        turn * furthest_point(hulls, two, back) + apart - furthest_point(hulls, one, direction);
    if (dot(w, direction) > least) {
      set_lane(gap.in_first, lane, direction), set_lane(gap.in_second, lane, back);
      gap.extents[lane] = dot(apart - w, direction);
      return true;
    }
    simplex.grow({widened(w), {}});
    if (!(float(simplex.squared()) > least * least)) break;
    direction = unit(narrowed(simplex.nearest));
  }
  return false;
}

// The worlds in which the pair is still apart along its `gap`. As the second shape turns, it can
// reach further that way by no more than its radius times the turn.
INLINE Mask gap_holds(const Gap& gap, const Solids& one, const Solids& two, Lane sought) {
  const Vec3 direction = one.axes * gap.in_first;
  const Lane turned = norm(transposed_times(two.axes, direction) + gap.in_second);
  return dot(two.centre - one.centre, direction) - gap.extents - turned * two.radius >
         at_least(sought, 0) + kSlack * (one.radius + two.radius);
}
