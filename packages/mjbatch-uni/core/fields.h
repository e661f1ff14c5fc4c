// The fields of MjModel and MjData that the core knows, and their passage between the caller's
// arrays, which have a row for each world, and lanes.
#pragma once

#include <vector>

#include "math/spatial.h"
#include "math/transpose.h"
#include "topology.h"

enum Role : int {
  kInput,     // Only read.
  kState,     // Also written by a step.
  kConstant,  // Also written by `set_const`.
  kOutput,    // Only written, and only computed if it is bound.
};

enum Scalar : int { kFloat32, kInt32, kBool };

// An array of shape (worlds, items, item_stride), of which the core may use only the first columns.
struct Rows {
  void* data;
  Scalar scalar;
  int items, item_stride;
  int is_shared;  // Whether one row stands for all worlds.
};

class AnyField {
 public:
  const char* const name;
  const Role role;

  bool is_bound() const { return rows_.data; }
  bool is_shared() const { return rows_.is_shared; }
  int size() const { return rows_.items; }

  void bind(const Rows& rows) {
    rows_ = rows;
    const int spare = rows.items * width_;  // Takes the columns that the core does not use.
    lanes_.assign(spare + 1, Lane{});
    places_.assign(rows.items * rows.item_stride, spare);
    for (int i = 0; i < spare; ++i) places_[i / width_ * rows.item_stride + i % width_] = i;
    const int64_t first_row[kLanes] = {};
    if (rows.is_shared) load(first_row);
  }

  // Integers keep their bits, and booleans become masks.
  void load(const int64_t* worlds) {
    const int columns = count(places_);
    if (rows_.scalar == kBool) {
      const uint8_t* flags = static_cast<const uint8_t*>(rows_.data);
      for (int i = 0; i < columns; ++i) {
        Ints column{};
        for (int lane = 0; lane < kLanes; ++lane) column[lane] = flags[worlds[lane] * columns + i];
        lanes_[i] = Lane(column != 0);
      }
      return;
    }
    const float* rows[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) rows[lane] = row(worlds[lane]);
    rows_to_lanes(rows, columns, places_.data(), lanes_.data());
  }

  // Writes the items from `first` to before `end`. A world in several lanes is the same in all.
  void store(const int64_t* worlds, int first, int end) const {
    float* rows[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) rows[lane] = row(worlds[lane]) + first * width_;
    lanes_to_rows(&lanes_[first * width_], (end - first) * width_, rows);
  }

 protected:
  AnyField(std::vector<AnyField*>& all, const char* field, Role its_role, int width)
      : name(field), role(its_role), width_(width) {
    all.push_back(this);
  }

  std::vector<Lane> lanes_;

 private:
  float* row(int64_t world) const {
    return static_cast<float*>(rows_.data) + world * count(places_);
  }

  const int width_;  // Lanes in an item.
  Rows rows_{};
  std::vector<int> places_;  // For each column of a row, its index in `lanes_`.
};

template <class Item>
class Field : public AnyField {
 public:
  Field(std::vector<AnyField*>& all, const char* field, Role its_role)
      : AnyField(all, field, its_role, sizeof(Item) / sizeof(Lane)) {}

  Item& operator[](int index) { return reinterpret_cast<Item*>(lanes_.data())[index]; }
  const Item& operator[](int index) const {
    return reinterpret_cast<const Item*>(lanes_.data())[index];
  }
};

struct Range {
  Lane low, high;
};
struct Solref {
  Lane time, ratio;  // Or, if negative, stiffness and damping.
};
struct Solimp {
  Lane start, end, width, midpoint, power;
};
struct InverseWeight {
  Lane linear, angular;
};
struct Velocity {
  Vec3 linear, angular;
};
struct Wrench {
  Vec3 force, torque;
};

struct Friction {
  Lane along[5];  // Two tangents, the spin about the normal, and the roll about each tangent.
};
struct EqualityData {
  Vec3 anchor, other_anchor;  // Or the five coefficients of a polynomial.
  Quat turn;
  Lane torque_scale, follows_qpos0;
};

