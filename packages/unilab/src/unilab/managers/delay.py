"""Delays a signal that is sampled once a step, by a time that each episode draws afresh."""

from math import ceil

import torch
from torch import Tensor

from unilab.base.errors import ConfigError
from unilab.base.tensors import assign, may_have
from unilab.managers.env import Env

_MOST_STEPS = 1000


class DelayLine:
    """A delay between two whole steps blends those two samples.

    For a control that is held for a step, the blend is the mean of the delayed control over it.
    """

    def __init__(self, env: Env, key: str, delay_s: tuple[float, float], size: int) -> None:
        self._env = env
        self._steps = round(delay_s[0] / env.step_dt, 6), round(delay_s[1] / env.step_dt, 6)
        if self._steps[1] > _MOST_STEPS:
            raise ConfigError(
                f"{key}.delay_s is {self._steps[1]:,.0f} steps, and the limit is {_MOST_STEPS:,}; "
                "give it in seconds"
            )
        self._ages = torch.arange(ceil(self._steps[1]) + 1, device=env.device)
        self._past = env.buffer(f"{key}.past", len(self._ages), size)  # the newest first
        self._shares = env.buffer(f"{key}.shares", len(self._ages))

    def read(self) -> Tensor:
        value = self._past[:, 0] * self._shares[:, :1]
        for age in range(1, len(self._ages)):  # far sooner than a sum over this short axis
            value.addcmul_(self._past[:, age], self._shares[:, age, None])
        return value

    def push(self, value: Tensor) -> None:
        self._past.copy_(torch.cat([value[:, None], self._past[:, :-1]], dim=1))

    def amend(self, mask: Tensor, value: Tensor) -> None:
        """Replace the newest sample."""
        assign(self._past[:, 0], mask, value)

    def restart(self, mask: Tensor, value: Tensor) -> None:
        """Draw a new delay, and begin as if the signal had always been `value`."""
        if may_have(mask):
            chosen = self._env.chosen(mask)
            distances = (self._ages - chosen.uniform(self._env.rng, self._steps)).abs_()
            assign(self._shares, mask, chosen.spread((1 - distances).clamp_(min=0)))
            assign(self._past, mask, value[:, None])
