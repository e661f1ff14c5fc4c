"""Distillation (DAgger): the student acts, and learns what the teacher would have done.

So it also learns to get out of the states that its own mistakes lead to. A student has no critic;
the groups of `algo.critic` are what its teacher reads.
"""

from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor

from unilab.base.schema import Count, NonNegative, Positive, Share
from unilab.base.threads import one_torch_thread
from unilab.rl.custom_networks import NetworkCfg
from unilab.rl.learner import Learner, LearnerSetup, RememberingCfg, Steps, Widths
from unilab.rl.memory import require_memory
from unilab.rl.optimizer import Muon, hidden_matrices

_MAX_GRAD_NORM = 1.0


class DistillCfg(RememberingCfg):
    name: Literal["distill"] = "distill"
    teacher: Path | None = None  #: A run's folder, or one of its checkpoints
    critic: NetworkCfg = NetworkCfg()  #: Its `groups` are set to what the teacher reads
    critic_hidden: Widths = (128, 64)  #: Not used: a student has no critic
    gamma: Share = 0.97  #: Not used either
    horizon: Steps = 24  #: Steps of every env in one iteration
    learning_rate: Positive = 2e-3  #: Muon's
    cooldown: Share = 0.5  #: Over this last share of the budget, the rate falls to a tenth
    epochs: Count = 1  #: Passes over each rollout
    minibatches: Count = 16  #: Updates in each pass, as far as each has an env
    #: Over this first share of the budget, the envs pass from the teacher's hands to the student's
    handover: Share = 0.05
    action_noise: Annotated[NonNegative, Field(le=2)] = 0.1  #: So that it meets more states

    def make_learner(self, setup: LearnerSetup) -> Learner:
        return Distillation(self, setup)


class Lesson(NamedTuple):
    """Tensors of shape (horizon, num_envs, ...)."""

    observations: Tensor
    wanted: Tensor
    ended: Tensor


class Distillation(Learner):
    def __init__(self, cfg: DistillCfg, setup: LearnerSetup) -> None:
        super().__init__(setup)
        assert setup.env is not None and setup._teacher is not None
        self.cfg, self.shape, self._env = cfg, setup.shape, setup.env
        floats = 4 * cfg.horizon * self.shape.num_envs * sum(self.shape.actor_inputs.values())
        require_memory("a rollout", floats, self.device, "algo.horizon or env.num_envs")
        self.teacher = setup._teacher.to(self.device)
        weights = torch.Generator().manual_seed(setup.seed)
        self.actor = actor = cfg.make_actor(setup.shape, weights).to(self.device)
        self.optimizer = Muon(
            actor.parameters(),
            hidden_matrices(actor),
            cfg.learning_rate,
            _MAX_GRAD_NORM,
            self.ranks,
        )
        self.parts = {"actor": actor, "optimizer": self.optimizer}
        self._carried = {
            name: torch.zeros(self.shape.num_envs, network.memory_size, device=self.device)
            for name, network in (("memory", actor), ("teachers_memory", self.teacher))
        }

    def iterate(self, progress: float) -> dict[str, Tensor]:
        cfg, actor, count = self.cfg, self.actor, self.shape.num_envs
        memory = self._carried["memory"].clone()
        guided = round(count * max(0.0, 1 - progress / cfg.handover)) if cfg.handover else 0
        lesson = Lesson(*map(torch.stack, zip(*self._take_steps(guided), strict=True)))
        if cfg.normalize_observations:
            actor.normalizer.update(lesson.observations.flatten(0, 1), self.ranks)
        inputs, losses = actor.normalizer(lesson.observations), []
        self.optimizer.rate.fill_(cfg.learning_rate * cfg.pace(progress))
        for _ in range(cfg.epochs):
            order = torch.randperm(count, generator=self.rng, device=self.device)
            for envs in order.tensor_split(min(cfg.minibatches, count)):
                actions = actor._unroll(inputs[:, envs], memory[envs], lesson.ended[:, envs])
                loss = (actions - lesson.wanted[:, envs]).square().mean()
                self.optimizer.minimize(loss)
                losses.append(loss.detach())
        return {
            "imitation_loss": self.ranks.mean(torch.stack(losses).mean()),
            "learning_rate": self.optimizer.rate,
            "skipped_updates": self.optimizer.skipped,
        }

    @torch.inference_mode()
    @one_torch_thread()
    def _take_steps(self, guided: int) -> list[Lesson]:
        """A lesson without its first axis, for each step. The teacher steers `guided` envs."""
        env, shape, steps = self._env, self.shape, []
        size = (self.cfg.horizon, env.num_envs, env.action_dim)
        noises = torch.randn(size, generator=self.rng, device=self.device)
        observations, (own, teachers) = env.observations, self._carried.values()
        for noise in noises * self.cfg.action_noise:
            seen = shape.for_actor(observations).to(self.device)
            action, own[:] = self.actor.recall(seen, own)
            known = shape.for_critic(observations).to(self.device)
            wanted, teachers[:] = self.teacher.recall(known, teachers)
            action[:guided] = wanted[:guided]
            step = env.step((action + noise).to(env.device))
            ended = (step.terminated | step.truncated).to(self.device)
            for memory in (own, teachers):
                memory.masked_fill_(ended[:, None], 0.0)
            steps.append(Lesson(seen, wanted, ended))
            observations = step.observations
        return steps
