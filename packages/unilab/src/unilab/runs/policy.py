"""A trained policy, as something that acts."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from unilab.rl.env import VecEnv, join
from unilab.rl.learner import LearnerCfg, as_read_by
from unilab.rl.networks import Network


class Policy:
    """Called with an env's observations, it gives the action without exploration, on their device.

    Attributes:
        groups: the groups of observations that it reads.
        network: a `torch.nn.Module` from those groups side by side, as they are, to the action.
            One with a memory has `recall(observations, memory)`, which also gives the next memory.
    """

    def __init__(self, network: Network, groups: tuple[str, ...]) -> None:
        self.network, self.groups = network.requires_grad_(False), groups
        self._memory: Tensor | None = None

    def __call__(self, observations: Mapping[str, Tensor]) -> Tensor:
        joined = join(observations, self.groups)
        inputs = joined.to(self.network.normalizer.mean.device)
        if not (size := self.network.memory_size):
            return self.network(inputs).to(joined.device)
        rows = inputs.reshape(-1, inputs.shape[-1])
        memory = rows.new_zeros(len(rows), size) if self._memory is None else self._memory
        if len(memory) != len(rows):
            raise ValueError(
                f"the policy remembers {len(memory)} envs, and is shown {len(rows)}; reset() it"
            )
        action, memory = self.network.recall(rows, memory)
        self._memory = memory.detach()
        return action.reshape(*joined.shape[:-1], -1).to(joined.device)

    def reset(self, mask: Tensor | None = None) -> None:
        """Call it where episodes have ended, or for all. It clears the memory, if there is one."""
        if mask is None or self._memory is None:
            self._memory = None
        else:
            ended = torch.as_tensor(mask, dtype=torch.bool, device=self._memory.device)
            self._memory = self._memory.masked_fill(ended.reshape(-1, 1), 0.0)


def load_policy(
    algo: LearnerCfg, env: VecEnv, weights: Mapping[str, Any], device: torch.device
) -> Policy:
    shape = as_read_by(algo, env)
    actor = algo.make_actor(shape, torch.Generator())
    actor.load_state_dict(weights)
    return Policy(actor.to(device), shape.actor_groups)
