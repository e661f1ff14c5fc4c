"""A countdown in each env, for what happens at random intervals.

Among many envs some timer ends at every step, and serving a few envs costs as much as serving all.
So a long interval is rounded to a grid of steps that all envs share.
"""

from torch import Tensor

from unilab.base.tensors import assign, may_have
from unilab.managers.env import Env

_GRID = 0.05  # of the shortest interval, at most


class Timer:
    def __init__(self, env: Env, name: str, interval_s: tuple[float, float]) -> None:
        self._env = env
        self._interval_s = interval_s
        self._period = max(1, int(_GRID * interval_s[0] / env.step_dt))
        self._left_s = env.buffer(f"{name}.timer")

    def restart(self, mask: Tensor) -> None:
        assign(self._left_s, mask, self._env.uniform(self._interval_s)[:, 0])

    def tick(self) -> Tensor | None:
        """Let one step pass. Return the envs whose time is up, or None if there is none."""
        if self._env.steps_taken % self._period:
            return None
        passed_s = self._period * self._env.step_dt
        self._left_s -= passed_s
        due = self._left_s < 0.5 * passed_s
        if not may_have(due):
            return None
        self.restart(due)
        return due
