"""The vector executor against MuJoCo: steps, derived fields, per-simulation values and variants."""

import itertools

import mujoco
import numpy as np
import pytest

from mjbatch import Batch, RoutedBatch, pool_variants
from mjbatch.vector.library import Role, load_core
from mjbatch.vector.support import FILTER_FIELDS

SEEDS = range(8)
POSITIONS = (
    *("xpos", "xquat", "xmat", "xipos", "xanchor", "xaxis", "subtree_com"),
    *("geom_xpos", "geom_xmat", "site_xpos", "site_xmat"),
)
OUTPUTS = (*POSITIONS, "cvel", "xvel", "actuator_force", "qfrc_actuator", "qacc", "sensordata")
SCALED = (
    *("opt.timestep", "opt.impratio", "opt.gravity", "qpos0", "qpos_spring"),
    *("body_pos", "body_ipos", "body_mass", "body_inertia", "body_invweight0"),
    *("jnt_pos", "jnt_stiffness", "jnt_range", "jnt_margin", "jnt_solref", "jnt_solimp"),
    *("jnt_actfrcrange", "dof_armature", "dof_damping", "dof_frictionloss", "dof_solref"),
    *("dof_solimp", "dof_invweight0", "geom_size", "geom_pos", "geom_friction", "geom_margin"),
    *("geom_solref", "geom_solimp", "site_pos", "actuator_gear", "actuator_gainprm"),
    *("actuator_biasprm", "actuator_ctrlrange", "actuator_forcerange", "sensor_cutoff"),
)
TURNED = ("body_quat", "body_iquat", "jnt_axis", "geom_quat", "site_quat")
SWITCHED = ("jnt_limited", "jnt_actfrclimited", "actuator_ctrllimited", "actuator_forcelimited")


def relative_errors(batches, field):
    """For each world, as a share of its largest value, or of 1 if that is more."""
    found, truth = (batch.bind(field).reshape(batch.num_sims, -1) for batch in batches)
    return np.abs(found - truth).max(axis=1) / np.abs(truth).max(axis=1).clip(min=1)


def test_random_models_follow_mj_step(worlds, build):
    errors = []
    for seed in SEEDS:
        batches = worlds.both(*worlds.sample(seed))
        for batch in batches:
            batch.step(nstep=4)
            assert not batch.faults.any()
        errors.append(worlds.errors(batches, "qvel"))
        assert np.quantile(errors[-1], 0.95) <= 1e-3
        assert np.quantile(worlds.errors(batches, "qpos"), 0.95) <= 1e-5
        assert worlds.errors(batches, "time").max() < 1e-9
    worlds.assert_close(errors)


def test_the_samples_reach_every_kind_of_contact_and_constraint(worlds):
    contacts, rows = set(), set()
    for seed in SEEDS:
        model, states = worlds.sample(seed)
        data = mujoco.MjData(model)
        for data.qpos in states["qpos"]:
            mujoco.mj_forward(model, data)
            rows |= {mujoco.mjtConstraint(kind).name[8:].lower() for kind in set(data.efc_type)}
            for geoms in data.contact.geom[data.contact.efc_address >= 0]:
                one, two = model.body_rootid[model.geom_bodyid[geoms]]
                contacts.add((*model.geom_type[geoms].tolist(), bool(one == two)))
    assert rows == {"friction_dof", "limit_joint", "contact_frictionless", "contact_pyramidal"}
    plane, sphere, capsule, cylinder, box = 0, 2, 3, 5, 6
    assert contacts == {(plane, shape, False) for shape in (sphere, capsule, cylinder, box)} | {
        (*pair, is_self)
        for pair in itertools.combinations_with_replacement((sphere, capsule), 2)
        for is_self in (False, True)
    }


def test_no_field_of_the_core_goes_untested():
    fields = load_core().fields
    assert {name for name, role in fields.items() if role is Role.OUTPUT} == set(OUTPUTS)
    assert fields.keys() & mujoco.batch.MODEL_FIELDS == {
        *SCALED,
        *TURNED,
        *SWITCHED,
        *FILTER_FIELDS,
        "geom_gap",  # It bears on obstacles alone, and is tested with them.
    }


@pytest.mark.parametrize("seed", SEEDS[:4])
@pytest.mark.parametrize("stage", range(4))
def test_derived_fields_are_mujocos_and_as_fresh(worlds, build, seed, stage):
    batches = worlds.both(*worlds.sample(seed), bind=OUTPUTS)
    for batch in batches:
        batch.step(nstep=2, stage=stage)
    for field in set(OUTPUTS) - ({"xvel"} if stage == 1 else set()):
        tolerance = 1e-5 if field in POSITIONS else 1e-3
        assert np.quantile(relative_errors(batches, field), 0.95) < tolerance, field


