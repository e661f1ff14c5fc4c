"""What the training loop asks of a learner, and the settings that all learners have."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from unilab.base.errors import ConfigError
from unilab.base.parameters import blaming
from unilab.base.schema import Cfg, Count, Positive, Share
from unilab.rl.custom_networks import NetworkCfg, Width, drawing_from
from unilab.rl.env import EnvShape, VecEnv, shape_of
from unilab.rl.networks import Activation, Network, mlp
from unilab.rl.optimizer import Adam
from unilab.rl.ranks import ALONE, Ranks
from unilab.rl.stages import MEMORY, Eyes, Memory, MemoryKind, Staged
from unilab.rl.symmetry import Symmetry

Widths = Annotated[tuple[Width, ...], Field(max_length=32)]
Steps = Annotated[Count, Field(le=100_000)]
Lag = Annotated[Count, Field(le=100)]


@dataclass(frozen=True)
class LearnerSetup:
    """What a learner is made from. `device` is where it computes, and `shape.device` the env's.

    `env` is to be stepped by the learner. An asynchronous learner of ours has `_serve` instead.
    """

    shape: EnvShape
    env: VecEnv | None
    seed: int = 0
    device: torch.device = torch.device("cpu")
    ranks: Ranks = ALONE
    _serve: Callable[..., Any] | None = None
    _symmetry: Symmetry | None = None
    _teacher: Network | None = None


class LearnerCfg(Cfg):
    """The keys of `algo`. A subclass adds its own, and makes its learner."""

    _runtime: ClassVar[Literal["inline", "on_policy", "off_policy"]] = "inline"

    name: str  #: Set by `algo=NAME`
    actor: NetworkCfg = NetworkCfg()  #: The policy's network
    critic: NetworkCfg = NetworkCfg()  #: The critic's network
    actor_hidden: Widths = (128, 64)  #: Widths of the actor's hidden layers
    critic_hidden: Widths = (128, 64)  #: Widths of the critic's hidden layers
    activation: Activation = "silu"  #: On a CPU, `elu` and `tanh` cost several times as much
    normalize_observations: bool = True  #: By running means and variances
    horizon: Steps = 16  #: Steps of every env in one iteration
    gamma: Share = 0.97  #: Discount for each step
    learning_rate: Positive = 1e-3  #: Where it adapts, its first value. For SAC, the actor's
    #: Over this last share of the budget, the rate (or `target_kl`) falls to a tenth
    cooldown: Share = 0.3

    def pace(self, progress: float) -> float:
        """Over the last `cooldown` of the budget, steps shrink to a tenth to settle the policy."""
        return max(0.1, min(1.0, (1 - progress) / self.cooldown)) if self.cooldown else 1.0

    @abstractmethod
    def make_learner(self, setup: LearnerSetup) -> "Learner": ...

    def make_actor(self, shape: EnvShape, rng: torch.Generator) -> Network:
        """The network that is evaluated and exported, with the weights of `parts["actor"]`."""
        body = self._body("actor", shape.actor_inputs, shape.action_dim, rng)
        return Network(sum(shape.actor_inputs.values()), body)

    def make_critic(self, shape: EnvShape, rng: torch.Generator) -> Network:
        """With one output, an observation's value."""
        body = self._body("critic", shape.critic_inputs, 1, rng)
        return Network(sum(shape.critic_inputs.values()), body)

    def _body(
        self,
        role: str,
        inputs: dict[str, int],
        outputs: int,
        rng: torch.Generator,
        layer_norm: bool = False,
    ) -> nn.Module:
        is_actor = role == "actor"
        chosen, hidden = (
            (self.actor, self.actor_hidden) if is_actor else (self.critic, self.critic_hidden)
        )

        def head(inputs: dict[str, int]) -> nn.Module:
            if chosen.func:
                return chosen.build(f"algo.{role}", inputs, outputs, rng)
            sizes = (sum(inputs.values()), *hidden, outputs)
            return mlp(sizes, self.activation, rng, 0.01 if is_actor else 0.1, layer_norm)

        kind, units = self._memory if is_actor else (None, 0)
        if not (chosen.images or kind):
            return head(inputs)
        with blaming(f"algo.{role}.images"), drawing_from(rng):
            eyes = Eyes(inputs, chosen.images, chosen.channels, chosen.features)
            memory = Memory(kind, sum(eyes.outputs.values()), units) if kind else None
        return Staged(eyes, memory, head(with_memory(eyes.outputs, units if kind else 0)))

    @property
    def _memory(self) -> tuple[MemoryKind | None, int]:
        return None, 0


class RememberingCfg(LearnerCfg):
    """Of the learners whose policy may have a memory."""

    #: Gives the policy a memory, which it learns to use over `horizon` steps at a time
    memory: MemoryKind | None = None
    memory_units: Annotated[Count, Field(le=4096)] = 64  #: The memory's width

    @property
    def _memory(self) -> tuple[MemoryKind | None, int]:
        return self.memory, self.memory_units


def with_memory(inputs: dict[str, int], size: int) -> dict[str, int]:
    if size and MEMORY in inputs:
        raise ConfigError(f"with algo.memory, no group may be called {MEMORY}; rename it")
    return inputs | ({MEMORY: size} if size else {})


def actor_groups(cfg: LearnerCfg) -> tuple[str, ...]:
    return cfg.actor.groups or ("actor",)


def critic_groups(cfg: LearnerCfg, present: Collection[str]) -> tuple[str, ...]:
    return cfg.critic.groups or (("critic",) if "critic" in present else actor_groups(cfg))


def as_read_by(cfg: LearnerCfg, env: VecEnv | EnvShape) -> EnvShape:
    """An env's shape, with the groups that this learner's networks read."""
    shape = env if isinstance(env, EnvShape) else shape_of(env)
    critics = critic_groups(cfg, shape.observation_dims)
    return replace(shape, actor_groups=actor_groups(cfg), critic_groups=critics)


class Learner(ABC):
    """Attributes:
    parts: everything with a `state_dict`, by name, the "actor" among them. All ranks agree.
    rng: this rank's source of randomness, on the learner's device.
    _carried: what this rank carries along in its envs' episodes, such as the policy's memory.
    """

    parts: dict[str, Any]

    def __init__(self, setup: LearnerSetup) -> None:
        self.device, self.ranks = setup.device, setup.ranks
        self._carried: dict[str, Tensor] = {}
        self.rng = torch.Generator(setup.device).manual_seed(setup.ranks.seed(setup.seed + 1))

    @abstractmethod
    def iterate(self, progress: float) -> dict[str, Tensor]:
        """Learn from `horizon` more steps of every env. `progress` is the budget's spent share.

        What it returns is logged under `learner/`.
        """

    def set_learning_rate(self, rate: float) -> None:
        """Called when a resume changes `algo.learning_rate`. It sets the first optimizer's."""
        for part in self.parts.values():
            if isinstance(part, Adam):
                part.rate.fill_(rate)
                return
            if isinstance(part, torch.optim.Optimizer):
                for group in part.param_groups:
                    group["lr"] = rate
                return

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self.parts.items()}

    def load_state_dict(self, saved: Mapping[str, Any]) -> None:
        for name, part in self.parts.items():
            part.load_state_dict(saved[name])
