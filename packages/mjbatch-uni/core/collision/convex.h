// A sphere, a capsule, a box or a mesh against a mesh of any size. Their cores, which leave out the
// radius of a round shape, are polytopes. If those are apart, a simplex closes in on their nearest
// points. If not, it expands until it meets their difference's nearest facet.
#pragma once

#include "collision/round_hull.h"
#include "collision/simplex.h"

// Two cores, in the first one's frame.
class Cores {
 public:
  Cores(const Hulls& hulls, const Solid& one, const Solid& two)
      : first(hulls, one),
        second(hulls, two),
        turn_(seen_from(one.axes, two.axes)),
        apart_(first.local(two.centre)) {}

  const Polytope first, second;

  Double3 start() const { return widened(apart_) + Double3{1e-9, 2e-9, 3e-9}; }

  // The difference that lies furthest along `direction`.
  Difference furthest(const Double3& direction) const {
    const Float3 d = narrowed(direction);
    const int one = first.furthest_vertex(-d),
              two = second.furthest_vertex(transposed_times(turn_, d));
    const Matrix3<double> turn{widened(turn_.x), widened(turn_.y), widened(turn_.z)};
    return {turn * widened(second.vertex(two)) + widened(apart_) - widened(first.vertex(one)),
            {one, two}};
  }

 private:
  const Float33 turn_;
  const Float3 apart_;
};

// Returns whether it got to the nearest point, or around the origin, or beyond `enough`.
inline bool close_in(const Cores& cores, Simplex& simplex, double enough, double tolerance) {
  constexpr int kMostTrials = 48;
  simplex.grow(cores.furthest(-cores.start()));
  for (int trial = 0; trial < kMostTrials && simplex.size < 4; ++trial) {
    const double length = std::sqrt(simplex.squared());
    if (!(length > 100 * tolerance)) return false;
    const Double3 direction = simplex.nearest * (1 / length);
    const Difference w = cores.furthest(-direction);
    if (const double gap = dot(w.at, direction); gap > std::min(enough, length - tolerance))
      return true;
    simplex.grow(w);
  }
  return simplex.size == 4;
}

// Replaces a simplex around the origin with the facet of the difference that is nearest to it.
// Returns whether it got there.
inline bool expand(const Cores& cores, Simplex& simplex, double tolerance) {
  constexpr int kMostPoints = 64;
  struct Facet {
    Double3 normal;
    double offset;
    int corners[3];
  };
  Difference points[kMostPoints];
  Facet facets[2 * kMostPoints];
  int number = 0;
  const auto add_facet = [&](int i, int j, int k) {
    Double3 normal = cross(points[j].at - points[i].at, points[k].at - points[i].at);
    normal = normal * (1 / std::sqrt(dot(normal, normal)));
    facets[number] = {normal, dot(normal, points[i].at), {i, j, k}};
    return facets[number++].offset >= -tolerance;
  };
  std::copy_n(simplex.points, 4, points);
  const Double3& apex = points[3].at;
  if (dot(cross(points[0].at - apex, points[1].at - apex), points[2].at - apex) < 0) {
    std::swap(points[0], points[1]);
  }
  if (!(add_facet(0, 1, 2) && add_facet(1, 0, 3) && add_facet(2, 1, 3) && add_facet(0, 2, 3))) {
    return false;
  }
  for (int newest = 4; newest < kMostPoints; ++newest) {
    const auto is_nearer = [](const Facet& a, const Facet& c) { return a.offset < c.offset; };
    const Facet nearest = *std::min_element(facets, facets + number, is_nearer);
    const Double3& w = (points[newest] = cores.furthest(nearest.normal)).at;
    if (dot(w, nearest.normal) - nearest.offset < tolerance) {
      for (int i = 0; i < 3; ++i) simplex.points[i] = points[nearest.corners[i]];
      simplex.size = 3, simplex.nearest = nearest.normal * nearest.offset;
      return nearest.offset > 0;
    }
    // The facets that see the new point go. An edge that only one of them has is on the horizon.
    uint64_t edges[kMostPoints], starts = 0;
    std::fill_n(edges, newest, 0);
    for (int f = number - 1; f >= 0; --f) {
      if (dot(w, facets[f].normal) - facets[f].offset <= 1e-3 * tolerance) continue;
      const int* c = facets[f].corners;
      for (int i = 0; i < 3; ++i)
        edges[c[i]] |= uint64_t{1} << c[(i + 1) % 3], starts |= uint64_t{1} << c[i];
      facets[f] = facets[--number];
    }
    for (; starts; starts &= starts - 1) {
      const int from = __builtin_ctzll(starts);
      for (uint64_t ends = edges[from]; ends; ends &= ends - 1) {
        const int to = __builtin_ctzll(ends);
        if (edges[to] >> from & 1) continue;
        if (number == 2 * kMostPoints || !add_facet(from, to, newest)) return false;
      }
    }
  }
  return false;
}

