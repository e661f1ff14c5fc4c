// The fourth-order Runge-Kutta integrator, with Munthe-Kaas's correction for the turns.
#pragma once

#include "motion/integrator.h"

inline void save(std::vector<Lane>& copy, const Field<Lane>& field) {
  copy.assign(&field[0], &field[0] + field.size());
}

// Sets the state to that at the step's start, plus `time` of the given rates.
inline void step_from_start(Block& b, const Lane* velocity, const Lane* acceleration, Lane time) {
  const Stages& s = b.stages;
  std::copy(s.qpos.begin(), s.qpos.end(), &b.qpos[0]);
  std::copy(s.act.begin(), s.act.end(), &b.act[0]);
  move_joints(b, velocity, time);
  for (int dof = 0; dof < b.nv; ++dof) b.qvel[dof] = s.qvel[dof] + time * acceleration[dof];
}

// Replaces `rates`, which led to this stage over `time`, with its own: how fast the displacement
// from the step's start grows. For a turn that is not quite the spin.
inline void find_displacement_rates(const Block& b, Lane* rates, Lane time) {
  for (int dof = 0; dof < b.nv; ++dof) {
    const LinkSpec& spec = b.model.links[dof];
    if (spec.kind == kFurther) continue;
    const int turning = dof + straight_dofs(spec);
    std::copy(&b.qvel[dof], &b.qvel[turning], rates + dof);
    if (spec.kind < kFree) continue;
    const Vec3 turned = Vec3{rates[turning], rates[turning + 1], rates[turning + 2]} * time;
    const Vec3 spin = vec3_at(b.qvel, turning), lead = cross(turned, spin);
    const Vec3 rate = spin + lead * splat(0.5f) + cross(turned, lead) * splat(1.f / 12);
    for (int i = 0; i < 3; ++i) rates[turning + i] = rate[i];
  }
}

// The accelerations of the present state are known. `evaluate(is_last)` finds those of each later
// one.
template <class Evaluate>
INLINE void integrate_runge_kutta(Block& b, Evaluate evaluate) {
  Stages& s = b.stages;
  save(s.qpos, b.qpos), save(s.qvel, b.qvel), save(s.act, b.act), save(s.rates, b.qvel);
  s.velocity.assign(b.nv, Lane{}), s.acceleration.assign(b.nv, Lane{});
  s.act_rate.assign(s.act.size(), Lane{});
  for (int stage = 0;; ++stage) {
    keep_accelerations(b);
    const float weight = stage % 3 ? 1.f / 3 : 1.f / 6;
    for (int dof = 0; dof < b.nv; ++dof) {
      s.velocity[dof] += weight * s.rates[dof];
      s.acceleration[dof] += weight * b.qacc_warmstart[dof];
    }
    for (int i = 0; i < count(s.act); ++i) s.act_rate[i] += weight * b.act_rates[i];
    if (stage == 3) break;
    const Lane time = b.timestep[0] * (stage < 2 ? 0.5f : 1.f);
    step_from_start(b, s.rates.data(), &b.qacc_warmstart[0], time);
    for (int i = 0; i < count(s.act); ++i) b.act[i] += time * b.act_rates[i];
    evaluate(stage == 2);
    find_displacement_rates(b, s.rates.data(), time);
  }
  step_from_start(b, s.velocity.data(), s.acceleration.data(), b.timestep[0]);
  advance_acts(b, s.act_rate);
  for (int dof = 0; dof < b.nv; ++dof) b.links[dof].qacc = s.acceleration[dof];
}
