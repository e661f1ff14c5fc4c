"""Your own terms. The task names one as `func: my_terms.NAME`; `unilab list terms` has the stock."""

import torch

import unilab


def joint_speed_over(env: unilab.Env, limit: float) -> torch.Tensor:
    """By how much the joints' speeds exceed `limit`, summed. One value for each env."""
    return (env.scene["robot"].joint_vel.abs() - limit).clamp(min=0).sum(1)
