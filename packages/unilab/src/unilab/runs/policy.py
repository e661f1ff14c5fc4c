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
    """

    def __init__(self, network: Network, groups: tuple[str, ...]) -> None:
        self.network, self.groups = network.requires_grad_(False), groups

    def __call__(self, observations: Mapping[str, Tensor]) -> Tensor:
        joined = join(observations, self.groups)
        return self.network(joined.to(self.network.normalizer.mean.device)).to(joined.device)

    def reset(self, mask: Tensor | None = None) -> None:
        """Call it where episodes have ended. It clears a memory, which no network has yet."""


def load_policy(
    algo: LearnerCfg, env: VecEnv, weights: Mapping[str, Any], device: torch.device
) -> Policy:
    shape = as_read_by(algo, env)
    actor = algo.make_actor(shape, torch.Generator())
    actor.load_state_dict(weights)
    return Policy(actor.to(device), shape.actor_groups)
