"""Command terms."""

from collections.abc import Callable
from functools import partial
from math import pi, tau

import torch
from torch import Tensor

from unilab.base.env_config import enabled
from unilab.base.errors import ConfigError
from unilab.base.schema import NonNegative, Positive, Range, Share
from unilab.base.tensors import assign, constant, squares
from unilab.managers.command import CommandTerm, is_switched_off
from unilab.managers.env import Env
from unisim import Marker, closest

_STEERING_PER_S = 2.0  # rad/s for each radian off the heading


class UniformVelocity(CommandTerm):
    """(forward m/s, leftward m/s, yaw rad/s) in the root's frame. `standing` of draws are 0.

    With `heading`, a direction in the world is drawn from that range of angles from x, and the yaw
    rate steers toward it, within `yaw`.
    """

    def __init__(
        self,
        env: Env,
        forward: Range = (0.0, 0.0),
        sideways: Range = (0.0, 0.0),
        yaw: Range = (0.0, 0.0),
        standing: Share = 0.0,
        entity: str = "robot",
        heading: Range | None = None,
    ) -> None:
        self._robot = env.scene[entity]
        self._ranges, self._standing = (forward, sideways, yaw), standing
        self.limits = {"forward": forward, "sideways": sideways, "yaw": yaw}
        self.value = env.buffer("value", 3)
        self.reach = torch.ones((), device=env.device)
        """A factor on every draw, for a curriculum to lower."""
        if heading and yaw[0] == yaw[1]:
            raise ConfigError("to steer for a heading it needs a range of yaw rates; give `yaw`")
        self._headings = heading
        self._heading = env.buffer("heading", 1) if heading else None

    def resample(self, env: Env, mask: Tensor) -> None:
        velocity = env.uniform(*self._ranges) * self.reach
        if self._standing:
            velocity *= env.rand(1) >= self._standing
        assign(self.value, mask, velocity)
        if self._heading is not None and self._headings:
            assign(self._heading, mask, env.uniform(self._headings))

    def reset(self, mask: Tensor) -> None:
        self._steer()

    def _follow(self, env: Env) -> None:
        self._steer()

    def _steer(self) -> None:
        if self._heading is not None:
            x, y = self._robot.root_matrix_w[:, :2, 0].unbind(1)
            error = (self._heading[:, 0] - torch.atan2(y, x) + pi).remainder_(tau) - pi
            self.value[:, 2] = (_STEERING_PER_S * error).clamp_(*self._ranges[2])
            self.value[:, 2] *= squares(self.value[:, :2]) > 0

    def mirrors(self) -> list[Callable[[], None]]:
        def flip() -> None:
            _flip(self.value, (1.0, -1.0, -1.0))
            if self._heading is not None:
                _flip(self._heading, (-1.0,))

        return [flip]

    def markers(self, env: Env, env_id: int) -> list[Marker]:
        """A green arrow for the command and a blue one for the velocity, each 0.5 s long."""
        x, y, z = self._robot.root_pos_w[env_id].tolist()
        wanted = self._robot.root_matrix_w[env_id, :2, :2] @ self.value[env_id, :2]
        arrows = (
            (wanted.tolist(), z + 0.25, (0.1, 0.7, 0.2, 1.0)),
            (self._robot.root_lin_vel_w[env_id, :2].tolist(), z + 0.22, (0.1, 0.3, 0.9, 1.0)),
        )
        return [
            Marker((x, y, height), 0.01, rgba, tip=(x + vx / 2, y + vy / 2, height))
            for (vx, vy), height, rgba in arrows
        ]


class GaitClock(CommandTerm):
    """(sin, cos) of a phase that turns at `frequency_hz`, from a random start in each episode.

    It shows (0, 0) while the command `rests_with` is no longer than `rest_below`, and no foot is
    then asked to swing. The phase turns on meanwhile.
    """

    def __init__(
        self,
        env: Env,
        frequency_hz: Positive,
        rests_with: str | None = None,
        rest_below: NonNegative = 0.05,
    ) -> None:
        if rests_with is not None and is_switched_off(env, rests_with):
            rests_with = None
        if rests_with is not None and rests_with not in env.cfg.commands:
            hint = closest(rests_with, enabled(env.cfg.commands))
            raise ConfigError(f"rests_with names no command {rests_with!r}; {hint}")
        self._env, self._rests_with, self._rest_below = env, rests_with, rest_below
        self._turn = tau * frequency_hz * env.step_dt
        self.phase = env.buffer("phase", 1)
        self.value = env.buffer("value", 2)

    def resample(self, env: Env, mask: Tensor) -> None:
        assign(self.phase, mask, tau * env.rand(1))

    def advance(self, env: Env) -> None:
        self.phase.add_(self._turn).remainder_(tau)

    def _follow(self, env: Env) -> None:
        torch.cat([self.phase.sin(), self.phase.cos()], dim=1, out=self.value)
        if self._rests_with is not None:
            asked = squares(env.commands[self._rests_with].value)
            self.value *= asked.gt_(self._rest_below**2)[:, None]

    def mirrors(self) -> list[Callable[[], None]]:
        """The other side's legs are half a cycle later, as in a walk, or in step, as in a hop."""

        def shift(angle: float) -> None:
            first, second = self.phase.chunk(2)
            second.copy_(first + angle)
            self._follow(self._env)

        return [partial(shift, pi), partial(shift, 0.0)]


class UniformPosition(CommandTerm):
    """A goal (x, y, z) in the world. Videos show it as a ball of `marker_radius`."""

    def __init__(
        self, env: Env, x: Range, y: Range, z: Range, marker_radius: Positive = 0.05
    ) -> None:
        self._ranges, self._marker_radius = (x, y, z), marker_radius
        self.limits = {"x": x, "y": y, "z": z}
        self.value = env.buffer("value", 3)

    def resample(self, env: Env, mask: Tensor) -> None:
        assign(self.value, mask, env.uniform(*self._ranges))

    def mirrors(self) -> list[Callable[[], None]]:
        return [partial(_flip, self.value, (1.0, -1.0, 1.0))]

    def markers(self, env: Env, env_id: int) -> list[Marker]:
        x, y, z = self.value[env_id].tolist()
        return [Marker((x, y, z), self._marker_radius, (0.1, 0.8, 0.2, 0.3))]


def _flip(value: Tensor, signs: tuple[float, ...]) -> None:
    first, second = value.chunk(2)
    second.copy_(first * constant(signs, value.device))
