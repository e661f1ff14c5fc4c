"""The networks. Each holds its own observation normalizer, so that it cannot be left behind."""

from collections.abc import Sequence
from itertools import pairwise
from math import log, sqrt
from typing import Literal

import torch
from torch import Tensor, nn

Activation = Literal["elu", "relu", "silu", "tanh"]

_ACTIVATIONS = {"elu": nn.ELU, "relu": nn.ReLU, "silu": nn.SiLU, "tanh": nn.Tanh}
_CLIP = 10.0
LOG_STD_RANGE = (log(0.01), log(2.0))


class Normalizer(nn.Module):
    """(x - mean) / (std + 0.01), clipped to ±10, from the moments of all that `update` has seen.

    Samples are clipped in the same way before they count. Otherwise one object flung a kilometre
    would inflate a variance for good, and blind the policy to that input.
    """

    mean: Tensor
    var: Tensor
    count: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("var", torch.ones(size))
        self.register_buffer("count", torch.zeros((), dtype=torch.int64))

    def forward(self, x: Tensor) -> Tensor:
        return ((x - self.mean) / self._spread).clamp(-_CLIP, _CLIP)

    @property
    def _spread(self) -> Tensor:
        return self.var.sqrt() + 0.01

    @torch.no_grad()
    def update(self, batch: Tensor) -> None:
        """Merge in the moments of `batch` (samples, size), unless they are not finite."""
        reach = torch.where(self.count > 0, _CLIP * self._spread, torch.inf)
        batch = batch.clamp(self.mean - reach, self.mean + reach)
        shift = batch.mean(0) - self.mean
        var = (batch - (self.mean + shift)).square().mean(0)
        sound = var.sum().isfinite()
        self.count += len(batch) * sound
        share = len(batch) / self.count
        merged = torch.lerp(self.var, var, share) + share * (1 - share) * shift.square()
        self.var.copy_(torch.where(sound, merged, self.var))
        self.mean += torch.where(sound, share * shift, 0.0)


def mlp(
    sizes: Sequence[int], activation: Activation, rng: torch.Generator, last_gain: float = 1.0
) -> nn.Sequential:
    """Linear layers between `sizes`, drawn from `rng` alone, with no activation after the last."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes):
        with torch.random.fork_rng(devices=[]):  # leave the caller's global generator as it was
            linear = nn.Linear(inputs, outputs)
        nn.init.uniform_(linear.weight, -sqrt(3 / inputs), sqrt(3 / inputs), generator=rng)
        nn.init.zeros_(linear.bias)
        layers += [linear, _ACTIVATIONS[activation]()]
    linear.weight.data *= last_gain
    return nn.Sequential(*layers[:-1])


class NormalizedMlp(nn.Module):
    def __init__(
        self,
        sizes: Sequence[int],
        activation: Activation,
        rng: torch.Generator,
        last_gain: float = 1.0,
    ) -> None:
        super().__init__()
        self.normalizer = Normalizer(sizes[0])
        self.layers = mlp(sizes, activation, rng, last_gain)

    def forward(self, observation: Tensor) -> Tensor:
        output: Tensor = self.layers(self.normalizer(observation))
        return output


class GaussianActor(NormalizedMlp):
    """Calling it gives the mean action. The spread is one learned number for each action."""

    def __init__(
        self, sizes: Sequence[int], activation: Activation, rng: torch.Generator, std: float
    ) -> None:
        super().__init__(sizes, activation, rng, last_gain=0.01)
        self.log_std = nn.Parameter(torch.full((sizes[-1],), log(std)))

    @torch.no_grad()
    def bound_std(self) -> None:
        self.log_std.clamp_(*LOG_STD_RANGE)


def gaussian_log_prob(action: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
    """Up to a constant, which cancels in every ratio."""
    return -0.5 * ((action - mean) * (-log_std).exp()).square().sum(-1) - log_std.sum(-1)


def gaussian_kl(old_mean: Tensor, old_log_std: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
    """KL(old || new) for each sample."""
    spread = ((2 * old_log_std).exp() + (old_mean - mean).square()) * (-2 * log_std).exp()
    return (log_std - old_log_std + 0.5 * (spread - 1)).sum(-1)
