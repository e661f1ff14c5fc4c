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
        return (self._past * self._shares[..., None]).sum(1)

    def push(self, value: Tensor) -> None:
        self._past.copy_(self._past.roll(1, dims=1))
        self._past[:, 0] = value

    def amend(self, mask: Tensor, value: Tensor) -> None:
        """Replace the newest sample."""
        assign(self._past[:, 0], mask, value)

    def restart(self, mask: Tensor, value: Tensor) -> None:
        """Draw a new delay, and begin as if the signal had always been `value`."""
        if may_have(mask):
            distances = (self._ages - self._env.uniform(self._steps)).abs()
            assign(self._shares, mask, (1 - distances).clamp(min=0))
            assign(self._past, mask, value[:, None])
