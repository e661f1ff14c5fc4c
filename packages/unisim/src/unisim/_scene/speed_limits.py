"""A motor's torque-speed line, from parts that MuJoCo and all its executors have.

With s the stall effort and b = s / no-load speed, a motor that is asked for the torque u gives

    clip(u, -s - b speed, s - b speed)  =  clip(u + b speed, -s, s) - b speed

On the right, u is the joint's own actuator, which stays as it is. A helper actuator adds b speed,
the joint's cap on its actuators' sum is the clip, and the last term is added to its damping. So the
limit holds at every physics step, and is integrated implicitly.
"""

import mujoco
import numpy as np
from numpy.typing import NDArray

from unisim._scene.drives import Drive
from unisim.errors import PlanError

_HELPER = "/speed_limit"


def limit_speed(
    spec: mujoco.MjSpec, joint: mujoco.MjsJoint, actuator: mujoco.MjsActuator, plan: Drive
) -> None:
    if plan.no_load_speed is None:
        return
    stall = plan.stall_effort or plan.effort_limit
    assert stall is not None
    low, high = joint.actfrcrange
    if joint.actfrclimited != mujoco.mjtLimited.mjLIMITED_FALSE and low < high:  # the file's cap
        own = actuator.forcerange
        limited = actuator.forcelimited != mujoco.mjtLimited.mjLIMITED_FALSE and own[0] < own[1]
        actuator.forcerange = own.clip(low, high) if limited else [low, high]
        actuator.forcelimited = mujoco.mjtLimited.mjLIMITED_TRUE
    joint.actfrcrange, joint.actfrclimited = [-stall, stall], mujoco.mjtLimited.mjLIMITED_TRUE
    slope = stall / plan.no_load_speed
    joint.damping[0] += slope

    helper = spec.add_actuator(
        name=actuator.name + _HELPER, target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT
    )
    helper.set_to_motor()
    helper.ctrllimited = helper.forcelimited = mujoco.mjtLimited.mjLIMITED_FALSE
    helper.gear[0], helper.biastype = 1, mujoco.mjtBias.mjBIAS_AFFINE
    helper.biasprm[:3] = 0, 0, slope
    helper.gainprm[0] = mujoco.mjMINVAL  # with none, MuJoCo takes the slope for a damping ratio


def is_helper(model: mujoco.MjModel, actuator: int) -> bool:
    return bool(model.actuator(actuator).name.endswith(_HELPER))


def added_damping(model: mujoco.MjModel) -> NDArray[np.float64]:
    """For each degree of freedom, the part of its damping that belongs to a speed limit."""
    added = np.zeros(model.nv)
    for index in range(model.nu):
        if is_helper(model, index):
            dof = model.jnt_dofadr[model.actuator_trnid[index, 0]]
            added[dof] = model.actuator_biasprm[index, 2]
    return added


def speed_limit(model: mujoco.MjModel, actuator: int) -> tuple[float, float] | None:
    """An actuator's stall effort and no-load speed."""
    name = model.actuator(actuator).name + _HELPER
    if (helper := mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_ACTUATOR, name)) < 0:
        return None
    if model.opt.integrator == mujoco.mjtIntegrator.mjINT_EULER:  # implicit in only one of the two
        raise PlanError(
            "no_load_speed does not work with the euler integrator; "
            "set env.physics.integrator=implicitfast"
        )
    stall = float(model.jnt_actfrcrange[model.actuator_trnid[helper, 0], 1])
    return stall, stall / float(model.actuator_biasprm[helper, 2])
