// Finds the accelerations that minimize MuJoCo's convex cost, by Newton's method.
//
// The cost is quadratic as long as no constraint starts or stops pushing. So a full step over which
// none does ends at the minimum itself. A world that is done takes steps of length zero from then
// on.
#pragma once

#include "articulated.h"
#include "coupling.h"

INLINE Mask is_elastic(const JointRow& row, Lane pull) {
  return (pull > row.bounds.low) & (pull < row.bounds.high);
}
INLINE Lane row_force(const JointRow& row, Lane pull) {
  return clamp(pull, row.bounds.low, row.bounds.high);
}

INLINE void add_contact_to(Articulated& subtree, const Contact& contact) {
  const Mat3& f = contact.frame;
  const Edges k = where_pushing(contact.shortfall, contact.stiffness);
  const Lane yy = k.y_plus + k.y_minus, xy = k.y_plus - k.y_minus;
  const Lane zz = k.z_plus + k.z_minus, xz = k.z_plus - k.z_minus;
  const Sym3 stiffness = outer(f.x, f * Vec3{yy + zz, xy, xz}) + outer(f.y, f.x * xy + f.y * yy) +
                         outer(f.z, f.x * xz + f.z * zz);
  const Vec3 force = f * contact_force(contact, contact.shortfall);
  subtree = {subtree.inertia + acting_at(stiffness, contact.point),
             subtree.force + force_at(force, contact.point)};
}

// Sets the `step` of each joint and contact. Returns the Newton decrement, step' H step.
inline Lane find_step(Block& b) {
  for (int dof = 0; dof < b.nv; ++dof) {
    b.links[dof].diagonal = b.dof_armature[dof];
    b.links[dof].load = b.links[dof].torque;
  }
  for (const JointRow& row : b.joint_rows) {
    b.links[row.dof].diagonal += only(is_elastic(row, row.pull), row.stiffness);
    b.links[row.dof].load += row_force(row, row.pull);
  }
  load_couplings(b);
  sweep_to_roots(b, [&](int dof, Articulated& subtree) __attribute__((always_inline)) {
    subtree.force = subtree.force + b.links[dof].force;
    for (const Contact& contact : b.contacts[dof]) add_contact_to(subtree, contact);
  });
  Lane decrement{};
  for (int dof = 0; dof < b.nv; ++dof) {
    decrement += b.links[dof].load * b.links[dof].load * b.links[dof].compliance;
  }
  decrement -= couple(b);
  sweep_to_leaves(b);

  for (Contact* contact : b.active) {
    if (contact->link != b.nv) {
      const Vec3 motion = motion_at(b.links[contact->link].acceleration, contact->point);
      contact->step = transposed_times(contact->frame, motion);
      continue;
    }
    const Coupling& coupling = b.couplings[contact - b.contacts[b.nv].data()];
    Vec3 sum{};
    for (const int dof : coupling.dofs) sum = sum + coupling.jacobian[dof] * b.links[dof].step;
    contact->step = sum;
  }
  return decrement;
}

// The worlds in which some constraint starts or stops pushing during the full step.
inline Mask changes_regime(const Block& b) {
  Mask changes{};
  for (const JointRow& row : b.joint_rows) {
    const Lane after = row.pull - row.stiffness * b.links[row.dof].step;
    changes |= (row.pull > row.bounds.low) ^ (after > row.bounds.low);
    changes |= (row.pull < row.bounds.high) ^ (after < row.bounds.high);
  }
  for (const Contact* contact : b.active) {
    const Edges x = edges_of(contact->shortfall), y = edges_of(contact->shortfall - contact->step);
    changes |= ((x.y_plus > 0) ^ (y.y_plus > 0)) | ((x.y_minus > 0) ^ (y.y_minus > 0));
    changes |= ((x.z_plus > 0) ^ (y.z_plus > 0)) | ((x.z_minus > 0) ^ (y.z_minus > 0));
  }
  return changes;
}

// Beside stiff contacts, rounding spoils up to a thousandth of a step. Another mends a long one.
inline Mask is_long_step(const Block& b) {
  constexpr float kLong = 0.25f;  // In the velocity that it adds to a joint.
  Lane longest{};
  for (int dof = 0; dof < b.nv; ++dof) longest = max(longest, abs(b.links[dof].step));
  return longest * b.timestep[0] > kLong;
}

struct Derivatives {
  Lane slope, curvature;
};

