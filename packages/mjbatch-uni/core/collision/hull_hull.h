// A box or a small mesh against a small mesh, by the separating-axis test.
//
// The depth is least along a facet's normal, or across two edges whose arcs of normals cross.
#pragma once

#include "collision/manifold.h"
#include "collision/shapes.h"

// For each facet of `own`, how far all of `other` is above it.
inline Greatest facet_gaps(const Polytope& own, const Polytope& other) {
  const Float33 turn = seen_from(own.axes, other.axes);
  const Mat3 stretched =
      splat(Float33{turn.x * other.scale.x, turn.y * other.scale.y, turn.z * other.scale.z});
  const Vec3 centre = splat(own.local(other.centre));
  Greatest best;
  for (int i = 0; i < count(own.hull.facets); ++i) {
    const Hull::Facets& facets = own.hull.facets[i];
    const Vec3 normal = transposed_times(stretched, facets.normal);
    Lane lowest = -(abs(normal.x) + abs(normal.y) + abs(normal.z));
    if (!other.is_box) {
      lowest = splat(kInfinity);
      for (const Float3& v : other.hull.vertices) lowest = min(lowest, dot(normal, splat(v)));
    }
    best.offer(lowest + dot(facets.normal, centre) - own.offsets(facets), i);
  }
  return best;
}

// Across two edges, with no digits lost if they are nearly parallel.
template <class V>
INLINE V across_edges(const V& one, const V& two) {
  return cross(one, two - one * dot(one, two));
}

// The gap across each two edges that can meet. Entry `i` is of the edge `i / (kLanes * groups)` of
// `one`, where `two`, which is a mesh, has so many groups of edges.
inline Greatest edge_gaps(const Polytope& one, const Polytope& two) {
  const Mat3 axes = splat(seen_from(two.axes, one.axes));
  const Vec3 centre = splat(two.local(one.centre));
  const int groups = count(two.hull.edges), edges = count(one.hull.edge_vertices);
  Greatest best;
  for (int first = 0; first < edges; first += kLanes) {
    const Hull::Edges& local = one.hull.edges[first / kLanes];
    const Hull::Edges own{centre + axes * times(local.start, splat(one.scale)), axes * local.along,
                          Lane{}, axes * local.left, axes * local.right};
    for (int lane = 0; lane < std::min(kLanes, edges - first); ++lane) {
      const auto spread = [&](const Vec3& v) { return splat(in_lane(v, lane)); };
      const Vec3 along = spread(own.along), left = spread(own.left), right = spread(own.right);
      for (int group = 0; group < groups; ++group) {
        const Hull::Edges& other = two.hull.edges[group];
        const Lane a = dot(left, other.along), c = dot(right, other.along);
        const Lane d = dot(other.left, along), e = dot(other.right, along);
        const Mask crosses = (a * c < 0) & (d * e < 0) & (a * d > 0);
        const Vec3 axis = across_edges(along, other.along);
        const Lane squared = dot(axis, axis), gap = dot(axis, other.start - spread(own.start));
        const Lane outward = select(a > 0, gap, -gap);
        // Its signed square has the same order, and needs no root.
        best.offer(
            select(crosses & (squared > 1e-10f), outward * abs(gap) / squared, splat(-kInfinity)),
            (first + lane) * groups + group);
      }
    }
  }
  return best;
}

// Adds the spots of two polytopes, of which the second is a mesh. Returns false, and adds none, if
// they are too large for this, or if rounding leaves a doubt.
inline bool collide_hulls(Block& b, const Solid& first, const Solid& second, float sought) {
  constexpr int kMostEdgePairs = 3000;
  const Polytope one(b.hulls, first), two(b.hulls, second);
  if (one.hull.facets.empty() || two.hull.facets.empty()) return false;
  if (count(one.hull.edge_vertices) * count(two.hull.edge_vertices) > kMostEdgePairs) return false;
  const Greatest over_first = facet_gaps(one, two), over_second = facet_gaps(two, one);
  const float gaps[2] = {over_first.value(), over_second.value()};
  float distance = std::max(gaps[0], gaps[1]);
  if (distance >= sought) return true;

  const float slack = kSlack * std::min(first.radius, second.radius);
  const Greatest across = edge_gaps(one, two);
  const float edge_gap = std::copysign(std::sqrt(std::abs(across.value())), across.value());
  Meeting m{{&one, &two}, {}, {}};
  Float3 point;  // On the first.
  bool is_sure;
  if (edge_gap > distance) {
    const int per_edge = kLanes * count(two.hull.edges), index = across.index();
    m.features[0] = one.edge(index / per_edge), m.features[1] = two.edge(index % per_edge);
    const Float3 start1 = one.corner(m.features[0].vertices[0]);
    const Float3 start2 = two.corner(m.features[1].vertices[0]), apart = start2 - start1;
    const Float3 edge1 = one.corner(m.features[0].vertices[1]) - start1;
    const Float3 edge2 = two.corner(m.features[1].vertices[1]) - start2;
    m.normal = unit(across_edges(unit(edge1), unit(edge2)));
    if (dot(m.normal, apart) * edge_gap < 0) m.normal = -m.normal;
    if (std::abs(edge_gap) < slack && dot(m.normal, start1 - one.centre) < 0) m.normal = -m.normal;
    const Float3 on_first = transposed_times(one.axes, m.normal);
    const Float3 on_second = transposed_times(two.axes, -m.normal);
    distance = dot(m.normal, two.centre - one.centre) - dot(on_first, one.furthest(on_first)) -
               dot(on_second, two.furthest(on_second));
    if (distance < edge_gap - slack) return false;
    if (distance >= sought) return true;
    const float area = dot(cross(edge1, edge2), m.normal);
    const float along1 = dot(cross(apart, edge2), m.normal) / area;
    const float along2 = dot(cross(apart, edge1), m.normal) / area;
    point = start1 + edge1 * along1;
    is_sure = along1 >= 0 && along1 <= 1 && along2 >= 0 && along2 <= 1;
  } else {
    const int flat = gaps[1] > gaps[0], facet = (flat ? over_second : over_first).index();
    const Polytope &own = *m.shapes[flat], &other = *m.shapes[1 - flat];
    const Float3 outward = own.axes * own.facet_normal(facet);
    const int deepest = other.furthest_vertex(transposed_times(other.axes, -outward));
    m.features[flat] = own.facet(facet), m.features[1 - flat] = {1, {deepest, 0, 0}};
    m.normal = flat ? -outward : outward;
    const Float3 below = other.corner(deepest) - outward * distance;
    point = flat ? other.corner(deepest) : below;
    is_sure = own.heights(own.local(below)).value() <= slack;
  }
  if (b.options.has_multi_ccd && add_manifold(b, m, sought)) return true;
  if (is_sure) b.spots.push_back({distance, point + m.normal * (distance * 0.5f), m.normal, {}});
  return is_sure;
}
