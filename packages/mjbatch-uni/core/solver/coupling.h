// Contacts between two links, which the sweeps of `articulated.h` cannot hold because they close
// loops. A world with few of them, and no constraint on a line, is solved by `low_rank.h`, and any
// other in joint space. Which it is depends on the model and on that world alone.
#pragma once

#include "solver/contacts.h"

template <int n>
inline void find_jacobian(const Block& b, const JoinSpec& join, Coupling& coupling) {
  const Contact& contact = *coupling.contact;
  // A joint that carries both links does not move the contact, but a sweep passes through it.
  const Mask swept = splat_int(b.options.most_low_rank < 0 ? 0 : -1);
  coupling.dofs.clear(), coupling.places.clear();
  coupling.jacobian.clear();
  for (const auto& span : join.spans) {
    for (int place = span[1] - 1; place >= span[0]; --place) {
      const int dof = b.model.placed_dofs[place], end = b.model.links[dof].end;
      const auto moves = [&](Ints link) { return contact.used & (link >= dof) & (link < end); };
      const Mask first = moves(contact.first.link), second = moves(contact.second.link);
      if (!any((first ^ second) | (first & swept))) continue;
      const Spatial motion = moved_to(b.links[dof].motion, contact.point - origin_of(b, dof));
      const Lane side = only(second, splat(1)) - only(first, splat(1));
      Lane along[n];
      project(contact, motion, n, along);
      coupling.dofs.push_back(dof), coupling.places.push_back(place);
      for (int i = 0; i < n; ++i) coupling.jacobian.push_back(along[i] * side);
    }
  }
}

// Once a step: the Jacobian of each such contact, and the pattern of the Hessian.
template <int n>
inline void find_couplings(Block& b) {
  b.coupled = 0;
  for (Contact* contact : b.active) {
    if (contact->bucket <= b.nv) continue;
    if (b.coupled == count(b.couplings)) b.couplings.emplace_back();
    Coupling& coupling = b.couplings[b.coupled++];
    coupling.contact = contact;
    find_jacobian<n>(b, b.model.joins[contact->bucket - b.nv - 1], coupling);
  }
  // A model with a low-rank way has one bucket of them, which each world fills from the front.
  const int most = b.options.most_low_rank;
  b.crowded = most < 0 ? ~Mask{} : most < b.coupled ? b.couplings[most].contact->used : Mask{};
  for (const Row& row : b.line_rows) b.crowded |= row.stiffness > 0;
  if (!any(b.crowded)) return;
  b.hessian.start_pattern();
  for (int index = 0; index < b.coupled; ++index) b.hessian.join(b.couplings[index].places);
  for (const Row& row : b.line_rows) b.hessian.join(b.lines[row.index].places);
  b.hessian.finish_pattern();
}

// The contact's force on a joint, given that joint's entries of the Jacobian.
template <class Cone>
INLINE Lane force_along(const Lane* jacobian, const Cone& cone) {
  Lane sum = jacobian[0] * cone.force[0];
  for (int i = 1; i < Cone::kSize; ++i) sum += jacobian[i] * cone.force[i];
  return sum;
}

// Sets the contact's `step` from the joints'.
template <int n>
INLINE void follow_joints(const Block& b, const Coupling& coupling) {
  Lane sum[n] = {};
  const Lane* jacobian = coupling.jacobian.data();
  for (const int dof : coupling.dofs) {
    for (int i = 0; i < n; ++i) sum[i] += *jacobian++ * b.links[dof].step;
  }
  std::copy_n(sum, n, coupling.contact->step);
}
