"""Reads a retargeted motion: a row for each frame, with the root's pose and the joint angles.

The orders of the quaternion and of the joints come from the user or from a header. Failing that,
an order is taken only if the motion itself rules the other one out.
"""

import logging
import re
from collections.abc import Sequence
from math import pi
from pathlib import Path

import torch
from torch import Tensor

from unilab.authoring.motion_table import read_table
from unilab.base.errors import ConfigError, naming
from unilab.motion.clip import UNIT_TOLERANCE, Clip
from unilab.motion.orders import (
    QUAT_ORDERS,
    as_wxyz,
    in_model_order,
    stated_joint_order,
    usual_joint_orders,
)
from unisim import Skeleton, closest

_LIMIT_TOLERANCE = 0.1
_NEAR_THE_GROUND_M = 0.1
_MOSTLY, _CLEARLY_MORE = 0.8, 0.2  # shares of the frames
_FRAMES_CHECKED = 500
_ENDINGS = ("pos", "position", "angle", "deg", "")  # of a joint's column; the last wins a tie

_log = logging.getLogger("unilab")


def read_csv(
    path: Path,
    skeleton: Skeleton,
    fps: float,
    joints: Sequence[str] = (),
    quat_order: str | None = None,
) -> Clip:
    count = len(skeleton.joint_names)
    layout = f"the root's position (3), its quaternion (4) and the robot's {count} joints"
    stated = stated_joint_order(joints, skeleton) if joints else None
    with naming(path):
        table = read_table(path, 7 + count, layout)
        if table.interval_s and abs(table.interval_s * fps - 1) > 0.02:
            raise ConfigError(
                f"its times are {table.interval_s:.4g} s apart, which is not {fps:g} fps; give "
                f"--fps {1 / table.interval_s:.4g}, or head that column `frame` to pass over it"
            )
        columns, named = _joint_columns(table.header, skeleton, stated)
        root, named_quat = _root_columns(
            table.header, [c for c in range(7 + count) if c not in columns]
        )
        values = torch.from_numpy(table.values)
        pos, quat = values[:, root[:3]], values[:, root[3:]]
        lengths = quat.norm(dim=1)
        for frame in ((lengths - 1).abs() > UNIT_TOLERANCE).nonzero()[:1, 0].tolist():
            raise ConfigError(
                f"row {table.rows[frame]} has a quaternion of length {lengths[frame]:.4g}, not 1, "
                f"in columns {', '.join(str(column + 1) for column in sorted(root[3:]))}; mend it"
            )
        if quat_order and named_quat and quat_order != named_quat:
            raise ConfigError(f"its header has the quaternion as {named_quat}; drop --quat-order")
        angles = _angles(values[:, columns], named or stated, skeleton, table.rows)
        return Clip(fps, _qpos(pos, quat, angles, quat_order or named_quat, skeleton))


def _plain(name: str) -> str:
    """So that "Left Knee (rad)" and "left_knee_joint_dof" both name `left_knee_joint`."""
    words = re.findall(r"[^\W_]+", name.lower())
    return "".join(word for word in words if word not in ("joint", "dof", "rad", "m"))


def _joint_columns(
    header: list[str], skeleton: Skeleton, stated: tuple[str, ...] | None
) -> tuple[list[int], tuple[str, ...] | None]:
    """The joints' columns, and their names if the header has them."""
    alike = {_plain(name) + end: name for end in _ENDINGS for name in skeleton.joint_names}
    names = [cell if cell in skeleton.joint_names else alike.get(_plain(cell)) for cell in header]
    found = {column: name for column, name in enumerate(names) if name}
    missing = [name for name in skeleton.joint_names if name not in found.values()]
    if not found or (missing and stated):
        if stated and any(stated[column - 7] != name for column, name in found.items()):
            raise ConfigError("its header has the joints in another order; correct --joints")
        if header and not found:
            _log.warning("the header names none of the robot's joints, so it gives no order")
        return list(range(7, 7 + len(skeleton.joint_names))), None
    if missing:
        unknown = [cell for cell, name in zip(header, names, strict=True) if not name]
        raise ConfigError(
            f"its header does not name the joint {missing[0]!r} ({closest(missing[0], unknown)}); "
            "rename that column, or state the order with --joints"
        )
    named = stated_joint_order(list(found.values()), skeleton)
    if stated not in (None, named):
        raise ConfigError("its header has the joints in another order; drop --joints")
    return list(found), named


