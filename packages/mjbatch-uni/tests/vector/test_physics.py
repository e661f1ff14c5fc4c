"""The vector executor against MuJoCo: steps, derived fields, per-simulation values and variants."""

import collections
import copy
import itertools

import mujoco
import numpy as np
import pytest

from mjbatch import Batch, RoutedBatch, pool_variants
from mjbatch.vector.library import Role, load_core
from mjbatch.vector.pairs import FILTER_FIELDS

SEEDS, MACHINES = range(8), range(8, 20)
POSITIONS = (
    *("xpos", "xquat", "xmat", "xipos", "xanchor", "xaxis", "subtree_com"),
    *("geom_xpos", "geom_xmat", "site_xpos", "site_xmat"),
)
OUTPUTS = (
    *(*POSITIONS, "cvel", "xvel", "ten_length", "ten_velocity", "energy"),
    *("actuator_force", "qfrc_actuator", "qacc", "sensordata"),
)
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
OF_MACHINES = (
    *("opt.density", "opt.viscosity", "opt.wind", "opt.magnetic", "body_gravcomp", "site_size"),
    *("pair_friction", "pair_margin", "pair_solref", "pair_solreffriction"),
    *("pair_solimp", "eq_data", "eq_solref", "eq_solimp", "wrap_prm", "tendon_stiffness"),
    *("tendon_lengthspring", "tendon_damping", "tendon_armature", "tendon_range", "tendon_margin"),
    *("tendon_solref_lim", "tendon_solimp_lim", "tendon_frictionloss", "tendon_solref_fri"),
    *("tendon_solimp_fri", "tendon_actfrcrange", "tendon_length0", "tendon_invweight0"),
    *("actuator_armature", "actuator_damping", "actuator_dynprm", "actuator_actrange"),
    *("jnt_actgravcomp", "tendon_limited", "tendon_actfrclimited", "actuator_actlimited"),
)
SWITCHED = ("jnt_limited", "jnt_actfrclimited", "actuator_ctrllimited", "actuator_forcelimited")


def relative_errors(batches, field):
    """For each world, as a share of its largest value, or of 1 if that is more."""
    found, truth = (batch.bind(field).reshape(batch.num_sims, -1) for batch in batches)
    return np.abs(found - truth).max(axis=1, initial=0) / np.abs(truth).max(axis=1, initial=1)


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


@pytest.mark.parametrize("seed", MACHINES)
def test_random_machines_follow_mj_step(worlds, build, seed):
    batches = worlds.both(*worlds.sample(seed))
    for batch in batches:
        batch.step(nstep=4)
        assert not batch.faults.any()
    assert np.median(worlds.errors(batches, "qvel")) <= 1e-4
    assert np.quantile(worlds.errors(batches, "qvel"), 0.9) <= 1e-3
    assert np.quantile(worlds.errors(batches, "qpos"), 0.9) <= 1e-5
    assert worlds.errors(batches, "act").max() <= 1e-6


def test_the_machines_reach_every_kind_of_contact_and_constraint(worlds):
    shapes, cones, rows, equalities, wraps = set(), set(), set(), set(), set()
    for seed in MACHINES:
        model, states = worlds.sample(seed)
        data = mujoco.MjData(model)
        for data.qpos in states["qpos"]:
            mujoco.mj_forward(model, data)
            bearing = data.contact.efc_address >= 0
            shapes |= set(map(tuple, model.geom_type[data.contact.geom[bearing]].tolist()))
            cones |= {(model.opt.cone, dim) for dim in data.contact.dim[bearing].tolist()}
            rows |= set(data.efc_type.tolist())
            equalities |= set(model.eq_type[data.efc_id[: data.ne]].tolist())
            touched = data.wrap_obj.ravel()[: data.ten_wrapnum.sum()]
            wraps |= set(model.geom_type[touched[touched >= 0]].tolist())
    plane, sphere, cylinder, solids = 0, 2, 5, range(2, 8)
    assert shapes == {(plane, kind) for kind in solids} | {
        *itertools.combinations_with_replacement(solids, 2)
    }
    assert cones == set(itertools.product((0, 1), (1, 3, 4, 6)))
    assert (rows, equalities, wraps) == (set(range(8)), set(range(4)), {sphere, cylinder})


def test_no_field_of_the_core_goes_untested():
    fields = load_core().fields
    assert {name for name, role in fields.items() if role is Role.OUTPUT} == set(OUTPUTS)
    assert fields.keys() & mujoco.batch.MODEL_FIELDS == {
        *SCALED,
        *TURNED,
        *SWITCHED,
        *OF_MACHINES,
        *FILTER_FIELDS,
        *("geom_dataid", "site_type", "site_dataid"),  # These are tested as variants.
        *("geom_gap", "pair_gap"),  # They bear no force, and have tests of their own.
    }


