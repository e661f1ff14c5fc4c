"""What a score is. An evaluation runs one episode in each env, and scores watch the simulation."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from unilab.managers.env import Env
from unilab.managers.term import Term


class ScoreTerm(Term, ABC):
    @abstractmethod
    def update(self, env: Env, running: Tensor) -> None:
        """Look at one step, before any reset. `running` masks the envs still in their episode."""

    @abstractmethod
    def result(self, envs: Tensor) -> float:
        """The score over the episodes of the envs with these ids."""


class EpisodeMean(ScoreTerm):
    """The mean over episodes of each episode's mean of `measure`."""

    def __init__(self, env: Env) -> None:
        self._sum, self._steps = env.buffer("sum"), env.buffer("steps")

    @abstractmethod
    def measure(self, env: Env) -> Tensor: ...

    def update(self, env: Env, running: Tensor) -> None:
        self._sum += torch.where(running, self.measure(env), 0.0)
        self._steps += running

    def result(self, envs: Tensor) -> float:
        return float((self._sum / self._steps)[envs].nanmean())


def samples_spanning(seconds: float, env: Env) -> int:
    """One more than the steps in that time."""
    return round(seconds / env.step_dt) + 1


class Sustained(ScoreTerm):
    """The share of episodes in which `holds` was true for `seconds` on end, or up to their end."""

    def __init__(self, env: Env, seconds: float, at_the_end: bool = False) -> None:
        self._samples = samples_spanning(seconds, env)
        self._at_the_end = at_the_end
        self._streak = env.buffer("streak")
        self._succeeded = env.buffer("succeeded", dtype=torch.bool)

    @abstractmethod
    def holds(self, env: Env) -> Tensor: ...

    def update(self, env: Env, running: Tensor) -> None:
        self._streak.add_(1).mul_(running & self.holds(env))
        counts = env.terminations.truncated if self._at_the_end else running
        self._succeeded |= counts & (self._streak >= self._samples)

    def result(self, envs: Tensor) -> float:
        return float(self._succeeded[envs].float().mean())
