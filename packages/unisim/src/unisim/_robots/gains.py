"""Starting gains for position servos, from a robot's masses and effort limits."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

import numpy as np

from unisim._formats.sources import is_urdf, read_xml
from unisim._geometry.meshes import cross, norm
from unisim._robots.legs import Leg
from unisim._robots.robot import Robot
from unisim._robots.wheels import Wheel
from unisim._scene.servos import moved_joints
from unisim.plan import ActuatorPlan

Gains = dict[int, tuple[float, float]]
"""Each joint's stiffness and damping."""

_GRAVITY = 9.81
# Rotor inertia over stiffness, in s². It keeps a servo below 60 rad/s, however light its link is.
_ARMATURE = 1 / 3500
_WHEEL_RESPONSE_S = 0.04
_SLOWEST, _FASTEST = 5.0, 99.0  # rad/s; any other velocity limit is taken for a placeholder


def leg_gains(robot: Robot, legs: list[Leg], height: float) -> Gains:
    """In proportion to weight times height. The factors give a Go2 its usual 35 and 0.5."""
    moment = robot.model.body_subtreemass[robot.root] * _GRAVITY * height
    wanted = moment * (0.45 if len(legs) == 2 else 3.03 / len(legs))
    gains = {}
    for joint in (joint for leg in legs for joint in leg.joints):
        lever = height if robot.is_slide(joint) else 1.0
        stiffness = min(wanted / lever**2, 2 * (robot.effort_limit(joint) or np.inf) / lever)
        gains[joint] = stiffness, stiffness * (0.05 if len(legs) == 2 else 0.0255) * height**0.5
    return gains


def holding_gains(robot: Robot, joints: list[int], firmness: float = 1.0) -> Gains:
    """Critically damped, and `firmness` times as stiff as lets a joint sag by 0.05 rad or 5 mm."""
    model, data = robot.model, robot.data
    wanted = {}
    for joint in joints:
        body, slides = model.jnt_bodyid[joint], robot.is_slide(joint)
        lever = norm(cross(data.subtree_com[body] - data.xanchor[joint], data.xaxis[joint]))
        sag = model.body_subtreemass[body] * _GRAVITY * (1 / 0.005 if slides else lever / 0.05)
        wanted[joint] = max(float(sag), model.dof_M0[model.jnt_dofadr[joint]] * 15**2)
    gains = {}
    for joint, stiffness in wanted.items():
        slides = robot.is_slide(joint)
        stiffest = max(each for other, each in wanted.items() if robot.is_slide(other) == slides)
        most = (robot.effort_limit(joint) or np.inf) / (0.01 if slides else 0.1)
        stiffness = firmness * min(max(stiffness, 0.03 * stiffest), most)
        inertia = model.dof_M0[model.jnt_dofadr[joint]] + (_armature(robot, joint, stiffness) or 0)
        gains[joint] = stiffness, 2 * (stiffness * inertia) ** 0.5
    return gains


def wheel_servos(robot: Robot, wheels: list[Wheel]) -> tuple[ActuatorPlan, ...]:
    """Velocity servos that together bring the robot to its speed in about `_WHEEL_RESPONSE_S`."""
    share = robot.model.body_subtreemass[robot.root] / len(wheels)
    groups = defaultdict(list)
    for wheel in wheels:
        if not robot.has_servo(wheel.joint, "velocity"):
            damping = share * wheel.radius**2 / _WHEEL_RESPONSE_S
            groups[float(f"{damping:.2g}")].append(robot.name(wheel.joint))
    return tuple(
        ActuatorPlan(tuple(joints), "velocity", damping=damping)
        for damping, joints in groups.items()
    )


def servos(robot: Robot, gains: Gains) -> tuple[ActuatorPlan, ...]:
    """One group for each set of values, which are rounded to two digits."""
    groups = defaultdict(list)
    for joint, (stiffness, damping) in sorted(gains.items()):
        values = (stiffness, damping, _armature(robot, joint, stiffness))
        groups[tuple(value and float(f"{value:.2g}") for value in values)].append(robot.name(joint))
    return tuple(
        ActuatorPlan(tuple(joints), stiffness=stiffness, damping=damping, armature=armature)
        for (stiffness, damping, armature), joints in groups.items()
    )


def steadying_armature(robot: Robot, actuator: int, timestep_s: float) -> float:
    """The rotor inertia that a servo's joint needs, if its file gives it too little. Else 0.

    At its force limit a servo's damping is integrated explicitly, and so shakes a light joint.
    """
    model = robot.model
    joints = list(moved_joints(model, actuator))
    is_limited = model.actuator_forcelimited[actuator] or model.jnt_actfrclimited[joints].any()
    needed = -model.actuator_biasprm[actuator, 2] * model.actuator_gear[actuator, 0] ** 2
    needed *= timestep_s / 2
    if is_limited and (model.dof_armature[model.jnt_dofadr[joints]] < needed / 2).any():
        return float(f"{needed:.2g}")
    return 0.0


def steadied_servos(robot: Robot, joints: list[int], timestep_s: float) -> tuple[ActuatorPlan, ...]:
    """Those of the file's own position servos that need a `steadying_armature`."""
    groups, names = defaultdict(list), [robot.name(joint) for joint in joints]
    for each in robot.actuators:
        is_servo = each.kind == "position" and each.joint in names
        if is_servo and (armature := steadying_armature(robot, each.column, timestep_s)):
            groups[armature].append(str(each.joint))
    return tuple(ActuatorPlan(tuple(group), armature=value) for value, group in groups.items())


def with_speed_limits(robot: Robot, groups: tuple[ActuatorPlan, ...]) -> tuple[ActuatorPlan, ...]:
    """The groups, split by the limits of effort and speed that a URDF gives their joints."""
    if (source := robot.entity.source) is None or not is_urdf(source):
        return groups
    speeds = {}
    for joint in read_xml(source).findall("joint[limit]"):
        with suppress(ValueError):  # nothing else reads this attribute
            speeds[joint.get("name")] = float(joint.findall("limit")[0].get("velocity", 0))
    split = defaultdict(list)
    for group, name in ((each, name) for each in groups for name in each.joints):
        effort, speed = robot.effort_limit(robot.model.joint(name).id), speeds.get(name, 0)
        is_real = effort and _SLOWEST <= speed <= _FASTEST
        limited = replace(group, stall_effort=effort, no_load_speed=speed) if is_real else group
        split[limited].append(name)
    return tuple(replace(group, joints=tuple(names)) for group, names in split.items())


def _armature(robot: Robot, joint: int, stiffness: float) -> float | None:
    return (
        None if robot.model.dof_armature[robot.model.jnt_dofadr[joint]] else stiffness * _ARMATURE
    )
