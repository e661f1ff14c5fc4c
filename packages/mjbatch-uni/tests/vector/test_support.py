"""What the vector executor lacks is refused by name, and `auto` then takes `exact`."""

import re

import mujoco
import numpy as np
import pytest
from mujoco.introspect import structs

from mjbatch import Batch, RoutedBatch, UnsupportedError, VariantPools
from mjbatch.variants.fields import DATA_FIELDS, DERIVED
from mjbatch.vector import library, support

MODEL = """<mujoco><option {option}><flag {flag}/></option>
  <worldbody><geom name="floor" type="plane" size="0 0 1"/>{world}
    <body name="arm" pos="0 0 1" {body}><joint name="hinge" {joint}/><site name="tip"/>
      <geom name="skin" size="0.1 0.1 0.1" {geom}/></body>
    <body name="ball"><freejoint name="free"/><geom name="ball" size="0.1"/></body>
  </worldbody>
  <actuator>{actuator}</actuator><sensor>{sensor}</sensor>{more}</mujoco>"""


def model(**parts):
    blank = dict.fromkeys(re.findall(r"{(\w+)}", MODEL), "")
    return mujoco.MjModel.from_xml_string(MODEL.format(**blank | parts))


REFUSED = [
    ("option", 'integrator="RK4"', "integrator=rk4"),
    ("option", 'integrator="implicit"', "integrator=implicit "),
    ("option", 'cone="elliptic"', "cone=elliptic"),
    ("option", 'solver="CG"', "solver=cg"),
    ("option", 'solmix="series"', "solmix=series"),
    ("option", 'iterations="1"', "iterations=1"),
    ("option", 'ls_iterations="4"', "ls_iterations=4"),
    ("option", 'tolerance="0.01"', "tolerance=0.01"),
    ("option", 'noslip_iterations="2"', "noslip_iterations=2"),
    ("option", 'density="1.2"', "density=1.2"),
    ("option", 'viscosity="0.1"', "viscosity=0.1"),
    ("option", 'actuatorgroupdisable="0"', "disableactuator"),
    ("flag", 'gravity="disable"', "disabling the flag gravity"),
    ("flag", 'override="enable"', "enabling the flag override"),
    ("body", 'gravcomp="1"', "body 'arm', which has gravity compensation"),
    ("world", '<body name="hand" mocap="true"/>', "body 'hand', which has motion capture"),
    ("joint", 'type="ball"', "joint 'hinge', whose type is ball"),
    ("joint", 'stiffness="1 2"', "joint 'hinge', which has a nonlinear spring"),
    ("joint", 'damping="1 2"', "joint 'hinge', which has nonlinear damping"),
    ("joint", 'damping="-0.1"', "joint 'hinge', which has negative damping"),
    ("joint", 'stiffness="1" springyield="1"', "joint 'hinge', which has a plastic spring"),
    ("geom", 'type="ellipsoid"', "the plane geom 'floor' and the ellipsoid geom 'skin'"),
    ("geom", 'type="box"', "the box geom 'skin' and the sphere geom 'ball'"),
    ("geom", 'condim="4"', "geom 'skin', whose condim is 4"),
    ("geom", 'adhesion="1"', "geom 'skin', which has adhesion"),
    ("geom", 'surfacevel="1 0 0 0 0 0"', "geom 'skin', which has a surface velocity"),
    ("actuator", '<motor name="a" site="tip"/>', "actuator 'a', whose trntype is site"),
    ("actuator", '<motor name="a" joint="free"/>', "actuator 'a', which drives a free joint"),
    ("actuator", '<general joint="hinge" dyntype="filter"/>', "whose dyntype is filter"),
    ("actuator", '<general joint="hinge" gaintype="user"/>', "whose gaintype is user"),
    ("actuator", '<general joint="hinge" biastype="user"/>', "whose biastype is user"),
    ("actuator", '<motor joint="hinge" damping="1"/>', "actuator 0, which has damping"),
    ("actuator", '<motor joint="hinge" armature="1"/>', "actuator 0, which has armature"),
    ("actuator", '<motor joint="hinge" nsample="2" delay="0.002"/>', "which has a delay"),
    ("sensor", '<touch name="s" site="tip"/>', "sensor 's', whose type is touch"),
    ("sensor", '<gyro site="tip" nsample="2"/>', "sensor 0, which has a history"),
    ("sensor", '<contact name="s" geom1="skin" data="found"/>', "sensor 's' (only data='force'"),
    ("more", '<equality><joint name="e" joint1="hinge"/></equality>', "equality 'e'"),
    ("more", '<contact><pair name="p" geom1="skin" geom2="ball"/></contact>', "pair 'p'"),
    ("more", '<tendon><fixed name="t"><joint joint="hinge" coef="1"/></fixed></tendon>', "'t'"),
    ("world", '<flexcomp name="f" type="grid" count="2 1 1" dim="1" rigid="true"/>', "flex 'f'"),
]


