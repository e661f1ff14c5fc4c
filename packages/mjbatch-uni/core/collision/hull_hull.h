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

// Where two polytopes are nearest, or deepest in each other, if that is along a certain axis.
struct Deepest {
  Meeting meeting;
  float distance;
  Float3 point;   // On the first.
  bool is_there;  // Whether the point lies on both features. If they are level it need not.
};

// The `flat` one's facet against the other's deepest vertex.
inline Deepest at_facet(Meeting m, int flat, int facet, float distance, float slack) {
  const Polytope &own = *m.shapes[flat], &other = *m.shapes[1 - flat];
  const Float3 outward = own.axes * own.facet_normal(facet);
  const int deepest = other.furthest_vertex(transposed_times(other.axes, -outward));
  m.features[flat] = own.facet(facet), m.features[1 - flat] = {1, {deepest, 0, 0}};
  m.normal = flat ? -outward : outward;
  const Float3 vertex = other.corner(deepest), below = vertex - outward * distance;
  return {m, distance, flat ? vertex : below, own.is_below(own.local(below), slack)};
}

// The two edges of entry `index` of `edge_gaps`. The distance is measured again, between all
// vertices.
inline Deepest at_edges(Meeting m, int index) {
  const Polytope &one = *m.shapes[0], &two = *m.shapes[1];
  const int per_edge = kLanes * count(two.hull.edges);
  m.features[0] = one.edge(index / per_edge), m.features[1] = two.edge(index % per_edge);
  const Float3 start1 = one.corner(m.features[0].vertices[0]);
  const Float3 start2 = two.corner(m.features[1].vertices[0]), apart = start2 - start1;
  const Float3 edge1 = one.corner(m.features[0].vertices[1]) - start1;
  const Float3 edge2 = two.corner(m.features[1].vertices[1]) - start2;
  m.normal = unit(across_edges(unit(edge1), unit(edge2)));
  if (dot(m.normal, start1 - one.centre) < 0) m.normal = -m.normal;
  const Float3 on_first = transposed_times(one.axes, m.normal);
  const Float3 on_second = transposed_times(two.axes, -m.normal);
  const float distance = dot(m.normal, two.centre - one.centre) -
                         dot(on_first, one.furthest(on_first)) -
                         dot(on_second, two.furthest(on_second));
  const float area = dot(cross(edge1, edge2), m.normal);
  const float along1 = dot(cross(apart, edge2), m.normal) / area;
  const float along2 = dot(cross(apart, edge1), m.normal) / area;
  return {m, distance, start1 + edge1 * along1,
          along1 >= 0 && along1 <= 1 && along2 >= 0 && along2 <= 1};
}

// Adds the spots of two polytopes, of which the second is a mesh. Returns false, and adds none, if
// they are too large for this, or if rounding leaves a doubt.
inline bool collide_hulls(Block& b, const Solid& first, const Solid& second, float sought) {
  constexpr int kMostEdgePairs = 3000;
  const Polytope one(b.hulls, first), two(b.hulls, second);
  if (one.hull.facets.empty() || two.hull.facets.empty()) return false;
  if (count(one.hull.edge_vertices) * count(two.hull.edge_vertices) > kMostEdgePairs) return false;
  const Greatest over[2] = {facet_gaps(one, two), facet_gaps(two, one)};
  if (any(max(over[0].values, over[1].values) >= sought)) return true;

  const float gaps[2] = {over[0].value(), over[1].value()};
  const float slack = kSlack * std::min(first.radius, second.radius);
  const int flat = gaps[1] > gaps[0];
  const Meeting both{{&one, &two}, {}, {}};
  Deepest deepest = at_facet(both, flat, over[flat].index(), gaps[flat], slack);
  // A vertex that is as deep below every facet shows that no way out is shorter.
  const Polytope& own = *both.shapes[flat];
  const Float3 vertex =
      both.shapes[1 - flat]->corner(deepest.meeting.features[1 - flat].vertices[0]);
  if (!deepest.is_there || !own.is_below(own.local(vertex), deepest.distance + 0.1f * slack)) {
    const Greatest across = edge_gaps(one, two);
    const float gap = std::copysign(std::sqrt(std::abs(across.value())), across.value());
    if (gap > deepest.distance) {
      deepest = at_edges(both, across.index());
      if (deepest.distance < gap - slack) return false;
      if (deepest.distance >= sought) return true;
    }
  }
  const auto& [meeting, distance, point, is_there] = deepest;
  if (b.options.has_multi_ccd && add_manifold(b, meeting, sought)) return true;
  if (is_there)
    b.spots.push_back({distance, point + meeting.normal * (distance * 0.5f), meeting.normal, {}});
  return is_there;
}
