"""Finds a robot's wheels: round bodies that a motor turns without end about a level axis."""

from dataclasses import dataclass

import numpy as np

from unisim._geometry.meshes import Array, cross, unit
from unisim._robots.robot import Robot

_ROUND = 0.85  # the least radius over the greatest
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)


@dataclass(frozen=True)
class Wheel:
    """`hub` is the middle of `body`'s tyre, in its frame."""

    joint: int
    body: int
    hub: Array
    radius: float


def find_wheels(robot: Robot, drivable: list[int]) -> list[Wheel]:
    model, wheels = robot.model, []
    chains = {geom: robot.chain(model.geom_bodyid[geom]) for geom in robot.geoms}
    for joint in drivable:
        axis, anchor = robot.data.xaxis[joint], robot.data.xanchor[joint]
        geoms = [geom for geom, chain in chains.items() if joint in chain]
        is_last = all(max(set(chains[geom]) & set(drivable)) == joint for geom in geoms)
        is_endless = not robot.is_slide(joint) and np.ptp(robot.limits[joint]) > 4 * np.pi
        if not (geoms and is_last and is_endless and abs(axis[2]) < 0.5):
            continue
        points = np.concatenate([robot.points(geom) for geom in geoms]) - anchor
        level = unit(cross(axis, np.array([0.0, 0.0, 1.0])))
        spokes = np.outer(np.cos(_ANGLES), level) + np.outer(np.sin(_ANGLES), cross(axis, level))
        reaches = points @ spokes.T
        if (radii := reaches.max(0)).min() > _ROUND * radii.max():
            tread = points[reaches.max(1) > _ROUND * radii.max()] @ axis
            body = int(model.geom_bodyid[max(geoms, key=lambda geom: model.geom_rbound[geom])])
            hub = robot.in_body(body, anchor + axis * (tread.min() + tread.max()) / 2)
            wheels.append(Wheel(joint, body, hub, float(radii.max())))
    return wheels
