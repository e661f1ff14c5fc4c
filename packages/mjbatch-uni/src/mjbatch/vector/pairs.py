"""The pairs of shapes that may touch in some simulation, and how the core collides each."""

import enum
import functools
from itertools import product
from typing import NamedTuple

import mujoco
import numpy as np

from mjbatch.variants.fields import Array
from mjbatch.vector.models import Models, refuse, word

FILTER_FIELDS = (
    *("geom_type", "geom_contype", "geom_conaffinity", "geom_condim", "geom_priority"),
    "pair_dim",
)
"""They decide which pairs the core looks at, so they cannot change once it is set up."""


class Method(enum.IntEnum):
    """How the core finds a pair's points of contact: see `core/topology.h`."""

    ON_PLANE = 0
    ROUND = 1
    SPHERE_ON_BOX = 2
    BOX_ON_BOX = 3
    ONE_BY_ONE = 4
    ONE_BY_ONE_IF_NO_GAP = 5


class Shape(NamedTuple):
    """A geom, as one of the types that it has in some simulation."""

    type: int
    geom: int


class Pair(NamedTuple):
    first: Shape
    second: Shape
    stated: int = -1
    """Its `<pair>`."""

    @property
    def method(self) -> Method:
        return _method(self.first.type, self.second.type)

    @property
    def can_touch(self) -> bool:
        return bool(self.second.type > int(mujoco.mjtGeom.mjGEOM_HFIELD))


@functools.cache
def _method(first: int, second: int) -> Method:
    one, two = word(mujoco.mjtGeom, first), word(mujoco.mjtGeom, second)
    if one == "plane" and two != "mesh":
        return Method.ON_PLANE
    if one in ("sphere", "capsule") and two in ("sphere", "capsule"):
        return Method.ROUND
    if (one, two) == ("sphere", "box"):
        return Method.SPHERE_ON_BOX
    if one == two == "box":
        return Method.BOX_ON_BOX
    # MuJoCo has a formula for these, which costs less than looking for a gap.
    direct = (("sphere", "cylinder"), ("capsule", "box"))
    is_direct = one in ("plane", "hfield") or (one, two) in direct
    return Method.ONE_BY_ONE if is_direct else Method.ONE_BY_ONE_IF_NO_GAP


class Contacts(NamedTuple):
    pairs: list[Pair]
    """Those without an obstacle, in their geoms' order: the same in a pool as in a variant."""
    moving_shapes: list[Shape]
    """The shapes that may meet an obstacle."""
    largest_condim: int


def pair_of(one: Shape, two: Shape, stated: int = -1) -> Pair:
    """In MuJoCo's order, which has the lower type first."""
    return Pair(one, two, stated) if one.type <= two.type else Pair(two, one, stated)


def shapes_of(models: Models, geom: int) -> list[Shape]:
    return [Shape(kind, geom) for kind in np.unique(models.values("geom_type")[:, geom]).tolist()]


def find_contacts(models: Models, obstacles: Array) -> Contacts:
    model = models.model
    if models.disables("contact", "constraint") or not model.ngeom:
        return Contacts([], [], 3)
    columns = np.stack(np.broadcast_arrays(*map(models.values, FILTER_FIELDS[:5])), axis=1)
    geoms = np.flatnonzero(columns[:, 1:3].any(axis=(0, 1)))
    alike = {columns[..., geom].tobytes(): geom for geom in obstacles.tolist()}
    samples = set(alike.values())  # One obstacle stands for all that the filters treat alike.
    geoms = np.setdiff1d(geoms, np.setdiff1d(obstacles, list(samples)))
    may_meet = np.triu(_may_meet(models, model.geom_bodyid[geoms]))
    stated = np.sort(np.column_stack([model.pair_geom1, model.pair_geom2]))
    places = np.searchsorted(geoms, stated[np.isin(stated, geoms).all(axis=1)])
    may_meet[places[:, 0], places[:, 1]] = False

    found = {
        pair_of(one, two, index)
        for index, ends in enumerate(zip(model.pair_geom1, model.pair_geom2, strict=True))
        for one, two in product(*(shapes_of(models, int(geom)) for geom in ends))
    }
    largest, moving_shapes = int(models.values("pair_dim").max(initial=3)), set()
    for types, contype, conaffinity, condim, priority in np.unique(columns, axis=0):
        attracts = (contype[geoms, None] & conaffinity[geoms]) != 0
        meeting = geoms[np.argwhere(may_meet & (attracts | attracts.T))]
        decides = priority[meeting] >= priority[meeting[:, ::-1]]
        largest = int(condim[meeting][decides].max(initial=largest))
        shapes = [Shape(kind, geom) for geom, kind in enumerate(types.tolist())]
        for first, second in meeting.tolist():  # The world's geoms are the first of a model.
            if first in samples and shapes[second].type > int(mujoco.mjtGeom.mjGEOM_HFIELD):
                moving_shapes.add(shapes[second])
            else:
                found.add(pair_of(shapes[first], shapes[second]))
    for shape in {*moving_shapes, *(pair.second for pair in found)}:
        if shape.type == mujoco.mjtGeom.mjGEOM_SDF:
            refuse(f"{models.name('geom', shape.geom)}, whose type is sdf")
    pairs = sorted(
        (pair for pair in found if pair.can_touch),
        key=lambda pair: (sorted((pair.first.geom, pair.second.geom)), pair),
    )
    return Contacts(pairs, sorted(moving_shapes, key=lambda shape: shape[::-1]), largest)


def _may_meet(models: Models, bodies: Array) -> Array:
    """For each two of `bodies`, whether their geoms are tested at all."""
    model = models.model
    weld = model.body_weldid[bodies]
    moves = model.body_dofnum[weld] > 0
    allowed: Array = (weld[:, None] != weld) & (moves[:, None] | moves)
    if not models.disables("filterparent"):
        is_child = (model.body_weldid[model.body_parentid[weld]][:, None] == weld) & (weld != 0)
        allowed &= ~(is_child | is_child.T)
    excluded = np.isin((bodies[:, None] << 16) + bodies, model.exclude_signature)
    allowed &= ~(excluded | excluded.T)
    return allowed
