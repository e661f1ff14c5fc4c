"""Checks that a terrain is where its plan says, to a millimetre."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from unisim import GroundPlan, ResetTerm, SensorPlan, StripPlan, TerrainPlan
from unisim.conformance.harness import NOMINAL, Harness, assert_near

_STRIPS = (
    StripPlan("stairs", (0.3, 0.3), 1.0),
    StripPlan("slopes", (0.25, 0.25), 1.0),
    StripPlan("blocks", (0.3, 0.3), 1.0),
)


def check_stairs_slopes_and_blocks_are_solid_where_the_plan_says(harness: Harness) -> None:
    terrain = TerrainPlan(_STRIPS, tile_size=4.0)
    x, y = terrain.corner
    risers = [((x + 1, y + 2, 0.15), (-1, 0, 0)), ((x + 3, y + 2, 0.15), (1, 0, 0))]
    _touch(harness, terrain, risers)


def check_rough_ground_is_solid_where_the_plan_says(harness: Harness) -> None:
    _touch(harness, TerrainPlan((StripPlan("rough", (0.2, 0.2), 1.0),), tile_size=4.0), [])


def _touch(
    harness: Harness, terrain: TerrainPlan, more: Sequence[tuple[ArrayLike, ArrayLike]]
) -> None:
    """Without gravity, a ball 1 mm into a facet is pushed along its normal, and one 1 mm off it is
    not. `more` holds further points of the surface, with their normals."""
    spots = list(more)
    for tile in terrain.tiles():
        for *cell, half in np.ndindex((facets := tile.facets()).shape[:3]):
            facet, within = facets[*cell, half], np.roll((2 / 3, 1 / 3), half)
            place = tile.corner + (cell + within) * tile.cell
            if (height := facet @ (1, *within)) > 0.01:
                spots.append(((*place, height), (*(-facet[1:] / tile.cell), 1)))
    points, normals = np.array(spots, float).swapaxes(0, 1)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)

    plan = harness.plan(len(points), gravity=0.0, com=0.0)
    sensors = (*plan.sensors, SensorPlan("place", "position", "ball"))
    with harness.world(replace(plan, ground=GroundPlan(terrain=terrain), sensors=sensors)) as world:
        start, qpos = world.layout.entities["ball"].root_qpos, world.default(ResetTerm.QPOS)
        assert start is not None
        for gap in (1e-3, -1e-3):
            qpos[:, start : start + 3] = centres = points + normals * (NOMINAL["radius"] + gap)
            world.commit(range(len(points)), {ResetTerm.QPOS: qpos}, restart=True)
            assert_near(world.sensor("place"), centres, 1e-5, "position")
            assert_near(
                world.sensor("height")[:, 0], centres[:, 2] - NOMINAL["radius"], 1e-5, "gap"
            )
            force = world.sensor("support")
            direction = force / np.linalg.norm(force, axis=1, keepdims=True).clip(min=0.1)
            assert_near(direction, normals * (gap < 0), 0.02, f"force at a gap of {gap:g} m")
