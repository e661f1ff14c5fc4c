// The step of Gilbert, Johnson and Keerthi's method: toward the origin, within the set of all
// differences between a point of one convex shape and a point of another.
#pragma once

#include "math/vectors.h"

using Double3 = Vector3<double>;

INLINE Double3 widened(const Float3& v) { return {double{v.x}, double{v.y}, double{v.z}}; }
INLINE Float3 narrowed(const Double3& v) { return {float(v.x), float(v.y), float(v.z)}; }

// A point of the second shape less one of the first, and which vertices those are.
struct Difference {
  Double3 at;
  int vertices[2];
};

// Up to four differences, and the point of their hull that is nearest to the origin. Four enclose
// it.
struct Simplex {
  Difference points[4];
  int size = 0;
  Double3 nearest{};

  double squared() const { return dot(nearest, nearest); }

  // Adds `w`, and drops the older points that the new nearest one does not need.
  void grow(const Difference& w) {
    Part best{0, {}, w.at};
    if (size == 1) best = with(w.at, 0);
    if (size == 2) best = with(w.at, 0, 1);
    if (size == 3) best = {3, {0, 1, 2}, {}};
    for (int i = 0; i < 3 && size == 3; ++i) {
      const int j = (i + 1) % 3;
      const Double3 normal = cross(points[i].at - w.at, points[j].at - w.at);
      if (dot(normal, w.at) * dot(normal, points[3 - i - j].at - w.at) < 0) continue;  // Behind it.
      const Part side = with(w.at, std::min(i, j), std::max(i, j));
      if (best.size == 3 || side.squared() < best.squared()) best = side;
    }
    for (int i = 0; i < best.size; ++i) points[i] = points[best.kept[i]];
    points[best.size] = w, size = best.size + 1, nearest = best.nearest;
  }

 private:
  struct Part {
    int size, kept[3];
    Double3 nearest;

    double squared() const { return dot(nearest, nearest); }
  };

  Part with(const Double3& w, int i) const {
    const Double3 edge = points[i].at - w;
    const double along = std::min(1., -dot(w, edge) / (dot(edge, edge) + 1e-30));
    return along > 0 ? Part{1, {i}, w + edge * along} : Part{0, {}, w};
  }

  Part with(const Double3& w, int i, int j) const {
    const Double3 &a = points[i].at, &c = points[j].at, normal = cross(a - w, c - w);
    if (dot(cross(w, a), normal) > 0 && dot(cross(c, w), normal) > 0) {
      return {2, {i, j}, normal * (dot(w, normal) / dot(normal, normal))};
    }
    const Part one = with(w, i), two = with(w, j);
    return one.squared() < two.squared() ? one : two;
  }
};
