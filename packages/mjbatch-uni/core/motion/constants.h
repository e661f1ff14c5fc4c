// The part of `mj_setConst` that the physics here depends on, all at `qpos0`: the lengths of
// tendons, the anchors of equalities, and how readily each joint, body and tendon yields to a
// force. These inverse weights scale the softness of every constraint.
#pragma once

#include "motion/composite.h"
#include "motion/kinematics.h"

// J inv(M) J', where `load(on_joint)` gives each joint its entry of J through `on_joint(dof)`.
template <class Load>
INLINE Lane inverse_weight(Block& b, Load load) {
  std::fill(b.hessian.right.begin(), b.hessian.right.end(), Lane{});
  load([&](int dof) -> Lane& { return b.hessian.right[b.model.links[dof].place]; });
  return b.hessian.reduce();
}

inline void weigh_joints(Block& b) {
  for (int dof = 0; dof < b.nv; ++dof) {
    b.dof_invweight0[dof] = inverse_weight(b, [&](auto on_joint) { on_joint(dof) = splat(1); });
  }
  for (int dof = 0; dof < b.nv; dof += b.model.links[dof].kind < kFree ? 1 : 3) {
    if (b.model.links[dof].kind < kFree) continue;
    const Lane mean = dot(vec3_at(b.dof_invweight0, dof), constant(1, 1, 1)) / 3;
    put(b.dof_invweight0, dof, Vec3{mean, mean, mean});
  }
}

inline void weigh_body(Block& b, int body) {
  const BodySpec& spec = b.model.bodies[body];
  if (spec.is_slider) {
    const Lane inverse_mass = 1 / at_least(b.body_mass[body], kTiny);
    b.body_invweight0[body] = {inverse_mass, Lane{}};
    for (int i = 0; i < spec.dofs; ++i) b.dof_invweight0[spec.first_dof + i] = inverse_mass;
    return;
  }
  const auto yield_to = [&](const Spatial& wrench) {
    return inverse_weight(b, [&](auto on_joint) {
      for (int dof = spec.link; dof != b.nv; dof = b.model.links[dof].parent) {
        on_joint(dof) = dot(b.links[dof].motion, wrench);
      }
    });
  };
  const Vec3 centre = centre_of_mass(b, body);
  InverseWeight mean{};
  for (int axis = 0; axis < 3; ++axis) {
    mean.linear += yield_to(force_at(identity()[axis], centre)) / 3;
    mean.angular += yield_to(Spatial{identity()[axis], Vec3{}}) / 3;
  }
  b.body_invweight0[body] = mean;
}

// An equality between two bodies states one anchor. The other follows, so that it holds at `qpos0`.
inline void anchor_equality(Block& b, int index) {
  const EqualitySpec& spec = b.model.equalities[index];
  if (spec.kind > kWeld || b.model.frames[spec.first].kind != kBodyFrame) return;
  EqualityData& data = b.eq_data[index];
  const Frame one = frame_at(b, b.model.frames[spec.first]);
  const Frame two = frame_at(b, b.model.frames[spec.second]);
  const auto carried = [&](const Frame& from, const Frame& to) {
    return rotate(inverse(to.pose.quat),
                  from.point - to.point + rotate(from.pose.quat, data.anchor));
  };
  if (spec.kind == kConnect) {
    data.other_anchor = carried(one, two);
    return;
  }
  const Mask follows = (data.follows_qpos0 != 0) | ((data.turn.w == 0) & ~nonzero(data.turn.v));
  const Quat stated = unit(data.turn), found = inverse(one.pose.quat) * two.pose.quat;
  data.other_anchor = select(follows, carried(two, one), data.other_anchor);
  data.turn = {select(follows, found.w, stated.w), select(follows, found.v, stated.v)};
  data.follows_qpos0 = only(follows, splat(1));
}

inline void set_constants(Block& b) {
  for (int i = 0; i < b.qpos.size(); ++i) b.qpos[i] = b.qpos0[i];
  place_links(b);
  place_inertias(b);
  place_tendons(b);
  for (Link& link : b.links) link.diagonal = link.armature;
  b.hessian.start_pattern();
  b.hessian.finish_pattern();
  fill_hessian(b, add_nothing);
  b.hessian.factor();
  weigh_joints(b);
  for (int body = 0; body < count(b.model.bodies); ++body) weigh_body(b, body);
  for (int tendon = 0; tendon < count(b.model.tendons); ++tendon) {
    const Line& line = b.lines[tendon];
    b.tendon_length0[tendon] = line.length;
    b.tendon_invweight0[tendon] =
        inverse_weight(b, [&](auto on_joint) { spread(line, splat(1), on_joint); });
  }
  for (int index = 0; index < count(b.model.equalities); ++index) anchor_equality(b, index);
}
