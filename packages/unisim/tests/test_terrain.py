"""Terrain plans, and the ground that is built from them. Contacts are in the conformance suite."""

from dataclasses import replace
from math import radians, tan

import mujoco
import numpy as np
import pytest

from unisim import Camera, FixedVariantPlan, GroundPlan, PlanError, StripPlan, TerrainPlan
from unisim._playback.grid import Grid
from unisim._scene.compiled import compile_scene
from unisim.conformance import Harness
from unisim.conformance.harness import throw

STAIRS = StripPlan("stairs", (0.05, 0.15), 0.5, steps=3)
SLOPES = StripPlan("slopes", (0.0, radians(30)), 2.1)
ROUGH = StripPlan("rough", (0.02, 0.1), 0.25)
BLOCKS = StripPlan("blocks", (0.03, 0.12), 0.5)
EVERY_KIND = TerrainPlan((STAIRS, SLOPES, ROUGH, BLOCKS), levels=3)


def test_stairs_go_up_and_down_and_end_on_the_plane():
    easy, middle, hard = TerrainPlan((STAIRS,), levels=3, tile_size=5.2).tiles()
    steps = np.array([0, 1, 2, 3, 2, 1, 0, 1, 1, 0])
    for tile, riser in ((easy, 0.05), (middle, 0.1), (hard, 0.15)):
        np.testing.assert_allclose(tile.heights[:, 0], riser * steps)
    assert middle.corner == pytest.approx((-2.6, -2.6)) and middle.cell == (0.5, 5.2)


def test_a_single_level_is_the_hardest_and_ramps_fit_their_tile():
    (tile,) = TerrainPlan((SLOPES,)).tiles()
    np.testing.assert_allclose(tile.heights[:, 0], 2 * tan(radians(30)) * np.array([0, 1, 0, 1, 0]))


@pytest.mark.parametrize("strip", [ROUGH, BLOCKS], ids=lambda strip: strip.kind)
def test_the_seed_fixes_a_strip_whatever_lies_beside_it(strip):
    def heights(*strips, seed=0):
        return TerrainPlan(strips, seed=seed).tiles()[-1].heights

    np.testing.assert_array_equal(heights(strip), heights(STAIRS, strip))
    assert (heights(strip) != heights(strip, seed=1)).mean() > 0.4
    assert heights(strip).min() == 0
    assert 0.95 < heights(strip).max() / strip.difficulty[1] <= 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"strips": ()}, "one of stairs"),
        ({"levels": 10**9}, "m across, and the most is 1,000"),
        ({"strips": (replace(ROUGH, width=1e-6),)}, "cells, and the most is 1,000,000"),
        ({"tile_size": 50}, "boxes, and the most is 5,000"),
        ({"tile_size": 1}, "a third of the tile_size"),
        ({"strips": (replace(SLOPES, difficulty=(0, 1)),)}, "the most is 45°"),
        ({"strips": (replace(STAIRS, difficulty=(0, np.nan)),)}, "difficulty from 0 up"),
    ],
)
def test_a_terrain_past_a_limit_is_refused(change, message):
    with pytest.raises(PlanError, match=message):
        replace(EVERY_KIND, **change)


@pytest.fixture
def harness(tmp_path):
    return Harness("mujoco", tmp_path)


def test_the_ground_has_the_boxes_that_were_counted_and_the_plans_friction(harness):
    plan = replace(harness.plan(), ground=GroundPlan(0.4, EVERY_KIND))
    model = compile_scene(plan).pools.pools[0].model
    friction = model.geom_friction[model.geom_bodyid == 0, 0]
    assert friction.tolist() == [0.4] * (1 + sum(tile.boxes for tile in EVERY_KIND.tiles()))


def test_variants_meet_a_terrain_alike_on_both_executors(harness):
    xml = (
        '<mujoco><worldbody><body pos="-0.8 0 1"><freejoint/><geom {}/></body></worldbody></mujoco>'
    )
    shapes = ('size="0.08"', 'type="capsule" size="0.05 0.04" euler="0 60 0"')
    sources = tuple(harness.write(xml.format(shape)) for shape in shapes)
    flat = replace(
        harness.plan(2), variants=FixedVariantPlan("ball", ("a", "b"), sources, np.arange(2))
    )
    stairs = replace(flat, ground=GroundPlan(terrain=TerrainPlan((STAIRS,), tile_size=2.0)))
    ends = []
    for plan, executor in ((stairs, "vector"), (stairs, "exact"), (flat, "exact")):
        with replace(harness, options={"executor": executor}).world(plan) as world:
            ends.append(throw(world))
    np.testing.assert_allclose(ends[0], ends[1], atol=1e-3)
    assert np.abs(ends[1] - ends[2]).max(axis=1).min() > 0.1


def test_the_viewers_envs_share_one_terrain(harness):
    grid = Grid(replace(harness.plan(4), ground=GroundPlan(terrain=EVERY_KIND)), Camera())
    assert not grid.origins.any() and grid.map_size == 32
    assert (grid.model.geom_type == mujoco.mjtGeom.mjGEOM_HFIELD).sum() == EVERY_KIND.levels
