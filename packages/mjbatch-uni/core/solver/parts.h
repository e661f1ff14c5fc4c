// The constraints of one step.
#pragma once

#include "fields.h"

// Dry friction, a limit or an equality, on one joint or line. Its force is `pull`, clamped to
// `bounds`, and `pull` falls by `stiffness` for each unit of acceleration.
struct Row {
  Lane stiffness, pull;
  Range bounds;
  int index;  // A dof or a line.
  bool is_limit;
};

INLINE Mask is_elastic(const Row& row, Lane pull) {
  return (pull > row.bounds.low) & (pull < row.bounds.high);
}
INLINE Lane row_force(const Row& row, Lane pull) {
  return clamp(pull, row.bounds.low, row.bounds.high);
}

// One of the two geoms of a contact.
struct Side {
  Ints geom, body, link;
};

// One contact of each world, not the same in all; all zero where a world has none to put here.
//
// It has up to six directions: the normal, and then those of `friction`, each times its
// coefficient. `cones.h` turns the amounts by which the accelerations along them fall short of
// their references into forces.
struct Contact {
  Vec3 point;  // From its link's origin, or from the block's `focus` if it joins two links.
  Mat3 frame;  // The normal, from `first` to `second`, and the tangents.
  Lane stiffness;
  Lane shortfall[6];
  Lane step[6];            // The acceleration that the solver's present step would add.
  Friction friction;       // Zero where its `condim` has none.
  Lane sticking, sliding;  // An elliptic cone's other two stiffnesses.
  Mask used;
  Lane distance;
  Ints order;
  Side first, second;  // If only one can move, it is the second.
  Mask is_reversed;    // Whether MuJoCo has them the other way round, and all of `frame` too.
  int bucket;
};

// Whether any world uses its last three directions. If none does, their springs are zero.
INLINE bool twists(const Contact& contact) { return any(contact.friction.along[2] > 0); }

// What the solver needs, beyond its `Contact`, of a contact between two links.
struct Coupling {
  Contact* contact;
  std::vector<int> dofs, places;  // Those that move it in any world, by falling place.
  std::vector<Lane> jacobian;     // For each of `dofs`, along each of the contact's directions.
};

// Of three springs: see `low_rank.h`.
struct Response {
  std::vector<int> dofs;
  std::vector<Vec3> loads;  // By dof, and zero but for `dofs`.
};

// A contact that a sensor sees in the worlds where it `holds`.
struct Match {
  const Contact* contact;
  Mask holds;
  Lane side;  // 1 if the sensor looks from its first geom to its second, else -1.
};

// Of a cost along the solver's step.
struct Derivatives {
  Lane slope, curvature;
};
