"""Finds a floating robot's legs, and a pose in which it stands on them."""

from dataclasses import dataclass

import mujoco
import numpy as np
from mujoco import minimize

from unisim._geometry.meshes import Array, norm
from unisim._robots.robot import Robot
from unisim._robots.wheels import Wheel

_CROUCH = {True: 0.945, False: 0.7}  # hip height over a straight leg's, by whether it is a biped


@dataclass(frozen=True)
class Leg:
    """`joints` move no other limb. `sole` is points on the underside of `foot`, in its frame.

    A leg that ends in a wheel has the hub for its sole, and the wheel is not among its joints.
    """

    joints: list[int]
    foot: int
    sole: Array
    length: float
    radius: float = 0.0

    def hip(self, robot: Robot) -> Array:
        return np.array(robot.data.xanchor[self.joints[0]])

    def contact(self, robot: Robot) -> Array:
        """Under the middle of the sole, as low as its lowest point."""
        points = robot.in_world(self.foot, self.sole)
        return np.array(
            [*(points.min(0) + points.max(0))[:2] / 2, points[:, 2].min() - self.radius]
        )


def find_legs(robot: Robot, drivable: list[int]) -> list[Leg]:
    """The limbs of two or more motors that end lowest in the present pose, in the file's order."""
    model = robot.model
    ends: dict[tuple[int, ...], list[int]] = {}
    for geom in robot.geoms:
        ends.setdefault(tuple(robot.chain(model.geom_bodyid[geom])), []).append(geom)
    chains = [c for c in ends if not any(set(c) < set(other) for other in ends)]
    limbs = []
    for chain in chains:
        shared = {joint for other in chains if other != chain for joint in other}
        if len(own := [j for j in chain if j not in shared and j in drivable]) >= 2:
            limbs.append(_limb(robot, own, ends[chain]))
    heights = [limb.contact(robot)[2] for limb in limbs]
    return [
        limb
        for limb, height in zip(limbs, heights, strict=True)
        if height < min(heights) + 0.25 * limb.length
    ]


def legs_on(robot: Robot, wheels: list[Wheel], drivable: list[int]) -> list[Leg]:
    """Each wheel's leg, if every wheel has two or more motors of its own above it."""
    chains, legs = [robot.chain(wheel.body) for wheel in wheels], []
    for wheel, chain in zip(wheels, chains, strict=True):
        shared = {joint for other in chains if other is not chain for joint in other}
        own = [j for j in chain if j in drivable and j not in shared and j != wheel.joint]
        if len(own) < 2:
            return []
        length = norm(np.diff(robot.data.xanchor[[*own, wheel.joint]], axis=0)).sum() + wheel.radius
        legs.append(Leg(own, wheel.body, wheel.hub[None], float(length), wheel.radius))
    return legs


def _limb(robot: Robot, joints: list[int], geoms: list[int]) -> Leg:
    anchors = robot.data.xanchor[joints]
    farthest = max(geoms, key=lambda geom: norm(robot.points(geom) - anchors[0]).max())
    foot = int(robot.model.geom_bodyid[farthest])
    points = np.concatenate([robot.points(g) for g in geoms if robot.model.geom_bodyid[g] == foot])
    distances = norm(points - anchors[0])
    sole = points[distances > 0.85 * distances.max()]
    length = norm(np.diff([*anchors, sole.mean(0)], axis=0)).sum()
    return Leg(joints, foot, robot.in_body(foot, sole), float(length))


def gait_phases(robot: Robot, legs: list[Leg]) -> list[float]:
    """Each foot is half a cycle from its neighbours along and across: a walk, a trot, a tripod."""
    places = np.array([leg.contact(robot) for leg in legs])
    right = places[:, 1] < places[:, 1].mean()
    ranks = [
        (places[right == side, 0] > x).sum() for x, side in zip(places[:, 0], right, strict=True)
    ]
    return [float((rank + side) % 2 / 2) for rank, side in zip(ranks, right, strict=True)]


