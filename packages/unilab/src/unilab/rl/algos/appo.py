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
from unilab.rl.learner import Lag, Learner, LearnerSetup
from unilab.rl.networks import GaussianActor, gaussian_log_prob, infer
from unilab.rl.runtime.ring import Transitions
from unilab.rl.runtime.server import ActionServer

MAX_RATIO = 5.0


class AppoCfg(OnPolicyCfg):
    name: Literal["appo"] = "appo"
    max_lag: Lag = 1  #: How many updates old a rollout may be

    _runtime = "on_policy"

    def make_learner(self, setup: LearnerSetup) -> Learner:
        return Appo(self, setup)


class Appo(OnPolicy):
    def __init__(self, cfg: AppoCfg, setup: LearnerSetup) -> None:
        super().__init__(cfg, setup)
        assert setup._serve is not None
        self._server: ActionServer = setup._serve(self.actor, self.rng, cfg.horizon, cfg.max_lag)

    def iterate(self, progress: float) -> dict[str, Tensor]:
        rollout = as_rollout(self._server.layout.split(self._server.take()), self.actor)
        log = self.update(rollout, progress)
        self._server.publish()
        ratios = torch.where(rollout.valid, rollout.ratios, 1.0)
        return log | {"vtrace_ratio": ratios.clamp(max=1).mean()}


@torch.no_grad()
def as_rollout(steps: Transitions, actor: GaussianActor) -> Rollout:
    means = infer(actor, steps.actor_observations, torch.get_num_threads())
    log_ratios = gaussian_log_prob(steps.actions, means, actor.log_std) - steps.log_probs
    return Rollout(
        actor_observations=steps.actor_observations,
        critic_observations=steps.critic_observations,
        final_critic_observations=steps.final_critic_observations,
        actions=steps.actions,
        means=means,
        rewards=steps.rewards,
        terminated=steps.terminated > 0,
        truncated=steps.truncated > 0,
        valid=steps.valid > 0,
        ratios=log_ratios.exp().clamp(max=MAX_RATIO),
    )
