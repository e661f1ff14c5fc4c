// Solves (M + diagonal + J' K J) step = load + J' force in one sweep to the roots and one back:
// Featherstone's articulated-body algorithm. Neither the mass matrix nor a Jacobian is formed.
//
// K and force belong to single links. A contact with the world is such a K: to the sweep, it is
// more inertia on its link.
#pragma once

#include "block.h"

// Factors the matrix into each link's `gain` and `compliance`, and reduces its `load`.
// `add_own(dof, subtree)` adds the link's K and force.
template <class AddOwn>
INLINE void sweep_to_roots(Block& b, AddOwn add_own) {
  Articulated subtree{};
  for (int dof = b.nv - 1; dof >= 0; --dof) {
    const LinkSpec& spec = b.model.links[dof];
    Link& link = b.links[dof];
    if (spec.is_fork) {
      subtree = {subtree.inertia + b.forks[dof].inertia, subtree.force + b.forks[dof].force};
      b.forks[dof] = Articulated{};
    }
    if (spec.has_body) {
      add(subtree.inertia, link.inertia);
      add_own(dof, subtree);
    }
    const Spatial resistance = subtree.inertia * link.motion;
    link.compliance = 1 / (dot(link.motion, resistance) + link.diagonal);
    link.load += dot(link.motion, subtree.force);
    link.gain = resistance * link.compliance;
    subtree = {subtree.inertia + outer(-resistance, link.gain),
               subtree.force - link.gain * link.load};
    if (spec.parent == dof - 1) continue;
    if (spec.parent != b.nv) {
      Articulated& fork = b.forks[spec.parent];
      fork = {fork.inertia + subtree.inertia, fork.force + subtree.force};
    }
    subtree = Articulated{};
  }
}

inline void sweep_to_roots(Block& b) {
  sweep_to_roots(b, [](int, Articulated&) {});
}

// Finds each joint's `step`, and the `acceleration` that the steps give each link.
inline void sweep_to_leaves(Block& b) {
  for (int dof = 0; dof < b.nv; ++dof) {
    Link& link = b.links[dof];
    const Spatial& inherited = b.links[b.model.links[dof].parent].acceleration;
    link.step = link.load * link.compliance - dot(link.gain, inherited);
    link.acceleration = inherited + link.motion * link.step;
  }
}
