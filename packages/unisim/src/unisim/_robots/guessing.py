"""Puts the guesses about a robot together, each with its reason."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Literal

import mujoco
import numpy as np

from unisim._diagnostics import diagnosing, some
from unisim._formats.plain import find_start, inner_joints, read_plain
from unisim._formats.sources import is_mesh, is_urdf
from unisim._geometry.meshes import Array, norm
from unisim._robots.gains import (
    holding_gains,
    leg_gains,
    servos,
    steadied_servos,
    wheel_servos,
    with_speed_limits,
)
from unisim._robots.legs import (
    Leg,
    find_legs,
    gait_phases,
    legs_on,
    standing_efforts,
    standing_pose,
)
from unisim._robots.robot import Robot
from unisim._robots.tips import find_tips
from unisim._robots.wheels import Wheel, find_wheels
from unisim.errors import SourceError
from unisim.plan import ActuatorPlan, Base, EntityPlan, PhysicsOptions
from unisim.reports import RobotGuess

TIMESTEP_S = 0.005
_PHYSICS = PhysicsOptions(
    timestep_s=TIMESTEP_S, integrator="implicitfast", cone="pyramidal", impratio=1
)
_ELLIPTIC = mujoco.mjtCone.mjCONE_ELLIPTIC
_DROP_M = 0.005
_STICKY_M = 0.03  # torsional over sliding friction, from which a foot hinders turning
_FREE = mujoco.mjtJoint.mjJNT_FREE


def guess(source: Path, base: Base | None, firmness: float = 1.0) -> RobotGuess:
    """`firmness` is a factor on the stiffness that is guessed for a fixed robot."""
    robot = Robot(source, base)
    if not (drivable := _drivable(robot)):
        raise SourceError(f"{source} has no hinge or slide that a motor could drive; name a robot")
    model = robot.model
    tree = np.bincount(model.body_rootid[model.jnt_bodyid[drivable]]).argmax()
    if not model.body_jntnum[tree] or model.jnt_type[model.body_jntadr[tree]] != _FREE:
        return _reacher(robot, drivable, *_take_keyframe(robot, source), firmness)
    if (model.body_rootid[model.geom_bodyid[robot.geoms]] != tree).any():
        robot = Robot(source, base, scenery=False)
        drivable = _drivable(robot)
    key, start = _take_keyframe(robot, source)
    if not robot.geoms:
        raise SourceError(f"{source} has no collision shapes; give at least its feet some")
    robot.move_to(start if key else robot.reference)
    wheels = find_wheels(robot, drivable)
    legs = legs_on(robot, wheels, drivable) if wheels[1:] else []
    if wheels[1:] and (driver := _driver(robot, drivable, key, start, wheels, legs)):
        return driver
    robot.move_to(start if key else robot.reference)
    if walker := _walker(robot, drivable, key, start):
        return walker
    raise SourceError(
        f"{source} floats, but has no legs to stand on: two or more limbs, each with two or more "
        "motors and a collision shape at its end, that reach below the rest (z is up). Nor has it "
        "two driven wheels there. For an arm or a hand, use --base fixed"
    )


def _walker(robot: Robot, drivable: list[int], key: str, start: Array) -> RobotGuess | None:
    if len(legs := find_legs(robot, drivable)) < 2:
        return None
    pose = _rounded(robot, start if key else standing_pose(robot, legs, start))
    floor = min(leg.contact(robot)[2] for leg in legs)
    height = float(np.mean([leg.hip(robot)[2] for leg in legs]) - floor)
    if height <= 0 or _lowest(robot) < floor - 0.1 * height:
        return None
    names = [robot.model.body(leg.foot).name for leg in legs]
    feet = dict(zip(names, gait_phases(robot, legs), strict=True))
    first = [name for name in names if not feet[name]]
    reasons = {
        "feet": f"{', '.join(names)} end the lowest limbs. Taking x as forward, the first to step "
        f"{'are' if first[1:] else 'is'} {', '.join(first)}."
    }
    joints = sorted(joint for leg in legs for joint in leg.joints)
    stood = _stand(robot, drivable, key, pose, legs, joints, height, (), reasons)
    limited = with_speed_limits(robot, stood.entity.actuators)
    if limited != stood.entity.actuators:
        reasons["gains"] += " Torque falls to 0 at the URDF's velocity limits."
    model, physics = robot.model, stood.physics
    feet_geoms = [g for g in robot.geoms if model.geom_bodyid[g] in {leg.foot for leg in legs}]
    sliding, torsion, _ = model.geom_friction[feet_geoms].T
    twists = (model.geom_condim[feet_geoms] > 3) & (torsion > _STICKY_M * sliding)
    if model.opt.cone == _ELLIPTIC:  # a pyramidal cone would hide that feet resist twisting
        cone: Literal["elliptic", "pyramidal"] = "elliptic" if twists.any() else "pyramidal"
        physics = replace(physics, cone=cone, impratio=min(model.opt.impratio, 10))
    entity = replace(stood.entity, actuators=limited)
    return replace(stood, entity=entity, physics=physics, feet=feet, reasons=reasons)


def _driver(
    robot: Robot, drivable: list[int], key: str, start: Array, wheels: list[Wheel], legs: list[Leg]
) -> RobotGuess | None:
    pose = _rounded(robot, standing_pose(robot, legs, start) if legs and not key else start)
    floor = min(robot.in_world(wheel.body, wheel.hub)[2] - wheel.radius for wheel in wheels)
    radius = max(wheel.radius for wheel in wheels)
    if _lowest(robot) < floor - 0.5 * radius:
        return None
    height = float(np.mean([leg.hip(robot)[2] for leg in legs]) - floor) if legs else 2 * radius
    axles = [wheel.joint for wheel in wheels]
    above = {joint for wheel in wheels for joint in robot.chain(wheel.body)}
    joints = [joint for joint in drivable if joint in above and joint not in axles]
    reasons = {
        "wheels": f"{', '.join(map(robot.name, axles))} turn round bodies without end, and are "
        f"driven by speed. Their radius is {radius:.3f} m, and x is taken as forward."
    }
    others = [joint for joint in drivable if joint not in axles]
    stood = _stand(
        robot, others, key, pose, legs, joints, height, wheel_servos(robot, wheels), reasons
    )
    return replace(
        stood,
        wheels={robot.name(wheel.joint): wheel.radius for wheel in wheels},
        tyres=tuple(robot.model.body(wheel.body).name for wheel in wheels),
    )


def _stand(
    robot: Robot,
    drivable: list[int],
    key: str,
    pose: Array,
    legs: list[Leg],
    joints: list[int],
    height: float,
    more_servos: tuple[ActuatorPlan, ...],
    reasons: dict[str, str],
) -> RobotGuess:
    """Give servos to those of `drivable` that lack one, and put the robot on the ground."""
    bare = _without_servo(robot, drivable)
    gains = (
        {j: pair for j, pair in leg_gains(robot, legs, height).items() if j in bare} if legs else {}
    )
    if len(legs) > 2 and not key:  # aim past the pose, so as to sag into it and not sit back
        bearing = [joint for leg in legs for joint in leg.joints]
        stiffness = [gains[j][0] if j in gains else robot.stiffness(j) for j in bearing]
        pose[bearing] += standing_efforts(robot, legs)[bearing] / stiffness
        pose = _rounded(robot, pose)
    bent = "Knees bent, feet under the centre of mass" if legs else "The file's"
    hips = f" The hips are {height:.2f} m high." if legs else ""
    reasons["pose"] = f"{f'The keyframe {key!r}' if key else bent}.{hips}"
    idle = len(drivable) - len(joints)
    reasons["gains"] = (
        " ".join(
            sentence
            for sentence, holds in (
                ("The file's own position servos are kept.", len(bare) < len(drivable)),
                ("The legs' stiffness is in proportion to weight times hip height.", gains),
                ("The wheels' damping is in proportion to the mass that they move.", more_servos),
                (f"The {idle} other joints only hold the pose.", idle),
            )
            if holds
        )
        or "The file's own servos are kept."
    )
    lift = np.array([0, 0, _DROP_M - _lowest(robot)]) - (*robot.data.xpos[robot.root, :2], 0)
    x, y, z = (np.round(robot.data.xpos[robot.root] + lift, 3) + 0).tolist()
    gains |= holding_gains(robot, [joint for joint in bare if joint not in gains])
    entity = replace(robot.entity, pos=(x, y, z), actuators=servos(robot, gains) + more_servos)
    return _result(
        robot, _set_up(robot, entity, len(legs), reasons), pose, joints, height, lift, reasons
    )


def _lowest(robot: Robot) -> float:
    return float(min(robot.points(geom)[:, 2].min() for geom in robot.geoms))


def _reacher(
    robot: Robot, drivable: list[int], key: str, pose: Array, firmness: float
) -> RobotGuess:
    if not key:
        low, high = robot.limits.clip(-1e3, 1e3).T
        pose = pose.clip(low + (high - low) / 4, high - (high - low) / 4)
    pose = _rounded(robot, pose)
    found = find_tips(robot, drivable)
    moving = {joint for body in found for joint in robot.chain(body)}
    length, tips, described = 0.01, {}, []
    for body, (place, site) in found.items():
        way = [*robot.data.xanchor[robot.chain(body)], robot.in_world(body, place)]
        length = max(length, float(norm(np.diff(way, axis=0)).sum()))
        tips[name := robot.model.body(body).name] = tuple((place.round(4) + 0).tolist())
        described.append(f"the site {site}" if site else f"the far end of {name}")
    bare = _without_servo(robot, drivable)
    reasons = {
        "tips": f"T{', '.join(described)[1:]}.",
        "pose": f"The keyframe {key!r}."
        if key
        else "The file's, moved away from the joints' limits.",
        "gains": "Stiff enough to carry the links, and critically damped."
        if bare
        else "The file's own position servos are kept.",
    }
    steadied = steadied_servos(robot, drivable, TIMESTEP_S)
    entity = replace(
        robot.entity, actuators=servos(robot, holding_gains(robot, bare, firmness)) + steadied
    )
    joints = [joint for joint in drivable if joint in moving]
    guessed = _result(
        robot, _set_up(robot, entity, 0, reasons), pose, joints, length, np.zeros(3), reasons
    )
    upward = (robot.model.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE)) & (
        robot.data.geom_xmat[:, 8] > 0.99
    )
    floor = max(robot.data.geom_xpos[upward, 2].tolist(), default=None)
    if floor is not None:
        reasons["tips"] += " Their goals are above the file's floor."
    return replace(guessed, tips=tips, floor_m=floor)


def _result(
    robot: Robot,
    entity: EntityPlan,
    pose: Array,
    joints: list[int],
    size_m: float,
    shift: Array,
    reasons: dict[str, str],
) -> RobotGuess:
    model = robot.model
    places = np.concatenate([robot.data.xpos[1:], robot.data.geom_xpos[robot.geoms]]) + shift
    now, drawn = (np.split(qpos, model.jnt_qposadr[1:]) for qpos in (robot.data.qpos, model.qpos0))
    return RobotGuess(
        entity=entity,
        physics=_PHYSICS,
        joint_pos={
            robot.name(j): float(pose[j]) for j in robot.joints if pose[j] != robot.reference[j]
        },
        other_joint_pos={
            robot.name(j): tuple((now[j].round(6) + 0).tolist())
            for j in inner_joints(model)
            if j not in robot.joints and not np.allclose(now[j], drawn[j])
        },
        joints=tuple(map(robot.name, joints)),
        slides=tuple(robot.name(joint) for joint in joints if robot.is_slide(joint)),
        feet={},
        tips={},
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
    return [joint for joint in joints if not robot.has_servo(joint)]


def _take_keyframe(robot: Robot, source: Path) -> tuple[str, Array]:
    """The name and pose of a keyframe such as `home` or `stand`; else no name, and the file's.

    What a pose cannot hold, the robot takes now: its root's turn, ball joints and loose bodies.
    """
    model, key = robot.model, None
    if not (is_mesh(source) or is_urdf(source)):
        with diagnosing(f"cannot use {source}", []):
            key = find_start(read_plain(source).compile())
    if key is None:
        return "", robot.within_limits(robot.reference)
    qpos = robot.data.qpos
    for joint, values in key.of(model).items():
        qpos[model.jnt_qposadr[joint] :][: len(values)] = values
    if robot.floats and key.root is not None:
        quat = qpos[model.jnt_qposadr[model.body_jntadr[robot.root]] :][3:7]
        if abs(quat @ key.root[3:]) < 1 - 1e-6:
            quat[:] = key.root[3:]
            robot.entity = replace(robot.entity, quat=tuple((quat.round(6) + 0).tolist()))
    return key.name, robot.within_limits(qpos[model.jnt_qposadr])


def _rounded(robot: Robot, pose: Array) -> Array:
    """The pose as it will be written, which the robot then takes."""
    pose = robot.within_limits(pose.round(3)).round(6) + 0
    robot.move_to(pose)
    return pose


def _set_up(robot: Robot, entity: EntityPlan, legs: int, reasons: dict[str, str]) -> EntityPlan:
    """Drop self-collision where that does not change the task."""
    if any(group.armature for group in entity.actuators):
        reasons["gains"] += " The file gives no rotor inertia, so each `armature` is a guess too."
    if not entity.scenery:
        reasons["scenery"] = (
            "Left out: the file has obstacles, which this task's policy cannot see."
        )
    if overlaps := robot.overlaps():
        reasons["self_collision"] = f"Off, since parts overlap in this pose: {some(overlaps)}."
    elif legs > 2:
        reasons["self_collision"] = "Off, for speed: these legs seldom meet."
    entity = replace(entity, self_collision="self_collision" not in reasons)
    executor, why = robot.executor(entity, _PHYSICS)
    in_lanes = "Vector, with the file's own collision shapes."
    reasons["executor"] = in_lanes if executor == "vector" else f"Exact, which is slower: {why}."
    return entity
