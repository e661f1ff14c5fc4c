// What all worlds share: tables of 32-bit numbers, whose rows `mjbatch/vector/tables.py` writes.
//
// The core sees a model as links, one for each degree of freedom and numbered like them. A body
// rides on the last link of its joints, or on its parent's if it has none. One more link, the last,
// stands for the world.
#pragma once

#include <vector>

// A free or ball joint has its kind on its first link, and `kFurther` on the others.
enum JointKind : int { kHinge, kSlide, kFree, kBall, kFurther };

struct LinkSpec {
  int parent;
  int end;  // One past its last descendant.
  JointKind kind;
  int joint, qpos;
  int has_body;
  int is_fork;        // Whether it has a child other than the next link.
  int starts_origin;  // Whether only slides lie between it and the world.
  int only_slides;    // Whether it is one more of those.
  int place;          // Its row in a `JointMatrix`.
  int line;           // Of a ball joint's angle. Else -1.
};

// The links from `first` to before `end`, which share an origin, have it at the anchor of `link`.
struct OriginSpec {
  int first, end, link;
};

struct BodySpec {
  int parent, root;
  int end;  // One past its last descendant.
  int link, first_dof, dofs;
  int is_slider;  // MuJoCo's `body_simple == 2`, which has inverse weights of its own.
  int mocap;
};

enum FrameKind : int { kBodyFrame, kInertialFrame, kGeomFrame, kSiteFrame };

struct FrameSpec {
  FrameKind kind;
  int id, body;
};

// A line is any scalar that depends on several joints, such as a tendon's length. The tendons are
// the first lines.
struct LineSpec {
  int first, end;  // In `line_dofs`, by falling place.
  int is_chain;    // Whether, of any two of its joints, one carries the other.
};

struct TendonSpec {
  int is_spatial;
  int first, end;  // In `wraps`.
};

enum WrapKind : int { kWrapJoint = 1, kPulley, kWrapSite, kWrapSphere, kWrapCylinder };  // mjtWrap

struct WrapSpec {
  WrapKind kind;
  int id;    // A dof, a site or a geom.
  int side;  // A site, or -1.
};

enum Transmission : int { kOnJoint, kOnTendon, kInChild, kInParent, kOnSite };
enum Dynamics : int { kNoDynamics, kIntegrator, kFilter, kExactFilter };  // mjtDyn

struct ActuatorSpec {
  Transmission transmission;  // `kInChild` and `kInParent` are on a ball or a free joint.
  int target;                 // A dof, a tendon or a site.
  int line;                   // -1 for `kOnJoint`.
  int has_affine_gain, has_bias;
  Dynamics dynamics;
  int act, is_early;
};

enum EqualityKind : int { kConnect, kWeld, kJointEquality, kTendonEquality };  // mjtEq

struct EqualitySpec {
  EqualityKind kind;
  int first, second;  // Entries of `frames`, dofs or tendons. The second may be -1.
  int line;           // The first of its 3, 6 or 1.
};

// mjtGeom
enum GeomType : int { kPlane, kHeightField, kSphere, kCapsule, kEllipsoid, kCylinder, kBox, kMesh };

// A geom as one of the types that it has in some world.
struct ShapeSpec {
  int geom;
  GeomType type;
  int body, link;
  int is_solid;  // Whether it needs its `Solids`.
};

// How a pair's points of contact are found. All but the last two take a whole block at once.
enum Method : int { kOnPlane, kRound, kSphereOnBox, kBoxOnBox, kOneByOne, kOneByOneIfNoGap };

// Two shapes, in MuJoCo's order.
struct PairSpec {
  int first, second;
  Method method;
  int stated;  // Its `<pair>`, or -1.
  int bucket;  // In `Block::contacts`.
  int gap;     // In `Block::gaps`, for `kOneByOneIfNoGap`.
};

// The places of the joints that can move the contacts of one bucket: two spans, the higher first.
struct JoinSpec {
  int spans[2][2];
};

// A box or a height field of the world, and a box that holds it with its margin.
struct ObstacleSpec {
  int geom;
  GeomType type;
  int first_cell[2];
  float centre[3], axes[3][3], half[3];
};

