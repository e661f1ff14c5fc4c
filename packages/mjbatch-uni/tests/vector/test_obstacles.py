"""Boxes and height fields of the world, against MuJoCo."""

import mujoco
import numpy as np
import pytest

from mjbatch import Batch, UnsupportedError

SEEDS = range(4)
KINDS = ("box", "hfield")
YARD = """<mujoco><worldbody>
  <geom name="step" type="box" size="1 1 0.1" pos="{x} 0 0" friction="0.3"/>
  <geom name="ramp" type="box" size="1 1 0.1" pos="{x} 30 0" euler="0 20 0"/>
  <body name="ball"><freejoint/><geom name="ball" size="0.1" {ball}/></body></worldbody>{more}
  <sensor><contact geom1="step" data="force" reduce="netforce"/>
    <contact geom1="ball" geom2="ramp" data="force" reduce="netforce"/>
    <contact body1="world" data="force" reduce="netforce"/></sensor></mujoco>"""


def yard(x=0, ball="", more=""):
    return mujoco.MjModel.from_xml_string(YARD.format(x=x, ball=ball, more=more))


def on_step_on_ramp_and_off(worlds, model, x=0):
    qpos = [(x, y, z, 1, 0, 0, 0) for y, z in ((0, 0.19), (30, 0.2), (15, 0))]
    return worlds.both(model, {"qpos": np.float32(qpos)}, bind=["sensordata"])


@pytest.mark.parametrize("kind", KINDS)
def test_random_models_follow_mj_step(worlds, build, kind):
    errors = []
    for seed in SEEDS:
        batches = worlds.both(*worlds.sample(seed, kind))
        for batch in batches:
            batch.step(nstep=4)
            assert not batch.faults.any()
        errors.append(worlds.errors(batches, "qvel"))
    worlds.assert_close(errors)


@pytest.mark.parametrize("kind", KINDS)
def test_the_samples_have_every_shape_on_an_obstacle(worlds, kind):
    shapes = set()
    for seed in SEEDS:
        model, states = worlds.sample(seed, kind)
        data = mujoco.MjData(model)
        for data.qpos in states["qpos"]:
            mujoco.mj_forward(model, data)
            for one, two in np.sort(data.contact.geom[data.contact.efc_address >= 0]):
                if model.geom(one).name.startswith("obstacle"):
                    shapes.add(mujoco.mjtGeom(model.geom_type[two]).name[7:].lower())
    assert shapes == {"sphere", "capsule", "box", "cylinder"}


@pytest.mark.parametrize("kind", KINDS)
def test_each_simulation_may_have_its_own_shapes_and_surfaces(worlds, kind):
    model, states = worlds.sample(1, kind)
    batches, rng = worlds.both(model, states), np.random.default_rng(0)
    for field in ("geom_size", "geom_friction", "geom_solimp", "geom_gap"):
        scale = rng.uniform(0.8, 1, batches[1].expand(field).shape)
        if field == "geom_size":
            scale[:, model.geom_bodyid == 0] = 1
        for batch in batches:
            batch.expand(field)[:] *= scale
            batch.set_const()
    for batch in batches:
        batch.step(nstep=4)
    assert np.quantile(worlds.errors(batches, "qvel"), 0.95) < 1e-3


@pytest.mark.parametrize("kind", KINDS)
def test_a_world_does_not_depend_on_its_lane_neighbours_or_threads(worlds, build, kind):
    model, states = worlds.sample(0, kind)
    order = np.random.default_rng(0).permutation(len(states["qpos"]))
    plain = worlds.batch(model, states)
    shuffled = worlds.batch(model, {k: rows[order] for k, rows in states.items()}, num_threads=3)
    shuffled.bind("qpos")[:3, :3] = np.array([np.nan, np.inf, 1e9])[:, None]
    for batch in (plain, shuffled):
        batch.step(nstep=20)
    assert shuffled.faults[:2].all()
    np.testing.assert_array_equal(shuffled.bind("qvel")[3:], plain.bind("qvel")[order[3:]])


@pytest.mark.parametrize("x", [0, 500])
def test_a_force_sensor_tells_obstacles_apart(worlds, x):
    batches = on_step_on_ramp_and_off(worlds, yard(x), x)
    for batch in batches:
        batch.forward()
    found, truth = (batch.bind("sensordata") for batch in batches)
    assert truth.reshape(3, 3, 3).any(axis=2).tolist() == [[1, 0, 1], [0, 1, 1], [0, 0, 0]]
    np.testing.assert_allclose(found, truth, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize(
    "filtered",
    [
        {"ball": 'contype="2" conaffinity="2"'},
        {"more": '<contact><exclude body1="world" body2="ball"/></contact>'},
    ],
)
def test_the_filters_apply(worlds, filtered):
    for batch in on_step_on_ramp_and_off(worlds, yard(**filtered)):
        batch.forward()
        assert not batch.bind("sensordata").any()


def test_an_obstacle_cannot_be_changed():
    model = yard()
    batch = Batch(model, 2, "vector")
    batch.expand("geom_size")[1, model.geom("ball").id] = 0.2
    batch.step()
    batch.expand("geom_pos")[1, model.geom("ramp").id] += 1
    with pytest.raises(UnsupportedError, match="geom_pos of the obstacle geom 'ramp'"):
        batch.step()
    rows = {"geom_pos": batch.expand("geom_pos")}
    Batch(model, 2, "vector", rows=rows).step()  # From the start, it is a shape like any other.


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", [9, 10])
def test_every_shape_of_a_machine_meets_them_and_its_rays_see_them(worlds, kind, seed):
    batches = worlds.both(*worlds.sample(seed, kind), bind=["sensordata"])
    for batch in batches:
        batch.step(nstep=4)
    assert np.quantile(worlds.errors(batches, "qvel"), 0.8) < 1e-3
    scale = np.abs(batches[1].bind("sensordata")).clip(min=1)
    errors = np.abs(batches[0].bind("sensordata") - batches[1].bind("sensordata")) / scale
    assert np.quantile(errors, 0.8, axis=0).max() < 2e-3
