"""The networks. Each holds its own observation normalizer, so that it cannot be left behind."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from math import atanh, log, sqrt, tau
from typing import Literal

import torch
from torch import Tensor, nn

from unilab.base.kernel import kernel_for
from unilab.rl import fused
from unilab.rl.ranks import ALONE, Ranks
from unilab.rl.stages import Staged

Activation = Literal["elu", "relu", "silu", "tanh"]

ACTIVATIONS = {"elu": nn.ELU, "relu": nn.ReLU, "silu": nn.SiLU, "tanh": nn.Tanh}
NORMALIZED_LIMIT = 10.0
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
        return ((x - self.mean) / self.spread).clamp(-NORMALIZED_LIMIT, NORMALIZED_LIMIT)

    @property
    def spread(self) -> Tensor:
        return self.var.sqrt() + 0.01

    @torch.no_grad()
    def update(self, batch: Tensor, ranks: Ranks = ALONE) -> None:
        """Merge in the moments of every rank's `batch` (samples, size), if they are finite."""
        is_new = (self.mean == 0) & (self.var == 1)  # also an input that a warm start has added
        reach = torch.where(~is_new, NORMALIZED_LIMIT * self.spread, torch.inf)
        if batch.shape[1:] == self.mean.shape and kernel_for(batch, self.mean):
            first, second = ranks.mean(fused.moments(batch, self.mean, reach))
            shift, var = first.float(), (second - first.square()).clamp(min=0).float()
        else:
            batch = batch.clamp(self.mean - reach, self.mean + reach)
            shift = ranks.mean(batch.mean(0)) - self.mean
            var = ranks.mean((batch - (self.mean + shift)).square().mean(0))
        sound = var.sum().isfinite()
        self.count += len(batch) * ranks.size * sound
        share = torch.where(is_new, 1.0, len(batch) * ranks.size / self.count)
        merged = torch.lerp(self.var, var, share) + share * (1 - share) * shift.square()
        self.var.copy_(torch.where(sound, merged, self.var))
        self.mean += torch.where(sound, share * shift, 0.0)


class Mlp(nn.Sequential):
    """Our own body, whose layers the ONNX writer and the fast update know."""


def mlp(
    sizes: Sequence[int],
    activation: Activation,
    rng: torch.Generator,
    last_gain: float = 1.0,
    layer_norm: bool = False,
) -> Mlp:
    """Linear layers between `sizes`, drawn from `rng` alone, with no activation after the last."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes):
        with torch.random.fork_rng(devices=[]):  # leave the caller's global generator as it was
            linear = nn.Linear(inputs, outputs)
        nn.init.uniform_(linear.weight, -sqrt(3 / inputs), sqrt(3 / inputs), generator=rng)
        nn.init.zeros_(linear.bias)
        if layers:
            layers += [nn.LayerNorm(inputs, elementwise_affine=False)] * layer_norm
            layers.append(ACTIVATIONS[activation]())
        layers.append(linear)
    linear.weight.data *= last_gain
    return Mlp(*layers)


class Network(nn.Module):
    """A normalizer and a body, from its observation groups side by side to its outputs.

    Calling it is `compute(normalizer(observations))`. A learner that goes over one batch many times
    may normalize that once.
    """

    def __init__(self, inputs: int, body: nn.Module) -> None:
        super().__init__()
        self.normalizer, self.layers = Normalizer(inputs), body

    def forward(self, observations: Tensor) -> Tensor:
        return self.compute(self.normalizer(observations))

    def compute(self, normalized: Tensor) -> Tensor:
        output: Tensor = self.layers(normalized)
        return output

    @property
    def memory_size(self) -> int:
        """How many numbers it carries from step to step. They are zeros when an episode starts."""
        memory = self.layers.memory if isinstance(self.layers, Staged) else None
        return 0 if memory is None else memory.size

    def recall(self, observations: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The output and the next memory, of a network with or without one."""
        if isinstance(self.layers, Staged) and self.memory_size:
            return self.layers.step(self.normalizer(observations), memory)
        return self(observations), memory

    def _unroll(self, normalized: Tensor, memory: Tensor, ended: Tensor) -> Tensor:
        """`compute` over (steps, envs, inputs), from `memory`."""
        if isinstance(self.layers, Staged) and self.memory_size:
            return self.layers.unroll(normalized, memory, ended)
        return self.compute(normalized)


