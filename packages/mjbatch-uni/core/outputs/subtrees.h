// Sums over bodies: a subtree's centre and momentum, the energy, and the force on each body's
// mount.
#pragma once

#include "motion/forces.h"
#include "outputs/contact_sensors.h"
#include "solver/equalities.h"

// Leaves the centre of mass of each body's subtree, from the focus, in `subtrees[body].sum`.
inline void find_subtree_centres(Block& b) {
  for (Moment& subtree : b.subtrees) subtree = Moment{};
  for (int body = count(b.subtrees) - 1; body >= 0; --body) {
    const Vec3 centre = origin_of(b, b.model.bodies[body].link) + centre_of_mass(b, body);
    const Vec3 sum = b.subtrees[body].sum + centre * b.body_mass[body];
    const Lane mass = b.subtrees[body].mass + b.body_mass[body];
    Moment& parent = b.subtrees[b.model.bodies[body].parent];
    parent = {parent.sum + sum, parent.mass + mass};
    b.subtrees[body] = {select(mass < kTiny, centre, sum * (1 / mass)), mass};
  }
}

INLINE Sym3 inertia_of(const Block& b, int body, const Frame& inertial) {
  return with_eigenvalues(b.body_inertia[body], matrix(inertial.pose.quat));
}

// About the subtree's centre of mass. It needs `find_subtree_centres`.
inline Spatial momentum_of_subtree(const Block& b, int root) {
  Spatial sum{};
  for (int body = root; body < b.model.bodies[root].end; ++body) {
    const Frame frame = inertial_frame(b, body);
    sum = sum + force_at(frame.velocity * b.body_mass[body], frame.point - b.subtrees[root].sum) +
          Spatial{inertia_of(b, body, frame) * frame.spin, {}};
  }
  return sum;
}

inline Lane potential_energy(const Block& b) {
  Lane sum{};
  for (int body = 1; body < count(b.model.bodies); ++body) {
    sum -= b.body_mass[body] * dot(b.gravity[0], b.focus + inertial_frame(b, body).point);
  }
  const auto add = [&](Lane stiffness, Lane stretch) {
    sum += 0.5f * stiffness * stretch * stretch;
  };
  each_joint_spring(b, [&](int, Lane stiffness, Lane stretch) { add(stiffness, stretch); });
  for (int t = 0; t < count(b.model.tendons); ++t)
    add(b.tendon_stiffness[t], stretch_of_tendon(b, t));
  return sum;
}

inline Lane kinetic_energy(const Block& b) {
  Lane twice{};
  for (int body = 1; body < count(b.model.bodies); ++body) {
    const Frame frame = inertial_frame(b, body);
    twice += b.body_mass[body] * dot(frame.velocity, frame.velocity) +
             dot(frame.spin, inertia_of(b, body, frame) * frame.spin);
  }
  for (int dof = 0; dof < b.nv; ++dof) twice += b.links[dof].armature * b.qvel[dof] * b.qvel[dof];
  each_tendon_inertia(b, [&](int dof, int above, Lane inertia) {
    twice += (dof == above ? 1.f : 2.f) * inertia * b.qvel[dof] * b.qvel[above];
  });
  return 0.5f * twice;
}

// Calls `push(body, point, wrench)` for the contacts, equalities and spatial tendons. The point is
// from the focus.
template <class Push>
INLINE void each_outer_force(const Block& b, Push push) {
  for (const Contact* contact : b.active) {
    const Wrench wrench = world_wrench(b, *contact);
    for (const Side* side : {&contact->first, &contact->second}) {
      for (Mask waiting = contact->used; any(waiting);) {
        const int body = side->body[__builtin_ctz(bits_of(waiting))];
        const Mask here = waiting & (side->body == body);
        const Lane sign = splat(side == &contact->second ? 1 : -1);
        push(body, only(here, point_of(b, *contact)),
             Wrench{only(here, wrench.force * sign), only(here, wrench.torque * sign)});
        waiting &= ~here;
      }
    }
  }
  const auto force_along = [&](int line) {
    Lane sum{};
    for (const Row& row : b.line_rows) sum += row.index == line ? row_force(row, row.pull) : Lane{};
    return sum;
  };
  std::vector<Lane> tensions;
  for (int t = 0; t < count(b.model.tendons); ++t) {
    tensions.push_back(b.lines[t].tension + force_along(t));
  }
  for (int index = 0; index < count(b.model.equalities); ++index) {
    const EqualitySpec& spec = b.model.equalities[index];
    if (spec.kind == kTendonEquality) {
      tensions[spec.first] += force_along(spec.line);
      if (spec.second >= 0) tensions[spec.second] -= force_along(spec.line) * ratio_of(b, index);
    }
    if (spec.kind > kWeld) continue;
    const Tie tie = tie_of(b, index);
    for (int i = 0; i < tie.size; ++i) {
      const auto [force, torque] = tie.wrench(i);
      for (int end = 0; end < 2; ++end) {
        const Lane amount = end ? -force_along(spec.line + i) : force_along(spec.line + i);
        push(b.model.frames[end ? spec.second : spec.first].body, tie.frames[end].point,
             Wrench{force * amount, torque * amount});
      }
    }
  }
  for (int t = 0; t < count(b.model.tendons); ++t) {
    if (!b.model.tendons[t].is_spatial) continue;
    follow_path(b, b.model.tendons[t], [&](int body, const Vec3& point, const Vec3& direction) {
      push(body, point, Wrench{direction * tensions[t], {}});
    });
  }
}

// Leaves in `wrenches[body]`, about the focus, what the body's parent must put on it.
inline void find_interactions(Block& b) {
  b.wrenches.assign(b.model.bodies.size(), Spatial{});
  const auto push = [&](int body, const Vec3& point, const Wrench& wrench) {
    b.wrenches[body] =
        b.wrenches[body] - force_at(wrench.force, point) - Spatial{wrench.torque, {}};
  };
  each_outer_force(b, push);
  b.wrenches[0] = Spatial{};  // The world only sums what it holds.
  for (int body = count(b.model.bodies) - 1; body > 0; --body) {
    const Frame frame = inertial_frame(b, body);
    const Spatial rate = acceleration_of(b, frame);
    const Sym3 inertia = inertia_of(b, body, frame);
    const Wrench& applied = b.xfrc_applied[body];
    push(body, frame.point,
         {applied.force - rate.linear * b.body_mass[body],
          applied.torque - inertia * rate.angular - cross(frame.spin, inertia * frame.spin)});
    Spatial& parent = b.wrenches[b.model.bodies[body].parent];
    parent = parent + b.wrenches[body];
  }
}
