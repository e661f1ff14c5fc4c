// One step of Newton's method: solves the Hessian of the cost against the unbalanced forces.
#pragma once

#include "motion/composite.h"
#include "solver/cones.h"
#include "solver/low_rank.h"

// A contact with the world, as more inertia and more force on its link.
template <class Cone>
INLINE void add_contact_to(Articulated& subtree, const Contact& contact) {
  constexpr int n = Cone::kSize;
  const Cone cone(contact);
  const Mat3& frame = contact.frame;
  const Lane* mu = contact.friction.along;
  Vec3 linear[3] = {frame.x, frame.y * mu[0], frame.z * mu[1]};
  const Vec3 force =
      linear[0] * cone.force[0] + linear[1] * cone.force[1] + linear[2] * cone.force[2];
  subtree.force = subtree.force + force_at(force, contact.point);
  if constexpr (n == 3) {
    cone.turn(linear);
    const Vec3 weights{cone.weight[0], cone.weight[1], cone.weight[2]};
    const Sym3 stiffness = with_eigenvalues(weights, {linear[0], linear[1], linear[2]});
    subtree.inertia = subtree.inertia + acting_at(stiffness, contact.point);
  } else {
    Spatial springs[n];
    for (int i = 0; i < 3; ++i) springs[i] = force_at(linear[i], contact.point);
    for (int i = 3; i < n; ++i) {
      springs[i] = {frame[i - 3] * mu[i - 1], Vec3{}};
      subtree.force.angular = subtree.force.angular + springs[i].angular * cone.force[i];
    }
    cone.turn(springs);
    const int used = twists(contact) ? n : 3;
    for (int i = 0; i < n && i < used; ++i) {
      subtree.inertia = subtree.inertia + outer(springs[i] * cone.weight[i], springs[i]);
    }
  }
}

template <class Cone>
struct AddOwn {
  const Block& b;

  INLINE void operator()(int dof, Articulated& subtree) const {
    subtree.force = subtree.force + b.links[dof].force;
    if (!SELDOM(!b.contacts[dof].empty())) return;
    for (const Contact& contact : b.contacts[dof]) {
      if (!any(contact.used & b.working)) break;
      add_contact_to<Cone>(subtree, contact);
    }
  }
};

INLINE Lane stiffness_now(const Row& row) { return only(is_elastic(row, row.pull), row.stiffness); }

// Sets each joint's `diagonal` and `load`.
INLINE void load_joints(Block& b) {
  for (int dof = 0; dof < b.nv; ++dof) {
    b.links[dof].diagonal = b.links[dof].armature;
    b.links[dof].load = b.links[dof].torque;
  }
  for (const Row& row : b.joint_rows) {
    b.links[row.index].diagonal += stiffness_now(row);
    b.links[row.index].load += row_force(row, row.pull);
  }
}

// Each of these two sets every joint's `step`, and returns the Newton decrement, step' H step.
template <class Cone>
inline Lane step_by_sweeps(Block& b) {
  int contacts = 0;
  while (contacts < b.coupled && any(b.couplings[contacts].contact->used & b.working & ~b.crowded))
    ++contacts;
  load_joints(b);
  for (int index = 0; index < contacts; ++index) {
    const Coupling& coupling = b.couplings[index];
    const Cone cone(*coupling.contact);
    for (int i = 0; i < count(coupling.dofs); ++i) {
      b.links[coupling.dofs[i]].load += force_along(&coupling.jacobian[Cone::kSize * i], cone);
    }
  }
  sweep_to_roots(b, AddOwn<Cone>{b});
  const Lane of_couplings = contacts ? couple<Cone>(b, contacts) : Lane{};
  return sweep_to_leaves(b) + of_couplings;
}

// Its cost hardly depends on the number of contacts, and it takes any row.
template <class Cone>
inline Lane step_in_joint_space(Block& b) {
  constexpr int n = Cone::kSize;
  JointMatrix& hessian = b.hessian;
  load_joints(b);
  fill_hessian(b, AddOwn<Cone>{b});
  for (const Row& row : b.line_rows) {
    const Line& line = b.lines[row.index];
    const Lane stiffness = stiffness_now(row), force = row_force(row, row.pull);
    for (int i = 0; i < count(line.places); ++i)
      hessian.right[line.places[i]] += line.jacobian[i] * force;
    hessian.add_springs<1>(line.places, &stiffness, line.jacobian.data());
  }
  for (const Coupling* live : b.live_couplings) {
    const Coupling& coupling = *live;
    const Cone cone(*coupling.contact);
    if (!any(b.working & b.crowded & (cone.force[0] != 0))) continue;
    if (b.dense.size() < coupling.jacobian.size()) b.dense.resize(coupling.jacobian.size());
    for (int i = 0; i < count(coupling.places); ++i) {
      Lane springs[n];
      for (int k = 0; k < n; ++k) springs[k] = coupling.jacobian[n * i + k];
      hessian.right[coupling.places[i]] += force_along(springs, cone);
      cone.turn(springs);
      for (int k = 0; k < n; ++k) b.dense[n * i + k] = springs[k];
    }
    if (n > 3 && twists(*coupling.contact)) {
      hessian.add_springs<n>(coupling.places, cone.weight, b.dense.data());
    } else {
      hessian.add_springs<3, n>(coupling.places, cone.weight, b.dense.data());
    }
  }
  return solve_hessian(b, b.crowded);
}

// Sets the `step` of each joint, line and contact, and returns the decrement. Both mean nothing in
// the worlds that are not `working`.
template <class Cone>
inline Lane find_step(Block& b) {
  Lane decrement{};
  if (any(b.working & ~b.crowded)) decrement = step_by_sweeps<Cone>(b);
  if (any(b.working & b.crowded)) {
    decrement = select(b.crowded, step_in_joint_space<Cone>(b), decrement);
  }
  for (Contact* contact : b.live) {
    if (contact->bucket > b.nv) break;
    const Spatial motion = moved_to(b.links[contact->bucket].acceleration, contact->point);
    project(*contact, motion, Cone::kSize, contact->step);
  }
  for (const Coupling* coupling : b.live_couplings) follow_joints<Cone::kSize>(b, *coupling);
  for (const Row& row : b.line_rows) {
    Line& line = b.lines[row.index];
    line.step = rate_of(line, [&](int dof) { return b.links[dof].step; });
  }
  return decrement;
}
