// The smooth forces: actuators, springs, dampers, applied forces, gravity and inertia.
#pragma once

#include "kinematics.h"
#include "prepare.h"

inline void actuate(Block& b) {
  for (LinkState& state : b.states) state.actuation = state.actuator_damping = Lane{};
  for (int index = 0; index < count(b.actuators); ++index) {
    const int dof = b.model.actuators[index].dof;
    Actuator& actuator = b.actuators[index];
    const Lane wanted = actuator.constant + actuator.by_position * b.qpos[b.model.links[dof].qpos] +
                        actuator.by_velocity * b.qvel[dof];
    actuator.force = clamp(wanted, actuator.limit.low, actuator.limit.high);
    const Mask within = (wanted > actuator.limit.low) & (wanted < actuator.limit.high);
    b.states[dof].actuation += b.actuator_gear[index] * actuator.force;
    b.states[dof].actuator_damping -= only(within, b.actuator_gear[index] * actuator.by_velocity);
  }
  for (int dof = 0; dof < b.nv; ++dof) {
    if (!b.mounts[dof].has_force_limit) continue;
    const int joint = b.model.links[dof].joint;
    const auto [low, high] = bounds_of(b.jnt_actfrclimited[joint], b.jnt_actfrcrange[joint]);
    LinkState& state = b.states[dof];
    const Mask within = (state.actuation > low) & (state.actuation < high);
    state.actuator_damping = only(within, state.actuator_damping);
    state.actuation = clamp(state.actuation, low, high);
  }
}

inline void add_free_spring(Block& b, int dof) {
  const LinkSpec& spec = b.model.links[dof];
  const Vec3 shift = vec3_at(b.qpos, spec.qpos) - vec3_at(b.qpos_spring, spec.qpos);
  const Quat turn = inverse(quat_at(b.qpos_spring, spec.qpos + 3)) * b.states[dof + 5].quat;
  const auto shortest = [](float sin, float cos) { return 2 * std::atan(sin / cos); };
  const Vec3 twist = unit(turn.v) * each_lane(shortest, norm(turn.v), turn.w);
  const Lane stretch[] = {shift.x, shift.y, shift.z, twist.x, twist.y, twist.z};
  for (int i = 0; i < 6; ++i) b.links[dof + i].torque -= b.jnt_stiffness[spec.joint] * stretch[i];
}

// Starts from the last step's accelerations, and finds the forces that they leave unbalanced.
inline void apply_forces(Block& b) {
  for (int dof = 0; dof < b.nv; ++dof) {
    const LinkSpec& spec = b.model.links[dof];
    const LinkState& state = b.states[dof];
    Link& link = b.links[dof];
    link.qacc = b.qacc_warmstart[dof];
    link.acceleration = b.links[spec.parent].acceleration + link.motion * link.qacc;
    link.torque = state.actuation + b.qfrc_applied[dof] - b.dof_damping[dof] * b.qvel[dof] -
                  b.dof_armature[dof] * link.qacc;
    if (!spec.has_body) continue;
    link.force = -(link.inertia * (state.bias + link.acceleration) +
                   cross_force(state.velocity, link.inertia * state.velocity));
  }
  for (int dof = 0; dof < b.nv; ++dof) {
    const LinkSpec& spec = b.model.links[dof];
    if (!b.mounts[dof].has_spring || spec.kind == kRestOfFree) continue;
    if (spec.kind == kFree) {
      add_free_spring(b, dof);
    } else {
      const Lane stretch = b.qpos[spec.qpos] - b.qpos_spring[spec.qpos];
      b.links[dof].torque -= b.jnt_stiffness[spec.joint] * stretch;
    }
  }
  for (const int body : b.pushed_bodies) {
    const Wrench& wrench = b.xfrc_applied[body];
    Spatial& force = b.links[b.model.bodies[body].link].force;
    force = force + force_at(wrench.force, centre_of_mass(b, body)) + Spatial{wrench.torque, {}};
  }
}
