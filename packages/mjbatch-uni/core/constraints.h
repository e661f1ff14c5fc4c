// Lists this step's constraints: joint friction, joint limits and contacts.
#pragma once

#include "collision.h"
#include "obstacles.h"
#include "softness.h"

inline void find_joint_rows(Block& b) {
  b.joint_rows.clear();
  for (int dof = 0; dof < b.nv; ++dof) {
    const LinkSpec& spec = b.model.links[dof];
    const Mount& mount = b.mounts[dof];
    const Lane qacc = b.links[dof].qacc, qvel = b.qvel[dof];
    if (mount.has_friction) {
      const Lane most = at_least(b.dof_frictionloss[dof], 0);
      const Lane pull = -mount.friction_stiffness * (qacc + mount.friction_damping * qvel);
      b.joint_rows.push_back({mount.friction_stiffness, pull, {-most, most}, dof});
    }
    if (spec.kind >= kFree) continue;
    const Range& range = b.jnt_range[spec.joint];
    for (const float side : {1.f, -1.f}) {
      const Lane room = side > 0 ? b.qpos[spec.qpos] - range.low : range.high - b.qpos[spec.qpos];
      const Lane depth = b.jnt_margin[spec.joint] - room;
      const Mask reached = b.jnt_limited[spec.joint] & (depth > 0);
      if (!any(reached)) continue;
      const Softness soft = soften(b, b.jnt_solref[spec.joint], b.jnt_solimp[spec.joint], depth);
      const Lane stiffness = only(reached, stiffness_of(soft.give, b.dof_invweight0[dof]));
      const Lane pull =
          only(reached, stiffness * (side * soft.spring - soft.damping * qvel - qacc));
      const Range bounds{splat(side > 0 ? 0 : -kInfinity), splat(side > 0 ? kInfinity : 0)};
      b.joint_rows.push_back({stiffness, pull, bounds, dof});
    }
  }
}

struct Surface {
  Lane friction;  // Zero if the contact has none: `condim` 1.
  Solref solref;
  Solimp solimp;
};

// What one geom brings to its contacts.
struct Material {
  Ints priority, condim;
  Surface surface;
};

INLINE Material material_of(const Block& b, int geom) {
  const Surface surface{b.geom_friction[geom], b.geom_solref[geom], b.geom_solimp[geom]};
  return {b.geom_priority[geom], b.geom_condim[geom], surface};
}

// In each world, that of the obstacle which it has hit.
inline Material material_of(const Block& b, const Hit& hit) {
  Material sum{};
  for (Mask waiting = hit.found; any(waiting);) {
    int lane = 0;
    while (!waiting[lane]) ++lane;
    const Mask here = waiting & (hit.obstacle == hit.obstacle[lane]);
    const Material own = material_of(b, b.model.obstacles[hit.obstacle[lane]].geom);
    const auto take = [&](auto& to, const auto& from) { to = select(here, from, to); };
    Surface& to = sum.surface;
    const Surface& from = own.surface;
    take(sum.priority, own.priority), take(sum.condim, own.condim);
    take(to.friction, from.friction);
    take(to.solref.time, from.solref.time), take(to.solref.ratio, from.solref.ratio);
    take(to.solimp.start, from.solimp.start), take(to.solimp.end, from.solimp.end);
    take(to.solimp.width, from.solimp.width), take(to.solimp.midpoint, from.solimp.midpoint);
    take(to.solimp.power, from.solimp.power);
    waiting &= ~here;
  }
  return sum;
}

