"""Finds an arm's two-fingered gripper, by opening and closing it in the air."""

import copy
from dataclasses import dataclass

import mujoco
import numpy as np

from unisim._diagnostics import diagnosing
from unisim._geometry.meshes import Array, cross, unit
from unisim._robots.robot import Robot
from unisim._scene.servos import Rest, find_rest
from unisim.errors import SourceError

_SETTINGS = np.linspace(0, 1, 21)
_WIDEST_SWING = np.pi / 4  # Beyond this, a hinged jaw pushes an object out.
_PAD = 0.7  # of an object's height is between the fingers
_SETTLE_STEPS = 150


@dataclass(frozen=True)
class Gripper:
    """Attributes:
    travel: for a joint of each motor, its value when closed and when open.
    open_pose: all of its joints, when open.
    fingers: a body of each side.
    opening: between the fingertips.
    pos, axes: the middle of a cube of half that size in its grip, in the world. z points out of the
        hand, and the fingers close along y.
    """

    travel: dict[int, tuple[float, float]]
    open_pose: dict[int, float]
    fingers: tuple[int, int]
    opening: float
    pos: Array
    axes: Array
    actuators: tuple[int, ...]


def find_gripper(robot: Robot, arm: list[int]) -> Gripper:
    """`robot` stands in its pose, which it keeps but for the gripper, left open."""
    hand = _Hand(robot, arm)
    wrist, roll = robot.data.xanchor[arm[-1]].copy(), robot.data.xaxis[arm[-1]].copy()
    hand.settle(np.full(len(hand.motors), 0.5))
    out = unit(np.mean([hand.points(geoms).mean(0) for geoms in hand.sides], axis=0) - wrist)
    out = roll * np.sign(roll @ out) if abs(roll @ out) > 0.7 else out
    sides = sorted(hand.sides, key=lambda geoms: -(hand.points(geoms) @ out).max())[:2]
    tips = [hand.points(geoms) @ out for geoms in sides]
    length = float(tips[0].max() - wrist @ out)

    def fingertips() -> Array:
        ends = (
            hand.points(geoms)[along >= along.max() - abs(length) / 20]
            for geoms, along in zip(sides, tips, strict=True)
        )
        return np.stack([(end.min(0) + end.max(0)) / 2 for end in ends])

    def spread() -> Array:
        return np.asarray((1, -1) @ fingertips())

    across = unit(spread() - (spread() @ out) * out)

    def width(shares: Array) -> float:
        hand.settle(shares)
        return float(spread() @ across)

    nudges = 0.25 * np.eye(len(hand.motors))
    opens_upwards = np.array([width(0.5 - nudge) < width(0.5 + nudge) for nudge in nudges])

    def open_by(share: float) -> None:
        hand.settle(np.where(opens_upwards, share, 1 - share))

    def faces(depth: float) -> tuple[float, float, float]:
        """How far out the fingers end, and where each one's inner side is up to `depth`."""
        ends = [float((hand.points(geoms) @ out).max()) for geoms in sides]
        one, other = (
            min(_least(robot.points(geom), sign * across, out, end - depth) for geom in geoms)
            for geoms, sign, end in zip(sides, (1, -1), ends, strict=True)
        )
        return max(ends), one, -other

    outermost = [max(geoms, key=lambda geom: (robot.points(geom) @ out).max()) for geoms in sides]
    fingers = robot.model.geom_bodyid[outermost].tolist()
    open_by(0)
    closed, widest, opening = robot.data.xmat[fingers].copy(), 0.0, 0.0
    for share in _SETTINGS:
        open_by(share)
        if ((closed * robot.data.xmat[fingers]).sum(1) < 1 + 2 * np.cos(_WIDEST_SWING)).any():
            break
        _, one, other = faces(length / 20)
        if one - other > opening:
            widest, opening = share, one - other
    if opening <= abs(length) / 20:
        raise SourceError(
            f"{robot.entity.source}: the collision shapes of "
            f"{' and '.join(robot.model.body(body).name for body in fingers)} never part; give "
            "each finger a shape of its own that leaves the gap between them free"
        )
    for share in _SETTINGS[widest >= _SETTINGS]:
        open_by(share)
        end, one, other = faces(_PAD * opening / 2)
        if one - other >= opening / 2:
            break
    tip = fingertips().mean(0)
    pos = tip + across * ((one + other) / 2 - tip @ across)
    pos += out * (end - (_PAD - 0.5) * opening / 2 - pos @ out)
    ends = [hand.targets(np.where(opens_upwards, share, 1 - share)) for share in (0, widest)]
    open_by(widest)
    return Gripper(
        {
            joint: (low, high)
            for (joint, _), low, high in zip(hand.motors.values(), *ends, strict=True)
        },
        {joint: float(robot.data.qpos[robot.model.jnt_qposadr[joint]]) for joint in hand.joints},
        (fingers[0], fingers[1]),
        opening,
        pos,
        np.stack([cross(across, out), across, out], axis=1),
        tuple(hand.motors),
    )


