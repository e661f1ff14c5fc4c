// Once a call: folds the model's fields and the controls into what the substeps use.
#pragma once

#include "motion/actuators.h"
#include "motion/fluid.h"

// Places each joint and body in the frame of its link. Without `follow_mocap`, mocap bodies stay
// where the model has them.
inline void mount_bodies(Block& b, bool follow_mocap) {
  for (int body = 1; body < count(b.model.bodies); ++body) {
    const BodySpec& spec = b.model.bodies[body];
    Pose pose = spec.mocap >= 0 && follow_mocap
                    ? Pose{b.mocap_pos[spec.mocap], unit(b.mocap_quat[spec.mocap])}
                    : b.body_poses[spec.parent] * Pose{b.body_pos[body], unit(b.body_quat[body])};
    for (int dof = spec.first_dof; dof < spec.first_dof + spec.dofs; ++dof) {
      const LinkSpec& link = b.model.links[dof];
      if (link.kind == kFree) pose = {Vec3{}, no_rotation()};
      if (link.kind == kFree || link.kind == kFurther) continue;
      const Vec3& anchor = b.jnt_pos[link.joint];
      b.mounts[dof].pose = {pose.pos + rotate(pose.quat, anchor), pose.quat};
      b.mounts[dof].turned = pose.quat * Quat{{}, b.jnt_axis[link.joint]};
      pose = {-anchor, no_rotation()};
    }
    b.body_poses[body] = pose;
  }
}

// Merges the bodies that are welded together.
inline void merge_inertias(Block& b) {
  for (int body = 1; body < count(b.model.bodies); ++body) {
    const BodySpec& spec = b.model.bodies[body];
    if (spec.link == b.nv) continue;
    const Pose frame = b.body_poses[body] * Pose{b.body_ipos[body], b.body_iquat[body]};
    const Sym3 inertia = with_eigenvalues(b.body_inertia[body], matrix(frame.quat));
    Mount& mount = b.mounts[spec.link];
    const Lane mass = b.body_mass[body];
    if (spec.dofs) {
      mount.centre = frame.pos, mount.mass = mass, mount.inertia = inertia;
      continue;
    }
    const Vec3 apart = frame.pos - mount.centre;
    const Vec3 shift = apart * (mass / at_least(mount.mass + mass, kTiny));
    mount.inertia = mount.inertia + inertia + point_inertia(apart, shift * mount.mass);
    mount.centre = mount.centre + shift;
    mount.mass += mass;
  }
}

// Adds each actuator's own armature and damping, through its gear, to its joint's or tendon's.
inline void merge_rotors(Block& b) {
  for (int dof = 0; dof < b.nv; ++dof) {
    b.links[dof].armature = b.dof_armature[dof], b.links[dof].damping = b.dof_damping[dof];
  }
  for (int tendon = 0; tendon < count(b.model.tendons); ++tendon) {
    Line& line = b.lines[tendon];
    line.armature = b.tendon_armature[tendon], line.damping = b.tendon_damping[tendon];
  }
  for (int index = 0; index < count(b.actuators); ++index) {
    const ActuatorSpec& spec = b.model.actuators[index];
    const Lane gear = b.actuator_gear[index].force.x;
    b.actuators[index].gear = spec.transmission < kInChild ? gear : splat(1);
    const auto add_to = [&](auto& target) {
      target.armature += gear * gear * b.actuator_armature[index];
      target.damping += gear * gear * b.actuator_damping[index];
    };
    if (spec.transmission == kOnJoint) {
      add_to(b.links[spec.target]);
    } else if (spec.transmission == kOnTendon) {
      add_to(b.lines[spec.line]);
    } else if (spec.transmission != kOnSite) {
      for (const int dof : b.lines[spec.line].dofs) add_to(b.links[dof]);
    }
  }
}

inline void prepare_uplifts(Block& b) {
  b.uplifts.clear();
  for (int body = 1; body < count(b.model.bodies); ++body) {
    if (!any(b.body_gravcomp[body] != 0)) continue;
    b.uplifts.resize(b.nv + 1), b.compensation.resize(b.nv);
    const Pose& pose = b.body_poses[body];
    const Lane mass = b.body_mass[body] * b.body_gravcomp[body];
    Moment& uplift = b.uplifts[b.model.bodies[body].link];
    uplift = {uplift.sum + (pose.pos + rotate(pose.quat, b.body_ipos[body])) * mass,
              uplift.mass + mass};
  }
}

inline void prepare_forces(Block& b) {
  prepare_actuators(b);
  prepare_uplifts(b);
  prepare_drags(b);
  for (int dof = 0; dof < b.nv; ++dof) {
    const LinkSpec& spec = b.model.links[dof];
    b.mounts[dof].has_force_limit = spec.kind < kFree && any(b.jnt_actfrclimited[spec.joint]);
  }
  b.pushed_bodies.clear();
  for (int body = 1; body < count(b.model.bodies); ++body) {
    const Wrench& wrench = b.xfrc_applied[body];
    if (b.model.bodies[body].link != b.nv && any(nonzero(wrench.force) | nonzero(wrench.torque))) {
      b.pushed_bodies.push_back(body);
    }
  }
}
