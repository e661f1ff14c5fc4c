// The two friction cones, for contacts with `n` directions, behind one interface.
//
// A cone is made from a contact at its present shortfall. It then has the `force` along each
// direction, and the stiffness matrix as `n` springs. `turn` replaces the contact's directions, in
// whatever space they are given, with those of the springs, and `weight` has their stiffnesses.
#pragma once

#include "solver/parts.h"

// Each direction of friction has two edges: the normal plus it, and the normal minus it. An edge
// pushes with `stiffness` times its shortfall, if that is positive.
template <int n>
struct Pyramid {
  static constexpr int kSize = n;
  Lane force[n], weight[n], lean[n];

  INLINE explicit Pyramid(const Contact& c) {
    force[0] = weight[0] = Lane{};
    for (int i = 1; i < n; ++i) {
      const Lane k = stiffness_of(c, i);
      const Lane plus = c.shortfall[0] + c.shortfall[i], minus = c.shortfall[0] - c.shortfall[i];
      const Lane k_plus = only(plus > 0, k), k_minus = only(minus > 0, k);
      force[0] += k_plus * plus + k_minus * minus, force[i] = k_plus * plus - k_minus * minus;
      // Two edges that both push are as stiff as twice the normal and twice the tangent.
      weight[0] += only(minus > 0, k_plus + k_plus), weight[i] = k_plus + k_minus;
      lean[i] = only(plus > 0, splat(1)) - only(minus > 0, splat(1));
    }
  }

  template <class T>
  INLINE void turn(T* directions) const {
    for (int i = 1; i < n; ++i) directions[i] = directions[i] + directions[0] * lean[i];
  }

  // The worlds in which the cost is not one quadratic all along the step.
  INLINE static Mask bends(const Contact& c) {
    Mask changes{};
    const Lane after = c.shortfall[0] - c.step[0];
    for (int i = 1; i < n; ++i) {
      const Lane across = c.shortfall[i] - c.step[i];
      changes |= ((c.shortfall[0] + c.shortfall[i] > 0) ^ (after + across > 0)) |
                 ((c.shortfall[0] - c.shortfall[i] > 0) ^ (after - across > 0));
    }
    return changes;
  }

  INLINE static void add_derivatives(const Contact& c, Lane length, Derivatives& sum) {
    const Lane normal = c.shortfall[0] - c.step[0] * length;
    for (int i = 1; i < n; ++i) {
      const Lane across = c.shortfall[i] - c.step[i] * length;
      const Lane plus = only(normal + across > 0, c.step[0] + c.step[i]);
      const Lane minus = only(normal - across > 0, c.step[0] - c.step[i]);
      sum.slope -= stiffness_of(c, i) * (plus * (normal + across) + minus * (normal - across));
      sum.curvature += stiffness_of(c, i) * (plus * plus + minus * minus);
    }
  }

 private:
  INLINE static Lane stiffness_of(const Contact& c, int i) {
    return i < 3 ? c.stiffness : only(c.friction.along[i - 1] > 0, c.stiffness);
  }
};

// With N the shortfall along the normal and T that of friction, the force is (`stiffness` N,
// `sticking` T) while that lies inside the cone. Else it is `sliding` (N + |T|) along the cone's
// surface, if that is positive.
template <int n>
struct Ellipse {
  static constexpr int kSize = n;
  Lane force[n], weight[n];
  Lane heading[n];  // T / |T| where it slides, and else zero.

  INLINE explicit Ellipse(const Contact& c) {
    const Zone zone(c, c.shortfall);
    const Lane inverse = only(zone.slides, 1 / zone.slip);
    const Lane pressed = only(zone.slides, c.sliding * (zone.normal + zone.slip));
    const Lane across = select(zone.sticks, c.sticking, pressed * inverse);
    force[0] = select(zone.sticks, c.stiffness * zone.normal, pressed);
    weight[0] = select(zone.sticks, c.stiffness, only(zone.slides, c.sliding));
    for (int i = 1; i < n; ++i) {
      force[i] = across * c.shortfall[i], weight[i] = across, heading[i] = c.shortfall[i] * inverse;
    }
  }

  template <class T>
  INLINE void turn(T* directions) const {
    T along = directions[1] * heading[1];
    for (int i = 2; i < n; ++i) along = along + directions[i] * heading[i];
    directions[0] = directions[0] + along;
    for (int i = 1; i < n; ++i) directions[i] = directions[i] - along * heading[i];
  }

  // A slide's cost is never quadratic, but nearly so over a step that hardly turns it.
  INLINE static Mask bends(const Contact& c) {
    constexpr float kSlight = 3e-3f;
    Lane after[n], squared{}, along{};
    for (int i = 0; i < n; ++i) after[i] = c.shortfall[i] - c.step[i];
    for (int i = 1; i < n; ++i)
      squared += c.step[i] * c.step[i], along += c.step[i] * c.shortfall[i];
    const Zone from(c, c.shortfall), to(c, after);
    const Lane slip = from.slip * from.slip;
    const Mask turns =
        (squared * slip - along * along > kSlight * kSlight * slip * slip) | (along > slip);
    return (from.sticks ^ to.sticks) | (from.slides ^ to.slides) | (from.slides & turns);
  }

  INLINE static void add_derivatives(const Contact& c, Lane length, Derivatives& sum) {
    Lane here[n], squared{}, along{};
    for (int i = 0; i < n; ++i) here[i] = c.shortfall[i] - c.step[i] * length;
    for (int i = 1; i < n; ++i) squared += c.step[i] * c.step[i], along += c.step[i] * here[i];
    const Zone zone(c, here);
    const Lane inverse = 1 / zone.slip, ahead = along * inverse, rate = c.step[0] + ahead;
    const Lane pressed = c.sliding * (zone.normal + zone.slip), pushed = c.stiffness * c.step[0];
    sum.slope -= select(zone.sticks, pushed * zone.normal + c.sticking * along,
                        only(zone.slides, pressed * rate));
    const Lane veering = pressed * inverse * at_least(squared - ahead * ahead, 0);
    sum.curvature += select(zone.sticks, pushed * c.step[0] + c.sticking * squared,
                            only(zone.slides, c.sliding * rate * rate + veering));
  }

 private:
  struct Zone {
    Lane normal, slip;
    Mask sticks, slides;

    INLINE Zone(const Contact& c, const Lane* shortfall) : normal(shortfall[0]) {
      Lane squared{};
      for (int i = 1; i < n; ++i) squared += shortfall[i] * shortfall[i];
      slip = sqrt(squared);
      sticks = c.sticking * slip <= c.stiffness * normal;
      slides = ~sticks & (normal + slip > 0);
    }
  };
};

// The force and the torque on the second geom, in the contact's frame.
inline Wrench contact_wrench(const Options& options, const Contact& contact) {
  const auto scaled = [&](const auto& cone) {
    const Lane *f = cone.force, *mu = contact.friction.along;
    return Wrench{{f[0], f[1] * mu[0], f[2] * mu[1]}, {f[3] * mu[2], f[4] * mu[3], f[5] * mu[4]}};
  };
  return options.is_elliptic ? scaled(Ellipse<6>(contact)) : scaled(Pyramid<6>(contact));
}
