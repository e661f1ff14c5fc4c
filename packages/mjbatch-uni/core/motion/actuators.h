// From controls and activations to the actuators' forces on the joints.
#pragma once

#include "motion/frames.h"
#include "motion/lines.h"

INLINE Range bounds_of(Mask limited, const Range& range) {
  return {select(limited, range.low, splat(-kInfinity)),
          select(limited, range.high, splat(kInfinity))};
}

// Folds the control or the activation into the actuator's law.
INLINE void drive(Block& b, int index, Lane input) {
  const ActuatorSpec& spec = b.model.actuators[index];
  const Vec3& gain = b.actuator_gainprm[index];
  Vec3 terms = (spec.has_affine_gain ? gain : Vec3{gain.x, {}, {}}) * input;
  if (spec.has_bias) terms = terms + b.actuator_biasprm[index];
  Actuator& actuator = b.actuators[index];
  actuator.constant = terms.x;
  actuator.by_position = terms.y * actuator.gear;
  actuator.by_velocity = terms.z * actuator.gear;
}

inline void prepare_actuators(Block& b) {
  b.act_rates.resize(b.act.size());
  for (int index = 0; index < count(b.actuators); ++index) {
    const ActuatorSpec& spec = b.model.actuators[index];
    Actuator& actuator = b.actuators[index];
    const Range range = bounds_of(b.actuator_ctrllimited[index], b.actuator_ctrlrange[index]);
    actuator.control = clamp(b.ctrl[index], range.low, range.high);
    b.diverged |= is_wild(actuator.control);
    actuator.limit = bounds_of(b.actuator_forcelimited[index], b.actuator_forcerange[index]);
    drive(b, index, actuator.control);
    if (spec.dynamics == kNoDynamics) continue;
    const auto exact = [](float h, float time) { return -time * std::expm1(-h / time); };
    actuator.act_step = b.timestep[0];
    if (spec.dynamics != kExactFilter) continue;
    actuator.act_step = each_lane(exact, b.timestep[0], at_least(b.actuator_dynprm[index], kTiny));
  }
}

// The actuator's activation after a step at `rate`.
INLINE Lane next_act(const Block& b, int index, Lane rate) {
  const Range range = bounds_of(b.actuator_actlimited[index], b.actuator_actrange[index]);
  const Lane next = b.act[b.model.actuators[index].act] + rate * b.actuators[index].act_step;
  return clamp(next, range.low, range.high);
}

// The lines of the actuators on sites, ball joints and free joints. They include the gear.
inline void place_transmissions(Block& b) {
  for (int index = 0; index < count(b.actuators); ++index) {
    const ActuatorSpec& spec = b.model.actuators[index];
    if (spec.transmission < kInChild) continue;
    const Wrench& gear = b.actuator_gear[index];
    Line& line = b.lines[spec.line];
    if (spec.transmission == kOnSite) {
      const Frame site = site_frame(b, spec.target);
      const Mat3 axes = matrix(site.pose.quat);
      clear(line);
      add_wrench(b, line, site.link, wrench_on(site, axes * gear.force, axes * gear.torque));
    } else {
      const LinkSpec& link = b.model.links[spec.target];
      const bool is_free = link.kind == kFree;
      const Quat turn = unit(quat_at(b.qpos, link.qpos + 3 * is_free));
      Vec3 axis = is_free ? gear.torque : gear.force;
      if (spec.transmission == kInParent) axis = rotate(inverse(turn), axis);
      for (int i = 0; i < 3; ++i) {
        line.jacobian[2 - i] = axis[i];
        if (is_free) line.jacobian[5 - i] = gear.force[i];
      }
      if (!is_free) line.length = dot(rotation_vector(turn), axis);
    }
    line.velocity = velocity_of(b, line);
  }
}

// Its position and its velocity, before the gear.
INLINE std::array<Lane, 2> motion_of_actuator(const Block& b, const ActuatorSpec& spec) {
  if (spec.line >= 0) return {b.lines[spec.line].length, b.lines[spec.line].velocity};
  return {b.qpos[b.model.links[spec.target].qpos], b.qvel[spec.target]};
}

// A position servo on a ball joint turns the short way to its target.
inline Lane nearest_target(const Block& b, int index, Lane target) {
  const ActuatorSpec& spec = b.model.actuators[index];
  if (spec.transmission == kOnSite || b.model.links[spec.target].kind != kBall) return target;
  if (spec.has_affine_gain || !spec.has_bias || spec.dynamics != kNoDynamics) return target;
  const Lane period = 2 * kPi * norm(b.actuator_gear[index].force);
  const Mask is_servo =
      (b.actuator_gainprm[index].x == -b.actuator_biasprm[index].y) & (period > 0);
  const Lane length = b.lines[spec.line].length;
  return select(is_servo, length + wrapped(target - length, period), target);
}

