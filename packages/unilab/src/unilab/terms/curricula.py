"""Curriculum terms. Each eases what the config states, and less so as training goes on."""

import torch
from torch import Tensor

from unilab.base.env_config import enabled
from unilab.base.errors import ConfigError
from unilab.base.schema import Count, NonNegative, Positive, Share
from unilab.base.tensors import assign, may_have
from unilab.managers.env import Env
from unilab.managers.term import Term
from unilab.terms.commands import UniformVelocity
from unisim import closest


class RampRewardWeight(Term):
    """A reward's weight grows from `start` times its value to all of it, over `env_steps`."""

    def __init__(self, env: Env, reward: str, env_steps: Count, start: NonNegative = 0.0) -> None:
        names = list(env.rewards.terms)
        if reward not in names:
            raise ConfigError(f"there is no reward {reward!r}; {closest(reward, names)}")
        self._index, self._weight = names.index(reward), enabled(env.cfg.rewards)[reward].weight
        self._env_steps, self._start = env_steps, start

    def __call__(self, env: Env, ended: Tensor) -> Tensor:
        progress = (env.total_steps / self._env_steps).clamp(max=1)
        factor = self._start + (1 - self._start) * progress
        env.rewards.weights[self._index] = self._weight * factor
        return factor


class WidenVelocityCommands(Term):
    """Velocity commands start at `start` of their range, and grow while they are followed well.

    The share grows by `growth_per_s` of simulated time while the median planar error is below
    `error`.
    """

    def __init__(
        self,
        env: Env,
        start: Share = 0.3,
        error: Positive = 0.25,
        growth_per_s: Positive = 0.05,
        command: str = "velocity",
        entity: str = "robot",
    ) -> None:
        self._command = env.commands.of_type(command, UniformVelocity)
        self._robot = env.scene[entity]
        self._error, self._growth = error, growth_per_s * env.step_dt
        self._command.reach = self._level = env.keep("level", torch.tensor(start))

    def __call__(self, env: Env, ended: Tensor) -> Tensor:
        errors = (self._command.value[:, :2] - self._robot.root_lin_vel_b[:, :2]).norm(dim=1)
        followed = (errors < self._error) & (env.episode_step > 0)
        self._level.add_(self._growth * (followed.float().mean() > 0.5)).clamp_(max=1)
        return self._level


class TerrainLevels(Term):
    """Each env starts on the easiest tile, and goes a level up or down as its episodes end.

    Its progress is Σ velocity · command / Σ |command|², over the episode and in the plane. It goes
    down if it was terminated or its progress is below `down`, and up if that is at least `up`.
    From the top, up leads to a level drawn at random, so that easy ground is not forgotten.
    """

    def __init__(
        self,
        env: Env,
        up: Share = 0.7,
        down: Share = 0.4,
        command: str = "velocity",
        entity: str = "robot",
    ) -> None:
        if down > up:
            raise ConfigError(f"down is {down:g}, which is above up, {up:g}; lower it")
        terrain = env.scene.require_terrain()
        self._command = env.commands.of_type(command, UniformVelocity)
        self._robot, self._up, self._down = env.scene[entity], up, down
        self._levels = terrain.plan.levels
        self._made, self._asked = env.buffer("made"), env.buffer("asked")
        terrain.level = self._level = env.buffer("level", dtype=torch.int64)
        # A run that resumes with another number of envs has only the mean to go by.
        self._mean = env.keep("mean", torch.zeros(()))

    def __call__(self, env: Env, ended: Tensor) -> Tensor:
        wanted = self._command.value[:, :2]
        self._made += (self._robot.root_lin_vel_b[:, :2] * wanted).sum(1)
        self._asked += wanted.square().sum(1)
        level = torch.where(self._level.any(), self._level, self._mean.round().long())
        level.clamp_(max=self._levels - 1)
        if may_have(ended):
            failed = env.terminations.terminated | (self._made < self._down * self._asked)
            passed = ~failed & (self._made >= self._up * self._asked)
            level = (level + (ended & passed).long() - (ended & failed).long()).clamp_(min=0)
            assign(level, level == self._levels, (env.rand() * self._levels).long())
        self._level.copy_(level)
        return self._mean.copy_(level.float().mean())

    def reset(self, mask: Tensor) -> None:
        assign(self._made, mask, 0.0)
        assign(self._asked, mask, 0.0)
