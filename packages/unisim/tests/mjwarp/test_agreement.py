"""Readings and variants against the exact executor. The tasks' own scenes are in unilab's tests."""

from dataclasses import replace

import numpy as np
import pytest

from unisim import FixedVariantPlan, PlanError, Reading, ResetTerm, create_backend
from unisim.conformance import Harness
from unisim.conformance.harness import assert_near, throw

WEDGE = np.array([(1, 1, -1), (1, -1, -1), (-1, 1, -1), (-1, -1, -1), (0.3, 0, 1)])
MESHES = "".join(
    f'<mesh name="{name}" vertex="{" ".join(map(str, (size * WEDGE).ravel()))}"/>'
    for name, size in (("small", 0.05), ("large", 0.08))
)
SMALL, LARGE = '<geom type="mesh" mesh="small"/>', '<geom type="mesh" mesh="large" pos="0.2 0 0"/>'


def varied(harness, *contents, body="", option="", chosen=None):
    """The harness's scene, with a variant of the ball for each of `contents`."""
    bodies = body or [""] * len(contents)
    sources = tuple(
        harness.write(
            f"<mujoco><option {option}/><asset>{MESHES}</asset><worldbody>"
            f'<body pos="0 0 1" {attributes}><freejoint/>{content}</body></worldbody></mujoco>'
        )
        for content, attributes in zip(contents, bodies, strict=True)
    )
    names = tuple(f"tool_{index}" for index in range(len(sources)))
    assignment = np.array(chosen or range(len(names)))
    variants = FixedVariantPlan("ball", names, sources, assignment)
    return replace(harness.plan(len(assignment)), variants=variants)


def groups_of(plan):
    from unisim._mjwarp.groups import make_groups
    from unisim._scene.compiled import compile_scene

    return sorted(group.envs.tolist() for group in make_groups(compile_scene(plan)))


def all_readings(world):
    return np.concatenate([world[reading].reshape(world.num_envs, -1) for reading in Reading], 1)


def after_a_throw(world):
    throw(world)
    return all_readings(world)


def test_every_reading_agrees_after_a_step_and_after_a_commit(on_both, warp):
    def run(world):
        stepped = after_a_throw(world)
        assert world.sensor("support")[:, 2].min() > 1
        world.commit([0], {ResetTerm.QVEL: world[Reading.QVEL] / 2})
        return stepped, all_readings(world)

    exact, actual = on_both(warp().plan(), run)
    np.testing.assert_allclose(actual, exact, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("reading", Reading)
def test_a_reading_is_the_same_whatever_else_is_watched(reading, warp):
    """The adapter computes only what the watched readings need."""
    with warp().world() as world:
        after_a_throw(world)
        expected = world[reading]
        world.frame = world.backend.watch({reading, Reading.QPOS, Reading.QVEL})
        throw(world)
        assert_near(world[reading], expected, 1e-5, reading.name)


def test_fewer_meshes_share_a_model_and_the_spare_slot_is_nowhere(on_both, warp):
    plan = varied(warp(), SMALL, SMALL + LARGE)
    assert groups_of(plan) == [[0, 1]]

    def run(world):
        clearance = world.sensor("height")
        return np.concatenate([clearance, throw(world)[:, :9], world.sensor("height")], axis=1)

    exact, actual = on_both(plan, run)
    assert_near(exact[:, 0], (0.95, 0.92), 1e-6, "clearance")
    assert_near(actual, exact, 1e-4, "clearance and position")


@pytest.mark.parametrize(
    ("other", "groups"),
    [
        ('<geom size="0.2" friction="0.3" solref="0.01 1"/>', [[0, 1, 2]]),
        ('<geom type="box" size="0.1 0.1 0.1"/>', [[0, 2], [1]]),
        ('<geom size="0.1" condim="4"/>', [[0, 2], [1]]),
        ('<geom size="0.1" priority="2"/>', [[0, 2], [1]]),
        ('<geom size="0.1" contype="2"/>', [[0, 2], [1]]),
    ],
)
def test_variants_are_parted_only_by_what_warp_cannot_vary(other, groups, tmp_path):
    plan = varied(Harness("mjwarp", tmp_path), '<geom size="0.1"/>', other, chosen=(0, 1, 0))
    assert groups_of(plan) == groups


@pytest.mark.parametrize(
    ("body", "geom", "option"),
    [
        ('gravcomp="0.5"', "", ""),
        pytest.param("", 'surfacevel="3 0 0 0 0 0"', "", marks=pytest.mark.slow),
        pytest.param("", 'fluidshape="ellipsoid"', 'density="300"', marks=pytest.mark.slow),
    ],
)
def test_a_force_that_the_first_variant_lacks_still_acts(body, geom, option, on_both, warp):
    balls = '<geom size="0.1"/>', f'<geom size="0.1" {geom}/>'
    plan = varied(warp(), *balls, body=("", body), option=option)
    exact, actual = on_both(plan, throw)
    assert np.abs(exact[0] - exact[1]).max() > 1e-3
    assert_near(actual[:, :9], exact[:, :9], 1e-4, "position")
    assert_near(actual, exact, 1e-3, "velocity")


def test_too_many_kinds_of_variant_are_refused_by_name(tmp_path):
    kinds = [f'<geom size="0.1" priority="{priority}"/>' for priority in range(33)]
    with pytest.raises(PlanError, match=r"33 kinds, such as 'tool_0'.*takes 32.*mujoco backend"):
        create_backend("mjwarp", varied(Harness("mjwarp", tmp_path), *kinds))


@pytest.mark.slow
@pytest.mark.parametrize(
    "sensors",
    [
        '<gyro site="imu"/><velocimeter site="imu"/><subtreelinvel body="ball"/>'
        '<framequat objtype="site" objname="imu"/><framelinvel objtype="site" objname="imu"/>',
        '<accelerometer site="imu"/><touch site="imu"/><e_kinetic/><e_potential/>',
    ],
)
def test_a_files_own_sensors_agree(sensors, on_both, warp):
    harness = warp()
    xml = (plan := harness.plan()).entities[1].source.read_text()
    xml = xml.replace("</body>", '<site name="imu" pos="0 0.01 0.02" size="0.2"/></body>')
    source = harness.write(xml.replace("</mujoco>", f"<sensor>{sensors}</sensor></mujoco>"))
    exact, actual = on_both(harness.with_source(plan, "ball", source), after_a_throw)
    np.testing.assert_allclose(actual, exact, rtol=1e-3, atol=1e-3)
