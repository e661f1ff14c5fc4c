"""SAC as tuned for many envs: a few large updates for each step of all of them.

The critics are distributional, and their mean is used where classic SAC takes the minimum. The
temperature is learned, towards a target entropy. The replay buffer is not in checkpoints: a resumed
run first refills it for `warmup_steps` with its own policy.
"""

from copy import deepcopy
from math import log
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from unilab.base.errors import ConfigError
from unilab.base.schema import Count, NonNegative, Positive, Share
from unilab.rl.distributional import Critics, Ensemble, Support, project
from unilab.rl.env import EnvShape
from unilab.rl.learner import Lag, Learner, LearnerCfg, LearnerSetup, Steps, Widths
from unilab.rl.memory import require_memory
from unilab.rl.networks import Normalizer, SquashedActor
from unilab.rl.optimizer import Adam
from unilab.rl.runtime.replay import Batch, Replay
from unilab.rl.runtime.ring import RowLayout, Transitions
from unilab.rl.runtime.server import ActionServer

_BETAS = (0.9, 0.95)
_TEMPERATURE_RATE = 3e-3


class SacCfg(LearnerCfg):
    name: Literal["sac"] = "sac"
    critic_hidden: Widths = (128, 128)
    learning_rate: Positive = 5e-4
    critic_learning_rate: Positive = 3e-3  #: Above the actor's, which else chases its errors
    #: Actions are squashed into ± this. It must cover the task's needs
    action_limit: Positive = 1.0
    initial_std: Annotated[float, Field(ge=0.01, le=2)] = 0.6  #: Exploration noise at the start
    horizon: Steps = 4
    max_lag: Lag = 1  #: Iterations that the collector may run ahead
    updates_per_step: Annotated[Count, Field(le=1000)] = 2  #: Critic updates a step of all envs
    batch_size: Count = 512  #: Samples in an update, on each rank
    actor_every: Count = 4  #: Critic updates for each actor update
    replay_steps: Count = 512  #: Steps kept for each env
    warmup_steps: Steps = 32  #: Steps of each env before the first update
    n_step: Annotated[Count, Field(le=100)] = 1  #: Rewards summed before bootstrapping
    tau: Annotated[Share, Field(gt=0)] = 0.125  #: How far target critics follow at each update
    critics: Annotated[Count, Field(le=32)] = 2  #: How many
    atoms: Annotated[int, Field(ge=2, le=10_000)] = 101  #: Values in a critic's distribution
    weight_decay: NonNegative = 0.001  #: Of AdamW
    initial_temperature: Positive = 0.002  #: The entropy's weight at the start; it is then learned
    #: For each action dimension, with actions as shares of the limit. Lower explores less
    target_entropy: Annotated[float, Field(lt=log(2))] = -0.3

    _runtime = "off_policy"

    def make_learner(self, setup: LearnerSetup) -> Learner:
        return Sac(self, setup)

    def make_actor(self, shape: EnvShape, rng: torch.Generator) -> SquashedActor:
        body = self._body("actor", shape.actor_inputs, 2 * shape.action_dim, rng, layer_norm=True)
        inputs = sum(shape.actor_inputs.values())
        return SquashedActor(inputs, body, shape.action_dim, self.initial_std, self.action_limit)

    def _make_critics(self, shape: EnvShape, rng: torch.Generator) -> nn.Module:
        """From observations and an action, side by side, to (critics, batch, atoms)."""
        if not self.critic.func:
            inputs = sum(shape.critic_inputs.values()) + shape.action_dim
            return Critics(
                self.critics, (inputs, *self.critic_hidden, self.atoms), self.activation, rng
            )
        if "action" in shape.critic_inputs:
            raise ConfigError(
                "SAC gives its critics the action as the group `action`; rename yours"
            )
        groups = shape.critic_inputs | {"action": shape.action_dim}
        return Ensemble(self._body("critic", groups, self.atoms, rng) for _ in range(self.critics))


