"""Reward terms. Each returns (num_envs,), a rate per second. Penalties take a negative weight."""

from functools import cache
from math import cos, sin, tau

import torch
from torch import Tensor

from unilab.base.errors import ConfigError
from unilab.base.schema import ALL, Names, NonNegative, Positive, Share
from unilab.base.tensors import assign, closeness, columns, constant, squares
from unilab.managers.command import is_switched_off
from unilab.managers.env import Env
from unilab.managers.term import Term
from unilab.terms.commands import GaitClock


def is_alive(env: Env) -> Tensor:
    """1 until the episode is terminated."""
    return (~env.terminations.terminated).float()


def is_terminated(env: Env) -> Tensor:
    """1 / step_dt at a termination, so that the weight is what one termination is worth."""
    return env.terminations.terminated / env.step_dt


def track_linear_velocity(
    env: Env, std: Positive = 0.4, command: str = "velocity", entity: str = "robot"
) -> Tensor:
    """exp(-|commanded - actual planar velocity|² / std²), in the root's frame."""
    wanted = env.commands[command].value[:, :2]
    return closeness(env.scene[entity].root_lin_vel_b[:, :2], wanted, std)


def track_angular_velocity(
    env: Env, std: Positive = 0.4, command: str = "velocity", entity: str = "robot"
) -> Tensor:
    """exp(-(commanded - actual yaw rate)² / std²), in the root's frame."""
    wanted = env.commands[command].value[:, 2:3]
    return closeness(env.scene[entity].root_ang_vel_b[:, 2:], wanted, std)


class TrackMeanVelocity(Term):
    """exp(-|planar error|² / std²) + exp(-yaw error² / yaw_std²), of errors smoothed over `mean_s`.

    The sway of a stride cancels in them, so it pays for the right speed on average.
    """

    def __init__(
        self,
        env: Env,
        std: Positive = 0.15,
        yaw_std: Positive = 0.12,
        mean_s: Positive = 0.2,
        command: str = "velocity",
        entity: str = "robot",
    ) -> None:
        self._robot, self._command, self._stds = env.scene[entity], command, (std, yaw_std)
        self._share, self._error = min(1, env.step_dt / mean_s), env.buffer("error", 3)

    def reset(self, mask: Tensor) -> None:
        assign(self._error, mask, 0.0)

    def __call__(self, env: Env) -> Tensor:
        robot, error = self._robot, self._error
        if is_switched_off(env, self._command):
            return torch.zeros_like(error[:, 0])
        velocity = torch.cat([robot.root_lin_vel_b[:, :2], robot.root_ang_vel_b[:, 2:]], dim=1)
        error.lerp_(velocity.sub_(env.commands[self._command].value), self._share)
        planar = closeness(error[:, :2], None, self._stds[0])
        return planar.add_(closeness(error[:, 2:], None, self._stds[1]))


def feet_gait(
    env: Env,
    sensor: str,
    phases: tuple[Share, ...],
    height: Positive = 0.08,
    std: Positive = 0.07,
    clock: str = "gait",
    reach: NonNegative = 0.0,
) -> Tensor:
    """exp(-Σ(clearance - wanted)² / std²), wanted = height * max(0, sin(clock + 2π phase)).

    `sensor` is a clearance sensor, and `phases` has a share of the cycle for each of its feet. On a
    terrain, `height` counts from the highest ground within `reach` of the foot.
    """
    clearance = env.scene.clearance(sensor)
    swing = _swing(env, clock, phases, clearance.shape[1])
    error = torch.sub(clearance, swing, alpha=height)
    if reach and env.scene.terrain is not None:
        error -= swing * env.scene.terrain.rise_near(env.scene.sensor_pos_w(sensor), reach)
    return closeness(error, None, std)


def feet_at_edges(env: Env, sensor: str, reach: Positive = 0.05, step: Positive = 0.05) -> Tensor:
    """How many of a clearance sensor's feet are at an edge of the terrain, and not above it.

    That is where the ground within `reach` differs in height by more than `step`.
    """
    terrain, clearance = env.scene.require_terrain(), env.scene.clearance(sensor)
    heights = terrain.heights_near(env.scene.sensor_pos_w(sensor), reach)
    lowest, highest = heights.amin(-1), heights.amax(-1)
    is_low = clearance + heights[..., 0] < highest + 0.02
    return (is_low & (highest - lowest > step)).sum(1).float()


def swing_load(env: Env, sensor: str, phases: tuple[Share, ...], clock: str = "gait") -> Tensor:
    """Σ max(0, sin(clock + 2π phase)) * that foot's share of the load on a contact sensor's feet.

    As a penalty it shifts a biped's weight, which `feet_gait` cannot see before a foot lifts.
    """
    load = env.scene.contact_force_w(sensor)[..., 2].clamp(min=0)
    return (load * _swing(env, clock, phases, load.shape[1])).sum(1) / (load.sum(1) + 1)


