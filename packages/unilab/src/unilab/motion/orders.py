"""The orders that a motion file's joints and quaternions can be in."""

from collections.abc import Sequence

import torch
from torch import Tensor

from unilab.base.errors import ConfigError
from unisim import Skeleton, closest

QUAT_ORDERS = ("wxyz", "xyzw")
JOINT_ORDERS = ("model", "breadth-first")


def usual_joint_orders(skeleton: Skeleton) -> dict[str, tuple[str, ...]]:
    """The model file's, which is MuJoCo's, and Isaac Lab's if that is another."""
    depths = dict(zip(skeleton.joint_names, skeleton.joint_depths, strict=True))
    orders = skeleton.joint_names, tuple(sorted(depths, key=depths.__getitem__))
    return dict(zip(JOINT_ORDERS, dict.fromkeys(orders), strict=False))


def stated_joint_order(stated: Sequence[str], skeleton: Skeleton) -> tuple[str, ...]:
    """`stated` is one of `JOINT_ORDERS` alone, or a name for each column."""
    if len(stated) == 1 and stated[0] in JOINT_ORDERS:
        return usual_joint_orders(skeleton).get(stated[0], skeleton.joint_names)
    for name in stated:
        if name not in skeleton.joint_names:
            choices = (*skeleton.joint_names, *JOINT_ORDERS * (len(stated) == 1))
            raise ConfigError(f"the robot has no joint {name!r}; {closest(name, choices)}")
    for name in skeleton.joint_names:
        if (count := stated.count(name)) != 1:
            raise ConfigError(f"the robot's joint {name!r} is named {count} times; name it once")
    return tuple(stated)


def as_wxyz(quat: Tensor, order: str) -> Tensor:
    """Quaternions in `order`, as unit ones in ours."""
    return torch.nn.functional.normalize(quat[..., [order.index(c) for c in "wxyz"]], dim=-1)


def in_model_order(joint_pos: Tensor, order: Sequence[str], skeleton: Skeleton) -> Tensor:
    return joint_pos[:, [order.index(name) for name in skeleton.joint_names]]