// The geom of higher priority decides. Equals are mixed.
INLINE Surface mix_surfaces(const Block& b, const Material& one, const Material& two) {
  const Mask first = one.priority > two.priority, second = one.priority < two.priority;
  const auto choose = [&](Lane a, Lane c, Lane mixed) {
    return select(first, a, select(second, c, mixed));
  };
  const auto mean = [&](Lane a, Lane c) { return choose(a, c, (a + c) * 0.5f); };

  const Lane mu1 = one.surface.friction, mu2 = two.surface.friction;
  const Lane mu = b.options.friction_mix == kMaxFriction   ? max(mu1, mu2)
                  : b.options.friction_mix == kMinFriction ? min(mu1, mu2)
                                                           : sqrt(at_least(mu1 * mu2, 0));
  const Mask rubs = ((one.condim > 1) & ~second) | ((two.condim > 1) & ~first);
  const Solref &r1 = one.surface.solref, &r2 = two.surface.solref;
  const auto reference = [&](Lane a, Lane c) {
    return choose(a, c, select((r1.time > 0) & (r2.time > 0), (a + c) * 0.5f, min(a, c)));
  };
  const Solimp &i1 = one.surface.solimp, &i2 = two.surface.solimp;
  return {only(rubs, at_least(choose(mu1, mu2, mu), 1e-5f)),  // mjMINMU
          {reference(r1.time, r2.time), reference(r1.ratio, r2.ratio)},
          {mean(i1.start, i2.start), mean(i1.end, i2.end), mean(i1.width, i2.width),
           mean(i1.midpoint, i2.midpoint), mean(i1.power, i2.power)}};
}

// Puts each world's contact in its first free slot, so that there are only as many slots as the
// busiest world has contacts.
INLINE void insert(std::vector<Contact>& slots, Mask waiting, const Contact& contact) {
  for (size_t index = 0; any(waiting); ++index) {
    if (index == slots.size()) slots.emplace_back();
    Contact& slot = slots[index];
    const Mask here = waiting & ~slot.used;
    if (!any(here)) continue;
    slot.point = select(here, contact.point, slot.point);
    slot.frame.x = select(here, contact.frame.x, slot.frame.x);
    slot.frame.y = select(here, contact.frame.y, slot.frame.y);
    slot.frame.z = select(here, contact.frame.z, slot.frame.z);
    slot.stiffness = select(here, contact.stiffness, slot.stiffness);
    slot.shortfall = select(here, contact.shortfall, slot.shortfall);
    slot.pair = select(here, contact.pair, slot.pair);
    slot.first_link = select(here, contact.first_link, slot.first_link);
    slot.second_link = select(here, contact.second_link, slot.second_link);
    slot.used |= here;
    waiting &= ~here;
  }
}

// `pair` is each world's entry of `force_signs`. Of `one`, only the body and the link are read.
inline void add_contact(Block& b, Ints pair, const ShapeSpec& one, const ShapeSpec& two,
                        const Surface& surface, Mask touching, const Touch& touch, Lane depth) {
  // A pyramid stiffens without bound as friction vanishes. Beyond this, float32 would lose the
  // bodies' inertia beside it, and the contact is rigid to that many parts anyway.
  constexpr float kLeastGive = 1e-4f;
  const Softness soft = soften(b, surface.solref, surface.solimp, depth);
  const Lane mu = surface.friction;
  // Without friction the four edges coincide, and each bears a quarter.
  const Lane spread = select(mu > 0, 2 * mu * mu * (1 + mu * mu) / b.impratio[0], splat(4));
  const Lane weight = b.body_invweight0[one.body].linear + b.body_invweight0[two.body].linear;
  const Mat3 frame = frame_of(touch);
  const Vec3 point = touch.surface - touch.normal * (touch.distance * 0.5f);

  Contact contact;
  contact.frame = {frame.x, frame.y * mu, frame.z * mu};
  contact.stiffness = stiffness_of(at_least(soft.give * spread, kLeastGive), weight);
  const auto from_origin = [&](int link) { return point - (b.states[link].origin - b.focus); };
  const auto damped = [&](int link) {
    const Spatial motion = b.links[link].acceleration + b.states[link].velocity * soft.damping;
    return motion_at(motion, from_origin(link));
  };
  const bool joins_links = one.link != b.nv;
  const Vec3 relative = joins_links ? damped(two.link) - damped(one.link) : damped(two.link);
  contact.shortfall = Vec3{soft.spring, {}, {}} - transposed_times(contact.frame, relative);
  contact.point = joins_links ? point : from_origin(two.link);
  contact.pair = pair;
  contact.first_link = Ints{} + one.link, contact.second_link = Ints{} + two.link;
  insert(b.contacts[joins_links ? b.nv : two.link], touching, contact);
}

