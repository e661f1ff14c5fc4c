// MuJoCo's sensors, as far as `SensorKind` lists them.
#pragma once

#include "constraints.h"
#include "kinematics.h"

struct Frame {
  int link;
  Pose pose;  // From the link's origin.
  Vec3 spin, velocity;
};

inline Frame frame_at(const Block& b, const FrameSpec& spec) {
  Pose local{Vec3{}, no_rotation()};
  if (spec.kind == kInertialFrame) local = {b.body_ipos[spec.id], b.body_iquat[spec.id]};
  if (spec.kind == kGeomFrame) local = {b.geom_pos[spec.id], b.geom_quat[spec.id]};
  if (spec.kind == kSiteFrame) local = {b.site_pos[spec.id], b.site_quat[spec.id]};
  const int link = b.model.bodies[spec.body].link;
  const Pose pose = pose_on_body(b, spec.body, local);
  const Spatial& velocity = b.states[link].velocity;
  return {link, pose, velocity.angular, motion_at(velocity, pose.pos)};
}

// The frame's angular acceleration, and the linear one of its origin less gravity.
inline Spatial acceleration_of(const Block& b, const Frame& frame) {
  Spatial sum = b.states[frame.link].bias;
  for (int dof = frame.link; dof != b.nv; dof = b.model.links[dof].parent) {
    sum = sum + b.links[dof].motion * b.links[dof].qacc;
  }
  return {sum.angular, motion_at(sum, frame.pose.pos) + cross(frame.spin, frame.velocity)};
}

inline void sense_frame(Block& b, const SensorSpec& sensor) {
  const Frame frame = frame_at(b, b.model.frames[sensor.index]);
  const Frame base = frame_at(b, b.model.frames[sensor.index + 1]);
  const Vec3 apart =
      (b.states[frame.link].origin - b.states[base.link].origin) + (frame.pose.pos - base.pose.pos);
  const Quat to_base = inverse(base.pose.quat), to_own = inverse(frame.pose.quat);
  const auto give = [&](const auto& value) { put(b.sensordata, sensor.address, value); };
  switch (sensor.kind) {
    case kFramePos:
      return give(rotate(to_base, apart));
    case kFrameQuat:
      return give(to_base * frame.pose.quat);
    case kFrameXAxis:
      return give(matrix(to_base * frame.pose.quat).x);
    case kFrameYAxis:
      return give(matrix(to_base * frame.pose.quat).y);
    case kFrameZAxis:
      return give(matrix(to_base * frame.pose.quat).z);
    case kFrameLinVel:
      return give(rotate(to_base, frame.velocity - base.velocity - cross(base.spin, apart)));
    case kFrameAngVel:
      return give(rotate(to_base, frame.spin - base.spin));
    case kFrameLinAcc:
      return give(acceleration_of(b, frame).linear);
    case kFrameAngAcc:
      return give(acceleration_of(b, frame).angular);
    case kVelocimeter:
      return give(rotate(to_own, frame.velocity));
    case kGyro:
      return give(rotate(to_own, frame.spin));
    default:
      return give(rotate(to_own, acceleration_of(b, frame).linear));
  }
}

inline Lane least_distance(const Block& b, const SensorSpec& sensor, Lane cutoff) {
  Lane least = cutoff;
  for (int index = sensor.index; index < sensor.index + sensor.count; ++index) {
    const PairSpec& pair = b.model.distance_pairs[index];
    const Mask present = has_shapes(b, pair);
    collide(b, pair, [&](const Touch& touch) {
      least = select(present, min(least, touch.distance), least);
    });
  }
  return least;
}

inline Vec3 net_force(const Block& b, const SensorSpec& sensor) {
  Vec3 sum{};
  for (const Contact* contact : b.active) {
    Ints signs{};
    for (int lane = 0; lane < kLanes; ++lane) {
      signs[lane] = b.model.force_signs[sensor.index + contact->pair[lane]];
    }
    if (!any(signs != 0)) continue;
    const Vec3 force = contact->frame * contact_force(*contact, contact->shortfall);
    sum = sum + force * __builtin_convertvector(signs, Lane);
  }
  return sum;
}

inline void measure(Block& b, const SensorSpec& sensor, Lane cutoff) {
  Lane& value = b.sensordata[sensor.address];
  const int i = sensor.index;
  switch (sensor.kind) {
    case kJointPos:
      value = b.qpos[b.model.links[i].qpos];
      break;
    case kJointVel:
      value = b.qvel[i];
      break;
    case kJointActuatorForce:
      value = b.states[i].actuation;
      break;
    case kActuatorPos:
      value = b.actuator_gear[i] * b.qpos[b.model.links[b.model.actuators[i].dof].qpos];
      break;
    case kActuatorVel:
      value = b.actuator_gear[i] * b.qvel[b.model.actuators[i].dof];
      break;
    case kActuatorForce:
      value = b.actuators[i].force;
      break;
    case kDistance:
      value = least_distance(b, sensor, cutoff);
      break;
    case kNetForce:
      put(b.sensordata, sensor.address, net_force(b, sensor));
      break;
    default:
      sense_frame(b, sensor);
  }
}

inline void report_sensors(Block& b, Stage stage) {
  if (!b.sensordata.is_bound()) return;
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
