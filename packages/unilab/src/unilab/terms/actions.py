"""Action terms. Each drives the actuators of the matching joints, in the order of `joints`."""

from typing import Annotated, Literal, get_args

import torch
from pydantic import Field
from torch import Tensor

from unilab.base.errors import ConfigError
from unilab.base.rotations import rotate
from unilab.base.schema import ALL, Names, Positive, Vec3
from unilab.base.tensors import Chosen, as_index, assign, constant, may_have
from unilab.managers.action import ActionTerm, Servos, driven
from unilab.managers.env import Env
from unisim import Constant

_Axis = Literal["x", "y", "z", "rx", "ry", "rz"]
_AXES: tuple[_Axis, ...] = get_args(_Axis)


class JointPosition(ActionTerm):
    """Target = centre + scale * action, where the centre is `centre`, or else the default pose.

    `clip` bounds the action, and `within_limits` the target. With `smoothing` s, the target keeps
    the share s of its last value. With `shared`, one number moves all the joints, as in a gripper.
    A servo on a tendon takes one target, for the first of its joints, and moves the others with it.
    """

    def __init__(
        self,
        env: Env,
        entity: str = "robot",
        joints: Names = ALL,
        scale: float = 1.0,
        centre: dict[str, float] | None = None,
        clip: Positive | None = None,
        within_limits: bool = False,
        smoothing: Annotated[float, Field(ge=0, lt=1)] = 0.0,
        shared: bool = False,
    ) -> None:
        self.robot = robot = env.scene[entity]
        self.actuators, places = driven(robot, joints, "position", through_linkages=True)
        self.dim = 1 if shared else len(places)
        self.joint_ids = as_index(places, env.device)
        pose = robot.default_joint_pos.clone()
        for pattern, value in (centre or {}).items():
            pose[:, robot.ids("joint", [pattern])] = value
        self.centre = pose[:, self.joint_ids].contiguous()
        self.limits = robot.joint_limits[:, self.joint_ids].unbind(-1) if within_limits else None
        self.scale, self.clip, self.smoothing = scale, clip, smoothing
        self.target = env.buffer("target", len(places))
        self.to_control: tuple[Tensor, Tensor] | None = None
        """(factor, offset), if some control is not the target itself."""
        if any(actuator.linkage for actuator in self.actuators):
            servos, start = Servos(robot, self.actuators), robot.start_joint_pos
            # A tendon's joints are taken to move in proportion to their weights.
            factor = servos.weights.square().sum(0) / servos.weights[places].diagonal()
            self.to_control = factor, servos.holding(start) - factor * start[:, self.joint_ids]

    def __call__(self, env: Env, action: Tensor) -> Tensor:
        if self.clip is not None:
            action = action.clamp(-self.clip, self.clip)
        wanted = torch.add(self.centre, action, alpha=self.scale)
        if self.limits is not None:
            wanted.clamp_(*self.limits)
        self.target.copy_(wanted.lerp_(self.target, self.smoothing) if self.smoothing else wanted)
        # A servo closes its loop on the encoder's reading, which is off by the bias.
        target = self.target - self.robot.encoder_bias[:, self.joint_ids]
        if self.to_control is None:
            return target
        return torch.addcmul(self.to_control[1], self.to_control[0], target)

    def reset(self, mask: Tensor) -> None:
        chosen = Chosen(mask)
        measured = chosen.take(self.robot.joint_pos) + chosen.take(self.robot.encoder_bias)
        assign(self.target, mask, chosen.spread(measured[:, self.joint_ids]))


class JointTorque(ActionTerm):
    """Joint torque (or force, on a slide) = scale * action. `clip` bounds the action."""

    def __init__(
        self,
        env: Env,
        entity: str = "robot",
        joints: Names = ALL,
        scale: float = 1.0,
        clip: Positive | None = None,
    ) -> None:
        self.actuators, places = driven(env.scene[entity], joints, "torque")
        self.dim = len(places)
        columns = as_index([actuator.column for actuator in self.actuators], env.device)
        self._gain = scale / env.bridge.table(Constant.ACTUATOR_GEAR)[:, columns]
        self.scale, self.clip = scale, clip

    def __call__(self, env: Env, action: Tensor) -> Tensor:
        return self._gain * (action if self.clip is None else action.clamp(-self.clip, self.clip))


class JointVelocity(ActionTerm):
    """Target speed = scale * action, as for a wheel. `clip` bounds the action."""

    def __init__(
        self,
        env: Env,
        entity: str = "robot",
        joints: Names = ALL,
        scale: float = 1.0,
        clip: Positive | None = None,
    ) -> None:
        self.actuators, places = driven(env.scene[entity], joints, "velocity")
        self.dim, self.scale, self.clip = len(places), scale, clip

    def __call__(self, env: Env, action: Tensor) -> Tensor:
        return self.scale * (action if self.clip is None else action.clamp(-self.clip, self.clip))


