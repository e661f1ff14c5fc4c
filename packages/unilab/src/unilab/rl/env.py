"""All that a learner sees of an env."""

from typing import Protocol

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


def critic_group(observation_dims: dict[str, int]) -> str:
    """The critic sees the group `critic` if the task has one, and else what the actor sees."""
    return "critic" if "critic" in observation_dims else "actor"
