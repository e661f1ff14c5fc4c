"""Event terms that set state. Every range is (low, high), drawn from uniformly for each env."""

from math import pi

import torch
from torch import Tensor

from unilab.base.errors import ConfigError
from unilab.base.rotations import (
    quat_conjugate,
    quat_from_euler,
    quat_mul,
    quat_to_matrix,
    rotate,
)
from unilab.base.schema import ALL, Names, Range
from unilab.managers.env import Env
from unilab.managers.term import Term

_NONE = (0.0, 0.0)


def reset_root_state_uniform(
    env: Env,
    mask: Tensor,
    entity: str = "robot",
    x: Range = _NONE,
    y: Range = _NONE,
    z: Range = _NONE,
    roll: Range = _NONE,
    pitch: Range = _NONE,
    yaw: Range = _NONE,
    body: str | None = None,
) -> None:
    """Move and turn the root, or a mocap `body`, from its default pose, by the world's axes."""
    mount, chosen = env.scene[entity].mount(body), env.chosen(mask)
    draw = chosen.uniform(env.rng, x, y, z, roll, pitch, yaw)
    pos, quat = map(chosen.take, mount.default)
    pose = pos + draw[:, :3], quat_mul(quat_from_euler(draw[:, 3:]), quat)
    mount.write(mask, *map(chosen.spread, pose))


def reset_joints_by_offset(
    env: Env,
    mask: Tensor,
    position: Range = _NONE,
    velocity: Range = _NONE,
    entity: str = "robot",
    joints: Names = ALL,
) -> None:
    """Put the joints near the default pose, within their limits, and set their speeds."""
    robot, chosen = env.scene[entity], env.chosen(mask)
    ids = robot.ids("joint", joints)
    pose = chosen.take(robot.default_joint_pos)[:, ids]
    pos, vel = (chosen.uniform(env.rng, *[each] * pose.shape[1]) for each in (position, velocity))
    pos.add_(pose).clamp_(*chosen.take(robot.joint_limits)[:, ids].unbind(-1))
    robot.write_joint_state(mask, chosen.spread(pos), chosen.spread(vel), ids)


def push_by_setting_velocity(
    env: Env,
    mask: Tensor,
    entity: str = "robot",
    x: Range = _NONE,
    y: Range = _NONE,
    z: Range = _NONE,
    roll: Range = _NONE,
    pitch: Range = _NONE,
    yaw: Range = _NONE,
) -> None:
    """Add to the root's velocity: along the world's axes, and about its own."""
    draw = env.uniform(x, y, z, roll, pitch, yaw)
    env.scene[entity].add_root_velocity(mask, draw[:, :3], draw[:, 3:])


class ResetAtRest(Term):
    """Lay an object on the plane z = `height`, on one of its stable sides, turned at random.

    `x` and `y` place its centre of mass. The sides are its sites `rest_0` to `rest_3`, which every
    free rigid object is given.
    """

    def __init__(
        self,
        env: Env,
        entity: str,
        x: Range = _NONE,
        y: Range = _NONE,
        yaw: Range = (-pi, pi),
        height: float = 0.0,
    ) -> None:
        self._object = body = env.scene[entity]
        sites = [site.name for site in body.layout.sites if site.name.startswith("rest_")]
        if not sites:
            raise ConfigError(
                f"{entity} is not one free rigid body, so it has no poses of rest; give it a "
                "<freejoint/> and no other joint, or a site rest_0 of its own"
            )
        poses = []
        for site in sites:
            _, pos, quat = body.site_frame(site)
            inverse = quat_conjugate(quat)
            poses.append(torch.cat([-rotate(quat_to_matrix(inverse), pos), inverse], dim=1))
        self._poses = torch.stack(poses, dim=1)
        self._ranges = (x, y, (height, height), _NONE, _NONE, yaw, (0.0, float(len(sites))))

    def __call__(self, env: Env, mask: Tensor) -> None:
        draw = env.uniform(*self._ranges)
        side = draw[:, 6].long().clamp_(max=self._poses.shape[1] - 1)
        pose = self._poses.gather(1, side[:, None, None].expand(-1, 1, 7))[:, 0]
        turn = quat_from_euler(draw[:, 3:6])
        pos = draw[:, :3] + rotate(quat_to_matrix(turn), pose[:, :3])
        self._object.write_root_pose(mask, pos, quat_mul(turn, pose[:, 3:]))
