// MuJoCo's soft constraints: from `solref` and `solimp` to a stiffness and a reference
// acceleration.
#pragma once

#include "block.h"

// The reference acceleration is `spring * depth - damping * velocity`. The force for each unit
// of acceleration short of it is 1 / (`give` * the inverse weight).
struct Softness {
  Lane give, damping, spring;
};

inline Lane power_of(Lane base, Lane exponent) {
  const Lane usual = select(exponent == 1, base, base * base);
  const Mask is_usual = (exponent == 1) | (exponent == 2);
  if (!any(~is_usual)) return usual;
  const auto power = [](float a, float b) { return std::pow(a, b); };
  return select(is_usual, usual, each_lane(power, base, exponent));
}

// `depth` is how far the constraint is violated, margin included.
inline Softness soften(const Block& b, const Solref& solref, const Solimp& solimp, Lane depth) {
  constexpr float kLow = 1e-4f, kHigh = 0.9999f;  // mjMINIMP, mjMAXIMP
  const Lane start = clamp(solimp.start, kLow, kHigh), end = clamp(solimp.end, kLow, kHigh);
  const Lane midpoint = clamp(solimp.midpoint, kLow, kHigh);
  const Lane x = min(splat(1), abs(depth) / at_least(solimp.width, kTiny));
  const Mask early = x <= midpoint;
  const Lane span = select(early, midpoint, 1 - midpoint);
  const Lane rise = span * power_of(select(early, x, 1 - x) / span, at_least(solimp.power, 1));
  const Lane share = select(solimp.width <= kTiny, splat(0.5f), select(early, rise, 1 - rise));
  const Lane impedance = start + share * (end - start);

  // MuJoCo replaces a solref whose two numbers differ in sign with its default.
  const Mask mixed = (solref.time > 0) ^ (solref.ratio > 0), direct = (solref.time <= 0) & ~mixed;
  Lane time = select(mixed, splat(0.02f), solref.time);
  if (b.options.safe_solref) time = max(time, 2 * b.timestep[0]);
  const Lane scale = end * select(direct, splat(1), time * select(mixed, splat(1), solref.ratio));
  const Lane stiffness = select(direct, -solref.time, splat(1)) / at_least(scale * scale, kTiny);
  const Lane damping = select(direct, -solref.ratio, 2 / time) / end;
  return {(1 - impedance) / impedance, damping, stiffness * impedance};
}

INLINE Lane stiffness_of(Lane give, Lane inverse_weight) {
  return 1 / at_least(give * inverse_weight, kTiny);
}