def _root_columns(header: list[str], columns: list[int]) -> tuple[list[int], str | None]:
    """The columns of the position and then of the quaternion, and its order if they name it."""
    names = {column: _plain(header[column]) for column in columns if header}
    turning = [c for c, name in names.items() if re.search("q|rot|ori", name) and "pos" not in name]
    if len(turning) == 4:
        columns = [column for column in columns if column not in turning] + turning
    axes = "".join(names.get(column, "")[-1:] or "?" for column in columns)
    if sorted(axes[:3]) == list("xyz"):
        columns = [columns[axes.index(axis)] for axis in "xyz"] + columns[3:]
    return columns, axes[3:] if sorted(axes[3:]) == list("wxyz") else None


def _angles(
    columns: Tensor, order: tuple[str, ...] | None, skeleton: Skeleton, rows: list[int]
) -> Tensor:
    """The joints in the model's order. The evidence for an order is the joints' limits."""
    orders = {"stated": order} if order else usual_joint_orders(skeleton)
    low, high = torch.from_numpy(skeleton.joint_limits).float().T
    readings = {label: in_model_order(columns, o, skeleton) for label, o in orders.items()}
    excess = {label: (q - q.clamp(low, high)).abs() for label, q in readings.items()}
    best, *others = sorted(excess, key=lambda label: float(excess[label].sum()))
    frame, joint = divmod(int(excess[best].argmax()), len(low))
    if (worst := excess[best][frame, joint]) > _LIMIT_TOLERANCE:
        problem = (
            f"in the {best} order, row {rows[frame]} has {skeleton.joint_names[joint]} at "
            f"{readings[best][frame, joint]:.4g}, outside {low[joint]:.3g} to {high[joint]:.3g}"
        )
        if worst > pi:
            raise ConfigError(f"{problem}; angles must be in radians")
        if not order:
            raise ConfigError(
                f"{problem}; state the order, as --joints {best} or --joints NAME NAME ..."
            )
        _log.warning(f"{problem}; check the order of the joints, and --robot")
    elif not order:
        if any(excess[other].max() <= _LIMIT_TOLERANCE for other in others):
            raise ConfigError(
                "its joints are within their limits in MuJoCo's order and in Isaac Lab's; state "
                "which, as --joints model or --joints breadth-first"
            )
        _log.info(f"The joints are taken in the {best} order, which keeps them in their limits.")
    return readings[best]


def _qpos(
    pos: Tensor, quat: Tensor, angles: Tensor, order: str | None, skeleton: Skeleton
) -> Tensor:
    """The evidence for a quaternion order is that the robot's lowest body stays on the ground."""
    orders = dict.fromkeys([order or QUAT_ORDERS[0], *QUAT_ORDERS])
    readings = {o: torch.cat([pos, as_wxyz(quat, o), angles], dim=1) for o in orders}
    grounded = {}
    for label, qpos in readings.items():
        poses = skeleton.body_poses(qpos[:: 1 + len(qpos) // _FRAMES_CHECKED].numpy())
        grounded[label] = float((abs(poses[..., 2].min(1)) < _NEAR_THE_GROUND_M).mean())
    best, second, *_ = sorted(grounded, key=lambda label: -grounded[label])
    evidence = "the robot is on the ground in " + " and ".join(
        f"{share:.0%} of the frames as {label}" for label, share in grounded.items()
    )
    if order:
        if grounded[order] <= max(grounded[best] - _CLEARLY_MORE, 1 - _MOSTLY):
            _log.warning(f"{evidence}; check --quat-order, and that z is up and in metres")
        return readings[order]
    if grounded[best] < _MOSTLY or grounded[best] - grounded[second] < _CLEARLY_MORE:
        raise ConfigError(
            f"the order of its quaternions is not clear: {evidence}. State it, as --quat-order "
            "xyzw or --quat-order wxyz"
        )
    _log.info(f"The quaternions are taken as {best}: {evidence}.")
    return readings[best]
