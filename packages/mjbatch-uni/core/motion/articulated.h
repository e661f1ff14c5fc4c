// Solves (M + diagonal + J' K J) step = load + J' force in one sweep to the roots and one back:
// Featherstone's articulated-body algorithm. Neither the mass matrix nor a Jacobian is formed.
//
// K and force belong to single links. A contact with the world is such a K: to the sweep, it is
// more inertia on its link.
#pragma once

#include "block.h"

// Sums each subtree, children first. `add_own(dof, subtree)` adds the link's K and force, and
// `at_joint(dof, subtree)` may change what the parent then feels.
template <class AddOwn, class AtJoint>
INLINE void walk_to_roots(Block& b, AddOwn add_own, AtJoint at_joint) {
  Articulated subtree{};
  for (int dof = b.nv - 1; dof >= 0; --dof) {
    const LinkSpec& spec = b.model.links[dof];
    if (SELDOM(spec.is_fork)) {
      subtree = subtree + b.forks[dof];
      b.forks[dof] = Articulated{};
    }
    if (!SELDOM(!spec.has_body)) {
      add(subtree.inertia, b.links[dof].inertia);
      add_own(dof, subtree);
    }
    at_joint(dof, subtree);
    if (!SELDOM(spec.parent != dof - 1)) continue;
    if (spec.parent != b.nv) b.forks[spec.parent] = b.forks[spec.parent] + subtree;
    subtree = Articulated{};
  }
}

inline constexpr auto add_nothing = [](int, Articulated&) {};

// Factors the matrix into each link's `gain` and `compliance`, and reduces its `load`.
template <class AddOwn>
INLINE void sweep_to_roots(Block& b, AddOwn add_own) {
  walk_to_roots(b, add_own, [&](int dof, Articulated& subtree) __attribute__((always_inline)) {
    Link& link = b.links[dof];
    if (SELDOM(b.model.links[dof].only_slides)) {  // Nothing from here to the world can turn.
      const Vec3 resistance = subtree.inertia.linear * link.motion.linear;
      link.compliance = 1 / (dot(link.motion.linear, resistance) + link.diagonal);
      link.load += dot(link.motion.linear, subtree.force.linear);
      link.gain.linear = resistance * link.compliance;
      subtree.inertia.linear = subtree.inertia.linear + outer(-resistance, link.gain.linear);
      subtree.force.linear = subtree.force.linear - link.gain.linear * link.load;
      return;
    }
    const Spatial resistance = subtree.inertia * link.motion;
    link.compliance = 1 / (dot(link.motion, resistance) + link.diagonal);
    link.load += dot(link.motion, subtree.force);
    link.gain = resistance * link.compliance;
    subtree = {subtree.inertia + outer(-resistance, link.gain),
               subtree.force - link.gain * link.load};
  });
}

// Finds each joint's `step`, and the `acceleration` that the steps give each link. Returns
// the step times the matrix times the step.
inline Lane sweep_to_leaves(Block& b) {
  Lane product{};
  Spatial acceleration{};
  for (int dof = 0; dof < b.nv; ++dof) {
    Link& link = b.links[dof];
    const int parent = b.model.links[dof].parent;
    if (parent != dof - 1) acceleration = b.links[parent].acceleration;
    const Vec3 parts = times(link.gain.angular, acceleration.angular) +
                       times(link.gain.linear, acceleration.linear);
    const Lane alone = link.load * link.compliance;
    product += alone * link.load;
    link.step = (alone - parts.x) - (parts.y + parts.z);
    link.acceleration = acceleration = acceleration + link.motion * link.step;
  }
  return product;
}
