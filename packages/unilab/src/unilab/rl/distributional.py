"""Critics that predict a distribution of returns over evenly spaced values, the atoms."""

from collections.abc import Sequence
from itertools import pairwise
from math import sqrt

import torch
from torch import Tensor, nn

from unilab.rl.networks import ACTIVATIONS, Activation
from unilab.rl.ranks import Ranks


class Critics(nn.Module):
    """`count` networks with LayerNorm, run as one. (batch, inputs) -> (count, batch, atoms)."""

    def __init__(
        self, count: int, sizes: Sequence[int], activation: Activation, rng: torch.Generator
    ) -> None:
        super().__init__()
        self.weights = nn.ParameterList(
            torch.empty(count, inputs, outputs).uniform_(-1, 1, generator=rng) * sqrt(3 / inputs)
            for inputs, outputs in pairwise(sizes)
        )
        self.weights[-1].data *= 0.1
        self.biases = nn.ParameterList(torch.zeros(count, 1, outputs) for outputs in sizes[1:])
        self._activation, self._count = ACTIVATIONS[activation](), count

    def forward(self, inputs: Tensor) -> Tensor:
        """The logits."""
        x = inputs.expand(self._count, -1, -1)
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if depth:
                x = self._activation(nn.functional.layer_norm(x, x.shape[-1:]))
            x = torch.baddbmm(bias, x, weight)
        return x


class Ensemble(nn.ModuleList):
    """Any networks in the place of `Critics`."""

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.stack([critic(inputs) for critic in self])


class Support(nn.Module):
    """The atoms. They span the discounted returns seen so far, so no task has to state a range."""

    bounds: Tensor
    fractions: Tensor

    def __init__(self, atoms: int) -> None:
        super().__init__()
        self.register_buffer("bounds", torch.tensor([-1e-3, 1e-3]))
        self.register_buffer("fractions", torch.linspace(0, 1, atoms), persistent=False)

    @property
    def atoms(self) -> Tensor:
        return torch.lerp(self.bounds[0], self.bounds[1], self.fractions)

    def widen(self, returns: Tensor, ranks: Ranks) -> None:
        """Reach a fifth beyond `returns`, since a better policy will earn more than they show."""
        lowest, highest = ranks.max(torch.stack([-returns.min(), returns.max()])) * 1.2
        self.bounds.copy_(torch.stack([self.bounds[0].fmin(-lowest), self.bounds[1].fmax(highest)]))


def project(probabilities: Tensor, rewards: Tensor, discounts: Tensor, atoms: Tensor) -> Tensor:
    """The distribution of reward + discount * return, on the same atoms.

    Each atom's probability goes to the two atoms around its new value, in the shares that keep the
    mean. What falls beyond either end goes to that end.
    """
    last = len(atoms) - 1
    per_value = last / (atoms[-1] - atoms[0])
    first_places = ((rewards - atoms[0]) * per_value)[:, None]
    places = torch.addcmul(first_places, discounts[:, None], atoms * per_value).clamp_(0, last)
    below = places.long().clamp_(0, last - 1)  # which also keeps a NaN from becoming an index
    upper = (places - below) * probabilities
    result = torch.zeros_like(probabilities).scatter_add_(1, below, probabilities - upper)
    return result.scatter_add_(1, below + 1, upper)