class _Hand:
    """What the arm's last joint carries.

    Attributes:
        motors: by actuator, a joint that it moves, and its servo.
        sides: the geoms, in groups that move as one.
    """

    def __init__(self, robot: Robot, arm: list[int]) -> None:
        self._robot, model = robot, robot.model
        self.joints = [
            joint
            for joint in robot.joints
            if joint not in arm and arm[-1] in robot.chain(model.jnt_bodyid[joint])
        ]
        self.motors: dict[int, tuple[int, Rest]] = {
            actuator: (min(rest.weights), rest)
            for actuator in range(model.nu)
            if (rest := find_rest(model, actuator)) and rest.weights.keys() <= set(self.joints)
        }
        groups: dict[int, list[int]] = {}
        for geom in robot.geoms:
            if arm[-1] in robot.chain(body := model.geom_bodyid[geom]):
                groups.setdefault(model.body_weldid[body], []).append(geom)
        self.sides = list(groups.values())
        self._ranges = robot.limits[[joint for joint, _ in self.motors.values()]]
        if not self.motors or len(self.sides) < 2 or not np.isfinite(self._ranges).all():
            raise SourceError(
                f"{robot.entity.source} has no gripper after its joint {robot.name(arm[-1])!r}: a "
                "finger with a motor, joint limits and a collision shape, and another shape to "
                "close on. Add one, or leave out --task pick"
            )
        self._model = bare = copy.copy(model)
        bare.opt.timestep, bare.opt.integrator = 0.002, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        bare.opt.gravity[:] = 0
        bare.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
        # Only where it ends up matters, so every gripper gets the same quick, steady servos.
        bare.actuator_forcelimited[:] = bare.jnt_actfrclimited[:] = False
        bare.dof_damping[:], bare.dof_armature[:], bare.dof_frictionloss[:] = 5, 0.05, 0
        for actuator in range(model.nu):
            pull = -model.actuator_biasprm[actuator, 1] * model.actuator_gear[actuator, 0] ** 2
            factor = 500 / pull if actuator in self.motors else 0
            bare.actuator_gainprm[actuator] *= factor
            bare.actuator_biasprm[actuator, :3] *= factor, factor, 0
        bare.dof_armature[model.jnt_dofadr[[j for j in robot.joints if j not in self.joints]]] = 1e4
        self._data = mujoco.MjData(bare)
        mujoco.mj_setConst(bare, self._data)  # a linkage's stiffness follows its inertia
        self._data.qpos[:] = robot.data.qpos

    def targets(self, shares: Array) -> list[float]:
        low, high = self._ranges.T
        return list((low + shares * (high - low)).tolist())

    def settle(self, shares: Array) -> None:
        """Pose the robot with each motor at this share of its joint's range."""
        for (actuator, (joint, rest)), target in zip(
            self.motors.items(), self.targets(shares), strict=True
        ):
            weights = np.array(list(rest.weights.values()))
            self._data.ctrl[actuator] = (
                rest.offset + target * weights @ weights / rest.weights[joint]
            )
        with diagnosing("its gripper", []):
            mujoco.mj_step(self._model, self._data, _SETTLE_STEPS)
        places = self._model.jnt_qposadr
        pose = self._robot.data.qpos[places]
        pose[self.joints] = self._data.qpos[places[self.joints]]
        self._robot.move_to(pose)

    def points(self, geoms: list[int]) -> Array:
        return np.concatenate([self._robot.points(geom) for geom in geoms])


def _least(points: Array, along: Array, out: Array, start: float) -> float:
    """The least of the points' hull along one direction, where it is beyond `start` in another."""
    value, depth = points @ along, points @ out - start
    beyond = depth >= 0
    share = depth[beyond, None] / (depth[beyond, None] - depth[~beyond])
    cut = value[beyond, None] + share * (value[~beyond] - value[beyond, None])
    return float(min(value[beyond].min(initial=np.inf), cut.min(initial=np.inf)))
