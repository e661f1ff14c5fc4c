"""Decides which episodes end. The time limit is always there, and is a truncation."""

from collections.abc import Mapping

import torch
from torch import Tensor

from unilab.base.env_config import TerminationCfg
from unilab.managers.env import Env
from unilab.managers.term import Manager, TermSpec


class TerminationManager(Manager[TerminationCfg]):
    """Attributes:
    terminated, truncated: of the last step. An env that is both counts as terminated.
    fired: each term's own answer at the last step.
    grid: the time limit falls only on every so many steps of the env, early rather than late.
    """

    def __init__(self, env: Env, specs: Mapping[str, TermSpec[TerminationCfg]]) -> None:
        super().__init__(env, specs)
        self.check_one_value_per_env(flags=True)
        self._nobody = torch.zeros(env.num_envs, dtype=torch.bool, device=env.device)
        self.terminated = self.truncated = self._nobody
        self.fired: dict[str, Tensor] = {}
        self.grid = 1

    def compute(self) -> None:
        terminated = timed_out = self._nobody
        if self.env.steps_taken % self.grid == 0:
            timed_out = self.env.episode_step > self.env.max_episode_steps - self.grid
        self.fired = {name: term(self.env) for name, term in self.terms.items()}
        for name, flags in self.fired.items():
            if self.specs[name].cfg.time_out:
                timed_out = timed_out | flags
            else:
                terminated = terminated | flags
        self.terminated, self.truncated = terminated, timed_out & ~terminated
