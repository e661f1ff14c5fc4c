// Lists this step's equalities. Each has a line for each component of its error.
#pragma once

#include "motion/frames.h"
#include "motion/lines.h"
#include "solver/softness.h"

// The lines have their Jacobians, and the errors as their lengths.
inline void add_equality(Block& b, int index, int size, const Lane* accelerations,
                         const InverseWeight& weight) {
  const int first = b.model.equalities[index].line;
  Lane squared{};
  for (int i = 0; i < size; ++i) squared += b.lines[first + i].length * b.lines[first + i].length;
  const Softness soft = soften(b, b.eq_solref[index], b.eq_solimp[index], sqrt(squared));
  for (int i = 0; i < size; ++i) {
    const Line& line = b.lines[first + i];
    const Lane stiffness = stiffness_of(soft.give, i < 3 ? weight.linear : weight.angular);
    const Lane excess =
        soft.spring * line.length + soft.damping * velocity_of(b, line) + accelerations[i];
    const Mask active = b.eq_active[index];
    b.line_rows.push_back({only(active, stiffness),
                           only(active, -stiffness * excess),
                           {splat(-kInfinity), splat(kInfinity)},
                           first + i,
                           false});
  }
}

// One joint or tendon follows a polynomial of another, both counted from where they are at `qpos0`.
inline Lane travel_of(const Block& b, const EqualitySpec& spec, int id) {
  if (id < 0) return Lane{};
  if (spec.kind == kTendonEquality) return b.lines[id].length - b.tendon_length0[id];
  return b.qpos[b.model.links[id].qpos] - b.qpos0[b.model.links[id].qpos];
}

// The polynomial's slope.
inline Lane ratio_of(const Block& b, int index) {
  const Vec3 &low = b.eq_data[index].anchor, &high = b.eq_data[index].other_anchor;
  const Lane x = travel_of(b, b.model.equalities[index], b.model.equalities[index].second);
  return low.y + x * (2 * low.z + x * (3 * high.x + x * 4 * high.y));
}

inline void couple_coordinates(Block& b, int index) {
  const EqualitySpec& spec = b.model.equalities[index];
  Line& line = b.lines[spec.line];
  const Vec3 &low = b.eq_data[index].anchor, &high = b.eq_data[index].other_anchor;
  const Lane x = travel_of(b, spec, spec.second);
  line.length = travel_of(b, spec, spec.first) -
                (low.x + x * (low.y + x * (low.z + x * (high.x + x * high.y))));
  Lane weight{};
  const auto add = [&](int id, Lane slope) {
    if (spec.kind == kJointEquality) {
      weight += b.dof_invweight0[id], entry_of(line, id) += slope;
    } else {
      weight += b.tendon_invweight0[id];
      spread(b.lines[id], slope, [&](int dof) -> Lane& { return entry_of(line, dof); });
    }
  };
  clear(line);
  add(spec.first, splat(1));
  if (spec.second >= 0) add(spec.second, -ratio_of(b, index));
  const Lane acceleration = qacc_of(b, line);
  add_equality(b, index, 1, &acceleration, {weight, weight});
}

// The two frames that a connect or a weld holds together.
struct Tie {
  Frame frames[2];
  int size;
  Lane torque_scale;
  Quat error;  // From the second frame to the first.

  // What a unit of force along line `i` puts on the first frame. The second gets the opposite.
  Wrench wrench(int i) const {
    const Vec3 axis = identity()[i % 3];
    if (i < 3) return {axis, Vec3{}};
    const Vec3 in_second = axis * error.w + cross(error.v, axis);
    return {Vec3{}, rotate(frames[1].pose.quat, in_second) * (0.5f * torque_scale)};
  }
};

inline Tie tie_of(const Block& b, int index) {
  const EqualitySpec& spec = b.model.equalities[index];
  const EqualityData& data = b.eq_data[index];
  const FrameSpec &first = b.model.frames[spec.first], &second = b.model.frames[spec.second];
  const bool is_weld = spec.kind == kWeld, of_sites = first.kind == kSiteFrame;
  const Pose local1{is_weld ? data.other_anchor : data.anchor, is_weld ? data.turn : no_rotation()};
  const Pose local2{is_weld ? data.anchor : data.other_anchor, no_rotation()};
  const Frame one = of_sites ? frame_at(b, first) : frame_on_body(b, first.body, local1);
  const Frame two = of_sites ? frame_at(b, second) : frame_on_body(b, second.body, local2);
  return {{one, two}, is_weld ? 6 : 3, data.torque_scale, inverse(two.pose.quat) * one.pose.quat};
}

inline void tie_bodies(Block& b, int index) {
  const EqualitySpec& spec = b.model.equalities[index];
  const Tie tie = tie_of(b, index);
  const auto& [one, two] = tie.frames;
  const Spatial relative = acceleration_of(b, one) - acceleration_of(b, two);
  const Vec3 spin = one.spin - two.spin, turning = relative.angular - cross(two.spin, spin);
  Lane accelerations[6];
  for (int i = 0; i < tie.size; ++i) {
    Line& line = b.lines[spec.line + i];
    const auto [force, torque] = tie.wrench(i);
    clear(line);
    add_wrench(b, line, one.link, wrench_on(one, force, torque));
    add_wrench(b, line, two.link, -wrench_on(two, force, torque));
    line.length = i < 3 ? (one.point - two.point)[i] : tie.error.v[i - 3] * tie.torque_scale;
    accelerations[i] =
        i < 3 ? relative.linear[i] : dot(torque, turning) - 0.25f * dot(spin, spin) * line.length;
  }
  const InverseWeight& first = b.body_invweight0[b.model.frames[spec.first].body];
  const InverseWeight& second = b.body_invweight0[b.model.frames[spec.second].body];
  add_equality(b, index, tie.size, accelerations,
               {first.linear + second.linear, first.angular + second.angular});
}

inline void find_equalities(Block& b) {
  for (int index = 0; index < count(b.model.equalities); ++index) {
    const EqualitySpec& spec = b.model.equalities[index];
    if (!any(b.eq_active[index]) || b.lines[spec.line].dofs.empty()) continue;
    spec.kind > kWeld ? couple_coordinates(b, index) : tie_bodies(b, index);
  }
}
