"""An env from `unilab.make` as Gymnasium's `VectorEnv` or `Env`, in NumPy arrays.

An adapter owns its env, and closes it. No later call changes an array that it has returned.
"""

from collections.abc import Sequence
from math import inf
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from unilab.envs.manager_based_rl_env import ManagerBasedRlEnv
from unisim import closest

try:
    import gymnasium
    from gymnasium.spaces import Box
    from gymnasium.vector import AutoresetMode, VectorEnv
    from gymnasium.vector.utils import batch_space
except ImportError as error:
    raise ImportError(f"{error}; install unilab's extra `gymnasium`") from error

__all__ = ["GymnasiumEnv", "GymnasiumVectorEnv"]

_Array = NDArray[Any]
_Info = dict[str, Any]


class GymnasiumVectorEnv(VectorEnv[_Array, _Array, _Array]):
    """Observes `group`. The action space is ±`action_limit`, but actions are passed on unclipped.

    By default an episode that ends is reset in the same step, and its last observation is in
    `info["final_obs"]`. An env that diverges is truncated, and flagged in `info["final_info"]`.
    Most of Gymnasium's wrappers need the `autoreset_mode` NEXT_STEP, which costs a second reset.
    """

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP, "render_modes": []}

    def __init__(
        self,
        env: ManagerBasedRlEnv,
        *,
        group: str = "actor",
        action_limit: float = 1.0,
        autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
    ) -> None:
        self._env, self._group, self.num_envs = env, group, env.num_envs
        self.single_observation_space, self.single_action_space = _spaces(env, group, action_limit)
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)
        self.action_space = batch_space(self.single_action_space, env.num_envs)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}
        self._ended = np.zeros(env.num_envs, bool)  # and not yet reset, as the caller sees it
        self._last = env.observations[group].cpu().numpy()

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: _Info | None = None
    ) -> tuple[_Array, _Info]:
        """One `seed` serves all envs. With `options["reset_mask"]`, only those envs are reset."""
        mask = (options or {}).get("reset_mask")
        seed = None if seed is None else _one_seed(seed, self.num_envs)
        if seed is not None and mask is not None:
            raise ValueError("the envs share one generator; give a seed or a reset_mask, not both")
        super().reset(seed=seed)
        if seed is not None:
            _seed(self._env, seed)
        observations = self._env.reset(None if mask is None else torch.tensor(mask))
        self._ended &= False if mask is None else ~np.asarray(mask)
        seen = observations[self._group].cpu().numpy()
        return np.where(self._ended[:, None], self._last, seen), {}

    def step(self, actions: _Array) -> tuple[_Array, _Array, _Array, _Array, _Info]:
        if self.autoreset_mode is not AutoresetMode.SAME_STEP:
            return self._step_without_reset(actions)
        step = self._env.step(actions)
        terminated, truncated = step.terminated.cpu().numpy(), step.truncated.cpu().numpy()
        info: _Info = {}
        if (ended := terminated | truncated).any():
            last = step.final_observations[self._group].cpu().numpy()
            final = np.full(self.num_envs, None, dtype=object)
            for index in np.flatnonzero(ended):
                final[index] = last[index]
            diverged = {"diverged": ~step.valid.cpu().numpy(), "_diverged": ended.copy()}
            info = {"final_obs": final, "_final_obs": ended}
            info |= {"final_info": diverged, "_final_info": ended.copy()}
        observations = step.observations[self._group].cpu().numpy()
        return observations, step.reward.cpu().numpy().astype(float), terminated, truncated, info

    def _step_without_reset(self, actions: _Array) -> tuple[_Array, _Array, _Array, _Array, _Info]:
        """An env whose episode has ended is stepped with the others, and then begins once more."""
        waiting = self._ended
        if waiting.any() and self.autoreset_mode is AutoresetMode.DISABLED:
            raise gymnasium.error.ResetNeeded('episodes have ended; reset them by "reset_mask"')
        step = self._env.step(actions)
        terminated, truncated = (
            flags.cpu().numpy() & ~waiting for flags in (step.terminated, step.truncated)
        )
        self._ended = terminated | truncated
        now = self._env.reset(torch.tensor(waiting)) if waiting.any() else step.observations
        self._last = step.final_observations[self._group].cpu().numpy()
        observations = np.where(self._ended[:, None], self._last, now[self._group].cpu().numpy())
        rewards = np.where(waiting, 0.0, step.reward.cpu().numpy().astype(float))
        info = {
            "diverged": ~step.valid.cpu().numpy() & self._ended,
            "_diverged": self._ended.copy(),
        }
        return observations, rewards, terminated, truncated, info if self._ended.any() else {}

    def close_extras(self, **_: Any) -> None:
        self._env.close()


class GymnasiumEnv(gymnasium.Env[_Array, _Array]):
    """An env made with `env.num_envs=1`. The arguments are those of `GymnasiumVectorEnv`."""

    def __init__(
        self, env: ManagerBasedRlEnv, *, group: str = "actor", action_limit: float = 1.0
    ) -> None:
        if env.num_envs != 1:
            raise ValueError(
                f"this env holds {env.num_envs} envs; make it with env.num_envs=1, or use "
                "GymnasiumVectorEnv"
            )
        self._env, self._group, self._ended = env, group, False
        self.observation_space, self.action_space = _spaces(env, group, action_limit)

    def reset(
        self, *, seed: int | None = None, options: _Info | None = None
    ) -> tuple[_Array, _Info]:
        seed = None if seed is None else _one_seed(seed, 1)
        super().reset(seed=seed)
        if seed is not None:
            _seed(self._env, seed)
        self._ended = False
        return self._env.reset()[self._group][0].cpu().numpy(), {}

    def step(self, action: _Array) -> tuple[_Array, float, bool, bool, _Info]:
        if self._ended:
            raise gymnasium.error.ResetNeeded("the episode has ended; call reset() first")
        if np.shape(action) != self.action_space.shape:
            raise ValueError(
                f"the action must have shape {self.action_space.shape}, not {np.shape(action)}"
            )
        step = self._env.step(np.asarray(action)[None])
        terminated, truncated = bool(step.terminated), bool(step.truncated)
        self._ended = terminated or truncated
        seen = (step.final_observations if self._ended else step.observations)[self._group]
        info = {"diverged": not step.valid} if self._ended else {}
        return seen[0].cpu().numpy(), float(step.reward), terminated, truncated, info

    def close(self) -> None:
        self._env.close()


def _spaces(env: ManagerBasedRlEnv, group: str, action_limit: float) -> tuple[Box, Box]:
    if group not in env.observation_dims:
        raise ValueError(f"there is no group {group!r}; {closest(group, env.observation_dims)}")
    if not action_limit > 0:
        raise ValueError(f"action_limit must be above zero, not {action_limit}")
    observations = Box(-inf, inf, (env.observation_dims[group],), np.float32)
    return observations, Box(-action_limit, action_limit, (env.action_dim,), np.float32)


def _seed(env: ManagerBasedRlEnv, seed: int) -> None:
    """Call it just before a reset of all envs."""
    env.rng.manual_seed(seed)
    env.observer.advance()  # a reset shows the noise that was drawn last


def _one_seed(seed: int | Sequence[int | None], num_envs: int) -> int | None:
    if isinstance(seed, int | np.integer):
        return int(seed)
    if len(seed) != num_envs or 0 < (missing := sum(each is None for each in seed)) < num_envs:
        raise ValueError(f"the envs share one generator; give one int as seed, or {num_envs}")
    return None if missing else int(np.random.SeedSequence(np.array(seed)).generate_state(1)[0])
