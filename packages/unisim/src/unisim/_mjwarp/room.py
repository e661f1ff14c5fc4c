"""How much room the worlds get for contacts and constraints, and what to say when it runs out."""

from dataclasses import dataclass
from math import ceil

import mujoco
import mujoco_warp as mjw
import numpy as np

from unisim._geometry.collisions import colliding
from unisim._mjwarp.options import Options

_Overflow = mjw.OverflowType
_CONTACTS = _Overflow.BROADPHASE | _Overflow.NARROWPHASE | _Overflow.CCD | _Overflow.CONTACT_MATCH
_CONSTRAINTS = _Overflow.NEFC | _Overflow.NJMAX_NNZ
FIXED_LIMITS = _Overflow.HFIELD | _Overflow.EPA_HORIZON | _Overflow.TACTILE
"""Limits for one pair of geoms, which are built into the engine."""
WATCHED = _CONTACTS | _CONSTRAINTS | FIXED_LIMITS

_GEOM = mujoco.mjtGeom
_FEW_POINTS = {_GEOM.mjGEOM_SPHERE: 1, _GEOM.mjGEOM_ELLIPSOID: 1, _GEOM.mjGEOM_CAPSULE: 2}
_FACE_POINTS = 4
_EQUALITY_ROWS = 6  # of a weld, which has the most


@dataclass(frozen=True)
class Room:
    """For each world. `contacts` is a mean, as the worlds of a group draw on one store."""

    contacts: int
    constraints: int

    def shortage(self, overflow: int, contacts: int, constraints: int) -> str | None:
        """What to set, given Warp's overflow bits and the most room that was asked for."""
        settings = []
        if overflow & _CONTACTS:
            settings.append(f"sim.options.contacts_per_env={2 * max(contacts, self.contacts)}")
        if overflow & _CONSTRAINTS:
            rows = 2 * max(constraints, self.constraints)
            settings.append(f"sim.options.constraints_per_env={rows}")
        if not settings:
            return None
        return (
            f"the envs needed more room than {self.contacts} contacts and {self.constraints} "
            f"constraints each, and some were dropped; set {' '.join(settings)}"
        )


def size_room(model: mujoco.MjModel, options: Options) -> Room:
    """Enough for each moving geom to lie flat between two others, with every joint at a limit."""
    collides = colliding(model)
    moves = model.body_weldid[model.geom_bodyid] != 0
    points = sum(
        _FEW_POINTS.get(_GEOM(kind), _FACE_POINTS) for kind in model.geom_type[collides & moves]
    )
    contacts = options.contacts_per_env or _round_up(2 * points + model.nflexvert, 16)

    condim = np.concatenate([model.geom_condim[collides], model.pair_dim]).max(initial=1)
    is_pyramid = model.opt.cone == mujoco.mjtCone.mjCONE_PYRAMIDAL
    rows = contacts * (max(1, 2 * (condim - 1)) if is_pyramid else condim)
    rows += model.nv + model.jnt_limited.sum() + 2 * model.ntendon  # dry friction and limits
    rows += _EQUALITY_ROWS * model.neq + model.nflexedge
    return Room(contacts, options.constraints_per_env or _round_up(rows, 32))


def _round_up(count: int, multiple: int) -> int:
    """Some kernels are compiled for each size, and round sizes let more scenes share them."""
    return multiple * max(1, ceil(count / multiple))
