"""Checks of fixed model variants: each env is its variant's own scene, for life."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np

from unisim import (
    Camera,
    Constant,
    FixedVariantPlan,
    PlanError,
    Playback,
    RenderError,
    ResetTerm,
    ScenePlan,
)
from unisim.conformance.harness import Harness, Undeclared, assert_near, throw

_TOOL = """<mujoco><asset><mesh name="shape" vertex="{vertices}"/></asset><worldbody>
  <body name="tool" pos="0 0 1"><freejoint/>{geoms}<site name="tip" pos="{tip} 0 0"/></body>
</worldbody></mujoco>"""
_SHAPES = {
    "red": '<geom type="mesh" mesh="shape" mass="1" rgba="1 0 0 1"/>',
    "green": '<geom type="mesh" mesh="shape" mass="2" rgba="0 1 0 1" friction="1.4"/>'
    '<geom name="knob" size="0.05" pos="0.15 0 0" mass="1" rgba="0 1 0 1"/>',
    "blue": '<geom type="box" size="0.1 0.07 0.05" mass="4" rgba="0 0 1 1"/>',
}
_ASSIGNMENT = (2, 0, 1, 0)


def _tools(harness: Harness) -> dict[str, Path]:
    corners = np.array([(1, 1, -1), (1, -1, -1), (-1, 1, -1), (-1, -1, -1), (0.3, 0, 1)])
    tools = {}
    for index, (name, geoms) in enumerate(_SHAPES.items()):
        vertices = " ".join(map(str, (corners * (0.08 + 0.02 * index)).ravel()))
        tools[name] = harness.write(_TOOL.format(vertices=vertices, geoms=geoms, tip=0.1 * index))
    return tools


def _varied(
    harness: Harness, entity: str, sources: dict[str, Path], chosen: tuple[int, ...]
) -> ScenePlan:
    harness.require(variants=True)
    variants = FixedVariantPlan(entity, tuple(sources), tuple(sources.values()), np.array(chosen))
    return replace(harness.plan(len(chosen)), variants=variants)


def with_tools(harness: Harness, chosen: tuple[int, ...]) -> ScenePlan:
    """In place of the ball, each env has the red, the green or the blue tool."""
    return _varied(harness, "ball", _tools(harness), chosen)


def check_each_env_follows_its_variants_own_scene(harness: Harness) -> None:
    tools = _tools(harness)
    plan = pickle.loads(pickle.dumps(_varied(harness, "ball", tools, _ASSIGNMENT)))
    with harness.world(plan) as world:
        ends = throw(world)
        assert_near(throw(world), ends, 0, "after a reset, which must not change an env's variant")
    assert np.abs(ends[1] - ends[2]).max() > 1e-2
    for env, variant in enumerate(_ASSIGNMENT[:3]):
        alone = harness.with_source(harness.plan(1), "ball", list(tools.values())[variant])
        with harness.world(alone) as own:
            assert_near(ends[env], throw(own)[0], 1e-4, f"env {env}")


def check_whole_robots_of_one_layout_can_vary(harness: Harness) -> None:
    plans = {"short": harness.plan(1, length=0.2), "long": harness.plan(1, length=0.6, damping=1.0)}
    sources = {name: Path(str(plan.entities[0].source)) for name, plan in plans.items()}
    with harness.world(_varied(harness, "arm", sources, (0, 1))) as world:
        ends = throw(world)
    for env, plan in enumerate(plans.values()):
        with harness.world(plan) as own:
            assert_near(ends[env], throw(own)[0], 1e-4, f"env {env}")


def check_defaults_are_each_worlds_own(harness: Harness) -> None:
    with harness.world(_varied(harness, "ball", _tools(harness), _ASSIGNMENT)) as world:
        tool = world.layout.entities["ball"]
        masses = world.backend.get_reset_term_default(ResetTerm.BODY_MASS)
        assert not masses.flags.writeable
        assert_near(masses[:, tool.root_body], (4, 1, 3, 1), 1e-6, "masses")
        tip = next(site.column for site in tool.sites if site.name == "tip")
        tips = world.backend.get_constant(Constant.SITE_POS)[:, tip, 0]
        assert_near(tips, (0.2, 0, 0.1, 0), 1e-6, "sites")
        assert not any(geom.name for geom in tool.geoms), "a name that only some variants have"
        assert tool.lacking["knob"] in ("red", "blue")


def check_randomization_stays_inside_the_variant(harness: Harness) -> None:
    harness.require(ResetTerm.BODY_MASS, ResetTerm.BODY_INERTIA, ResetTerm.GEOM_FRICTION)
    tools = _tools(harness)
    with harness.world(_varied(harness, "ball", tools, _ASSIGNMENT)) as world:
        before, tool = throw(world), world.layout.entities["ball"]
        rows = {term: world.default(term) for term in (ResetTerm.BODY_MASS, ResetTerm.BODY_INERTIA)}
        for table in rows.values():
            table[:, tool.root_body] *= 4
        rows[ResetTerm.GEOM_FRICTION] = world.default(ResetTerm.GEOM_FRICTION)
        rows[ResetTerm.GEOM_FRICTION][:, [geom.column for geom in tool.geoms]] = 2.0
        world.commit([1], rows)
        after = throw(world)
    changed = harness.write(tools["red"].read_text().replace('mass="1"', 'mass="4" friction="2"'))
    with harness.world(harness.with_source(harness.plan(1), "ball", changed)) as own:
        assert_near(after[1], throw(own)[0], 1e-3, "the randomized env")
    assert np.abs(after[1] - before[1]).max() > 1e-2
    assert_near(after[[0, 2, 3]], before[[0, 2, 3]], 0, "the other envs")


def check_another_layout_is_refused_by_name(harness: Harness) -> None:
    tools = _tools(harness)
    flap = '<body><joint name="flap"/><geom size="0.02"/></body><site '
    tools["hinged"] = harness.write(tools["blue"].read_text().replace("<site ", flap))
    try:
        with harness.world(_varied(harness, "ball", tools, (0, 1, 2, 3))):
            raise AssertionError("a variant with another joint was accepted")
    except PlanError as error:
        assert "hinged" in str(error) and "flap" in str(error), str(error)


def check_playback_shows_each_envs_variant(harness: Harness) -> None:
    plan = _varied(harness, "ball", _tools(harness), _ASSIGNMENT)
    with harness.world(plan) as world:
        qpos = world.default(ResetTerm.QPOS)
    try:
        playback = Playback(plan, range(4), 64, 48, Camera(target=(0, 0, 1), distance=0.6))
    except RenderError as error:
        raise Undeclared(str(error)) from error
    with playback:
        centres = playback.render(qpos)[:, 24, 32]
    assert centres.argmax(axis=1).tolist() == list(_ASSIGNMENT), f"colours {centres}"