inline void meet_obstacles(Block& b) {
  const ShapeSpec world{0, kBox, 0, b.nv};
  int first_pair = count(b.model.pairs);
  for (const int shape : b.model.roamers) {
    const ShapeSpec& spec = b.model.shapes[shape];
    find_hits(b, shape);
    for (const Hit& hit : b.hits) {
      const Vec3 heading = select(nonzero(hit.heading), hit.heading, usual_heading(hit.normal));
      const Vec3 on_shape = hit.point + hit.normal * (hit.distance * 0.5f);
      const Surface surface = mix_surfaces(b, material_of(b, hit), material_of(b, spec.geom));
      add_contact(b, hit.obstacle + first_pair, world, spec, surface, hit.found,
                  {hit.distance, on_shape, hit.normal, &heading}, hit.margin - hit.distance);
    }
    first_pair += count(b.model.obstacles);
  }
}

inline void find_contacts(Block& b) {
  for (std::vector<Contact>& slots : b.contacts) slots.clear();
  for (int index = 0; index < count(b.model.pairs); ++index) {
    const PairSpec& pair = b.model.pairs[index];
    const Mask near = is_near(b, pair);
    if (!any(near)) continue;
    const ShapeSpec &first = b.model.shapes[pair.first], &second = b.model.shapes[pair.second];
    const int one = first.geom, two = second.geom;
    const Ints bits = (b.geom_contype[one] & b.geom_conaffinity[two]) |
                      (b.geom_contype[two] & b.geom_conaffinity[one]);
    const Mask possible = near & has_shapes(b, pair) & (bits != 0);
    const Lane margin = b.geom_margin[one] + b.geom_margin[two];
    collide(b, pair, [&](const Touch& touch) {
      const Mask touching = possible & (touch.distance < margin);
      if (!any(touching)) return;
      const Surface surface = mix_surfaces(b, material_of(b, one), material_of(b, two));
      add_contact(b, Ints{} + index, first, second, surface, touching, touch,
                  margin - touch.distance);
    });
  }
  meet_obstacles(b);
  b.active.clear();
  for (int link = 0; link <= b.nv; ++link) {
    for (Contact& contact : b.contacts[link]) contact.link = link, b.active.push_back(&contact);
  }
}

// A number for each edge of a friction pyramid.
struct Edges {
  Lane y_plus, y_minus, z_plus, z_minus;
};

INLINE Edges edges_of(const Vec3& v) { return {v.x + v.y, v.x - v.y, v.x + v.z, v.x - v.z}; }

// The contact's force along the columns of its frame, if it fell short by `shortfall`.
INLINE Vec3 contact_force(const Contact& contact, const Vec3& shortfall) {
  const Edges e = edges_of(shortfall);
  const Lane a = at_least(e.y_plus, 0), c = at_least(e.y_minus, 0);
  const Lane d = at_least(e.z_plus, 0), f = at_least(e.z_minus, 0);
  return Vec3{(a + c) + (d + f), a - c, d - f} * contact.stiffness;
}

// `value` for each edge that pushes, and zero for the others.
INLINE Edges where_pushing(const Vec3& shortfall, Lane value) {
  const Edges e = edges_of(shortfall);
  return {only(e.y_plus > 0, value), only(e.y_minus > 0, value), only(e.z_plus > 0, value),
          only(e.z_minus > 0, value)};
}
