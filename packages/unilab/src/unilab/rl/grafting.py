"""Moves a trained policy into a new network, which then acts as the old one did.

Every row and column of a weight has a label, and weights go to the same labels. A new column gets
zeros, so a new input or unit has no effect. A new unit keeps the incoming weights that it was
drawn with, so that it can learn.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from unilab.base.errors import ConfigError
from unilab.rl.networks import Mlp, Network, SquashedActor
from unilab.rl.stages import Staged

_MOST_SAMPLES = 100_000  # that the old moments count for, so that they follow the new task


class Unit(NamedTuple):
    """An input or an action of x stands for `origin + size * x` on the robot."""

    size: float = 1.0
    origin: float = 0.0


@dataclass(frozen=True)
class Labels:
    """What a network's inputs, group by group, and its actions are."""

    inputs: Mapping[str, Mapping[str, Unit]]
    actions: Mapping[str, Unit]

    @property
    def joined(self) -> dict[str, Unit]:
        return {name: unit for group in self.inputs.values() for name, unit in group.items()}


@dataclass(frozen=True)
class _Layer:
    weight: Tensor
    bias: Tensor
    rows: Sequence[str]
    columns: Sequence[str]


@torch.no_grad()
def graft(old: Network, old_labels: Labels, new: Network, labels: Labels) -> None:
    """Raises unless everything of `old` has a place in `new`."""
    if (was := _kind(old)) != (now := _kind(new)):
        raise ConfigError(f"its policy is {was}, and this one {now}; make them alike")
    inputs, old_inputs = labels.joined, old_labels.joined
    places = _places(old_inputs, inputs)
    _places(old_labels.actions, labels.actions)
    growth, shift = torch.tensor([_change(u, inputs[name]) for name, u in old_inputs.items()]).T
    ours, theirs = new.normalizer, old.normalizer
    ours.mean[places], ours.var[places] = theirs.mean * growth + shift, theirs.var * growth.square()
    ours.count.copy_(theirs.count.clamp(max=_MOST_SAMPLES))
    rescaled = (ours.spread[places] / (theirs.spread * growth)).tolist()
    by_column = dict(zip(old_inputs, rescaled, strict=True))
    by_row = {name: _change(u, labels.actions[name]) for name, u in old_labels.actions.items()}
    if isinstance(new, SquashedActor) and set(by_row.values()) != {(1, 0)}:
        raise ConfigError("SAC's actions are bounded, so they must keep their scale and centre")

    if not isinstance(_head(new), Mlp):
        if labels != old_labels or [*inputs, *labels.actions] != [*old_inputs, *old_labels.actions]:
            raise ConfigError("a network of your own needs the same observations and actions")
        _copy(old.layers, new.layers, "algo.actor")
        return
    for group, encoder in _encoders(old).items():
        if group not in _encoders(new) or old_labels.inputs[group] != labels.inputs[group]:
            raise ConfigError(f"its image {group!r} must stay as it is, in algo.actor.images")
        _copy(encoder, _encoders(new)[group], f"the encoder of {group!r}")
    layers = dict(_layers(new, labels))
    is_normalized = any(isinstance(layer, nn.LayerNorm) for layer in new.modules())
    for name, source in _layers(old, old_labels):
        if (target := layers.get(name)) is None:
            raise ConfigError(f"this policy lacks its {name}; set algo.memory as it was")
        rows, columns = _places(source.rows, target.rows), _places(source.columns, target.columns)
        if is_normalized and len(rows) < len(target.rows) and target is not [*layers.values()][-1]:
            raise ConfigError("LayerNorm would let new units move the old; keep algo.actor_hidden")
        gains, offsets = torch.tensor([by_row.get(row, (1.0, 0.0)) for row in source.rows]).T
        weight = torch.zeros(len(rows), len(target.columns))
        weight[:, columns] = source.weight * torch.tensor(
            [by_column.get(c, 1.0) for c in source.columns]
        )
        target.weight[rows], target.bias[rows] = (
            weight * gains[:, None],
            source.bias * gains + offsets,
        )


def _change(old: Unit, new: Unit) -> tuple[float, float]:
    """The factor and then the offset that take a number from the old unit to the new."""
    return old.size / new.size, (old.origin - new.origin) / new.size


def _head(network: Network) -> nn.Module:
    return network.layers.head if isinstance(network.layers, Staged) else network.layers


def _encoders(network: Network) -> dict[str, nn.Module]:
    eyes = network.layers.eyes if isinstance(network.layers, Staged) else None
    return dict(zip(eyes.images, eyes.encoders, strict=True)) if eyes else {}


def _kind(network: Network) -> str:
    """What must be the same in both."""
    head, kind = _head(network), "a network of your own"
    if isinstance(head, Mlp):
        between = {type(layer).__name__ for layer in head} - {"Linear"}
        hidden = sum(isinstance(layer, nn.Linear) for layer in head) - 1
        kind = f"an MLP of {hidden} hidden layers with {' and '.join(sorted(between)) or 'nothing'}"
    return kind + (f", bounded at {network.limit:g}" if isinstance(network, SquashedActor) else "")


def _layers(network: Network, labels: Labels) -> Iterator[tuple[str, _Layer]]:
    def units(what: str, count: int) -> list[str]:
        return [f"unit {index + 1} of {what}" for index in range(count)]

    body, columns = network.layers, list[str]()
    for group, inputs in labels.inputs.items():
        if isinstance(body, Staged) and group in body.eyes.images:
            columns += units(f"the encoder of {group}", body.eyes.outputs[group])
        else:
            columns += inputs
    if isinstance(body, Staged) and (memory := body.memory) is not None:
        cell, own = memory.cell, units("the memory (algo.memory_units)", memory.units)
        gates = range(len(cell.bias_ih) // memory.units)
        rows = [f"{unit}, gate {gate + 1}" for gate in gates for unit in own]
        yield memory.kind, _Layer(cell.weight_ih, cell.bias_ih, rows, columns)
        yield f"{memory.kind} loop", _Layer(cell.weight_hh, cell.bias_hh, rows, own)
        columns = columns + own
    linears = [layer for layer in _head(network).children() if isinstance(layer, nn.Linear)]
    for depth, layer in enumerate(linears):
        rows = units(f"hidden layer {depth + 1} (algo.actor_hidden)", layer.out_features)
        if layer is linears[-1]:
            rows = [*labels.actions, *(f"the spread of {name}" for name in labels.actions)]
        yield f"layer {depth}", _Layer(layer.weight, layer.bias, rows[: len(layer.bias)], columns)
        columns = rows


def _places(old: Collection[str], new: Collection[str]) -> list[int]:
    places = {label: place for place, label in enumerate(new)}
    if lost := [label for label in old if label not in places]:
        more = f", nor for {len(lost) - 1} more" if lost[1:] else ""
        raise ConfigError(
            f"this run has no place for {lost[0]}{more}; keep what the policy was trained with, "
            "under the same names, or let it teach a new one with algo=distill"
        )
    return [places[label] for label in old]


def _copy(old: nn.Module, new: nn.Module, what: str) -> None:
    theirs, ours = ({k: v.shape for k, v in m.state_dict().items()} for m in (old, new))
    if unlike := [name for name in theirs | ours if theirs.get(name) != ours.get(name)]:
        raise ConfigError(f"{what} differs in {unlike[0]}; give it the same sizes")
    new.load_state_dict(old.state_dict())
