// The friction and softness of a contact: a `<pair>`'s own, or a mix of its two geoms'.
#pragma once

#include "block.h"

struct Surface {
  Friction friction;
  Solref solref;
  Solimp solimp;
  const Solref* friction_solref;  // Or null. Only an elliptic cone heeds it, where it is not zero.
  Lane margin, sought;            // It bears force within the one, and is found within the other.
};

// What one geom brings to its contacts.
struct Material {
  Ints priority, condim;
  Vec3 friction;
  Solref solref;
  Solimp solimp;
  Lane margin, gap;
};

INLINE Material material_of(const Block& b, int geom) {
  return {b.geom_priority[geom], b.geom_condim[geom], b.geom_friction[geom], b.geom_solref[geom],
          b.geom_solimp[geom],   b.geom_margin[geom], b.geom_gap[geom]};
}

// In each world that has `found` one, that of a geom of its own.
inline Material material_of(const Block& b, Ints geoms, Mask found) {
  constexpr int kNumbers = sizeof(Material) / sizeof(Lane);
  Ints sum[kNumbers] = {};
  for (Mask waiting = found; any(waiting);) {
    const int geom = geoms[__builtin_ctz(bits_of(waiting))];
    const Mask here = waiting & (geoms == geom);
    const Material material = material_of(b, geom);
    Ints own[kNumbers];
    std::memcpy(own, &material, sizeof(own));
    for (int i = 0; i < kNumbers; ++i) sum[i] |= here & own[i];
    waiting &= ~here;
  }
  Material material;
  std::memcpy(&material, sum, sizeof(sum));
  return material;
}

// Drops the coefficients beyond `condim`, and keeps the others above mjMINMU.
INLINE Friction within(Ints condim, Friction friction) {
  for (int i = 0; i < 5; ++i) {
    friction.along[i] = only(condim > i + 1, at_least(friction.along[i], 1e-5f));
  }
  return friction;
}

inline Surface stated_surface(const Block& b, int pair) {
  return {within(b.pair_dim[pair], b.pair_friction[pair]),
          b.pair_solref[pair],
          b.pair_solimp[pair],
          &b.pair_solreffriction[pair],
          b.pair_margin[pair],
          b.pair_margin[pair] + b.pair_gap[pair]};
}

// The geom of higher priority decides. Equals are mixed.
INLINE Surface mix_surfaces(const Block& b, const Material& one, const Material& two) {
  const Mask first = one.priority > two.priority, second = one.priority < two.priority;
  const auto choose = [&](auto a, auto c, auto mixed) {
    return select(first, a, select(second, c, mixed));
  };
  const auto mean = [&](Lane a, Lane c) { return choose(a, c, (a + c) * 0.5f); };
  const auto friction = [&](Lane a, Lane c) {
    return choose(a, c,
                  b.options.friction_mix == kMaxFriction   ? max(a, c)
                  : b.options.friction_mix == kMinFriction ? min(a, c)
                                                           : sqrt(at_least(a * c, 0)));
  };
  const Lane slide = friction(one.friction.x, two.friction.x);
  const Lane spin = b.options.contact_size > 3 ? friction(one.friction.y, two.friction.y) : Lane{};
  const Lane roll = b.options.contact_size > 4 ? friction(one.friction.z, two.friction.z) : Lane{};
  const Ints condim =
      choose(one.condim, two.condim, select(one.condim > two.condim, one.condim, two.condim));
  const Solref &r1 = one.solref, &r2 = two.solref;
  const auto reference = [&](Lane a, Lane c) {
    return choose(a, c, select((r1.time > 0) & (r2.time > 0), (a + c) * 0.5f, min(a, c)));
  };
  const Solimp &i1 = one.solimp, &i2 = two.solimp;
  const Lane margin = one.margin + two.margin;
  return {within(condim, {{slide, slide, spin, roll, roll}}),
          {reference(r1.time, r2.time), reference(r1.ratio, r2.ratio)},
          {mean(i1.start, i2.start), mean(i1.end, i2.end), mean(i1.width, i2.width),
           mean(i1.midpoint, i2.midpoint), mean(i1.power, i2.power)},
          nullptr,
          margin,
          margin + one.gap + two.gap};
}
