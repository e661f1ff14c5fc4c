"""Goals for an object's position and rotation."""

from math import cos, pi, radians, tau
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor

from unilab.base.errors import ConfigError
from unilab.base.rotations import quat_from_rotation_vector, quat_mul, quat_to_matrix
from unilab.base.schema import NonNegative, Positive, Range
from unilab.base.tensors import assign, constant, may_have
from unilab.managers.command import CommandTerm
from unilab.managers.env import Env
from unilab.managers.score import samples_spanning
from unilab.terms.objects.frames import axes_of, pose_of
from unilab.terms.objects.symmetry import Symmetry, turn_between
from unisim import Marker

Measure = Literal["position", "rotation", "keypoints"]

_CORNERS = (*(1, 1, 1), *(1, -1, -1), *(-1, 1, -1), *(-1, -1, 1))
_COLOURS = (0.9, 0.1, 0.1), (0.1, 0.7, 0.1), (0.1, 0.2, 0.9)


class PoseGoal(CommandTerm):
    """A position and a quaternion for the frame `of` to reach, in the world.

    The rotation is a turn by `yaw` about the vertical, then a tilt in any direction of up to
    `tilt_deg`, so 180 gives all rotations evenly. It starts from the world's axes, or with
    `from_present`, from the rotation that `of` has. It is reached after `seconds` within `distance`
    and `angle`, of which null does not count. With `renew`, the next goal is then drawn. The
    keypoints are four corners of a cube of side `size` around the frame.
    """

    def __init__(
        self,
        env: Env,
        of: str,
        x: Range,
        y: Range,
        z: Range,
        yaw: Range = (-pi, pi),
        tilt_deg: Annotated[float, Field(ge=0, le=180)] = 0.0,
        from_present: bool = False,
        symmetry: Symmetry | None = None,
        distance: Positive | None = 0.02,
        angle: Positive | None = 0.25,
        seconds: NonNegative = 0.0,
        renew: bool = False,
        size: Positive = 0.1,
    ) -> None:
        if of.partition("/")[0] not in env.scene.entities and of in env.cfg.commands:
            raise ConfigError(f"`of` names the command {of!r}; name what should reach the goal")
        if distance is None and angle is None:
            raise ConfigError("every pose would reach this goal; give a distance or an angle")
        self._env, self.of, self._symmetry, self._size = env, of, symmetry, size
        self._ranges = x, y, z, yaw, (cos(radians(tilt_deg)), 1.0), (0.0, tau)
        self._from_present, self._renews = from_present, renew
        self._tolerances = constant((distance or torch.inf, angle or torch.inf), env.device)
        self._samples = samples_spanning(seconds, env)
        self.value = env.buffer("value", 7)
        self.value[:, 3] = 1
        self._streak = env.buffer("streak")
        self._is_done = env.buffer("is_done", dtype=torch.bool)
        self.count = env.buffer("count")
        """How many goals each env has reached in this episode, up to the last step."""
        self.previous_errors = env.buffer("previous_errors", 2)
        self.looseness = torch.ones((), device=env.device)
        """A factor on the tolerances, for a curriculum to raise."""
        self.reach: Tensor | None = None
        """The share of the way to a drawn rotation that is asked, if a curriculum lowers it."""
        self.errors()

    def offset_w(self) -> Tensor:
        return self._compare()[0]

    def turn_w(self) -> Tensor:
        """The least turn that is left to make, as a rotation vector."""
        return self._compare()[1]

    def errors(self) -> Tensor:
        """The distance and the angle that are left, (num_envs, 2)."""
        return self._compare()[2]

    def keypoint_offsets_w(self) -> Tensor:
        """(num_envs, 4, 3)"""
        corners = constant(_CORNERS, self._env.device).view(4, 3) * (self._size / 2)
        arms = corners @ axes_of(self._env, self.of).mT
        turned = arms @ quat_to_matrix(quat_from_rotation_vector(self.turn_w())).mT
        return self.offset_w()[:, None] + turned - arms

    def error(self, measure: Measure) -> Tensor:
        if measure == "keypoints":
            return self.keypoint_offsets_w().norm(dim=2).mean(1)
        return self.errors()[:, int(measure == "rotation")]

    def is_within(self) -> Tensor:
        return (self.errors() <= self._tolerances * self.looseness).all(1)

    def is_just_reached(self) -> Tensor:
        return self.is_within() & (self._streak + 1 == self._samples) & ~self._is_done

    def resample(self, env: Env, mask: Tensor) -> None:
        draw, present = env.uniform(*self._ranges), pose_of(env, self.of)[1]
        yaw, upright, towards = draw[:, 3:].unbind(1)
        zero = torch.zeros_like(yaw)
        tilt = torch.stack([towards.cos(), towards.sin(), zero], 1) * upright.acos()[:, None]
        spin = torch.stack([zero, zero, yaw], 1)
        quat = quat_mul(quat_from_rotation_vector(tilt), quat_from_rotation_vector(spin))
        if self._from_present:
            quat = quat_mul(quat, present)
        if self.reach is not None:
            part = quat_from_rotation_vector(self.reach * turn_between(present, quat))
            quat = quat_mul(part, present)
        assign(self.value, mask, torch.cat([draw[:, :3], quat], dim=1))
        assign(self._streak, mask, 0.0)
        self._is_done &= ~mask
        env.bridge.derived.pop(self, None)
        assign(self.previous_errors, mask, self.errors())

    def advance(self, env: Env) -> None:
        reached = self.is_just_reached()
        self.count += reached
        self._is_done |= reached
        self._streak.add_(1).mul_(self.is_within())
        self.previous_errors.copy_(self.errors())
        if self._renews and may_have(reached):
            self.resample(env, reached)

    def reset(self, mask: Tensor) -> None:
        """Only now does the object stand where the episode starts, so the goal is drawn again."""
        assign(self.count, mask, 0.0)
        self.resample(self._env, mask)

    def markers(self, env: Env, env_id: int) -> list[Marker]:
        """The goal's axes, pale, and those of what should get there."""
        frames = (self.value[:, :3], self.value[:, 3:]), pose_of(env, self.of)
        markers = []
        for (pos, quat), alpha in zip(frames, (0.45, 1.0), strict=True):
            tips = pos[env_id] + self._size * quat_to_matrix(quat[env_id]).T
            x, y, z = pos[env_id].tolist()
            markers += [
                Marker((x, y, z), self._size / 25, (*colour, alpha), tip=(a, b, c))
                for (a, b, c), colour in zip(tips.tolist(), _COLOURS, strict=True)
            ]
        return markers

    def _compare(self) -> tuple[Tensor, Tensor, Tensor]:
        derived = self._env.bridge.derived
        if self not in derived:
            pos, quat = pose_of(self._env, self.of)
            offset = self.value[:, :3] - pos
            turn = turn_between(quat, self.value[:, 3:], self._symmetry)
            derived[self] = offset, turn, torch.stack([offset, turn], dim=1).norm(dim=2)
        compared: tuple[Tensor, Tensor, Tensor] = derived[self]
        return compared
