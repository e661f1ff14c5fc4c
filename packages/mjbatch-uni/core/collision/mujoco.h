// Calls MuJoCo's own geometry for one world, in double precision. It is right for any two shapes,
// and serves for those that the core has no faster way for.
#pragma once

#include "block.h"

INLINE Float3 narrowed(const double* v) { return {float(v[0]), float(v[1]), float(v[2])}; }
INLINE void widen(const Float3& v, double* to) {
  to[0] = double{v.x}, to[1] = double{v.y}, to[2] = double{v.z};
}

// Makes the solid geom 0 or 1 of the lent model.
inline void show_to_mujoco(const Block& b, int geom, const Solid& solid) {
  const Narrowphase& mj = b.narrowphase;
  mj.geom_type[geom] = solid.type, mj.geom_dataid[geom] = solid.data;
  mj.geom_rbound[geom] = solid.type == kPlane ? 0 : double{solid.radius};
  widen(solid.size, mj.geom_size + 3 * geom), widen(solid.centre, mj.geom_xpos + 3 * geom);
  // The axes must be square to each other to the last digit, so they are derived again.
  double *q = mj.geom_xquat + 4 * geom, *m = mj.geom_xmat + 9 * geom, squared = 0;
  for (int i = 0; i < 4; ++i) q[i] = double{solid.quat[i]}, squared += q[i] * q[i];
  const double scale = 1.5 - 0.5 * squared;  // The inverse root of a number so close to 1.
  const double w = q[0] *= scale, x = q[1] *= scale, y = q[2] *= scale, z = q[3] *= scale;
  m[0] = 1 - 2 * (y * y + z * z), m[1] = 2 * (x * y - w * z), m[2] = 2 * (x * z + w * y);
  m[3] = 2 * (x * y + w * z), m[4] = 1 - 2 * (x * x + z * z), m[5] = 2 * (y * z - w * x);
  m[6] = 2 * (x * z - w * y), m[7] = 2 * (y * z + w * x), m[8] = 1 - 2 * (x * x + y * y);
}

// Adds to `b.spots`. `one` is not of a higher type than `two`.
inline void collide_in_mujoco(Block& b, const Solid& one, const Solid& two, float sought) {
  const Narrowphase& mj = b.narrowphase;
  show_to_mujoco(b, 0, one), show_to_mujoco(b, 1, two);
  const auto collider = mj.colliders[one.type * mj.types + two.type];
  const int number = collider(mj.model, mj.data, mj.points, 0, 1, double{sought});
  for (const Point* p = mj.points; p < mj.points + number; ++p) {
    b.spots.push_back(
        {float(p->distance), narrowed(p->pos), narrowed(p->normal), narrowed(p->tangent)});
  }
}

// The worlds that MuJoCo may be shown: it stops the process on some numbers that are not finite.
INLINE Mask is_tame(const Solids& solids) {
  const Vec3 sum = abs(solids.centre) + abs(solids.size) + abs(solids.quat.v);
  return ~is_wild(sum.x + sum.y + sum.z + abs(solids.quat.w));
}
