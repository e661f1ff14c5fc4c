"""What can be seen of objects. Without a `frame`, it is the world's."""

from typing import Literal

import torch
from torch import Tensor

from unilab.base.schema import Positive
from unilab.managers.env import Env
from unilab.terms.objects.commands import PoseGoal
from unilab.terms.objects.frames import axes_of, offset_w, pose_of, seen_from, velocity_of
from unilab.terms.objects.symmetry import Symmetry, turn_between


def relative_position(
    env: Env,
    of: str,
    frame: str | None = None,
    origin: str | None = None,
    near: Positive | None = None,
) -> Tensor:
    """Where `of` is from `origin`, by default `frame`, along the axes of `frame`.

    With `near`, tanh(that / near) follows, which magnifies the last of the way.
    """
    return _magnified(seen_from(env, frame, offset_w(env, origin or frame, of)), near)


def relative_rotation(env: Env, of: str, frame: str | None = None) -> Tensor:
    """The x and y axes of `of` in `frame`: six numbers, which never jump."""
    return (axes_of(env, of)[..., :2].mT @ axes_of(env, frame)).flatten(1)


def relative_axis(
    env: Env, of: str, axis: Literal["x", "y", "z"], frame: str | None = None
) -> Tensor:
    """One axis of `of` in `frame`."""
    return seen_from(env, frame, axes_of(env, of)[..., "xyz".index(axis)])


def turn_to_align(env: Env, of: str, frame: str, symmetry: Symmetry | None = None) -> Tensor:
    """The least turn that lines `frame` up with `of`, of that symmetry, as a vector in `frame`."""
    turn = turn_between(pose_of(env, of)[1], pose_of(env, frame)[1], symmetry)
    return -seen_from(env, frame, turn)


def relative_velocity(env: Env, of: str, frame: str | None = None) -> Tensor:
    """The linear and angular velocity of `of`, as one who rides on `frame` sees them."""
    linear, angular = velocity_of(env, of)
    if frame is not None:
        own_linear, own_angular = velocity_of(env, frame)
        linear = linear - own_linear - torch.linalg.cross(own_angular, offset_w(env, frame, of))
        angular = angular - own_angular
    return torch.cat([seen_from(env, frame, linear), seen_from(env, frame, angular)], dim=1)


def goal_error(
    env: Env, command: str = "goal", frame: str | None = None, near: Positive | None = None
) -> Tensor:
    """The move and the least turn to a `pose_goal`, along the axes of `frame`.

    With `near`, tanh(move / near) follows the move.
    """
    goal = env.commands.of_type(command, PoseGoal)
    move = _magnified(seen_from(env, frame, goal.offset_w()), near)
    return torch.cat([move, seen_from(env, frame, goal.turn_w())], dim=1)


def keypoint_offsets(env: Env, command: str = "goal", frame: str | None = None) -> Tensor:
    """From each of a `pose_goal`'s four keypoints to its goal, along the axes of `frame`."""
    offsets = env.commands.of_type(command, PoseGoal).keypoint_offsets_w()
    return (offsets @ axes_of(env, frame)).flatten(1)


def touches(env: Env, sensor: str) -> Tensor:
    """1 for each of a `touch` sensor's parts that has a contact, and else 0."""
    return env.scene.touches(sensor).float()


def _magnified(offset: Tensor, near: float | None) -> Tensor:
    return offset if near is None else torch.cat([offset, (offset / near).tanh()], dim=1)
