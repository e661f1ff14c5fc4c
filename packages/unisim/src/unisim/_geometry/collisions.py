"""Which geoms of a compiled model MuJoCo tests for contact."""

import mujoco
import numpy as np
from numpy.typing import NDArray

PAIR_SETTINGS = (
    *("condim", "friction", "solref", "solreffriction", "solimp", "margin", "gap", "adhesion"),
)


def colliding(model: mujoco.MjModel) -> NDArray[np.bool_]:
    """For each geom, whether it has contact bits or is in a <pair>."""
    collides: NDArray[np.bool_] = (model.geom_contype | model.geom_conaffinity) != 0
    collides[model.pair_geom1] = collides[model.pair_geom2] = True
    return collides


def may_meet(model: mujoco.MjModel, geoms: list[int] | slice = slice(None)) -> NDArray[np.bool_]:
    """For each two of `geoms`, whether their bits, welds, parents and exclusions let them."""
    bodies = model.geom_bodyid[geoms]
    weld = model.body_weldid[bodies]
    parent = model.body_weldid[model.body_parentid[weld]]
    is_excluded = np.isin((bodies[:, None] << 16) + bodies, model.exclude_signature)
    barred = (weld[:, None] == weld) | is_excluded
    if not model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_FILTERPARENT:
        barred |= (parent[:, None] == weld) & (weld != 0)
    attracts = (model.geom_contype[geoms][:, None] & model.geom_conaffinity[geoms]) != 0
    return np.asarray((attracts | attracts.T) & ~(barred | barred.T))
