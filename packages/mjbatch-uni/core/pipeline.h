// The three things that can be done to a block of worlds, stage by stage.
#pragma once

#include "motion/constants.h"
#include "motion/forces.h"
#include "motion/prepare.h"
#include "motion/runge_kutta.h"
#include "outputs/outputs.h"
#include "solver/solver.h"

inline void begin(Block& b, bool follow_mocap) {
  for (AnyField* field : b.varying) field->load(b.worlds);
  mount_bodies(b, follow_mocap);
  merge_inertias(b);
  merge_rotors(b);
}

inline void publish_all(const Block& b, Role role) {
  for (const AnyField* field : b.varying) {
    if (field->role == role) b.publish(*field);
  }
}

inline void find_motion(Block& b) {
  place_links(b);
  place_shapes(b);
  move_links(b);
  if (b.lines.empty()) return;
  place_tendons(b);
  place_transmissions(b);
  place_ball_angles(b);
}

inline void find_accelerations(Block& b) {
  place_inertias(b);
  apply_forces(b);
  solve(b);
}

inline void evaluate(Block& b) {
  find_motion(b);
  actuate(b);
  find_accelerations(b);
}

// Calls `report` for each stage beyond `after`, up to `last`.
inline void each_stage(Block& b, Stage after, Stage last, void (*report)(Block&, Stage)) {
  for (int stage = after + 1; stage <= last; ++stage) report(b, Stage(stage));
}

// Reports the stages up to `stage`, at the present state.
inline void forward(Block& b, Stage stage) {
  if (stage == kNoStage) return;
  find_motion(b);
  if (stage == kForceStage) actuate(b);
  if (stage == kForceStage && needs_solver(b)) {
    find_accelerations(b);
  } else if (senses(b, kPositionStage, kContact, kContact) ||
             senses(b, kVelocityStage, kContact, kContact)) {
    find_contacts(b);
  }
  each_stage(b, kNoStage, stage, report_fields);
  each_stage(b, kNoStage, stage, report_sensors);
}

// Takes `steps` steps, which may be none. The stages beyond `stage` are reported as the last step
// found them, as after `mj_step`: of a Runge-Kutta step, the first sensors and the last fields.
inline void step(Block& b, int steps, Stage stage) {
  begin(b, true);
  mount_shapes(b);
  b.diverged = is_wild_state(b);
  if (steps || stage == kForceStage) prepare_forces(b), prepare_joint_friction(b);
  for (int left = steps; left > 0; --left) {
    const Stage fresh = left == 1 ? stage : kForceStage;
    evaluate(b);
    each_stage(b, fresh, kForceStage, report_sensors);
    if (!b.options.is_runge_kutta) {
      each_stage(b, fresh, kForceStage, report_fields);
      integrate(b);
    } else {
      integrate_runge_kutta(b, [&](bool is_last) {
        evaluate(b);
        if (is_last) each_stage(b, fresh, kVelocityStage, report_fields);
      });
      if (fresh < kForceStage) report_forces(b);
    }
    restart_wild_worlds(b);
  }
  if (steps) publish_all(b, kState);
  forward(b, stage);
}

inline void set_const(Block& b) {
  begin(b, false);
  set_constants(b);
  publish_all(b, kConstant);
}
