// Once a call: folds the model's fields and the controls into what the substeps use.
#pragma once

#include "softness.h"

// Places each joint and body in the frame of its link.
inline void mount_bodies(Block& b) {
  for (int body = 1; body < count(b.model.bodies); ++body) {
    const BodySpec& spec = b.model.bodies[body];
    Pose pose = b.body_poses[spec.parent] * Pose{b.body_pos[body], unit(b.body_quat[body])};
    for (int dof = spec.first_dof; dof < spec.first_dof + spec.dofs; ++dof) {
      const LinkSpec& link = b.model.links[dof];
      if (link.kind == kFree) {
        pose = {Vec3{}, no_rotation()};
        break;
      }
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
    const Mat3 axes = matrix(frame.quat);
    const Vec3& moments = b.body_inertia[body];
    const Sym3 inertia = outer(axes.x * moments.x, axes.x) + outer(axes.y * moments.y, axes.y) +
                         outer(axes.z * moments.z, axes.z);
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

inline void mount_shapes(Block& b) {
  for (int index = 0; index < count(b.shapes); ++index) {
    const ShapeSpec& spec = b.model.shapes[index];
    const Pose pose = b.body_poses[spec.body] * Pose{b.geom_pos[spec.geom], b.geom_quat[spec.geom]};
    const Vec3& size = b.geom_size[spec.geom];
    Shape& shape = b.shapes[index];
    shape.local_centre = pose.pos, shape.local_quat = pose.quat;
    shape.local_axis = matrix(pose.quat).z;
    shape.reach = b.geom_margin[spec.geom];
    if (spec.type == kSphere) shape.reach += size.x;
    if (spec.type == kCapsule) shape.reach += size.x + size.y;
    if (spec.type == kCylinder) shape.reach += norm({size.x, size.y, Lane{}});
    if (spec.type == kBox) shape.reach += norm(size);
  }
}

INLINE Range bounds_of(Mask limited, const Range& range) {
  return {select(limited, range.low, splat(-kInfinity)),
          select(limited, range.high, splat(kInfinity))};
}

inline void prepare_actuators(Block& b) {
  for (int index = 0; index < count(b.actuators); ++index) {
    const ActuatorSpec& spec = b.model.actuators[index];
    const Range range = bounds_of(b.actuator_ctrllimited[index], b.actuator_ctrlrange[index]);
    const Lane control = clamp(b.ctrl[index], range.low, range.high);
    b.diverged |= is_wild(control);
    const Vec3& gain = b.actuator_gainprm[index];
    Vec3 terms = (spec.has_affine_gain ? gain : Vec3{gain.x, {}, {}}) * control;
    if (spec.has_bias) terms = terms + b.actuator_biasprm[index];
    Actuator& actuator = b.actuators[index];
    actuator.constant = terms.x;
    actuator.by_position = terms.y * b.actuator_gear[index];
    actuator.by_velocity = terms.z * b.actuator_gear[index];
    actuator.limit = bounds_of(b.actuator_forcelimited[index], b.actuator_forcerange[index]);
  }
}

inline void prepare_forces(Block& b) {
  prepare_actuators(b);
  for (int dof = 0; dof < b.nv; ++dof) {
    const int joint = b.model.links[dof].joint;
    Mount& mount = b.mounts[dof];
    mount.has_spring = any(b.jnt_stiffness[joint] != 0);
    mount.has_force_limit = any(b.jnt_actfrclimited[joint]);
    const Mask rubs = b.dof_frictionloss[dof] > 0;
    mount.has_friction = any(rubs);
    if (!mount.has_friction) continue;
    const Softness soft = soften(b, b.dof_solref[dof], b.dof_solimp[dof], Lane{});
    mount.friction_stiffness = only(rubs, stiffness_of(soft.give, b.dof_invweight0[dof]));
    mount.friction_damping = soft.damping;
  }
  b.pushed_bodies.clear();
  for (int body = 1; body < count(b.model.bodies); ++body) {
    const Wrench& wrench = b.xfrc_applied[body];
    if (b.model.bodies[body].link != b.nv && any(nonzero(wrench.force) | nonzero(wrench.torque))) {
      b.pushed_bodies.push_back(body);
    }
  }
}
