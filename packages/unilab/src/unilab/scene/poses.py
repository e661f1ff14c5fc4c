"""From a task's `joint_pos` to a whole pose, with followers, ball joints and loose bodies."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from math import hypot
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unilab.base.errors import ConfigError
from unilab.base.tensors import Index
from unisim import EntityLayout, Joint, match_names

_log = logging.getLogger("unilab")


class Follower(NamedTuple):
    """Places among an entity's joints. `polynomial` has its constant term first."""

    joint: int
    leader: int
    polynomial: tuple[float, ...]


def find_followers(joints: Sequence[Joint]) -> list[Follower]:
    """Each after its leader. Joints that follow each other in a circle are left out."""
    places = {joint.name: place for place, joint in enumerate(joints)}
    waiting = {
        place: Follower(place, places[joint.follows[0]], joint.follows[1])
        for place, joint in enumerate(joints)
        if joint.follows and joint.follows[0] in places
    }
    ordered: list[Follower] = []
    while ready := [each for each in waiting.values() if each.leader not in waiting]:
        ordered += [waiting.pop(each.joint) for each in ready]
    return ordered


def move_followers(followers: Sequence[Follower], pose: Tensor, speeds: Tensor, ids: Index) -> None:
    """In place, put those whose leaders are among `ids` where they belong."""
    moved = torch.zeros(pose.shape[1], dtype=torch.bool, device=pose.device)
    moved[ids] = True
    for joint, leader, polynomial in followers:
        value, slope = evaluate(polynomial, pose[:, leader])
        pose[:, joint] = value.where(moved[leader], pose[:, joint])
        speeds[:, joint] = (slope * speeds[:, leader]).where(moved[leader], speeds[:, joint])
        moved[joint] |= moved[leader]


def settle_pose(
    qpos: Tensor,
    joint_pos: Mapping[str, Any],
    layout: EntityLayout,
    find: Callable[[Sequence[str]], list[int]],
    limits: NDArray[np.float64],
    key: str,
) -> tuple[Tensor, Tensor]:
    """The default pose, and the one in which episodes start, which is also written to `qpos`."""
    stated: dict[int, float] = {}
    for pattern, value in joint_pos.items():
        if isinstance(value, int | float):
            stated |= dict.fromkeys(find([pattern]), value)
        else:
            for joint, row in other_joint_poses(layout, pattern, value, key):
                qpos[:, joint.qpos : joint.qpos + len(row)] = qpos.new_tensor(row)
    columns = [joint.qpos for joint in layout.joints]
    pose = qpos[:, columns]
    for place, value in stated.items():
        joint = layout.joints[place]
        low, high = limits[:, joint.column, 0].max(), limits[:, joint.column, 1].min()
        if not low - 1e-6 <= value <= high + 1e-6:
            raise ConfigError(
                f"{key} puts {joint.name} at {value}, outside its range of {low:.4g} to "
                f"{high:.4g} (angles are in radians)"
            )
        pose[:, place] = value
    qpos[:, columns] = start = geared_pose(pose, layout.joints, set(stated), key)
    return pose, start


def evaluate(polynomial: Sequence[float], x: Tensor) -> tuple[Tensor, Tensor]:
    """Its value and its slope, by Horner's rule."""
    value = slope = torch.zeros_like(x)
    for coefficient in reversed(polynomial):
        value, slope = value * x + coefficient, slope * x + value
    return value, slope


def geared_pose(pose: Tensor, joints: Sequence[Joint], stated: set[int], key: str) -> Tensor:
    """`pose` with every follower in its place. Where only a follower is stated, it leads."""
    geared, settled, followers = pose.clone(), set(stated), find_followers(joints)
    for joint, leader, polynomial in reversed(followers):
        if joint in settled and leader not in settled and len(polynomial) == 2:
            geared[:, leader] = (geared[:, joint] - polynomial[0]) / polynomial[1]
            settled.add(leader)
    for joint, leader, polynomial in followers:
        geared[:, joint] = evaluate(polynomial, geared[:, leader])[0]
        if joint in stated and abs(geared[0, joint] - pose[0, joint]) > 2e-3:
            _log.warning(
                f"{key} puts {joints[joint].name} at {pose[0, joint]:.4g}, but it follows "
                f"{joints[leader].name}, and so starts at {geared[0, joint]:.4g}"
            )
    return geared


def other_joint_poses(
    layout: EntityLayout, pattern: str, values: Sequence[float], key: str
) -> Iterator[tuple[Joint, list[float]]]:
    """The ball or free joints that an entry of `joint_pos` names, and their numbers in `qpos`."""
    kind = {4: "ball", 7: "free"}.get(len(values))
    if kind is None or not (length := hypot(*values[-4:])):
        raise ConfigError(
            f"{key}.{pattern} is {list(values)}; give a hinge or a slide one number, a ball joint "
            "a quaternion [w, x, y, z], and a loose body its position and then its quaternion"
        )
    joints = [joint for joint in layout.other_joints if joint.kind == kind]
    for index in match_names([pattern], [joint.name for joint in joints], f"{kind} joint", key):
        yield joints[index], [*values[:-4], *(value / length for value in values[-4:])]