def infer(
    network: Network, observations: Tensor, threads: int, normalized: Tensor | None = None
) -> Tensor:
    """A call on a network that is as we made it, in the kernel if it can. Fills `normalized`."""
    mean, var = network.normalizer.mean, network.normalizer.var
    if (
        not torch.is_grad_enabled()
        and kernel_for(observations, mean)
        and observations.shape[-1:] == mean.shape
        and (spec := kernel_spec(network)) is not None
    ):
        limit = NORMALIZED_LIMIT
        return fused.forward(spec, (mean, var), limit, observations, normalized, threads)
    inputs = network.normalizer(observations)
    return network.compute(inputs if normalized is None else normalized.copy_(inputs))


def kernel_spec(network: Network) -> fused.MlpSpec | None:
    """The network as the kernel takes it, if it does."""
    is_plain = type(network.layers) is Mlp and type(network).compute is Network.compute
    return fused.mlp_spec(list(network.layers.children())) if is_plain else None


class Actor(Network, ABC):
    """A policy that can explore. Calling it gives the action without exploration."""

    @abstractmethod
    def sample(self, observation: Tensor, rng: torch.Generator) -> tuple[Tensor, Tensor]:
        """An exploring action and its log-probability."""


class GaussianActor(Actor):
    """The spread is one learned number for each action."""

    def __init__(self, inputs: int, body: nn.Module, actions: int, std: float) -> None:
        super().__init__(inputs, body)
        self.log_std = nn.Parameter(torch.full((actions,), log(std)))

    def sample(self, observation: Tensor, rng: torch.Generator) -> tuple[Tensor, Tensor]:
        """The log-probability is `gaussian_log_prob`'s."""
        mean = infer(self, observation, 1)
        noise = torch.randn(mean.shape, generator=rng, device=mean.device)
        log_prob = -0.5 * noise.square().sum(-1) - self.log_std.sum()
        return torch.addcmul(mean, noise, self.log_std.exp()), log_prob

    @torch.no_grad()
    def bound_std(self) -> None:
        self.log_std.clamp_(*LOG_STD_RANGE)


class SquashedActor(Actor):
    """limit * tanh(a Gaussian), whose mean and bounded spread both depend on the observation."""

    def __init__(
        self, inputs: int, body: nn.Module, actions: int, std: float, limit: float
    ) -> None:
        """`body` has two outputs for each action."""
        super().__init__(inputs, body)
        self.limit, self._action_dim = limit, actions
        low, high = LOG_STD_RANGE
        self._middle, self._reach = (high + low) / 2, (high - low) / 2
        start = (log(std / limit) - self._middle) / self._reach
        self._start = atanh(max(-0.99, min(0.99, start)))

    def compute(self, normalized: Tensor) -> Tensor:
        return self.limit * super().compute(normalized)[..., : self._action_dim].tanh()

    def sample(self, observation: Tensor, rng: torch.Generator) -> tuple[Tensor, Tensor]:
        """The log-probability is that of the action as a share of the limit."""
        mean, spread = super().compute(self.normalizer(observation)).chunk(2, dim=-1)
        log_std = (spread + self._start).tanh() * self._reach + self._middle
        noise = torch.randn(mean.shape, generator=rng, device=mean.device)
        raw = torch.addcmul(mean, noise, log_std.exp())
        log_slope = 2 * (log(2) - raw - nn.functional.softplus(-2 * raw))  # log(1 - tanh²)
        log_probs = -0.5 * (noise.square() + log(tau)) - log_std - log_slope
        return self.limit * raw.tanh(), log_probs.sum(-1)


def gaussian_log_prob(action: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
    """Up to a constant, which cancels in every ratio."""
    return -0.5 * ((action - mean) * (-log_std).exp()).square().sum(-1) - log_std.sum(-1)


def gaussian_kl(old_mean: Tensor, old_log_std: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
    """KL(old || new) for each sample."""
    spread = ((2 * old_log_std).exp() + (old_mean - mean).square()) * (-2 * log_std).exp()
    return (log_std - old_log_std + 0.5 * (spread - 1)).sum(-1)
