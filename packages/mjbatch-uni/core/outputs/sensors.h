// MuJoCo's sensors, as far as `SensorKind` lists them.
#pragma once

#include "motion/kinematics.h"
#include "outputs/subtrees.h"
#include "solver/rows.h"

inline void sense_limit(const Block& b, const SensorSpec& sensor, Reading out) {
  const bool of_tendon = sensor.kind >= kTendonLimitPos;
  const int i = sensor.index, line = of_tendon ? i : b.model.links[i].line;
  const bool is_ball = !of_tendon && line >= 0;
  const Limit limit = of_tendon ? limit_of_tendon(b, i) : limit_of_joint(b, i);
  const Lane position = line < 0 ? b.qpos[b.model.links[i].qpos] : b.lines[line].length;
  const Lane velocity = line < 0 ? b.qvel[i] : b.lines[line].velocity;
  const Mask at_lower = is_ball ? Mask{} : limit.depth(position, 1) > 0;
  const Lane depth = select(at_lower, limit.depth(position, 1), limit.depth(position, -1));
  Lane value = sensor.stage == kPositionStage ? -depth : select(at_lower, velocity, -velocity);
  if (sensor.stage == kForceStage) {
    value = Lane{};
    for (const Row& row : line < 0 ? b.joint_rows : b.line_rows) {
      if (!row.is_limit || row.index != (line < 0 ? i : line)) continue;
      value += only(at_lower == (row.bounds.low == 0), abs(row_force(row, row.pull)));
    }
  }
  out.add(only(limit.is_set & (depth > 0), value));
}

inline void sense_mechanism(const Block& b, const SensorSpec& sensor, Reading out) {
  const int i = sensor.index;
  switch (sensor.kind) {
    case kJointPos:
      return out.add(b.qpos[b.model.links[i].qpos]);
    case kJointVel:
      return out.add(b.qvel[i]);
    case kJointActuatorForce:
      return out.add(b.states[i].actuation);
    case kBallQuat:
      return out.add(unit(quat_at(b.qpos, b.model.links[i].qpos)));
    case kBallAngVel:
      return out.add(vec3_at(b.qvel, i));
    case kTendonPos:
      return out.add(b.lines[i].length);
    case kTendonVel:
      return out.add(b.lines[i].velocity);
    case kTendonActuatorForce: {
      Lane sum{};
      for (int index = 0; index < count(b.actuators); ++index) {
        if (b.model.actuators[index].line == i) sum += b.actuators[index].force;
      }
      return out.add(sum);
    }
    case kActuatorPos:
    case kActuatorVel: {
      const ActuatorSpec& spec = b.model.actuators[i];
      const auto [position, velocity] = motion_of_actuator(b, spec);
      return out.add(b.actuators[i].gear * (sensor.kind == kActuatorPos ? position : velocity));
    }
    case kActuatorForce:
      return out.add(b.actuators[i].force);
    default:
      return sense_limit(b, sensor, out);
  }
}

