// From joint positions and velocities to those of the links.
#pragma once

#include "block.h"

// Three links that turn about the axes of the last one, which has the state of them all.
INLINE void turn_freely(Block& b, int dof, const Vec3& origin, const Vec3& pos, const Quat& quat) {
  LinkState& state = b.states[dof + 2];
  state.quat = quat, state.axes = matrix(quat);
  for (int i = 0; i < 3; ++i) {
    b.states[dof + i].origin = origin, b.states[dof + i].pos = pos;
    b.links[dof + i].motion = {state.axes[i], cross(pos, state.axes[i])};
  }
}

// A free joint is six links: slides along the world's axes, then turns about the body's.
inline void place_free_links(Block& b, int dof, int qpos) {
  for (int i = 0; i < 3; ++i) {
    b.states[dof + i].origin = vec3_at(b.qpos, qpos);
    b.links[dof + i].motion.linear = identity()[i];
  }
  turn_freely(b, dof + 3, vec3_at(b.qpos, qpos), Vec3{}, unit(quat_at(b.qpos, qpos + 3)));
}

inline void place_ball_links(Block& b, int dof) {
  const LinkSpec& spec = b.model.links[dof];
  const Pose& mount = b.mounts[dof].pose;
  const LinkState& parent = b.states[spec.parent];
  const Vec3 pos = parent.pos + parent.axes * mount.pos;
  const Quat quat = parent.quat * mount.quat * unit(quat_at(b.qpos, spec.qpos));
  if (spec.starts_origin) return turn_freely(b, dof, parent.origin + pos, Vec3{}, quat);
  turn_freely(b, dof, parent.origin, pos, quat);
}

// The positions are summed again, so that those near the new origin have all their digits.
inline void move_origin(Block& b, const OriginSpec& origin) {
  const Vec3 from = b.states[origin.link].origin, to = from + b.states[origin.link].pos;
  for (int dof = origin.first; dof < origin.end; ++dof) {
    const LinkSpec& spec = b.model.links[dof];
    const LinkState& parent = b.states[spec.parent];
    LinkState& state = b.states[dof];
    Spatial& motion = b.links[dof].motion;
    state.origin = to, state.pos = dof == origin.first ? from - to : parent.pos;
    if (dof != origin.first && spec.kind != kFurther) {
      state.pos = state.pos + parent.axes * b.mounts[dof].pose.pos;
    }
    if (spec.kind == kSlide) {
      state.pos = state.pos + motion.linear * (b.qpos[spec.qpos] - b.qpos0[spec.qpos]);
    } else {
      motion.linear = cross(state.pos, motion.angular);
    }
  }
}

// The tree nearest to the world's origin, so that one that has fallen far costs the others no
// digits.
inline void choose_focus(Block& b) {
  b.focus = Vec3{};
  Lane least = splat(kInfinity);
  bool is_new_tree = false;
  for (int dof = 0; dof < b.nv; ++dof) {
    is_new_tree |= b.model.links[dof].parent == b.nv;
    if (!is_new_tree || !b.model.links[dof].has_body) continue;
    is_new_tree = false;
    const Vec3& origin = b.states[dof].origin;
    const Mask nearer = dot(origin, origin) < least;
    b.focus = select(nearer, origin, b.focus), least = select(nearer, dot(origin, origin), least);
  }
}

inline void place_links(Block& b) {
  for (int dof = 0; dof < b.nv; ++dof) {
    const LinkSpec& spec = b.model.links[dof];
    if (spec.kind >= kFree) {
      if (spec.kind == kFree) place_free_links(b, dof, spec.qpos);
      if (spec.kind == kBall) place_ball_links(b, dof);
      continue;
    }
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
  for (const OriginSpec& spec : b.model.origins) move_origin(b, spec);
  choose_focus(b);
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

inline void move_links(Block& b) {
  b.states[b.nv].bias.linear = -b.gravity[0];
  for (int dof = 0; dof < b.nv; ++dof) {
    const LinkSpec& spec = b.model.links[dof];
    const LinkState& parent = b.states[spec.parent];
    const auto add = [&](LinkState& state, const Spatial& own) __attribute__((always_inline)) {
      state.velocity = parent.velocity + own;
      state.bias = parent.bias + cross_motion(parent.velocity, own);
    };
    if (spec.kind < kFree) {
      add(b.states[dof], b.links[dof].motion * b.qvel[dof]);
    } else if (spec.kind == kFree) {
      LinkState& state = b.states[dof + 5];
      const Vec3 drift = vec3_at(b.qvel, dof), spin = state.axes * vec3_at(b.qvel, dof + 3);
      state.velocity = {spin, drift + cross(state.pos, spin)};
      state.bias.linear = parent.bias.linear + cross(drift, spin);
    } else if (spec.kind == kBall) {
      LinkState& state = b.states[dof + 2];
      const Vec3 spin = state.axes * vec3_at(b.qvel, dof);
      add(state, {spin, cross(state.pos, spin)});
    }
  }
}

// Sets each link's `acceleration` to what `qacc` gives it.
inline void accelerate_links(Block& b) {
  for (int dof = 0; dof < b.nv; ++dof) {
    Link& link = b.links[dof];
    link.acceleration = b.links[b.model.links[dof].parent].acceleration + link.motion * link.qacc;
  }
}
