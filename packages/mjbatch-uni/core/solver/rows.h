// Lists this step's dry friction and limits, of joints and of tendons.
#pragma once

#include "motion/lines.h"
#include "solver/softness.h"

// Once a call.
inline void prepare_joint_friction(Block& b) {
  for (int dof = 0; dof < b.nv; ++dof) {
    Mount& mount = b.mounts[dof];
    const Mask rubs = b.dof_frictionloss[dof] > 0;
    mount.has_friction = any(rubs);
    if (!mount.has_friction) continue;
    const Softness soft = soften(b, b.dof_solref[dof], b.dof_solimp[dof], Lane{});
    mount.friction_stiffness = only(rubs, stiffness_of(soft.give, b.dof_invweight0[dof]));
    mount.friction_damping = soft.damping;
  }
}

// A joint or a line, as a row sees it.
struct Coordinate {
  std::vector<Row>& rows;
  int index;
  Lane velocity, acceleration;
};

INLINE Coordinate joint_coordinate(Block& b, int dof) {
  return {b.joint_rows, dof, b.qvel[dof], b.links[dof].qacc};
}
INLINE Coordinate line_coordinate(Block& b, int line) {
  return {b.line_rows, line, b.lines[line].velocity, qacc_of(b, b.lines[line])};
}

INLINE void add_friction(const Coordinate& c, Lane loss, Lane stiffness, Lane damping) {
  const Lane most = at_least(loss, 0), pull = -stiffness * (c.acceleration + damping * c.velocity);
  c.rows.push_back({stiffness, pull, {-most, most}, c.index, false});
}

struct Limit {
  const Mask& is_set;
  const Range& range;
  const Lane &margin, &inverse_weight;
  const Solref& solref;
  const Solimp& solimp;

  // How far `position` is past the margin of the lower end (`side` 1) or of the upper (-1).
  Lane depth(Lane position, float side) const {
    return margin - (side > 0 ? position - range.low : range.high - position);
  }
};

INLINE Limit limit_of_joint(const Block& b, int dof) {
  const int j = b.model.links[dof].joint;
  return {b.jnt_limited[j],      b.jnt_range[j],  b.jnt_margin[j],
          b.dof_invweight0[dof], b.jnt_solref[j], b.jnt_solimp[j]};
}
INLINE Limit limit_of_tendon(const Block& b, int t) {
  return {b.tendon_limited[t],    b.tendon_range[t],      b.tendon_margin[t],
          b.tendon_invweight0[t], b.tendon_solref_lim[t], b.tendon_solimp_lim[t]};
}

INLINE void add_limit(const Block& b, const Coordinate& c, const Limit& limit, Lane position,
                      float side) {
  const Lane depth = limit.depth(position, side);
  const Mask reached = limit.is_set & (depth > 0);
  if (!any(reached)) return;
  const Softness soft = soften(b, limit.solref, limit.solimp, depth);
  const Lane stiffness = only(reached, stiffness_of(soft.give, limit.inverse_weight));
  const Lane shortfall = side * soft.spring * depth - soft.damping * c.velocity - c.acceleration;
  const Range bounds{splat(side > 0 ? 0 : -kInfinity), splat(side > 0 ? kInfinity : 0)};
  c.rows.push_back({stiffness, only(reached, stiffness * shortfall), bounds, c.index, true});
}

// The line of a ball joint is the angle of its turn.
inline void place_ball_angles(Block& b) {
  for (int dof = 0; dof < b.nv && !b.lines.empty(); ++dof) {
    const LinkSpec& spec = b.model.links[dof];
    if (spec.line < 0) continue;
    Line& line = b.lines[spec.line];
    const Vec3 turn = rotation_vector(unit(quat_at(b.qpos, spec.qpos))), axis = unit(turn);
    line.length = norm(turn), line.jacobian = {axis.z, axis.y, axis.x};
    line.velocity = velocity_of(b, line);
  }
}

inline void find_joint_rows(Block& b) {
  for (int dof = 0; dof < b.nv; ++dof) {
    const LinkSpec& spec = b.model.links[dof];
    const Mount& mount = b.mounts[dof];
    const Coordinate joint = joint_coordinate(b, dof);
    if (mount.has_friction) {
      add_friction(joint, b.dof_frictionloss[dof], mount.friction_stiffness,
                   mount.friction_damping);
    }
    const Limit limit = limit_of_joint(b, dof);
    if (spec.kind < kFree) {
      add_limit(b, joint, limit, b.qpos[spec.qpos], 1);
      add_limit(b, joint, limit, b.qpos[spec.qpos], -1);
    } else if (spec.line >= 0) {
      add_limit(b, line_coordinate(b, spec.line), limit, b.lines[spec.line].length, -1);
    }
  }
}

inline void find_tendon_rows(Block& b) {
  for (int t = 0; t < count(b.model.tendons); ++t) {
    if (b.lines[t].dofs.empty()) continue;
    const Coordinate line = line_coordinate(b, t);
    if (const Mask rubs = b.tendon_frictionloss[t] > 0; any(rubs)) {
      const Softness soft = soften(b, b.tendon_solref_fri[t], b.tendon_solimp_fri[t], Lane{});
      const Lane stiffness = only(rubs, stiffness_of(soft.give, b.tendon_invweight0[t]));
      add_friction(line, b.tendon_frictionloss[t], stiffness, soft.damping);
    }
    for (const float side : {1.f, -1.f}) {
      add_limit(b, line, limit_of_tendon(b, t), b.lines[t].length, side);
    }
  }
}
