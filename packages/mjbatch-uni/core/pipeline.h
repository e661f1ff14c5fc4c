// The three things that can be done to a block of worlds, stage by stage.
#pragma once

#include "constants.h"
#include "forces.h"
#include "integrator.h"
#include "outputs.h"
#include "solver.h"

inline void begin(Block& b) {
  for (AnyField* field : b.all) {
    if (field->role != kOutput && !field->is_shared()) field->load(b.worlds);
  }
  b.diverged = Mask{};
  mount_bodies(b);
  merge_inertias(b);
  mount_shapes(b);
}

inline void publish_all(const Block& b, Role role) {
  for (const AnyField* field : b.all) {
    if (field->role == role) b.publish(*field);
  }
}

inline void find_motion(Block& b) {
  place_links(b);
  place_shapes(b);
  move_links(b);
}

inline void find_accelerations(Block& b) {
  place_inertias(b);
  apply_forces(b);
  find_joint_rows(b);
  find_contacts(b);
  find_couplings(b);
  solve(b);
}

// Reports the stages up to `stage`, at the present state.
inline void forward(Block& b, Stage stage) {
  check_state(b);
  if (stage == kNoStage) return;
  find_motion(b);
  report_positions(b);
  if (stage >= kVelocityStage) report_velocities(b);
  if (stage < kForceStage) return;
  actuate(b);
  if (needs_solver(b)) find_accelerations(b);
  report_forces(b);
}

// Takes `steps` steps, which may be none. The stages beyond `stage` are reported as the last step
// found them, as after `mj_step`.
inline void step(Block& b, int steps, Stage stage) {
  begin(b);
  if (steps || stage == kForceStage) prepare_forces(b);
  for (int left = steps; left > 0; --left) {
    check_state(b);
    find_motion(b);
    actuate(b);
    find_accelerations(b);
    if (left == 1) {
      if (stage < kPositionStage) report_positions(b);
      if (stage < kVelocityStage) report_velocities(b);
      if (stage < kForceStage) report_forces(b);
    }
    integrate(b);
  }
  if (steps) publish_all(b, kState);
  forward(b, stage);
}

inline void set_const(Block& b) {
  begin(b);
  set_constants(b);
  publish_all(b, kConstant);
}
