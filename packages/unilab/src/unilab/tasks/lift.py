"""The terms of `tool_lift`.

They expect an entity `robot` with a site `tcp` between its fingers, which slide along the site's y
axis, and an entity `tool` with a site `grasp`, whose x axis runs along the handle. The goal is the
command `goal`, and the last number of the action closes the gripper as it goes negative.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from unilab.base.rotations import rotate_back
from unilab.base.schema import Names, Positive
from unilab.base.tensors import assign
from unilab.managers.env import Env
from unilab.managers.score import ScoreTerm

_NEAR_M = 0.03
_FINGERS = (".*finger.*",)


def _once_a_step(function: Callable[[Env], Tensor]) -> Callable[[Env], Tensor]:
    """For what several terms need, and only the state of the physics decides."""
    return lambda env: env.bridge.once_a_step(function, env)


def _grasp_pos_w(env: Env) -> Tensor:
    return env.scene["tool"].site_pose_w("grasp")[0]


def _in_gripper_frame(env: Env, vector_w: Tensor) -> Tensor:
    return rotate_back(env.scene["robot"].site_matrix_w("tcp"), vector_w)


@_once_a_step
def _to_grasp_w(env: Env) -> Tensor:
    return _grasp_pos_w(env) - env.scene["robot"].site_pose_w("tcp")[0]


@_once_a_step
def _distance(env: Env) -> Tensor:
    return _to_grasp_w(env).norm(dim=1)


def _to_goal_w(env: Env) -> Tensor:
    return env.commands["goal"].value - _grasp_pos_w(env)


@_once_a_step
def _handle_axis(env: Env) -> Tensor:
    return _in_gripper_frame(env, env.scene["tool"].site_matrix_w("grasp")[..., 0])


# Observations


def grasp_offset(env: Env) -> Tensor:
    """From the gripper to the grasp site in the gripper's frame, and that magnified up close."""
    offset = _in_gripper_frame(env, _to_grasp_w(env))
    return torch.cat([offset, (offset / _NEAR_M).tanh()], dim=1)


def handle_direction(env: Env) -> Tensor:
    """The handle's axis in the gripper's frame, and the same flipped to the nearer way round."""
    axis = _handle_axis(env)
    return torch.cat([axis, torch.where(axis[:, :1] < 0, -axis, axis)], dim=1)


def goal_offset(env: Env) -> Tensor:
    """From the grasp site to the goal, in the gripper's frame."""
    return _in_gripper_frame(env, _to_goal_w(env))


def distances(env: Env) -> Tensor:
    """The grasp site's distance from the gripper and from the goal, and its height."""
    lengths = [_distance(env), _to_goal_w(env).norm(dim=1), _grasp_pos_w(env)[:, 2]]
    return torch.stack(lengths, dim=1)


# Rewards, in the order in which they are first earned


def reach(env: Env) -> Tensor:
    """1 - 2.5 d - tanh(d / 0.03) / 2, with d from the gripper to the grasp site."""
    distance = _distance(env)
    return 1 - 2.5 * distance - 0.5 * (distance / _NEAR_M).tanh()


def align(env: Env) -> Tensor:
    """1 when the fingers close across the handle."""
    return 1 - _handle_axis(env)[:, 1].abs()


def close_when_near(env: Env) -> Tensor:
    """How hard the gripper is told to close, from 0 to 1, when it is at the grasp site."""
    closing = 0.5 - 0.5 * env.actions.current[:, -1].clamp(-1, 1)
    return closing * (_distance(env) < _NEAR_M)


def hold(env: Env, fingers: Names = _FINGERS) -> Tensor:
    """1 when the gripper squeezes at the grasp site, and something keeps its fingers apart."""
    robot = env.scene["robot"]
    apart = robot.joint_pos[:, robot.ids("joint", fingers)].sum(1) > 0.01
    near = _distance(env) < _NEAR_M
    return (near & apart & (env.actions.current[:, -1] < -0.3)).float()


def lift(env: Env, height: Positive = 0.12, fingers: Names = _FINGERS) -> Tensor:
    """The share of `height` that a held tool has risen to."""
    return hold(env, fingers) * (_grasp_pos_w(env)[:, 2] / height).clamp(0, 1)


def approach_goal(env: Env, std: Positive, fingers: Names = _FINGERS) -> Tensor:
    """1 - tanh(distance / std) of a held tool from the goal."""
    return hold(env, fingers) * (1 - (_to_goal_w(env).norm(dim=1) / std).tanh())


class HeldAtGoal(ScoreTerm):
    """Share of episodes where the grasp site stayed within `radius` of the goal for `seconds`."""

    def __init__(self, env: Env, radius: Positive = 0.05, seconds: Positive = 1.0) -> None:
        # It takes one more sample than steps to span the time.
        self._radius, self._samples = radius, round(seconds / env.step_dt) + 1
        self._streak = env.buffer("streak")
        self._succeeded = env.buffer("succeeded", dtype=torch.bool)

    def update(self, env: Env, running: Tensor) -> None:
        self._streak += 1
        assign(self._streak, ~(running & (_to_goal_w(env).norm(dim=1) <= self._radius)), 0.0)
        self._succeeded |= self._streak >= self._samples

    def result(self, envs: Tensor) -> float:
        return float(self._succeeded[envs].float().mean())
