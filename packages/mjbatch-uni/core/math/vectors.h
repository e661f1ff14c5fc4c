// Three-dimensional vectors and matrices: of lanes, and of one world's floats.
#pragma once

#include "math/lanes.h"

template <class T>
struct Vector3 {
  T x, y, z;

  INLINE friend Vector3 operator+(const Vector3& a, const Vector3& b) {
    return {a.x + b.x, a.y + b.y, a.z + b.z};
  }
  INLINE friend Vector3 operator-(const Vector3& a, const Vector3& b) {
    return {a.x - b.x, a.y - b.y, a.z - b.z};
  }
  INLINE friend Vector3 operator-(const Vector3& a) { return {-a.x, -a.y, -a.z}; }
  INLINE friend Vector3 operator*(const Vector3& a, T s) { return {a.x * s, a.y * s, a.z * s}; }
  INLINE friend Vector3 times(const Vector3& a, const Vector3& b) {
    return {a.x * b.x, a.y * b.y, a.z * b.z};
  }
  INLINE friend T dot(const Vector3& a, const Vector3& b) {
    return a.x * b.x + a.y * b.y + a.z * b.z;
  }
  INLINE friend Vector3 cross(const Vector3& a, const Vector3& b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
  }
  INLINE const T& operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
};

// By columns: the axes of a frame, if it is a rotation.
template <class T>
struct Matrix3 {
  Vector3<T> x, y, z;

  INLINE friend Matrix3 operator+(const Matrix3& a, const Matrix3& b) {
    return {a.x + b.x, a.y + b.y, a.z + b.z};
  }
  INLINE friend Vector3<T> operator*(const Matrix3& m, const Vector3<T>& v) {
    return m.x * v.x + m.y * v.y + m.z * v.z;
  }
  INLINE friend Vector3<T> transposed_times(const Matrix3& m, const Vector3<T>& v) {
    return {dot(m.x, v), dot(m.y, v), dot(m.z, v)};
  }
  INLINE friend Matrix3 transposed(const Matrix3& m) {
    return {{m.x.x, m.y.x, m.z.x}, {m.x.y, m.y.y, m.z.y}, {m.x.z, m.y.z, m.z.z}};
  }
  // The axes of `b` in the frame `a`.
  INLINE friend Matrix3 seen_from(const Matrix3& a, const Matrix3& b) {
    return {transposed_times(a, b.x), transposed_times(a, b.y), transposed_times(a, b.z)};
  }
  INLINE const Vector3<T>& operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
};

using Vec3 = Vector3<Lane>;
using Mat3 = Matrix3<Lane>;

INLINE Vec3 constant(float x, float y, float z) { return {splat(x), splat(y), splat(z)}; }
INLINE Mat3 identity() { return {constant(1, 0, 0), constant(0, 1, 0), constant(0, 0, 1)}; }
INLINE Vec3 select(Mask mask, const Vec3& a, const Vec3& b) {
  return {select(mask, a.x, b.x), select(mask, a.y, b.y), select(mask, a.z, b.z)};
}
INLINE Vec3 only(Mask mask, const Vec3& a) { return select(mask, a, Vec3{}); }
INLINE Vec3 abs(const Vec3& a) { return {abs(a.x), abs(a.y), abs(a.z)}; }
INLINE Lane norm(const Vec3& a) { return sqrt(dot(a, a)); }
INLINE Vec3 unit(const Vec3& a) { return a * (1 / at_least(norm(a), kTiny)); }
INLINE Mask nonzero(const Vec3& a) { return (a.x != 0) | (a.y != 0) | (a.z != 0); }

using Float3 = Vector3<float>;
using Float33 = Matrix3<float>;

INLINE float norm(const Float3& a) { return std::sqrt(dot(a, a)); }
INLINE Float3 unit(const Float3& a) { return a * (1 / (norm(a) + kTiny)); }
INLINE Vec3 splat(const Float3& a) { return constant(a.x, a.y, a.z); }
INLINE Mat3 splat(const Float33& m) { return {splat(m.x), splat(m.y), splat(m.z)}; }
INLINE Float3 in_lane(const Vec3& v, int lane) { return {v.x[lane], v.y[lane], v.z[lane]}; }
INLINE Float33 in_lane(const Mat3& m, int lane) {
  return {in_lane(m.x, lane), in_lane(m.y, lane), in_lane(m.z, lane)};
}
INLINE void set_lane(Vec3& v, int lane, const Float3& value) {
  v.x[lane] = value.x, v.y[lane] = value.y, v.z[lane] = value.z;
}
