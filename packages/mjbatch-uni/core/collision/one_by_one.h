// The pairs that go one world at a time, once the bounds have left only those that may touch.
#pragma once

#include "collision/convex.h"
#include "collision/gap.h"
#include "collision/hull_hull.h"
#include "collision/mujoco.h"
#include "collision/plane_hull.h"

// Under a negative margin MuJoCo collides hulls in a way of its own.
INLINE bool has_own_collider(const Block& b, const Solid& second, float sought) {
  return second.type == kMesh && b.options.has_native_ccd && sought >= 0;
}

// The colliders that cost less than a search for a gap. Returns whether one has settled the pair.
inline bool collide_quickly(Block& b, const Solid& one, const Solid& two, float sought) {
  if (one.type == kPlane) return collide_plane_with_hull(b, one, two, sought);
  if (!has_own_collider(b, two, sought)) return false;
  if (one.type == kSphere || one.type == kCapsule)
    return collide_round_with_hull(b, one, two, sought);
  return one.type >= kBox && collide_hulls(b, one, two, sought);
}

// Fills `b.spots`, unless `is_apart()`.
template <class IsApart>
INLINE void collide_solids(Block& b, const Solid& one, const Solid& two, float sought,
                           IsApart is_apart) {
  b.spots.clear();
  if (collide_quickly(b, one, two, sought) || is_apart()) return;
  const bool has_core = one.type == kSphere || one.type == kCapsule || one.type >= kBox;
  if (has_core && has_own_collider(b, two, sought) && collide_convex(b, one, two, sought)) {
    return;
  }
  collide_in_mujoco(b, one, two, sought);
}

// Moves one world's `b.spots` to `b.hits`, of which that world has `filled` so far.
inline void keep_spots(Block& b, int lane, int obstacle, int& filled) {
  for (const Spot& spot : b.spots) {
    if (filled == count(b.hits)) b.hits.emplace_back();
    Hit& hit = b.hits[filled++];
    hit.distance[lane] = spot.distance, hit.obstacle[lane] = obstacle, hit.found[lane] = -1;
    set_lane(hit.point, lane, spot.point), set_lane(hit.normal, lane, spot.normal);
    set_lane(hit.heading, lane, spot.heading);
  }
}

// What MuJoCo lays the first tangent along, if a collider names no direction.
INLINE Vec3 usual_heading(const Vec3& normal) {
  return select(abs(normal.y) < 0.5f, constant(0, 1, 0), constant(0, 0, 1));
}

// Calls `found(touch, hit)` for each of `b.hits`.
template <class Found>
INLINE void each_hit(const Block& b, Found found) {
  for (int index = 0; index < count(b.hits); ++index) {
    const Hit& hit = b.hits[index];
    const Vec3 heading = select(nonzero(hit.heading), hit.heading, usual_heading(hit.normal));
    const Lane distance = select(hit.found, hit.distance, splat(kInfinity));
    found(Touch{distance, hit.point, hit.normal, &heading, splat_int(index)}, hit);
  }
}

// Fills `b.hits`, for the worlds `near`.
inline void collide_one_by_one(Block& b, const PairSpec& pair, Mask near, Lane sought) {
  b.hits.clear();
  const Solids &first = solids_of(b, pair.first), &second = solids_of(b, pair.second);
  if (b.model.shapes[pair.first].type == kPlane) {
    near &= box_reaches_plane(first, second, sought);
  } else {
    near = boxes_meet(first, second, sought, near);
  }
  if (!any(near)) return;
  Gap* gap = pair.method == kOneByOneIfNoGap ? &b.gaps[pair.gap] : nullptr;
  if (gap) near &= ~gap_holds(*gap, first, second, sought);
  each_world(near & is_tame(first) & is_tame(second), [&](int lane) {
    const Solid one = first[lane], two = second[lane];
    collide_solids(b, one, two, sought[lane], [&] {
      return gap && !gap->is_closed[lane] && find_gap(b.hulls, one, two, sought[lane], *gap, lane);
    });
    if (gap) gap->is_closed[lane] = !b.spots.empty();
    int filled = 0;
    keep_spots(b, lane, 0, filled);
  });
}