inline void sense_frame(Block& b, const SensorSpec& sensor, Reading out) {
  const FrameSpec &own = b.model.frames[sensor.index], &other = b.model.frames[sensor.index + 1];
  const Frame frame = frame_at(b, own), base = frame_at(b, other);
  const Vec3 apart =
      (b.states[frame.link].origin - b.states[base.link].origin) + (frame.pose.pos - base.pose.pos);
  const Quat to_base = inverse(base.pose.quat), to_own = inverse(frame.pose.quat);
  switch (sensor.kind) {
    case kFramePos:
      return out.add(rotate(to_base, apart));
    case kFrameQuat:
      return out.add(to_base * frame.pose.quat);
    case kFrameXAxis:
    case kFrameYAxis:
    case kFrameZAxis:
      return out.add(matrix(to_base * frame.pose.quat)[sensor.kind - kFrameXAxis]);
    case kFrameLinVel:
      return out.add(rotate(to_base, frame.velocity - base.velocity - cross(base.spin, apart)));
    case kFrameAngVel:
      return out.add(rotate(to_base, frame.spin - base.spin));
    case kFrameLinAcc:
      return out.add(acceleration_of(b, frame).linear);
    case kFrameAngAcc:
      return out.add(acceleration_of(b, frame).angular);
    case kVelocimeter:
      return out.add(rotate(to_own, frame.velocity));
    case kGyro:
      return out.add(rotate(to_own, frame.spin));
    case kAccelerometer:
      return out.add(rotate(to_own, acceleration_of(b, frame).linear));
    case kMagnetometer:
      return out.add(rotate(to_own, b.magnetic[0]));
    case kForce:
      return out.add(rotate(to_own, b.wrenches[own.body].linear));
    case kTorque: {
      const Spatial& wrench = b.wrenches[own.body];
      return out.add(rotate(to_own, wrench.angular - cross(frame.point, wrench.linear)));
    }
    default:
      return out.add(only(is_inside(solids_at(b, other), frame.point), splat(1)));
  }
}

inline void measure(Block& b, const SensorSpec& sensor, Lane cutoff) {
  Reading out{&b.sensordata[sensor.address]};
  const int i = sensor.index;
  switch (sensor.kind) {
    case kTouch:
      return out.add(sense_touch(b, b.model.frames[i]));
    case kRangefinder:
      return sense_range(b, sensor, out);
    case kSubtreeCom:
      return out.add(b.focus + b.subtrees[i].sum);
    case kSubtreeLinVel:
      return out.add(momentum_of_subtree(b, i).linear * (1 / at_least(b.subtrees[i].mass, kTiny)));
    case kSubtreeAngMom:
      return out.add(momentum_of_subtree(b, i).angular);
    case kPotentialEnergy:
      return out.add(potential_energy(b));
    case kKineticEnergy:
      return out.add(kinetic_energy(b));
    case kDistanceInLanes:
      return out.add(distance_in_lanes(b, sensor, cutoff));
    case kDistance:
    case kNormal:
    case kFromTo:
      return sense_separation(b, sensor, cutoff, out);
    case kContact:
      return sense_contacts(b, sensor, out);
    default:
      return sensor.kind < kFramePos ? sense_mechanism(b, sensor, out)
                                     : sense_frame(b, sensor, out);
  }
}

// Whether a bound sensor of `stage` has a kind from `first` to `last`.
inline bool senses(const Block& b, Stage stage, SensorKind first, SensorKind last) {
  return b.sensordata.is_bound() &&
         std::any_of(b.model.sensors.begin(), b.model.sensors.end(), [&](const SensorSpec& sensor) {
           return sensor.stage == stage && sensor.kind >= first && sensor.kind <= last;
         });
}

inline void report_sensors(Block& b, Stage stage) {
  if (!b.sensordata.is_bound()) return;
  if (senses(b, stage, kFrameLinAcc, kTorque) && stage == kForceStage) accelerate_links(b);
  if (senses(b, stage, kForce, kTorque)) find_interactions(b);
  if (senses(b, stage, kRangefinder, kRangefinder)) place_targets(b);
  if (senses(b, stage, kSubtreeCom, kSubtreeAngMom)) find_subtree_centres(b);
  for (int index = 0; index < count(b.model.sensors); ++index) {
    const SensorSpec& sensor = b.model.sensors[index];
    if (sensor.stage != stage) continue;
    const Lane cutoff = b.sensor_cutoff[index], most = select(cutoff > 0, cutoff, splat(kInfinity));
    measure(b, sensor, cutoff);
    const int end = sensor.address + sensor.size;
    for (int i = sensor.address; sensor.has_cutoff && i < end; ++i) {
      b.sensordata[i] = clamp(b.sensordata[i], -most, most);
    }
    b.sensordata.store(b.worlds, sensor.address, end);
  }
}
