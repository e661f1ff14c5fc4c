"""All that a learner sees of an env."""

from collections.abc import Mapping, Sequence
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
    """The sizes of an env, which may live in another process, and the groups that networks read.

    `device` is its carrier.
    """

    num_envs: int
    action_dim: int
    observation_dims: dict[str, int]
    device: torch.device
    actor_groups: tuple[str, ...] = ("actor",)
    critic_groups: tuple[str, ...] = ("actor",)

    @property
    def actor_inputs(self) -> dict[str, int]:
        return {group: self.observation_dims[group] for group in self.actor_groups}

    @property
    def critic_inputs(self) -> dict[str, int]:
        return {group: self.observation_dims[group] for group in self.critic_groups}

    def for_actor(self, observations: Mapping[str, Tensor]) -> Tensor:
        """What the actor is called with."""
        return join(observations, self.actor_groups)

    def for_critic(self, observations: Mapping[str, Tensor]) -> Tensor:
        return join(observations, self.critic_groups)


def shape_of(env: VecEnv) -> EnvShape:
    return EnvShape(env.num_envs, env.action_dim, env.observation_dims, env.device)


def join(observations: Mapping[str, Tensor], groups: Sequence[str]) -> Tensor:
    if len(groups) == 1:
        return observations[groups[0]]
    return torch.cat([observations[group] for group in groups], dim=-1)
