// What all worlds share: tables of 32-bit numbers, whose rows `mjbatch/vector/tables.py` writes.
//
// The core sees a model as links, one for each degree of freedom and numbered like them. A body
// rides on the last link of its joints, or on its parent's if it has none. One more link, the last,
// stands for the world.
#pragma once

#include <vector>

enum JointKind : int { kHinge, kSlide, kFree, kRestOfFree };

struct LinkSpec {
  int parent;
  int end;  // One past its last descendant.
  JointKind kind;
  int joint, qpos;
  int has_body;
  int is_fork;        // Whether it has a child other than the next link.
  int starts_origin;  // Whether only slides lie between it and the world.
};

struct BodySpec {
  int parent, root, link, first_dof, dofs;
  int is_slider;  // MuJoCo's `body_simple == 2`, which has inverse weights of its own.
};

struct ActuatorSpec {
  int dof, has_affine_gain, has_bias;
};

enum GeomType : int { kPlane = 0, kSphere = 2, kCapsule = 3, kCylinder = 5, kBox = 6 };  // mjtGeom

// A geom as one of the types that it has in some world.
struct ShapeSpec {
  int geom;
  GeomType type;
  int body, link;
};

// Two shapes. A plane, or else a shape that cannot move, is the first.
struct PairSpec {
  int first, second;
};

// A box or a height field of the world, and a box that holds it with its margin.
struct ObstacleSpec {
  int geom, type;
  int first_cell[2];
  float centre[3], axes[3][3], half[3];
};

// Square cells on the xy plane, which cover all obstacles.
struct GridSpec {
  int cells[2];
  float corner[2], cells_per_metre;
};

enum Stage : int { kNoStage, kPositionStage, kVelocityStage, kForceStage };  // mjtStage

enum SensorKind : int {
  kJointPos,
  kJointVel,
  kJointActuatorForce,
  kActuatorPos,
  kActuatorVel,
  kActuatorForce,
  kFramePos,
  kFrameQuat,
  kFrameXAxis,
  kFrameYAxis,
  kFrameZAxis,
  kFrameLinVel,
  kFrameAngVel,
  kFrameLinAcc,
  kFrameAngAcc,
  kVelocimeter,
  kGyro,
  kAccelerometer,
  kDistance,
  kNetForce,
};

enum FrameKind : int { kBodyFrame, kInertialFrame, kGeomFrame, kSiteFrame };

struct FrameSpec {
  FrameKind kind;
  int id, body;
};

struct SensorSpec {
  SensorKind kind;
  Stage stage;
  int address, size, has_cutoff;
  // A dof, an actuator, an entry of `frames` (the reference frame follows it), or the start of the
  // sensor's `count` entries in `distance_pairs` or `force_signs`.
  int index, count;
};

enum FrictionMix : int { kMaxFriction, kGeometricFriction, kMinFriction };  // mjtFricMix

struct Options {
  int implicit_damping, implicit_actuators, safe_solref;
  FrictionMix friction_mix;
  int iterations;
};

struct Topology {
  std::vector<Options> options;  // One row.
  std::vector<LinkSpec> links;   // Without the world.
  std::vector<BodySpec> bodies;
  std::vector<ActuatorSpec> actuators;
  std::vector<int> geom_bodies, site_bodies;
  std::vector<int> lone_bodies;  // The first dof of each free body that is integrated on its own.
  std::vector<ShapeSpec> shapes;
  std::vector<PairSpec> pairs, distance_pairs;
  std::vector<int> roamers;  // The shapes that may meet obstacles.
  std::vector<ObstacleSpec> obstacles;
  std::vector<GridSpec> grid;                    // One row, if there are obstacles.
  std::vector<int> cell_starts, cell_obstacles;  // The obstacles over each cell, one after another.
  std::vector<SensorSpec> sensors;
  std::vector<FrameSpec> frames;
  // For each net force sensor, -1, 0 or 1 for each of `pairs`, and then for each roamer with each
  // obstacle.
  std::vector<int> force_signs;
};

template <class T>
int count(const std::vector<T>& items) {
  return static_cast<int>(items.size());
}
