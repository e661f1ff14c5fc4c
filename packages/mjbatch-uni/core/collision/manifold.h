// Where flat sides or edges lie nearly on each other, MuJoCo replaces the one deepest point with up
// to four corners of the overlap. These are its rules for when, and for which.
#pragma once

#include "collision/polytope.h"

constexpr float kAlignedCos = 0.996f, kAlignedSin = 0.0888f;  // About five degrees.

// Of the polygons at the feature, the one that faces `normal` best, if well enough, and `fits`. Or
// -1.
template <class Fits>
INLINE int facing_polygon(const Polytope& shape, const Feature& feature, const Float3& normal,
                          Fits fits) {
  const Float3 local = transposed_times(shape.axes, normal);
  int found = -1;
  float best = kAlignedCos;
  shape.each_polygon_at(feature, [&](int polygon) {
    const float cosine = dot(shape.hull.polygons[polygon].normal, local);
    if (cosine > best && fits(shape.polygon_normal(polygon))) best = cosine, found = polygon;
  });
  return found;
}

// Cuts `b.outline`, a segment or a polygon in the shape's frame, to the part over one of the
// shape's polygons. Then drops the points that are more than `sought` above that.
inline void clip_outline(Block& b, const Polytope& shape, int index, float sought) {
  const Hull::Polygon& polygon = shape.hull.polygons[index];
  const bool is_segment = count(b.outline) == 2;
  const int sides = count(polygon.corners);
  for (int side = 0; side < sides && !b.outline.empty(); ++side) {
    const Float3 start = shape.vertex(polygon.corners[side]);
    const Float3 end = shape.vertex(polygon.corners[side + 1 < sides ? side + 1 : 0]);
    const Float3 inward = cross(end - start, polygon.normal);
    const int points = count(b.outline);
    b.clipped.clear();
    float from = dot(b.outline[0] - start, inward);
    if (is_segment && from >= 0) b.clipped.push_back(b.outline[0]);
    for (int i = 0; i < points - is_segment; ++i) {
      const Float3 &p = b.outline[i], &q = b.outline[i + 1 < points ? i + 1 : 0];
      const float to = dot(q - start, inward);
      if (from * to < 0) b.clipped.push_back(p + (q - p) * (from / (from - to)));
      if (to >= 0) b.clipped.push_back(q);
      from = to;
    }
    std::swap(b.outline, b.clipped);
  }
  const Float3 base = shape.vertex(polygon.corners[0]);
  const auto is_high = [&](const Float3& p) { return dot(p - base, polygon.normal) > sought; };
  b.outline.erase(std::remove_if(b.outline.begin(), b.outline.end(), is_high), b.outline.end());
}

// Four corners of a convex polygon with more. The last three move on for as long as that makes the
// largest quadrilateral so far.
class Quadrilateral {
 public:
  std::array<int, 4> best;

  Quadrilateral(const std::vector<Float3>& polygon, int first) : polygon_(polygon) {
    for (int i = 0; i < 4; ++i) at_[i] = (first + i) % count(polygon);
    best = at_, area_ = area(at_);
  }

  void grow() {
    while (move(3)) {
      while (move(2)) continue;
      while (move(1)) continue;
    }
  }

  // Moves the first corner on, and any that are in its way.
  void turn() {
    at_[0] = next(at_[0]);
    for (int i = 1; i < 4 && at_[i] == at_[i - 1]; ++i) at_[i] = next(at_[i]);
  }

 private:
  int next(int corner) const { return corner + 1 < count(polygon_) ? corner + 1 : 0; }

  float area(const std::array<int, 4>& q) const {  // Any measure that grows with it.
    const Float3 n = cross(polygon_[q[0]] - polygon_[q[2]], polygon_[q[1]] - polygon_[q[3]]);
    return dot(n, n);
  }

  bool move(int corner) {
    std::array<int, 4> moved = at_;
    moved[corner] = next(at_[corner]);
    if (moved[corner] == at_[(corner + 1) % 4] || !(area(moved) > area_)) return false;
    best = at_ = moved, area_ = area(moved);
    return true;
  }

  const std::vector<Float3>& polygon_;
  std::array<int, 4> at_;
  float area_;
};