def _swing(env: Env, clock: str, phases: tuple[float, ...], feet: int) -> Tensor:
    if len(phases) != feet:
        raise ConfigError(f"there are {len(phases)} phases for {feet} feet")
    turns = constant(_turns(phases), env.device).view(2, feet)
    return (env.commands.of_type(clock, GaitClock).value @ turns).clamp_(min=0)


@cache
def _turns(phases: tuple[float, ...]) -> tuple[float, ...]:
    """sin(clock + a) = sin(clock) cos a + cos(clock) sin a, which is 0 for a clock at rest."""
    return tuple(part(tau * phase) for part in (cos, sin) for phase in phases)


def feet_air_time(env: Env, sensor: str, threshold_s: NonNegative = 0.2) -> Tensor:
    """At each touchdown, (air time - threshold_s) / step_dt. `sensor` is a contact sensor."""
    landed_s = env.scene.contact_times(sensor).landed_s
    return ((landed_s - threshold_s) * (landed_s > 0)).sum(1) / env.step_dt


def contact_force_above(env: Env, sensor: str, limit: NonNegative) -> Tensor:
    """By how many newtons a contact sensor's forces exceed `limit`, summed: for soft landings."""
    return (env.scene.contact_force_w(sensor).norm(dim=2) - limit).clamp(min=0).sum(1)


def undesired_contacts(env: Env, sensor: str, threshold: NonNegative = 1.0) -> Tensor:
    """How many of a contact sensor's parts bear more than `threshold` newtons."""
    return (env.scene.contact_force_w(sensor).norm(dim=2) > threshold).sum(1).float()


def vertical_speed_l2(env: Env, entity: str = "robot") -> Tensor:
    """Squared vertical speed of the root in its own frame."""
    return env.scene[entity].root_lin_vel_b[:, 2].square()


def roll_pitch_rate_l2(env: Env, entity: str = "robot") -> Tensor:
    """Roll rate² + pitch rate² of the root."""
    return squares(env.scene[entity].root_ang_vel_b[:, :2])


def flat_orientation_l2(env: Env, entity: str = "robot") -> Tensor:
    """Squared sine of the root's tilt."""
    return squares(env.scene[entity].projected_gravity_b[:, :2])


def base_height_l2(env: Env, height: float, entity: str = "robot") -> Tensor:
    """Squared distance of the root from `height` above the ground right under it."""
    return (env.scene.root_height(entity) - height).square()


def joint_deviation_l2(env: Env, entity: str = "robot", joints: Names = ALL) -> Tensor:
    """Σ (angle - default angle)² over the joints."""
    robot = env.scene[entity]
    ids = robot.ids("joint", joints)
    return squares(columns(robot.joint_pos, ids), columns(robot.default_joint_pos, ids))


def standing_motion_l2(env: Env, command: str = "velocity", entity: str = "robot") -> Tensor:
    """Σ speed² over the joints while the command is zero, and else 0."""
    motion = squares(env.scene[entity].joint_vel)
    if is_switched_off(env, command):
        return motion.zero_()
    return motion.mul_(squares(env.commands[command].value) == 0)


def joint_cosine(env: Env, entity: str = "robot", joints: Names = ALL) -> Tensor:
    """Mean of (1 + cos(angle)) / 2: 1 at an angle of zero, however many turns it took."""
    robot = env.scene[entity]
    return 0.5 + 0.5 * robot.joint_pos[:, robot.ids("joint", joints)].cos().mean(1)


def joint_vel_l2(env: Env, entity: str = "robot", joints: Names = ALL) -> Tensor:
    """Σ speed² over the joints."""
    robot = env.scene[entity]
    return squares(columns(robot.joint_vel, robot.ids("joint", joints)))


def joint_pos_limits(
    env: Env, margin: NonNegative = 0.05, entity: str = "robot", joints: Names = ALL
) -> Tensor:
    """How far the joints are into the last `margin` of their ranges, summed."""
    robot = env.scene[entity]
    low, high = robot.joint_limits.unbind(-1)
    room = torch.minimum(robot.joint_pos - low, high - robot.joint_pos)
    return (margin - room[:, robot.ids("joint", joints)]).clamp(min=0).sum(1)


def actuator_force_l2(env: Env, entity: str = "robot") -> Tensor:
    """Σ force² over the actuators."""
    return squares(env.scene[entity].actuator_force)


def action_l2(env: Env) -> Tensor:
    """Σ action², as the policy gave it."""
    return squares(env.actions.current)


def action_rate_l2(env: Env) -> Tensor:
    """Σ (action - last action)²."""
    return squares(env.actions.current, env.actions.previous)
