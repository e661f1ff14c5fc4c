// A few contacts between links, added exactly to the sweeps of `articulated.h` by the Woodbury
// identity. Its cost grows with the cube of their number.
//
// The sweeps factor H = L' D L. These contacts add C C' to it, with a column of C for each of their
// springs, taken three at a time. With the responses Y = inv(L') C, the reduced load u becomes
// u - Y inv(1 + Y' inv(D) Y) Y' inv(D) u. A world without such contacts has Y = 0, and its step
// does not change by a bit.
#pragma once

#include <utility>

#include "solver/coupling.h"

// A sweep to the roots for the springs from `first` on. As there, only a fork's share passes
// through memory.
template <int first, class Cone>
inline void find_response(Block& b, const Coupling& coupling, const Cone& cone,
                          Response& response) {
  constexpr int n = Cone::kSize;
  // Only the entries that it set last time need clearing.
  response.loads.resize(b.nv);
  if (response.dofs != coupling.dofs) {
    for (const int dof : response.dofs) response.loads[dof] = Vec3{};
    response.dofs = coupling.dofs;
  }
  Lane roots[3] = {};
  for (int i = first; i < std::min(first + 3, n); ++i) roots[i - first] = sqrt(cone.weight[i]);
  Spatial forces[3] = {};
  const Lane* jacobian = coupling.jacobian.data();
  for (const int dof : coupling.dofs) {
    const LinkSpec& spec = b.model.links[dof];
    const Link& link = b.links[dof];
    Lane springs[6] = {};
    for (int i = 0; i < n; ++i) springs[i] = *jacobian++;
    cone.turn(springs);
    const auto pass_on = [&](int column) __attribute__((always_inline)) {
      Spatial& force = forces[column];
      if (spec.is_fork) force = force + std::exchange(b.passed[3 * dof + column], Spatial{});
      const Lane load = springs[first + column] * roots[column] + dot(link.motion, force);
      force = force - link.gain * load;
      if (spec.parent == dof - 1) return load;
      Spatial& above = b.passed[3 * spec.parent + column];  // The world's is never read.
      above = above + std::exchange(force, Spatial{});
      return load;
    };
    response.loads[dof] = {pass_on(0), pass_on(1), pass_on(2)};
  }
}

// Solves a x = rhs in place by L D L', given the lower triangle of `a`.
inline void solve_dense(Lane* a, Lane* rhs, int size) {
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
  }
  for (int i = size - 1; i >= 0; --i) {
    rhs[i] *= a[i * size + i];
    for (int j = i + 1; j < size; ++j) rhs[i] -= a[j * size + i] * rhs[j];
  }
}

// Corrects the loads for the first `number` of `b.responses`. Returns step' C C' step.
inline Lane correct_loads(Block& b, int number) {
  const int size = 3 * number;
  if (count(b.dense) < size * (size + 1)) b.dense.resize(size * (size + 1));
  Lane *matrix = b.dense.data(), *rhs = matrix + size * size;
  const auto write = [](Lane* at, const Vec3& v) { at[0] = v.x, at[1] = v.y, at[2] = v.z; };
  for (int i = 0; i < number; ++i) {
    const Response& response = b.responses[i];
    Vec3 sum{};
    for (const int dof : response.dofs) {
      sum = sum + response.loads[dof] * (b.links[dof].compliance * b.links[dof].load);
    }
    write(rhs + 3 * i, sum);
    for (int j = 0; j <= i; ++j) {
      Mat3 rows = i == j ? identity() : Mat3{};
      for (const int dof : response.dofs) {
        const Vec3 own = response.loads[dof] * b.links[dof].compliance;
        const Vec3& other = b.responses[j].loads[dof];
        rows = rows + Mat3{other * own.x, other * own.y, other * own.z};
      }
      Lane* corner = matrix + 3 * i * size + 3 * j;
      write(corner, rows.x), write(corner + size, rows.y), write(corner + 2 * size, rows.z);
    }
  }
  solve_dense(matrix, rhs, size);
  Lane squared{};
  for (int i = 0; i < number; ++i) {
    const Vec3 force{rhs[3 * i], rhs[3 * i + 1], rhs[3 * i + 2]};
    const Response& response = b.responses[i];
    for (const int dof : response.dofs) b.links[dof].load -= dot(response.loads[dof], force);
    squared += dot(force, force);
  }
  return squared;
}

// Between the two sweeps, for the first `contacts` couplings. Returns as `correct_loads` does.
template <class Cone>
inline Lane couple(Block& b, int contacts) {
  if (count(b.responses) < 2 * contacts) b.responses.resize(2 * contacts);
  int number = 0;
  for (int index = 0; index < contacts; ++index) {
    const Coupling& coupling = b.couplings[index];
    const Cone cone(*coupling.contact);
    find_response<0>(b, coupling, cone, b.responses[number++]);
    if constexpr (Cone::kSize > 3) {
      if (!twists(*coupling.contact)) continue;
      find_response<3>(b, coupling, cone, b.responses[number++]);
    }
  }
  return correct_loads(b, number);
}
