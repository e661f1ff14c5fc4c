"""PPO with an asymmetric critic: collect `horizon` steps from every env, then learn from them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor

from unilab.base.errors import ConfigError
from unilab.base.schema import Count, NonNegative, Positive, Share
from unilab.base.tensors import assign, may_have
from unilab.base.threads import one_torch_thread, torch_threads
from unilab.rl import fused
from unilab.rl.env import EnvShape
from unilab.rl.learner import Learner, LearnerCfg, LearnerSetup, RememberingCfg, with_memory
from unilab.rl.memory import require_memory
from unilab.rl.networks import (
    GaussianActor,
    Network,
    gaussian_kl,
    gaussian_log_prob,
    infer,
    kernel_spec,
)
from unilab.rl.optimizer import Adam, Muon, hidden_matrices
from unilab.rl.returns import generalized_advantages
from unilab.rl.symmetry import Mirror, Symmetry, balance, mirror_of_weights, tie

_RATE_RANGE = (1e-5, 1e-2)
_RATE_FACTOR = 1.5
_KL_WALL = 10.0


class OnPolicyCfg(LearnerCfg):
    initial_std: Annotated[float, Field(ge=0.01, le=2)] = 0.6  #: Exploration noise at the start
    epochs: Count = 4  #: Passes over each rollout
    minibatches: Count = 4  #: Updates in each pass, as far as each has two samples
    lam: Share = 0.9  #: λ of the advantage estimate
    clip: Positive = 0.2  #: Bound on the probability ratio
    value_weight: NonNegative = 1.0  #: Weight of the critic's loss
    entropy_weight: NonNegative = 0.003  #: Weight of the entropy bonus
    #: The rate adapts after each iteration, between 1e-5 and 1e-2, to keep this KL. Beyond twice
    #: this, a penalty pulls the update back. `null` fixes the rate
    target_kl: Positive | None = 0.02
    max_grad_norm: Positive = 1.0  #: Gradient clipping
    #: `muon` orthogonalizes the steps of hidden linear layers, and needs fewer samples
    optimizer: Literal["adam", "muon"] = "adam"
    #: Tie the MLPs' weights so that they treat left and right alike. `auto`: if the task allows
    symmetry: bool | Literal["auto"] = False

    def make_actor(self, shape: EnvShape, rng: torch.Generator) -> GaussianActor:
        body = self._body("actor", shape.actor_inputs, shape.action_dim, rng)
        inputs = sum(shape.actor_inputs.values())
        return GaussianActor(inputs, body, shape.action_dim, self.initial_std)


class PpoCfg(OnPolicyCfg, RememberingCfg):
    name: Literal["ppo"] = "ppo"

    def make_learner(self, setup: LearnerSetup) -> Learner:
        return (RecurrentPpo if self.memory else Ppo)(self, setup)

    def make_critic(self, shape: EnvShape, rng: torch.Generator) -> Network:
        """What a policy will do depends on its memory, so the critic is shown that too."""
        inputs = with_memory(shape.critic_inputs, self.memory_units if self.memory else 0)
        return Network(sum(inputs.values()), self._body("critic", inputs, 1, rng))


@dataclass(frozen=True)
class Rollout:
    """Tensors of shape (horizon, num_envs, ...).

    `means` are the present actor's. `ratios` weigh steps that an older actor took.
    """

    actor_observations: Tensor
    critic_observations: Tensor
    final_critic_observations: Tensor
    actions: Tensor
    means: Tensor
    rewards: Tensor
    terminated: Tensor
    truncated: Tensor
    valid: Tensor
    ratios: Tensor | float = 1.0


class Samples(NamedTuple):
    """A rollout as one flat batch, normalized. An invalid sample is all zeros, its weight too."""

    actor_inputs: Tensor
    critic_inputs: Tensor
    actions: Tensor
    old_means: Tensor
    old_log_probs: Tensor
    advantages: Tensor
    returns: Tensor
    weights: Tensor


class OnPolicy(Learner):
    """PPO's update. A subclass says where the rollouts come from."""

    optimizer: Adam

    def __init__(self, cfg: OnPolicyCfg, setup: LearnerSetup) -> None:
        super().__init__(setup)
        self.cfg, self.shape, ranks = cfg, setup.shape, setup.ranks
        _require_workable_batch(cfg, setup.shape, setup.device)
        weights = torch.Generator().manual_seed(setup.seed)
        self.actor = cfg.make_actor(setup.shape, weights).to(setup.device)
        self.critic = cfg.make_critic(setup.shape, weights).to(setup.device)
        parameters = [*self.actor.parameters(), *self.critic.parameters()]
        if cfg.optimizer == "muon":
            matrices = [*hidden_matrices(self.actor), *hidden_matrices(self.critic)]
            self.optimizer = Muon(parameters, matrices, cfg.learning_rate, cfg.max_grad_norm, ranks)
        else:
            self.optimizer = Adam(parameters, cfg.learning_rate, cfg.max_grad_norm, ranks=ranks)
        self.parts = {"actor": self.actor, "critic": self.critic, "optimizer": self.optimizer}
        self._input_mirrors: list[Mirror] = []
        if setup._symmetry is not None:
            self._tie(setup._symmetry)

    def load_state_dict(self, saved: Mapping[str, Any]) -> None:
        super().load_state_dict(saved)
        weights, mirror = self.optimizer.flat, self.optimizer.mirror
        if mirror and not torch.allclose(mirror(weights), weights, atol=1e-6):
            self.optimizer.mirror, self._input_mirrors = None, []
            logging.getLogger("unilab").warning(
                "this policy began without algo.symmetry, and tying its weights now would spoil "
                "it, so it goes on untied"
            )

    def update(self, rollout: Rollout, progress: float) -> dict[str, Tensor]:
        """The kernel has threads of its own, which torch's would get in the way of."""
        specs = [spec for spec in map(kernel_spec, (self.actor, self.critic)) if spec]
        threads = torch.get_num_threads()
        with torch_threads(1 if len(specs) == 2 else threads):
            return self._update(rollout, progress, specs, threads)

    def _update(
        self, rollout: Rollout, progress: float, specs: list[fused.MlpSpec], threads: int
    ) -> dict[str, Tensor]:
        cfg, actor, critic = self.cfg, self.actor, self.critic
        with torch.no_grad():
            samples = self._prepare(rollout, threads)
            old_log_std = actor.log_std.clone()
        if cfg.target_kl is None:
            self.optimizer.rate.fill_(cfg.learning_rate * cfg.pace(progress))

        logs = []
        for _ in range(cfg.epochs):
            for chosen in (minibatches := self._shuffled(rollout)):
                if len(specs) == 2:
                    packed, parts = self._gradient(specs, samples, chosen, old_log_std, threads)
                    self.optimizer.step(packed, threads)
                else:
                    minibatch = Samples(*(column.index_select(0, chosen) for column in samples))
                    loss, parts = self._loss(minibatch, old_log_std, self._means(minibatch, chosen))
                    self.optimizer.minimize(loss)
                logs.append(parts)
                actor.bound_std()

        if cfg.normalize_observations:  # only now, so that the rollout was seen as it was acted on
            actor.normalizer.update(rollout.actor_observations.flatten(0, 1), self.ranks)
            critic.normalizer.update(rollout.critic_observations.flatten(0, 1), self.ranks)
            for network, mirror in zip((actor, critic), self._input_mirrors, strict=False):
                balance(network.normalizer, mirror)
        policy_loss, value_loss, kl = self.ranks.mean(
            torch.stack(logs[-len(minibatches) :]).mean(0)
        )
        if cfg.target_kl is not None:
            self._adapt_rate(kl, cfg.target_kl * cfg.pace(progress))
        return {
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "kl": kl,
            "action_std": actor.log_std.detach().exp().mean(),
            "learning_rate": self.optimizer.rate,
            "skipped_updates": self.optimizer.skipped,
        }

    def _shuffled(self, rollout: Rollout) -> Sequence[Tensor]:
        """Each minibatch's places among the samples."""
        order = torch.randperm(rollout.valid.numel(), generator=self.rng, device=self.device)
        return order.tensor_split(min(self.cfg.minibatches, len(order) // 2))

    def _means(self, batch: Samples, chosen: Tensor) -> Tensor:
        return self.actor.compute(batch.actor_inputs)

    def _loss(self, batch: Samples, old_log_std: Tensor, means: Tensor) -> tuple[Tensor, Tensor]:
        """The loss, and for the log its parts: the policy's, the value's and the KL."""
        cfg, log_std = self.cfg, self.actor.log_std
        ratios = (gaussian_log_prob(batch.actions, means, log_std) - batch.old_log_probs).exp()
        bounded = ratios.clamp(1 - cfg.clip, 1 + cfg.clip)
        policy_loss = -torch.minimum(ratios * batch.advantages, bounded * batch.advantages).mean()
        errors = self.critic.compute(batch.critic_inputs)[:, 0] - batch.returns
        value_loss = (batch.weights * errors.square()).mean()
        kl = (batch.weights * gaussian_kl(batch.old_means, old_log_std, means, log_std)).mean()
        loss = policy_loss + cfg.value_weight * value_loss - cfg.entropy_weight * log_std.sum()
        if cfg.target_kl is not None:
            # The clip does not bound the KL, and the rate adapts only after the update.
            loss = loss + _KL_WALL * (kl - 2 * cfg.target_kl).relu()
        return loss, torch.stack([policy_loss, value_loss, kl]).detach()

    def _gradient(
        self,
        specs: list[fused.MlpSpec],
        samples: Samples,
        chosen: Tensor,
        old_log_std: Tensor,
        threads: int,
    ) -> tuple[Tensor, Tensor]:
        """`_loss`, differentiated by the kernel: the gradient for `Adam.step`, and the parts."""
        cfg, packed = self.cfg, self.optimizer.flat.new_empty(len(self.optimizer.flat) + 1)
        log_stds = self.actor.log_std, old_log_std
        for wall in (0.0, _KL_WALL):  # which is seldom met, and only the first pass can tell
            settings = cfg.clip, cfg.value_weight, cfg.entropy_weight, wall
            parts = fused.ppo_gradient(specs, samples, chosen, log_stds, settings, packed, threads)
            if cfg.target_kl is None or not parts[2] > 2 * cfg.target_kl:
                break
        packed[-1] = sum(parts)
        return packed, torch.tensor(parts)

    def _prepare(self, rollout: Rollout, threads: int = 1) -> Samples:
        valid, cfg = rollout.valid, self.cfg
        critic_inputs = rollout.critic_observations.new_empty(rollout.critic_observations.shape)
        values = infer(self.critic, rollout.critic_observations, threads, critic_inputs)[..., 0]
        weights = torch.where(valid, rollout.ratios, 0.0)
        advantages = generalized_advantages(
            rollout.rewards,
            values,
            infer(self.critic, rollout.final_critic_observations, threads)[..., 0],
            rollout.terminated,
            rollout.truncated,
            weights.clamp(max=1),
            cfg.gamma,
            cfg.lam,
        )
        weighted = advantages * weights.clamp(min=1)  # by the whole ratio; see appo.py
        centred = weighted - weights * (weighted.sum() / weights.sum().clamp(min=1e-8))
        columns = [
            self.actor.normalizer(rollout.actor_observations),
            critic_inputs,
            rollout.actions,
            rollout.means,
            gaussian_log_prob(rollout.actions, rollout.means, self.actor.log_std),
            centred / ((centred.square().sum() / valid.sum().clamp(min=1)).sqrt() + 1e-8),
            advantages + values,
            valid.float(),
        ]
        if may_have(~valid):
            masks = {2: valid, 3: valid[..., None]}
            columns = [torch.where(masks[column.ndim], column, 0.0) for column in columns]
        return Samples(*(column.flatten(0, 1).float().contiguous() for column in columns))

    def _tie(self, symmetry: Symmetry) -> None:
        action, shape = symmetry.action, self.shape
        inputs = [symmetry.of_groups(shape.actor_groups), symmetry.of_groups(shape.critic_groups)]
        parts = [
            Mirror(action.sources, action.signs.abs()),  # of log_std
            mirror_of_weights(self.actor, inputs[0], action),
            mirror_of_weights(self.critic, inputs[1], Mirror.in_pairs(1)),
        ]
        mirror = Mirror.joined(parts).to(self.device)
        tie(self.optimizer.flat, mirror)
        self.optimizer.mirror = mirror
        self._input_mirrors = [each.to(self.device) for each in inputs]

    def _adapt_rate(self, kl: Tensor, target: float) -> None:
        """The KL grows about as the square of the rate, so this goes half way to the target."""
        change = (target / kl).pow(0.25).clamp(1 / _RATE_FACTOR, _RATE_FACTOR)
        self.optimizer.rate.mul_(torch.where(kl > 0, change, 1.0)).clamp_(*_RATE_RANGE)


class Ppo(OnPolicy):
    """Steps the env itself, in turn with its updates."""

    def __init__(self, cfg: PpoCfg, setup: LearnerSetup) -> None:
        super().__init__(cfg, setup)
        assert setup.env is not None
        self._env = setup.env

    def iterate(self, progress: float) -> dict[str, Tensor]:
        return self.update(self.collect(torch.get_num_threads()), progress)

    @one_torch_thread()
    def collect(self, threads: int = 1) -> Rollout:
        steps = self._take_steps(threads)
        columns = {
            name: [vars(step)[name] for step in steps]
            for name in vars(steps[0])
            if name != "ratios"
        }
        return Rollout(
            **{name: torch.stack(rows).to(self.device) for name, rows in columns.items()}
        )

    @torch.inference_mode()  # which spares each of the env's small operations some bookkeeping
    def _take_steps(self, threads: int) -> list[Rollout]:
        """A rollout without its first axis, for each step."""
        size = (self.cfg.horizon, self.shape.num_envs, self.shape.action_dim)
        noises = torch.randn(size, generator=self.rng, device=self.device)
        self._observations = self._env.observations
        return [self._take_step(noise, threads) for noise in noises * self.actor.log_std.exp()]

    def _take_step(self, noise: Tensor, threads: int) -> Rollout:
        shape, before = self.shape, self._observations
        actor_observations = shape.for_actor(before).to(self.device)
        means = self._act(actor_observations, threads)
        step = self._env.step((actions := means + noise).to(self._env.device))
        self._observations = step.observations
        return Rollout(
            actor_observations=actor_observations,
            critic_observations=shape.for_critic(before),
            final_critic_observations=shape.for_critic(step.final_observations),
            actions=actions,
            means=means,
            rewards=step.reward,
            terminated=step.terminated,
            truncated=step.truncated,
            valid=step.valid,
        )

    def _act(self, observations: Tensor, threads: int) -> Tensor:
        return infer(self.actor, observations, threads)


class RecurrentPpo(Ppo):
    """A minibatch is some envs' whole rollouts, replayed from the memory that they began with."""

    def __init__(self, cfg: PpoCfg, setup: LearnerSetup) -> None:
        super().__init__(cfg, setup)
        self._memory = torch.zeros(self.shape.num_envs, self.actor.memory_size, device=self.device)
        self._carried, self._units = {"memory": self._memory}, cfg.memory_units

    def iterate(self, progress: float) -> dict[str, Tensor]:
        self._first_memory, rollout = self._memory.clone(), self.collect()
        self._ended = rollout.terminated | rollout.truncated
        return self.update(rollout, progress)

    def _take_step(self, noise: Tensor, threads: int) -> Rollout:
        def shown(seen: Tensor) -> Tensor:
            return torch.cat([seen.to(self.device), self._memory[:, : self._units]], dim=1)

        before = shown(self.shape.for_critic(self._observations))
        step = super()._take_step(noise, threads)
        after = shown(step.final_critic_observations)
        assign(self._memory, (step.terminated | step.truncated).to(self.device), 0.0)
        return replace(step, critic_observations=before, final_critic_observations=after)

    def _act(self, observations: Tensor, threads: int) -> Tensor:
        means, memory = self.actor.recall(observations, self._memory)
        self._memory.copy_(memory)
        return means

    def _shuffled(self, rollout: Rollout) -> Sequence[Tensor]:
        steps, envs = rollout.valid.shape
        order = torch.randperm(envs, generator=self.rng, device=self.device)
        places = order + envs * torch.arange(steps, device=self.device)[:, None]
        return [part.flatten() for part in places.tensor_split(min(self.cfg.minibatches, envs), 1)]

    def _means(self, batch: Samples, chosen: Tensor) -> Tensor:
        envs = chosen[: len(chosen) // self.cfg.horizon]
        inputs = batch.actor_inputs.unflatten(0, (self.cfg.horizon, -1))
        means = self.actor._unroll(inputs, self._first_memory[envs], self._ended[:, envs])
        return means.flatten(0, 1)


def _require_workable_batch(cfg: OnPolicyCfg, env: EnvShape, device: torch.device) -> None:
    samples = cfg.horizon * env.num_envs
    if samples < 2:
        raise ConfigError("one sample is too few to learn from; raise algo.horizon or env.num_envs")
    # A rollout is held about four times over, and so is each layer's output for a minibatch.
    row = 2 * (sum(env.observation_dims.values()) + env.action_dim)
    layers = sum(cfg.actor_hidden + cfg.critic_hidden) // cfg.minibatches
    what = f"a batch of {samples:,} samples"
    require_memory(what, 4 * samples * (row + layers), device, "algo.horizon or env.num_envs")
