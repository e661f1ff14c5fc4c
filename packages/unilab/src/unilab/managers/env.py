"""The env as terms see it."""

from collections.abc import Mapping
from typing import Protocol, TypeVar

import torch
from torch import Tensor

from unilab.base.bridge import Bridge
from unilab.base.env_config import EnvCfg
from unilab.base.reset_state import ResetTransaction
from unilab.base.state import StateStore
from unilab.base.tensors import Chosen, uniform
from unilab.scene.scene import Scene
from unisim import ScenePlan

T = TypeVar("T")


class Manager(Protocol):
    @property
    def terms(self) -> Mapping[str, object]: ...


class Actions(Manager, Protocol):
    current: Tensor
    previous: Tensor


class Command(Protocol):
    value: Tensor


class Commands(Manager, Protocol):
    def __getitem__(self, name: str) -> Command: ...

    def of_type(self, name: str, kind: type[T]) -> T: ...


class Rewards(Manager, Protocol):
    weights: Tensor
    rates: Tensor


class Terminations(Manager, Protocol):
    terminated: Tensor
    truncated: Tensor
    fired: dict[str, Tensor]


class Env:
    """The first argument of every term.

    Attributes:
        scene: the entities and sensors, as `env.scene["robot"].joint_pos`.
        commands: the command terms, as `env.commands["velocity"].value`.
        actions: `actions.current` and `actions.previous`, as the policy gave them.
        step_dt: seconds per step.
        episode_step: steps since each env's episode began, (num_envs,).
        steps_taken: how often this env has been stepped, as a number on the host.
        total_steps: steps of all envs on all ranks since the run began, a 0-dimensional tensor.
        rng: the source of all randomness, so that a seed fixes the run.
    """

    plan: ScenePlan
    actions: Actions
    commands: Commands
    rewards: Rewards
    terminations: Terminations

    def __init__(self, cfg: EnvCfg, bridge: Bridge, seed: int) -> None:
        self.cfg = cfg
        self.num_envs = cfg.num_envs
        self.device = bridge.device
        self.step_dt = bridge.backend.layout.timestep_s * cfg.substeps
        self.max_episode_steps = max(1, round(cfg.episode_length_s / self.step_dt))
        self.rng = torch.Generator(self.device).manual_seed(seed)
        self.bridge = bridge
        self.state = StateStore()
        self.transaction = ResetTransaction(bridge, self.state)
        self.scene = Scene(cfg.scene, bridge, self.transaction, self.state)
        self.scene.add_ray_sensors(cfg.scene, self.rng, self.step_dt)
        self.episode_step = self.buffer("episode_step", dtype=torch.int64)
        self.steps_taken = 0
        self._is_staggered = False
        self.total_steps = self.keep("total_steps", torch.zeros((), dtype=torch.int64))

    def buffer(self, name: str, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        """Zeros of shape (num_envs, *shape) that checkpoints keep. Change them in place only."""
        return self.keep(name, torch.zeros(self.num_envs, *shape, dtype=dtype))

    def keep(self, name: str, tensor: Tensor) -> Tensor:
        """Put `tensor` on the env's device and in its checkpoints. Change it in place only."""
        return self.state.keep(name, tensor.to(self.device))

    def chosen(self, mask: Tensor) -> Chosen:
        """Those to draw for. Outside a training that is all, so that an evaluation's draws for one
        env do not depend on how many others reset at a step."""
        return Chosen(mask, takes_all=not self._is_staggered)

    def rand(self, *shape: int) -> Tensor:
        """Uniform draws from [0, 1), of shape (num_envs, *shape)."""
        return torch.rand(self.num_envs, *shape, generator=self.rng, device=self.device)

    def randn(self, *shape: int) -> Tensor:
        """Standard normal draws, of shape (num_envs, *shape)."""
        return torch.randn(self.num_envs, *shape, generator=self.rng, device=self.device)

    def uniform(self, *ranges: tuple[float, float]) -> Tensor:
        """One draw from each (low, high), of shape (num_envs, len(ranges))."""
        return uniform(self.rng, self.num_envs, ranges)
