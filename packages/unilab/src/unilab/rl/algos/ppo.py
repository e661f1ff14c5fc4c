"""PPO with an asymmetric critic: collect `horizon` steps from every env, then learn from them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor

from unilab.base.errors import ConfigError
from unilab.base.schema import Cfg, Count, NonNegative, Positive, Share
from unilab.base.threads import one_torch_thread
from unilab.rl.env import VecEnv, critic_group
from unilab.rl.networks import (
    Activation,
    GaussianActor,
    NormalizedMlp,
    gaussian_kl,
    gaussian_log_prob,
)
from unilab.rl.optimizer import Adam
from unilab.rl.returns import generalized_advantages

Widths = Annotated[tuple[Annotated[Count, Field(le=16_384)], ...], Field(max_length=32)]

_RATE_RANGE = (1e-5, 1e-2)
_RATE_FACTOR = 1.5


class PpoCfg(Cfg):
    """docs/training.md explains every key."""

    name: Literal["ppo"] = "ppo"
    actor_hidden: Widths = (128, 64)
    critic_hidden: Widths = (128, 64)
    activation: Activation = "elu"
    initial_std: Annotated[float, Field(ge=0.01, le=2)] = 0.6
    normalize_observations: bool = True
    horizon: Annotated[Count, Field(le=100_000)] = 16
    epochs: Count = 4
    minibatches: Count = 4
    gamma: Share = 0.97
    lam: Share = 0.9
    clip: Positive = 0.2
    value_weight: NonNegative = 1.0
    entropy_weight: NonNegative = 0.003
    learning_rate: Positive = 1e-3
    target_kl: Positive | None = 0.02
    cooldown: Share = 0.3
    max_grad_norm: Positive = 1.0

    def make_actor(
        self, observation_dim: int, action_dim: int, rng: torch.Generator
    ) -> GaussianActor:
        sizes = (observation_dim, *self.actor_hidden, action_dim)
        return GaussianActor(sizes, self.activation, rng, self.initial_std)


@dataclass(frozen=True)
class Rollout:
    """Tensors of shape (horizon, num_envs, ...)."""

    actor_observations: Tensor
    critic_observations: Tensor
    final_critic_observations: Tensor
    actions: Tensor
    means: Tensor
    rewards: Tensor
    terminated: Tensor
    truncated: Tensor
    valid: Tensor


class Ppo:
    def __init__(self, cfg: PpoCfg, env: VecEnv, seed: int) -> None:
        self.cfg = cfg
        self.steps_per_iteration = cfg.horizon * env.num_envs
        if self.steps_per_iteration < 2 * cfg.minibatches:
            raise ConfigError(
                f"{self.steps_per_iteration} samples (algo.horizon * env.num_envs) are too few for "
                f"{cfg.minibatches} minibatches; raise one of the two, or lower algo.minibatches"
            )
        self._env = env
        self._critic_group = critic_group(env.observation_dims)
        weights = torch.Generator().manual_seed(seed)
        self.actor = cfg.make_actor(env.observation_dims["actor"], env.action_dim, weights)
        critic_sizes = (env.observation_dims[self._critic_group], *cfg.critic_hidden, 1)
        self.critic = NormalizedMlp(critic_sizes, cfg.activation, weights, last_gain=0.1)
        parameters = [*self.actor.parameters(), *self.critic.parameters()]
        self.optimizer = Adam(parameters, cfg.learning_rate, cfg.max_grad_norm)
        self._rng = torch.Generator(env.device).manual_seed(seed + 1)

    def iterate(self, progress: float) -> dict[str, Tensor]:
        """One rollout and one update. `progress` is the share of the step budget already spent."""
        return self.update(self.collect(), progress)

    @torch.no_grad()
    @one_torch_thread()
    def collect(self) -> Rollout:
        env, critic, rows = self._env, self._critic_group, []
        shape = (self.cfg.horizon, env.num_envs, env.action_dim)
        noises = (
            torch.randn(shape, generator=self._rng, device=env.device) * self.actor.log_std.exp()
        )
        observations = env.observations
        for noise in noises:
            mean = self.actor(observations["actor"])
            action = mean + noise
            step = env.step(action)
            seen = (observations["actor"], observations[critic], step.final_observations[critic])
            rows.append(
                (*seen, action, mean, step.reward, step.terminated, step.truncated, step.valid)
            )
            observations = step.observations
        return Rollout(*(torch.stack(column) for column in zip(*rows, strict=True)))

    def update(self, rollout: Rollout, progress: float) -> dict[str, Tensor]:
        cfg, actor, critic = self.cfg, self.actor, self.critic
        with torch.no_grad():
            samples = self._prepare(rollout)
            old_log_std = actor.log_std.clone()
        # Over the last `cooldown` of the budget, steps shrink to a tenth to settle the policy.
        pace = max(0.1, min(1.0, (1 - progress) / cfg.cooldown)) if cfg.cooldown else 1.0
        if cfg.target_kl is None:
            self.optimizer.rate.fill_(cfg.learning_rate * pace)

        logs = []
        for _ in range(cfg.epochs):
            order = torch.randperm(len(samples[0]), generator=self._rng, device=samples[0].device)
            for chosen in order.tensor_split(cfg.minibatches):
                seen, known, action, old_mean, old_log_prob, advantage, target, weight = (
                    column.index_select(0, chosen) for column in samples
                )
                mean = actor.layers(seen)
                ratio = (gaussian_log_prob(action, mean, actor.log_std) - old_log_prob).exp()
                bounded = ratio.clamp(1 - cfg.clip, 1 + cfg.clip)
                policy_loss = -torch.minimum(ratio * advantage, bounded * advantage).mean()
                value_loss = (weight * (critic.layers(known)[:, 0] - target).square()).mean()
                entropy = actor.log_std.sum()
                with torch.no_grad():
                    kl = (weight * gaussian_kl(old_mean, old_log_std, mean, actor.log_std)).mean()
                    logs.append(torch.stack([policy_loss, value_loss, kl]))
                self.optimizer.minimize(
                    policy_loss + cfg.value_weight * value_loss - cfg.entropy_weight * entropy
                )
                actor.bound_std()

        if cfg.normalize_observations:  # only now, so that the rollout was seen as it was acted on
            actor.normalizer.update(rollout.actor_observations.flatten(0, 1))
            critic.normalizer.update(rollout.critic_observations.flatten(0, 1))
        policy_loss, value_loss, kl = torch.stack(logs[-cfg.minibatches :]).mean(0)
        if cfg.target_kl is not None:
            self._adapt_rate(kl, cfg.target_kl * pace)
        return {
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "kl": kl,
            "action_std": actor.log_std.detach().exp().mean(),
            "learning_rate": self.optimizer.rate,
            "skipped_updates": self.optimizer.skipped,
        }

    def state_dict(self) -> dict[str, Any]:
        return {
            "actor": self.actor.state_dict(),
            "critic": self.critic.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "rng": self._rng.get_state(),
        }

    def load_state_dict(self, saved: Mapping[str, Any]) -> None:
        self.actor.load_state_dict(saved["actor"])
        self.critic.load_state_dict(saved["critic"])
        self.optimizer.load_state_dict(saved["optimizer"])
        self._rng.set_state(saved["rng"])

    def _prepare(self, rollout: Rollout) -> list[Tensor]:
        """The columns of the flat batch. An invalid sample is all zeros, its weight included."""
        valid, cfg = rollout.valid, self.cfg
        known = self.critic.normalizer(rollout.critic_observations)
        values = self.critic.layers(known)[..., 0]
        advantages = generalized_advantages(
            rollout.rewards,
            values,
            self.critic(rollout.final_critic_observations)[..., 0],
            rollout.terminated,
            rollout.truncated,
            valid,
            cfg.gamma,
            cfg.lam,
        )
        count = valid.sum().clamp(min=1)
        centred = (advantages - advantages.sum() / count) * valid
        columns = (
            self.actor.normalizer(rollout.actor_observations),
            known,
            rollout.actions,
            rollout.means,
            gaussian_log_prob(rollout.actions, rollout.means, self.actor.log_std),
            centred / ((centred.square().sum() / count).sqrt() + 1e-8),
            advantages + values,
            valid.float(),
        )
        return [
            torch.where(valid[..., None] if column.ndim == 3 else valid, column, 0.0).flatten(0, 1)
            for column in columns
        ]

    def _adapt_rate(self, kl: Tensor, target: float) -> None:
        """The KL grows about as the square of the rate, so this goes half way to the target."""
        change = (target / kl).pow(0.25).clamp(1 / _RATE_FACTOR, _RATE_FACTOR)
        self.optimizer.rate.mul_(torch.where(kl > 0, change, 1.0)).clamp_(*_RATE_RANGE)
