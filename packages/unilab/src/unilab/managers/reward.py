"""The reward of a step: step_dt * max(min_reward, sum of weight * term)."""

from collections.abc import Mapping

import torch
from torch import Tensor

from unilab.base.env_config import RewardCfg
from unilab.managers.env import Env
from unilab.managers.term import Manager, TermSpec


class RewardManager(Manager[RewardCfg]):
    """Attributes:
    weights: one for each term, in order. A curriculum may change them in place.
    rates: each term's weighted value at the last step, (terms, num_envs).
    """

    def __init__(self, env: Env, specs: Mapping[str, TermSpec[RewardCfg]]) -> None:
        super().__init__(env, specs)
        self.check_one_value_per_env(flags=False)
        weights = [spec.cfg.weight for spec in specs.values()]
        self.weights = torch.tensor(weights, device=env.device)
        self.rates = torch.zeros(len(specs), env.num_envs, device=env.device)

    def compute(self) -> Tensor:
        if self.terms:
            values = torch.stack([term(self.env) for term in self.terms.values()])
            self.rates = values.float() * self.weights[:, None]
        total = self.rates.sum(0)
        if (floor := self.env.cfg.min_reward) is not None:
            total = total.clamp(min=floor).add_(total * 0)  # -inf is a fault, and so gives NaN
        return total.mul_(self.env.step_dt)
