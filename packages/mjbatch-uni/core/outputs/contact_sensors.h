// The `touch` and `contact` sensors.
#pragma once

#include <optional>

#include "outputs/geometry.h"
#include "solver/cones.h"

// From the block's focus.
INLINE Vec3 point_of(const Block& b, const Contact& contact) {
  return contact.bucket > b.nv ? contact.point : origin_of(b, contact.bucket) + contact.point;
}

// What the contact puts on its second geom, in the world's axes and about its own point.
INLINE Wrench world_wrench(const Block& b, const Contact& contact) {
  const Wrench local = contact_wrench(b.options, contact);
  return {contact.frame * local.force, contact.frame * local.torque};
}

// The normal forces of the body's contacts that lie in the site, or that look onto it.
inline Lane sense_touch(const Block& b, const FrameSpec& site) {
  std::optional<Solids> zone;
  Lane sum{};
  for (const Contact* contact : b.active) {
    const Mask is_second = contact->second.body == site.body;
    const Mask is_own = contact->used & (is_second | (contact->first.body == site.body));
    if (!any(is_own)) continue;
    if (!zone) zone = solids_at(b, site);
    const Vec3 outward = select(is_second, -contact->frame.x, contact->frame.x);
    const Mask counts =
        is_own & (passage_through(*zone, point_of(b, *contact), outward).leaves >= 0);
    sum += only(counts, contact_wrench(b.options, *contact).force.x);
  }
  return sum;
}

// Fills `b.matches` with the contacts that the sensor sees in any world.
inline void match_contacts(Block& b, const ContactSensorSpec& spec) {
  b.matches.clear();
  for (const Contact* contact : b.active) {
    const auto is = [](const Side& side, const MatchSpec& match) {
      return (side.geom >= match.geoms[0]) & (side.geom < match.geoms[1]) &
             (side.body >= match.bodies[0]) & (side.body < match.bodies[1]);
    };
    const Mask along = is(contact->first, spec.from) & is(contact->second, spec.to);
    const Mask against = is(contact->second, spec.from) & is(contact->first, spec.to);
    Mask holds = contact->used & (along | against);
    if (spec.site >= 0 && any(holds)) {
      holds &= is_inside(solids_at(b, b.model.frames[spec.site]), point_of(b, *contact));
    }
    if (!any(holds)) continue;
    // If both ways fit, MuJoCo's own order decides.
    const Mask turned = select(along & against, contact->is_reversed, against);
    b.matches.push_back({contact, holds, select(turned, splat(-1), splat(1))});
  }
}

struct ContactReading {
  Vec3 force, torque;
  Lane distance;
  Vec3 position, normal, tangent;
  Velocity velocity;
};

// mjtConDataField
enum ContactField {
  kFound,
  kConForce,
  kConTorque,
  kConDist,
  kConPos,
  kConNormal,
  kConTangent,
  kConLinVel,
  kConAngVel
};

inline ContactReading net_reading(const Block& b) {
  ContactReading net{};
  Lane weight{};
  for (const auto& [contact, holds, side] : b.matches) {
    const Wrench wrench = world_wrench(b, *contact);
    const Vec3 point = only(holds, point_of(b, *contact)), force = only(holds, wrench.force * side);
    net.force = net.force + force;
    net.torque = net.torque + only(holds, wrench.torque * side) + cross(point, force);
    net.position = net.position + point * norm(force), weight += norm(force);
  }
  net.position = select(weight > 0, net.position * (1 / weight), -b.focus);
  net.torque = net.torque - cross(net.position, net.force);
  net.position = net.position + b.focus;
  net.normal = constant(1, 0, 0), net.tangent = constant(0, 1, 0);
  return net;
}

// Of the second geom against the first, in the contact's frame.
inline Velocity relative_velocity(const Block& b, const Contact& contact) {
  Spatial sum{};
  for (int link = 0; link < b.nv; ++link) {
    const Lane side =
        only(contact.second.link == link, splat(1)) - only(contact.first.link == link, splat(1));
    if (!any(side != 0)) continue;
    sum = sum + moved_to(b.states[link].velocity, point_of(b, contact) - origin_of(b, link)) * side;
  }
  return {transposed_times(contact.frame, sum.linear),
          transposed_times(contact.frame, sum.angular)};
}

