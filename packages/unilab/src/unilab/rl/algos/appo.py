"""APPO: PPO's update, on rollouts that a collector process gathers meanwhile.

A rollout is up to `max_lag` updates old, so each step has a ratio: its present probability over its
probability when it was taken. Returns are V-trace's, with ratios clipped at 1. PPO's clipping and
KL refer to the actor as it is at the start of the update.

The policy's gradient weighs a step by its whole ratio. Clipped at 1 there too, it would push the
policy ever further from the one that acted, in each state that the critic overrates.
"""

from typing import Literal

import torch
from torch import Tensor

from unilab.rl.algos.ppo import OnPolicy, OnPolicyCfg, Rollout
from unilab.rl.env import EnvShape
from unilab.rl.learner import Lag
from unilab.rl.networks import GaussianActor, gaussian_log_prob
from unilab.rl.ranks import Ranks
from unilab.rl.runtime.ring import Transitions
from unilab.rl.runtime.server import ActionServer, Serve

MAX_RATIO = 5.0


class AppoCfg(OnPolicyCfg):
    name: Literal["appo"] = "appo"
    max_lag: Lag = 1  #: How many updates old a rollout may be


class Appo(OnPolicy):
    def __init__(
        self,
        cfg: AppoCfg,
        env: EnvShape,
        serve: Serve,
        seed: int,
        device: torch.device,
        ranks: Ranks,
    ) -> None:
        super().__init__(cfg, env, seed, device, ranks)
        self._server: ActionServer = serve(self.actor, self.rng, cfg.horizon, cfg.max_lag)

    def iterate(self, progress: float) -> dict[str, Tensor]:
        rollout = as_rollout(self._server.layout.split(self._server.take()), self.actor)
        log = self.update(rollout, progress)
        self._server.publish()
        ratios = torch.where(rollout.valid, rollout.ratios, 1.0)
        return log | {"vtrace_ratio": ratios.clamp(max=1).mean()}


@torch.no_grad()
def as_rollout(steps: Transitions, actor: GaussianActor) -> Rollout:
    means = actor(steps.actor_observations)
    log_ratios = gaussian_log_prob(steps.actions, means, actor.log_std) - steps.log_probs
    return Rollout(
        steps.actor_observations,
        steps.critic_observations,
        steps.final_critic_observations,
        steps.actions,
        means,
        steps.rewards,
        steps.terminated > 0,
        steps.truncated > 0,
        steps.valid > 0,
        ratios=log_ratios.exp().clamp(max=MAX_RATIO),
    )
