"""Adds a plan's ground to the world body: the plane, and a terrain's boxes and height fields."""

from collections.abc import Iterator
from math import atan2, cos, hypot, sin
from typing import Any

import mujoco
import numpy as np

from unisim.plan import GROUND, GroundPlan
from unisim.terrain import Tile

_DEPTH_M = 0.5  # Of solid below every surface, so that nothing is pushed out underneath.


def add_ground(scene: mujoco.MjSpec, ground: GroundPlan) -> list[mujoco.MjsGeom]:
    """The plane is called "ground", and a terrain's geoms "ground/<kind>/<number>"."""
    world = scene.worldbody
    geoms = [world.add_geom(name=GROUND, type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))]
    for tile in ground.terrain.tiles() if ground.terrain else ():
        if not tile.heights.any():
            continue
        if tile.kind == "rough":
            shapes = [_height_field(scene, tile, f"{GROUND}/{len(geoms)}")]
        elif tile.slabs:
            shapes = [_upright_box(tile, s[:2], s[2:], tile.heights[s[:2]]) for s in tile.slabs]
        else:
            shapes = list({"stairs": _steps, "slopes": _ramps, "blocks": _blocks}[tile.kind](tile))
        for shape in shapes:
            geom = world.add_geom(name=f"{GROUND}/{tile.kind}/{len(geoms)}", **shape)
            geom.pos[:2] += tile.corner
            geoms.append(geom)
    for geom in geoms:
        geom.friction[0] = ground.friction
    return geoms


def _steps(tile: Tile) -> Iterator[dict[str, Any]]:
    """One box is a step on the way up, and the step as high on the way down."""
    heights = tile.heights[:, 0]
    for start in np.flatnonzero(np.diff(heights) > 0) + 1:
        treads = np.argmax(heights[start:] < heights[start])
        yield _upright_box(tile, (start, 0), (treads, 1), heights[start])


def _blocks(tile: Tile) -> Iterator[dict[str, Any]]:
    for x, y in np.argwhere(tile.heights):
        yield _upright_box(tile, (x, y), (1, 1), tile.heights[x, y])


def _upright_box(tile: Tile, first: Any, cells: Any, top: float) -> dict[str, Any]:
    half = np.multiply(cells, tile.cell) / 2
    return {
        "type": mujoco.mjtGeom.mjGEOM_BOX,
        "pos": (*(np.multiply(first, tile.cell) + half), (top - _DEPTH_M) / 2),
        "size": (*half, (top + _DEPTH_M) / 2),
    }


def _ramps(tile: Tile) -> Iterator[dict[str, Any]]:
    """Tilted slabs. Up to 45°, the upper end of each is hidden in the next."""
    (run, width), heights, half = tile.cell, tile.heights[:, 0], _DEPTH_M / 2
    for index, rise in enumerate(np.diff(heights)):
        angle = atan2(rise, run)
        x, z = (index + 0.5) * run, heights[index] + rise / 2
        yield {
            "type": mujoco.mjtGeom.mjGEOM_BOX,
            "pos": (x + half * sin(angle), width / 2, z - half * cos(angle)),
            "quat": (cos(angle / 2), 0, -sin(angle / 2), 0),
            "size": (hypot(run, rise) / 2, width / 2, half),
        }


def _height_field(scene: mujoco.MjSpec, tile: Tile, name: str) -> dict[str, Any]:
    columns, rows = tile.heights.shape
    half = np.multiply((columns - 1, rows - 1), tile.cell) / 2
    size = (*half, tile.heights.max(), _DEPTH_M)
    scene.add_hfield(name=name, size=size, nrow=rows, ncol=columns, userdata=tile.heights.T.ravel())
    return {"type": mujoco.mjtGeom.mjGEOM_HFIELD, "hfieldname": name, "pos": (*half, 0)}
