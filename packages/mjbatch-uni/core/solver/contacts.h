// Lists this step's contacts: runs each pair's collider, and makes constraints of the points.
#pragma once

#include <utility>

#include "collision/box_box.h"
#include "collision/obstacles.h"
#include "collision/plane.h"
#include "collision/round.h"
#include "collision/sphere_box.h"
#include "solver/softness.h"
#include "solver/surfaces.h"

// The normal and the two tangents of a contact.
INLINE Mat3 frame_of(const Touch& touch) {
  const Vec3& normal = touch.normal;
  const auto flattened = [&](const Vec3& v) { return cross(normal, cross(v, normal)); };
  Vec3 tangent;
  if (touch.heading) {
    tangent = flattened(*touch.heading);
    for (const Vec3& fallback : {constant(1, 0, 0), constant(0, 1, 0)}) {
      const Mask lost = dot(tangent, tangent) < kParallel;
      if (!any(lost)) break;
      tangent = select(lost, flattened(fallback), tangent);
    }
  } else {
    tangent = flattened(usual_heading(normal));
  }
  tangent = unit(tangent);
  return {normal, tangent, cross(normal, tangent)};
}

// Along each of the contact's first `size` directions, of a motion about its own point.
INLINE void project(const Contact& contact, const Spatial& motion, int size, Lane* along) {
  along[0] = dot(contact.frame.x, motion.linear);
#pragma GCC unroll 5
  for (int i = 1; i < size; ++i) {
    along[i] = dot(contact.frame[i % 3], i < 3 ? motion.linear : motion.angular) *
               contact.friction.along[i - 1];
  }
}

INLINE Spatial moved_to(const Spatial& motion, const Vec3& point) {
  return {motion.angular, motion_at(motion, point)};
}

// Puts each world's contact in its first free slot, so that there are only as many slots as the
// busiest world has contacts. Only couplings and sensors need to know whose it is.
INLINE void insert(const Options& options, std::vector<Contact>& slots, Mask waiting,
                   const Contact& contact, bool is_identified) {
  for (size_t index = 0; any(waiting); ++index) {
    if (index == slots.size()) slots.emplace_back();
    Contact& slot = slots[index];
    const Mask here = waiting & ~slot.used;
    if (!any(here)) continue;
    const auto take = [&](auto& to, const auto& from) { to = select(here, from, to); };
    take(slot.point, contact.point), take(slot.stiffness, contact.stiffness);
    take(slot.frame.x, contact.frame.x), take(slot.frame.y, contact.frame.y);
    take(slot.frame.z, contact.frame.z);
    for (int i = 0; i < options.contact_size; ++i) take(slot.shortfall[i], contact.shortfall[i]);
    for (int i = 1; i < options.contact_size; ++i) {
      take(slot.friction.along[i - 1], contact.friction.along[i - 1]);
    }
    if (options.is_elliptic)
      take(slot.sticking, contact.sticking), take(slot.sliding, contact.sliding);
    slot.used |= here;
    waiting &= ~here;
    if (!is_identified) continue;
    take(slot.distance, contact.distance), take(slot.order, contact.order);
    for (const auto side : {&Contact::first, &Contact::second}) {
      take((slot.*side).geom, (contact.*side).geom), take((slot.*side).body, (contact.*side).body);
      take((slot.*side).link, (contact.*side).link);
    }
    take(slot.is_reversed, contact.is_reversed);
  }
}

// Two shapes that touch. If only one can move, it is the second.
struct Encounter {
  const ShapeSpec &one, &two;
  Ints first_geom;   // It stands in for that of `one`.
  Mask is_reversed;  // Whether MuJoCo has them the other way round.
  int bucket;
};

