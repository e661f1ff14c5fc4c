"""Reports what a model file holds, and what would spoil a training with it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mujoco

from unisim._diagnostics import some
from unisim._fidelity.compare import compare
from unisim._robots.robot import Robot
from unisim._scene.assembly import SceneBuilder
from unisim.errors import SimError
from unisim.plan import Base, PhysicsOptions, ScenePlan
from unisim.reports import ActuatorReport, BodyReport, JointReport, ModelReport, Problem

_LARGEST_PART_M = 10.0


def inspect(source: Path, base: Base | None) -> ModelReport:
    robot = Robot(source, base)
    model = robot.model
    executor, reason = robot.executor(robot.entity, PhysicsOptions())
    problems = [*_from_reading(robot), *_of_joints(robot), *_of_shapes(robot)]
    if executor != "vector":
        problems += _of_speed(robot)
    joints = (j for j in range(model.njnt) if model.jnt_type[j] != mujoco.mjtJoint.mjJNT_FREE)
    carriers = model.geom_bodyid[robot.geoms].tolist()
    return ModelReport(
        mass_kg=float(model.body_mass.sum()),
        floating_base=robot.floats,
        joints=tuple(_joint(robot, joint) for joint in joints),
        actuators=tuple(ActuatorReport(a.name, a.kind, a.joint) for a in robot.actuators),
        bodies=tuple(
            BodyReport(
                b.name, model.body(b.parentid[0]).name, float(b.mass[0]), carriers.count(b.id)
            )
            for b in map(model.body, range(1, model.nbody))
        ),
        executor=executor,
        executor_reason=reason,
        problems=tuple(problems),
        differences=compare(ScenePlan(1, (robot.entity,)), {}, 1),
    )


def _joint(robot: Robot, joint: int) -> JointReport:
    model = robot.model
    return JointReport(
        name=robot.name(joint),
        kind=mujoco.mjtJoint(model.jnt_type[joint]).name.removeprefix("mjJNT_").lower(),
        body=model.body(model.jnt_bodyid[joint]).name,
        range=tuple(model.jnt_range[joint].tolist()) if model.jnt_limited[joint] else None,
        effort_limit=robot.effort_limit(joint),
        follows=robot.name(robot.leaders[joint][0]) if joint in robot.leaders else None,
    )


def _from_reading(robot: Robot) -> Iterator[Problem]:
    """What is noted when it is read for training, and when it is read to be drawn."""
    notes = list(robot.notes)
    try:
        notes += SceneBuilder(ScenePlan(1, (robot.entity,)), visuals=True).notes
    except SimError as error:
        yield Problem(f"it trains, but cannot be drawn: {error}", "restore or remove that asset")
    for note in dict.fromkeys(notes):
        yield Problem(*note.partition("; ")[::2])


def _of_joints(robot: Robot) -> Iterator[Problem]:
    model = robot.model
    if robot.joints and not robot.actuators:
        yield Problem(
            "the file has no actuators",
            "list `actuators` for the entity in the task; `unilab init` writes them",
        )
    low, high = robot.limits.T
    if outside := [j for j in robot.joints if not low[j] <= robot.reference[j] <= high[j]]:
        yield Problem(
            f"the file's pose is outside the range of {some([*map(robot.name, outside)])}",
            "set `joint_pos` for the entity in the task; `unilab init` finds a pose",
        )
    named = {actuator.joint for actuator in robot.actuators}
    driven = [
        j for j in robot.joints if j not in robot.leaders and (not named or robot.name(j) in named)
    ]
    if unlimited := [robot.name(j) for j in driven if robot.effort_limit(j) is None]:
        yield Problem(
            f"nothing limits the effort of {some(unlimited)}",
            "set `effort_limit` in the task's actuators, to what the real motors can give",
        )
    if balls := [
        robot.name(j) for j in range(model.njnt) if model.jnt_type[j] == mujoco.mjtJoint.mjJNT_BALL
    ]:
        yield Problem(
            f"terms cannot read or drive the ball joints {some(balls)}",
            "if a policy needs one, make it three hinges in the file",
        )


def _of_shapes(robot: Robot) -> Iterator[Problem]:
    model = robot.model
    if robot.floats and len(set(model.body_rootid[1:])) > 1:
        yield Problem(
            f"the file holds several loose parts, and {model.body(robot.root).name} is taken for "
            "the root",
            "name a file with the robot alone, and make each object an entity of its own",
        )
    if robot.floats and not robot.geoms:
        yield Problem(
            "it has no collision shapes, so it falls through the ground",
            "give it some in the file, at least on the feet",
        )
    if huge := [g for g in robot.geoms if model.geom_rbound[g] > _LARGEST_PART_M]:
        yield Problem(
            f"{model.body(model.geom_bodyid[huge[0]]).name} is over {_LARGEST_PART_M:g} m long",
            'if its mesh is in millimetres, give it scale="0.001 0.001 0.001" in the file',
        )
    if overlaps := robot.overlaps():
        yield Problem(
            f"parts overlap in the file's pose and will push each other apart: {some(overlaps)}",
            "set a `joint_pos` that parts them, or `self_collision: false`, for the entity",
        )


def _of_speed(robot: Robot) -> Iterator[Problem]:
    options, changes = robot.model.opt, dict[str, Any]()
    if options.noslip_iterations:
        changes["noslip_iterations"] = 0
    if mujoco.mjtIntegrator(options.integrator).name in ("mjINT_IMPLICIT", "mjINT_DISCRETE"):
        changes["integrator"] = "implicitfast"
    if changes and robot.executor(robot.entity, PhysicsOptions(**changes))[0] == "vector":
        fix = " and ".join(f"`{key}: {value}`" for key, value in changes.items())
        yield Problem(
            "as it is, it cannot use the faster vector executor", f"set {fix} in the task's physics"
        )
