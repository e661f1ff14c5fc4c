// A box against a box, by the separating-axis test and MuJoCo's rules for near ties.
//
// Two edges touch at one point. A face touches the other box's nearest face at each corner of their
// overlap, of which there are up to eight.
#pragma once

#include "collision/rays.h"
#include "collision/shapes.h"

// Of the axes offered, the one along which the boxes are furthest apart.
struct Parting {
  Lane gap = splat(-kInfinity);
  Vec3 axis{};             // In the first box's frame.
  Ints first{}, second{};  // Which axis of each box it comes from, or -1.

  INLINE void offer(Mask better, Lane its_gap, const Vec3& its_axis, int of_first, int of_second) {
    gap = select(better, its_gap, gap), axis = select(better, its_axis, axis);
    first = select(better, splat_int(of_first), first);
    second = select(better, splat_int(of_second), second);
  }
};

template <class T>
INLINE auto pick(Ints index, const T& three) {
  return select(index == 0, three.x, select(index == 1, three.y, three.z));
}
INLINE Ints next_axis(Ints axis) { return select(axis == 2, Ints{}, axis + 1); }
INLINE Lane with_sign(Lane size, Lane sign) { return select(sign < 0, -size, size); }

// Puts the point in each world's first free entry of `b.hits`, unless it has one within `same`.
inline void add_hit(Block& b, Mask waiting, Lane distance, const Vec3& point, const Vec3& normal,
                    Lane same) {
  for (size_t index = 0; any(waiting); ++index) {
    Hit& hit = index < b.hits.size() ? b.hits[index] : b.hits.emplace_back();
    waiting &= ~(hit.found & (dot(hit.point - point, hit.point - point) < same * same));
    const Mask here = waiting & ~hit.found;
    hit.distance = select(here, distance, hit.distance), hit.point = select(here, point, hit.point);
    hit.normal = select(here, normal, hit.normal);
    hit.found |= here, waiting &= ~here;
  }
}

// `normal` leads from the first box to the second.
inline void meet_at_edges(Block& b, const Solids& one, const Solids& two, const Parting& parting,
                          const Vec3& normal, Mask where) {
  const auto middle_of_edge = [](const Solids& box, Ints along, const Vec3& outward) {
    Vec3 point = box.centre;
    for (int i = 0; i < 3; ++i) {
      point =
          point + box.axes[i] * only(along != i, with_sign(box.size[i], dot(box.axes[i], outward)));
    }
    return point;
  };
  const Vec3 start1 = middle_of_edge(one, parting.first, normal);
  const Vec3 start2 = middle_of_edge(two, parting.second, -normal), apart = start2 - start1;
  const Vec3 edge1 = pick(parting.first, one.axes), edge2 = pick(parting.second, two.axes);
  const Lane half1 = pick(parting.first, one.size), half2 = pick(parting.second, two.size);
  const Vec3 across = cross(edge1, edge2);
  const Lane crossing = dot(across, cross(apart, edge2)) / dot(across, across);
  const Lane along2 =
      clamp(dot(edge1 * clamp(crossing, -half1, half1) - apart, edge2), -half2, half2);
  const Lane along1 = clamp(dot(edge2 * along2 + apart, edge1), -half1, half1);
  const Vec3 point = (start1 + edge1 * along1 + start2 + edge2 * along2) * splat(0.5f);
  add_hit(b, where, parting.gap, point, normal, Lane{});
}