// Adds a spot for each point of `b.outline` that `clip_outline` leaves. `normal` leads away from
// the shape, and `side` is 1 if that is the first of its pair, or else -1. Returns whether it added
// any.
inline bool add_overlap(Block& b, const Polytope& shape, int polygon, const Float3& normal,
                        float side, float sought) {
  clip_outline(b, shape, polygon, sought);
  std::array<int, 4> chosen{0, 1, 2, 3};
  if (count(b.outline) > 4) {
    Quadrilateral four(b.outline, 0);
    for (int i = 0; i < count(b.outline); ++i) four.grow(), four.turn();
    chosen = four.best;
  }
  const Hull::Polygon& flat = shape.hull.polygons[polygon];
  const Float3 base = shape.vertex(flat.corners[0]);
  const float cosine = dot(shape.polygon_normal(polygon), normal);
  for (int i = 0; i < std::min(4, count(b.outline)); ++i) {
    const Float3& point = b.outline[chosen[i]];
    const float height = dot(point - base, flat.normal), distance = height * cosine;
    const Float3 below = shape.centre + shape.axes * (point - flat.normal * height);
    b.spots.push_back({distance, below + normal * (distance * 0.5f), normal * side, {}});
  }
  return !b.outline.empty();
}

// Two polytopes, which are deepest in each other along `normal` at these features.
struct Meeting {
  const Polytope* shapes[2];
  Feature features[2];
  Float3 normal;  // From the first to the second.
};

// The two polygons that lie on each other best, if well enough. Returns whether there are such.
inline bool find_aligned_polygons(const Meeting& m, int (&polygons)[2]) {
  const Polytope &one = *m.shapes[0], &two = *m.shapes[1];
  float best = kAlignedCos;
  one.each_polygon_at(m.features[0], [&](int first) {
    const Float3 normal = one.polygon_normal(first);
    if (dot(normal, m.normal) <= kAlignedSin) return;
    const Float3 against = -transposed_times(two.axes, normal);
    two.each_polygon_at(m.features[1], [&](int second) {
      const float cosine = dot(two.hull.polygons[second].normal, against);
      if (cosine <= best || dot(two.polygon_normal(second), m.normal) >= -kAlignedSin) return;
      best = cosine, polygons[0] = first, polygons[1] = second;
    });
  });
  return best > kAlignedCos;
}

// The other end of the first edge at the feature that lies across `normal`, or -1.
inline int level_edge(const Polytope& shape, const Feature& feature, const Float3& normal) {
  const int start = feature.vertices[0];
  const Float3 local = transposed_times(shape.axes, normal);
  const auto is_level = [&](int end) {
    const Float3 edge = shape.vertex(end) - shape.vertex(start);
    return dot(edge, local) * dot(edge, local) < kAlignedSin * kAlignedSin * dot(edge, edge);
  };
  if (feature.size == 2) return is_level(feature.vertices[1]) ? feature.vertices[1] : -1;
  for (int i = 0; i < count(shape.hull.polygons_at[start]); ++i) {
    const std::vector<int>& corners = shape.hull.polygons[shape.hull.polygons_at[start][i]].corners;
    const int place = int(std::find(corners.begin(), corners.end(), start) - corners.begin());
    if (place == count(corners)) continue;
    const int end = shape.is_box ? start ^ 1 << i : corners[(place + 1) % count(corners)];
    if (is_level(end)) return end;
  }
  return -1;
}

// Adds the spots of a side on a side, or of an edge on a side. Returns whether it added any.
inline bool add_manifold(Block& b, const Meeting& m, float sought) {
  b.outline.clear();
  if (int polygons[2] = {}; find_aligned_polygons(m, polygons)) {
    const Polytope &one = *m.shapes[0], &two = *m.shapes[1];
    const Float33 turn = seen_from(one.axes, two.axes);
    const Float3 offset = one.local(two.centre);
    for (const int corner : two.hull.polygons[polygons[1]].corners) {
      b.outline.push_back(offset + turn * two.vertex(corner));
    }
    return add_overlap(b, one, polygons[0], -two.polygon_normal(polygons[1]), 1, sought);
  }
  const int smaller = m.features[1].size < m.features[0].size;
  for (const int edgy : {smaller, 1 - smaller}) {
    const Polytope &own = *m.shapes[edgy], &other = *m.shapes[1 - edgy];
    const Feature& feature = m.features[edgy];
    if (feature.size == 3) continue;
    const float side = edgy ? 1 : -1;
    const int polygon =
        facing_polygon(other, m.features[1 - edgy], m.normal * side,
                       [&](const Float3& n) { return level_edge(own, feature, n) >= 0; });
    if (polygon < 0) continue;
    const Float3 normal = other.polygon_normal(polygon);
    for (const int end : {feature.vertices[0], level_edge(own, feature, normal)}) {
      b.outline.push_back(other.local(own.corner(end)));
    }
    return add_overlap(b, other, polygon, normal, side, sought);
  }
  return false;
}
