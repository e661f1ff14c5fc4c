// The derived fields of MjData. Only those that are bound are computed.
#pragma once

#include "outputs/sensors.h"

template <class Item, class Compute>
INLINE void report(Block& b, Field<Item>& field, Compute compute) {
  if (!field.is_bound()) return;
  for (int index = 0; index < field.size(); ++index) field[index] = compute(index);
  b.publish(field);
}

INLINE const LinkState& state_of(const Block& b, int body) {
  return b.states[b.model.bodies[body].link];
}

// From the origin of the body's link.
INLINE Vec3 position_of(const Block& b, int body) {
  const LinkState& state = state_of(b, body);
  return state.pos + state.axes * b.body_poses[body].pos;
}

inline void report_joints(Block& b) {
  if (!b.xanchor.is_bound() && !b.xaxis.is_bound()) return;
  for (int dof = 0; dof < b.nv; ++dof) {
    const LinkSpec& spec = b.model.links[dof];
    if (spec.kind == kFurther) continue;
    const LinkState& state = b.states[spec.kind == kFree ? dof + 3 : dof];
    Vec3 anchor = state.origin + state.pos, axis = b.jnt_axis[spec.joint];
    if (spec.kind < kFree) axis = state.axes * axis;
    if (spec.kind == kBall)
      axis = rotate(b.states[spec.parent].quat * b.mounts[dof].pose.quat, axis);
    if (spec.kind == kSlide) anchor = anchor - axis * (b.qpos[spec.qpos] - b.qpos0[spec.qpos]);
    if (b.xanchor.is_bound()) b.xanchor[spec.joint] = anchor;
    if (b.xaxis.is_bound()) b.xaxis[spec.joint] = axis;
  }
  if (b.xanchor.is_bound()) b.publish(b.xanchor);
  if (b.xaxis.is_bound()) b.publish(b.xaxis);
}

inline void report_attached(Block& b, const std::vector<int>& bodies, const Field<Vec3>& pos,
                            const Field<Quat>& quat, Field<Vec3>& xpos, Field<Mat3>& xmat) {
  const auto pose = [&](int i) { return pose_on_body(b, bodies[i], {pos[i], quat[i]}); };
  report(b, xpos, [&](int i) { return state_of(b, bodies[i]).origin + pose(i).pos; });
  report(b, xmat, [&](int i) { return transposed(matrix(pose(i).quat)); });
}

inline void report_positions(Block& b) {
  const auto quat = [&](int body) { return state_of(b, body).quat * b.body_poses[body].quat; };
  report(b, b.xpos, [&](int body) { return state_of(b, body).origin + position_of(b, body); });
  report(b, b.xquat, quat);
  report(b, b.xmat, [&](int body) { return transposed(matrix(quat(body))); });
  report(b, b.xipos, [&](int body) { return state_of(b, body).origin + centre_of_mass(b, body); });
  report_joints(b);
  report_attached(b, b.model.geom_bodies, b.geom_pos, b.geom_quat, b.geom_xpos, b.geom_xmat);
  report_attached(b, b.model.site_bodies, b.site_pos, b.site_quat, b.site_xpos, b.site_xmat);
  if (b.subtree_com.is_bound()) find_subtree_centres(b);
  report(b, b.subtree_com, [&](int body) { return b.focus + b.subtrees[body].sum; });
  report(b, b.ten_length, [&](int tendon) { return b.lines[tendon].length; });
  if (!b.options.has_energy) return;
  report(b, b.energy, [&](int entry) { return entry ? kinetic_energy(b) : potential_energy(b); });
}

inline void report_velocities(Block& b) {
  if (b.cvel.is_bound()) find_subtree_centres(b);
  report(b, b.cvel, [&](int body) {
    const LinkState& state = state_of(b, body);
    const Vec3 centre = b.subtrees[b.model.bodies[body].root].sum - (state.origin - b.focus);
    return Spatial{state.velocity.angular, motion_at(state.velocity, centre)};
  });
  report(b, b.xvel, [&](int body) {
    const Spatial& velocity = state_of(b, body).velocity;
    return Velocity{motion_at(velocity, position_of(b, body)), velocity.angular};
  });
  report(b, b.ten_velocity, [&](int tendon) { return b.lines[tendon].velocity; });
}

inline void report_forces(Block& b) {
  report(b, b.actuator_force, [&](int index) { return b.actuators[index].force; });
  report(b, b.qfrc_actuator, [&](int dof) { return b.states[dof].actuation; });
  report(b, b.qacc, [&](int dof) { return b.links[dof].qacc; });
}

inline void report_fields(Block& b, Stage stage) {
  if (stage == kPositionStage) report_positions(b);
  if (stage == kVelocityStage) report_velocities(b);
  if (stage == kForceStage) report_forces(b);
}

// Whether anything bound depends on the constraint forces.
inline bool needs_solver(const Block& b) {
  return b.qacc.is_bound() || senses(b, kForceStage, kJointLimitPos, kContact);
}