// Writes one match into `reading`, in the worlds `here`.
inline void read_match(const Block& b, const Match& match, int fields, Mask here,
                       ContactReading& reading) {
  const Contact& contact = *match.contact;
  const Vec3 mirror{splat(1), splat(1), select(contact.is_reversed, -match.side, match.side)};
  const auto take = [&](auto& to, const auto& from) { to = select(here, from, to); };
  if (fields & (1 << kConForce | 1 << kConTorque)) {
    const Wrench wrench = contact_wrench(b.options, contact);
    take(reading.force, times(wrench.force, mirror)),
        take(reading.torque, times(wrench.torque, mirror));
  }
  take(reading.distance, contact.distance), take(reading.position, b.focus + point_of(b, contact));
  take(reading.normal, contact.frame.x * match.side);
  take(reading.tangent, contact.frame.y * match.side);
  if (fields < 1 << kConLinVel) return;
  const Velocity velocity = relative_velocity(b, contact);
  take(reading.velocity.linear, times(velocity.linear, mirror));
  take(reading.velocity.angular, times(velocity.angular, mirror));
}

// What contacts are sorted by: the reduction's own measure, and then as MuJoCo lists them.
using Rank = std::array<Lane, 6>;

inline Rank rank_of(const Block& b, const Contact& c, Reduction reduction) {
  const auto real = [](Ints value) { return __builtin_convertvector(value, Lane); };
  Lane measure = reduction == kLeastDistance ? c.distance : Lane{};
  if (reduction == kMostForce) measure = -norm(contact_wrench(b.options, c).force);
  const Lane body1 = real(c.first.body), body2 = real(c.second.body);
  const Lane geom1 = real(c.first.geom), geom2 = real(c.second.geom);
  return {measure,           min(body1, body2), max(body1, body2),
          min(geom1, geom2), max(geom1, geom2), real(c.order)};
}

// Takes each world's first contact out of `b.matches`, and reads it.
inline ContactReading next_reading(Block& b, Reduction reduction, int fields) {
  Rank least{splat(kInfinity)};
  Ints chosen = splat_int(-1);
  for (int index = 0; index < count(b.matches); ++index) {
    const Rank rank = rank_of(b, *b.matches[index].contact, reduction);
    Mask earlier{};
    for (int i = 5; i >= 0; --i) earlier = select(rank[i] == least[i], earlier, rank[i] < least[i]);
    earlier &= b.matches[index].holds;
    for (int i = 0; i < 6; ++i) least[i] = select(earlier, rank[i], least[i]);
    chosen = select(earlier, splat_int(index), chosen);
  }
  ContactReading reading{};
  for (int index = 0; index < count(b.matches); ++index) {
    if (!any(chosen == index)) continue;
    read_match(b, b.matches[index], fields, chosen == index, reading);
    b.matches[index].holds &= chosen != index;
  }
  return reading;
}

inline void sense_contacts(Block& b, const SensorSpec& sensor, Reading out) {
  const ContactSensorSpec& spec = b.model.contact_sensors[sensor.index];
  const auto wants = [&](ContactField field) { return sensor.data >> field & 1; };
  match_contacts(b, spec);
  Lane found{};
  for (const Match& match : b.matches) found += only(match.holds, splat(1));
  for (int slot = 0; slot < spec.slots; ++slot) {
    ContactReading reading{};
    const Mask is_filled = spec.reduction == kNetForce && slot ? Mask{} : found > float(slot);
    if (sensor.data != 1 << kFound && any(is_filled)) {
      reading = spec.reduction == kNetForce ? net_reading(b)
                                            : next_reading(b, spec.reduction, sensor.data);
    }
    if (wants(kFound)) out.add(only(is_filled, found));
    if (wants(kConForce)) out.add(reading.force);
    if (wants(kConTorque)) out.add(reading.torque);
    if (wants(kConDist)) out.add(reading.distance);
    if (wants(kConPos)) out.add(reading.position);
    if (wants(kConNormal)) out.add(only(is_filled, reading.normal));
    if (wants(kConTangent)) out.add(only(is_filled, reading.tangent));
    if (wants(kConLinVel)) out.add(reading.velocity.linear);
    if (wants(kConAngVel)) out.add(reading.velocity.angular);
  }
}
