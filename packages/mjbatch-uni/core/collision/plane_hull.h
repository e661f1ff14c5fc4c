// A plane against a mesh: its lowest vertex, and up to three more of the lowest side that has it.
#pragma once

#include "collision/manifold.h"

// Adds the spots. Returns false, and adds none, if that vertex is no corner of its side.
inline bool collide_plane_with_hull(Block& b, const Solid& plane, const Solid& mesh, float sought) {
  const Polytope shape(b.hulls, mesh);
  const Float3 &normal = plane.axes.z, up = transposed_times(mesh.axes, normal);
  const float height = dot(mesh.centre - plane.centre, normal);
  const int lowest = shape.hull.furthest(-up);
  if (height + dot(shape.vertex(lowest), up) > sought) return true;
  if (shape.hull.polygons.empty() || shape.hull.polygons_at[lowest].empty()) return false;

  const Hull::Polygon* side = nullptr;
  for (const int index : shape.hull.polygons_at[lowest]) {
    const Hull::Polygon& polygon = shape.hull.polygons[index];
    if (!side || dot(polygon.normal, up) < dot(side->normal, up)) side = &polygon;
  }
  const auto& corners = side->corners;
  const int first = int(std::find(corners.rbegin(), corners.rend(), lowest) - corners.rbegin());
  if (first == count(corners)) return false;
  b.outline.clear();
  for (auto corner = corners.rbegin(); corner != corners.rend(); ++corner) {
    b.outline.push_back(shape.vertex(*corner));
  }
  Quadrilateral four(b.outline, first);
  if (count(corners) > 4) four.grow();
  for (int i = 0; i < std::min(4, count(corners)); ++i) {
    const Float3& vertex = b.outline[four.best[i]];
    const float above = dot(vertex, up), distance = height + above;
    if (i && (above > 0 || distance > sought)) continue;
    b.spots.push_back(
        {distance, mesh.centre + mesh.axes * vertex - normal * (distance * 0.5f), normal, {}});
  }
  return true;
}
