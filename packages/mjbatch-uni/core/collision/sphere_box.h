// A sphere against a box.
#pragma once

#include "collision/shapes.h"

template <class Found>
INLINE void collide_sphere_with_box(Block& b, const PairSpec& pair, Found found) {
  const Solids& box = solids_of(b, pair.second);
  const Vec3 &sphere = b.shapes[pair.first].centre, &size = box.size;
  const Lane radius = b.geom_size[b.model.shapes[pair.first].geom].x;
  const Vec3 centre = transposed_times(box.axes, sphere - box.centre);
  const Vec3 gap = Vec3{clamp(centre.x, -size.x, size.x), clamp(centre.y, -size.y, size.y),
                        clamp(centre.z, -size.z, size.z)} -
                   centre;
  Lane apart = norm(gap);
  Vec3 normal = unit(gap);
  if (const Mask inside = apart <= kTiny; any(inside)) {  // Then it leaves by the nearest face.
    const Vec3 room = size - abs(centre);
    const Lane least = min(room.x, min(room.y, room.z));
    const Mask by_x = room.x == least, by_y = (room.y == least) & ~by_x;
    const auto inward = [](Mask by, Lane at) {
      return only(by, select(at > 0, splat(-1), splat(1)));
    };
    const Vec3 back{inward(by_x, centre.x), inward(by_y, centre.y),
                    inward(~(by_x | by_y), centre.z)};
    normal = select(inside, back, normal), apart = select(inside, -least, apart);
  }
  normal = box.axes * normal;
  found(
      Touch{apart - radius, sphere + normal * ((apart + radius) * 0.5f), normal, nullptr, Ints{}});
}
