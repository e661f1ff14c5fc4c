"""Rewards for objects, in the order in which they are first earned.

With `held`, the name of a sensor as for `holding`, a term is 0 unless that holds.
"""

from typing import Literal

import torch
from torch import Tensor

from unilab.base.errors import ConfigError
from unilab.base.schema import ALL, Names, NonNegative, Positive
from unilab.managers.env import Env
from unilab.terms.objects.commands import Measure, PoseGoal
from unilab.terms.objects.frames import (
    distance_between,
    half_size_of,
    offset_w,
    pose_of,
    seen_from,
    velocity_of,
)
from unilab.terms.objects.symmetry import Symmetry, turn_between

_GRIP_N = 0.5


def reaching(env: Env, of: str, to: str, std: Positive, held: str | None = None) -> Tensor:
    """1 - tanh(distance / std) between two frames."""
    return _if_held(env, held, _nearness(distance_between(env, of, to), std))


def aligning(
    env: Env, of: str, to: str, std: Positive = 1.0, symmetry: Symmetry | None = None
) -> Tensor:
    """1 - tanh(angle / std) between two frames, of which `of` has that symmetry."""
    turn = turn_between(pose_of(env, of)[1], pose_of(env, to)[1], symmetry)
    return _nearness(turn.norm(dim=1), std)


def closing_near(env: Env, of: str, to: str, distance: Positive, index: int = -1) -> Tensor:
    """With the frames within `distance`: 0 when the action's number `index` is 1, and 1 at -1."""
    return (1 - _opening(env, index)) * (distance_between(env, of, to) < distance)


def touching(env: Env, sensor: str) -> Tensor:
    """1 when any of a `touch` sensor's parts has a contact."""
    return env.scene.touches(sensor).any(1).float()


def holding(env: Env, sensor: str) -> Tensor:
    """1 when a `contact_force` sensor's parts, the fingers, press against each other with 0.5 N."""
    return env.bridge.once_a_step(_squeezes, env, sensor)


def lifting(
    env: Env, of: str, height: Positive, start: float = 0.0, held: str | None = None
) -> Tensor:
    """The share of `height` that a frame has risen by, from z = `start`."""
    return _if_held(env, held, ((pose_of(env, of)[0][:, 2] - start) / height).clamp_(0, 1))


def inside(env: Env, of: str, region: str) -> Tensor:
    """1 when a frame is in the box of the site `region`."""
    place = seen_from(env, region, offset_w(env, region, of))
    return (place.abs() <= half_size_of(env, region)).all(1).float()


def releasing(env: Env, of: str, region: str, index: int = -1) -> Tensor:
    """With a frame `inside`: 0 when the action's number `index` is -1, and 1 at 1."""
    return inside(env, of, region) * _opening(env, index)


def placing(
    env: Env, of: str, region: str, sensor: str, speed: Positive = 0.02, spin: Positive = 0.5
) -> Tensor:
    """1 when a frame is `inside`, slower than `speed` and `spin`, and not `touching`."""
    linear, angular = velocity_of(env, of)
    is_still = (linear.norm(dim=1) < speed) & (angular.norm(dim=1) < spin)
    return inside(env, of, region) * (1 - touching(env, sensor)) * is_still


def joints_near(
    env: Env,
    entity: str,
    target: float,
    std: Positive,
    joints: Names = ALL,
    held: str | None = None,
) -> Tensor:
    """The mean of 1 - tanh(distance / std) of an entity's joints from `target`."""
    body = env.scene[entity]
    errors = (body.joint_pos[:, body.ids("joint", joints)] - target).abs()
    return _if_held(env, held, _nearness(errors, std).mean(1))


def near_goal(
    env: Env,
    std: Positive,
    measure: Measure = "keypoints",
    command: str = "goal",
    held: str | None = None,
) -> Tensor:
    """1 - tanh(error / std) of a `pose_goal`'s position, rotation or mean keypoint distance."""
    error = env.commands.of_type(command, PoseGoal).error(measure)
    return _if_held(env, held, _nearness(error, std))


def goal_progress(
    env: Env,
    measure: Literal["position", "rotation"],
    command: str = "goal",
    limit: NonNegative | None = None,
) -> Tensor:
    """How fast a `pose_goal` comes nearer, up to `limit`. A new goal costs nothing."""
    goal = env.commands.of_type(command, PoseGoal)
    rate = (goal.previous_errors - goal.errors())[:, int(measure == "rotation")] / env.step_dt
    return rate if limit is None else rate.clamp(max=limit)


def at_goal(env: Env, command: str = "goal") -> Tensor:
    """1 while within a `pose_goal`'s tolerances."""
    return env.commands.of_type(command, PoseGoal).is_within().float()


def goal_reached(env: Env, command: str = "goal") -> Tensor:
    """Pays its weight once, at the step in which a `pose_goal` is reached."""
    return env.commands.of_type(command, PoseGoal).is_just_reached() / env.step_dt


def _opening(env: Env, index: int) -> Tensor:
    size = env.actions.current.shape[1]
    if not -size <= index < size:
        raise ConfigError(f"the action has {size} numbers; give an index from 0 to {size - 1}")
    return 0.5 + 0.5 * env.actions.current[:, index].clamp(-1, 1)


def _nearness(error: Tensor, std: float) -> Tensor:
    return 1 - (error / std).tanh()


def _if_held(env: Env, sensor: str | None, value: Tensor) -> Tensor:
    return value if sensor is None else value * holding(env, sensor)


def _squeezes(env: Env, sensor: str) -> Tensor:
    """Of the forces on the fingers, what cancels is the grip. A push from one side has none."""
    forces = env.scene.contact_force_w(sensor)
    grip = (forces.norm(dim=2).sum(1) - forces.sum(1).norm(dim=1)) / 2
    return torch.gt(grip, _GRIP_N).float()