@pytest.mark.parametrize("seed", SEEDS)
def test_each_sensor_is_mujocos(worlds, build, seed):
    model, states = worlds.sample(seed)
    batches = worlds.both(model, states, bind=["sensordata"])
    for batch in batches:
        batch.forward()
    for sensor, start in enumerate(model.sensor_adr):
        columns = slice(start, start + model.sensor_dim[sensor])
        found, truth = (batch.bind("sensordata")[:, columns] for batch in batches)
        errors = np.abs(found - truth).max(axis=1) / np.abs(truth).max(axis=1).clip(min=1)
        tolerance = 2e-3 if model.sensor_needstage[sensor] == 3 else 2e-5
        assert np.quantile(errors, 0.95) < tolerance, mujoco.mjtSensor(model.sensor_type[sensor])


@pytest.mark.parametrize("executor", ["vector", "exact"])
def test_xvel_is_the_velocity_of_each_bodys_origin(worlds, executor):
    model, states = worlds.sample(0)
    batch = worlds.batch(model, states, executor, bind=["xvel"])
    batch.forward([7])
    data, velocity = mujoco.MjData(model), np.zeros(6)
    data.qpos, data.qvel = states["qpos"][7], states["qvel"][7]
    mujoco.mj_forward(model, data)
    for body, found in enumerate(batch.bind("xvel")[7]):
        mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, body, velocity, False)
        np.testing.assert_allclose(found, np.roll(velocity, 3), atol=1e-4)


@pytest.mark.parametrize("field", [*SCALED, *TURNED, *SWITCHED])
def test_each_simulation_may_have_its_own(worlds, field):
    model, states = worlds.sample(1)
    states = {name: values[:37] for name, values in states.items()}
    batches = worlds.both(model, states, bind=["sensordata"])
    nominal, rng = batches[1].expand(field).copy(), np.random.default_rng(0)
    if field in SWITCHED:
        values = nominal & (rng.random(nominal.shape) < 0.5)
    elif field in TURNED:
        values = nominal + rng.normal(0, 0.03, nominal.shape)
        values /= np.linalg.norm(values, axis=-1, keepdims=True)
    else:
        values = nominal * rng.uniform(0.85, 1, nominal.shape)
    if field.startswith("body_"):
        values[:, 0] = nominal[:, 0]
    if field == "jnt_pos" or field == "jnt_axis":
        values[:, model.jnt_type == 0] = nominal[:, model.jnt_type == 0]
    if field.startswith("qpos"):
        for start in model.jnt_qposadr[model.jnt_type == 0]:
            values[:, start + 3 : start + 7] = nominal[:, start + 3 : start + 7]
    for batch in batches:
        batch.expand(field)[:] = values
        if not field.endswith("invweight0"):
            batch.set_const()
    unchanged = worlds.batch(model, states, bind=["sensordata"])
    for batch in (*batches, unchanged):
        batch.step(nstep=4)
    witness = "sensordata" if field.startswith(("site", "sensor")) else "qvel"
    error = np.quantile(relative_errors(batches, witness), 0.9)
    assert error < 1e-4
    assert relative_errors([unchanged, batches[1]], witness).max() > 20 * error


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_set_const_derives_mujocos_weights_for_the_chosen_simulations(worlds, build, seed):
    model, _ = worlds.sample(seed)
    batches = [Batch(model, 20, executor, 1) for executor in ("vector", "exact")]
    for batch in batches:
        batch.expand("body_mass")[:] *= np.linspace(0.5, 2, 20)[:, None]
        batch.set_const([1, 4, 19])
    for field in ("body_invweight0", "dof_invweight0"):
        found, truth = (batch.expand(field) for batch in batches)
        np.testing.assert_allclose(found, truth, rtol=1e-4)
        np.testing.assert_allclose(found[0], getattr(model, field), rtol=1e-6)
        assert not np.allclose(found[1], found[0], rtol=1e-2)


@pytest.mark.parametrize("flag", ["contact", "filterparent", "warmstart", "island", "midphase"])
def test_a_disabled_flag_is_followed(worlds, flag):
    model = worlds.model(1)
    model.opt.disableflags |= getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag.upper()}")
    worlds.assert_follows(worlds.both(model, worlds.states(model, 101)))


def on_floor(body, option=""):
    return mujoco.MjModel.from_xml_string(f"""<mujoco><option {option}/><worldbody>
        <geom type="plane" size="0 0 1" friction="0"/>{body}</worldbody></mujoco>""")


