// MuJoCo's Euler and implicitfast integrators. With D = -d force / d velocity, both advance the
// velocity by h (qacc + step), where (M + h D) step = -h D qacc.
#pragma once

#include "motion/actuators.h"
#include "motion/composite.h"
#include "motion/fluid.h"
#include "motion/kinematics.h"

// Calls `visit(line, h D)` for the lines whose damping is implicit: those along one branch.
template <class Visit>
INLINE void each_damped_line(const Block& b, Visit visit) {
  for (int index = 0; b.options.implicit_forces && index < count(b.lines); ++index) {
    const Line& line = b.lines[index];
    if (!b.model.lines[index].is_chain) continue;
    visit(line, b.timestep[0] * (line.passive_damping + line.actuator_damping));
  }
}

// Under implicitfast, the D of a free body without joints below it includes the gyroscopic forces.
// That makes its 6x6 block unsymmetric, so it is solved again here.
inline void solve_lone_body(Block& b, int first) {
  Link* links = &b.links[first];
  const Inertia& inertia = links[5].inertia;
  const Vec3& spin = b.states[first + 5].velocity.angular;
  const Lane h = b.timestep[0];
  Lane a[6][7] = {};  // First h D alone. The last column is the right-hand side.
  each_damped_line(b, [&](const Line& line, Lane damping) {
    if (line.dofs.empty() || !carries(b, first, line.dofs[0])) return;
    for (int i = 0; i < count(line.dofs); ++i) {
      spread(line, damping * line.jacobian[i],
             [&](int dof) -> Lane& { return a[line.dofs[i] - first][dof - first]; });
    }
  });
  for (int j = 0; j < 6; ++j) {
    const Vec3& axis = links[j].motion.angular;
    const Spatial gyroscopic{
        cross(axis, inertia.rotational * spin) + cross(spin, inertia.rotational * axis),
        cross(axis, cross(spin, inertia.moment)) + cross(spin, cross(axis, inertia.moment))};
    const Spatial momentum = inertia * links[j].motion;
    const Spatial drag = b.drags.empty() ? Spatial{} : b.resistances[first + 5] * links[j].motion;
    const Spatial resistance = gyroscopic * h + drag;
    a[j][j] += h * links[j].damping;
    for (int i = 0; i < 6; ++i) {
      const Lane damping = a[i][j] + dot(links[i].motion, resistance);
      a[i][j] = dot(links[i].motion, momentum) + damping;
      a[i][6] -= damping * links[j].qacc;
    }
    a[j][j] += links[j].armature;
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
  const bool has_drag = b.options.implicit_forces && !b.drags.empty();
  bool in_joint_space = b.options.has_tendon_armature;
  Mask damped{};
  for (int dof = 0; dof < b.nv; ++dof) {
    Link& link = b.links[dof];
    Lane damping = b.options.implicit_damping ? link.damping : Lane{};
    if (b.options.implicit_forces) damping += b.states[dof].actuator_damping;
    damped |= damping != 0;
    link.diagonal = link.armature + b.timestep[0] * damping;
    link.load = -b.timestep[0] * damping * link.qacc;
    link.step = Lane{};
  }
  each_damped_line(b, [&](const Line& line, Lane damping) {
    in_joint_space = true;
    damped |= damping != 0;
    spread(line, -damping * qacc_of(b, line), [&](int dof) -> Lane& { return b.links[dof].load; });
  });
  if (has_drag) find_resistances(b), accelerate_links(b);
  const auto add_drag = [&](int dof, Articulated& subtree) __attribute__((always_inline)) {
    if (!has_drag) return;
    const Sym6& resistance = b.resistances[dof];
    subtree = subtree + Articulated{resistance, -(resistance * b.links[dof].acceleration)};
  };
  if ((has_drag || any(damped)) && in_joint_space) {
    b.hessian.start_pattern();
    b.hessian.finish_pattern();
    fill_hessian(b, add_drag);
    each_damped_line(b, [&](const Line& line, Lane damping) {
      b.hessian.add_springs<1>(line.places, &damping, line.jacobian.data());
    });
    solve_hessian(b, ~Mask{});
  } else if (has_drag || any(damped)) {
    sweep_to_roots(b, add_drag);
    sweep_to_leaves(b);
  }
  for (const int first : b.model.lone_bodies) solve_lone_body(b, first);
}

// Moves the joints for `time`, each at `velocity[dof]`.
inline void move_joints(Block& b, const Lane* velocity, Lane time) {
  for (int dof = 0; dof < b.nv; ++dof) {
    const LinkSpec& spec = b.model.links[dof];
    if (spec.kind == kFurther) continue;
    const int straight = straight_dofs(spec);
    for (int i = 0; i < straight; ++i) b.qpos[spec.qpos + i] += time * velocity[dof + i];
    if (spec.kind < kFree) continue;
    const Lane* spin = velocity + dof + straight;
    const Quat turn = turn_of({spin[0], spin[1], spin[2]}, time);
    put(b.qpos, spec.qpos + straight, unit(quat_at(b.qpos, spec.qpos + straight)) * turn);
  }
}

inline void advance_acts(Block& b, const std::vector<Lane>& rates) {
  for (int index = 0; !rates.empty() && index < count(b.actuators); ++index) {
    const ActuatorSpec& spec = b.model.actuators[index];
    if (spec.dynamics != kNoDynamics) b.act[spec.act] = next_act(b, index, rates[spec.act]);
  }
}

// Keeps the accelerations, for the next solve to start from.
inline void keep_accelerations(Block& b) {
  for (int dof = 0; dof < b.nv; ++dof) b.qacc_warmstart[dof] = b.links[dof].qacc;
}

inline void integrate(Block& b) {
  damp_implicitly(b);
  keep_accelerations(b);
  const Lane h = b.timestep[0];
  for (int dof = 0; dof < b.nv; ++dof) b.qvel[dof] += h * (b.links[dof].qacc + b.links[dof].step);
  move_joints(b, &b.qvel[0], h);
  advance_acts(b, b.act_rates);
}

inline Mask is_wild_state(const Block& b) {
  Mask wild{};
  for (int i = 0; i < b.qpos.size(); ++i) wild |= is_wild(b.qpos[i]);
  for (int i = 0; i < b.nv; ++i) wild |= is_wild(b.qvel[i]) | is_wild(b.qacc_warmstart[i]);
  return wild;
}

// As in MuJoCo, a world that has diverged starts again at `qpos0`.
inline void restart_wild_worlds(Block& b) {
  const Mask wild = is_wild_state(b);
  if (!any(wild)) return;
  b.diverged |= wild;
  for (int i = 0; i < b.qpos.size(); ++i) b.qpos[i] = select(wild, b.qpos0[i], b.qpos[i]);
  for (Field<Lane>* field : {&b.qvel, &b.qacc_warmstart, &b.act}) {
    for (int i = 0; i < field->size(); ++i) (*field)[i] = only(~wild, (*field)[i]);
  }
}
