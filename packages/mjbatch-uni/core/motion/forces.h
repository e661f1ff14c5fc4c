// The smooth forces: actuators, springs, dampers, applied forces, drag, gravity and inertia.
#pragma once

#include "motion/fluid.h"
#include "motion/tendons.h"

// Calls `visit(dof, stiffness, stretch)` for each joint's spring.
template <class Visit>
INLINE void each_joint_spring(const Block& b, Visit visit) {
  for (int dof = 0; dof < b.nv; ++dof) {
    const LinkSpec& spec = b.model.links[dof];
    const Lane stiffness = b.jnt_stiffness[spec.joint];
    if (spec.kind == kFurther || !any(stiffness != 0)) continue;
    const int straight = straight_dofs(spec);
    for (int i = 0; i < straight; ++i) {
      visit(dof + i, stiffness, b.qpos[spec.qpos + i] - b.qpos_spring[spec.qpos + i]);
    }
    if (spec.kind < kFree) continue;
    const int quat = spec.qpos + straight;
    const Vec3 twist =
        rotation_vector(inverse(quat_at(b.qpos_spring, quat)) * unit(quat_at(b.qpos, quat)));
    for (int i = 0; i < 3; ++i) visit(dof + straight + i, stiffness, twist[i]);
  }
}

// Starts from the last step's accelerations, and finds the forces that they leave unbalanced.
inline void apply_forces(Block& b) {
  for (int dof = 0; dof < b.nv; ++dof) {
    const LinkSpec& spec = b.model.links[dof];
    const LinkState& state = b.states[dof];
    Link& link = b.links[dof];
    link.qacc = b.qacc_warmstart[dof];
    link.acceleration = b.links[spec.parent].acceleration + link.motion * link.qacc;
    link.torque = state.actuation + b.qfrc_applied[dof] - link.damping * b.qvel[dof] -
                  link.armature * link.qacc;
    if (!spec.has_body) continue;
    link.force = -(link.inertia * (state.bias + link.acceleration) +
                   cross_force(state.velocity, link.inertia * state.velocity));
  }
  each_joint_spring(b, [&](int dof, Lane stiffness, Lane stretch) {
    b.links[dof].torque -= stiffness * stretch;
  });
  for (int dof = 0; dof < b.nv && !b.uplifts.empty(); ++dof) {
    b.links[dof].torque += only(~b.jnt_actgravcomp[b.model.links[dof].joint], b.compensation[dof]);
  }
  for (const int body : b.pushed_bodies) {
    const Wrench& wrench = b.xfrc_applied[body];
    Spatial& force = b.links[b.model.bodies[body].link].force;
    force = force + force_at(wrench.force, centre_of_mass(b, body)) + Spatial{wrench.torque, {}};
  }
  apply_tendon_forces(b);
  apply_drags(b);
}
