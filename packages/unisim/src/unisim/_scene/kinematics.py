"""Forward kinematics of one entity, alone and without physics."""

from dataclasses import replace

import mujoco
import numpy as np
from numpy.typing import NDArray

from unisim._diagnostics import diagnosing
from unisim._scene.entities import prepare_entity
from unisim.errors import SourceError
from unisim.plan import EntityPlan, ScenePlan


def compile_alone(entity: EntityPlan) -> mujoco.MjModel:
    """A model whose `qpos` is a floating root and then one number for each joint."""
    bare = replace(entity, actuators=(), fit_primitives=False)
    plan = ScenePlan(1, (bare,))
    assert bare.source is not None
    with diagnosing(f"cannot use {bare.source}", []):
        model = prepare_entity(plan, bare, bare.source, False, []).compile()
    if not model.njnt or model.jnt_type[0] != mujoco.mjtJoint.mjJNT_FREE:
        raise SourceError(
            f"{bare.source} is fixed to the world, and a motion moves its root; "
            "give its first body a <freejoint/>"
        )
    if model.nq != 6 + model.njnt:
        raise SourceError(
            f"{bare.source} has a ball joint or a second free body; a motion needs one robot of "
            "hinges and slides"
        )
    return model


def body_poses(model: mujoco.MjModel, qpos: NDArray[np.floating]) -> NDArray[np.float32]:
    data, poses = mujoco.MjData(model), np.empty((len(qpos), model.nbody - 1, 7), np.float32)
    for row, pose in zip(qpos, poses, strict=True):
        data.qpos = row
        mujoco.mj_kinematics(model, data)
        pose[:, :3], pose[:, 3:] = data.xpos[1:], data.xquat[1:]
    return poses
