"""Poses and velocities by name.

A frame is `entity` for its root, `entity/name` for a site or else a body, a command that holds a
position or a pose, or None for the world.
"""

import torch
from torch import Tensor

from unilab.base.errors import ConfigError
from unilab.base.rotations import quat_to_matrix, rotate_back
from unilab.base.tensors import constant
from unilab.managers.env import Env
from unilab.scene.entity import Entity
from unilab.scene.mounts import Pose
from unisim import Reading, closest


def pose_of(env: Env, frame: str | None) -> Pose:
    if frame is not None and not _is_command(env, frame):
        return env.bridge.once_a_step(_pose_in_scene, env, frame)
    unturned = constant((1.0, 0.0, 0.0, 0.0), env.device).expand(env.num_envs, 4)
    if frame is None:
        return unturned[:, 1:], unturned
    value = env.commands[frame].value
    if value.shape[1] not in (3, 7):
        raise ConfigError(f"command {frame!r} is no position or pose, so it is no frame")
    return value[:, :3], value[:, 3:] if value.shape[1] == 7 else unturned


def axes_of(env: Env, frame: str | None) -> Tensor:
    """(num_envs, 3, 3), whose columns are the frame's axes."""
    if frame is None or _is_command(env, frame):
        return _axes(env, frame)
    return env.bridge.once_a_step(_axes, env, frame)


def seen_from(env: Env, frame: str | None, vector_w: Tensor) -> Tensor:
    return vector_w if frame is None else rotate_back(axes_of(env, frame), vector_w)


def offset_w(env: Env, start: str | None, end: str) -> Tensor:
    return pose_of(env, end)[0] - pose_of(env, start)[0]


def distance_between(env: Env, one: str, other: str) -> Tensor:
    if _is_command(env, one) or _is_command(env, other):
        return _distance(env, one, other)
    return env.bridge.once_a_step(_distance, env, one, other)


def velocity_of(env: Env, frame: str | None) -> tuple[Tensor, Tensor]:
    """Linear and angular, in the world's axes. A command stands still."""
    if frame is None or _is_command(env, frame):
        still = constant((0.0, 0.0, 0.0), env.device).expand(env.num_envs, 3)
        return still, still
    entity, body, _ = _locate(env, frame)
    if body == entity.layout.root_body:
        origin, linear, angular = entity.root_pos_w, entity.root_lin_vel_w, entity.root_ang_vel_w
    else:
        origin = env.bridge.read(Reading.BODY_POS)[:, body]
        linear, angular = env.bridge.read(Reading.BODY_VEL)[:, body].split(3, dim=1)
    return linear + torch.linalg.cross(angular, pose_of(env, frame)[0] - origin), angular


def half_size_of(env: Env, region: str) -> Tensor:
    entity, _, site = _locate(env, region)
    if site is None:
        raise ConfigError(f"{region!r} is no site, so it has no size; add one under `sites`")
    return env.bridge.once_a_step(entity.site_size, site)


def _is_command(env: Env, frame: str) -> bool:
    return frame not in env.scene.entities and frame in env.cfg.commands


def _axes(env: Env, frame: str | None) -> Tensor:
    return quat_to_matrix(pose_of(env, frame)[1])


def _distance(env: Env, one: str, other: str) -> Tensor:
    return offset_w(env, one, other).norm(dim=1)


def _pose_in_scene(env: Env, frame: str) -> Pose:
    entity, body, site = _locate(env, frame)
    if site is not None:
        return entity.site_pose_w(site)
    if body == entity.layout.root_body:
        return entity.root_pos_w, entity.root_quat_w
    return env.bridge.read(Reading.BODY_POS)[:, body], env.bridge.read(Reading.BODY_QUAT)[:, body]


def _locate(env: Env, frame: str) -> tuple[Entity, int, str | None]:
    """The frame's entity, its body's column, and its site if it is one."""
    owner, _, name = frame.partition("/")
    if owner not in env.scene.entities:
        hint = closest(owner, [*env.scene.entities, *env.cfg.commands])
        raise ConfigError(f"the frame {frame!r} names no entity or command; {hint}")
    entity = env.scene[owner]
    layout = entity.layout
    if not name:
        return entity, layout.root_body, None
    for site in layout.sites:
        if site.name == name:
            return entity, site.body, name
    for body in layout.bodies:
        if body.name == name:
            return entity, body.column, None
    if name in layout.lacking:
        raise ConfigError(
            f"variant {layout.lacking[name]!r} has no {name!r}; "
            "a term can name only what every variant has"
        )
    hint = closest(name, [part.name for part in (*layout.sites, *layout.bodies)])
    raise ConfigError(f"{owner} has no site or body {name!r}; {hint}")
