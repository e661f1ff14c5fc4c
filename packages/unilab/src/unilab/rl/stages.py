"""What may come before a network's MLP: convolutions over its images, and then a memory."""

from collections.abc import Mapping, Sequence
from typing import Literal

import torch
from torch import Tensor, nn

from unilab.base.errors import ConfigError

MemoryKind = Literal["gru", "lstm"]
MEMORY = "memory"
"""The name under which a body is given the memory's output, beside its groups."""


class Encoder(nn.Sequential):
    """From a stack of images, flat, to `features`. Each convolution halves rows and columns."""

    def __init__(self, shape: tuple[int, int, int], channels: Sequence[int], features: int) -> None:
        layers: list[nn.Module] = [nn.Unflatten(1, shape)]
        depth, rows, columns = shape
        for count in channels:
            layers += [nn.Conv2d(depth, count, 3, stride=2, padding=1), nn.ReLU()]
            depth, rows, columns = count, (rows + 1) // 2, (columns + 1) // 2
        super().__init__(*layers, nn.Flatten(), nn.Linear(depth * rows * columns, features))


class Eyes(nn.Module):
    """Replaces each group that is an image with its encoder's features.

    Attributes:
        inputs, outputs: each group's size, before and after.
    """

    def __init__(
        self,
        inputs: Mapping[str, int],
        images: Mapping[str, tuple[int, int]],
        channels: Sequence[int],
        features: int,
    ) -> None:
        super().__init__()
        self.inputs, self.images = dict(inputs), list(images)
        self.outputs = self.inputs | dict.fromkeys(images, features)
        self.encoders = nn.ModuleList()
        for group, (rows, columns) in images.items():
            if group not in inputs:
                raise ConfigError(f"the network does not read {group!r}; add it to its groups")
            if inputs[group] % (rows * columns):
                raise ConfigError(
                    f"the group {group!r} has {inputs[group]} numbers, which are no images of "
                    f"{rows} by {columns}; keep only the camera in it, and give its resolution"
                )
            shape = inputs[group] // (rows * columns), rows, columns
            self.encoders.append(Encoder(shape, channels, features))

    def forward(self, joined: Tensor) -> Tensor:
        if not self.images:
            return joined
        parts = dict(zip(self.inputs, joined.split(list(self.inputs.values()), -1), strict=True))
        for group, encoder in zip(self.images, self.encoders, strict=True):
            rows = parts[group].reshape(-1, self.inputs[group])
            parts[group] = encoder(rows).unflatten(0, joined.shape[:-1])
        return torch.cat(list(parts.values()), dim=-1)


class Memory(nn.Module):
    """A GRU or an LSTM. Its state is one row: its output, and for an LSTM then its cells."""

    def __init__(self, kind: MemoryKind, inputs: int, units: int) -> None:
        super().__init__()
        self.kind, self.units = kind, units
        self.size = units * (2 if kind == "lstm" else 1)
        self.cell = (nn.LSTMCell if kind == "lstm" else nn.GRUCell)(inputs, units)
        self.cell.bias_hh.data[units : 2 * units] += 1  # the gate that keeps, so that it starts to

    def forward(self, features: Tensor, state: Tensor) -> Tensor:
        if self.kind == "gru":
            return self.cell(features, state)
        return torch.cat(self.cell(features, state.chunk(2, dim=1)), dim=1)


class Staged(nn.Module):
    """Eyes, a memory if any, and a head, which gets what the eyes give and the memory's output."""

    def __init__(self, eyes: Eyes, memory: Memory | None, head: nn.Module) -> None:
        super().__init__()
        self.eyes, self.memory, self.head = eyes, memory, head

    def forward(self, normalized: Tensor) -> Tensor:
        if self.memory is not None:
            raise TypeError("this network has a memory; call its `recall(observations, memory)`")
        return self.head(self.eyes(normalized))

    def step(self, normalized: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The output, and the next state."""
        assert self.memory is not None
        state = self.memory(features := self.eyes(normalized), state)
        return self.head(torch.cat([features, state[:, : self.memory.units]], dim=1)), state

    def unroll(self, normalized: Tensor, state: Tensor, ended: Tensor) -> Tensor:
        """`step` along the first axis, from `state`, which is cleared after a step that `ended`."""
        assert self.memory is not None
        features, outputs = self.eyes(normalized), []
        for row, goes_on in zip(features, ~ended[..., None], strict=True):
            state = self.memory(row, state)
            outputs.append(state[:, : self.memory.units])
            state = state * goes_on
        return self.head(torch.cat([features, torch.stack(outputs)], dim=2))
