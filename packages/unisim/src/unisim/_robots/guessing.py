"""Puts the guesses about a robot together, each with its reason."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np

from unisim._objects.geometry import Array, norm
from unisim._robots.gains import Gains, holding_gains, leg_gains, servos
from unisim._robots.legs import find_legs, gait_phases, standing_efforts, standing_pose
from unisim._robots.robot import Robot
from unisim._robots.tips import find_tips
from unisim._scene.diagnostics import some
from unisim._scene.mjcf import read_mjcf
from unisim._scene.sources import is_urdf
from unisim.errors import SourceError
from unisim.plan import Base, EntityPlan, PhysicsOptions
from unisim.robots import RobotGuess

_PHYSICS = PhysicsOptions(timestep_s=0.005, integrator="implicitfast", cone="pyramidal", impratio=1)
_DROP_M = 0.005


def guess(source: Path, base: Base | None) -> RobotGuess:
    robot = Robot(source, base)
    if not (drivable := _drivable(robot)):
        raise SourceError(f"{source} has no hinge or slide that a motor could drive; name a robot")
    return (_walker if robot.floats else _reacher)(robot, source, drivable)


def _walker(robot: Robot, source: Path, drivable: list[int]) -> RobotGuess:
    if not robot.geoms:
        raise SourceError(f"{source} has no collision shapes; give at least its feet some")
    key, start = _keyframe(robot, source)
    robot.move_to(start if key else robot.reference)
    legs, joints = find_legs(robot, drivable), list[int]()
    if len(legs) >= 2:
        pose = _rounded(robot, start if key else standing_pose(robot, legs, start))
        joints = sorted(joint for leg in legs for joint in leg.joints)
        floor = min(leg.contact(robot)[2] for leg in legs)
        height = float(np.mean([leg.hip(robot)[2] for leg in legs]) - floor)
        lowest = min(robot.points(geom)[:, 2].min() for geom in robot.geoms)
    if not joints or height <= 0 or lowest < floor - 0.1 * height:
        raise SourceError(
            f"{source} floats, but has no legs to stand on: two or more limbs, each with two or "
            "more motors and a collision shape at its end, that reach below the rest (z is up). "
            "For an arm or a hand, use --base fixed"
        )
    gains = leg_gains(robot, legs, height)
    if len(legs) > 2 and not key:  # aim past the pose, so as to sag into it and not sit back
        pose[joints] += standing_efforts(robot, legs)[joints] / [gains[j][0] for j in joints]
        pose = _rounded(robot, pose)
        lowest = min(robot.points(geom)[:, 2].min() for geom in robot.geoms)
    names = [robot.model.body(leg.foot).name for leg in legs]
    feet = dict(zip(names, gait_phases(robot, legs), strict=True))
    first = [name for name in names if not feet[name]]
    others = [joint for joint in drivable if joint not in joints]
    reasons = {
        "feet": f"{', '.join(names)} end the lowest limbs. Taking x as forward, the first to step "
        f"{'are' if first[1:] else 'is'} {', '.join(first)}.",
        "pose": f"{f'The keyframe {key!r}' if key else 'Knees bent, feet under the centre of mass'}"
        f". The hips are {height:.2f} m high.",
        "gains": "The legs' stiffness is in proportion to weight times hip height."
        + (f" The {len(others)} other joints only hold the pose." if others else ""),
    }
    lift = np.array([0, 0, _DROP_M - lowest]) - (*robot.data.xpos[robot.root, :2], 0)
    x, y, z = np.round(robot.data.xpos[robot.root] + lift, 3).tolist()
    gains |= holding_gains(robot, _without_servo(robot, others))
    entity = _set_up(robot, replace(robot.entity, pos=(x, y, z)), gains, len(legs), reasons)
    return _result(robot, entity, pose, joints, height, lift, reasons, feet=feet, tips={})


def _reacher(robot: Robot, source: Path, drivable: list[int]) -> RobotGuess:
    key, pose = _keyframe(robot, source)
    if not key:
        low, high = robot.limits.clip(-1e3, 1e3).T
        pose = pose.clip(low + (high - low) / 4, high - (high - low) / 4)
    pose = _rounded(robot, pose)
    found = find_tips(robot, drivable)
    moving = {joint for body in found for joint in robot.chain(body)}
    length = 0.01
    for body, place in found.items():
        way = [*robot.data.xanchor[robot.chain(body)], robot.in_world(body, place)]
        length = max(length, float(norm(np.diff(way, axis=0)).sum()))
    tips = {robot.model.body(b).name: tuple((at.round(4) + 0).tolist()) for b, at in found.items()}
    bare = _without_servo(robot, drivable)
    reasons = {
        "tips": f"The far end{'s' * (len(tips) > 1)} of {', '.join(tips)}.",
        "pose": f"The keyframe {key!r}."
        if key
        else "The file's, moved away from the joints' limits.",
        "gains": "Stiff enough to carry the links, and critically damped."
        if bare
        else "The file's own position servos are kept.",
    }
    entity = _set_up(robot, robot.entity, holding_gains(robot, bare), 0, reasons)
    joints = [joint for joint in drivable if joint in moving]
    return _result(robot, entity, pose, joints, length, np.zeros(3), reasons, feet={}, tips=tips)


def _result(
    robot: Robot,
    entity: EntityPlan,
    pose: Array,
    joints: list[int],
    size_m: float,
    shift: Array,
    reasons: dict[str, str],
    feet: dict[str, float],
    tips: dict[str, tuple[float, ...]],
) -> RobotGuess:
    places = np.concatenate([robot.data.xpos[1:], robot.data.geom_xpos[robot.geoms]]) + shift
    return RobotGuess(
        entity=entity,
        physics=_PHYSICS,
        joint_pos={
            robot.name(j): float(pose[j]) for j in robot.joints if pose[j] != robot.reference[j]
        },
        joints=tuple(map(robot.name, joints)),
        slides=tuple(robot.name(joint) for joint in joints if robot.is_slide(joint)),
        feet=feet,
        tips=tips,
        size_m=size_m,
        centre=tuple(((places.min(0) + places.max(0)) / 2).tolist()),
        reasons=reasons,
    )


def _drivable(robot: Robot) -> list[int]:
    """The joints that have one actuator; in a file with none, all that follow no other."""
    counts = Counter(actuator.joint for actuator in robot.actuators)
    if counts:
        return [joint for joint in robot.joints if counts[robot.name(joint)] == 1]
    return [joint for joint in robot.joints if joint not in robot.leaders]


def _without_servo(robot: Robot, joints: list[int]) -> list[int]:
    served = {actuator.joint for actuator in robot.actuators if actuator.kind == "position"}
    return [joint for joint in joints if robot.name(joint) not in served]


def _keyframe(robot: Robot, source: Path) -> tuple[str, Array]:
    """The name and pose of a keyframe such as `home` or `stand`; else no name, and the file's."""
    pose = robot.reference.copy()
    if not is_urdf(source):
        spec, kinds = read_mjcf(source), mujoco.mjtJoint
        widths = [{kinds.mjJNT_FREE: 7, kinds.mjJNT_BALL: 4}.get(j.type, 1) for j in spec.joints]
        scalar = np.repeat(np.equal(widths, 1), widths)
        for key in spec.keys:
            if re.search("home|stand", key.name, re.IGNORECASE) and len(key.qpos) == len(scalar):
                pose[robot.joints] = np.array(key.qpos)[scalar]
                return key.name, robot.within_limits(pose)
    return "", robot.within_limits(pose)


def _rounded(robot: Robot, pose: Array) -> Array:
    """The pose as it will be written, which the robot then takes."""
    pose = robot.within_limits(pose.round(3)).round(6) + 0
    robot.move_to(pose)
    return pose


def _set_up(
    robot: Robot, entity: EntityPlan, gains: Gains, legs: int, reasons: dict[str, str]
) -> EntityPlan:
    """Add the servos, and drop self-collision where that does not change the task."""
    entity = replace(entity, actuators=servos(robot, gains))
    if any(group.armature for group in entity.actuators):
        reasons["gains"] += " The file gives no rotor inertia, so each `armature` is a guess too."
    if overlaps := robot.overlaps():
        reasons["self_collision"] = f"Off, since parts overlap in this pose: {some(overlaps)}."
    elif legs > 2:
        reasons["self_collision"] = "Off, for speed: these legs seldom meet in a walk."
    entity = replace(entity, self_collision="self_collision" not in reasons)
    executor, why = robot.executor(entity, _PHYSICS)
    in_lanes = "Vector, with the file's own collision shapes."
    reasons["executor"] = in_lanes if executor == "vector" else f"Exact, which is slower: {why}."
    return entity