// Square cells on the xy plane, which cover all obstacles.
struct GridSpec {
  int cells[2];
  float corner[2], cells_per_metre, top;
};

enum Stage : int { kNoStage, kPositionStage, kVelocityStage, kForceStage };  // mjtStage

enum SensorKind : int {
  // Of a joint, a tendon or an actuator.
  kJointPos,
  kJointVel,
  kJointActuatorForce,
  kBallQuat,
  kBallAngVel,
  kTendonPos,
  kTendonVel,
  kTendonActuatorForce,
  kActuatorPos,
  kActuatorVel,
  kActuatorForce,
  kJointLimitPos,
  kJointLimitVel,
  kJointLimitForce,
  kTendonLimitPos,
  kTendonLimitVel,
  kTendonLimitForce,
  // Of a frame.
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
  kMagnetometer,
  kForce,
  kTorque,
  kTouch,
  kInsideSite,
  kRangefinder,
  // Others.
  kSubtreeCom,
  kSubtreeLinVel,
  kSubtreeAngMom,
  kPotentialEnergy,
  kKineticEnergy,
  kDistanceInLanes,
  kDistance,
  kNormal,
  kFromTo,
  kContact,
};

struct SensorSpec {
  SensorKind kind;
  Stage stage;
  int address, size, has_cutoff;
  // A dof, a tendon, an actuator, a body, an entry of `frames` (the reference frame follows it) or
  // of `contact_sensors`, or the first of `count` entries in `distance_pairs` or pairs of `frames`.
  int index, count;
  int data;  // A rangefinder's or a contact sensor's fields, a bit for each.
};

enum Reduction : int { kFirstFound, kLeastDistance, kMostForce, kNetForce };

// The geoms that one side of a contact sensor matches: both spans must hold.
struct MatchSpec {
  int geoms[2], bodies[2];
};

struct ContactSensorSpec {
  MatchSpec from, to;
  int site;  // An entry of `frames`, or -1.
  Reduction reduction;
  int slots;
};

enum FrictionMix : int { kMaxFriction, kGeometricFriction, kMinFriction };  // mjtFricMix

struct Options {
  int is_runge_kutta, implicit_damping, implicit_forces, safe_solref;
  FrictionMix friction_mix;
  int is_elliptic;
  int contact_size;  // The largest `condim`, but at least 3.
  // A world with more contacts between moving bodies is solved in joint space. If it is -1, all
  // are.
  int most_low_rank;
  int has_tendon_armature;
  int keeps_idle_contacts;  // Those in the gap, which only a contact sensor sees.
  int has_native_ccd, has_multi_ccd;
  int has_energy;
  int gaps;
};

struct Topology {
  std::vector<Options> options;     // One row.
  std::vector<LinkSpec> links;      // Without the world.
  std::vector<int> placed_dofs;     // By `place`.
  std::vector<OriginSpec> origins;  // Others have theirs at their first joint that turns.
  std::vector<BodySpec> bodies;
  std::vector<int> geom_bodies, site_bodies;
  std::vector<int> lone_bodies;  // The first dof of each free body that is integrated on its own.
  std::vector<FrameSpec> frames;

  std::vector<LineSpec> lines;
  std::vector<int> line_dofs;
  std::vector<TendonSpec> tendons;
  std::vector<WrapSpec> wraps;
  std::vector<ActuatorSpec> actuators;
  std::vector<EqualitySpec> equalities;

  std::vector<ShapeSpec> shapes;
  std::vector<PairSpec> pairs;
  std::vector<JoinSpec> joins;
  std::vector<int> moving_shapes;  // The shapes that may meet obstacles.
  std::vector<ObstacleSpec> obstacles;
  std::vector<GridSpec> grid;                    // One row, if there are obstacles.
  std::vector<int> cell_starts, cell_obstacles;  // The obstacles over each cell, one after another.

  std::vector<SensorSpec> sensors;
  std::vector<PairSpec> distance_pairs;
  std::vector<ContactSensorSpec> contact_sensors;
};

template <class T>
int count(const std::vector<T>& items) {
  return static_cast<int>(items.size());
}
