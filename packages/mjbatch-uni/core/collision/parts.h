// What a block knows of its shapes, and of the points where they touch.
#pragma once

#include "collision/hull.h"
#include "fields.h"

struct Shape {
  Vec3 centre;  // From the block's `focus`.
  Lane reach;   // The radius of a sphere that holds it, with its margin and gap.
  Vec3 axis;
  Vec3 local_centre, local_axis;  // In its link's frame, as is the next.
  Quat local_quat;
  bool is_placed;  // Whether its `Solids` are those of this step.
};

// One world's convex shape, or height field.
struct Solid {
  GeomType type;
  int data;  // Its mesh or height field.
  Float3 centre, size;
  Float33 axes;
  float quat[4];
  float radius;  // Of a sphere about `centre` that holds it.
};

// A `Solid` in each world. It lies within `rounding` of a box, which has its axes.
struct Solids {
  Ints type, data;
  Vec3 centre, size;
  Quat quat;
  Mat3 axes;
  Vec3 middle, half;  // The box's centre, from the block's `focus`, and its half edges.
  Lane rounding;
  Vec3 local_middle;  // In its own frame.
  Lane radius;

  Solid operator[](int lane) const {
    return {GeomType(type[lane]),  data[lane],
            in_lane(centre, lane), in_lane(size, lane),
            in_lane(axes, lane),   {quat.w[lane], quat.v.x[lane], quat.v.y[lane], quat.v.z[lane]},
            radius[lane]};
  }
};

// A direction in which two shapes were last seen apart. It is only ever used to skip a collider
// that would find nothing, so it does not matter which world or step it comes from.
struct Gap {
  Vec3 in_first, in_second;  // Toward the other shape, in each one's frame.
  Lane extents;              // The sum of how far each reaches that way.
  Mask is_closed;            // Whether they touched since, so that a search would likely fail.
};

// A point at which two shapes may touch, however far apart they are there.
struct Touch {
  Lane distance;
  Vec3 point;           // Midway between them, from the block's focus.
  Vec3 normal;          // From the first shape to the second.
  const Vec3* heading;  // If not null, the first tangent lies along it.
  Ints order;           // MuJoCo lists a pair's points by this.
};

// The same for one world. A `heading` of zero names no direction.
struct Spot {
  float distance;
  Float3 point, normal, heading;
};

// A `Spot` in each world that has `found` one.
struct Hit {
  Lane distance;
  Vec3 point, normal, heading;
  Ints obstacle;
  Mask found;
};

struct Point {  // mjPreContact
  double distance, pos[3], normal[3], tangent[3];
};

// MuJoCo's own geometry, on a model of two geoms and its data that this thread alone may write to.
struct Narrowphase {
  using Collider = int (*)(const void* model, void* data, Point*, int geom1, int geom2, double);
  using Distance = double (*)(const void* model, void* data, int, int, double, double* fromto);
  using Ray = double (*)(const void* model, const void* data, int geom, const double* from,
                         const double* along, double* normal);
  const Collider* colliders;  // mjCOLLISIONFUNC
  Distance distance;
  Ray ray_mesh, ray_height_field;
  void *model, *data;
  int *geom_type, *geom_dataid;
  double *geom_size, *geom_rbound, *geom_xpos, *geom_xquat, *geom_xmat;
  Point* points;                 // Room for the most that a collider finds.
  const double* obstacle_poses;  // A position and a quaternion for each.
  intptr_t types;
};
