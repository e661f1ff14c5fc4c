"""Curriculum terms. Each eases what the config states by a factor that grows to 1."""

import torch
from torch import Tensor

from unilab.base.errors import ConfigError
from unilab.base.schema import Count, NonNegative, Positive, Share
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
        self._index, self._weight = names.index(reward), env.rewards.specs[reward].cfg.weight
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
