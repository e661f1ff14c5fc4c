"""Advantage estimates. Tensors are (horizon, num_envs)."""

import torch
from torch import Tensor


def generalized_advantages(
    rewards: Tensor,
    values: Tensor,
    final_values: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    weights: Tensor,
    gamma: float,
    lam: float,
) -> Tensor:
    """A[t] = weight[t] * (delta[t] + gamma * lam * A[t + 1]) within an episode.

    delta[t] = reward + gamma * V(final observation) - V(observation). A termination has no future;
    a truncation does, valued at the true final observation.

    With weights of 1 this is GAE. With probability ratios clipped at 1 it is V-trace (rho = c = 1),
    whose value target is V + A. A step of weight 0 gives 0, whatever it holds.
    """
    deltas = rewards + gamma * final_values * ~terminated - values
    advantages = torch.where(weights != 0, weights * deltas, 0.0)
    carry = gamma * lam * weights * ~(terminated | truncated)
    for t in reversed(range(len(deltas) - 1)):
        advantages[t].addcmul_(carry[t], advantages[t + 1])
    return advantages