@pytest.mark.parametrize(("part", "text", "cause"), REFUSED, ids=[row[2] for row in REFUSED])
def test_it_is_refused_by_name(part, text, cause):
    unsupported = model(**{part: text})
    with pytest.raises(UnsupportedError, match=re.escape(cause)):
        Batch(unsupported, 1, "vector")
    batch = Batch(unsupported, 1)
    assert batch.executor == "exact" and cause in batch.executor_reason


def boom(length=10, armature=0):
    """A free trunk, with a finger of 1 cm at the end of a boom."""
    return mujoco.MjSpec.from_string(f"""<mujoco><worldbody><body pos="100 0 0">
      <freejoint/><geom size="0.2"/><body pos="{length} 0 0">
        <joint name="finger" axis="0 1 0" armature="{armature}"/>
        <geom type="capsule" fromto="0 0 0 0.01 0 0" size="0.003"/>
      </body></body></worldbody></mujoco>""")


def test_a_hinge_too_light_for_float32_is_refused_and_the_advice_cures_it(monkeypatch):
    def error(spec):
        batches = [Batch(spec.compile(), 16, executor) for executor in ("exact", "vector")]
        for batch in batches:
            batch.bind("qvel")[:] = np.random.default_rng(0).normal(size=(16, 7))
            batch.step(nstep=4)
        return np.abs(batches[0].bind("qvel") - batches[1].bind("qvel")).max()

    reason = Batch(boom().compile(), 1).executor_reason
    advice = re.search(r"joint 'finger', whose inertia is too small.*armature of (.*)\)", reason)
    assert error(boom(armature=advice[1])) < 1e-2
    monkeypatch.setattr(support, "_MOST_LEVERAGE", np.inf)
    assert error(boom()) > 1


def test_one_variant_with_such_a_hinge_sends_its_pool_to_exact(kit):
    def scene(entity):
        spec = mujoco.MjSpec()
        spec.attach(entity, prefix="it/", frame=spec.worldbody.add_frame())
        return spec

    for lengths, executor in ((0.3, 0.4), "vector"), ((0.3, 10), "exact"):
        assert RoutedBatch(kit.pool(map(boom, lengths), scene), [0]).executor == executor


def test_auto_takes_vector_and_names_the_build():
    batch = Batch(
        model(world='<geom type="ellipsoid" size="1 1 1" contype="0" conaffinity="0"/>'), 1
    )
    assert batch.executor == "vector" and library.load_core().build in batch.executor_reason


@pytest.mark.parametrize("name", ["control", "passive", "contactfilter"])
def test_a_callback_is_refused(name):
    supported, install = model(), getattr(mujoco, f"set_mjcb_{name}")
    install(lambda *_: 0)
    try:
        with pytest.raises(UnsupportedError, match=f"mjcb_{name}"):
            Batch(supported, 1, "vector")
    finally:
        install(None)


def test_every_model_field_is_used_inert_or_refused_at_expand():
    batch, used = Batch(model(), 2, "vector"), library.load_core().fields
    for field in mujoco.batch.MODEL_FIELDS:
        if support.is_inert(field) or (field in used and field not in support.FILTER_FIELDS):
            assert len(batch.expand(field)) == 2
        else:
            with pytest.raises(UnsupportedError, match=field):
                batch.expand(field)


def test_every_data_field_is_used_empty_or_refused_at_bind():
    batch, used = Batch(model(), 2, "vector"), {*library.load_core().fields, "time"}
    for field in DATA_FIELDS:
        try:
            assert not batch.bind(field).size or field in used
        except UnsupportedError as error:
            assert field in str(error) and field not in used


def test_what_is_called_inert_changes_nothing_in_mujoco(worlds):
    sample, states = worlds.sample(0)
    plain, altered = (worlds.batch(sample, states, "exact", bind=["sensordata"]) for _ in range(2))
    for field in filter(support.is_inert, mujoco.batch.MODEL_FIELDS):
        if altered.expand(field).dtype.kind == "f":
            altered.expand(field)[:] += 0.01
    for batch in (plain, altered):
        batch.set_const()
        batch.step(nstep=4)
    assert worlds.errors([plain, altered], "sensordata").max() < 1e-6