@pytest.mark.parametrize("seed", [*SEEDS[:3], *MACHINES[:3]])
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


def test_each_kind_of_a_machines_sensors_is_mujocos_wherever_it_reads_anything(worlds, build):
    errors = collections.defaultdict(list)
    for seed in MACHINES:
        model, states = worlds.sample(seed)
        batches = worlds.both(model, states, bind=["sensordata"])
        for batch in batches:
            batch.forward()
        for sensor, start in enumerate(model.sensor_adr):
            columns = slice(start, start + model.sensor_dim[sensor])
            found, truth = (batch.bind("sensordata")[:, columns] for batch in batches)
            error = np.abs(found - truth).max(axis=1) / np.abs(truth).max(axis=1).clip(min=1)
            error /= 2e-3 if model.sensor_needstage[sensor] == 3 else 1e-4
            kind = mujoco.mjtSensor(model.sensor_type[sensor]).name
            errors[kind, *model.sensor_intprm[sensor, :2]] += [
                *error[found.any(axis=1) | truth.any(axis=1)]
            ]
    lacking = {"CAMPROJECTION", "CLOCK", "TACTILE", "PLUGIN", "USER"}
    assert {
        name[7:] for name in mujoco.mjtSensor.__members__.keys() - {kind for kind, *_ in errors}
    } == lacking
    for kind, samples in errors.items():
        assert len(samples) > 50 and np.quantile(samples, 0.98) < 1, kind


def test_a_contact_in_the_gap_is_sensed_but_bears_nothing(worlds, build):
    model = mujoco.MjModel.from_xml_string("""<mujoco><worldbody>
        <geom name="floor" type="plane" size="0 0 1"/>
        <body pos="0 0 0.11"><freejoint/><geom name="stated" size="0.1"/></body>
        <body pos="1 0 0.11"><freejoint/><geom size="0.1"/></body></worldbody>
        <contact><pair geom1="floor" geom2="stated"/></contact>
        <sensor><contact data="found force"/></sensor></mujoco>""")
    batch = Batch(model, 3, "vector")
    batch.expand("pair_gap")[1:] = batch.expand("geom_gap")[2] = 0.02
    readings = batch.bind("sensordata")
    batch.forward()
    assert readings.tolist() == [[count, 0, 0, 0] for count in range(3)]


def test_a_distance_between_two_sites_is_that_of_their_surfaces(build):
    model = mujoco.MjModel.from_xml_string("""<mujoco><worldbody><site name="a" size="0.04"/>
        <site name="b" type="box" size="0.06 0.2 0.2" pos="1 0 0"/></worldbody>
        <sensor><distance site1="a" site2="b" cutoff="5"/></sensor></mujoco>""")
    batch = Batch(model, 1, "vector")
    reading = batch.bind("sensordata")
    batch.forward()
    assert reading == pytest.approx(0.9, abs=1e-5)


@pytest.mark.parametrize("field", OF_MACHINES)
def test_each_machine_may_have_its_own(worlds, field):
    moved = []
    for seed in (9, 12, 17):  # Between them, each field bears on something.
        model, states = worlds.sample(seed)
        nominal = Batch(model, 101, "exact").expand(field).copy()
        scales = np.random.default_rng(0).uniform(0.5, 1, nominal.shape)
        if field == "wrap_prm":
            scales[:, model.wrap_type > 2] = 1  # Those hold the ids of sites.
        if field == "eq_data":
            scales[..., 6:10] = scales[..., 11] = 1
        values = nominal * scales if nominal.dtype.kind == "f" else nominal & (scales < 0.75)
        batches = [
            worlds.batch(model, states, executor, bind=["sensordata"], rows=rows)
            for executor, rows in (
                ("vector", {field: values}),
                ("exact", {field: values}),
                ("vector", {}),
            )
        ]
        for batch in batches:
            batch.step(nstep=4)
        for witness in ("qvel", "sensordata"):
            errors = relative_errors(batches[:2], witness)
            assert np.quantile(errors, 0.8) < (1e-4 if witness == "qvel" else 1e-3)
            moved.append(
                np.sum(relative_errors(batches[:0:-1], witness) > 20 * errors.clip(min=1e-6))
            )
    assert max(moved) >= 2