// Roughly how readily a body yields at `point` by turning, if that can be over `least`. MuJoCo
// weighs a contact at the centre of mass, which in a wheel on a fixed axle does not yield at all.
INLINE Lane yield_by_turning(const Block& b, const ShapeSpec& shape, const Vec3& point,
                             Lane least) {
  if (shape.link == b.nv) return Lane{};
  const Lane mass = b.body_mass[shape.body];
  const Mask matters = mass * least < 1;
  if (!any(matters)) return Lane{};
  const Vec3 arm = point - origin_of(b, shape.link) - centre_of_mass(b, shape.body);
  const Lane turning = b.body_invweight0[shape.body].angular * dot(arm, arm);
  return only(matters, min(turning, 1 / at_least(mass, kTiny)));
}

// The touch has its normal as MuJoCo has.
inline void add_contact(Block& b, const Encounter& e, const Surface& surface, Mask found,
                        const Touch& touch) {
  // A pyramid stiffens without bound as friction vanishes. Beyond this, float32 would lose the
  // bodies' inertia beside it, and the contact is rigid to that many parts anyway.
  constexpr float kLeastGive = 1e-4f;
  const Lane depth = surface.margin - touch.distance, mu = surface.friction.along[0];
  const Softness soft = soften(b, surface.solref, surface.solimp, depth);
  const Lane weight = b.body_invweight0[e.one.body].linear + b.body_invweight0[e.two.body].linear;
  const Mask bears = e.two.link == b.nv ? Mask{} : depth > 0;
  const Lane slope = select(mu > 0, mu * mu / b.impratio[0], splat(1));
  // Without friction a pyramid's four edges coincide, and each bears a quarter.
  const Lane spread =
      b.options.is_elliptic ? splat(1) : select(mu > 0, 2 * slope * (1 + mu * mu), splat(4));

  Lane give = at_least(soft.give * spread, kLeastGive) * weight;
  for (const ShapeSpec* shape : {&e.one, &e.two}) {
    give =
        max(give, kLeastGive * yield_by_turning(b, *shape, touch.point, give * (1 / kLeastGive)));
  }

  Contact contact;
  contact.stiffness = only(bears, 1 / at_least(give, kTiny));
  contact.sticking = contact.sliding = Lane{};
  if (b.options.is_elliptic) {
    contact.sticking = contact.stiffness / slope, contact.sliding = contact.stiffness / (1 + slope);
  }
  const Mat3 frame = frame_of(touch);
  const Lane side = select(e.is_reversed, splat(-1), splat(1));
  contact.frame = {frame.x * side, frame.y * side, frame.z * side};
  contact.friction = surface.friction;

  const bool joins_links = e.one.link != b.nv;
  const auto shortfall_with = [&](Lane damping, Lane* along) __attribute__((always_inline)) {
    const auto damped = [&](int link) {
      const Spatial motion = b.links[link].acceleration + b.states[link].velocity * damping;
      return moved_to(motion, touch.point - origin_of(b, link));
    };
    const Spatial closing =
        joins_links ? damped(e.one.link) - damped(e.two.link) : -damped(e.two.link);
    b.options.contact_size == 3 ? project(contact, closing, 3, along)
                                : project(contact, closing, 6, along);
  };
  shortfall_with(soft.damping, contact.shortfall);
  const Lane along_normal = contact.shortfall[0] + soft.spring * depth;
  if (const Solref* own = surface.friction_solref; own && b.options.is_elliptic) {
    const Lane damping = soften(b, *own, surface.solimp, depth).damping;
    const Mask is_stated = (own->time != 0) | (own->ratio != 0);
    shortfall_with(select(is_stated, damping, soft.damping), contact.shortfall);
  }
  contact.shortfall[0] = along_normal;

  contact.point = joins_links ? touch.point : touch.point - origin_of(b, e.two.link);
  contact.distance = touch.distance, contact.order = touch.order;
  contact.first = {e.first_geom, splat_int(e.one.body), splat_int(e.one.link)};
  contact.second = {splat_int(e.two.geom), splat_int(e.two.body), splat_int(e.two.link)};
  contact.is_reversed = e.is_reversed;
  insert(b.options, b.contacts[e.bucket], found, contact, joins_links || b.sensordata.is_bound());
}

