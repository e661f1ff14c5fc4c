// Inertias, rotations and spatial (six-dimensional) algebra, on lanes.
#pragma once

#include "math/vectors.h"

struct Sym3 {
  Lane xx, yy, zz, xy, xz, yz;
};

INLINE Mat3 full(const Sym3& m) {
  return {{m.xx, m.xy, m.xz}, {m.xy, m.yy, m.yz}, {m.xz, m.yz, m.zz}};
}
INLINE Vec3 operator*(const Sym3& m, const Vec3& v) { return full(m) * v; }
INLINE Sym3 operator+(const Sym3& a, const Sym3& b) {
  return {a.xx + b.xx, a.yy + b.yy, a.zz + b.zz, a.xy + b.xy, a.xz + b.xz, a.yz + b.yz};
}
// The upper triangle of a b', for sums that are known to be symmetric.
INLINE Sym3 outer(const Vec3& a, const Vec3& b) {
  return {a.x * b.x, a.y * b.y, a.z * b.z, a.x * b.y, a.x * b.z, a.y * b.z};
}
// r m r'
INLINE Sym3 rotated(const Sym3& m, const Mat3& r) {
  const Mat3 columns = full(m);
  return outer(r * columns.x, r.x) + outer(r * columns.y, r.y) + outer(r * columns.z, r.z);
}
// The matrix that has the columns of `axes` as its eigenvectors.
INLINE Sym3 with_eigenvalues(const Vec3& values, const Mat3& axes) {
  return outer(axes.x * values.x, axes.x) + outer(axes.y * values.y, axes.y) +
         outer(axes.z * values.z, axes.z);
}
// The rotational inertia of a point mass at `at`, given its first moment, mass * at.
INLINE Sym3 point_inertia(const Vec3& at, const Vec3& moment) {
  const Sym3 o = outer(at, moment);
  return {o.yy + o.zz, o.xx + o.zz, o.xx + o.yy, -o.xy, -o.xz, -o.yz};
}

struct Quat {
  Lane w;
  Vec3 v;
};

INLINE Quat no_rotation() { return {splat(1), Vec3{}}; }
INLINE Quat inverse(const Quat& q) { return {q.w, -q.v}; }
INLINE Quat operator*(const Quat& a, const Quat& b) {
  return {a.w * b.w - dot(a.v, b.v), b.v * a.w + a.v * b.w + cross(a.v, b.v)};
}
INLINE Vec3 rotate(const Quat& q, const Vec3& v) {
  const Vec3 half = cross(q.v, v), t = half + half;
  return v + t * q.w + cross(q.v, t);
}
// As in MuJoCo, a quaternion of zeros stands for no rotation.
INLINE Quat unit(const Quat& q) {
  const Lane length = sqrt(q.w * q.w + dot(q.v, q.v)), scale = 1 / at_least(length, kTiny);
  return {select(length < kTiny, splat(1), q.w * scale), q.v * scale};
}
// The turn that a spin of `rate` makes in `time`.
INLINE Quat turn_of(const Vec3& rate, Lane time) {
  const auto [sin, cos] = sincos(norm(rate) * time * 0.5f);
  return {cos, unit(rate) * sin};
}
// The axis of the shortest turn that equals `q`, times its angle.
INLINE Vec3 rotation_vector(const Quat& q) {
  const Lane angle = 2 * angle_of(abs(q.w), norm(q.v));
  return unit(q.v) * select(q.w < 0, -angle, angle);
}
INLINE Mat3 matrix(const Quat& q) {
  const Vec3 twice = q.v + q.v, w = twice * q.w;
  const Sym3 o = outer(twice, q.v);
  return {{1 - o.yy - o.zz, o.xy + w.z, o.xz - w.y},
          {o.xy - w.z, 1 - o.xx - o.zz, o.yz + w.x},
          {o.xz + w.y, o.yz - w.x, 1 - o.xx - o.yy}};
}

struct Pose {
  Vec3 pos;
  Quat quat;
};

INLINE Pose operator*(const Pose& a, const Pose& b) {
  return {a.pos + rotate(a.quat, b.pos), a.quat * b.quat};
}

