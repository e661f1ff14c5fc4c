// Rays and points against primitive shapes, all in the shape's own frame. The type may differ by
// world.
#pragma once

#include "math/spatial.h"
#include "topology.h"

// The part of a line that lies inside a convex shape, as distances along it. It may be empty.
struct Passage {
  Lane enters, leaves;
};

INLINE Passage passage_if(Mask exists, Lane enters, Lane leaves) {
  return {select(exists, enters, splat(kInfinity)), select(exists, leaves, splat(-kInfinity))};
}
INLINE Passage both(const Passage& a, const Passage& b) {
  const Lane enters = max(a.enters, b.enters), leaves = min(a.leaves, b.leaves);
  return passage_if(enters <= leaves, enters, leaves);
}
INLINE Passage either(const Passage& a, const Passage& b) {
  return {min(a.enters, b.enters), max(a.leaves, b.leaves)};
}

INLINE Passage through_slab(Lane from, Lane along, Lane half) {
  const Lane rate = select(abs(along) < kTiny, splat(kTiny), along);
  const Lane a = (-half - from) / rate, b = (half - from) / rate;
  return {min(a, b), max(a, b)};
}

INLINE Passage through_ball(const Vec3& from, const Vec3& along, Lane radius) {
  const Lane speed = at_least(dot(along, along), kTiny), middle = -dot(from, along) / speed;
  const Vec3 nearest = from + along * middle;
  const Lane room = radius * radius - dot(nearest, nearest), half = sqrt(room / speed);
  return passage_if(room >= 0, middle - half, middle + half);
}

INLINE Vec3 inverted(const Vec3& v) { return {1 / v.x, 1 / v.y, 1 / v.z}; }

inline Passage passage_through(GeomType type, const Vec3& size, const Vec3& from,
                               const Vec3& along) {
  if (type == kPlane) {  // It is seen from above only, and a size of zero is endless.
    const Lane distance = -from.z / along.z;
    const Vec3 at = abs(from + along * distance);
    const Mask within = ((size.x <= 0) | (at.x <= size.x)) & ((size.y <= 0) | (at.y <= size.y));
    return passage_if(within & (along.z < -kTiny), distance, distance);
  }
  if (type == kSphere) return through_ball(from, along, size.x);
  if (type == kEllipsoid) {
    return through_ball(times(from, inverted(size)), times(along, inverted(size)), splat(1));
  }
  if (type == kBox) {
    return both(both(through_slab(from.x, along.x, size.x), through_slab(from.y, along.y, size.y)),
                through_slab(from.z, along.z, size.z));
  }
  const Passage tube = through_ball({from.x, from.y, Lane{}}, {along.x, along.y, Lane{}}, size.x);
  const Passage cylinder = both(tube, through_slab(from.z, along.z, size.y));
  if (type == kCylinder) return cylinder;
  const Vec3 end{{}, {}, size.y};
  return either(cylinder, either(through_ball(from - end, along, size.x),
                                 through_ball(from + end, along, size.x)));
}

// Calls `visit(type, where)` for each primitive type that some world has.
template <class Visit>
INLINE void each_primitive(Ints types, Visit visit) {
  for (const GeomType type : {kPlane, kSphere, kCapsule, kEllipsoid, kCylinder, kBox}) {
    if (const Mask where = types == int{type}; any(where)) visit(type, where);
  }
}

inline Passage passage_through(Ints types, const Vec3& size, const Vec3& from, const Vec3& along) {
  Passage passage = passage_if(Mask{}, Lane{}, Lane{});
  each_primitive(types, [&](GeomType type, Mask where) {
    const Passage own = passage_through(type, size, from, along);
    passage = {select(where, own.enters, passage.enters),
               select(where, own.leaves, passage.leaves)};
  });
  return passage;
}

// How far the ray goes before it meets the surface, from either side. Infinite if it does not.
INLINE Lane distance_to_surface(const Passage& p) {
  return select(p.enters >= 0, p.enters, select(p.leaves >= 0, p.leaves, splat(kInfinity)));
}

inline Mask is_inside(Ints types, const Vec3& size, const Vec3& point) {
  const Passage passage = passage_through(types, size, point, constant(0, 0, 1));
  return (passage.enters < 0) & (passage.leaves > 0);
}

// The outward normal at a point of the surface.
inline Vec3 normal_at(Ints types, const Vec3& size, const Vec3& at) {
  Vec3 normal{};
  each_primitive(types, [&](GeomType type, Mask where) {
    Vec3 own = at;
    if (type == kPlane) own = constant(0, 0, 1);
    if (type == kCapsule) own.z -= clamp(at.z, -size.y, size.y);
    if (type == kEllipsoid) own = times(at, inverted(times(size, size)));
    if (type == kCylinder) {
      const Vec3 radial{at.x, at.y, {}};
      own = select(abs(at.z) - size.y > norm(radial) - size.x, Vec3{{}, {}, at.z}, radial);
    }
    if (type == kBox) {
      const Vec3 out = abs(at) - size;
      const Mask by_x = (out.x >= out.y) & (out.x >= out.z), by_y = ~by_x & (out.y >= out.z);
      own = {only(by_x, at.x), only(by_y, at.y), only(~(by_x | by_y), at.z)};
    }
    normal = select(where, unit(own), normal);
  });
  return normal;
}