# The rest of MjModel, by why the executor need not look at a field's values.
OF_REFUSED_FEATURES = (
    *("tendon_", "ten_", "wrap_", "cap_", "eq_", "pair_", "flex", "efm", "plugin", "flg_"),
    *("mesh_", "hfield_", "oct_", "geom_fluid", "jnt_actgravcomp", "jnt_springyield"),
    *("body_plugin", "geom_plugin", "actuator_plugin", "sensor_plugin", "sensor_history"),
    *("actuator_act", "actuator_history", "actuator_ctrlspec", "opt.wind", "opt.magnetic"),
    *("opt.o_", "opt.ccd_", "opt.sdf_", "opt.sleep_", "opt.noslip_tolerance"),
)
NOT_PHYSICS = (
    *("skin_", "tex_", "text_", "tuple_", "name", "paths", "signature", "buffer", "vis", "stat"),
    *("opt.jacobian", "opt.ls_tolerance", "bvh_", "body_bvh", "B_", "M_", "D_", "map", "dof_Madr"),
)
STRUCTURE = {
    *("opt", "opt.disableflags", "opt.enableflags", "exclude_signature", "dof_simplenum"),
    *(f"body_{x}" for x in ("parentid", "rootid", "weldid", "simple")),
    *(f"body_{x}{y}" for x in ("jnt", "dof", "geom") for y in ("num", "adr")),
    *(f"{x}_bodyid" for x in ("jnt", "dof", "geom", "site")),
    *("jnt_qposadr", "jnt_dofadr", "dof_jntid", "dof_parentid", "dof_treeid", "actuator_trnid"),
    *(f"actuator_{x}{y}" for x in ("ctrl", "out") for y in ("num", "adr")),
    *(f"sensor_{x}{y}" for x in ("obj", "ref") for y in ("type", "id")),
    *(f"sensor_{x}" for x in ("type", "datatype", "needstage", "intprm", "dim", "adr")),
}


def test_every_field_of_mjmodel_has_been_considered():
    """It fails when a new MuJoCo brings a field, which may be physics that the core lacks."""
    fields = {f.name for f in structs.STRUCTS["mjModel"].fields if str(f.type) != "mjtSize"}
    fields |= {f"opt.{f.name}" for f in structs.STRUCTS["mjOption"].fields}
    checked = {*support._ZERO, *support._NEGATIVE, *support._CHOICES}
    checked |= {f"opt.{name}" for name in support._OPTION_CHOICES | support._OPTION_RANGES}
    left = fields - checked - STRUCTURE - {*DERIVED, *library.load_core().fields}
    ignored = OF_REFUSED_FEATURES + NOT_PHYSICS
    assert {f for f in left if not support.is_inert(f) and not f.startswith(ignored)} == set()


def test_values_given_for_each_simulation_are_checked_too():
    plain = model()
    for rows, cause in (
        ({"body_gravcomp": [[0, 0, 0], [0, 0, 1]]}, "body 'ball', which has gravity compensation"),
        ({"geom_condim": [[3, 3, 3], [3, 6, 3]]}, "geom 'skin', whose condim is 6"),
        ({"opt.density": [0, 1]}, "a different opt.density"),
    ):
        assert cause in Batch(plain, 2, rows=rows).executor_reason
    batch = Batch(plain, 2, "vector", rows={"geom_condim": [[3, 3, 3], [1, 1, 1]]})
    with pytest.raises(ValueError, match="read-only"):
        batch.expand("geom_condim")[:] = 4
    with pytest.raises(UnsupportedError, match="body_gravcomp"):
        RoutedBatch(VariantPools.single(plain), np.zeros(2, int)).write("body_gravcomp", None, 1)


def test_without_the_core_it_runs_on_exact_and_says_so(monkeypatch, tmp_path):
    monkeypatch.setattr(library, "_FOLDER", tmp_path)
    monkeypatch.delenv(library.BUILD_VARIABLE, raising=False)
    batch = Batch(model(), 1)
    assert batch.executor == "exact" and "without a C++ compiler" in batch.executor_reason
    with pytest.raises(UnsupportedError, match="install g"):
        Batch(model(), 1, "vector")


def test_an_unknown_build_is_refused(monkeypatch):
    monkeypatch.setenv(library.BUILD_VARIABLE, "avx9000")
    with pytest.raises(ValueError, match="choose from baseline"):
        Batch(model(), 1)
