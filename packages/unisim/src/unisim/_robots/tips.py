"""Finds the points with which a fixed robot reaches: an arm's wrist, or a hand's fingertips."""

import re

import numpy as np

from unisim._geometry.meshes import Array, norm, unit
from unisim._robots.robot import Robot

_TOOL = re.compile(
    r"tool|tcp|tip|pinch|grasp|grip|effector|attachment|flange|(?<![a-z])eef?(?![a-z])",
    re.IGNORECASE,
)
_JAW = re.compile(r"jaw|grip|finger|claw", re.IGNORECASE)


def find_tips(robot: Robot, drivable: list[int]) -> dict[int, tuple[Array, str]]:
    """Each tip's body, its place in that body's frame, and its site's name if it has one.

    Every limb has one at its end. Short fingers on an arm are a gripper, and so is a single jaw.
    The tip is then on the hand that carries them.
    """
    bodies: dict[tuple[int, ...], list[int]] = {}
    for body in range(1, robot.model.nbody):
        bodies.setdefault(tuple(robot.chain(body)), []).append(body)

    def moved_last_by(joint: int) -> list[int]:
        return bodies[tuple(robot.chain(robot.model.jnt_bodyid[joint]))]

    ends = [chain for chain in bodies if not any(set(chain) < set(other) for other in bodies)]
    tips = {}
    for end in ends:
        shared = {joint for other in ends if other != end for joint in other}
        motors = [joint for joint in end if joint in drivable]
        if len(shared.intersection(motors)) >= 3 > len(set(motors) - shared):
            motors = [joint for joint in motors if joint in shared]
        elif len(set(motors) - shared) >= 4 and (len(ends) == 1 or len(motors) > 5):  # an arm
            hand, last = map(moved_last_by, motors[-2:])
            motors = motors[:-1] if _is_jaw(robot, motors[-1], last, hand) else motors
        if motors:
            hand, anchor = moved_last_by(motors[-1]), robot.data.xanchor[motors[-1]]
            body, place, site = _tip(robot, hand, anchor)
            tips[body] = robot.in_body(body, place), site
    return tips


def _is_jaw(robot: Robot, joint: int, own: list[int], hand: list[int]) -> bool:
    """It is called one, or it closes on a part of the hand that reaches most of its way."""
    anchor = robot.data.xanchor[joint]
    if _named_sites(robot, own) and not _named_sites(robot, hand):
        return False
    along = _far_end(robot, own, anchor)[1] - anchor
    if abs(unit(along) @ robot.data.xaxis[joint]) > 0.7 and not robot.is_slide(joint):
        return False  # a wrist's roll
    if _JAW.search(robot.name(joint)):
        return True
    geoms = [geom for geom in robot.geoms if robot.model.geom_bodyid[geom] in hand]
    wrist = robot.data.xanchor[robot.chain(hand[0])[-1]]
    outward = unit(_far_end(robot, hand, wrist)[1] - wrist)
    beyond = max((((robot.points(g) - anchor) @ outward).max() for g in geoms), default=0.0)
    return bool(beyond > 0.7 * norm(along) and beyond > 0.4 * norm(anchor - wrist))


def _named_sites(robot: Robot, bodies: list[int]) -> list[int]:
    model = robot.model
    sites = (site for site in range(model.nsite) if model.site_bodyid[site] in bodies)
    return [site for site in sites if _TOOL.search(model.site(site).name)]


def _tip(robot: Robot, bodies: list[int], anchor: Array) -> tuple[int, Array, str]:
    """Of the sites on these bodies that are named as a tool's, the farthest out; else their end."""
    if not (sites := _named_sites(robot, bodies)):
        return *_far_end(robot, bodies, anchor), ""
    site = max(sites, key=lambda site: float(norm(robot.data.site_xpos[site] - anchor)))
    return (
        int(robot.model.site_bodyid[site]),
        robot.data.site_xpos[site],
        robot.model.site(site).name,
    )


def _far_end(robot: Robot, bodies: list[int], anchor: Array) -> tuple[int, Array]:
    """Of bodies that move as one, the frame or the end of a shape that is farthest out."""
    places = [(body, robot.data.xpos[body]) for body in reversed(bodies)]
    for geom in robot.geoms:
        if (body := int(robot.model.geom_bodyid[geom])) in bodies:
            points, outward = robot.points(geom), robot.data.geom_xpos[geom] - anchor
            along = (points - anchor) @ outward
            end = points[along >= along.max() - 0.1 * np.ptp(along)]
            places.append((body, (end.min(0) + end.max(0)) / 2))
    if not any(norm(place - anchor) > 1e-6 for _, place in places):
        return bodies[0], robot.data.xipos[bodies[0]]
    return max(places, key=lambda each: float(norm(each[1] - anchor)))