inline void update_input(Block& b, int index) {
  const ActuatorSpec& spec = b.model.actuators[index];
  Lane input = b.actuators[index].control;
  if (spec.dynamics != kNoDynamics) {
    const Lane act = b.act[spec.act], time = at_least(b.actuator_dynprm[index], kTiny);
    const Lane rate = spec.dynamics == kIntegrator ? input : (input - act) / time;
    b.act_rates[spec.act] = rate;
    input = spec.is_early ? next_act(b, index, rate) : act;
  }
  drive(b, index, spec.transmission >= kInChild ? nearest_target(b, index, input) : input);
}

// Keeps `value` within `range`. Where it is at an end, it no longer depends on any velocity.
INLINE void saturate(Lane& value, Lane& damping, const Range& range) {
  damping = only((value > range.low) & (value < range.high), damping);
  value = clamp(value, range.low, range.high);
}

inline void actuate_lines(Block& b) {
  for (int index = 0; index < count(b.actuators); ++index) {
    const ActuatorSpec& spec = b.model.actuators[index];
    if (spec.line < 0) continue;
    Actuator& actuator = b.actuators[index];
    Line& line = b.lines[spec.line];
    if (spec.transmission == kOnTendon) {  // Its actuators share its limit in proportion.
      const auto [low, high] =
          bounds_of(b.tendon_actfrclimited[spec.line], b.tendon_actfrcrange[spec.line]);
      const Lane allowed = clamp(line.actuation, low, high);
      const Mask within = allowed == line.actuation;
      actuator.force *= select(within, splat(1), allowed / line.actuation);
      actuator.damping = only(within, actuator.damping);
    }
    saturate(actuator.force, actuator.damping, actuator.limit);
    line.tension += actuator.gear * actuator.force;
    line.actuator_damping += actuator.gear * actuator.damping;
  }
  for (const Line& line : b.lines) {
    if (!any(line.tension != 0)) continue;
    spread(line, line.tension, [&](int dof) -> Lane& { return b.states[dof].actuation; });
  }
}

// Finds the force on each joint that bears the compensated weight.
inline void find_compensation(Block& b) {
  b.wrenches.assign(b.nv + 1, Spatial{});
  for (int dof = b.nv - 1; dof >= 0; --dof) {
    const LinkSpec& spec = b.model.links[dof];
    const LinkState& state = b.states[dof];
    const Moment& uplift = b.uplifts[dof];
    Spatial sum = b.wrenches[dof];
    if (spec.has_body) {
      const Vec3 moment = state.pos * uplift.mass + state.axes * uplift.sum;
      sum = sum - Spatial{cross(moment, b.gravity[0]), b.gravity[0] * uplift.mass};
    }
    b.wrenches[spec.parent] = b.wrenches[spec.parent] + sum;
    b.compensation[dof] = dot(b.links[dof].motion, sum);
    b.states[dof].actuation += only(b.jnt_actgravcomp[spec.joint], b.compensation[dof]);
  }
}

inline void actuate(Block& b) {
  for (LinkState& state : b.states) state.actuation = state.actuator_damping = Lane{};
  for (Line& line : b.lines) line.actuation = line.tension = line.actuator_damping = Lane{};
  for (int index = 0; index < count(b.actuators); ++index) {
    const ActuatorSpec& spec = b.model.actuators[index];
    Actuator& actuator = b.actuators[index];
    if (spec.dynamics != kNoDynamics || spec.transmission >= kInChild) update_input(b, index);
    const auto [position, velocity] = motion_of_actuator(b, spec);
    actuator.force =
        actuator.constant + actuator.by_position * position + actuator.by_velocity * velocity;
    actuator.damping = -actuator.by_velocity;
    if (spec.line >= 0) {
      b.lines[spec.line].actuation += actuator.force;
      continue;
    }
    saturate(actuator.force, actuator.damping, actuator.limit);
    b.states[spec.target].actuation += actuator.gear * actuator.force;
    b.states[spec.target].actuator_damping += actuator.gear * actuator.damping;
  }
  if (!b.lines.empty()) actuate_lines(b);
  if (!b.uplifts.empty()) find_compensation(b);
  for (int dof = 0; dof < b.nv; ++dof) {
    if (!b.mounts[dof].has_force_limit) continue;
    const int joint = b.model.links[dof].joint;
    saturate(b.states[dof].actuation, b.states[dof].actuator_damping,
             bounds_of(b.jnt_actfrclimited[joint], b.jnt_actfrcrange[joint]));
  }
}
