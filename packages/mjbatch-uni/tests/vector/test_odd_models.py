"""Legitimate models at the edges of MuJoCo's rules and of float32, which random ones never are."""

import mujoco
import numpy as np
import pytest

from mjbatch import Batch, UnsupportedError

FLOOR = '<geom type="plane" size="0 0 1"/>'
CUBE = '<freejoint/><geom type="box" size="0.02 0.02 0.02"/>'
PLATE = '<geom type="box" size="0.4 0.3 0.02" pos="0 0 1e-4"/>'  # at 0, MuJoCo goes astray
ROLLER = '<joint/><geom type="cylinder" size="0.1 0.02"/>'


def both(world, more="", options="", worlds=1):
    text = f"<mujoco><option {options}/><worldbody>{world}</worldbody>{more}</mujoco>"
    model = mujoco.MjModel.from_xml_string(text)
    return [Batch(model, worlds, executor, 1) for executor in ("vector", "exact")]


def after(batches, steps, field, **state):
    for batch in batches:
        batch.bind(field)
        for name, values in state.items():
            batch.bind(name)[:] = values
        batch.step(nstep=steps)
    return [batch.bind(field) for batch in batches]


@pytest.mark.parametrize("integrator", ["Euler", "implicitfast", "RK4"])
def test_a_cable_is_damped_only_while_it_is_taut(integrator):
    batches = both(
        '<site name="a"/><body pos="0 0 -1"><joint type="slide"/><geom size="0.02" mass="1"/>'
        '<site name="b"/></body>',
        '<tendon><spatial springlength="0 1" stiffness="1000" damping="40"><site site="a"/>'
        '<site site="b"/></spatial></tendon>',
        f'integrator="{integrator}"',
        worlds=64,
    )
    qpos, qvel = np.random.default_rng(0).normal(0, [[[0.03]], [[1]]], (2, 64, 1))
    np.testing.assert_allclose(*after(batches, 4, "qvel", qpos=qpos, qvel=qvel), atol=1e-4)


@pytest.mark.parametrize("shape", ['size="0.1"', 'type="cylinder" size="0.1 0.3" euler="80 0 0"'])
def test_a_tendon_goes_through_a_geom_while_its_side_site_is_inside(shape):
    slides = "".join(f'<joint type="slide" axis="{axis}"/>' for axis in ("1 0 0", "0 1 0", "0 0 1"))
    batches = both(
        '<site name="a" pos="-0.3 0 0"/><site name="side" pos="0 0 0.12"/>'
        f'<site name="b" pos="0.4 0.1 0"/><body>{slides}<geom name="g" {shape}/></body>',
        '<tendon><spatial stiffness="100"><site site="a"/><geom geom="g" sidesite="side"/>'
        '<site site="b"/></spatial></tendon>',
        worlds=64,
    )
    qpos = np.random.default_rng(0).normal([0, 0, 0.12], 0.06, (64, 3))
    np.testing.assert_allclose(*after(batches, 1, "ten_length", qpos=qpos), atol=1e-5)
    np.testing.assert_allclose(*(batch.bind("qvel") for batch in batches), atol=1e-4)


@pytest.mark.parametrize("cone", ["pyramidal", "elliptic"])
@pytest.mark.parametrize(
    "world",
    [
        f'{FLOOR}<body pos="0 0 0.1"><joint type="ball"/>{PLATE}</body>',
        f'{FLOOR}<body pos="0 0 0.099"><joint type="ball"/><geom size="0.1"/></body>',
        f'<body>{ROLLER}</body><body pos="0.199 0 0">{ROLLER}</body>',
    ],
    ids=["plate", "trackball", "rollers"],
)
def test_a_contact_holds_a_body_that_turns_about_its_centre_of_mass(world, cone):
    batches = both(world, options=f'cone="{cone}"')
    after(batches, 1, "qvel", qvel=1)
    fastest = np.abs([after(batches, 1, "qvel") for _ in range(200)]).max(axis=(0, 2, 3))
    assert fastest[0] < fastest[1] + 0.05
    np.testing.assert_allclose(*(batch.bind("qpos") for batch in batches), atol=0.02)


def test_a_body_that_has_fallen_far_leaves_the_others_their_digits():
    batches = both(
        '<body pos="5 0 -1e5"><freejoint/><geom size="0.02"/></body>'
        '<geom type="box" size="1 1 0.05" pos="0 0 -0.05"/>'
        f'<body pos="0 0 0.02">{CUBE}</body><body pos="0.005 0 0.06">{CUBE}</body>'
    )
    np.testing.assert_allclose(*(qpos[0, 7:] for qpos in after(batches, 300, "qpos")), atol=1e-5)


def test_a_force_sensor_on_the_world_reads_only_what_is_fixed_to_it():
    world = f'{FLOOR}<site name="s"/><body pos="0 0 0.019">{CUBE}</body>'
    world += f'<body pos="1 0 1">{ROLLER}</body>'
    batches = both(world, '<sensor><force site="s"/></sensor>')
    np.testing.assert_allclose(*after(batches, 5, "sensordata"), atol=1e-4)


def test_a_mesh_with_a_negative_margin():
    corners = " ".join(f"{x} {y} {z}" for x in (-1, 1) for y in (-1, 1) for z in (-1, 1))
    batches = both(
        '<body><geom type="mesh" mesh="m" margin="-0.01"/></body>'
        f'<body pos="0 0 0.059" euler="1 2 3">{CUBE}</body>',
        f'<asset><mesh name="m" vertex="{corners}" scale="0.05 0.05 0.05"/></asset>',
    )
    np.testing.assert_allclose(*after(batches, 20, "qvel"), atol=1e-3)


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ('<actuator><position joint="j" timeconst="0.1"/></actuator>', "servo on a ball joint"),
        ('<sensor><torque site="s"/></sensor>', "on the world"),
        ('<sensor><insidesite site="s" objtype="body" objname="b"/></sensor>', "no mass"),
    ],
)
def test_what_mujoco_treats_in_a_way_of_its_own_is_refused(more, cause):
    body = '<body name="b"><joint name="j" type="ball"/><body><geom size="0.1"/></body></body>'
    with pytest.raises(UnsupportedError, match=cause):
        both(f'<site name="s"/>{body}', more)
