"""Small envs whose right answers are known. A collector process can import them from here."""

import logging
import os
import time
from functools import partial

import torch

from unilab.base.errors import ConfigError
from unilab.base.step import Step
from unilab.rl import LearnerSetup
from unilab.rl.learner import as_read_by
from unilab.rl.networks import GaussianActor, SquashedActor, mlp
from unilab.rl.runtime.ring import Ring, RowLayout


class Toy:
    num_envs, action_dim, device = 64, 2, torch.device("cpu")
    observation_dims = {"actor": 2, "critic": 3}
    steps = 0

    def pop_log(self):
        return {"steps": self.steps}

    def state_dict(self):
        return {"steps": torch.tensor(self.steps)}

    def close(self):
        pass


class Target(Toy):
    """One step long. The reward is highest when the action equals the observation."""

    def __init__(self, device="cpu"):
        self.device = torch.device(device)
        self.rng = torch.Generator(self.device).manual_seed(0)
        self.draw()

    def draw(self):
        known = torch.rand(64, 3, generator=self.rng, device=self.device) * 2 - 1
        self.observations = {"actor": known[:, :2], "critic": known}

    def step(self, action):
        final, yes = self.observations, torch.ones(64, dtype=torch.bool, device=self.device)
        self.draw()
        reward = -(action - final["actor"]).square().sum(1)
        return Step(self.observations, final, reward, yes, ~yes, yes)


class Clock(Toy):
    """Shows its step number, and pays the first number of the action. It can be told to fail."""

    def __init__(self, device="cpu", fault=None):
        self.device, self.fault = torch.device(device), fault
        if fault == "config":
            raise ConfigError("no such thing")

    def showing(self, value):
        return {
            group: torch.full((64, size), value, device=self.device)
            for group, size in self.observation_dims.items()
        }

    @property
    def observations(self):
        return self.showing(float(self.steps))

    def step(self, action):
        self.steps += 1
        if self.steps == 6 and self.fault:
            {
                "raise": lambda: 1 / 0,
                "exit": lambda: os._exit(3),
                "hang": lambda: time.sleep(600),
                "warn": lambda: logging.getLogger("unilab").warning("100% odd"),
            }[self.fault]()
        no = torch.zeros(64, dtype=torch.bool, device=self.device)
        final = self.showing(self.steps - 0.5)
        return Step(self.observations, final, action[:, 0].clone(), no, no | (self.steps == 3), ~no)


def process_id(env):
    return os.getpid()


def learner_of(cfg, env=None, device="cpu"):
    shape = as_read_by(cfg, env := env or Target())
    serve = partial(InlineServer, env, shape)
    return cfg.make_learner(LearnerSetup(shape, env, 0, torch.device(device), _serve=serve))


def gaussian_actor(sizes, activation, rng, std):
    return GaussianActor(sizes[0], mlp(sizes, activation, rng, 0.01), sizes[-1], std)


def squashed_actor(sizes, activation, rng, std, limit):
    body = mlp((*sizes[:-1], 2 * sizes[-1]), activation, rng, 0.01, layer_norm=True)
    return SquashedActor(sizes[0], body, sizes[-1], std, limit)


class InlineServer:
    """Takes the place of the collector and the ring: it steps the env when it is asked."""

    def __init__(self, env, shape, actor, rng, horizon, lag):
        self.env, self.actor, self.rng, self.horizon = env, actor, rng, horizon
        self.layout = RowLayout.of(shape)

    @torch.no_grad()
    def take(self):
        env = self.env
        rows = torch.zeros(self.horizon + 1, env.num_envs, self.layout.width, device=env.device)
        ring = Ring(self.layout, rows)
        ring.post_observations(0, env.observations)
        for step in range(self.horizon):
            seen = ring[step].actor_observations.to(self.rng.device)
            actions, log_probs = self.actor.sample(seen, self.rng)
            ring[step].actions.copy_(actions)
            ring[step].log_probs.copy_(log_probs)
            ring.post_outcome(step, env.step(ring[step].actions))
        return ring.copy_out(0, self.horizon, self.rng.device)

    def publish(self):
        pass
