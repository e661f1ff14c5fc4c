"""A countdown in each env, for what happens at random intervals."""

from torch import Tensor

from unilab.base.tensors import assign, may_have
from unilab.managers.env import Env


class Timer:
    def __init__(self, env: Env, name: str, interval_s: tuple[float, float]) -> None:
        self._env = env
        self._interval_s = interval_s
        self._left_s = env.buffer(f"{name}.timer")

    def restart(self, mask: Tensor) -> None:
        assign(self._left_s, mask, self._env.uniform(self._interval_s)[:, 0])

    def tick(self) -> Tensor | None:
        """Let one step pass. Return the envs whose time is up, or None if there is none."""
        self._left_s -= self._env.step_dt
        due = self._left_s < 0.5 * self._env.step_dt
        if not may_have(due):
            return None
        self.restart(due)
        return due