@pytest.mark.parametrize("shape", ["sphere", "capsule", "cylinder", "box"])
@pytest.mark.parametrize("euler", ["0 0 0", "90 0 0", "0 90 0"])
def test_a_shape_set_down_square_comes_to_rest_as_in_mujoco(worlds, build, shape, euler):
    geom = f'<geom type="{shape}" size="0.1 0.15 0.2"/>'
    model = on_floor(f'<body pos="0 0 0.26" euler="{euler}"><freejoint/>{geom}</body>')
    batches = [Batch(model, 1, executor) for executor in ("vector", "exact")]
    for batch in batches:
        batch.step(nstep=200)
    assert worlds.errors(batches, "qpos") < 1e-4


def test_parallel_capsules_rest_on_each_other(worlds, build):
    model = on_floor("""<geom type="capsule" size="0.05" fromto="-0.3 0 0.1 0.3 0 0.1"/>
        <body pos="0.1 0 0.21"><joint type="slide"/>
          <geom type="capsule" size="0.05" fromto="-0.3 0 0 0.3 0 0"/></body>""")
    batches = [Batch(model, 1, executor) for executor in ("vector", "exact")]
    for batch in batches:
        batch.step(nstep=300)
    assert worlds.errors(batches, "qpos") < 1e-6


@pytest.mark.parametrize(
    ("surface", "option"),
    [
        ('friction="0.003"', ""),
        ('friction="0.03"', ""),
        ('friction="5"', ""),
        ('friction="0.4"', 'impratio="100"'),
        ('solimp="0.999 0.9999 0.001" solref="0.004 1"', ""),
    ],
)
def test_extreme_surfaces(worlds, surface, option):
    geom = f'<geom type="box" size="0.1 0.15 0.2" priority="1" {surface}/>'
    model = on_floor(f'<body pos="0 0 0.25"><freejoint/>{geom}</body>', option)
    worlds.assert_follows(worlds.both(model, worlds.states(model, 200)))


def test_a_box_without_friction_slides_on(build):
    """Not against MuJoCo, whose pyramid is too stiff here for its own solver."""
    geom = '<geom type="box" size="0.1 0.1 0.1" friction="0"/>'
    batch = Batch(on_floor(f'<body pos="0 0 0.11"><freejoint/>{geom}</body>'), 1, "vector")
    batch.bind("qvel")[:, 0] = 1
    batch.step(nstep=500)
    np.testing.assert_allclose(batch.bind("qpos")[0], [1, 0, 0.1, 1, 0, 0, 0], atol=1e-3)


def test_it_is_as_accurate_a_kilometre_from_the_origin(worlds):
    model = on_floor("""<body pos="0 0 0.3"><freejoint/><geom type="box" size="0.1 0.05 0.02"/>
        <body pos="0.1 0 0"><joint axis="0 1 0"/>
          <geom type="capsule" size="0.02" fromto="0 0 0 0.2 0 0"/></body></body>""")
    states = worlds.states(model, 101)
    states["qpos"][:, :2] += 1000
    worlds.assert_follows(worlds.both(model, states))


@pytest.mark.parametrize("inside", ["", '<geom size="1"/>', '<body><geom size="1"/></body>'])
def test_a_model_with_nothing_to_move_runs(build, inside):
    model = mujoco.MjModel.from_xml_string(f"<mujoco><worldbody>{inside}</worldbody></mujoco>")
    batch = Batch(model, 3, "vector")
    quaternions = batch.bind("xquat")
    batch.set_const()
    batch.step(nstep=2)
    assert (quaternions[..., 0] == 1).all() and (batch.bind("time") == 0.004).all()


def test_variants_of_primitives_follow_their_own_scenes(worlds, kit, build):
    def scene(entity):
        spec = mujoco.MjSpec()
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
        spec.attach(entity, prefix="it/", frame=spec.worldbody.add_frame())
        return spec

    kinds = [["box"], ["sphere", "capsule"], ["cylinder", "box", "sphere"], ["capsule"]]
    tools = [kit.tool(seed, shapes) for seed, shapes in enumerate(kinds)]
    for index, tool in enumerate(tools):
        for geom in tool.geoms:
            geom.condim, geom.priority = (1, 1) if index == 2 else (3, 0)
    models = [kit.own_model(tool, scene) for tool in tools]
    pools = pool_variants(zip("abcd", tools, strict=True), scene, prefix="it/")
    batch = RoutedBatch(pools, np.arange(120) % 4, num_threads=1)
    assert batch.executor == "vector" and len(pools.pools) == 1
    alone = [worlds.batch(model, worlds.states(model, 30), "exact") for model in models]
    for variant, own in enumerate(alone):
        for field in ("qpos", "qvel"):
            batch.write(field, np.arange(variant, 120, 4), own.bind(field))
        own.bind("qfrc_applied")[:] = own.bind("xfrc_applied")[:] = 0
        own.step(nstep=4)
    batch.step(4)
    truth = np.stack([own.bind("qvel") for own in alone], axis=1).reshape(120, -1)
    worlds.assert_close(np.abs(batch.read("qvel") - truth).max(axis=1))
