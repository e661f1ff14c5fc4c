"""Steps a file and a scene from one seeded state, to catch what no listed fact shows.

Whatever is known to differ is first made alike, or switched off in both.
"""

from collections.abc import Collection
from copy import copy

import mujoco
import numpy as np

from unisim._fidelity.facts import PRESENCE, Fact, draws, rows
from unisim._fidelity.view import View

STEPS = 25
TOLERANCE = 1e-5

_Off = mujoco.mjtDisableBit
_SWITCHED_OFF = {
    **dict.fromkeys(("geom", "pair", "bodies"), _Off.mjDSBL_CONTACT),
    "equality": _Off.mjDSBL_EQUALITY,
    "actuator": _Off.mjDSBL_ACTUATION,
}
_COPIED = {"inertia": ("body_inertia", "body_iquat")}


def drift(file: View, scene: View, differing: Collection[Fact]) -> dict[str, float]:
    """The joints that end further apart than `TOLERANCE`, and by how much."""
    models = plain, assembled = copy(file.model), copy(scene.model)
    for name in dir(assembled.opt):
        if not name.startswith("_"):
            setattr(plain.opt, name, getattr(assembled.opt, name))
    for fact in differing:
        if fact.kind in ("body", "joint") and fact.quantity != PRESENCE:
            _copy(fact, scene, file, plain)
    foreign = np.setdiff1d(np.arange(assembled.ngeom), list(scene.geoms))
    assembled.geom_contype[foreign] = assembled.geom_conaffinity[foreign] = 0
    ends = []
    for view, model in zip((file, scene), models, strict=True):
        for kind in {fact.kind for fact in differing} & _SWITCHED_OFF.keys():
            model.opt.disableflags |= _SWITCHED_OFF[kind]
            if kind == "actuator":
                model.actuator_armature[:] = model.actuator_damping[:] = 0
        ends.append(_roll_out(view, model))
    gaps = {
        name: np.abs(end - ends[1][name]).max() for name, end in ends[0].items() if name in ends[1]
    }
    return {name: float(gap) for name, gap in gaps.items() if not gap <= TOLERANCE}


def _copy(fact: Fact, source: View, target: View, model: mujoco.MjModel) -> None:
    theirs, own = source.ids[fact.kind][fact.part], target.ids[fact.kind][fact.part]
    if fact.quantity == "reference":
        at = source.model.jnt_qposadr[theirs]
        model.qpos0[model.jnt_qposadr[own]] = source.model.qpos0[at]
    for field in _COPIED.get(fact.quantity, (fact.quantity,)):
        if hasattr(model, field) and "_" in field:
            values = getattr(source.model, field)[rows(source.model, field, theirs)]
            getattr(model, field)[rows(model, field, own)] = values
    if fact.kind == "body":  # or MuJoCo would take its frames to be as they were
        model.body_sameframe[own] = 0


def _roll_out(view: View, model: mujoco.MjModel) -> dict[str, np.ndarray]:
    # An unfinished solution depends on the order of the contacts, and on other entities.
    model.opt.solver, model.opt.noslip_iterations = mujoco.mjtSolver.mjSOL_NEWTON, 0
    model.opt.iterations, model.opt.ls_iterations, model.opt.tolerance = 100, 50, 1e-14
    data = mujoco.MjData(model)
    mujoco.mj_setConst(model, data)
    mujoco.mj_resetData(model, data)
    for name, joint in view.ids["joint"].items():
        dofs = np.flatnonzero(model.dof_jntid == joint)
        data.qvel[dofs] = 0.5 * draws(name, len(dofs))
    for name, actuator in view.ids["actuator"].items():
        data.ctrl[actuator] = 0.1 * draws(name, 1)[0]
    mujoco.mj_step(model, data, STEPS)
    values = np.split(data.qpos, model.jnt_qposadr[1:])
    return {name: values[joint] for name, joint in view.ids["joint"].items()}
