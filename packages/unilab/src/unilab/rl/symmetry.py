"""Ties an MLP's weights so that it treats left and right alike.

Mirroring permutes the observations and the actions, and flips some signs. Hidden units are paired
two by two, and weights are kept to those that commute with the mirror. That costs no extra pass,
and the network is still a plain MLP.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

from unilab.rl.networks import Network, Normalizer


@dataclass(frozen=True)
class Mirror:
    """Place i of the mirrored vector is `signs[i] * vector[sources[i]]`. Twice is the identity."""

    sources: Tensor
    signs: Tensor

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Of vectors side by side."""
        sources, start = [], 0
        for part in parts:
            sources.append(part.sources + start)
            start += len(part.sources)
        return cls(torch.cat(sources), torch.cat([part.signs for part in parts]))

    @classmethod
    def in_pairs(cls, size: int) -> Self:
        return cls((torch.arange(size) ^ 1).clamp(max=size - 1), torch.ones(size))

    def __call__(self, values: Tensor) -> Tensor:
        return values.index_select(-1, self.sources) * self.signs

    def to(self, device: torch.device) -> "Mirror":
        return Mirror(self.sources.to(device), self.signs.to(device))

    def symmetric(self, values: Tensor) -> Tensor:
        """The nearest vector that is its own mirror image."""
        return self(values).add_(values).mul_(0.5)


@dataclass(frozen=True)
class Symmetry:
    """How an env's action and each of its observation groups mirror."""

    action: Mirror
    observations: dict[str, Mirror]

    def of_groups(self, groups: Sequence[str]) -> Mirror:
        return Mirror.joined([self.observations[group] for group in groups])


def mirror_of_weights(network: Network, inputs: Mirror, outputs: Mirror) -> Mirror:
    """Of an MLP's parameters, flat and in their order."""
    linears, parts = [m for m in network.layers.children() if isinstance(m, nn.Linear)], []
    for layer in linears:
        units = outputs if layer is linears[-1] else Mirror.in_pairs(layer.out_features)
        sources = units.sources[:, None] * layer.in_features + inputs.sources
        parts += [Mirror(sources.flatten(), units.signs.outer(inputs.signs).flatten()), units]
        inputs = units
    return Mirror.joined(parts)


@torch.no_grad()
def tie(weights: Tensor, mirror: Mirror) -> None:
    """Let each weight's first twin stand for both, which keeps their spread as it was drawn."""
    is_first = mirror.sources >= torch.arange(len(weights), device=weights.device)
    weights.copy_(mirror.symmetric(weights.where(is_first, mirror(weights))))


@torch.no_grad()
def balance(normalizer: Normalizer, mirror: Mirror) -> None:
    """Give it the moments that it would have, had it seen every sample's mirror image too."""
    mean, var = mirror.symmetric(normalizer.mean), normalizer.var
    var = var + (normalizer.mean - mean).square()
    normalizer.var.copy_((var + var.index_select(0, mirror.sources)) / 2)
    normalizer.mean.copy_(mean)
