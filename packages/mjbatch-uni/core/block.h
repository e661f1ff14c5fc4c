// Everything that one thread holds while it works on a block of `kLanes` worlds.
//
// All vectors are in the world's axes. Spatial ones are taken about their link's `origin`, a point
// that travels with the tree, so that float32 serves as well far from the world's origin as at it.
#pragma once

#include <vector>

#include "collision/parts.h"
#include "fields.h"
#include "math/joint_matrix.h"
#include "motion/parts.h"
#include "solver/parts.h"

struct Moment {
  Vec3 sum;
  Lane mass;
};

struct Block : Fields {
  Block(const Topology& topology, const Hulls& all_hulls)
      : model(topology),
        hulls(all_hulls),
        options(topology.options[0]),
        nv(count(topology.links)),
        mounts(nv),
        states(nv + 1),
        links(nv + 1),
        body_poses(topology.bodies.size()),
        lines(topology.lines.size()),
        actuators(topology.actuators.size()),
        shapes(topology.shapes.size()),
        solids(topology.shapes.size()),
        gaps(options.gaps),
        contacts(nv + 1 + topology.joins.size()),
        hessian(topology),
        forks(nv),
        passed(3 * (nv + 1)),
        subtrees(topology.bodies.size()) {
    states[nv].quat = body_poses[0].quat = no_rotation();
    states[nv].axes = identity();
    for (int index = 0; index < count(lines); ++index) {
      const auto dofs = topology.line_dofs.begin();
      lines[index].dofs.assign(dofs + model.lines[index].first, dofs + model.lines[index].end);
      for (const int dof : lines[index].dofs) lines[index].places.push_back(model.links[dof].place);
      lines[index].jacobian.resize(lines[index].dofs.size());
    }
  }

  const Topology& model;
  const Hulls& hulls;
  const Options options;
  const int nv;  // Also the index of the world's link.

  int64_t worlds[kLanes];  // The last one is repeated in lanes that are not `used`.
  int used;
  Mask diverged;

  std::vector<Mount> mounts;
  std::vector<LinkState> states;
  std::vector<Link> links;
  std::vector<Pose> body_poses;  // In their links' frames.
  std::vector<Line> lines;
  std::vector<Actuator> actuators;
  std::vector<Lane> act_rates;
  std::vector<int> pushed_bodies;
  std::vector<Moment> uplifts;  // By link, in its frame: the weight that is compensated. Or empty.
  std::vector<Lane> compensation;  // By dof: the force that this takes.
  std::vector<Drag> drags;

  Vec3 focus;  // A point near the shapes that move.
  std::vector<Shape> shapes;
  std::vector<Solids> solids;  // By shape.
  std::vector<Gap> gaps;
  Narrowphase narrowphase{};

  std::vector<Row> joint_rows, line_rows;
  // In buckets. Each link has one for its contacts with the world. Those after the world's own hold
  // the contacts between two links, as `Topology::joins` lists them.
  std::vector<std::vector<Contact>> contacts;
  std::vector<Contact*> active;  // All of those.
  std::vector<Coupling> couplings;
  // While the solver runs: the worlds that are not done, and the contacts and couplings that they
  // have.
  Mask working;
  std::vector<Contact*> live;
  std::vector<const Coupling*> live_couplings;
  int coupled;   // How many of `couplings` are in use.
  Mask crowded;  // The worlds that are solved in joint space.
  JointMatrix hessian;

  // Scratch space.
  std::vector<Articulated> forks;
  std::vector<Spatial> passed, wrenches;
  std::vector<Sym6> resistances;
  std::vector<Response> responses;
  std::vector<Lane> dense;
  std::vector<Hit> hits;
  std::vector<Spot> spots;
  std::vector<Moment> subtrees;
  std::vector<Match> matches;
  std::vector<Solids> targets;  // By geom, for the rays.
  Stages stages;
  std::vector<Float3> outline, clipped;

  void publish(const AnyField& field) const { field.store(worlds, 0, field.size()); }
};

// Whether the joint `dof` moves `link`.
INLINE bool carries(const Block& b, int dof, int link) {
  return link >= dof && link < b.model.links[dof].end;
}

// The origin of a link, from the block's focus.
INLINE Vec3 origin_of(const Block& b, int link) { return b.states[link].origin - b.focus; }

// How many of a joint's dofs come before those that turn a quaternion.
INLINE int straight_dofs(const LinkSpec& spec) {
  return spec.kind == kFree ? 3 : spec.kind == kBall ? 0 : 1;
}
