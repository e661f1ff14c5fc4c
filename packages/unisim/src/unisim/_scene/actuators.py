"""Gives an entity the actuators that its plan asks for, keeping what the plan leaves unset."""

from typing import Any, Literal

import mujoco
import numpy as np

from unisim._diagnostics import some
from unisim._scene.drives import Drive, planned_drives
from unisim._scene.servos import FOLLOWING, SCALAR_JOINTS
from unisim._scene.speed_limits import limit_speed
from unisim.errors import PlanError
from unisim.plan import EntityPlan


def actuator_kind(actuator: Any) -> Literal["position", "velocity", "torque", "other"]:
    """What the control of an actuator on a joint stands for. It may be a spec's or a model's."""
    types = actuator.dyntype, actuator.gaintype, actuator.biastype
    dynamics, gaintype, biastype = (int(np.ravel(each)[0]) for each in types)
    gain, bias, gear = actuator.gainprm[0], actuator.biasprm, actuator.gear[0]
    if dynamics not in FOLLOWING or gaintype != mujoco.mjtGain.mjGAIN_FIXED:
        return "other"
    if biastype == mujoco.mjtBias.mjBIAS_NONE:
        return "torque" if gain == 1 else "other"
    if biastype != mujoco.mjtBias.mjBIAS_AFFINE or gear != 1 or bias[0] != 0:
        return "other"
    if bias[1] == -gain:
        return "position"
    return "velocity" if bias[1] == 0 and bias[2] == -gain else "other"


def apply_actuators(spec: mujoco.MjSpec, entity: EntityPlan, notes: list[str]) -> None:
    joints = [joint for joint in spec.joints if int(joint.type) in SCALAR_JOINTS]
    names = [joint.name for joint in joints]
    on_joint: dict[str, list[mujoco.MjsActuator]] = {name: [] for name in names}
    for actuator in spec.actuators:
        if actuator.trntype == mujoco.mjtTrn.mjTRN_JOINT and actuator.target in on_joint:
            on_joint[actuator.target].append(actuator)
    done, held_back = set[str](), list[str]()
    for name, plan in planned_drives(entity, names, notes):
        joint, where = joints[names.index(name)], f"joint {name!r} of {entity.name}"
        if name in done:
            raise PlanError(f"{where} is in two actuator groups; narrow one of their patterns")
        if len(on_joint[name]) > 1:
            raise PlanError(f"{where} has several actuators in its file; keep one there")
        done.add(name)
        actuator = on_joint[name][0] if on_joint[name] else _add_motor(spec, name)
        _convert(actuator, plan, where)
        if 0 < _cap(joint) < (plan.effort_limit or 0):
            held_back.append(name)
        limit_speed(spec, joint, actuator, plan)
        if plan.armature is not None:
            joint.armature = plan.armature
    _replace_tendon_actuators(spec, done, notes)
    if held_back:
        notes.append(
            f"the file caps the effort of {some(held_back)} below the task's effort_limit, and the "
            "cap holds; raise it in the file"
        )


def _cap(joint: mujoco.MjsJoint) -> float:
    return float(joint.actfrcrange[1] * (joint.actfrclimited != mujoco.mjtLimited.mjLIMITED_FALSE))


def _replace_tendon_actuators(spec: mujoco.MjSpec, driven: set[str], notes: list[str]) -> None:
    """An actuator on a tendon would pull against the new ones on its joints, or their followers."""
    geared = [
        {equality.name1, equality.name2}
        for equality in spec.equalities
        if equality.type == mujoco.mjtEq.mjEQ_JOINT and equality.active
    ]
    moved = driven.union(*(pair for pair in geared if pair & driven))
    for actuator in list(spec.actuators) if driven else ():
        if actuator.trntype != mujoco.mjtTrn.mjTRN_TENDON:
            continue
        path = spec.tendon(actuator.target).path
        joints = {wrap.target.name for wrap in path if wrap.type == mujoco.mjtWrap.mjWRAP_JOINT}
        if joints and joints <= moved:
            notes.append(f"the task's actuators replace {actuator.name}, on their joints' tendon")
            spec.delete(actuator)
        elif joints & moved:
            notes.append(
                f"the tendon actuator {actuator.name} pulls on {some(sorted(joints & moved))} "
                f"beside the task's actuators; give {some(sorted(joints - moved))} one too, and "
                "it is left out"
            )


def _add_motor(spec: mujoco.MjSpec, joint: str) -> mujoco.MjsActuator:
    actuator = spec.add_actuator(name=joint, target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    actuator.set_to_motor()
    return actuator


def _convert(actuator: mujoco.MjsActuator, plan: Drive, where: str) -> None:
    gear, was = actuator.gear[0], actuator_kind(actuator)
    effort = _effort_range(actuator, is_motor=was == "torque")
    if plan.effort_limit is not None:
        effort = [-plan.effort_limit, plan.effort_limit]

    if was != plan.kind or was == "torque":
        actuator.set_to_motor()
        actuator.gear[0] = 1
        actuator.armature *= gear**2  # as the joint feels them
        actuator.damping[0] *= gear**2
        actuator.actrange[:], actuator.actlimited = 0, mujoco.mjtLimited.mjLIMITED_FALSE
        actuator.biasprm[:] = actuator.ctrlrange[:] = actuator.inheritrange = 0
        actuator.ctrllimited = mujoco.mjtLimited.mjLIMITED_FALSE
        if plan.kind == "position":
            if plan.stiffness is None:
                raise PlanError(f"{where} has no position servo in its file; set its stiffness")
            actuator.set_to_position(kp=plan.stiffness)
        elif plan.kind == "velocity":
            if plan.damping is None:
                raise PlanError(f"{where} has no velocity servo in its file; set its damping")
            actuator.biastype = mujoco.mjtBias.mjBIAS_AFFINE
    if plan.kind == "position":
        if plan.stiffness is not None:
            actuator.gainprm[0], actuator.biasprm[1] = plan.stiffness, -plan.stiffness
        if plan.damping is not None:
            actuator.biasprm[2] = -plan.damping
    elif plan.kind == "velocity":
        if plan.stiffness is not None or plan.damping == 0:
            raise PlanError(f"{where} is driven by velocity; give it a damping and no stiffness")
        if plan.damping is not None:
            actuator.gainprm[0], actuator.biasprm[2] = plan.damping, -plan.damping
    elif plan.stiffness is not None or plan.damping is not None:
        raise PlanError(f"{where} is driven by torque, which has no stiffness or damping to set")
    if effort is not None:
        actuator.forcerange = effort
        actuator.forcelimited = mujoco.mjtLimited.mjLIMITED_TRUE


def _effort_range(actuator: mujoco.MjsActuator, is_motor: bool) -> list[float] | None:
    """The joint torque that the file allows: its force range, and for a motor its control range."""
    limits = [(actuator.forcelimited, actuator.forcerange)]
    if is_motor:
        limits.append((actuator.ctrllimited, actuator.ctrlrange))
    ranges = [
        sorted(bounds * actuator.gear[0])
        for limited, bounds in limits
        if limited != mujoco.mjtLimited.mjLIMITED_FALSE and bounds[0] < bounds[1]
    ]
    if not ranges:
        return None
    return [max(low for low, _ in ranges), min(high for _, high in ranges)]
