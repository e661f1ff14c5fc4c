// What a block knows of its links, lines and actuators.
#pragma once

#include "fields.h"

// What holds for a link throughout a call. Its frame sits at its joint's anchor.
struct Mount {
  Pose pose;    // In the parent link's frame, with the joint at its reference position.
  Quat turned;  // `pose.quat` after half a turn about the joint's axis.
  Vec3 centre;  // Of all the bodies that ride on it, as are the next two.
  Lane mass;
  Sym3 inertia;
  Lane friction_stiffness, friction_damping;
  bool has_friction, has_force_limit;
};

struct LinkState {
  Vec3 origin;
  Vec3 pos;  // From `origin`.
  Quat quat;
  Mat3 axes;
  Spatial velocity;
  Spatial bias;  // Its acceleration if no joint accelerates, less gravity.
  Lane actuation;
  Lane actuator_damping;  // -d actuation / d velocity
};

// The part of a link that each iteration of the solver visits, kept apart for the cache's sake.
struct Link {
  Spatial motion;  // Per unit of joint velocity.
  Inertia inertia;
  Lane armature, damping;  // With its actuators' own.
  Lane qacc;
  // The forces that `qacc` leaves unbalanced, constraints aside: on the link, and on its joint.
  Spatial force;
  Lane torque;
  // The linear system of `articulated.h`: what it is given, its factor, and its solution.
  Lane diagonal, load;
  Spatial gain;
  Lane compliance;
  Lane step;
  Spatial acceleration;
};

// A subtree as its parent feels it.
struct Articulated {
  Sym6 inertia;
  Spatial force;
};

INLINE Articulated operator+(const Articulated& a, const Articulated& b) {
  return {a.inertia + b.inertia, a.force + b.force};
}

struct Line {
  std::vector<int> dofs, places;  // By falling place.
  std::vector<Lane> jacobian;     // For each of `dofs`.
  Lane length, velocity;
  Lane step;               // The acceleration that the solver's present step would add.
  Lane actuation;          // The sum of its actuators' forces, if it is a tendon.
  Lane tension;            // The force along it, constraints aside.
  Lane armature, damping;  // With its actuators' own.
  Lane passive_damping;    // -d force / d velocity, of its damper
  Lane actuator_damping;   // The same, of its actuators
};

// Its force is `constant + by_position * position + by_velocity * velocity`, within `limit`. The
// position is its joint's or its line's, before the gear.
struct Actuator {
  Lane constant, by_position, by_velocity;
  Lane gear;
  Range limit;
  Lane force;
  Lane damping;  // -d force / d velocity
  Lane control;
  Lane act_step;  // By how much a step changes its activation, for each unit of that one's rate.
};

// A body in a fluid: the forces for each unit of velocity, and of velocity squared along each axis.
struct Drag {
  int body;
  Lane viscous_linear, viscous_angular;
  Vec3 linear, angular;
};

// The state at the start of a Runge-Kutta step, and the weighted sum of the rates so far.
struct Stages {
  std::vector<Lane> qpos, qvel, act;
  std::vector<Lane> velocity, acceleration, act_rate;
  std::vector<Lane> rates;  // Of the latest stage's displacement.
};