#define FIELD(role, Item, name) \
  Field<Item> name { all, #name, role }

struct Fields {
  Fields() = default;
  Fields(const Fields&) = delete;

  std::vector<AnyField*> all;
  std::vector<AnyField*> varying;  // Those that are read, and have a row for each world.

  void bind(int index, const Rows& rows) {
    all[index]->bind(rows);
    varying.clear();
    for (AnyField* field : all) {
      if (field->role != kOutput && field->size() && !field->is_shared()) varying.push_back(field);
    }
  }

  Field<Lane> timestep{all, "opt.timestep", kInput};
  Field<Lane> impratio{all, "opt.impratio", kInput};
  Field<Vec3> gravity{all, "opt.gravity", kInput};
  Field<Lane> density{all, "opt.density", kInput};
  Field<Lane> viscosity{all, "opt.viscosity", kInput};
  Field<Vec3> wind{all, "opt.wind", kInput};
  Field<Vec3> magnetic{all, "opt.magnetic", kInput};
  FIELD(kInput, Lane, tolerance);  // `opt.tolerance`, in the units of the cost.
  FIELD(kInput, Lane, qpos0);
  FIELD(kInput, Lane, qpos_spring);

  FIELD(kInput, Vec3, body_pos);
  FIELD(kInput, Quat, body_quat);
  FIELD(kInput, Vec3, body_ipos);
  FIELD(kInput, Quat, body_iquat);
  FIELD(kInput, Lane, body_mass);
  FIELD(kInput, Vec3, body_inertia);
  FIELD(kInput, Lane, body_gravcomp);
  FIELD(kConstant, InverseWeight, body_invweight0);

  FIELD(kInput, Vec3, jnt_pos);
  FIELD(kInput, Vec3, jnt_axis);
  FIELD(kInput, Lane, jnt_stiffness);
  FIELD(kInput, Mask, jnt_limited);
  FIELD(kInput, Range, jnt_range);
  FIELD(kInput, Lane, jnt_margin);
  FIELD(kInput, Solref, jnt_solref);
  FIELD(kInput, Solimp, jnt_solimp);
  FIELD(kInput, Mask, jnt_actfrclimited);
  FIELD(kInput, Range, jnt_actfrcrange);
  FIELD(kInput, Mask, jnt_actgravcomp);

  FIELD(kInput, Lane, dof_armature);
  FIELD(kInput, Lane, dof_damping);
  FIELD(kInput, Lane, dof_frictionloss);
  FIELD(kInput, Solref, dof_solref);
  FIELD(kInput, Solimp, dof_solimp);
  FIELD(kConstant, Lane, dof_invweight0);

  FIELD(kInput, Ints, geom_type);
  FIELD(kInput, Ints, geom_contype);
  FIELD(kInput, Ints, geom_conaffinity);
  FIELD(kInput, Ints, geom_condim);
  FIELD(kInput, Ints, geom_priority);
  FIELD(kInput, Ints, geom_dataid);
  FIELD(kInput, Mask, geom_visible);  // To rays: whether its alpha is above zero.
  FIELD(kInput, Vec3, geom_size);
  FIELD(kInput, Vec3, geom_pos);
  FIELD(kInput, Quat, geom_quat);
  FIELD(kInput, Vec3, geom_friction);
  FIELD(kInput, Lane, geom_margin);
  FIELD(kInput, Lane, geom_gap);
  FIELD(kInput, Solref, geom_solref);
  FIELD(kInput, Solimp, geom_solimp);

  FIELD(kInput, Ints, site_type);
  FIELD(kInput, Ints, site_dataid);
  FIELD(kInput, Vec3, site_size);
  FIELD(kInput, Vec3, site_pos);
  FIELD(kInput, Quat, site_quat);

  FIELD(kInput, Ints, pair_dim);
  FIELD(kInput, Friction, pair_friction);
  FIELD(kInput, Lane, pair_margin);
  FIELD(kInput, Lane, pair_gap);
  FIELD(kInput, Solref, pair_solref);
  FIELD(kInput, Solref, pair_solreffriction);
  FIELD(kInput, Solimp, pair_solimp);

  FIELD(kConstant, EqualityData, eq_data);
  FIELD(kInput, Solref, eq_solref);
  FIELD(kInput, Solimp, eq_solimp);

  FIELD(kInput, Lane, wrap_prm);
  FIELD(kInput, Lane, tendon_stiffness);
  FIELD(kInput, Range, tendon_lengthspring);
  FIELD(kInput, Lane, tendon_damping);
  FIELD(kInput, Lane, tendon_armature);
  FIELD(kInput, Mask, tendon_limited);
  FIELD(kInput, Range, tendon_range);
  FIELD(kInput, Lane, tendon_margin);
  FIELD(kInput, Solref, tendon_solref_lim);
  FIELD(kInput, Solimp, tendon_solimp_lim);
  FIELD(kInput, Lane, tendon_frictionloss);
  FIELD(kInput, Solref, tendon_solref_fri);
  FIELD(kInput, Solimp, tendon_solimp_fri);
  FIELD(kInput, Mask, tendon_actfrclimited);
  FIELD(kInput, Range, tendon_actfrcrange);
  FIELD(kConstant, Lane, tendon_length0);
  FIELD(kConstant, Lane, tendon_invweight0);

  FIELD(kInput, Wrench, actuator_gear);
  FIELD(kInput, Lane, actuator_armature);
  FIELD(kInput, Lane, actuator_damping);
  FIELD(kInput, Lane, actuator_dynprm);
  FIELD(kInput, Mask, actuator_actlimited);
  FIELD(kInput, Range, actuator_actrange);
  FIELD(kInput, Vec3, actuator_gainprm);
  FIELD(kInput, Vec3, actuator_biasprm);
  FIELD(kInput, Mask, actuator_ctrllimited);
  FIELD(kInput, Range, actuator_ctrlrange);
  FIELD(kInput, Mask, actuator_forcelimited);
  FIELD(kInput, Range, actuator_forcerange);
  FIELD(kInput, Lane, sensor_cutoff);

  FIELD(kState, Lane, qpos);
  FIELD(kState, Lane, qvel);
  FIELD(kState, Lane, act);
  FIELD(kState, Lane, qacc_warmstart);
  FIELD(kInput, Lane, ctrl);
  FIELD(kInput, Lane, qfrc_applied);
  FIELD(kInput, Wrench, xfrc_applied);
  FIELD(kInput, Vec3, mocap_pos);
  FIELD(kInput, Quat, mocap_quat);
  FIELD(kInput, Mask, eq_active);

  FIELD(kOutput, Vec3, xpos);
  FIELD(kOutput, Quat, xquat);
  FIELD(kOutput, Mat3, xmat);
  FIELD(kOutput, Vec3, xipos);
  FIELD(kOutput, Vec3, xanchor);
  FIELD(kOutput, Vec3, xaxis);
  FIELD(kOutput, Vec3, geom_xpos);
  FIELD(kOutput, Mat3, geom_xmat);
  FIELD(kOutput, Vec3, site_xpos);
  FIELD(kOutput, Mat3, site_xmat);
  FIELD(kOutput, Vec3, subtree_com);
  FIELD(kOutput, Spatial, cvel);
  FIELD(kOutput, Velocity, xvel);
  FIELD(kOutput, Lane, ten_length);
  FIELD(kOutput, Lane, ten_velocity);
  FIELD(kOutput, Lane, energy);
  FIELD(kOutput, Lane, actuator_force);
  FIELD(kOutput, Lane, qfrc_actuator);
  FIELD(kOutput, Lane, qacc);
  FIELD(kOutput, Lane, sensordata);
};

INLINE Vec3 vec3_at(const Field<Lane>& field, int i) {
  return {field[i], field[i + 1], field[i + 2]};
}
INLINE Quat quat_at(const Field<Lane>& field, int i) { return {field[i], vec3_at(field, i + 1)}; }
INLINE void put(Field<Lane>& field, int i, const Vec3& value) {
  field[i] = value.x, field[i + 1] = value.y, field[i + 2] = value.z;
}
INLINE void put(Field<Lane>& field, int i, const Quat& value) {
  field[i] = value.w;
  put(field, i + 1, value.v);
}
