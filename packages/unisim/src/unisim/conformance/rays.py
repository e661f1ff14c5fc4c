"""Checks that rays meet the ground and each env's own parts where they are, to a millimetre."""

from dataclasses import replace
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unisim import GroundPlan, Rays, Reading, ResetTerm, StripPlan, TerrainPlan, find_backend
from unisim.conformance.harness import NOMINAL, Harness, Undeclared, World, assert_near
from unisim.conformance.variants import with_tools
from unisim.terrain import Kind

_REACH = 5.0
_LOOKING_DOWN = (0.5**0.5, 0, 0.5**0.5, 0)  # which turns x down, and z to x


def check_rays_meet_bodies_where_the_last_call_left_them(harness: Harness) -> None:
    _require_rays(harness)
    with harness.world() as world:
        ball = world.layout.entities["ball"]
        qpos = world.default(ResetTerm.QPOS)
        qpos[1, ball.root_qpos] = 1
        world.commit([1], {ResetTerm.QPOS: qpos})
        top = 2 - NOMINAL["radius"]
        seen = _from_above(world, [(0, 0), (0.1, 2), (1, 0)], 3)
        assert_near(seen, [(top, 1.98, 3), (3, 1.98, top), (top, 1.98, 3)], 1e-3, "after a commit")
        world.step(5)
        height = world[Reading.BODY_POS][0, ball.root_body, 2] + NOMINAL["radius"]
        assert_near(_from_above(world, [(0, 0)], 3)[0], 3 - height, 1e-3, "after steps")
        assert_near(_from_above(world, [(4, 4)], 9), _REACH, 0, "out of reach")


def check_rays_meet_each_envs_own_variant(harness: Harness) -> None:
    _require_rays(harness)
    with harness.world(with_tools(harness, (2, 0, 1, 0))) as world:
        blue, red, green = (1.95, 3), (1.92, 3), (1.9 + 0.006 * 2 / 1.3, 1.95)
        seen = _from_above(world, [(0.024, 0), (0.15, 0)], 3)  # the red apex, and the green knob
        assert_near(seen, [blue, red, green, red], 1e-3, "the tools' tops")


def check_rays_meet_every_kind_of_terrain(harness: Harness) -> None:
    _require_rays(harness)
    kinds = get_args(Kind)
    terrain = TerrainPlan(tuple(StripPlan(kind, (0.2, 0.2), 1.0) for kind in kinds), tile_size=4.0)
    spots, heights = [], []
    for tile in terrain.tiles():
        facets = tile.facets()
        for cell in list(np.ndindex(facets.shape[:2]))[:: 1 + facets[..., 0, 0].size // 40]:
            if abs((spot := tile.corner + np.add(cell, (0.7, 0.4)) * tile.cell)[0]) > 0.6:
                spots.append(spot)
                heights.append(facets[*cell, 0] @ (1, 0.7, 0.4))
    with harness.world(replace(harness.plan(), ground=GroundPlan(terrain=terrain))) as world:
        assert_near(3 - _from_above(world, spots, 3), heights, 1e-3, "the ground's height")


def _require_rays(harness: Harness) -> None:
    if not find_backend(harness.backend).capabilities.casts_rays:
        raise Undeclared


def _from_above(world: World, spots: ArrayLike, height: float) -> NDArray[np.float32]:
    """Straight down at each (x, y). The first env is cast apart from the others."""
    x, y = np.transpose(spots)
    rows = np.column_stack([0 * x, y, x, 1 + 0 * x, 0 * x, 0 * x]).astype(np.float32)
    poses = np.tile(np.array((0, 0, height, *_LOOKING_DOWN), np.float32), (world.num_envs, 1))
    rays, is_first = Rays(rows, _REACH), np.arange(world.num_envs) == 0
    parts = [
        np.from_dlpack(world.backend.cast_rays(rays, poses, mask))[mask]
        for mask in (is_first, ~is_first)
    ]
    return np.concatenate(parts)
