"""The pairs of shapes that may touch in some simulation, by MuJoCo's filters."""

from typing import NamedTuple

import mujoco
import numpy as np

from mjbatch.variants.fields import Array
from mjbatch.vector.support import FILTER_FIELDS, Models, refuse, word

_ROUND = ("sphere", "capsule")
_ON_PLANE = (*_ROUND, "box", "cylinder")


class Shape(NamedTuple):
    """A geom, as one of the types that it has in some simulation."""

    geom: int
    type: int


Pair = tuple[Shape, Shape]


def contact_pairs(models: Models, obstacles: Array) -> tuple[list[Pair], list[Shape]]:
    """The pairs without an obstacle, and the roamers: the shapes that may meet one.

    Both are in the order of their geoms, which is the same in a pool as in a variant alone.
    """
    model = models.model
    if model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_CONTACT or not model.ngeom:
        return [], []
    columns = np.stack(np.broadcast_arrays(*map(models.values, FILTER_FIELDS)), axis=1)
    geoms = np.flatnonzero(columns[:, 1:3].any(axis=(0, 1)))
    alike = {columns[..., geom].tobytes(): geom for geom in obstacles.tolist()}
    samples = set(alike.values())  # One obstacle stands for all that the filters treat alike.
    geoms = np.setdiff1d(geoms, np.setdiff1d(obstacles, list(samples)))
    may_meet = np.triu(_may_meet(model, model.geom_bodyid[geoms]))
    found: set[Pair] = set()
    for distinct in {row.tobytes(): row for row in columns}.values():
        types, contype, conaffinity, condim, priority = distinct
        attracts = (contype[geoms, None] & conaffinity[geoms]) != 0
        for two in geoms[np.argwhere(may_meet & (attracts | attracts.T))].tolist():
            for geom in two:
                if condim[geom] not in (1, 3) and priority[geom] == priority[two].max():
                    refuse(f"{models.name('geom', geom)}, whose condim is {condim[geom]}")
            found.add((Shape(two[0], int(types[two[0]])), Shape(two[1], int(types[two[1]]))))
    pairs, roamers = list[Pair](), set[Shape]()
    for one, two in sorted(found):  # The world's geoms are the first of a model.
        if one.geom in samples and word(mujoco.mjtGeom, two.type) in _ON_PLANE:
            roamers.add(two)
        else:
            pairs.append(ordered(models, (one, two), "contact"))
    return pairs, sorted(roamers)


def ordered(models: Models, pair: Pair, what: str) -> Pair:
    """The pair with its plane first, or else a shape that cannot move. Refuses other types."""
    model = models.model

    def rank(shape: Shape) -> tuple[bool, bool]:
        moves = model.body_weldid[model.geom_bodyid[shape.geom]] != 0
        return shape.type != mujoco.mjtGeom.mjGEOM_PLANE, bool(moves)

    first, second = sorted(pair, key=rank)
    one, two = (word(mujoco.mjtGeom, shape.type) for shape in (first, second))
    if not (two in _ON_PLANE if one == "plane" else one in _ROUND and two in _ROUND):
        refuse(
            f"{what} between the {one} {models.name('geom', first.geom)} "
            f"and the {two} {models.name('geom', second.geom)}"
        )
    return first, second


def _may_meet(model: mujoco.MjModel, bodies: Array) -> Array:
    """For each two of `bodies`, whether their geoms are tested at all."""
    weld = model.body_weldid[bodies]
    allowed: Array = weld[:, None] != weld
    if not model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_FILTERPARENT:
        is_child = (model.body_weldid[model.body_parentid[weld]][:, None] == weld) & (weld != 0)
        allowed &= ~(is_child | is_child.T)
    excluded = np.isin((bodies[:, None] << 16) + bodies, model.exclude_signature)
    allowed &= ~(excluded | excluded.T)
    return allowed