// Of the constraints' part of the cost, `length` along the step.
inline Derivatives constraint_derivatives(const Block& b, Lane length) {
  Derivatives sum{};
  for (const JointRow& row : b.joint_rows) {
    const Lane step = b.links[row.dof].step, rate = row.stiffness * step;
    const Lane pull = row.pull - rate * length;
    sum.slope -= row_force(row, pull) * step;
    sum.curvature += only(is_elastic(row, pull), rate * step);
  }
  for (const Contact* contact : b.active) {
    const Edges x = edges_of(contact->shortfall - contact->step * length);
    const Edges s = edges_of(contact->step);
    const Edges p{only(x.y_plus > 0, s.y_plus), only(x.y_minus > 0, s.y_minus),
                  only(x.z_plus > 0, s.z_plus), only(x.z_minus > 0, s.z_minus)};
    const auto times = [&](const Edges& e) {
      return p.y_plus * e.y_plus + p.y_minus * e.y_minus + p.z_plus * e.z_plus +
             p.z_minus * e.z_minus;
    };
    sum.slope -= contact->stiffness * times(x);
    sum.curvature += contact->stiffness * times(s);
  }
  return sum;
}

// How far to go along the step: Newton's method again, kept inside a bracket. It is 1 in the worlds
// that are not `searching`.
inline Lane search_line(const Block& b, Lane decrement, Mask searching) {
  if (!any(searching)) return splat(1);
  constexpr int kMostTrials = 20;
  constexpr float kFlatEnough = 0.05f;  // Of the slope at the start.
  // At the start the whole cost has the slope -decrement and the curvature decrement. What the
  // constraints do not account for is the inertia's part, which is quadratic.
  const Derivatives start = constraint_derivatives(b, Lane{});
  const Lane inertia = max(decrement - start.curvature, 1e-6f * decrement);
  Lane length = splat(1), low{}, high = splat(kInfinity);
  Lane low_slope = -decrement, high_slope{};
  for (int trial = 0; trial < kMostTrials && any(searching); ++trial) {
    const Derivatives here = constraint_derivatives(b, length);
    const Lane slope = (here.slope - start.slope) + inertia * length - decrement;
    searching &= abs(slope) > kFlatEnough * decrement;
    const Mask beyond = slope > 0;
    low = select(beyond, low, length), low_slope = select(beyond, low_slope, slope);
    high = select(beyond, length, high), high_slope = select(beyond, slope, high_slope);
    const Lane newton = length - slope / (inertia + here.curvature);
    const Lane secant = clamp(low_slope / (low_slope - high_slope), 0.1f, 0.9f);
    const Mask inside = ((newton > low) & (newton < high)) | (high == kInfinity);
    length = select(searching, select(inside, newton, low + (high - low) * secant), length);
  }
  return length;
}

inline void advance(Block& b, Lane length) {
  for (int dof = 0; dof < b.nv; ++dof) b.links[dof].qacc += b.links[dof].step * length;
  for (Contact* contact : b.active)
    contact->shortfall = contact->shortfall - contact->step * length;
}

// Brings up to date what only a further iteration needs.
inline void rebalance(Block& b, Lane length) {
  for (int dof = 0; dof < b.nv; ++dof) {
    Link& link = b.links[dof];
    link.torque -= b.dof_armature[dof] * link.step * length;
    if (!b.model.links[dof].has_body) continue;
    link.force = link.force - link.inertia * link.acceleration * length;
  }
  for (JointRow& row : b.joint_rows) row.pull -= row.stiffness * b.links[row.dof].step * length;
}

inline void solve(Block& b) {
  // Full steps find the constraints that push sooner, but only a search is sure to converge.
  constexpr int kBoldSteps = 2;
  Mask working = ~Mask{};
  Lane enough{};
  for (int iteration = 0; iteration < b.options.iterations; ++iteration) {
    const Lane decrement = find_step(b);
    // The second term is where float32 can no longer tell better from worse.
    if (!iteration) enough = b.tolerance[0] + 1e-12f * decrement;
    const Mask open = working & (decrement > enough), searching = open & changes_regime(b);
    const Mask unfinished = searching | (open & is_long_step(b));
    if (!any(unfinished)) return advance(b, only(working, splat(1)));
    const bool is_bold = iteration < kBoldSteps;
    const Lane length = only(working, is_bold ? splat(1) : search_line(b, decrement, searching));
    advance(b, length);
    rebalance(b, length);
    working = unfinished;
  }
}
