"""Observation terms. Each returns (num_envs, size)."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from unilab.base.errors import ConfigError
from unilab.base.rotations import quat_to_matrix
from unilab.base.schema import ALL, Count, Names, Range
from unilab.base.tensors import columns
from unilab.managers.env import Env
from unilab.managers.term import Term
from unilab.terms.actions import JointPosition
from unisim import closest

_Points = Annotated[Count, Field(le=100)]


def base_lin_vel(env: Env, entity: str = "robot") -> Tensor:
    """The root's linear velocity in its own frame."""
    return env.scene[entity].root_lin_vel_b


def base_ang_vel(env: Env, entity: str = "robot") -> Tensor:
    """The root's angular velocity in its own frame, as a gyro reads it."""
    return env.scene[entity].root_ang_vel_b


def projected_gravity(env: Env, entity: str = "robot") -> Tensor:
    """The direction of straight down, in the root's frame."""
    return env.scene[entity].projected_gravity_b


def base_height(env: Env, entity: str = "robot") -> Tensor:
    """The root's height above the ground right under it."""
    return env.scene.root_height(entity)[:, None]


class HeightScan(Term):
    """How far the root, or each of `bodies`, is above the ground at a grid of points around it.

    The grid is level and turns with the root's heading. It has `points` along `x`, forward, and
    along `y`, leftward. Values run body by body, then along x, and fastest along y.
    """

    def __init__(
        self,
        env: Env,
        x: Range = (-0.5, 0.5),
        y: Range = (-0.3, 0.3),
        points: tuple[_Points, _Points] = (11, 7),
        bodies: Names = (),
        entity: str = "robot",
    ) -> None:
        self._robot = env.scene[entity]
        self._bodies = self._robot.ids("body", bodies) if bodies else None
        axes = (
            torch.linspace(low, high, count) if count > 1 else torch.tensor([(low + high) / 2])
            for (low, high), count in zip((x, y), points, strict=True)
        )
        self._grid = torch.cartesian_prod(*axes).T.contiguous().to(env.device)

    def __call__(self, env: Env) -> Tensor:
        robot, terrain = self._robot, env.scene.terrain
        pos = (
            robot.root_pos_w[:, None] if self._bodies is None else robot.body_pos_w[:, self._bodies]
        )
        x, y, z = pos[..., None].unbind(2)
        if terrain is None:
            return z.expand(-1, -1, self._grid.shape[1]).flatten(1)
        heading = torch.atan2(robot.root_matrix_w[:, 1, 0], robot.root_matrix_w[:, 0, 0])
        cos, sin = heading.cos(), heading.sin()
        along_x = torch.stack([cos, -sin], dim=1) @ self._grid
        along_y = torch.stack([sin, cos], dim=1) @ self._grid
        return (z - terrain.height(x + along_x[:, None], y + along_y[:, None])).flatten(1)


def root_pos_w(env: Env, entity: str = "robot") -> Tensor:
    """The root's position in the world."""
    return env.scene[entity].root_pos_w


def root_vel_w(env: Env, entity: str = "robot") -> Tensor:
    """The root's linear and angular velocity in the world's frame."""
    body = env.scene[entity]
    return torch.cat([body.root_lin_vel_w, body.root_ang_vel_w], dim=1)


def root_up_w(env: Env, entity: str = "robot") -> Tensor:
    """The root's z axis in the world's frame."""
    return env.scene[entity].root_matrix_w[..., 2]


def joint_pos_rel(env: Env, entity: str = "robot", joints: Names = ALL) -> Tensor:
    """Joint positions as the encoders read them, less the default pose."""
    robot = env.scene[entity]
    offsets = robot.joint_pos + robot.encoder_bias - robot.default_joint_pos
    return columns(offsets, robot.ids("joint", joints))


def joint_pos_sin_cos(env: Env, entity: str = "robot", joints: Names = ALL) -> Tensor:
    """Sines, then cosines, of the encoders' angles: for joints that turn without end."""
    robot = env.scene[entity]
    angles = (robot.joint_pos + robot.encoder_bias)[:, robot.ids("joint", joints)]
    return torch.cat([angles.sin(), angles.cos()], dim=1)


def joint_vel(env: Env, entity: str = "robot", joints: Names = ALL) -> Tensor:
    """Joint speeds."""
    robot = env.scene[entity]
    return columns(robot.joint_vel, robot.ids("joint", joints))


def joint_target_error(env: Env, action: str = "joint_position", entity: str = "robot") -> Tensor:
    """A `joint_position` action's targets less the encoders' readings: a sense of force."""
    term, robot = env.actions.terms.get(action), env.scene[entity]
    if not isinstance(term, JointPosition):
        raise ConfigError(
            f"{action!r} is no joint_position action; {closest(action, env.actions.terms)}"
        )
    return term.target - (robot.joint_pos + robot.encoder_bias)[:, term.joint_ids]


def last_action(env: Env) -> Tensor:
    """The action that led here; zero at the start of an episode."""
    return env.actions.current


def generated_commands(env: Env, command: str) -> Tensor:
    """A command's present value."""
    return env.commands[command].value


def sensor(env: Env, name: str) -> Tensor:
    """One of the task's sensors, or one of a model file's own as "entity/name"."""
    return env.scene.sensor(name)


def imu_ang_vel(env: Env, sensor: str = "imu") -> Tensor:
    """An `imu` sensor's angular velocity in its own frame."""
    return env.scene.imu(sensor)[..., :3].flatten(1)


def imu_lin_acc(env: Env, sensor: str = "imu") -> Tensor:
    """An `imu` sensor's acceleration less gravity's, in its own frame: 9.81 upward at rest."""
    return env.scene.imu(sensor)[..., 3:6].flatten(1)


def imu_projected_gravity(env: Env, sensor: str = "imu") -> Tensor:
    """The direction of straight down, in an `imu` sensor's frame."""
    return -quat_to_matrix(env.scene.imu(sensor)[..., 6:])[..., 2, :].flatten(1)


def contact_forces(env: Env, sensor: str, entity: str = "robot") -> Tensor:
    """A contact sensor's forces in the root's frame, three numbers for each part."""
    return (env.scene.contact_force_w(sensor) @ env.scene[entity].root_matrix_w).flatten(1)


def in_contact(env: Env, sensor: str) -> Tensor:
    """1 for each of a contact sensor's parts that bears more than 1 N, and else 0."""
    return env.scene.contact_times(sensor).touching.float()


def air_time(env: Env, sensor: str) -> Tensor:
    """Seconds since each of a contact sensor's parts last touched anything."""
    return env.scene.contact_times(sensor).air_s


def site_pos_w(env: Env, site: str, entity: str = "robot") -> Tensor:
    """A site's position in the world."""
    return env.scene[entity].site_pose_w(site)[0]


def site_size(env: Env, entity: str, site: str) -> Tensor:
    """A site's half extents. Objects have `bounds` for their size, `grasp` for their handle's."""
    return env.scene[entity].site_size(site)


def mass(env: Env, entity: str = "robot") -> Tensor:
    """The entity's whole mass, as randomized."""
    return env.scene[entity].body_mass.sum(1, keepdim=True)
