"""Counts and names the envs that diverge, and stops the run when there are too many.

Counts stay on the env's device and are looked at every `CHECK_EVERY` steps.
"""

import logging
from collections.abc import Mapping

import torch
from torch import Tensor

from unilab.base.errors import DivergenceError
from unilab.managers.env import Env

CHECK_EVERY = 50
_TOLERATED = 5  # in one window whatever the rate, so that one bad step does not stop a small env
_MAX_WARNINGS = 10
PHYSICS = "the physics"

_log = logging.getLogger("unilab")


class DivergenceMonitor:
    def __init__(self, env: Env, variant_of_env: list[str] | None) -> None:
        self._env = env
        self._variant_of_env = variant_of_env
        self._steps = self._warnings = 0
        self._by_env = torch.zeros(env.num_envs, dtype=torch.int64, device=env.device)
        self._by_cause: dict[str, Tensor] = {}
        self.total = env.keep("diverged", torch.zeros((), dtype=torch.int64))

    def record(self, diverged: Tensor, causes: Mapping[str, Tensor]) -> None:
        """Each env in `diverged` is put down to the first of `causes` that flags it."""
        self._by_env += diverged
        self.total += diverged.sum()
        for cause, flags in causes.items():
            self._by_cause[cause] = (flags & diverged).sum() + self._by_cause.get(cause, 0)
            diverged = diverged & ~flags

    def tick(self) -> None:
        self._steps += 1
        if self._steps >= CHECK_EVERY:
            self.look()

    def look(self) -> None:
        """Report the steps since the last look. Fewer steps are allowed a whole window's count."""
        steps, self._steps = self._steps, 0
        if not (count := int(self._by_env.sum())):
            return
        cause = max(self._by_cause, key=lambda name: int(self._by_cause[name]))
        report = f"{cause} went NaN or huge in {self._name_envs()}"
        self._by_env.zero_()
        self._by_cause.clear()
        envs, limit = self._env.num_envs, self._env.cfg.max_divergence_rate
        if count > max(limit * CHECK_EVERY * envs, _TOLERATED):
            advice = "Mend that term."
            if cause == PHYSICS:
                advice = "Try a smaller env.physics.timestep_s, lower gains or more armature."
            raise DivergenceError(
                f"{report}: {count / (steps * envs):.1%} of the last {steps * envs:,} samples, and "
                f"env.max_divergence_rate allows {limit:.1%}. {advice}"
            )
        self._warnings += 1
        if self._warnings <= _MAX_WARNINGS:
            _log.warning(f"{report}; reset, with {count} samples left out")
        if self._warnings == _MAX_WARNINGS:
            _log.warning("further divergence is only counted, in the metric env/diverged")

    def _name_envs(self) -> str:
        ids, variants = self._by_env.nonzero()[:, 0].tolist(), self._variant_of_env
        names = [f"env {i} ({variants[i]})" if variants else f"env {i}" for i in ids[:4]]
        return ", ".join(names) + (f" and {len(ids) - 4} more" if len(ids) > 4 else "")
