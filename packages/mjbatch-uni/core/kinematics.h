// From joint positions and velocities to those of the links and shapes.
#pragma once

#include "block.h"

// A free joint is six links: slides along the world's axes, then turns about the body's.
inline void place_free_links(Block& b, int dof, int qpos) {
  LinkState& state = b.states[dof + 5];
  state.quat = unit(quat_at(b.qpos, qpos + 3));
  state.axes = matrix(state.quat);
  for (int i = 0; i < 6; ++i) b.states[dof + i].origin = vec3_at(b.qpos, qpos);
  b.links[dof].motion.linear = constant(1, 0, 0);
  b.links[dof + 1].motion.linear = constant(0, 1, 0);
  b.links[dof + 2].motion.linear = constant(0, 0, 1);
  b.links[dof + 3].motion.angular = state.axes.x;
  b.links[dof + 4].motion.angular = state.axes.y;
  b.links[dof + 5].motion.angular = state.axes.z;
}

inline void place_links(Block& b) {
  for (int dof = 0; dof < b.nv; ++dof) {
    const LinkSpec& spec = b.model.links[dof];
    if (spec.kind == kFree) place_free_links(b, dof, spec.qpos);
    if (spec.kind >= kFree) continue;
    const Mount& mount = b.mounts[dof];
    const LinkState& parent = b.states[spec.parent];
    LinkState& state = b.states[dof];
    const Lane travel = b.qpos[spec.qpos] - b.qpos0[spec.qpos];
    Quat local = mount.pose.quat;
    if (spec.kind == kHinge) {
      const auto [sin, cos] = sincos(travel * 0.5f);
      local = {local.w * cos + mount.turned.w * sin, local.v * cos + mount.turned.v * sin};
    }
    state.quat = parent.quat * local;
    state.axes = matrix(state.quat);
    const Vec3 axis = state.axes * b.jnt_axis[spec.joint];
    Vec3 pos = parent.pos + parent.axes * mount.pose.pos;
    if (spec.kind == kSlide) pos = pos + axis * travel;
    // Links that only slide mean the same about any point, so their children may choose another.
    state.origin = spec.starts_origin ? parent.origin + pos : parent.origin;
    state.pos = spec.starts_origin ? Vec3{} : pos;
    b.links[dof].motion =
        spec.kind == kHinge ? Spatial{axis, cross(state.pos, axis)} : Spatial{{}, axis};
  }
  int first = 0;
  while (first < b.nv && !b.model.links[first].has_body) ++first;
  b.focus = b.states[first].origin;
}

inline void place_inertias(Block& b) {
  for (int dof = 0; dof < b.nv; ++dof) {
    if (!b.model.links[dof].has_body) continue;
    const Mount& mount = b.mounts[dof];
    const LinkState& state = b.states[dof];
    b.links[dof].inertia = inertia_at(state.pos + state.axes * mount.centre, mount.mass,
                                      rotated(mount.inertia, state.axes));
  }
}

inline void place_shapes(Block& b) {
  for (int index = 0; index < count(b.shapes); ++index) {
    const ShapeSpec& spec = b.model.shapes[index];
    const LinkState& state = b.states[spec.link];
    Shape& shape = b.shapes[index];
    shape.centre = (state.origin - b.focus) + (state.pos + state.axes * shape.local_centre);
    if (spec.type != kSphere) shape.axis = state.axes * shape.local_axis;
  }
}

inline void move_links(Block& b) {
  b.states[b.nv].bias.linear = -b.gravity[0];
  for (int dof = 0; dof < b.nv; ++dof) {
    const LinkSpec& spec = b.model.links[dof];
    const LinkState& parent = b.states[spec.parent];
    if (spec.kind == kFree) {
      LinkState& state = b.states[dof + 5];
      state.velocity = {state.axes * vec3_at(b.qvel, dof + 3), vec3_at(b.qvel, dof)};
      state.bias.linear = parent.bias.linear + cross(state.velocity.linear, state.velocity.angular);
    } else if (spec.kind != kRestOfFree) {
      const Spatial own = b.links[dof].motion * b.qvel[dof];
      b.states[dof].velocity = parent.velocity + own;
      b.states[dof].bias = parent.bias + cross_motion(parent.velocity, own);
    }
  }
}

// The pose of a frame fixed to a body, with its position taken from the origin of the body's link.
INLINE Pose pose_on_body(const Block& b, int body, const Pose& local) {
  const LinkState& state = b.states[b.model.bodies[body].link];
  const Pose in_link = b.body_poses[body] * local;
  return {state.pos + state.axes * in_link.pos, state.quat * in_link.quat};
}

INLINE Vec3 centre_of_mass(const Block& b, int body) {
  return pose_on_body(b, body, {b.body_ipos[body], no_rotation()}).pos;
}
