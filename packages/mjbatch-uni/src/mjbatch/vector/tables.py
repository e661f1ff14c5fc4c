"""Packs a model's structure into the tables of `core/topology.h`, whose columns these follow."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from mjbatch.variants.fields import Array
from mjbatch.vector.mechanisms import MechanismTables
from mjbatch.vector.models import Models, word
from mjbatch.vector.obstacles import find_obstacles, obstacle_tables
from mjbatch.vector.pairs import FILTER_FIELDS, Contacts, Method, Pair, Shape, find_contacts
from mjbatch.vector.precision import choose_origins
from mjbatch.vector.sensors import SensorTables
from mjbatch.vector.support import check_support, tendon_armatures
from mjbatch.vector.trees import Trees

_MOST_LOW_RANK = 4  # Contacts within one tree. Beyond this a factor in joint space costs less.


@dataclass(frozen=True)
class Packed:
    """Attributes:
    tables: by name.
    meshes: those that may collide, rising.
    fixed_fields: the model fields that the tables depend on, which therefore cannot change.
    touching_trees: each two trees that may touch each other, shape (n, 2).
    """

    tables: dict[str, NDArray[np.int32]]
    meshes: NDArray[np.int32]
    fixed_fields: frozenset[str]
    touching_trees: Array


def pack(models: Models, core_fields: Collection[str]) -> Packed:
    """Raises `UnsupportedError` unless the core can run all of `models`."""
    check_support(models, core_fields)
    model, trees = models.model, Trees(models.model)
    mechanisms, sensors = MechanismTables(models, trees), SensorTables(models, trees)
    obstacles = find_obstacles(models)
    contacts = find_contacts(models, obstacles)
    pairs = _PairTables(models, trees, contacts, sensors.distance_pairs)
    options = _options(models, contacts, pairs, sensors.kinds)
    tables: dict[str, Any] = {
        "options": [options],
        "links": trees.link_table(mechanisms.ball_lines),
        "placed_dofs": trees.placed_dofs,
        "origins": trees.origin_table(choose_origins(models)),
        "bodies": trees.body_table(),
        "geom_bodies": model.geom_bodyid,
        "site_bodies": model.site_bodyid,
        "lone_bodies": trees.lone_bodies(),
        "frames": trees.frames,
        "lines": mechanisms.lines,
        "line_dofs": mechanisms.line_dofs,
        "tendons": mechanisms.tendons,
        "wraps": mechanisms.wraps,
        "actuators": mechanisms.actuators,
        "equalities": mechanisms.equalities,
        "shapes": pairs.shapes,
        "pairs": pairs.pairs,
        "joins": pairs.joins,
        "moving_shapes": pairs.moving_shapes,
        **(obstacle_tables(model, obstacles) if contacts.moving_shapes else {}),
        "sensors": sensors.sensors,
        "distance_pairs": pairs.distance_pairs,
        "contact_sensors": sensors.contact_sensors,
    }
    geoms = [geom for geom, kind, *_ in pairs.shapes if kind == mujoco.mjtGeom.mjGEOM_MESH]
    types, ids = np.broadcast_arrays(models.values("geom_type"), models.values("geom_dataid"))
    meshes = np.unique(ids[:, geoms][types[:, geoms] == int(mujoco.mjtGeom.mjGEOM_MESH)])
    return Packed(
        tables={name: np.array(rows, np.int32, order="C") for name, rows in tables.items()},
        meshes=meshes.astype(np.int32),
        fixed_fields=_fixed_fields(models, sensors, has_meshes=bool(geoms)),
        touching_trees=np.array(pairs.touching_trees, int).reshape(-1, 2),
    )


class _PairTables:
    """Contacts between two moving bodies share a bucket if they join the same two trees.

    If each tree touches only itself and the world, they are few, and all share one.
    """

    def __init__(
        self, models: Models, trees: Trees, contacts: Contacts, measured: list[Pair]
    ) -> None:
        model, owners = models.model, models.model.geom_bodyid.tolist()
        links, tree_of = trees.link[owners].tolist(), model.body_treeid[owners].tolist()
        every = contacts.pairs + measured
        solid = {s for pair in every if pair.method >= Method.SPHERE_ON_BOX for s in pair[:2]}
        solid |= set(contacts.moving_shapes)
        shapes = sorted(solid.union(*(pair[:2] for pair in every)), key=lambda shape: shape.geom)
        self._number: dict[Shape, int] = {shape: index for index, shape in enumerate(shapes)}
        self.shapes = [(s.geom, s.type, owners[s.geom], links[s.geom], s in solid) for s in shapes]
        self.moving_shapes = [self._number[shape] for shape in contacts.moving_shapes]

        def trees_of(pair: Pair) -> tuple[int, int]:
            one, two = tree_of[pair.first.geom], tree_of[pair.second.geom]
            return (one, two) if one < two else (two, one)

        joined = sorted(ends for ends in set(map(trees_of, contacts.pairs)) if ends[0] >= 0)
        self.touching_trees = [(one, two) for one, two in joined if one != two]
        self.joins = [(0, model.nv, 0, 0)] * bool(joined)
        buckets = dict.fromkeys(joined, model.nv + 1)
        if self.touching_trees:
            spans = (sorted(set(map(trees.places_of_tree, ends)), reverse=True) for ends in joined)
            self.joins = [(*high, *(low[0] if low else (0, 0))) for high, *low in spans]
            buckets = {ends: model.nv + 1 + index for index, ends in enumerate(joined)}

        self.gaps = 0
        self.pairs = [
            self._row(pair, buckets.get(trees_of(pair), min(links[s.geom] for s in pair[:2])))
            for pair in contacts.pairs
        ]
        self.distance_pairs = [self._row(pair, -1) for pair in measured]

    def _row(self, pair: Pair, bucket: int) -> tuple[int, ...]:
        method, gap = pair.method, self.gaps
        self.gaps += method is Method.ONE_BY_ONE_IF_NO_GAP
        return self._number[pair.first], self._number[pair.second], method, pair.stated, bucket, gap


def _options(
    models: Models, contacts: Contacts, pairs: _PairTables, sensors: set[str]
) -> tuple[int, ...]:
    options = models.model.opt
    integrator = word(mujoco.mjtIntegrator, options.integrator)
    is_implicit, has_armature = integrator == "implicitfast", bool(tendon_armatures(models).any())
    return (
        integrator == "rk4",
        is_implicit or not models.disables("eulerdamp"),
        is_implicit,
        not models.disables("refsafe"),
        options.fricmix,
        options.cone == mujoco.mjtCone.mjCONE_ELLIPTIC,
        contacts.largest_condim,
        -1 if pairs.touching_trees or has_armature else _MOST_LOW_RANK,
        has_armature,
        "contact" in sensors,
        not models.disables("nativeccd"),
        not models.disables("multiccd"),
        bool(options.enableflags & mujoco.mjtEnableBit.mjENBL_ENERGY),
        pairs.gaps,
    )


def _fixed_fields(models: Models, sensors: SensorTables, has_meshes: bool) -> frozenset[str]:
    model, fixed = models.model, set(FILTER_FIELDS)
    if has_meshes or model.nhfield or sensors.sees_shapes:
        fixed.add("geom_dataid")
    if sensors.sees_shapes:
        fixed |= {"site_type", "site_dataid"}
    if "rangefinder" in sensors.kinds:
        fixed |= {"geom_rgba", "geom_matid", "mat_rgba"}
    if model.ntendon:
        fixed |= {"tendon_armature", "actuator_armature"}
    if (model.tendon_type == int(mujoco.mjtTendon.mjTENDON_SPATIAL)).any():
        fixed.add("wrap_prm")
    if models.values("geom_fluid").any():
        fixed |= {"opt.density", "opt.viscosity"}
    return frozenset(fixed)
