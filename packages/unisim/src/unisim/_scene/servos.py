"""Servos: actuators that pull joints towards a pose, directly or through a gear or a fixed tendon.

A servo's force is gain * control + bias - stiffness * length - damping * speed, and its length is a
weighted sum of joints. So the control at which it exerts nothing is linear in the pose.
"""

from collections import defaultdict
from dataclasses import dataclass

import mujoco
import numpy as np
from numpy.typing import NDArray

_DYNAMICS = mujoco.mjtDyn
FILTERS = (int(_DYNAMICS.mjDYN_FILTER), int(_DYNAMICS.mjDYN_FILTEREXACT))
FOLLOWING = (int(_DYNAMICS.mjDYN_NONE), *FILTERS)  # whose activation settles at the control
_INTEGRATOR = int(_DYNAMICS.mjDYN_INTEGRATOR)
SCALAR_JOINTS = (int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE))


@dataclass(frozen=True)
class Rest:
    """A servo rests where its input is `offset` + Σ weight * joint. `weights` is by joint id.

    One that `integrates` has its activation for an input, and its control moves that.
    """

    weights: dict[int, float]
    offset: float
    integrates: bool


@dataclass(frozen=True)
class Holding:
    """What keeps servos at rest in a pose: field[columns] = qpos @ weights + offsets."""

    columns: NDArray[np.intp]
    weights: NDArray[np.float64]
    offsets: NDArray[np.float64]


def moved_joints(model: mujoco.MjModel, actuator: int) -> dict[int, float]:
    """The weight of each joint in an actuator's length, if that is a sum of hinges and slides."""
    kind, target = model.actuator_trntype[actuator], model.actuator_trnid[actuator, 0]
    gear, weights = float(model.actuator_gear[actuator, 0]), defaultdict[int, float](float)
    if kind in (int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT)):
        return {int(target): gear} if model.jnt_type[target] in SCALAR_JOINTS else {}
    if kind == mujoco.mjtTrn.mjTRN_TENDON:
        for wrap in model.tendon_adr[target] + np.arange(model.tendon_num[target]):
            if model.wrap_type[wrap] == mujoco.mjtWrap.mjWRAP_JOINT:
                weights[int(model.wrap_objid[wrap])] += gear * float(model.wrap_prm[wrap])
    return {joint: weight for joint, weight in weights.items() if weight}


def find_rest(model: mujoco.MjModel, actuator: int) -> Rest | None:
    """None for an actuator that is no servo."""
    gain, (bias, by_length) = (
        model.actuator_gainprm[actuator, 0],
        model.actuator_biasprm[actuator, :2],
    )
    dynamics, joints = model.actuator_dyntype[actuator], moved_joints(model, actuator)
    if (
        model.actuator_gaintype[actuator] != mujoco.mjtGain.mjGAIN_FIXED
        or model.actuator_biastype[actuator] != mujoco.mjtBias.mjBIAS_AFFINE
        or dynamics not in (*FOLLOWING, _INTEGRATOR)
        or not (gain and by_length < 0 and any(joints.values()))
    ):
        return None
    weights = {joint: float(-by_length * weight / gain) for joint, weight in joints.items()}
    return Rest(weights, float(-bias / gain) + 0.0, bool(dynamics == _INTEGRATOR))


def holdings(model: mujoco.MjModel) -> dict[str, Holding]:
    """For each field of `MjData` that holds a servo's input: at present, filtered, or delayed."""
    inputs: dict[str, dict[int, Rest]] = defaultdict(dict)
    for actuator in range(model.nu):
        if (rest := find_rest(model, actuator)) is None:
            continue
        if model.actuator_actnum[actuator]:
            last = model.actuator_actadr[actuator] + model.actuator_actnum[actuator] - 1
            inputs["act"][last] = rest
        if not rest.integrates:
            inputs["ctrl"][actuator] = rest
            # A history is two numbers of its own, then its samples' times, then their values.
            samples = model.actuator_history[actuator, 0]
            for sample in range(samples):
                inputs["history"][model.actuator_historyadr[actuator] + 2 + samples + sample] = rest
    found = {}
    for field, rests in inputs.items():
        weights = np.zeros((model.nq, len(rests)))
        for column, rest in enumerate(rests.values()):
            weights[model.jnt_qposadr[list(rest.weights)], column] = list(rest.weights.values())
        offsets = np.array([rest.offset for rest in rests.values()])
        found[field] = Holding(np.array(list(rests), np.intp), weights, offsets)
    return found
