// Everything that one thread holds while it works on a block of `kLanes` worlds.
//
// All vectors are in the world's axes. Spatial ones are taken about their link's `origin`, a point
// that travels with the tree, so that float32 serves as well far from the world's origin as at it.
#pragma once

#include <vector>

#include "fields.h"

// What holds for a link throughout a call. Its frame sits at its joint's anchor.
struct Mount {
  Pose pose;    // In the parent link's frame, with the joint at its reference position.
  Quat turned;  // `pose.quat` after half a turn about the joint's axis.
  Vec3 centre;  // Of all the bodies that ride on it, as are the next two.
  Lane mass;
  Sym3 inertia;
  Lane friction_stiffness, friction_damping;
  bool has_friction, has_spring, has_force_limit;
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

// Its force is `constant + by_position * qpos + by_velocity * qvel`, within `limit`.
struct Actuator {
  Lane constant, by_position, by_velocity;
  Range limit;
  Lane force;
};

struct Shape {
  Vec3 centre;  // From the block's `focus`.
  Lane reach;   // The radius of a sphere that holds it and its margin.
  Vec3 axis;
  Vec3 local_centre, local_axis;  // In its link's frame, as is the next.
  Quat local_quat;
};

// Dry friction or a limit on one joint. Its force is `pull`, clamped to `bounds`, and `pull` falls
// by `stiffness` for each unit of the joint's acceleration.
struct JointRow {
  Lane stiffness, pull;
  Range bounds;
  int dof;
};

// One contact of each world, not the same in all; all zero where a world has none to put here.
// The edges of its friction pyramid are `frame.x ± frame.y` and `frame.x ± frame.z`. Each pushes
// with `stiffness` times the amount by which the acceleration along it falls short of its
// reference.
struct Contact {
  Vec3 point;  // From its link's origin, or from the block's `focus` if it joins two links.
  Mat3 frame;  // The normal, then the two tangents times the coefficient of friction.
  Lane stiffness;
  Vec3 shortfall;  // Along the columns of `frame`, as is the next.
  Vec3 step;       // The acceleration that the solver's present step would add.
  Mask used;
  Ints pair, first_link, second_link;
  int link;  // Whose entry of `Block::contacts` holds it.
};

// What the solver needs, beyond its `Contact`, of a contact between two links.
struct Coupling {
  std::vector<int> dofs;       // Those above either link in any world, children first.
  std::vector<Vec3> jacobian;  // By dof, along the columns of the contact's frame.
  std::vector<Vec3> response;  // By dof: see `coupling.h`.
};

struct Point {  // mjPreContact
  double distance, pos[3], normal[3], tangent[3];
};

// MuJoCo's colliders, and a model and its data that this thread alone may write to.
struct Narrowphase {
  using Collider = int (*)(const void* model, void* data, Point*, int geom1, int geom2, double);
  const Collider* colliders;  // mjCOLLISIONFUNC
  void *model, *data;
  int* geom_type;
  double *geom_size, *geom_rbound, *geom_xpos, *geom_xquat, *geom_xmat;
  Point* points;  // Room for the most that a collider finds.
  intptr_t types;
};

// In each world that is `found`, a point at which some obstacle touches a roamer.
struct Hit {
  Lane distance, margin;
  Vec3 point, normal, heading;  // The point is from the block's `focus`.
  Ints obstacle;
  Mask found;
};

struct Moment {
  Vec3 sum;
  Lane mass;
};

struct Block : Fields {
  explicit Block(const Topology& topology)
      : model(topology),
        options(topology.options[0]),
        nv(count(topology.links)),
        mounts(nv),
        states(nv + 1),
        links(nv + 1),
        forks(nv),
        body_poses(topology.bodies.size()),
        actuators(topology.actuators.size()),
        shapes(topology.shapes.size()),
        contacts(nv + 1),
        passed(3 * (nv + 1)),
        mobility(nv + 1),
        subtrees(topology.bodies.size()) {
    states[nv].quat = body_poses[0].quat = no_rotation();
    states[nv].axes = matrix(no_rotation());
  }

  const Topology& model;
  const Options options;
  const int nv;  // Also the index of the world's link.

  int64_t worlds[kLanes];  // The last one is repeated in lanes that are not `used`.
  int used;
  Mask diverged;

  std::vector<Mount> mounts;
  std::vector<LinkState> states;
  std::vector<Link> links;
  std::vector<Articulated> forks;
  std::vector<Pose> body_poses;  // In their links' frames.
  std::vector<int> pushed_bodies;
  std::vector<Actuator> actuators;

  Vec3 focus;  // A point near the shapes that move.
  std::vector<Shape> shapes;
  std::vector<JointRow> joint_rows;
  // By link, its contacts with the world. The world's entry has those between two links.
  std::vector<std::vector<Contact>> contacts;
  std::vector<Contact*> active;  // All of those.
  std::vector<Coupling> couplings;
  Narrowphase narrowphase{};

  // Scratch space.
  std::vector<Spatial> passed;
  std::vector<Lane> dense;
  std::vector<Hit> hits;
  std::vector<Sym6> mobility;
  std::vector<Moment> subtrees;

  void publish(const AnyField& field) const { field.store(worlds, 0, field.size()); }
};
