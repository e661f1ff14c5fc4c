"""Checks that a randomized env behaves like a model that was written with that value."""

from dataclasses import replace

import numpy as np

from unisim import EntityPlan, PartPlan, Reading, ResetTerm, SensorPlan
from unisim.conformance.harness import (
    GRAVITY,
    NOMINAL,
    STEP_S,
    Harness,
    World,
    assert_near,
    throw,
)

_CASES: dict[ResetTerm, tuple[float, dict[str, float]]] = {  # the value, and the same in the files
    ResetTerm.BODY_MASS: (0.25, {"mass": 0.25}),
    ResetTerm.BODY_INERTIA: (0.03125, {"inertia": 0.03125}),
    ResetTerm.BODY_COM: (0.0625, {"com": 0.0625}),
    ResetTerm.GEOM_FRICTION: (0.125, {"friction": 0.125}),
    ResetTerm.GEOM_TORSION: (0.0625, {"torsion": 0.0625}),
    ResetTerm.GEOM_SIZE: (0.15625, {"radius": 0.15625}),
    ResetTerm.JOINT_DAMPING: (2.0, {"damping": 2.0}),
    ResetTerm.JOINT_ARMATURE: (0.5, {"armature": 0.5}),
    ResetTerm.JOINT_FRICTION: (1.5, {"frictionloss": 1.5}),
    ResetTerm.ACTUATOR_STIFFNESS: (10.0, {"stiffness": 10.0}),
    ResetTerm.ACTUATOR_DAMPING: (6.0, {"servo_damping": 6.0}),
    ResetTerm.ACTUATOR_STRENGTH: (0.5, {"stiffness": 20.0, "servo_damping": 1.0, "effort": 4.0}),
    ResetTerm.GRAVITY: (-4.0, {"gravity": -4.0}),
}


def _place(world: World, term: ResetTerm) -> tuple[int, ...]:
    """Where in a term's row the value of `_CASES` goes."""
    arm, ball = world.layout.entities["arm"], world.layout.entities["ball"]
    kind = term.value.partition("_")[0]
    column = {
        "body": ball.root_body,
        "geom": ball.geoms[0].column,
        "joint": arm.joints[0].dof,
        "actuator": arm.actuators[1].column,
        "gravity": 2,
    }[kind]
    return (column, 0) if term in (ResetTerm.BODY_COM, ResetTerm.GEOM_SIZE) else (column,)


def check_each_model_term_acts_like_a_fresh_model(harness: Harness) -> None:
    with harness.world() as world:
        nominal = throw(world)[0]
        terms = [term for term in _CASES if term in world.backend.capabilities.reset_terms]
        harness.require(*terms or _CASES)
        for term in terms:
            value, in_the_files = _CASES[term]
            rows = world.default(term)
            rows[1][_place(world, term)] = value
            world.commit([1], {term: rows})
            ends = throw(world)  # which restarts every env: model values must outlast that
            with harness.world(harness.plan(1, **in_the_files)) as fresh:
                expected = throw(fresh)[0]
            assert np.abs(expected - nominal).max() > 1e-2, f"{term.name} makes no difference"
            assert_near(ends[1], expected, 1e-4, f"{term.name} against a fresh model")
            assert_near(ends[[0, 2]], nominal, 1e-4, f"{term.name} in the other envs")
            world.commit([1], {term: world.default(term)})
            assert_near(throw(world)[1], nominal, 1e-4, f"{term.name} set back")


def check_defaults_are_nominal_and_read_only(harness: Harness) -> None:
    with harness.world() as world:
        for term in world.backend.capabilities.reset_terms:
            if not (before := world.default(term)).size:
                continue
            world.commit([0, 1, 2], {term: before * 1.5 + (term not in _CASES)})
            table = world.backend.get_reset_term_default(term)
            assert len(table) == 1 and not table.flags.writeable, term.name
            assert_near(table, before, 0, f"the default of {term.name} after a commit")
        for term, name in (
            (ResetTerm.BODY_MASS, "mass"),
            (ResetTerm.ACTUATOR_STIFFNESS, "stiffness"),
        ):
            assert_near(world.default(term)[0][_place(world, term)], NOMINAL[name], 1e-6, name)


def check_a_wrench_lasts_until_the_restart(harness: Harness) -> None:
    harness.require(ResetTerm.BODY_WRENCH)
    with harness.world() as world:
        ball = world.layout.entities["ball"]
        assert ball.root_dof is not None
        wrench = world.default(ResetTerm.BODY_WRENCH)
        wrench[:, ball.root_body, 2] = NOMINAL["mass"] * GRAVITY  # it hovers
        world.commit([0, 1], {ResetTerm.BODY_WRENCH: wrench})
        world.commit([1], {}, restart=True)
        world.step(5)
        falling = -GRAVITY * 5 * STEP_S
        assert_near(world[Reading.QVEL][:, ball.root_dof + 2], (0, falling, falling), 1e-4, "speed")


def check_a_mocap_body_stays_where_it_is_put_until_the_restart(harness: Harness) -> None:
    terms = ResetTerm.MOCAP_POS, ResetTerm.MOCAP_QUAT
    harness.require(*terms)
    plan, board = harness.plan(), PartPlan("board", "box", (0.6, 0.6, 0.2))
    shelf = EntityPlan("shelf", None, (0.0, 9.0, 0.4), base="mocap", parts=(board,))
    sensor = SensorPlan("lies", "touch", "ball", against="shelf")
    with harness.world(replace(plan, entities=(*plan.entities, shelf), sensors=(sensor,))) as world:
        ball = world.layout.entities["ball"].root_body
        pos, quat = map(world.default, terms)
        assert_near(pos[:, world.layout.entities["shelf"].mocap["board"]], (0, 9, 0.4), 1e-6, "pos")
        pos[..., :2] = world[Reading.BODY_POS][:, ball, None, :2]
        quat[1] = 0.5**0.5, 0.5**0.5, 0, 0  # on its edge
        world.commit([0, 1, 2], dict(zip(terms, (pos, quat), strict=True)))
        world.commit([2], {}, restart=True)
        saved = world.backend.snapshot()
        world.commit([0, 1, 2], {}, restart=True)
        world.backend.restore(saved)
        world.step(round(1.2 / STEP_S))
        assert_near(world[Reading.BODY_POS][:, ball, 2], (0.6, 0.8, 0.1), 5e-3, "the ball's height")
        assert_near(world.sensor("lies")[:, 0], (1, 1, 0), 0, "the ball's contacts with the shelf")