inline Feature feature_of(const Simplex& simplex, int shape) {
  Feature feature{};
  for (int i = 0; i < simplex.size; ++i) {
    const int vertex = simplex.points[i].vertices[shape];
    const auto end = feature.vertices.begin() + feature.size;
    if (std::find(feature.vertices.begin(), end, vertex) == end)
      feature.vertices[feature.size++] = vertex;
  }
  return feature;
}

// The point of the first core that the simplex's nearest point comes from, from the block's focus.
inline Float3 witness_of(const Simplex& simplex, const Polytope& first) {
  Double3 from[3];
  for (int i = 0; i < simplex.size; ++i) from[i] = simplex.points[i].at - simplex.nearest;
  double weights[3] = {1, 0, 0};
  for (int i = 0; i < simplex.size && simplex.size > 1; ++i) {
    weights[i] = simplex.size == 2
                     ? std::sqrt(dot(from[1 - i], from[1 - i]))
                     : dot(cross(from[(i + 1) % 3], from[(i + 2) % 3]), simplex.nearest);
  }
  Float3 sum{};
  for (int i = 0; i < simplex.size; ++i) {
    const double share = weights[i] / (weights[0] + weights[1] + weights[2]);
    sum = sum + first.corner(simplex.points[i].vertices[0]) * float(share);
  }
  return sum;
}

// Adds the spots. Returns false, and adds none, if rounding leaves a doubt, or if a round shape is
// in deeper than its radius, where MuJoCo has a result of its own.
inline bool collide_convex(Block& b, const Solid& one, const Solid& two, float sought) {
  const Cores cores(b.hulls, one, two);
  if (cores.first.hull.polygons.empty() || cores.second.hull.polygons.empty()) return false;
  const float radius = one.type < kBox ? one.size.x : 0, reach = radius + sought;
  const double tolerance = 2e-7 * double{one.radius + two.radius};
  Simplex simplex;
  if (!close_in(cores, simplex, double{std::max(reach, 0.f)}, tolerance)) return false;
  const bool overlaps = simplex.size == 4;
  if (overlaps && (radius > 0 || !expand(cores, simplex, tolerance))) return false;
  const double length = std::sqrt(simplex.squared()), apart = overlaps ? -length : length;
  const float distance = float(apart) - radius;
  if (distance >= sought) return true;

  const Meeting m{{&cores.first, &cores.second},
                  {feature_of(simplex, 0), feature_of(simplex, 1)},
                  one.axes * narrowed(simplex.nearest * (1 / apart))};
  if (b.options.has_multi_ccd &&
      (one.type < kBox ? add_capsule_overlap(b, one, cores.second, m.features[1], -m.normal, sought)
                       : add_manifold(b, m, sought))) {
    return true;
  }
  const Float3 point = witness_of(simplex, cores.first) + m.normal * (radius + distance * 0.5f);
  b.spots.push_back({distance, point, m.normal, {}});
  return true;
}
