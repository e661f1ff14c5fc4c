// The convex hull of a mesh, laid out for the colliders that take one world at a time.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "collision/furthest.h"

// The `mesh_*` arrays of an mjModel.
struct Meshes {
  const float* vert;
  const int *vertadr, *vertnum, *graph, *graphadr;
  const int *polyadr, *polynum, *polyvert, *polyvertadr, *polyvertnum;
  const int *polymap, *polymapadr, *polymapnum;
  const double* polynormal;
};

using Triangle = std::array<int, 3>;

struct Hull {
  // A flat side as MuJoCo has it, which may merge triangles that are only nearly in one plane.
  struct Polygon {
    Float3 normal;
    std::vector<int> corners;  // Clockwise, seen from outside.
  };
  struct Facets {
    Vec3 normal;
    Lane offset;
  };
  // Seen from outside along `along`, the facet with the normal `left` is on the left.
  struct Edges {
    Vec3 start, along;
    Lane length;
    Vec3 left, right;
  };

  static constexpr int kMostTriangles = 130;  // A hull with more has no facets or edges.

  Float3 middle, half;  // Of a box that holds it.
  float radius;         // Of a sphere about the origin that does.
  std::vector<Float3> vertices;
  FurthestVertices furthest;
  std::vector<Polygon> polygons;
  std::vector<std::vector<int>> polygons_at;  // By vertex.
  std::vector<Facets> facets;
  std::vector<Triangle> facet_vertices;
  std::vector<Edges> edges;
  std::vector<std::array<int, 2>> edge_vertices;

  void measure() {
    Float3 low = vertices[0], high = low;
    radius = 0;
    for (const Float3& v : vertices) {
      low = {std::min(low.x, v.x), std::min(low.y, v.y), std::min(low.z, v.z)};
      high = {std::max(high.x, v.x), std::max(high.y, v.y), std::max(high.z, v.z)};
      radius = std::max(radius, norm(v));
    }
    middle = (high + low) * 0.5f, half = (high - low) * 0.5f;
    furthest = FurthestVertices(vertices);
  }

  // Triangles in one plane make one facet, and have no edge between them.
  void find_facets(const std::vector<Triangle>& triangles) {
    constexpr float kSameNormal = 2e-5f;
    std::vector<Float3> normals;
    std::map<std::array<int, 2>, int> facet_left_of;
    for (Triangle t : triangles) {
      Float3 normal = normal_of(t);
      if (dot(normal, vertices[t[0]] - inner_point()) < 0) normal = -normal, std::swap(t[1], t[2]);
      const auto is_same = [&](const Float3& other) { return norm(other - normal) < kSameNormal; };
      const int facet =
          int(std::find_if(normals.begin(), normals.end(), is_same) - normals.begin());
      if (facet == count(normals)) normals.push_back(normal), facet_vertices.push_back(t);
      for (int i = 0; i < 3; ++i) facet_left_of[{t[i], t[(i + 1) % 3]}] = facet;
    }
    add_groups(facets, count(normals), [&](Facets& to, int lane, int i) {
      set_lane(to.normal, lane, normals[i]);
      to.offset[lane] = dot(normals[i], vertices[furthest(normals[i])]);
    });
    for (const auto& [ends, left] : facet_left_of) {
      const auto right = facet_left_of.find({ends[1], ends[0]});
      if (right == facet_left_of.end()) return facets.clear();  // It is not closed.
      if (ends[0] < ends[1] && left != right->second) edge_vertices.push_back(ends);
    }
    add_groups(edges, count(edge_vertices), [&](Edges& to, int lane, int i) {
      const auto [from, until] = edge_vertices[i];
      set_lane(to.start, lane, vertices[from]);
      set_lane(to.along, lane, unit(vertices[until] - vertices[from]));
      to.length[lane] = norm(vertices[until] - vertices[from]);
      set_lane(to.left, lane, normals[facet_left_of[{from, until}]]);
      set_lane(to.right, lane, normals[facet_left_of[{until, from}]]);
    });
  }

