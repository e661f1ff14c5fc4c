// MuJoCo's inertia-based fluid model: each body is dragged as the box that has its inertia.
#pragma once

#include "motion/frames.h"

inline void prepare_drags(Block& b) {
  b.drags.clear();
  if (!any((b.density[0] > 0) | (b.viscosity[0] > 0))) return;
  for (int body = 1; body < count(b.model.bodies); ++body) {
    if (b.model.bodies[body].link == b.nv) continue;
    const Lane mass = b.body_mass[body];
    const Lane density = only(mass >= kTiny, at_least(b.density[0], 0));
    const Lane viscosity = only(mass >= kTiny, at_least(b.viscosity[0], 0));
    const Vec3& i = b.body_inertia[body];
    const auto edge = [&](Lane sum) {
      return sqrt(6 * at_least(sum, kTiny) / at_least(mass, kTiny));
    };
    const Vec3 box = only(
        mass >= kTiny, Vec3{edge(i.y + i.z - i.x), edge(i.x + i.z - i.y), edge(i.x + i.y - i.z)});
    const Vec3 fourth = times(times(box, box), times(box, box));
    const Vec3 faces{box.y * box.z, box.x * box.z, box.x * box.y};
    const Vec3 others{fourth.y + fourth.z, fourth.x + fourth.z, fourth.x + fourth.y};
    const Lane diameter = (box.x + box.y + box.z) / 3, viscous = kPi * diameter * viscosity;
    b.drags.push_back({body, 3 * viscous, viscous * diameter * diameter, faces * (density / 2),
                       times(box, others) * (density / 64)});
  }
}

// Calls `visit(frame, axes, flow, linear, angular)` for each body: its velocity through the fluid,
// and what resists each component of that, all in its own axes. The quadratic part counts
// `times_over`.
template <class Visit>
INLINE void each_drag(const Block& b, float times_over, Visit visit) {
  for (const Drag& drag : b.drags) {
    const Frame frame = inertial_frame(b, drag.body);
    const Mat3 axes = matrix(frame.pose.quat);
    const Velocity flow{transposed_times(axes, frame.velocity - b.wind[0]),
                        transposed_times(axes, frame.spin)};
    const auto resistance = [&](Lane viscous, const Vec3& quadratic, const Vec3& velocity) {
      return Vec3{viscous, viscous, viscous} + times(quadratic, abs(velocity)) * splat(times_over);
    };
    visit(frame, axes, flow, resistance(drag.viscous_linear, drag.linear, flow.linear),
          resistance(drag.viscous_angular, drag.angular, flow.angular));
  }
}

inline void apply_drags(Block& b) {
  each_drag(b, 1,
            [&](const Frame& frame, const Mat3& axes, const Velocity& flow, const Vec3& linear,
                const Vec3& angular) {
              Spatial& force = b.links[frame.link].force;
              force = force - wrench_on(frame, axes * times(linear, flow.linear),
                                        axes * times(angular, flow.angular));
            });
}

// Sets each link's entry of `resistances` to the timestep times -d force / d velocity.
inline void find_resistances(Block& b) {
  b.resistances.assign(b.nv, Sym6{});
  const Lane h = b.timestep[0];
  each_drag(b, 2,
            [&](const Frame& frame, const Mat3& axes, const Velocity&, const Vec3& linear,
                const Vec3& angular) {
              Sym6& sum = b.resistances[frame.link];
              sum = sum + acting_at(with_eigenvalues(linear * h, axes), frame.pose.pos);
              sum.angular = sum.angular + with_eigenvalues(angular * h, axes);
            });
}
