// The lengths and Jacobians of tendons, and their springs and dampers.
#pragma once

#include "motion/frames.h"
#include "motion/lines.h"
#include "motion/wrapping.h"

// Returns the length of a spatial tendon. For each end of each straight part it calls
// `pull(body, point, direction)`: the length grows as the point, from the focus, moves that way.
template <class Pull>
inline Lane follow_path(const Block& b, const TendonSpec& tendon, Pull pull) {
  const WrapSpec* wraps = b.model.wraps.data();
  Lane length{}, share = splat(1);
  const auto straight = [&](int body1, const Vec3& from, int body2, const Vec3& to) {
    length += norm(to - from) * share;
    const Vec3 direction = unit(to - from) * share;
    pull(body1, from, -direction);
    pull(body2, to, direction);
  };
  for (int i = tendon.first; i + 1 < tendon.end; ++i) {
    if (wraps[i].kind == kPulley) share = 1 / b.wrap_prm[i];
    if (wraps[i].kind != kWrapSite || wraps[i + 1].kind == kPulley) continue;
    const WrapSpec& next = wraps[i + 1];
    const int start = wraps[i].id, end = next.kind == kWrapSite ? next.id : wraps[i + 2].id;
    const int first = b.model.site_bodies[start], last = b.model.site_bodies[end];
    const Vec3 from = site_frame(b, start).point, to = site_frame(b, end).point;
    if (next.kind == kWrapSite) {
      straight(first, from, last, to);
      continue;
    }
    const Frame geom = geom_frame(b, next.id);
    const Mat3 axes = matrix(geom.pose.quat);
    const auto local = [&](const Vec3& point) {
      return transposed_times(axes, point - geom.point);
    };
    const Vec3 side = next.side < 0 ? Vec3{} : local(site_frame(b, next.side).point);
    const Wrap wrap = wrap_around(next.kind == kWrapSphere, b.geom_size[next.id].x, local(from),
                                  local(to), next.side < 0 ? nullptr : &side);
    const int body = b.model.geom_bodies[next.id];
    straight(first, from, body, geom.point + axes * wrap.meets);
    length += wrap.arc * share;
    straight(body, geom.point + axes * wrap.leaves, last, to);
  }
  return length;
}

inline void place_tendons(Block& b) {
  for (int index = 0; index < count(b.model.tendons); ++index) {
    const TendonSpec& tendon = b.model.tendons[index];
    Line& line = b.lines[index];
    if (tendon.is_spatial) {
      clear(line);
      line.length = follow_path(b, tendon, [&](int body, const Vec3& point, const Vec3& direction) {
        const int link = b.model.bodies[body].link;
        add_wrench(b, line, link, force_at(direction, point - origin_of(b, link)));
      });
    } else {
      for (int i = tendon.first; i < tendon.end; ++i) {
        entry_of(line, b.model.wraps[i].id) = b.wrap_prm[i];
      }
      line.length = rate_of(line, [&](int dof) { return b.qpos[b.model.links[dof].qpos]; });
    }
    line.velocity = velocity_of(b, line);
  }
}

// How far a tendon is beyond the lengths at which its spring is slack.
INLINE Lane stretch_of_tendon(const Block& b, int tendon) {
  const Range& slack = b.tendon_lengthspring[tendon];
  return b.lines[tendon].length - clamp(b.lines[tendon].length, slack.low, slack.high);
}

// Calls `visit(dof, above, inertia)` for what the tendons' armature adds to the mass matrix, on and
// below its diagonal. As in MuJoCo, it adds nothing between two branches.
template <class Visit>
INLINE void each_tendon_inertia(const Block& b, Visit visit) {
  for (int tendon = 0; b.options.has_tendon_armature && tendon < count(b.model.tendons); ++tendon) {
    const Line& line = b.lines[tendon];
    for (int i = 0; i < count(line.dofs); ++i) {
      for (int j = i; j < count(line.dofs); ++j) {
        if (!carries(b, line.dofs[j], line.dofs[i])) continue;
        visit(line.dofs[i], line.dofs[j], line.armature * line.jacobian[i] * line.jacobian[j]);
      }
    }
  }
}

// Takes from each joint's `torque` what the tendons' armature needs for the joint accelerations.
template <class OfJoint>
INLINE void accelerate_tendons(Block& b, OfJoint of_joint) {
  each_tendon_inertia(b, [&](int dof, int above, Lane inertia) {
    b.links[dof].torque -= inertia * of_joint(above);
    if (above != dof) b.links[above].torque -= inertia * of_joint(dof);
  });
}

// A spatial tendon that is slack from no length up is a cable. It only pulls, and its damper can
// neither undo the spring nor add more than twice as much. Returns the force along the tendon.
inline Lane spring_and_damper(Block& b, int tendon) {
  Line& line = b.lines[tendon];
  const Range& slack = b.tendon_lengthspring[tendon];
  const Lane spring = b.tendon_stiffness[tendon] * stretch_of_tendon(b, tendon);
  const Lane damper = line.damping * line.velocity;
  line.passive_damping = line.damping;
  if (!b.model.tendons[tendon].is_spatial) return -spring - damper;
  const Mask is_cable = (slack.low == 0) & (slack.high > 0);
  const Lane most = select(damper > 0, 2 * spring, spring);
  const Lane share = only(spring > 0, most / sqrt(at_least(most * most + damper * damper, 1e-30f)));
  line.passive_damping *= select(is_cable, share * share * share, splat(1));
  return -select(is_cable, only(spring > 0, spring + share * damper), spring + damper);
}

inline void apply_tendon_forces(Block& b) {
  for (int tendon = 0; tendon < count(b.model.tendons); ++tendon) {
    Line& line = b.lines[tendon];
    const Lane passive = spring_and_damper(b, tendon);
    spread(line, passive, [&](int dof) -> Lane& { return b.links[dof].torque; });
    line.tension += passive;
  }
  accelerate_tendons(b, [&](int dof) { return b.links[dof].qacc; });
}
