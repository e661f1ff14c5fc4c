"""Sets an arm up for picking: its gripper, its workspace on the ground, and a pose above that."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import mujoco
import numpy as np

from unisim._geometry.meshes import Array, cross, norm
from unisim._robots.gains import steadying_armature
from unisim._robots.grippers import Gripper, find_gripper
from unisim._robots.guessing import TIMESTEP_S, guess
from unisim._robots.robot import Robot
from unisim.errors import SourceError
from unisim.parts import SitePlan
from unisim.plan import Base, GroundPlan
from unisim.reports import PickGuess

_DOWN = np.array([0.0, 0.0, -1.0])
_IK_STEPS = 60
# Fingers must squeeze, and under differential inverse kinematics a sag adds up from step to step.
_FIRMNESS = 25.0


def guess_picking(source: Path) -> PickGuess:
    base: Base | None = "fixed" if Robot(source, None, scenery=False).floats else None
    reacher = guess(source, base, _FIRMNESS)
    if len(reacher.tips) != 1 or len(reacher.joints) < 3:
        raise SourceError(
            f"{source} is not one arm of three or more joints (its limbs end in "
            f"{', '.join(reacher.tips)}); name such an arm, or leave out --task pick"
        )
    robot = Robot(source, base, False, reacher.entity.actuators, GroundPlan())
    model, pose = robot.model, robot.reference.copy()
    for joint in robot.joints:
        pose[joint] = reacher.joint_pos.get(robot.name(joint), pose[joint])
    robot.move_to(pose)
    joints = [model.joint(name).id for name in reacher.joints]
    body = model.body(*reacher.tips).id
    gripper = find_gripper(robot, joints)
    pose[list(gripper.open_pose)] = list(gripper.open_pose.values())
    arm = _Arm(robot, joints, body, gripper)

    floor = _floor(robot) if reacher.floor_m is None else reacher.floor_m
    foot, cube = np.array([*robot.data.xanchor[joints[0], :2], floor]), gripper.opening / 2
    outward = (gripper.pos - foot)[:2]
    axis = int(abs(outward[1]) > abs(outward[0]) + cube)
    ahead = np.eye(3)[axis] * (-1 if outward[axis] < -cube else 1)
    left, up = cross(-_DOWN, ahead), -_DOWN
    reach = arm.reach(pose, foot)

    def worst_error(distance: float) -> float:
        middle = foot + distance * ahead
        start = arm.solve(pose, middle + 3 * cube * up)[0]
        corners = product((-reach / 6, reach / 6), (-reach / 4, 0, reach / 4), (cube / 2, 3 * cube))
        return max(
            arm.solve(start, middle + a * ahead + b * left + c * up)[1] for a, b, c in corners
        )

    distances = np.linspace(0.3, 0.7, 9) * reach
    errors = np.array([worst_error(distance) for distance in distances])
    if errors.min() > reach / 10:
        raise SourceError(
            f"{source} cannot reach down to the ground in front of it; check that its z axis is "
            "up and its base no higher than it can reach down from"
        )
    distance = float(np.median(distances[errors < errors.min() + cube / 10]))
    centre = foot + distance * ahead
    pose = robot.within_limits(arm.solve(pose, centre + 3 * cube * up)[0].round(3)).round(6) + 0

    x, y, z = _listed(robot.data.xpos[robot.root] - floor * up)
    entity = replace(
        reacher.entity,
        pos=(x, y, z) if abs(floor) > 1e-4 else None,
        scenery=False,
        self_collision=False,
        sites=(arm.site(),),
    )
    fingers = tuple(model.body(finger).name for finger in gripper.fingers)
    reasons = {key: reacher.reasons[key] for key in ("gains", "executor")} | {
        "gripper": f"{' and '.join(fingers)} open to {gripper.opening:.3f} m, driven through "
        f"{', '.join(map(robot.name, gripper.travel))}. The site {entity.sites[0].name} is where "
        "they hold a cube of half that.",
        "workspace": f"The arm reaches {reach:.2f} m, and points straight down best "
        f"{distance:.2f} m ahead.",
        "pose": "Above the workspace, with the gripper open.",
        "self_collision": "Off, for speed: an arm that points down seldom meets itself.",
        "scenery": "Left out: this task brings its own objects.",
    }
    moved = {robot.name(j): float(pose[j]) for j in robot.joints if pose[j] != robot.reference[j]}
    armature = max(steadying_armature(robot, each, TIMESTEP_S) for each in gripper.actuators)
    physics = replace(reacher.physics, cone="elliptic", impratio=10)  # or objects creep out
    return PickGuess(
        replace(
            reacher,
            physics=physics,
            entity=entity,
            joint_pos=moved,
            other_joint_pos={},
            reasons=reasons,
        ),
        {robot.name(joint): ends for joint, ends in gripper.travel.items()},
        fingers,
        gripper.opening,
        reach,
        (float(centre[0]), float(centre[1])),
        (float(left[0]), float(left[1])),
        {robot.name(joint): armature for joint in gripper.open_pose if armature},
    )


class _Arm:
    """Inverse kinematics for the point between the fingers."""

    def __init__(self, robot: Robot, joints: list[int], body: int, gripper: Gripper) -> None:
        self._robot, self._joints, self._body = robot, joints, body
        self._place = robot.in_body(body, gripper.pos)
        self._axes = robot.data.xmat[body].reshape(3, 3).T @ gripper.axes
        self._length = float(
            norm(np.diff([*robot.data.xanchor[joints], gripper.pos], axis=0)).sum()
        )

    def site(self) -> SitePlan:
        model, quat, name = self._robot.model, np.empty(4), "grip"
        while name in [model.site(site).name for site in range(model.nsite)]:
            name += "_"
        mujoco.mju_mat2Quat(quat, self._axes.ravel())
        (x, y, z), (w, i, j, k) = _listed(self._place), _listed(quat)
        return SitePlan(name, model.body(self._body).name, (x, y, z), (w, i, j, k))

    def reach(self, pose: Array, foot: Array) -> float:
        robot, farthest = self._robot, 0.0
        for x, y in ((1, 0), (0, 1), (-1, 0), (0, -1)):
            self.solve(
                pose,
                robot.data.xanchor[self._joints[1]] + (x, y, 0) * np.full(3, 2 * self._length),
                0,
            )
            farthest = max(
                farthest, float(norm((robot.in_world(self._body, self._place) - foot)[:2]))
            )
        return farthest

    def solve(self, pose: Array, target: Array, uprightness: float = 0.1) -> tuple[Array, float]:
        """A pose that points down at `target`, and how far it is off, with tilt as a length."""
        robot, pose, weight = self._robot, pose.copy(), uprightness * self._length
        dofs, rows = robot.model.jnt_dofadr[self._joints], np.empty((6, robot.model.nv))
        for _ in range(_IK_STEPS):
            robot.move_to(pose)
            point = robot.in_world(self._body, self._place)
            out = robot.data.xmat[self._body].reshape(3, 3) @ self._axes[:, 2]
            mujoco.mj_jac(robot.model, robot.data, rows[:3], rows[3:], point, self._body)
            jacobian = np.vstack([rows[:3, dofs], weight * cross(rows[3:, dofs].T, out).T])
            error = np.concatenate([target - point, weight * (_DOWN - out)])
            low, high = robot.limits[self._joints].T
            ends = np.where(error @ jacobian > 0, high, low)
            jacobian[:, pose[self._joints] == ends] = 0
            damping = (0.03 * self._length) ** 2 + error @ error / 2
            step = jacobian.T @ np.linalg.solve(jacobian @ jacobian.T + damping * np.eye(6), error)
            pose[self._joints] = (pose[self._joints] + step).clip(low, high)
            if norm(step) < 1e-3:
                break
        return pose, float(norm(error))


def _floor(robot: Robot) -> float:
    """Of a file without one: z = 0, unless its base reaches below that."""
    still = [geom for geom in robot.geoms if not robot.chain(robot.model.geom_bodyid[geom])]
    return min([0.0, *(float(robot.points(geom)[:, 2].min()) for geom in still)])


def _listed(values: Array) -> list[float]:
    return list((values.round(4) + 0).tolist())