class Sac(Learner):
    def __init__(self, cfg: SacCfg, setup: LearnerSetup) -> None:
        super().__init__(setup)
        env, device, ranks = setup.shape, setup.device, setup.ranks
        self.cfg, layout = cfg, RowLayout.of(env)
        _require_workable_sizes(cfg, layout, env.num_envs, device)
        weights = torch.Generator().manual_seed(setup.seed)
        self.actor = cfg.make_actor(env, weights).to(device)
        critics = cfg._make_critics(env, weights)
        self.targets = deepcopy(critics).to(device).requires_grad_(False)
        self.critics = critics.to(device)
        self.normalizer = Normalizer(layout.critic_dim).to(device)
        self.support = Support(cfg.atoms).to(device)
        logs = nn.ParameterList([torch.tensor([log(cfg.initial_temperature)])]).to(device)
        self.log_temperature = logs[0]

        def adamw(module: nn.Module, rate: float, decay: float) -> Adam:
            return Adam(module.parameters(), rate, betas=_BETAS, weight_decay=decay, ranks=ranks)

        self._actor_optimizer = adamw(self.actor, cfg.learning_rate, cfg.weight_decay)
        self._critic_optimizer = adamw(self.critics, cfg.critic_learning_rate, cfg.weight_decay)
        self._temperature_optimizer = adamw(logs, _TEMPERATURE_RATE, 0.0)
        self.parts = {
            "actor": self.actor,
            "critics": self.critics,
            "targets": self.targets,
            "normalizer": self.normalizer,
            "support": self.support,
            "log_temperature": logs,
            "actor_optimizer": self._actor_optimizer,
            "critic_optimizer": self._critic_optimizer,
            "temperature_optimizer": self._temperature_optimizer,
        }
        self.replay = Replay(layout, cfg.replay_steps, env.num_envs, cfg.gamma, cfg.n_step, device)
        self._returns = torch.zeros(env.num_envs, device=device)
        self._updates = 0
        assert setup._serve is not None
        self._server: ActionServer = setup._serve(self.actor, self.rng, cfg.horizon, cfg.max_lag)

    def iterate(self, progress: float) -> dict[str, Tensor]:
        cfg, rows, metrics = self.cfg, self._server.take(), dict[str, Tensor]()
        self._take_in(self._server.layout.split(rows))
        self.replay.add(rows)
        self._actor_optimizer.rate.fill_(cfg.learning_rate * cfg.pace(progress))
        self._critic_optimizer.rate.fill_(cfg.critic_learning_rate * cfg.pace(progress))
        if self.replay.steps_added >= cfg.warmup_steps:
            for _ in range(cfg.horizon * cfg.updates_per_step):
                batch = self.replay.sample(cfg.batch_size, self.rng)
                metrics |= self.update_critics(batch)
                self._updates += 1
                if self._updates % cfg.actor_every == 0:
                    metrics |= self.update_actor(batch)
        self._server.publish()
        return metrics | {
            "temperature": self.temperature,
            "learning_rate": self._actor_optimizer.rate,
            "skipped_updates": self.skipped_updates,
        }

    @property
    def skipped_updates(self) -> Tensor:
        return torch.stack(
            [part.skipped for part in self.parts.values() if isinstance(part, Adam)]
        ).sum()

    @property
    def temperature(self) -> Tensor:
        return self.log_temperature.detach().exp()[0]

    @torch.no_grad()
    def target_distribution(self, batch: Batch) -> Tensor:
        """Of reward + discount * (the target critics' return - temperature * log-probability)."""
        actions, log_probs = self.actor.sample(batch.final_actor_observations, self.rng)
        logits = self.targets(self._inputs(batch.final_critic_observations, actions))
        rewards = batch.rewards - batch.discounts * self.temperature * log_probs
        return project(logits.softmax(-1).mean(0), rewards, batch.discounts, self.support.atoms)

    def update_critics(self, batch: Batch) -> dict[str, Tensor]:
        wanted = self.target_distribution(batch) * batch.valid[:, None]
        logits = self.critics(self._inputs(batch.critic_observations, batch.actions))
        loss = -(logits.log_softmax(-1).mean(0) * wanted).sum() / len(wanted)
        self._critic_optimizer.minimize(loss)
        with torch.no_grad():
            for old, new in zip(self.targets.parameters(), self.critics.parameters(), strict=True):
                old.lerp_(new, self.cfg.tau)
        return {"critic_loss": loss.detach()}

    def update_actor(self, batch: Batch) -> dict[str, Tensor]:
        actions, log_probs = self.actor.sample(batch.actor_observations, self.rng)
        logits = self.critics(self._inputs(batch.critic_observations, actions))
        values = logits.softmax(-1).mean(0) @ self.support.atoms
        shares = batch.valid / batch.valid.sum().clamp(min=1)
        self._actor_optimizer.minimize((self.temperature * log_probs - values) @ shares)
        entropy = -(log_probs.detach() @ shares) / actions.shape[1]
        excess = entropy - self.cfg.target_entropy
        self._temperature_optimizer.minimize(self.log_temperature[0] * excess)
        return {"value": values.detach() @ shares, "entropy": entropy}

    def _inputs(self, observations: Tensor, actions: Tensor) -> Tensor:
        return torch.cat([self.normalizer(observations), actions], dim=1)

    def _take_in(self, steps: Transitions) -> None:
        """Let the normalizers and the atoms follow what the envs have just seen and earned."""
        if self.cfg.normalize_observations:
            self.actor.normalizer.update(steps.actor_observations.flatten(0, 1), self.ranks)
            self.normalizer.update(steps.critic_observations.flatten(0, 1), self.ranks)
        earned = torch.where(steps.valid > 0, steps.rewards - self.temperature * steps.log_probs, 0)
        returns = []
        for reward, ended in zip(earned, steps.terminated + steps.truncated, strict=True):
            returns.append(self.cfg.gamma * self._returns + reward)
            self._returns = returns[-1] * (1 - ended)
        self.support.widen(torch.stack(returns), self.ranks)


def _require_workable_sizes(
    cfg: SacCfg, layout: RowLayout, num_envs: int, device: torch.device
) -> None:
    if cfg.warmup_steps > cfg.replay_steps:
        raise ConfigError(
            f"algo.warmup_steps is {cfg.warmup_steps}, but the replay buffer holds only "
            f"{cfg.replay_steps} steps; lower it, or raise algo.replay_steps"
        )
    stored = cfg.replay_steps * num_envs
    what, keys = f"a replay buffer of {stored:,} steps", "algo.replay_steps or env.num_envs"
    require_memory(what, stored * layout.width, device, keys)
    layers = cfg.critics * (sum(cfg.critic_hidden) + cfg.atoms) + sum(cfg.actor_hidden)
    what = f"a batch of {cfg.batch_size:,} samples"
    require_memory(what, cfg.batch_size * (layout.width + 6 * layers), device, "algo.batch_size")
