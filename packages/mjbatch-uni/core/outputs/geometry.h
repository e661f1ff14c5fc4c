// The sensors that measure between shapes, or along a ray.
#pragma once

#include "collision/rays.h"
#include "motion/frames.h"
#include "solver/contacts.h"

// Writes a sensor's numbers one after another.
struct Reading {
  Lane* next;

  void add(Lane value) { *next++ = value; }
  void add(const Vec3& value) { add(value.x), add(value.y), add(value.z); }
  void add(const Quat& value) { add(value.w), add(value.v); }
};

// A geom or a site, without the box around it.
inline Solids solids_at(const Block& b, const FrameSpec& spec) {
  const Frame frame = frame_at(b, spec);
  const bool is_site = spec.kind == kSiteFrame;
  Solids solids{};
  solids.type = is_site ? b.site_type[spec.id] : b.geom_type[spec.id];
  solids.data = is_site ? b.site_dataid[spec.id] : b.geom_dataid[spec.id];
  solids.size = is_site ? b.site_size[spec.id] : b.geom_size[spec.id];
  solids.centre = frame.point, solids.quat = frame.pose.quat, solids.axes = matrix(solids.quat);
  solids.radius = 2 * norm(solids.size);
  return solids;
}

INLINE Vec3 seen_by(const Solids& solids, const Vec3& point) {
  return transposed_times(solids.axes, point - solids.centre);
}

INLINE Passage passage_through(const Solids& solids, const Vec3& from, const Vec3& along) {
  return passage_through(solids.type, solids.size, seen_by(solids, from),
                         transposed_times(solids.axes, along));
}

INLINE Mask is_inside(const Solids& solids, const Vec3& point) {
  return is_inside(solids.type, solids.size, seen_by(solids, point));
}

inline Lane distance_in_lanes(Block& b, const SensorSpec& sensor, Lane cutoff) {
  Lane least = cutoff;
  for (int index = sensor.index; index < sensor.index + sensor.count; ++index) {
    const PairSpec& pair = b.model.distance_pairs[index];
    const Mask present = has_shapes(b, pair);
    collide_in_lanes(b, pair, [&](const Touch& touch) {
      least = select(present, min(least, touch.distance), least);
    });
  }
  return least;
}

// A distance, a normal or a segment between any shapes, from MuJoCo.
inline void sense_separation(Block& b, const SensorSpec& sensor, Lane cutoff, Reading out) {
  const Narrowphase& mj = b.narrowphase;
  Lane least = cutoff;
  Vec3 from{}, to{};
  for (int i = sensor.index; i < sensor.index + 2 * sensor.count; i += 2) {
    const Solids one = solids_at(b, b.model.frames[i]), two = solids_at(b, b.model.frames[i + 1]);
    each_world(is_tame(one) & is_tame(two), [&](int lane) {
      double ends[6];
      show_to_mujoco(b, 0, one[lane]), show_to_mujoco(b, 1, two[lane]);
      const float distance =
          float(mj.distance(mj.model, mj.data, 0, 1, double{cutoff[lane]}, ends));
      if (!(distance < least[lane])) return;
      least[lane] = distance;
      set_lane(from, lane, narrowed(ends)), set_lane(to, lane, narrowed(ends + 3));
    });
  }
  if (sensor.kind == kDistance) return out.add(least);
  if (sensor.kind == kNormal) return out.add(unit(to - from));
  out.add(only(least < cutoff, from + b.focus)), out.add(only(least < cutoff, to + b.focus));
}

// Once for all the rangefinders of a report.
inline void place_targets(Block& b) {
  b.targets.resize(b.model.geom_bodies.size());
  for (int geom = 0; geom < count(b.targets); ++geom) {
    if (!any(b.geom_visible[geom])) continue;
    b.targets[geom] = solids_at(b, {kGeomFrame, geom, b.model.geom_bodies[geom]});
  }
}

inline void sense_range(Block& b, const SensorSpec& sensor, Reading out) {
  enum { kDist, kDir, kOrigin, kPoint, kSurfaceNormal, kDepth };  // mjtRayDataField
  const auto wants = [&](int field) { return sensor.data >> field & 1; };
  const Narrowphase& mj = b.narrowphase;
  const FrameSpec& site = b.model.frames[sensor.index];
  const Frame frame = frame_at(b, site);
  const Vec3 &from = frame.point, along = matrix(frame.pose.quat).z;
  Lane nearest = splat(kInfinity);
  Vec3 normal{};
  for (int geom = 0; geom < count(b.targets); ++geom) {
    const Mask visible = b.geom_visible[geom];
    if (b.model.geom_bodies[geom] == site.body || !any(visible)) continue;
    const Solids& target = b.targets[geom];
    const Lane distance = distance_to_surface(passage_through(target, from, along));
    const Mask nearer = visible & (distance < nearest);
    nearest = select(nearer, distance, nearest);
    if (wants(kSurfaceNormal) && any(nearer)) {
      const Vec3 at = seen_by(target, from + along * distance);
      normal = select(nearer, target.axes * normal_at(target.type, target.size, at), normal);
    }
    const Mask is_field = target.type == int{kHeightField}, is_mesh = target.type == int{kMesh};
    if (!any(is_field | is_mesh)) continue;
    const Passage bound = through_ball(from - target.centre, along, target.radius * 0.501f);
    const Mask may_hit = is_field | (is_mesh & (bound.leaves >= 0) & (bound.enters < nearest));
    each_world(may_hit & visible & is_tame(target) & ~is_wild(dot(from, along)), [&](int lane) {
      double start[3], direction[3], outward[3];
      widen(in_lane(from, lane), start), widen(in_lane(along, lane), direction);
      show_to_mujoco(b, 0, target[lane]);
      const auto cast = is_mesh[lane] ? mj.ray_mesh : mj.ray_height_field;
      const float found = float(cast(mj.model, mj.data, 0, start, direction, outward));
      if (found < 0 || !(found < nearest[lane])) return;
      nearest[lane] = found, set_lane(normal, lane, narrowed(outward));
    });
  }
  const Mask hits = nearest < kInfinity;
  if (wants(kDist)) out.add(select(hits, nearest, splat(-1)));
  if (wants(kDir)) out.add(only(hits, along));
  if (wants(kOrigin)) out.add(b.focus + from);
  if (wants(kPoint)) out.add(only(hits, b.focus + from + along * nearest));
  if (wants(kSurfaceNormal)) out.add(normal);
  if (wants(kDepth)) out.add(select(hits, nearest, splat(-1)));
}
