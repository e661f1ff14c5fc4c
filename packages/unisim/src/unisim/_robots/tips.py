"""Finds the points with which a fixed robot reaches: an arm's wrist, or a hand's fingertips."""

import numpy as np

from unisim._objects.geometry import Array, norm
from unisim._robots.robot import Robot


def find_tips(robot: Robot, drivable: list[int]) -> dict[int, Array]:
    """Each tip's body, and its place in that body's frame.

    Every limb has one at its end. Short fingers on an arm are a gripper, whose palm is the tip.
    """
    bodies: dict[tuple[int, ...], list[int]] = {}
    for body in range(1, robot.model.nbody):
        bodies.setdefault(tuple(robot.chain(body)), []).append(body)
    ends = [chain for chain in bodies if not any(set(chain) < set(other) for other in bodies)]
    tips = {}
    for end in ends:
        shared = {joint for other in ends if other != end for joint in other}
        motors = [joint for joint in end if joint in drivable]
        on_an_arm = len(shared.intersection(motors)) >= 3 > len(set(motors) - shared)
        if motors := [joint for joint in motors if joint in shared or not on_an_arm]:
            last = tuple(robot.chain(robot.model.jnt_bodyid[motors[-1]]))
            body, place = _far_end(robot, bodies[last], robot.data.xanchor[motors[-1]])
            tips[body] = robot.in_body(body, place)
    return tips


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