class DifferentialIk(ActionTerm):
    """Moves `site` by a step from where it is: dq = J'(JJ' + damping² I)⁻¹ step, once a step.

    The action, clipped to ±1, is a translation and a rotation in the site's frame or the world's.
    With `keep_z_along`, the site's z axis is steered to that world direction, and the rotation is
    one number, a turn about that axis. All of `joints` must lie between the site and the root.

    For an arm with fewer than six joints, `axes` chooses among x, y, z, rx, ry and rz. The action
    has one number for each, and the others are free to drift. `rotation_weight` is the metres of
    error that count as much as a radian. Targets stay within the joints' limits, and with
    `redistribute`, the other joints make up for one that meets its limit.
    """

    def __init__(
        self,
        env: Env,
        site: str,
        entity: str = "robot",
        joints: Names = ALL,
        translation_m: Positive = 0.03,
        rotation_rad: Positive = 0.2,
        frame: Literal["site", "world"] = "site",
        keep_z_along: Vec3 | None = None,
        damping: Positive = 0.05,
        axes: Annotated[tuple[_Axis, ...], Field(min_length=1)] | None = None,
        rotation_weight: Positive = 1.0,
        redistribute: bool = False,
    ) -> None:
        self._robot = robot = env.scene[entity]
        self.actuators, places = driven(robot, joints, "position")
        steered = () if keep_z_along is None else ("rx", "ry")
        axes = axes or tuple(axis for axis in _AXES if axis not in steered)
        if len(set(axes) | set(steered)) < len(axes) + len(steered):
            raise ConfigError("name each of `axes` once; keep_z_along takes rx and ry for itself")
        self.axes, self.dim, self._redistribute = axes, len(axes), redistribute
        self._axes = as_index([_AXES.index(axis) for axis in axes], env.device)
        weights = [(1, rotation_weight)[len(a) - 1] * (a in (*axes, *steered)) for a in _AXES]
        self._weights = None if weights == [1] * 6 else torch.tensor(weights, device=env.device)
        moving_the_site = robot.bodies_up_from(robot.site_frame(site)[0])
        for joint in (robot.layout.joints[place] for place in places):
            if joint.body not in moving_the_site:
                raise ConfigError(f"joint {joint.name!r} does not move {site!r}; leave it out")
        if keep_z_along is not None and not any(keep_z_along):
            raise ConfigError("keep_z_along must be a direction, such as [0, 0, -1]")
        self._ids = as_index(places, env.device)
        slides = [[robot.layout.joints[place].kind == "slide"] for place in places]
        self._slides = torch.tensor(slides, device=env.device)
        self._limits = robot.joint_limits[:, self._ids].unbind(-1)
        self._site, self._in_site_frame = site, frame == "site"
        self._translation_m, self._rotation_rad = translation_m, rotation_rad
        self._direction = None
        if keep_z_along is not None:
            direction = constant(keep_z_along, env.device)
            self._direction = (direction / direction.norm()).expand(env.num_envs, 3)
        self._regularizer = damping**2 * torch.eye(6, device=env.device)
        self.jacobian()  # asks the backend for the readings now, not in the first step

    def jacobian(self) -> Tensor:
        """The site's linear and angular velocity per unit of joint speed, (num_envs, 6, joints)."""
        axes = self._robot.joint_axis_w[:, self._ids]
        site_pos = self._robot.site_pose_w(self._site)[0]
        arms = site_pos[:, None] - self._robot.joint_anchor_w[:, self._ids]
        linear = torch.where(self._slides, axes, torch.linalg.cross(axes, arms))
        return torch.cat([linear, axes * ~self._slides], dim=2).mT

    def __call__(self, env: Env, action: Tensor) -> Tensor:
        axes, twist = self._robot.site_matrix_w(self._site), action.new_zeros(len(action), 6)
        twist[:, self._axes] = action.clamp(-1, 1)
        move, turn = twist[:, :3] * self._translation_m, twist[:, 3:] * self._rotation_rad
        if self._in_site_frame:
            move = rotate(axes, move)
        if self._direction is not None:
            turn = axes[..., 2] * turn[:, 2:] + torch.linalg.cross(axes[..., 2], self._direction)
        elif self._in_site_frame:
            turn = rotate(axes, turn)
        jacobian, step = self.jacobian(), torch.cat([move, turn], dim=1)
        if self._weights is not None:
            rows = torch.cat([jacobian, step[..., None]], dim=2).unflatten(1, (2, 3))
            if self._in_site_frame:
                rows = axes.mT[:, None] @ rows
            elif self._direction is not None:
                rows[:, 1] = axes.mT @ rows[:, 1]
            rows = rows.flatten(1, 2) * self._weights[:, None]
            jacobian, step = rows[..., :-1], rows[..., -1]
        pose = self._robot.joint_pos[:, self._ids]
        wanted = pose + self._solve(jacobian, step)
        target = wanted.clamp(*self._limits)
        if self._redistribute and may_have(stopped := target != wanted):
            fixed = (target - pose) * stopped
            rest = step - (jacobian * fixed[:, None]).sum(2)
            target = pose + fixed + self._solve(jacobian * ~stopped[:, None], rest)
            target.clamp_(*self._limits)
        return target

    def _solve(self, jacobian: Tensor, step: Tensor) -> Tensor:
        pull = torch.linalg.solve_ex(jacobian @ jacobian.mT + self._regularizer, step).result
        return (jacobian * pull[..., None]).sum(1)
