// A box or a mesh of one world, as the colliders of flat-sided shapes see it. The core of a sphere
// or a capsule counts as a box that is flat in three or two directions.
#pragma once

#include "block.h"

// A vertex, an edge or a facet of a hull.
struct Feature {
  int size;
  Triangle vertices;
};

struct Polytope {
  Polytope(const Hulls& hulls, const Solid& solid)
      : is_box(solid.type != kMesh),
        hull(is_box ? hulls.cube : hulls.of_meshes[solid.data]),
        scale(!is_box              ? Float3{1, 1, 1}
              : solid.type == kBox ? solid.size
                                   : Float3{0, 0, solid.type == kCapsule ? solid.size.y : 0}),
        centre(solid.centre),
        axes(solid.axes) {}

  const bool is_box;
  const Hull& hull;
  const Float3 scale;  // Stretching a cube along its axes leaves its directions as they are.
  const Float3& centre;
  const Float33& axes;

  // These are in its own frame.
  Float3 local(const Float3& point) const { return transposed_times(axes, point - centre); }
  Float3 vertex(int index) const { return times(hull.vertices[index], scale); }
  int furthest_vertex(const Float3& d) const {
    return is_box ? (d.x > 0) + 2 * (d.y > 0) + 4 * (d.z > 0) : hull.furthest(d);
  }
  Float3 furthest(const Float3& direction) const { return vertex(furthest_vertex(direction)); }
  Lane offsets(const Hull::Facets& facets) const {
    return is_box ? dot(abs(facets.normal), splat(scale)) : facets.offset;
  }
  // The facets that `point` is furthest above.
  Greatest heights(const Float3& point) const {
    Greatest best;
    for (int i = 0; i < count(hull.facets); ++i) {
      best.offer(dot(hull.facets[i].normal, splat(point)) - offsets(hull.facets[i]), i);
    }
    return best;
  }
  // Whether `point` is no more than `height` above any facet.
  bool is_below(const Float3& point, float height) const {
    return !any(heights(point).values > height);
  }
  Float3 facet_normal(int facet) const {
    return in_lane(hull.facets[facet / kLanes].normal, facet % kLanes);
  }

  // These are from the block's focus.
  Float3 corner(int index) const { return centre + axes * vertex(index); }
  Float3 polygon_normal(int polygon) const { return axes * hull.polygons[polygon].normal; }

  Feature facet(int index) const {
    return {3, hull.facet_vertices[std::min(index, count(hull.facet_vertices) - 1)]};
  }
  Feature edge(int index) const {
    const auto& ends = hull.edge_vertices[std::min(index, count(hull.edge_vertices) - 1)];
    return {2, {ends[0], ends[1], 0}};
  }

  // Calls `visit(polygon)` for those that hold all of the feature.
  template <class Visit>
  INLINE void each_polygon_at(const Feature& feature, Visit visit) const {
    for (const int polygon : hull.polygons_at[feature.vertices[0]]) {
      bool holds = true;
      for (int i = 1; i < feature.size; ++i) {
        bool found = false;
        for (const int other : hull.polygons_at[feature.vertices[i]]) found |= other == polygon;
        holds &= found;
      }
      if (holds) visit(polygon);
    }
  }
};
