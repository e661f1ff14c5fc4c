"""Advantage estimates. Tensors are (horizon, num_envs)."""

import torch
from torch import Tensor


def generalized_advantages(
    rewards: Tensor,
    values: Tensor,
    final_values: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    valid: Tensor,
    gamma: float,
    lam: float,
) -> Tensor:
    """A[t] = delta[t] + gamma * lam * A[t + 1] within an episode (GAE).

    delta[t] = reward + gamma * V(final observation) - V(observation). A termination has no future;
    a truncation does, valued at the true final observation. An invalid step gives 0.
    """
    deltas = torch.where(valid, rewards + gamma * final_values * ~terminated - values, 0.0)
    carry = gamma * lam * ~(terminated | truncated)
    advantages = deltas.clone()
    for t in reversed(range(len(deltas) - 1)):
        advantages[t].addcmul_(carry[t], advantages[t + 1])
    return advantages
