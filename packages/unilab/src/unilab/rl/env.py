"""All that a learner sees of an env."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor

from unilab.base.step import Observations, Step


class VecEnv(Protocol):
    num_envs: int
    action_dim: int
    observation_dims: dict[str, int]
    device: torch.device

    @property
    def observations(self) -> Observations: ...

    def step(self, action: Tensor) -> Step: ...

    def pop_log(self) -> dict[str, float]: ...

    def state_dict(self) -> dict[str, Any]: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class EnvShape:
    """The sizes of an env, which may live in another process. `device` is its carrier."""

    num_envs: int
    action_dim: int
    observation_dims: dict[str, int]
    device: torch.device

    @classmethod
    def of(cls, env: VecEnv) -> "EnvShape":
        return cls(env.num_envs, env.action_dim, env.observation_dims, env.device)


def critic_group(groups: Container[str]) -> str:
    """The critic sees the group `critic` if the task has one, and else what the actor sees."""
    return "critic" if "critic" in groups else "actor"
