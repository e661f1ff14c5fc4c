"""The turns that leave an object as it was, and the least turn between two of its rotations."""

from functools import lru_cache
from math import tau
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor

from unilab.base.errors import ConfigError
from unilab.base.rotations import (
    quat_conjugate,
    quat_from_rotation_vector,
    quat_mul,
    quat_to_rotation_vector,
)

_Order = Annotated[int, Field(ge=1, le=60)] | Literal["round"]
Symmetry = dict[Literal["x", "y", "z"], _Order]
"""By the object's own axis, how often it looks the same in one turn: a cube is {x: 4, y: 4}."""

_MOST_TURNS = 120


def turn_between(quat: Tensor, wanted: Tensor, symmetry: Symmetry | None = None) -> Tensor:
    """The least turn that makes an object at `quat` look as at `wanted`, as a world vector."""
    if symmetry:
        turns, twisted = _turns(tuple(symmetry.items()), quat.device)
        change = quat_mul(quat_conjugate(quat), wanted)
        # With a twist t about a round axis, turn k becomes cos(t/2) turns[k] + sin(t/2) twisted[k].
        cos, sin = change @ turns.T + 1e-12, change @ twisted.T
        best = torch.hypot(cos, sin).argmax(1, keepdim=True)
        nearest = (
            cos.gather(1, best) * turns[best[:, 0]] + sin.gather(1, best) * twisted[best[:, 0]]
        )
        quat = quat_mul(quat, nearest / nearest.norm(dim=1, keepdim=True))
    return quat_to_rotation_vector(quat_mul(wanted, quat_conjugate(quat)))


@lru_cache(maxsize=64)
def _turns(orders: tuple[tuple[str, _Order], ...], device: torch.device) -> tuple[Tensor, Tensor]:
    """All products of the stated turns, and each followed by half a turn about the round axis."""
    axes = dict(zip("xyz", torch.eye(3), strict=True))
    steps = {axis: order for axis, order in orders if isinstance(order, int)}
    round_axes = [axes[axis] for axis, order in orders if order == "round"]
    if round_axes[1:] or (round_axes and max(steps.values(), default=1) > 2):
        raise ConfigError("only a ball has this symmetry, and its rotation need not be a goal")
    turns = torch.eye(4)[:1]
    for index in range(_MOST_TURNS + 1):
        if index == len(turns):
            half_turn = torch.cat([torch.zeros(1), *(round_axes or [torch.zeros(3)])])
            return turns.to(device), quat_mul(half_turn.expand_as(turns), turns).to(device)
        for axis, order in steps.items():
            turn = quat_mul(turns[index], quat_from_rotation_vector(axes[axis] * tau / order))
            if (turns @ turn).abs().max() < 1 - 5e-4:
                turns = torch.cat([turns, turn[None] / turn.norm()])
    raise ConfigError("no object has this symmetry; a box has {x: 2, y: 2}, a cube {x: 4, y: 4}")