// The colliders that report each point, however far apart the shapes are there.
template <class Found>
INLINE void collide_in_lanes(Block& b, const PairSpec& pair, Found found) {
  if (pair.method == kOnPlane) collide_with_plane(b, pair, found);
  if (pair.method == kRound) collide_round(b, pair, found);
  if (pair.method == kSphereOnBox) collide_sphere_with_box(b, pair, found);
}

inline void meet_pair(Block& b, const PairSpec& pair, Mask near) {
  const ShapeSpec &first = b.model.shapes[pair.first], &second = b.model.shapes[pair.second];
  const int one = first.geom, two = second.geom, stated = pair.stated;
  near &= has_shapes(b, pair);
  if (stated < 0) {
    near &= ((b.geom_contype[one] & b.geom_conaffinity[two]) |
             (b.geom_contype[two] & b.geom_conaffinity[one])) != 0;
  }
  const Lane margin = stated < 0 ? b.geom_margin[one] + b.geom_margin[two] : b.pair_margin[stated];
  const Lane sought =
      margin + (stated < 0 ? b.geom_gap[one] + b.geom_gap[two] : b.pair_gap[stated]);
  const Lane kept = b.options.keeps_idle_contacts ? sought : margin;
  Surface surface;
  bool is_mixed = false;
  const auto add = [&](Mask touching, const Touch& touch) __attribute__((noinline)) {
    if (!std::exchange(is_mixed, true)) {
      surface = stated < 0 ? mix_surfaces(b, material_of(b, one), material_of(b, two))
                           : stated_surface(b, stated);
    }
    const bool is_reversed = second.link == b.nv;
    const Encounter encounter{is_reversed ? second : first, is_reversed ? first : second,
                              splat_int(is_reversed ? two : one), splat_int(-is_reversed),
                              pair.bucket};
    add_contact(b, encounter, surface, touching, touch);
  };
  const auto found = [&](const Touch& touch) __attribute__((always_inline)) {
    if (const Mask touching = near & (touch.distance < kept); any(touching)) add(touching, touch);
  };
  if (pair.method < kBoxOnBox) return collide_in_lanes(b, pair, found);
  (pair.method == kBoxOnBox ? collide_boxes : collide_one_by_one)(b, pair, near, sought);
  each_hit(b, [&](const Touch& touch, const Hit&) { found(touch); });
}

inline void meet_obstacles(Block& b, int shape) {
  const ShapeSpec world{0, kBox, 0, b.nv, 0}, &spec = b.model.shapes[shape];
  collide_with_obstacles(b, shape);
  each_hit(b, [&](const Touch& touch, const Hit& hit) {
    Ints geoms{}, types{};
    each_world(hit.found, [&](int lane) {
      const ObstacleSpec& obstacle = b.model.obstacles[hit.obstacle[lane]];
      geoms[lane] = obstacle.geom, types[lane] = obstacle.type;
    });
    const Surface surface =
        mix_surfaces(b, material_of(b, geoms, hit.found), material_of(b, spec.geom));
    const Lane kept = b.options.keeps_idle_contacts ? surface.sought : surface.margin;
    const Encounter encounter{world, spec, geoms, types > int{spec.type}, spec.link};
    add_contact(b, encounter, surface, touch.distance < kept, touch);
  });
}

inline void find_contacts(Block& b) {
  for (std::vector<Contact>& slots : b.contacts) slots.clear();
  for (const PairSpec& pair : b.model.pairs) {
    if (const Mask near = is_near(b, pair); any(near)) meet_pair(b, pair, near);
  }
  for (const int shape : b.model.moving_shapes) meet_obstacles(b, shape);
  b.active.clear();
  for (int bucket = 0; bucket < count(b.contacts); ++bucket) {
    for (Contact& contact : b.contacts[bucket])
      contact.bucket = bucket, b.active.push_back(&contact);
  }
}
