// The system of `articulated.h` as a matrix in joint space, by the composite-rigid-body algorithm.
// It costs more than the sweeps, but any further term can be added to it.
#pragma once

#include "motion/articulated.h"
#include "motion/tendons.h"

// Fills `b.hessian`, whose pattern is finished, and its right-hand side. `add_own(dof, subtree)`
// adds the link's K and force.
template <class AddOwn>
INLINE void fill_hessian(Block& b, AddOwn add_own) {
  JointMatrix& hessian = b.hessian;
  hessian.clear();
  walk_to_roots(b, add_own, [&](int dof, Articulated& subtree) __attribute__((always_inline)) {
    const Link& link = b.links[dof];
    const int place = b.model.links[dof].place;
    const Spatial resistance = subtree.inertia * link.motion;
    hessian.at(place, place) = dot(link.motion, resistance) + link.diagonal;
    hessian.right[place] = link.load + dot(link.motion, subtree.force);
    for (int above = dof; (above = b.model.links[above].parent) != b.nv;) {
      hessian.at(place, b.model.links[above].place) = dot(b.links[above].motion, resistance);
    }
  });
  each_tendon_inertia(b, [&](int dof, int above, Lane inertia) {
    hessian.at(b.model.links[dof].place, b.model.links[above].place) += inertia;
  });
}

// Sets `step` and `acceleration` as `sweep_to_leaves` does, but only in the worlds `where`. Returns
// load' step.
inline Lane solve_hessian(Block& b, Mask where) {
  const Lane product = b.hessian.factor();
  b.hessian.substitute();
  for (int dof = 0; dof < b.nv; ++dof) {
    const LinkSpec& spec = b.model.links[dof];
    Link& link = b.links[dof];
    link.step = select(where, b.hessian.right[spec.place], link.step);
    link.acceleration = select(where, b.links[spec.parent].acceleration + link.motion * link.step,
                               link.acceleration);
  }
  return product;
}
