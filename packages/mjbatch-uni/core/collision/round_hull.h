// A sphere or a capsule against a small mesh: the nearest points of its segment and the hull.
#pragma once

#include "collision/manifold.h"
#include "collision/shapes.h"

struct Nearest {
  float squared;
  Float3 on_segment, on_hull;
  Feature feature;
};

// Of the hull's edges, in its frame. The segment runs `half` each way from `centre` along `axis`.
inline Nearest nearest_edge(const Polytope& shape, const Float3& centre, const Float3& axis,
                            float half) {
  Greatest best;
  Lane best_own{}, best_other{};
  for (int i = 0; i < count(shape.hull.edges); ++i) {
    const Hull::Edges& edge = shape.hull.edges[i];
    const Vec3 apart = edge.start - splat(centre), across = cross(splat(axis), edge.along);
    const Lane cosine = dot(splat(axis), edge.along), ahead = dot(splat(axis), apart);
    const Lane crossing =
        dot(across, cross(apart, edge.along)) / at_least(dot(across, across), 1e-12f);
    const Lane other =
        clamp(clamp(crossing, -half, half) * cosine - dot(edge.along, apart), Lane{}, edge.length);
    const Lane own = clamp(other * cosine + ahead, -half, half);
    const Vec3 gap = apart + edge.along * other - splat(axis) * own;
    const Mask nearer = -dot(gap, gap) > best.values;
    best_own = select(nearer, own, best_own), best_other = select(nearer, other, best_other);
    best.offer(-dot(gap, gap), i);
  }
  const int index = best.index(), lane = index % kLanes;
  const Hull::Edges& edge = shape.hull.edges[index / kLanes];
  Feature feature = shape.edge(index);
  if (best_other[lane] >= edge.length[lane]) feature = {1, {feature.vertices[1], 0, 0}};
  if (best_other[lane] <= 0) feature.size = 1;
  return {-best.value(), centre + axis * best_own[lane],
          in_lane(edge.start, lane) + in_lane(edge.along, lane) * best_other[lane], feature};
}

// Adds the two ends of where a capsule lies along a side of the mesh, at the feature that is
// nearest to it along `outward`. Returns whether it added any.
inline bool add_capsule_overlap(Block& b, const Solid& round, const Polytope& mesh,
                                const Feature& feature, const Float3& outward, float sought) {
  if (round.type != kCapsule) return false;
  const int polygon = facing_polygon(mesh, feature, outward, [&](const Float3& normal) {
    return std::abs(dot(normal, round.axes.z)) < kAlignedSin;
  });
  if (polygon < 0) return false;
  const Float3 normal = mesh.polygon_normal(polygon), lowest = round.centre - normal * round.size.x;
  const Float3 half = round.axes.z * round.size.y;
  b.outline = {mesh.local(lowest - half), mesh.local(lowest + half)};
  return add_overlap(b, mesh, polygon, normal, -1, sought);
}

// Adds the spots. Returns false, and adds none, if the hull is too large for this or the segment
// itself enters it.
inline bool collide_round_with_hull(Block& b, const Solid& round, const Solid& mesh, float sought) {
  const Polytope shape(b.hulls, mesh);
  if (shape.hull.facets.empty()) return false;
  const float radius = round.size.x, half = round.type == kCapsule ? round.size.y : 0;
  const float reach = radius + sought, slack = kSlack * mesh.radius;
  const Float3 centre = shape.local(round.centre), axis = transposed_times(mesh.axes, round.axes.z);
  Lane clearance = splat(-kInfinity);
  for (const Hull::Facets& facets : shape.hull.facets) {
    const Lane lowest =
        dot(facets.normal, splat(centre)) - abs(dot(facets.normal, splat(axis))) * half;
    clearance = max(clearance, lowest - facets.offset);
  }
  if (any(clearance >= reach)) return true;

  Nearest nearest = nearest_edge(shape, centre, axis, half);
  for (const Float3& end : {centre + axis * half, centre - axis * half}) {
    const Greatest heights = shape.heights(end);
    if (!any(heights.values > 0)) return false;
    if (any(heights.values * abs(heights.values) >= std::min(nearest.squared, reach * reach)))
      continue;
    const float height = heights.value();
    const int facet = heights.index();
    const Float3 below = end - shape.facet_normal(facet) * height;
    if (shape.is_below(below, 0.1f * slack))
      nearest = {height * height, end, below, shape.facet(facet)};
  }
  const float apart = std::sqrt(nearest.squared);
  const Float3 outward = (nearest.on_segment - nearest.on_hull) * (1 / apart);
  if (!any(clearance > 10 * slack)) {  // The segment may pass through.
    const float gap =
        dot(outward, centre - shape.furthest(outward)) - std::abs(dot(outward, axis)) * half;
    if (!(gap > 0.99f * apart && apart > 10 * slack)) return false;
  }
  if (apart >= reach) return true;

  const Float3 normal = mesh.axes * outward;
  if (b.options.has_multi_ccd &&
      add_capsule_overlap(b, round, shape, nearest.feature, normal, sought)) {
    return true;
  }
  const Float3 point = nearest.on_hull + outward * ((apart - radius) * 0.5f);
  b.spots.push_back({apart - radius, mesh.centre + mesh.axes * point, -normal, {}});
  return true;
}
