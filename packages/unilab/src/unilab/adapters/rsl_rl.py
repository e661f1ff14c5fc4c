"""An env from `unilab.make` as rsl_rl's `VecEnv`. Tensors stay on the env's device."""

from typing import Any

import torch
from torch import Tensor

from unilab.base.step import Observations
from unilab.envs.manager_based_rl_env import ManagerBasedRlEnv

try:
    from rsl_rl.env import VecEnv
    from tensordict import TensorDict
except ImportError as error:
    raise ImportError(f"{error}; install unilab's extra `rsl-rl`") from error

__all__ = ["RslRlVecEnv"]

_LOG_EVERY = 16  # steps; reading the statistics makes a GPU wait


class RslRlVecEnv(VecEnv):  # type: ignore[misc]  # rsl_rl is untyped
    """Has the task's observation groups. Without a `critic` there, that is what the actor sees."""

    def __init__(self, env: ManagerBasedRlEnv) -> None:
        self._env, self._steps = env, 0
        self.num_envs, self.num_actions, self.device = env.num_envs, env.action_dim, env.device
        self.max_episode_length = env.max_episode_steps
        self.cfg = env.cfg.model_dump(mode="json")

    @property
    def episode_length_buf(self) -> Tensor:
        return self._env.episode_step

    @episode_length_buf.setter
    def episode_length_buf(self, steps: Tensor) -> None:
        """The runner assigns it to stagger the first episodes."""
        self._env.episode_step.copy_(steps)

    def get_observations(self) -> TensorDict:
        return self._pack(self._env.observations)

    # The runner collects in inference mode, whose tensors the env could not change outside it.
    @torch.inference_mode(False)
    def step(self, actions: Tensor) -> tuple[TensorDict, Tensor, Tensor, dict[str, Any]]:
        step = self._env.step(actions)
        extras = {"time_outs": step.truncated, "final_obs": self._pack(step.final_observations)}
        self._steps += 1
        if self._steps % _LOG_EVERY == 0:
            extras["log"] = self._env.pop_log()
        return self._pack(step.observations), step.reward, step.terminated | step.truncated, extras

    def close(self) -> None:
        self._env.close()

    def _pack(self, observations: Observations) -> TensorDict:
        groups = {"critic": observations["actor"]} | observations
        return TensorDict(groups, batch_size=[self.num_envs], device=self.device)
