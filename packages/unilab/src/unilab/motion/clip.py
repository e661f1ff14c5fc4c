"""A motion as the poses of one robot at an even rate, and what follows from them."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from unilab.base.errors import ConfigError
from unilab.base.rotations import (
    quat_conjugate,
    quat_from_rotation_vector,
    quat_mul,
    quat_to_rotation_vector,
)
from unisim import Skeleton

MAX_DURATION_S = 1800
MAX_FRAMES = 250_000
FPS_RANGE = (1.0, 1000.0)
UNIT_TOLERANCE = 0.02
"""How far from 1 a quaternion's length may be, which allows for two decimals."""


@dataclass(frozen=True)
class Clip:
    """`qpos` has a row for each frame: the root's position and quaternion, then the joints."""

    fps: float
    qpos: Tensor

    def __post_init__(self) -> None:
        require_length(len(self.qpos), self.fps)

    @property
    def duration_s(self) -> float:
        return (len(self.qpos) - 1) / self.fps

    def cut(self, first: int, last: int) -> Self:
        """The frames from `first` to `last`, both included."""
        if not 0 <= first < last < len(self.qpos):
            raise ConfigError(
                f"cannot take frames {first} to {last}; the motion has frames 0 to "
                f"{len(self.qpos) - 1}, and a clip needs at least two"
            )
        return type(self)(self.fps, self.qpos[first : last + 1])

    def resampled(self, fps: float) -> Self:
        """The same motion at `fps`, to its last whole frame. The root turns by slerp."""
        require_length(count := int(self.duration_s * fps + 1e-6) + 1, fps)
        places = torch.arange(count, dtype=torch.float64) * (self.fps / fps)
        earlier = places.long().clamp(max=len(self.qpos) - 2)
        share = (places - earlier).float()[:, None]
        before, after = self.qpos[earlier], self.qpos[earlier + 1]
        qpos = torch.lerp(before, after, share)
        turn = quat_from_rotation_vector(share * _turn_w(before[:, 3:7], after[:, 3:7]))
        qpos[:, 3:7] = torch.nn.functional.normalize(quat_mul(turn, before[:, 3:7]), dim=1)
        return type(self)(fps, qpos)

    def arrays(self, skeleton: Skeleton) -> dict[str, Tensor]:
        """The usual arrays of a motion file. Velocities are central differences."""
        poses = torch.from_numpy(skeleton.body_poses(self.qpos.numpy()))
        pos, quat, joints = poses[..., :3], poses[..., 3:], self.qpos[:, 7:]
        return {
            "joint_pos": joints,
            "joint_vel": self._rates(joints.diff(dim=0)),
            "body_pos_w": pos,
            "body_quat_w": quat,
            "body_lin_vel_w": self._rates(pos.diff(dim=0)),
            "body_ang_vel_w": self._rates(_turn_w(quat[:-1], quat[1:])),
        }

    def _rates(self, changes: Tensor) -> Tensor:
        """At each frame, the mean of the changes before and after it, per second."""
        padded = torch.cat([changes[:1], changes, changes[-1:]])
        return (padded[:-1] + padded[1:]) * (self.fps / 2)


def require_length(frames: int, fps: float) -> None:
    if frames < 2:
        raise ConfigError(f"the motion has fewer than two frames at {fps:g} fps; give a longer one")
    if frames > MAX_FRAMES or frames - 1 > MAX_DURATION_S * fps:
        raise ConfigError(
            f"the motion has {frames:,} frames at {fps:g} fps, and the limit is {MAX_FRAMES:,} "
            f"frames or {MAX_DURATION_S // 60} minutes; check its frame rate, or split it"
        )


def _turn_w(before: Tensor, after: Tensor) -> Tensor:
    """The shortest turn between two orientations, as a rotation vector in the world's frame."""
    return quat_to_rotation_vector(quat_mul(after, quat_conjugate(before)))
