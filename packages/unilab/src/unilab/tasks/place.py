"""The terms of `tool_place` that are its own.

A wrist that stops short of a whole turn must sometimes go the long way round to a heading. These
terms measure that way, where the least turn would lead it into its limit.
"""

from math import pi, tau

import torch
from torch import Tensor

from unilab.base.rotations import quat_from_rotation_vector
from unilab.managers.env import Env
from unilab.terms.objects.commands import PoseGoal
from unilab.terms.objects.frames import axes_of, seen_from
from unilab.terms.objects.rewards import holding


def turn_left(
    env: Env, wrist: str = "wrist_roll", gripper: str = "robot/tcp", command: str = "goal"
) -> Tensor:
    """The gripper's turn to the goal, in its frame: a tilt, and then a roll that `wrist` can make.

    That joint turns about the gripper's z axis, and stays within half a turn of zero.
    """
    turn_w = env.commands.of_type(command, PoseGoal).turn_w()  # another tensor for each new goal
    return env.bridge.once_a_step(_tilt_and_roll, env, wrist, gripper, turn_w)


def _tilt_and_roll(env: Env, wrist: str, gripper: str, turn_w: Tensor) -> Tensor:
    w, x, y, z = quat_from_rotation_vector(seen_from(env, gripper, turn_w)).unbind(1)
    robot = env.scene[gripper.partition("/")[0]]
    angle = robot.joint_pos[:, robot.ids("joint", [wrist])][:, 0]
    roll = (angle + 2 * torch.atan2(z, w) + pi).remainder(tau) - pi - angle
    tilt = 2 * torch.atan2(torch.hypot(x, y), torch.hypot(w, z))
    about = torch.atan2(w * y + x * z, w * x - y * z)
    return torch.stack([tilt * about.cos(), tilt * about.sin(), roll], dim=1)


def turned(
    env: Env,
    held: str,
    wrist: str = "wrist_roll",
    gripper: str = "robot/tcp",
    command: str = "goal",
) -> Tensor:
    """While `held`: 1 with no `turn_left`, falling evenly to 0 at a whole turn."""
    return holding(env, held) * (1 - turn_left(env, wrist, gripper, command).norm(dim=1) / tau)


def leaning(env: Env, held: str, gripper: str = "robot/tcp") -> Tensor:
    """Unless `held`, the sine of the gripper's tilt. A slanted grasp uses up the wrist's range."""
    return (1 - holding(env, held)) * axes_of(env, gripper)[:, :2, 2].norm(dim=1)