def standing_pose(robot: Robot, legs: list[Leg], start: Array) -> Array:
    """Bend the legs until the feet are level, and centred under the centre of mass.

    Feet keep the spacing that they have in the file's pose, and a biped's keep their tilt too.
    """
    joints, biped = [joint for leg in legs for joint in leg.joints], len(legs) == 2
    size = max(leg.length for leg in legs)
    robot.move_to(robot.reference)
    hips = np.array([leg.hip(robot) for leg in legs])
    drawn = np.array([leg.contact(robot) for leg in legs])
    turns = [robot.data.xmat[leg.foot].copy() for leg in legs]
    outward = drawn[:, :2] - hips[:, :2]
    outward -= outward.mean(0)
    spread = norm(outward).max()
    straight = _depth(robot, legs)
    if spread > size / 2:  # legs that sprawl, as an insect's do
        outward, straight = outward * 0.6 * size / spread, 0.6 * size
    places = hips[:, :2] - hips[:, :2].mean(0) + outward
    height = hips[:, 2].mean() - _CROUCH[biped and not legs[0].radius] * straight
    low, high = robot.limits[joints].T
    margin = np.minimum(0.05 * (high - low), 0.1)
    pose = start.copy()

    def misfit(angles: Array) -> Array:
        pose[joints] = angles
        robot.move_to(robot.within_limits(pose))
        centre = robot.data.subtree_com[robot.root, :2]
        errors = [0.02 * (angles - start[joints])]
        for leg, place, turn in zip(legs, places, turns, strict=True):
            errors.append((leg.contact(robot) - (*(centre + place), height)) * (1, 1, 3) / size)
            if biped and len(leg.joints) >= 4 and not leg.radius:
                errors.append(robot.data.xmat[leg.foot] - turn)
        return np.concatenate(errors)

    bent = _bent(robot, legs, start, biped)[joints].clip(low + margin, high - margin)
    angles, _ = minimize.least_squares(
        bent,
        lambda columns: np.stack([misfit(column) for column in columns.T], axis=1),
        [np.maximum(low + margin, -100), np.minimum(high - margin, 100)],
        max_iter=50,
        verbose=minimize.Verbosity.SILENT,
    )
    pose[joints] = angles
    return robot.within_limits(pose)


def standing_efforts(robot: Robot, legs: list[Leg]) -> Array:
    """What each joint exerts to stand still in the present pose, with the load shared evenly."""
    model, data = robot.model, robot.data
    weight, jacobians = np.zeros(model.nv), np.zeros((len(legs), 3, model.nv))
    mujoco.mj_comVel(model, data)
    mujoco.mj_rne(model, data, 0, weight)
    for leg, jacobian in zip(legs, jacobians, strict=True):
        mujoco.mj_jac(model, data, jacobian, None, leg.contact(robot), leg.foot)
    upward, root = jacobians[:, 2].T, model.body_dofadr[robot.root]
    loads = np.linalg.lstsq(upward[root : root + 6], weight[root : root + 6])[0]
    return np.asarray((weight - upward @ loads)[model.jnt_dofadr])


def _depth(robot: Robot, legs: list[Leg]) -> float:
    """How far below the hips the feet would be with straight legs, sideways offsets left out."""
    depths = []
    for leg in legs:
        steps = np.diff([*robot.data.xanchor[leg.joints], leg.contact(robot)], axis=0)
        steps[-1, 2] += leg.radius
        steps[:, 0] *= np.abs(robot.data.xaxis[leg.joints, 0]) < 0.7  # not along a joint's own axis
        depths.append(norm(steps[:, [0, 2]]).sum() + leg.radius)
    return float(min(depths))


def _bent(robot: Robot, legs: list[Leg], start: Array, biped: bool) -> Array:
    """A straight leg could fold either way. Each knee goes where its range has more room, or else
    forwards on a biped and backwards on others."""
    pose = start.copy()
    for leg in legs:
        hip, foot = leg.hip(robot), leg.contact(robot)
        knee = min(
            leg.joints[1:], key=lambda j: float(norm(robot.data.xanchor[j] - (hip + foot) / 2))
        )
        if robot.model.jnt_type[knee] == mujoco.mjtJoint.mjJNT_HINGE:
            low, high = np.clip(robot.limits[knee] - robot.reference[knee], -np.pi, np.pi)
            usual = robot.data.xaxis[knee, 1] * (1 if biped else -1)
            pose[knee] += 0.5 * np.sign(low + high if abs(low + high) > 0.2 else usual or 1)
    return pose
