"""How far a robot's bodies are from a clip's, all in one pass."""

from dataclasses import dataclass
from typing import Literal, get_args

import torch
from torch import Tensor

from unilab.base.kernel import kernel_for

Quantity = Literal[
    "anchor_position",
    "anchor_rotation",
    "body_position",
    "body_rotation",
    "body_linear_velocity",
    "body_angular_velocity",
]


@dataclass(frozen=True)
class TrackingErrors:
    """Attributes:
    squares: each quantity's squared error, as a mean over the bodies, (num_envs,).
    offsets: the error of each body's position relative to the anchor, (3, bodies, num_envs).
    heights: how far each body is above or below the clip's, (bodies, num_envs).
    """

    squares: dict[Quantity, Tensor]
    offsets: Tensor
    heights: Tensor


def tracking_errors(actual: Tensor, wanted: Tensor) -> TrackingErrors:
    """Both are (num_envs, bodies, 13): position, quaternion and velocities, the anchor first.

    For the bodies' poses, the clip is moved over the ground and turned about the vertical until its
    anchor has the robot's place and heading. So drift counts once, against the anchor.
    """
    if actual.shape == wanted.shape and (library := kernel_for(actual, wanted)):
        count, bodies, _ = actual.shape
        tensors = actual.contiguous(), wanted.contiguous(), actual.new_empty(6 + 4 * bodies, count)
        library.ul_tracking_errors(*(each.data_ptr() for each in tensors), count, bodies)
        sums, offsets, heights = tensors[2].split([6, 3 * bodies, bodies])
        by_name = dict(zip(get_args(Quantity), sums, strict=True))
        return TrackingErrors(by_name, offsets.view(3, bodies, count), heights)

    # With the envs as the last axis, every operation below runs over long, contiguous rows.
    actual, wanted = actual.permute(2, 1, 0).contiguous(), wanted.permute(2, 1, 0).contiguous()
    gap = actual - wanted
    quat, (w, x, y, z) = actual[3:7], wanted[3:7]

    # The dot product with the clip's quaternion, once that is turned by 2h, is a cos(h) + b sin(h).
    a = (quat * wanted[3:7]).sum(0)
    b = quat[3] * w - quat[0] * z + quat[2] * x - quat[1] * y
    half = torch.atan2(b[0], a[0])  # the turn that fits the anchor best
    body_angles = _angle(a * half.cos() + b * half.sin())

    cos, sin = (2 * half).cos(), (2 * half).sin()
    ahead, aside, up = wanted[:3] - wanted[:3, :1]
    turned = torch.stack([cos * ahead - sin * aside, sin * ahead + cos * aside, up])
    offsets = actual[:3] - actual[:3, :1] - turned
    squared = gap.square()
    squares: dict[Quantity, Tensor] = {
        "anchor_position": squared[:3, 0].sum(0),
        "anchor_rotation": _angle(a[0]).square(),
        "body_position": (offsets[:2].square().sum(0) + squared[2]).mean(0),
        "body_rotation": body_angles.square().mean(0),
        "body_linear_velocity": squared[7:10].sum(0).mean(0),
        "body_angular_velocity": squared[10:].sum(0).mean(0),
    }
    return TrackingErrors(squares, offsets, gap[2].abs())


def _angle(dot: Tensor) -> Tensor:
    """Between two orientations, from the dot product of their quaternions."""
    return 2 * dot.abs().clamp(max=1).acos()
