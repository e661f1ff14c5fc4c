"""Scores for objects. A task calls the one that counts its successes `success_rate`."""

import torch
from torch import Tensor

from unilab.base.schema import ALL, Names, NonNegative, Positive, Range
from unilab.managers.env import Env
from unilab.managers.score import ScoreTerm, Sustained
from unilab.terms.objects.commands import PoseGoal
from unilab.terms.objects.rewards import placing


class GoalsInARow(ScoreTerm):
    """How many goals of a `pose_goal` an episode reaches, on average."""

    def __init__(self, env: Env, command: str = "goal") -> None:
        self._goal, self._count = env.commands.of_type(command, PoseGoal), env.buffer("count")

    def update(self, env: Env, running: Tensor) -> None:
        self._count += running & self._goal.is_just_reached()

    def result(self, envs: Tensor) -> float:
        return float(self._count[envs].mean())


class GoalRate(GoalsInARow):
    """Share of episodes that reach their `pose_goal`."""

    def result(self, envs: Tensor) -> float:
        return float((self._count[envs] > 0).float().mean())


class PlacedRate(Sustained):
    """Share of episodes that end after `seconds` of `placing`: let go in the region, at rest."""

    def __init__(
        self,
        env: Env,
        of: str,
        region: str,
        sensor: str,
        speed: Positive = 0.02,
        spin: Positive = 0.5,
        seconds: NonNegative = 0.5,
    ) -> None:
        super().__init__(env, seconds, at_the_end=True)
        self._arguments = of, region, sensor, speed, spin

    def holds(self, env: Env) -> Tensor:
        return placing(env, *self._arguments) > 0


class JointsWithinRate(Sustained):
    """Share of episodes that end after `seconds` with an entity's joints all within `range`."""

    def __init__(
        self, env: Env, entity: str, range: Range, joints: Names = ALL, seconds: NonNegative = 0.5
    ) -> None:
        super().__init__(env, seconds, at_the_end=True)
        self._body, self._range = env.scene[entity], range
        self._ids = self._body.ids("joint", joints)

    def holds(self, env: Env) -> Tensor:
        pos = self._body.joint_pos[:, self._ids]
        return torch.eq(pos, pos.clamp(*self._range)).all(1)
