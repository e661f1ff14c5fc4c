"""Scores for `unilab eval`. They are measured from the simulation; none looks at a reward."""

from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from unilab.base.schema import ALL, Names, Positive
from unilab.base.tensors import assign
from unilab.managers.env import Env
from unilab.managers.score import EpisodeMean, ScoreTerm
from unilab.terms.terminations import bad_orientation, root_height_below


class VelocityError(EpisodeMean):
    """Mean planar distance between the commanded and the root's own velocity, m/s."""

    def __init__(self, env: Env, command: str = "velocity", entity: str = "robot") -> None:
        super().__init__(env)
        self._command, self._robot = env.commands[command], env.scene[entity]

    def measure(self, env: Env) -> Tensor:
        return torch.norm(self._command.value[:, :2] - self._robot.root_lin_vel_b[:, :2], dim=1)


class YawRateError(VelocityError):
    """Mean distance between the commanded and the root's own yaw rate, rad/s."""

    def measure(self, env: Env) -> Tensor:
        return (self._command.value[:, 2] - self._robot.root_ang_vel_b[:, 2]).abs()


class FallRate(ScoreTerm):
    """Share of episodes in which the root tilted past `limit_deg` or sank below `height`.

    An episode that was terminated or diverged counts too.
    """

    def __init__(
        self,
        env: Env,
        height: float,
        limit_deg: Annotated[float, Field(gt=0, le=180)] = 60.0,
        entity: str = "robot",
    ) -> None:
        self._height, self._limit_deg, self._entity = height, limit_deg, entity
        self._fell = env.buffer("fell", dtype=torch.bool)
        self._lasted = env.buffer("lasted", dtype=torch.bool)

    def update(self, env: Env, running: Tensor) -> None:
        down = bad_orientation(env, self._limit_deg, self._entity)
        self._fell |= running & (down | root_height_below(env, self._height, self._entity))
        self._lasted |= running & env.terminations.truncated

    def result(self, envs: Tensor) -> float:
        return float((self._fell | ~self._lasted)[envs].float().mean())


class CrossingRate(ScoreTerm):
    """Share of episodes in which the root got `distance` along x from its start, unterminated."""

    def __init__(self, env: Env, distance: Positive, entity: str = "robot") -> None:
        self._robot = env.scene[entity]
        self._line = self._robot.root_pos_w[:, 0] + distance
        self._crossed = env.buffer("crossed", dtype=torch.bool)

    def update(self, env: Env, running: Tensor) -> None:
        is_over = self._robot.root_pos_w[:, 0] >= self._line
        self._crossed |= running & is_over & ~env.terminations.terminated

    def result(self, envs: Tensor) -> float:
        return float(self._crossed[envs].float().mean())


class FootLift(ScoreTerm):
    """The 95th percentile of a foot's clearance, for the foot that lifts least, m."""

    def __init__(self, env: Env, sensor: str) -> None:
        self._sensor = sensor
        self._heights: list[Tensor] = []
        env.scene.clearance(sensor)

    def update(self, env: Env, running: Tensor) -> None:
        heights = torch.where(running[:, None], env.scene.clearance(self._sensor), torch.nan)
        self._heights.append(heights.cpu())

    def result(self, envs: Tensor) -> float:
        if self._heights[0].ndim == 2:
            self._heights = [torch.stack(self._heights)]
        heights = self._heights[0][:, envs.cpu()].flatten(0, 1).numpy()
        return float(np.nanpercentile(heights, 95, axis=0).min())


class AlternatingSteps(ScoreTerm):
    """Share of steps that are taken alone, and with another foot than the last. 0 without any.

    A foot takes a step when its clearance rises above `height`. Hopping and limping score low.
    """

    def __init__(self, env: Env, sensor: str, height: Positive = 0.03) -> None:
        self._sensor, self._height = sensor, height
        feet = env.scene.clearance(sensor).shape[1]
        self._up = env.buffer("up", feet, dtype=torch.bool)
        self._last = env.buffer("last", feet, dtype=torch.bool)
        self._steps, self._alternating = env.buffer("steps"), env.buffer("alternating")

    def update(self, env: Env, running: Tensor) -> None:
        clearance = env.scene.clearance(self._sensor)
        up = clearance > torch.where(self._up, self._height / 2, self._height)
        rising = up & ~self._up & running[:, None]
        self._steps += rising.sum(1)
        self._alternating += (rising & ~self._last).any(1) & (up.sum(1) == 1)
        assign(self._last, rising.any(1), rising)
        self._up.copy_(up)

    def result(self, envs: Tensor) -> float:
        return float(self._alternating[envs].sum() / self._steps[envs].sum().clamp(min=1))


class UprightShare(ScoreTerm):
    """Share of the whole time limit in which the joints' angles were within `angle` of zero."""

    def __init__(
        self, env: Env, angle: Positive = 0.2, entity: str = "robot", joints: Names = ALL
    ) -> None:
        self._robot, self._cosine = env.scene[entity], float(np.cos(angle))
        self._ids = self._robot.ids("joint", joints)
        self._share = env.buffer("share")

    def update(self, env: Env, running: Tensor) -> None:
        upright = (self._robot.joint_pos[:, self._ids].cos() > self._cosine).all(1)
        self._share += (running & upright) / env.max_episode_steps

    def result(self, envs: Tensor) -> float:
        return float(self._share[envs].mean())