inline void meet_at_faces(Block& b, const Solids& one, const Solids& two, const Parting& parting,
                          const Vec3& normal, Lane sought, Mask where) {
  // The frame of the face that parts them, with z out of it, and the other box in that frame.
  const Mask of_first = parting.first >= 0;
  const auto own = [&](const Vec3& a, const Vec3& c) { return select(of_first, a, c); };
  const Mat3 axes{own(one.axes.x, two.axes.x), own(one.axes.y, two.axes.y),
                  own(one.axes.z, two.axes.z)};
  const Vec3 size = own(one.size, two.size), other_size = own(two.size, one.size);
  const Ints z = select(of_first, parting.first, parting.second), x = next_axis(z),
             y = next_axis(x);
  const Mat3 frame{pick(x, axes), pick(y, axes), own(normal, -normal)};
  const Vec3 origin = own(one.centre, two.centre) + frame.z * pick(z, size);
  const Lane half[2] = {pick(x, size), pick(y, size)};
  const Mat3 other = seen_from(frame, {own(two.axes.x, one.axes.x), own(two.axes.y, one.axes.y),
                                       own(two.axes.z, one.axes.z)});

  // The other's face that looks back at it most directly: its centre, and its half edges.
  const Vec3 upright = abs(transposed(other).z);
  Ints facing = select(upright.y > upright.x, splat_int(1), Ints{});
  facing = select(upright.z > max(upright.x, upright.y), splat_int(2), facing);
  const auto span = [&](Ints axis) { return pick(axis, other) * pick(axis, other_size); };
  const Vec3 depth = span(facing), u = span(next_axis(facing)),
             v = span(next_axis(next_axis(facing)));
  const Vec3 centre = transposed_times(frame, own(two.centre, one.centre) - origin) -
                      depth * with_sign(splat(1), depth.z);

  // Equal boxes in a stack have edges that coincide but for rounding, and must not cross.
  const Lane slack = 2e-6f * (half[0] + half[1]);
  const auto add = [&](Mask exists, const Vec3& at) {
    exists &= where & (at.z <= sought);
    if (!any(exists)) return;
    add_hit(b, exists, at.z, origin + frame * Vec3{at.x, at.y, at.z * 0.5f}, normal, 4 * slack);
  };
  const Vec3 corners[4] = {centre + u + v, centre - u + v, centre - u - v, centre + u - v};
  for (int side = 0; side < 4; ++side) {
    const Vec3 &start = corners[side], edge = corners[(side + 1) % 4] - start;
    Passage inside{Lane{}, splat(1)};
    for (int i = 0; i < 2; ++i)
      inside = both(inside, through_slab(start[i], edge[i], half[i] + slack));
    add(inside.enters <= 1, start + edge * inside.enters);
    add((inside.enters <= 1) & (inside.leaves < 1), start + edge * inside.leaves);
  }
  const Lane inverse = 1 / cross(u, v).z;
  for (const float side_x : {1.f, -1.f}) {
    for (const float side_y : {1.f, -1.f}) {
      const Vec3 at{side_x * (half[0] + slack), side_y * (half[1] + slack), Lane{}};
      const Lane along_u = cross(at - centre, v).z * inverse,
                 along_v = cross(u, at - centre).z * inverse;
      add((abs(along_u) < 1) & (abs(along_v) < 1), centre + u * along_u + v * along_v);
    }
  }
}

// Fills `b.hits`, for the worlds `near`.
inline void collide_boxes(Block& b, const PairSpec& pair, Mask near, Lane sought) {
  b.hits.clear();
  const Solids &one = solids_of(b, pair.first), &two = solids_of(b, pair.second);
  near = boxes_meet(one, two, sought, near);
  if (!any(near)) return;
  const Mat3 turn = seen_from(one.axes, two.axes);
  const Vec3 apart = transposed_times(one.axes, two.centre - one.centre);
  const auto gap_along = [&](const Vec3& axis) {
    return abs(dot(apart, axis)) - dot(abs(axis), one.size) -
           dot(abs(transposed_times(turn, axis)), two.size);
  };
  Parting face, edge;
  for (int i = 0; i < 6; ++i) {
    const Vec3 axis = i < 3 ? identity()[i] : turn[i - 3];
    const Lane gap = gap_along(axis);
    face.offer(gap > face.gap, gap, axis, i < 3 ? i : -1, i < 3 ? -1 : i - 3);
  }
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) {
      const Vec3 across = cross(identity()[i], turn[j]), axis = unit(across);
      const Lane gap = gap_along(axis);
      edge.offer((dot(across, across) > 1e-8f) & (gap > edge.gap), gap, axis, i, j);
    }
  }
  // An edge that is nearly the face's own axis must be a twentieth shallower.
  const Lane lead = select(abs(dot(edge.axis, face.axis)) > 0.99f, 0.05f * abs(face.gap),
                           1e-7f * (one.radius + two.radius));
  const Mask by_edge = edge.gap > face.gap + lead;
  near &= max(face.gap, edge.gap) <= sought;
  const Vec3 axis = select(by_edge, edge.axis, face.axis);
  const Vec3 normal = one.axes * (axis * with_sign(splat(1), dot(axis, apart)));
  if (any(near & by_edge)) meet_at_edges(b, one, two, edge, normal, near & by_edge);
  if (any(near & ~by_edge)) meet_at_faces(b, one, two, face, normal, sought, near & ~by_edge);
}
