"""The terms of `hand_turn`. Turning is measured from poses, so a rattle earns nothing."""

from math import tau
from typing import Literal

import torch
from torch import Tensor

from unilab.base.schema import Range
from unilab.base.tensors import assign
from unilab.managers.env import Env
from unilab.managers.score import ScoreTerm
from unilab.managers.term import Term
from unilab.terms.objects.observations import relative_axis
from unilab.terms.objects.symmetry import turn_between

Direction = Literal["clockwise", "counterclockwise"]


class _TurnMeter:
    """The angle that an object turned about the vertical since the last look, seen from above."""

    def __init__(self, env: Env, entity: str, direction: Direction) -> None:
        self._object, self._sign = env.scene[entity], -1.0 if direction == "clockwise" else 1.0
        self._last = env.keep("last_quat", self._object.root_quat_w.clone())

    def look(self) -> Tensor:
        turn = turn_between(self._last, self._object.root_quat_w)
        self._last.copy_(self._object.root_quat_w)
        return self._sign * turn[:, 2]

    def reset(self, mask: Tensor) -> None:
        assign(self._last, mask, self._object.root_quat_w)


class Spin(Term):
    """The object's rate of turn in rad/s, clipped to `clip`."""

    def __init__(
        self, env: Env, clip: Range, direction: Direction = "clockwise", entity: str = "object"
    ) -> None:
        self._meter, self._clip = _TurnMeter(env, entity, direction), clip

    def __call__(self, env: Env) -> Tensor:
        return (self._meter.look() / env.step_dt).clamp(*self._clip)

    def reset(self, mask: Tensor) -> None:
        self._meter.reset(mask)


def off_centre(env: Env, entity: str = "object") -> Tensor:
    """The object's distance from where it starts, m."""
    body = env.scene[entity]
    return torch.norm(body.root_pos_w - body.default_root_pose[0], dim=1)


def tilt(env: Env, entity: str = "object") -> Tensor:
    """1 - cos of the object's tilt."""
    return 1 - relative_axis(env, entity, "z")[:, 2]


class Turns(ScoreTerm):
    """Mean number of turns in an episode, net of any turning back."""

    def __init__(
        self, env: Env, direction: Direction = "clockwise", entity: str = "object"
    ) -> None:
        self._meter = _TurnMeter(env, entity, direction)
        self._turns = env.buffer("turns")

    def update(self, env: Env, running: Tensor) -> None:
        self._turns += torch.where(running, self._meter.look() / tau, 0.0)

    def result(self, envs: Tensor) -> float:
        return float(self._turns[envs].mean())


class FullTurn(Turns):
    """Share of episodes that reach the time limit with the object a turn on, above `floor`."""

    def __init__(
        self, env: Env, floor: float, direction: Direction = "clockwise", entity: str = "object"
    ) -> None:
        super().__init__(env, direction, entity)
        self._object, self._floor = env.scene[entity], floor
        self._kept = env.buffer("kept", dtype=torch.bool)

    def update(self, env: Env, running: Tensor) -> None:
        super().update(env, running)
        in_hand = self._object.root_pos_w[:, 2] > self._floor
        self._kept |= running & env.terminations.truncated & in_hand

    def result(self, envs: Tensor) -> float:
        return float((self._kept & (self._turns >= 1))[envs].float().mean())