 private:
  Float3 inner_point() const {
    Float3 sum{};
    for (const Float3& v : vertices) sum = sum + v;
    return sum * (1.f / float(count(vertices)));
  }

  Float3 normal_of(const Triangle& t) const {  // A sliver needs the double precision.
    const auto wide = [&](int i) {
      const Float3& v = vertices[t[i]];
      return Vector3<double>{double{v.x}, double{v.y}, double{v.z}};
    };
    const Vector3<double> n = cross(wide(1) - wide(0), wide(2) - wide(0));
    const double length = std::sqrt(dot(n, n)) + 1e-100;
    return {float(n.x / length), float(n.y / length), float(n.z / length)};
  }
};

inline Hull hull_of_mesh(const Meshes& m, int mesh) {
  Hull hull;
  const int first = m.vertadr[mesh];
  const int* graph = m.graphadr[mesh] < 0 ? nullptr : m.graph + m.graphadr[mesh];
  const int vertices = graph ? graph[0] : m.vertnum[mesh];
  std::vector<int> numbers(m.vertnum[mesh]);  // In the hull, of the mesh's vertices.
  for (int i = 0; i < vertices; ++i) {
    const int id = graph ? graph[2 + vertices + i] : i, *maps = m.polymap;
    const float* v = m.vert + 3 * (first + id);
    numbers[id] = i;
    hull.vertices.push_back({v[0], v[1], v[2]});
    if (!graph || !m.polynum[mesh]) continue;
    maps += m.polymapadr[first + id];
    hull.polygons_at.emplace_back(maps, maps + m.polymapnum[first + id]);
  }
  hull.measure();
  if (hull.polygons_at.empty()) return hull;
  for (int id = m.polyadr[mesh]; id < m.polyadr[mesh] + m.polynum[mesh]; ++id) {
    const double* n = m.polynormal + 3 * id;
    Hull::Polygon& polygon = hull.polygons.emplace_back();
    polygon.normal = {float(n[0]), float(n[1]), float(n[2])};
    for (int i = m.polyvertnum[id] - 1; i >= 0; --i) {
      polygon.corners.push_back(numbers[m.polyvert[m.polyvertadr[id] + i]]);
    }
  }
  if (graph[1] > Hull::kMostTriangles) return hull;
  std::vector<Triangle> triangles;
  for (const int* t = graph + 2 + 3 * (vertices + graph[1]); count(triangles) < graph[1]; t += 3) {
    triangles.push_back({numbers[t[0]], numbers[t[1]], numbers[t[2]]});
  }
  hull.find_facets(triangles);
  return hull;
}

// The box with half edges of 1. Bit `i` of a vertex's number says on which side of axis `i` it is.
inline Hull unit_cube() {
  Hull cube;
  for (int v = 0; v < 8; ++v) {
    cube.vertices.push_back({v & 1 ? 1.f : -1.f, v & 2 ? 1.f : -1.f, v & 4 ? 1.f : -1.f});
    cube.polygons_at.push_back({1 - (v & 1), 3 - (v >> 1 & 1), 5 - (v >> 2)});
  }
  cube.polygons = {{{1, 0, 0}, {7, 3, 1, 5}}, {{-1, 0, 0}, {2, 6, 4, 0}},
                   {{0, 1, 0}, {2, 3, 7, 6}}, {{0, -1, 0}, {4, 5, 1, 0}},
                   {{0, 0, 1}, {6, 7, 5, 4}}, {{0, 0, -1}, {3, 2, 0, 1}}};
  std::vector<Triangle> triangles;
  for (const auto& [normal, c] : cube.polygons) {
    triangles.insert(triangles.end(), {{c[0], c[1], c[2]}, {c[0], c[2], c[3]}});
  }
  cube.measure();
  cube.find_facets(triangles);
  return cube;
}

struct Hulls {
  std::vector<Hull> of_meshes;  // Only those that collide are filled.
  Hull cube = unit_cube();
};
