// What can be done with any line, given its Jacobian.
#pragma once

#include "block.h"

INLINE void clear(Line& line) { std::fill(line.jacobian.begin(), line.jacobian.end(), Lane{}); }

INLINE Lane& entry_of(Line& line, int dof) {
  return line.jacobian[std::find(line.dofs.begin(), line.dofs.end(), dof) - line.dofs.begin()];
}

// Makes a unit of force along the line also put `wrench` on `link`.
inline void add_wrench(const Block& b, Line& line, int link, const Spatial& wrench) {
  for (int i = 0; i < count(line.dofs); ++i) {
    const int dof = line.dofs[i];
    if (carries(b, dof, link)) line.jacobian[i] += dot(b.links[dof].motion, wrench);
  }
}

// The line's rate, if each joint has the rate `of_joint(dof)`.
template <class OfJoint>
INLINE Lane rate_of(const Line& line, OfJoint of_joint) {
  Lane sum{};
  for (int i = 0; i < count(line.dofs); ++i) sum += line.jacobian[i] * of_joint(line.dofs[i]);
  return sum;
}

inline Lane velocity_of(const Block& b, const Line& line) {
  return rate_of(line, [&](int dof) { return b.qvel[dof]; });
}
inline Lane qacc_of(const Block& b, const Line& line) {
  return rate_of(line, [&](int dof) { return b.links[dof].qacc; });
}

// Adds the joint forces of a force along the line to each `on_joint(dof)`.
template <class OnJoint>
INLINE void spread(const Line& line, Lane force, OnJoint on_joint) {
  for (int i = 0; i < count(line.dofs); ++i) on_joint(line.dofs[i]) += line.jacobian[i] * force;
}
