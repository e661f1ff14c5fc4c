// The part of `mj_setConst` that the physics here depends on: how readily each joint and body
// yields to a force at `qpos0`. These inverse weights scale the softness of every constraint.
#pragma once

#include "articulated.h"
#include "kinematics.h"

// Finds the diagonal of inv(M), and each link's `mobility`, J inv(M) J', from its parent's.
inline void find_mobilities(Block& b) {
  for (int dof = 0; dof < b.nv; ++dof) b.links[dof].diagonal = b.dof_armature[dof];
  sweep_to_roots(b);
  for (int dof = 0; dof < b.nv; ++dof) {
    const Link& link = b.links[dof];
    const Sym6& above = b.mobility[b.model.links[dof].parent];
    const Spatial recoil = above * link.gain;
    const Lane own = link.compliance + dot(link.gain, recoil);
    b.dof_invweight0[dof] = own;
    b.mobility[dof] =
        above + outer(link.motion, link.motion * own - recoil) + outer(-recoil, link.motion);
  }
}

inline void set_constants(Block& b) {
  for (int i = 0; i < b.qpos.size(); ++i) b.qpos[i] = b.qpos0[i];
  place_links(b);
  place_inertias(b);
  find_mobilities(b);
  for (int dof = 0; dof < b.nv; ++dof) {
    if (b.model.links[dof].kind != kFree) continue;
    for (const int first : {dof, dof + 3}) {
      const Lane mean = dot(vec3_at(b.dof_invweight0, first), constant(1, 1, 1)) / 3;
      put(b.dof_invweight0, first, Vec3{mean, mean, mean});
    }
  }
  for (int body = 0; body < count(b.model.bodies); ++body) {
    const BodySpec& spec = b.model.bodies[body];
    const Sym6& mobility = b.mobility[spec.link];
    const Vec3 centre = centre_of_mass(b, body);
    Lane linear{};
    for (const Vec3& axis : {constant(1, 0, 0), constant(0, 1, 0), constant(0, 0, 1)}) {
      const Spatial push = force_at(axis, centre);
      linear += dot(push, mobility * push);
    }
    const Lane angular = mobility.angular.xx + mobility.angular.yy + mobility.angular.zz;
    b.body_invweight0[body] = {linear / 3, angular / 3};
    if (!spec.is_slider) continue;
    const Lane inverse_mass = 1 / at_least(b.body_mass[body], kTiny);
    b.body_invweight0[body] = {inverse_mass, Lane{}};
    for (int i = 0; i < spec.dofs; ++i) b.dof_invweight0[spec.first_dof + i] = inverse_mass;
  }
}
