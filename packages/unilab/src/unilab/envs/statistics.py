"""Sums up rewards and episodes between two log entries, without a host sync in the step."""

import torch
from torch import Tensor

from unilab.base.tensors import assign
from unilab.managers.env import Env


class Statistics:
    def __init__(self, env: Env) -> None:
        self._env = env
        self._return = env.buffer("episode_return")
        self._length = env.buffer("episode_length")
        self._steps = 0
        self._rates = torch.zeros(len(env.rewards.terms) + 1, device=env.device)
        self._episodes = torch.zeros(len(env.terminations.terms) + 3, device=env.device)

    def add_step(self, reward: Tensor) -> None:
        self._steps += 1
        self._return += reward
        self._length += 1
        self._rates[:-1] += self._env.rewards.rates.mean(1)
        self._rates[-1] += reward.mean()

    def add_episodes(self, ended: Tensor) -> None:
        causes = self._env.terminations.fired.values()
        columns = torch.stack([ended, self._return, self._length, *causes])
        self._episodes += (columns * ended).sum(1)

    def reset(self, mask: Tensor) -> None:
        assign(self._return, mask, 0.0)
        assign(self._length, mask, 0.0)

    def pop(self) -> dict[str, float]:
        """Rewards per second of simulated time, and means over the episodes that ended."""
        env, log = self._env, {}
        if self._steps:
            *rates, total = (self._rates / self._steps).tolist()
            log["reward"] = total / env.step_dt
            log |= {f"reward/{n}": rate for n, rate in zip(env.rewards.terms, rates, strict=True)}
        count, returns, lengths, *causes = self._episodes.tolist()
        if count:
            log["episode/return"] = returns / count
            log["episode/length_s"] = lengths / count * env.step_dt
            for name, times in zip(env.terminations.terms, causes, strict=True):
                log[f"termination/{name}"] = times / count
        self._steps = 0
        self._rates.zero_()
        self._episodes.zero_()
        return log