// A motion (angular and linear velocity, or their rates) or a force (torque and force).
struct Spatial {
  Vec3 angular, linear;
};

INLINE Spatial operator+(const Spatial& a, const Spatial& b) {
  return {a.angular + b.angular, a.linear + b.linear};
}
INLINE Spatial operator-(const Spatial& a, const Spatial& b) {
  return {a.angular - b.angular, a.linear - b.linear};
}
INLINE Spatial operator-(const Spatial& a) { return {-a.angular, -a.linear}; }
INLINE Spatial operator*(const Spatial& a, Lane s) { return {a.angular * s, a.linear * s}; }
INLINE Spatial select(Mask mask, const Spatial& a, const Spatial& b) {
  return {select(mask, a.angular, b.angular), select(mask, a.linear, b.linear)};
}
INLINE Lane dot(const Spatial& a, const Spatial& b) {
  return dot(a.angular, b.angular) + dot(a.linear, b.linear);
}
INLINE Spatial cross_motion(const Spatial& v, const Spatial& m) {
  return {cross(v.angular, m.angular), cross(v.angular, m.linear) + cross(v.linear, m.angular)};
}
INLINE Spatial cross_force(const Spatial& v, const Spatial& f) {
  return {cross(v.angular, f.angular) + cross(v.linear, f.linear), cross(v.angular, f.linear)};
}
INLINE Vec3 motion_at(const Spatial& m, const Vec3& point) {
  return m.linear + cross(m.angular, point);
}
INLINE Spatial force_at(const Vec3& force, const Vec3& point) {
  return {cross(point, force), force};
}

// Of a rigid body, about the origin.
struct Inertia {
  Sym3 rotational;
  Vec3 moment;  // mass times the centre of mass
  Lane mass;
};

INLINE Inertia inertia_at(const Vec3& centre, Lane mass, const Sym3& about_centre) {
  const Vec3 moment = centre * mass;
  return {about_centre + point_inertia(centre, moment), moment, mass};
}
INLINE Spatial operator*(const Inertia& i, const Spatial& m) {
  return {i.rotational * m.angular + cross(i.moment, m.linear),
          m.linear * i.mass + cross(m.angular, i.moment)};
}

// The symmetric matrix [angular mixed; mixed' linear].
struct Sym6 {
  Sym3 angular;
  Mat3 mixed;
  Sym3 linear;
};

INLINE Sym6 operator+(const Sym6& a, const Sym6& b) {
  return {a.angular + b.angular, a.mixed + b.mixed, a.linear + b.linear};
}
INLINE Spatial operator*(const Sym6& m, const Spatial& v) {
  return {m.angular * v.angular + m.mixed * v.linear,
          transposed_times(m.mixed, v.angular) + m.linear * v.linear};
}
INLINE Sym6 outer(const Spatial& a, const Spatial& b) {
  return {outer(a.angular, b.angular),
          {a.angular * b.linear.x, a.angular * b.linear.y, a.angular * b.linear.z},
          outer(a.linear, b.linear)};
}
INLINE void add(Sym6& m, const Inertia& i) {
  m.angular = m.angular + i.rotational;
  m.mixed.x.y += i.moment.z, m.mixed.y.z += i.moment.x, m.mixed.z.x += i.moment.y;
  m.mixed.y.x -= i.moment.z, m.mixed.z.y -= i.moment.x, m.mixed.x.z -= i.moment.y;
  m.linear.xx += i.mass, m.linear.yy += i.mass, m.linear.zz += i.mass;
}
// The spatial form of a 3x3 matrix `k` that acts on the motion of `point`.
INLINE Sym6 acting_at(const Sym3& k, const Vec3& point) {
  const Mat3 columns = full(k);
  const Mat3 mixed{cross(point, columns.x), cross(point, columns.y), cross(point, columns.z)};
  const Mat3 rows = transposed(mixed);
  const Vec3 x = cross(point, rows.x), y = cross(point, rows.y), z = cross(point, rows.z);
  return {{x.x, y.y, z.z, x.y, x.z, y.z}, mixed, k};
}
