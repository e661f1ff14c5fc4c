// Finds the accelerations that minimize MuJoCo's convex cost, by Newton's method.
//
// The cost is quadratic as long as no constraint starts or stops pushing, and no slide in an
// elliptic cone turns. So a full step over which none does ends at the minimum itself. A world that
// is done takes steps of length zero from then on.
#pragma once

#include "solver/equalities.h"
#include "solver/newton_step.h"
#include "solver/rows.h"

// Calls `visit(row, step)`, with the acceleration that the solver's step would add along the row.
template <class Visit>
INLINE void each_row(Block& b, Visit visit) {
  for (Row& row : b.joint_rows) visit(row, b.links[row.index].step);
  for (Row& row : b.line_rows) visit(row, b.lines[row.index].step);
}

// The worlds in which the cost is not one quadratic all along the full step.
template <class Cone>
inline Mask bends(Block& b) {
  Mask changes{};
  each_row(b, [&](const Row& row, Lane step) {
    const Lane after = row.pull - row.stiffness * step;
    changes |= (row.pull > row.bounds.low) ^ (after > row.bounds.low);
    changes |= (row.pull < row.bounds.high) ^ (after < row.bounds.high);
  });
  for (const Contact* contact : b.live) changes |= Cone::bends(*contact);
  return changes;
}

struct Stride {
  Mask is_long;  // Beside stiff contacts, rounding spoils up to a thousandth of a step. Another
                 // mends it.
  Mask is_lost;  // In the rounding of the accelerations, as when a world is about to diverge.
};

inline Stride stride_of(const Block& b) {
  constexpr float kLong = 0.25f;  // In the velocity that it adds to a joint.
  Lane longest{}, greatest{};
  for (int dof = 0; dof < b.nv; ++dof) {
    longest = max(longest, abs(b.links[dof].step)),
    greatest = max(greatest, abs(b.links[dof].qacc));
  }
  return {longest * b.timestep[0] > kLong, longest < 1e-6f * greatest};
}

// Of the constraints' part of the cost, `length` along the step.
template <class Cone>
inline Derivatives constraint_derivatives(Block& b, Lane length) {
  Derivatives sum{};
  each_row(b, [&](const Row& row, Lane step) {
    const Lane rate = row.stiffness * step, pull = row.pull - rate * length;
    sum.slope -= row_force(row, pull) * step;
    sum.curvature += only(is_elastic(row, pull), rate * step);
  });
  for (const Contact* contact : b.live) Cone::add_derivatives(*contact, length, sum);
  return sum;
}

// How far to go along the step: Newton's method again, kept inside a bracket. It is 1 in the worlds
// that are not `searching`.
template <class Cone>
inline Lane search_line(Block& b, Lane decrement, Mask searching) {
  if (!any(searching)) return splat(1);
  constexpr int kMostTrials = 20;
  constexpr float kFlatEnough = 0.05f;  // Of the slope at the start.
  // At the start the whole cost has the slope -decrement and the curvature decrement. What the
  // constraints do not account for is the inertia's part, which is quadratic.
  const Derivatives start = constraint_derivatives<Cone>(b, Lane{});
  const Lane inertia = max(decrement - start.curvature, 1e-6f * decrement);
  Lane length = splat(1), low{}, high = splat(kInfinity);
  Lane low_slope = -decrement, high_slope{};
  for (int trial = 0; trial < kMostTrials && any(searching); ++trial) {
    const Derivatives here = constraint_derivatives<Cone>(b, length);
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

// With `rebalance`, it also brings up to date what only a further iteration needs.
template <int n, bool rebalance>
inline void advance(Block& b, Lane length) {
  each_row(b, [&](Row& row, Lane step) { row.pull -= row.stiffness * step * length; });
  for (Contact* contact : b.live) {
    for (int i = 0; i < n; ++i) contact->shortfall[i] -= contact->step[i] * length;
  }
  for (int dof = 0; dof < b.nv;
       ++dof) {  // The next sweep starts with the last, which is then cached.
    Link& link = b.links[dof];
    const Lane step = link.step * length;
    link.qacc += link.step * length;
    if (!rebalance) continue;
    link.torque -= link.armature * step;
    if (b.model.links[dof].has_body)
      link.force = link.force - link.inertia * link.acceleration * length;
  }
  if (rebalance) accelerate_tendons(b, [&](int dof) { return b.links[dof].step * length; });
}

inline void keep_working(Block& b, Mask working) {
  b.working = working;
  b.live.clear(), b.live_couplings.clear();
  for (Contact* contact : b.active) {
    if (any(contact->used & working)) b.live.push_back(contact);
  }
  for (int index = 0; index < b.coupled; ++index) {
    if (any(b.couplings[index].contact->used & working))
      b.live_couplings.push_back(&b.couplings[index]);
  }
}

template <class Cone>
inline void minimize(Block& b) {
  constexpr int kMostIterations = 100;
  // Full steps find the constraints that push sooner, but only a search is sure to converge.
  const int bold_steps = b.options.is_elliptic ? 0 : 2;
  find_couplings<Cone::kSize>(b);
  const Mask& working = b.working;
  keep_working(b, ~Mask{});
  Lane enough{};
  for (int iteration = 0; iteration < kMostIterations; ++iteration) {
    const Lane decrement = find_step<Cone>(b);
    // The second term is where float32 can no longer tell better from worse.
    if (!iteration) enough = b.tolerance[0] + 1e-12f * decrement;
    const Stride stride = stride_of(b);
    const Mask open = working & (decrement > enough) & ~stride.is_lost,
               searching = open & bends<Cone>(b);
    const Mask unfinished = searching | (open & stride.is_long);
    if (!any(unfinished)) return advance<Cone::kSize, false>(b, only(working, splat(1)));
    const bool is_bold = iteration < bold_steps;
    const Lane length =
        only(working, is_bold ? splat(1) : search_line<Cone>(b, decrement, searching));
    advance<Cone::kSize, true>(b, length);
    keep_working(b, unfinished);
  }
}

template <template <int> class Cone>
inline void minimize_with(Block& b) {
  const int size = b.options.contact_size;
  size == 3 ? minimize<Cone<3>>(b) : size == 4 ? minimize<Cone<4>>(b) : minimize<Cone<6>>(b);
}

inline void solve(Block& b) {
  b.joint_rows.clear(), b.line_rows.clear();
  find_joint_rows(b);
  find_tendon_rows(b);
  find_equalities(b);
  find_contacts(b);
  b.options.is_elliptic ? minimize_with<Ellipse>(b) : minimize_with<Pyramid>(b);
}
