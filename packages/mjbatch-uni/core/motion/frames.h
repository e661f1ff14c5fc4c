// The frames that are fixed to bodies: their own, their inertias', geoms' and sites'.
#pragma once

#include "block.h"

// The pose of a frame fixed to a body, with its position taken from the origin of the body's link.
INLINE Pose pose_on_body(const Block& b, int body, const Pose& local) {
  const LinkState& state = b.states[b.model.bodies[body].link];
  const Pose in_link = b.body_poses[body] * local;
  return {state.pos + state.axes * in_link.pos, state.quat * in_link.quat};
}

INLINE Vec3 centre_of_mass(const Block& b, int body) {
  return pose_on_body(b, body, {b.body_ipos[body], no_rotation()}).pos;
}

struct Frame {
  int link;
  Pose pose;  // From the link's origin.
  Vec3 spin, velocity;
  Vec3 point;  // Its position from the block's focus.
};

inline Frame frame_on_body(const Block& b, int body, const Pose& local) {
  const int link = b.model.bodies[body].link;
  const Pose pose = pose_on_body(b, body, local);
  const Spatial& velocity = b.states[link].velocity;
  return {link, pose, velocity.angular, motion_at(velocity, pose.pos),
          origin_of(b, link) + pose.pos};
}

inline Frame frame_at(const Block& b, const FrameSpec& spec) {
  Pose local{Vec3{}, no_rotation()};
  if (spec.kind == kInertialFrame) local = {b.body_ipos[spec.id], b.body_iquat[spec.id]};
  if (spec.kind == kGeomFrame) local = {b.geom_pos[spec.id], b.geom_quat[spec.id]};
  if (spec.kind == kSiteFrame) local = {b.site_pos[spec.id], b.site_quat[spec.id]};
  return frame_on_body(b, spec.body, local);
}

inline Frame site_frame(const Block& b, int site) {
  return frame_at(b, {kSiteFrame, site, b.model.site_bodies[site]});
}
inline Frame geom_frame(const Block& b, int geom) {
  return frame_at(b, {kGeomFrame, geom, b.model.geom_bodies[geom]});
}
inline Frame inertial_frame(const Block& b, int body) {
  return frame_at(b, {kInertialFrame, body, body});
}

// The frame's angular acceleration, and the linear one of its origin less gravity. It needs
// `accelerate_links`.
inline Spatial acceleration_of(const Block& b, const Frame& frame) {
  const Spatial sum = b.states[frame.link].bias + b.links[frame.link].acceleration;
  return {sum.angular, motion_at(sum, frame.pose.pos) + cross(frame.spin, frame.velocity)};
}

// A force and a torque on the frame, as its link feels them.
INLINE Spatial wrench_on(const Frame& frame, const Vec3& force, const Vec3& torque) {
  return {torque + cross(frame.pose.pos, force), force};
}