@pytest.mark.parametrize("seed", MACHINES[:6])
def test_set_const_derives_a_machines_lengths_anchors_and_weights(worlds, build, seed):
    model, _ = worlds.sample(seed)
    batches = [Batch(model, 5, executor, 1) for executor in ("vector", "exact")]
    for batch in batches:
        batch.bind("mocap_pos")[:] += 1  # Which must not matter.
        for field in ("body_mass", "body_pos"):
            batch.expand(field).T[:] *= np.linspace(0.7, 1.3, 5)
        batch.set_const()
    for field, role in load_core().fields.items():
        if role is Role.CONSTANT:
            found, truth = (batch.expand(field) for batch in batches)
            np.testing.assert_allclose(found, truth, rtol=2e-4, atol=1e-6, err_msg=field)
            assert field == "eq_data" or not np.allclose(found[0], found[4], rtol=1e-2)


def test_equalities_can_be_switched_in_each_simulation(worlds):
    model, states = worlds.sample(9)
    active = np.random.default_rng(0).random((101, model.neq)) < 0.5
    batches = [*worlds.both(model, states | {"eq_active": active}), worlds.batch(model, states)]
    for batch in batches:
        batch.step(nstep=4)
    assert np.quantile(worlds.errors(batches[:2], "qvel"), 0.9) < 1e-3
    assert np.median(worlds.errors(batches[1:], "qvel")) > 0.01


@pytest.mark.parametrize(
    "flags",
    [
        *("gravity", "equality", "frictionloss", "limit", "spring", "damper"),
        "spring damper",
        "clampctrl",
        "constraint",
    ],
)
def test_a_machine_follows_a_disabled_flag(worlds, flags):
    plain, states = worlds.sample(12)
    model = copy.copy(plain)
    for flag in flags.split():
        model.opt.disableflags |= getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag.upper()}")
    batches = [*worlds.both(model, states), worlds.batch(plain, states)]
    for batch in batches:
        batch.step(nstep=4)
    error = np.quantile(worlds.errors(batches[:2], "qvel"), 0.8)
    assert error < 1e-3 and np.quantile(worlds.errors(batches[1:], "qvel"), 0.9) > 10 * error


def test_a_solver_that_is_cut_short_is_run_to_convergence_and_the_reason_says_so(worlds):
    plain, states = worlds.sample(1)
    model = copy.copy(plain)
    model.opt.solver, model.opt.iterations = mujoco.mjtSolver.mjSOL_CG, 1
    batches = [worlds.batch(model, states, "auto"), worlds.batch(plain, states, "exact")]
    assert batches[0].executor == "vector"
    assert "solved to convergence, despite solver=cg, iterations=1" in batches[0].executor_reason
    worlds.assert_follows(batches)


def test_light_fingers_on_a_long_arm_keep_their_digits(worlds):
    """About the shoulder, rounding would put them 0.01 rad/s off."""
    finger = """<body pos="0.05 {} 0"><joint axis="0 1 0"/>
        <geom type="capsule" fromto="0 0 0 0.02 0 0" size="0.004"/></body>"""
    model = on_floor(f"""<body pos="0 0 2"><joint axis="0 1 0"/>
        <geom type="capsule" fromto="0 0 0 1.2 0 0" size="0.04"/><body pos="1.25 0 0">
          <joint axis="1 0 0"/><geom size="0.03"/>{finger.format(0.02)}{finger.format(-0.02)}
        </body></body>""")
    rng = np.random.default_rng(0)
    states = {name: np.float32(rng.normal(size=(101, 4))) for name in ("qpos", "qvel")}
    worlds.assert_follows(worlds.both(model, states))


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


@pytest.mark.contract
def test_v18_pooled_meshes_in_routed_groups_follow_their_own_scenes_in_lanes(kit, build):
    """Each env has its own hull in its lane, and meets the paddle, the ball and the floor."""
    tools = [kit.tool(seed) for seed in range(12)]
    for tool in tools[::3]:
        tool.bodies[1].add_body(pos=[0.03, 0, 0]).add_geom(size=[0.02, 0, 0])
    pools, assignment = kit.pool(tools), np.arange(48) % 12
    batch = RoutedBatch(pools, assignment, num_threads=2)
    assert batch.executor == "vector" and len(pools.pools) == 2
    models = [kit.own_model(tool) for tool in tools]
    own = [mujoco.MjData(models[variant]) for variant in assignment]
    for env, data in enumerate(own):
        data.ctrl = 0.1 + 0.004 * env
    errors, contacts = [], 0
    for _ in range(60):
        for field in ("qpos", "qvel", "ctrl", "qacc_warmstart"):
            batch.write(field, None, [getattr(data, field) for data in own])
        batch.step(4)
        for variant, data in zip(assignment, own, strict=True):
            mujoco.mj_step(models[variant], data, 4)
            contacts += data.ncon
        errors.append(np.abs(batch.read("qvel") - [data.qvel for data in own]).max(axis=1))
    assert contacts > 3000 and np.median(errors) < 1e-4
    assert np.quantile(errors, 0.9, axis=0).max() < 1e-3
