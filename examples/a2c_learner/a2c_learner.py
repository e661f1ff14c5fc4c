"""Advantage actor-critic: one gradient step on each short rollout, with n-step returns.

UniLab does the rest: the config, checkpoints, resuming, evaluation and export.
"""

import torch
from torch import Tensor

from unilab.rl import Learner, LearnerCfg, LearnerSetup


class A2cCfg(LearnerCfg):
    """Its fields are keys of `algo`, beside those of every learner."""

    name: str = "a2c"
    noise: float = 0.6

    def make_learner(self, setup: LearnerSetup) -> Learner:
        return A2c(self, setup)


class A2c(Learner):
    def __init__(self, cfg: A2cCfg, setup: LearnerSetup) -> None:
        super().__init__(setup)
        assert setup.env is not None
        self.cfg, self.env, self.shape = cfg, setup.env, setup.shape
        weights = torch.Generator().manual_seed(setup.seed)
        self.actor = cfg.make_actor(setup.shape, weights).to(self.device)
        self.critic = cfg.make_critic(setup.shape, weights).to(self.device)
        self.parameters = [*self.actor.parameters(), *self.critic.parameters()]
        self.optimizer = torch.optim.Adam(self.parameters, cfg.learning_rate)
        self.parts = {"actor": self.actor, "critic": self.critic, "optimizer": self.optimizer}

    def iterate(self, progress: float) -> dict[str, Tensor]:
        cfg, steps = self.cfg, self._collect()
        returns, future = torch.empty_like(steps["reward"]), steps["final_value"][-1]
        for t in reversed(range(cfg.horizon)):
            future = torch.where(steps["truncated"][t], steps["final_value"][t], future)
            returns[t] = future = steps["reward"][t] + cfg.gamma * future * ~steps["terminated"][t]

        errors = (returns - self.critic(steps["critic"])[..., 0]) * steps["valid"]
        advantages = (errors / (errors.std() + 1e-8)).detach()
        log_probs = -0.5 * ((steps["action"] - self.actor(steps["actor"])) / cfg.noise).square()
        value_loss = errors.square().mean()
        self.optimizer.zero_grad()
        (value_loss - (advantages * log_probs.sum(-1)).mean()).backward()
        for parameter in self.parameters:  # over the processes of a torchrun
            parameter.grad = self.ranks.mean(parameter.grad)
        torch.nn.utils.clip_grad_norm_(self.parameters, 1.0)
        self.set_learning_rate(cfg.learning_rate * cfg.pace(progress))
        self.optimizer.step()

        self.actor.normalizer.update(steps["actor"].flatten(0, 1), self.ranks)
        self.critic.normalizer.update(steps["critic"].flatten(0, 1), self.ranks)
        return {"value_loss": value_loss.detach()}

    @torch.no_grad()
    def _collect(self) -> dict[str, Tensor]:
        """Tensors of shape (horizon, num_envs, ...)."""
        rows = []
        for _ in range(self.cfg.horizon):
            observations = {g: v.to(self.device) for g, v in self.env.observations.items()}
            mean = self.actor(inputs := self.shape.for_actor(observations))
            noise = torch.randn(mean.shape, generator=self.rng, device=self.device)
            step = self.env.step((action := mean + self.cfg.noise * noise).to(self.env.device))
            final = self.shape.for_critic(step.final_observations).to(self.device)
            row = {"actor": inputs, "critic": self.shape.for_critic(observations), "action": action}
            row |= {"reward": step.reward, "final_value": self.critic(final)[:, 0]}
            row |= {"terminated": step.terminated, "truncated": step.truncated, "valid": step.valid}
            rows.append(row)
        return {key: torch.stack([row[key] for row in rows]).to(self.device) for key in rows[0]}
