"""What one step of an env returns."""

from dataclasses import dataclass

from torch import Tensor

Observations = dict[str, Tensor]
"""A (num_envs, size) tensor for each group."""


@dataclass(frozen=True)
class Step:
    """Each tensor has a row for every env, and no later step changes it.

    Attributes:
        observations: what to act on next. For an env whose episode ended, the new episode's first.
        final_observations: what the action led to, before any reset. Bootstrap from these.
        terminated: the episode ended for a reason of the task's, such as a fall.
        truncated: the episode was cut short, by the time limit or by divergence. Never both.
        valid: false where the env diverged. Its reward is then 0 and its final observations are
            those of the new episode; a learner must leave the sample out.
    """

    observations: Observations
    final_observations: Observations
    reward: Tensor
    terminated: Tensor
    truncated: Tensor
    valid: Tensor
