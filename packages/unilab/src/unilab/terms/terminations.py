"""Termination terms. Each returns a bool tensor (num_envs,). The time limit needs no term."""

from math import cos, radians
from typing import Annotated

from pydantic import Field
from torch import Tensor

from unilab.base.errors import ConfigError
from unilab.base.schema import ALL, Names, NonNegative, Positive, Range
from unilab.managers.env import Env


def bad_orientation(
    env: Env, limit_deg: Annotated[float, Field(gt=0, le=180)] = 60.0, entity: str = "robot"
) -> Tensor:
    """The root is tilted by more than `limit_deg`."""
    return env.scene[entity].root_matrix_w[:, 2, 2] < cos(radians(limit_deg))


def root_height_below(env: Env, height: float, entity: str = "robot") -> Tensor:
    """The root is less than `height` above the ground right under it."""
    return env.scene.root_height(entity) < height


def root_strayed(env: Env, distance: Positive, entity: str = "robot") -> Tensor:
    """The root is farther than `distance` from its default position, as moved onto a terrain."""
    body, terrain = env.scene[entity], env.scene.terrain
    home = body.default_root_pose[0] + (0.0 if terrain is None else terrain.origin)
    return (body.root_pos_w - home).norm(dim=1) > distance


def left_tile(env: Env, margin: NonNegative = 0.5, entity: str = "robot") -> Tensor:
    """The root is within `margin` of the edge of the tile on which it started, or beyond it."""
    terrain = env.scene.require_terrain()
    if margin > terrain.plan.tile_size / 4:
        raise ConfigError(
            f"a margin of {margin:g} m reaches to where episodes start; "
            f"keep it to a quarter of the tile_size, {terrain.plan.tile_size / 4:g} m"
        )
    apart = (env.scene[entity].root_pos_w[:, :2] - terrain.centre).abs().amax(1)
    return apart > terrain.plan.tile_size / 2 - margin


def joint_pos_outside(env: Env, range: Range, entity: str = "robot", joints: Names = ALL) -> Tensor:
    """One of the joints is outside `range`."""
    robot = env.scene[entity]
    pos = robot.joint_pos[:, robot.ids("joint", joints)]
    return ((pos < range[0]) | (pos > range[1])).any(1)


def illegal_contact(env: Env, sensor: str, threshold: NonNegative = 1.0) -> Tensor:
    """One of a contact sensor's parts bears more than `threshold` newtons."""
    return (env.scene.contact_force_w(sensor).norm(dim=2) > threshold).any(1)
