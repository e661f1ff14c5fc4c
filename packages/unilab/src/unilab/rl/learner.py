"""What the training loop asks of a learner, and the settings that all learners have."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn

from unilab.base.schema import Cfg, Count, Positive, Share
from unilab.rl.networks import Activation, Actor
from unilab.rl.optimizer import Adam
from unilab.rl.ranks import Ranks

Widths = Annotated[tuple[Annotated[Count, Field(le=16_384)], ...], Field(max_length=32)]
Steps = Annotated[Count, Field(le=100_000)]
Lag = Annotated[Count, Field(le=100)]


class LearnerCfg(Cfg):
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


class Learner(ABC):
    """Attributes:
    parts: everything that has a state, by name. It is the same on every rank.
    rng: this rank's source of randomness, on the learner's device.
    """

    actor: Actor
    parts: dict[str, nn.Module | Adam]

    def __init__(self, seed: int, device: torch.device, ranks: Ranks) -> None:
        self.device, self.ranks = device, ranks
        self.rng = torch.Generator(device).manual_seed(ranks.seed(seed + 1))

    @abstractmethod
    def iterate(self, progress: float) -> dict[str, Tensor]:
        """Learn from `horizon` more steps of every env. `progress` is the budget's spent share."""

    @property
    def optimizers(self) -> list[Adam]:
        return [part for part in self.parts.values() if isinstance(part, Adam)]

    @property
    def skipped_updates(self) -> Tensor:
        return torch.stack([optimizer.skipped for optimizer in self.optimizers]).sum()

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self.parts.items()}

    def load_state_dict(self, saved: Mapping[str, Any]) -> None:
        for name, part in self.parts.items():
            part.load_state_dict(saved[name])
