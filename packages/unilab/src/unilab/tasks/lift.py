"""The terms of `tool_lift`: stock terms for objects, with their frames filled in.

They expect an entity `robot` with a site `tcp` between its fingers, which slide along the site's y
axis, and an entity `tool` with a site `grasp`, whose x axis runs along the handle. The goal is the
command `goal`, and the last number of the action closes the gripper as it goes negative.
"""

import torch
from torch import Tensor

from unilab.base.schema import Names, Positive
from unilab.managers.env import Env
from unilab.managers.score import Sustained
from unilab.terms.objects.frames import distance_between, pose_of
from unilab.terms.objects.observations import relative_axis, relative_position
from unilab.terms.objects.rewards import closing_near, lifting, reaching

_GRIPPER, _GRASP, _GOAL = "robot/tcp", "tool/grasp", "goal"
_NEAR_M = 0.03
_FINGERS = (".*finger.*",)


# Observations


def grasp_offset(env: Env) -> Tensor:
    """From the gripper to the grasp site in the gripper's frame, and that magnified up close."""
    return relative_position(env, _GRASP, _GRIPPER, near=_NEAR_M)


def handle_direction(env: Env) -> Tensor:
    """The handle's axis in the gripper's frame, and the same flipped to the nearer way round."""
    axis = relative_axis(env, _GRASP, "x", _GRIPPER)
    return torch.cat([axis, torch.where(axis[:, :1] < 0, -axis, axis)], dim=1)


def goal_offset(env: Env) -> Tensor:
    """From the grasp site to the goal, in the gripper's frame."""
    return relative_position(env, _GOAL, _GRIPPER, origin=_GRASP)


def distances(env: Env) -> Tensor:
    """The grasp site's distance from the gripper and from the goal, and its height."""
    lengths = [distance_between(env, _GRASP, other) for other in (_GRIPPER, _GOAL)]
    return torch.stack([*lengths, pose_of(env, _GRASP)[0][:, 2]], dim=1)


# Rewards, in the order in which they are first earned


def reach(env: Env) -> Tensor:
    """1 - 2.5 d - tanh(d / 0.03) / 2, with d from the gripper to the grasp site."""
    close = reaching(env, _GRASP, _GRIPPER, _NEAR_M)
    return 0.5 + 0.5 * close - 2.5 * distance_between(env, _GRASP, _GRIPPER)


def align(env: Env) -> Tensor:
    """1 when the fingers close across the handle."""
    return 1 - relative_axis(env, _GRASP, "x", _GRIPPER)[:, 1].abs()


def close_when_near(env: Env) -> Tensor:
    """How hard the gripper is told to close, from 0 to 1, when it is at the grasp site."""
    return closing_near(env, _GRASP, _GRIPPER, _NEAR_M)


def hold(env: Env, fingers: Names = _FINGERS) -> Tensor:
    """1 when the gripper squeezes at the grasp site, and something keeps its fingers apart."""
    robot = env.scene["robot"]
    apart = robot.joint_pos[:, robot.ids("joint", fingers)].sum(1) > 0.01
    near = distance_between(env, _GRASP, _GRIPPER) < _NEAR_M
    return (near & apart & (env.actions.current[:, -1] < -0.3)).float()


def lift(env: Env, height: Positive = 0.12, fingers: Names = _FINGERS) -> Tensor:
    """The share of `height` that a held tool has risen to."""
    return hold(env, fingers) * lifting(env, _GRASP, height)


def approach_goal(env: Env, std: Positive, fingers: Names = _FINGERS) -> Tensor:
    """1 - tanh(distance / std) of a held tool from the goal."""
    return hold(env, fingers) * reaching(env, _GRASP, _GOAL, std)


class HeldAtGoal(Sustained):
    """Share of episodes where the grasp site stayed within `radius` of the goal for `seconds`."""

    def __init__(self, env: Env, radius: Positive = 0.05, seconds: Positive = 1.0) -> None:
        super().__init__(env, seconds)
        self._radius = radius

    def holds(self, env: Env) -> Tensor:
        return distance_between(env, _GRASP, _GOAL) <= self._radius
