// MuJoCo's Euler and implicitfast integrators. With D = -d force / d velocity, both advance the
// velocity by h (qacc + step), where (M + h D) step = -h D qacc.
#pragma once

#include "articulated.h"

// Under implicitfast, the D of a free body without joints below it includes the gyroscopic forces.
// That makes its 6x6 block unsymmetric, so it is solved again here.
inline void solve_lone_body(Block& b, int first) {
  Link* links = &b.links[first];
  const Inertia& inertia = links[5].inertia;
  const Vec3& spin = b.states[first + 5].velocity.angular;
  const Lane h = b.timestep[0];
  Lane a[6][7] = {};  // The last column is the right-hand side.
  for (int j = 0; j < 6; ++j) {
    const Vec3& axis = links[j].motion.angular;
    const Spatial gyroscopic{
        cross(axis, inertia.rotational * spin) + cross(spin, inertia.rotational * axis),
        cross(axis, cross(spin, inertia.moment)) + cross(spin, cross(axis, inertia.moment))};
    const Spatial momentum = inertia * links[j].motion;
    for (int i = 0; i < 6; ++i) {
      Lane damping = h * dot(links[i].motion, gyroscopic);
      if (i == j) damping += h * b.dof_damping[first + j];
      a[i][j] = dot(links[i].motion, momentum) + damping;
      a[i][6] -= damping * links[j].qacc;
    }
    a[j][j] += b.dof_armature[first + j];
  }
  for (int pivot = 0; pivot < 6; ++pivot) {
    const Lane scale = 1 / a[pivot][pivot];
    for (int j = pivot + 1; j < 7; ++j) {
      a[pivot][j] *= scale;
      for (int i = 0; i < 6; ++i) {
        if (i != pivot) a[i][j] -= a[i][pivot] * a[pivot][j];
      }
    }
  }
  for (int i = 0; i < 6; ++i) links[i].step = a[i][6];
}

inline void damp_implicitly(Block& b) {
  Mask damped{};
  for (int dof = 0; dof < b.nv; ++dof) {
    Link& link = b.links[dof];
    Lane damping = b.options.implicit_damping ? b.dof_damping[dof] : Lane{};
    if (b.options.implicit_actuators) damping += b.states[dof].actuator_damping;
    damped |= damping != 0;
    link.diagonal = b.dof_armature[dof] + b.timestep[0] * damping;
    link.load = -b.timestep[0] * damping * link.qacc;
    link.step = Lane{};
  }
  if (any(damped)) {
    sweep_to_roots(b);
    sweep_to_leaves(b);
  }
  for (const int first : b.model.lone_bodies) solve_lone_body(b, first);
}

inline void integrate(Block& b) {
  damp_implicitly(b);
  const Lane h = b.timestep[0];
  for (int dof = 0; dof < b.nv; ++dof) {
    const Link& link = b.links[dof];
    b.qacc_warmstart[dof] = link.qacc;
    b.qvel[dof] += h * (link.qacc + link.step);
    b.diverged |= is_wild(link.qacc);
  }
  for (int dof = 0; dof < b.nv; ++dof) {
    const LinkSpec& spec = b.model.links[dof];
    if (spec.kind == kFree) {
      put(b.qpos, spec.qpos, vec3_at(b.qpos, spec.qpos) + vec3_at(b.qvel, dof) * h);
      const Vec3 spin = vec3_at(b.qvel, dof + 3);
      const auto [sin, cos] = sincos(norm(spin) * h * 0.5f);
      put(b.qpos, spec.qpos + 3, b.states[dof + 5].quat * Quat{cos, unit(spin) * sin});
    } else if (spec.kind != kRestOfFree) {
      b.qpos[spec.qpos] += h * b.qvel[dof];
    }
  }
}

inline void check_state(Block& b) {
  for (int i = 0; i < b.qpos.size(); ++i) b.diverged |= is_wild(b.qpos[i]);
  for (int i = 0; i < b.nv; ++i) b.diverged |= is_wild(b.qvel[i]);
}
