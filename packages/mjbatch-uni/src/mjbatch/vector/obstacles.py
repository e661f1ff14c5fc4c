"""Obstacles: the boxes and height fields of the world body, of which a terrain has thousands.

The core finds those near a shape through a grid. So an obstacle has one place and size, in all
simulations and for good.
"""

from typing import Any

import mujoco
import numpy as np

from mjbatch.variants.fields import Array
from mjbatch.vector.models import Models

PLACING_FIELDS = ("geom_type", "geom_pos", "geom_quat", "geom_size", "geom_margin")

_TYPES = (int(mujoco.mjtGeom.mjGEOM_BOX), int(mujoco.mjtGeom.mjGEOM_HFIELD))
_LEAST_CELL_M, _MOST_CELLS_ACROSS = 0.25, 256


def find_obstacles(models: Models) -> Array:
    """The ids of the geoms that are obstacles."""
    model = models.model
    found = (model.geom_bodyid == 0) & np.isin(model.geom_type, _TYPES)
    found &= (models.values("geom_contype") | models.values("geom_conaffinity")).any(axis=0)
    found[model.pair_geom1] = found[model.pair_geom2] = False
    for field in PLACING_FIELDS:
        found[np.nonzero(models.values(field) != getattr(model, field))[1]] = False
    return np.flatnonzero(found)


def obstacle_poses(model: mujoco.MjModel, geoms: Array) -> Array:
    """A position and a quaternion for each, in double precision."""
    return np.hstack([model.geom_pos[geoms], model.geom_quat[geoms]])


def obstacle_boxes(model: mujoco.MjModel, geoms: Array) -> tuple[Array, Array, Array, Array]:
    """Each one's box, as its centre, axes and half sides, and that box's reach along x, y and z."""
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    turns, bounds = data.geom_xmat[geoms].reshape(-1, 3, 3), model.geom_aabb[geoms]
    centres = data.geom_xpos[geoms] + np.einsum("gij,gj->gi", turns, bounds[:, :3])
    rounding = 1e-6 * (
        1 + np.abs(centres).max(initial=0) + bounds[:, 3:].max(initial=0)
    )  # float32's
    halves = (
        bounds[:, 3:] + (model.geom_margin + model.geom_gap)[geoms, None].clip(min=0) + rounding
    )
    return centres, turns, halves, np.einsum("gij,gj->gi", np.abs(turns), halves)


def obstacle_tables(model: mujoco.MjModel, geoms: Array) -> dict[str, Any]:
    """The tables of `core/topology.h` that say where the obstacles `geoms` are."""
    centres, turns, halves, extents = obstacle_boxes(model, geoms)
    low, high = (centres - extents)[:, :2], (centres + extents)[:, :2]

    corner = low.min(axis=0)
    across = min(4 * len(geoms) ** 0.5, _MOST_CELLS_ACROSS)
    side = max(_LEAST_CELL_M, (high - corner).max() / across)
    first, last = (((bound - corner) / side).astype(int) for bound in (low, high))
    shape = last.max(axis=0) + 1
    numbers = np.arange(shape.prod()).reshape(shape)
    covered = [numbers[a : c + 1, b : d + 1].ravel() for a, b, c, d in np.hstack([first, last])]
    cells = np.concatenate(covered)
    owners = np.repeat(np.arange(len(geoms)), [len(each) for each in covered])
    boxes = _bits(np.hstack([centres, turns.swapaxes(1, 2).reshape(-1, 9), halves]))
    return {
        "obstacles": np.column_stack([geoms, model.geom_type[geoms], first, boxes]),
        "grid": [[*shape, *_bits(np.array([*corner, 1 / side, (centres + extents)[:, 2].max()]))]],
        "cell_starts": np.cumsum([0, *np.bincount(cells, minlength=numbers.size)]),
        "cell_obstacles": owners[np.argsort(cells, kind="stable")],
    }


def _bits(values: Array) -> Array:
    return values.astype(np.float32).view(np.int32)
