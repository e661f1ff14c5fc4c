// Contacts between two links, which the sweeps of `articulated.h` cannot hold because they close
// loops. They enter the Newton step exactly, by the Woodbury identity.
//
// The sweeps factor H = L' D L. These contacts add C C' to it, with three columns of C each. With
// the responses Y = inv(L') C, the reduced load u becomes u - Y inv(1 + Y' inv(D) Y) Y' inv(D) u.
// A world without such contacts has Y = 0, and its step does not change by a bit.
#pragma once

#include <utility>

#include "constraints.h"

// Once a step: the Jacobian of each contact.
inline void find_couplings(Block& b) {
  const std::vector<Contact>& contacts = b.contacts[b.nv];
  if (b.couplings.size() < contacts.size()) b.couplings.resize(contacts.size());
  for (int index = 0; index < count(contacts); ++index) {
    const Contact& contact = contacts[index];
    Coupling& coupling = b.couplings[index];
    coupling.dofs.clear();
    coupling.jacobian.resize(b.nv);
    coupling.response.assign(b.nv, Vec3{});
    for (int dof = b.nv - 1; dof >= 0; --dof) {
      const int end = b.model.links[dof].end;
      const auto moves = [&](Ints link) { return contact.used & (link >= dof) & (link < end); };
      const Mask first = moves(contact.first_link), second = moves(contact.second_link);
      if (!any(first | second)) continue;
      coupling.dofs.push_back(dof);
      const Vec3 point = contact.point - (b.states[dof].origin - b.focus);
      const Vec3 motion = transposed_times(contact.frame, motion_at(b.links[dof].motion, point));
      coupling.jacobian[dof] = motion * (only(second, splat(1)) - only(first, splat(1)));
    }
  }
}

inline void load_couplings(Block& b) {
  for (int index = 0; index < count(b.contacts[b.nv]); ++index) {
    const Contact& contact = b.contacts[b.nv][index];
    const Coupling& coupling = b.couplings[index];
    const Vec3 force = contact_force(contact, contact.shortfall);
    for (const int dof : coupling.dofs) b.links[dof].load += dot(coupling.jacobian[dof], force);
  }
}

// Three directions in the contact's frame whose squares add up to its stiffness matrix. Two
// opposite edges that both push are as stiff as their sum and their difference, over the root of
// two.
INLINE Mat3 stiffness_root(const Contact& contact) {
  const Edges e = where_pushing(contact.shortfall, splat(1));
  const Lane both = e.y_plus * e.y_minus + e.z_plus * e.z_minus, root = sqrt(contact.stiffness);
  const auto along = [&](Lane plus, Lane minus) { return root * (plus - minus); };
  const auto across = [&](Lane plus, Lane minus) { return root * sqrt(plus + minus); };
  return {{root * sqrt(2 * both), Lane{}, Lane{}},
          {along(e.y_plus, e.y_minus), across(e.y_plus, e.y_minus), Lane{}},
          {along(e.z_plus, e.z_minus), Lane{}, across(e.z_plus, e.z_minus)}};
}

// A sweep to the roots for each column. As there, only a fork's share passes through memory.
inline void find_response(Block& b, const Contact& contact, Coupling& coupling) {
  const Mat3 root = stiffness_root(contact);
  Spatial forces[3] = {};
  for (const int dof : coupling.dofs) {
    const LinkSpec& spec = b.model.links[dof];
    const Link& link = b.links[dof];
    const auto pass_on = [&](int column, Lane own) __attribute__((always_inline)) {
      Spatial& force = forces[column];
      if (spec.is_fork) force = force + std::exchange(b.passed[3 * dof + column], Spatial{});
      const Lane load = own + dot(link.motion, force);
      force = force - link.gain * load;
      if (spec.parent == dof - 1) return load;
      Spatial& above = b.passed[3 * spec.parent + column];  // The world's is never read.
      above = above + std::exchange(force, Spatial{});
      return load;
    };
    const Vec3 own = transposed_times(root, coupling.jacobian[dof]);
    coupling.response[dof] = {pass_on(0, own.x), pass_on(1, own.y), pass_on(2, own.z)};
  }
}

// Solves a x = rhs in place by L D L', given the lower triangle of `a`. Returns rhs' x.
inline Lane solve_dense(Lane* a, Lane* rhs, int size) {
  Lane product{};
  for (int i = 0; i < size; ++i) {
    Lane* row = a + i * size;
    for (int j = 0; j < i; ++j) {
      for (int k = 0; k < j; ++k) row[j] -= row[k] * a[j * size + k];
    }
    for (int j = 0; j < i; ++j) {
      const Lane factor = row[j] * a[j * size + j];
      row[i] -= factor * row[j];
      rhs[i] -= factor * rhs[j];
      row[j] = factor;
    }
    row[i] = 1 / at_least(row[i], 1);  // No pivot is below 1, but by rounding.
    product += rhs[i] * rhs[i] * row[i];
  }
  for (int i = size - 1; i >= 0; --i) {
    rhs[i] *= a[i * size + i];
    for (int j = i + 1; j < size; ++j) rhs[i] -= a[j * size + i] * rhs[j];
  }
  return product;
}

// Between the two sweeps: corrects the loads. Returns by how much that lowers load' step.
inline Lane couple(Block& b) {
  const int contacts = count(b.contacts[b.nv]), size = 3 * contacts;
  if (!contacts) return Lane{};
  b.dense.resize(static_cast<size_t>(size) * (size + 1));
  Lane *matrix = b.dense.data(), *rhs = matrix + size * size;
  const auto write = [](Lane* at, const Vec3& v) { at[0] = v.x, at[1] = v.y, at[2] = v.z; };
  for (int i = 0; i < contacts; ++i) {
    Coupling& coupling = b.couplings[i];
    find_response(b, b.contacts[b.nv][i], coupling);
    Vec3 sum{};
    for (const int dof : coupling.dofs) {
      sum = sum + coupling.response[dof] * (b.links[dof].compliance * b.links[dof].load);
    }
    write(rhs + 3 * i, sum);
    for (int j = 0; j <= i; ++j) {
      Mat3 rows = i == j ? Mat3{constant(1, 0, 0), constant(0, 1, 0), constant(0, 0, 1)} : Mat3{};
      for (const int dof : coupling.dofs) {
        const Vec3 own = coupling.response[dof] * b.links[dof].compliance;
        const Vec3& other = b.couplings[j].response[dof];
        rows = rows + Mat3{other * own.x, other * own.y, other * own.z};
      }
      Lane* corner = matrix + 3 * i * size + 3 * j;
      write(corner, rows.x), write(corner + size, rows.y), write(corner + 2 * size, rows.z);
    }
  }
  const Lane lowered = solve_dense(matrix, rhs, size);
  for (int i = 0; i < contacts; ++i) {
    const Coupling& coupling = b.couplings[i];
    const Vec3 force{rhs[3 * i], rhs[3 * i + 1], rhs[3 * i + 2]};
    for (const int dof : coupling.dofs) b.links[dof].load -= dot(coupling.response[dof], force);
  }
  return lowered;
}
