"""APPO: PPO's update, on rollouts that a collector process gathers meanwhile.

A rollout is up to `max_lag` updates old. V-trace corrects for that: each step is weighed by
min(1, present probability / probability when it was taken). The clipping and the KL then refer to
the actor as it is at the start of the update, just as in PPO.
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


class AppoCfg(OnPolicyCfg):
    name: Literal["appo"] = "appo"
    max_lag: Lag = 2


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
        return log | {"vtrace_ratio": torch.where(rollout.valid, rollout.ratios, 1.0).mean()}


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
        ratios=log_ratios.clamp(max=0).exp(),
    )
