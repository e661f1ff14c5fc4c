"""What the vector executor lacks is refused by name, and `auto` then takes `exact`."""

import re

import mujoco
import numpy as np
import pytest
from mujoco.introspect import structs

from mjbatch import Batch, RoutedBatch, UnsupportedError, VariantPools
from mjbatch.variants.fields import DATA_FIELDS, DERIVED
from mjbatch.vector import library, precision, support
from mjbatch.vector.pairs import FILTER_FIELDS

MODEL = """<mujoco><option {option}><flag {flag}/></option>
  <worldbody><geom name="floor" type="plane" size="0 0 1"/>{world}
    <site name="top" pos="1 0 2"/><camera name="eye"/>
    <body name="arm" pos="0 0 1" {body}><joint name="hinge" {joint}/><site name="tip"/>
      <geom name="skin" size="0.1 0.1 0.1" {geom}/></body>
    <body name="ball"><freejoint name="free"/><geom name="ball" size="0.1"/>
      <site name="core"/></body>
  </worldbody>
  <actuator>{actuator}</actuator><sensor>{sensor}</sensor>{more}</mujoco>"""


def model(**parts):
    blank = dict.fromkeys(re.findall(r"{(\w+)}", MODEL), "")
    return mujoco.MjModel.from_xml_string(MODEL.format(**blank | parts))


TENDON = (
    """<tendon><spatial name="t" {}><site site="tip"/>{}<site site="top"/></spatial></tendon>"""
)
REFUSED = [
    ("option", 'integrator="implicit"', "integrator=implicit "),
    ("option", 'solmix="series"', "solmix=series"),
    ("option", 'noslip_iterations="2"', "noslip_iterations=2"),
    ("option", 'actuatorgroupdisable="0"', "disableactuator"),
    ("flag", 'override="enable"', "enabling the flag override"),
    ("joint", 'stiffness="1 2"', "joint 'hinge', which has a nonlinear spring"),
    ("joint", 'damping="1 2"', "joint 'hinge', which has nonlinear damping"),
    ("joint", 'damping="-0.1"', "joint 'hinge', which has negative damping"),
    ("joint", 'stiffness="1" springyield="1"', "joint 'hinge', which has a plastic spring"),
    ("geom", 'adhesion="1"', "geom 'skin', which has adhesion"),
    ("geom", 'surfacevel="1 0 0 0 0 0"', "geom 'skin', which has a surface velocity"),
    ("actuator", '<general joint="hinge" gaintype="user"/>', "whose gaintype is user"),
    ("actuator", '<general joint="hinge" biastype="user"/>', "whose biastype is user"),
    ("actuator", '<motor joint="hinge" nsample="2" delay="0.002"/>', "which has a delay"),
    ("sensor", '<gyro site="tip" nsample="2"/>', "sensor 0, which has a history"),
    ("world", '<flexcomp name="f" type="grid" count="2 1 1" dim="1" rigid="true"/>', "flex 'f'"),
    ("flag", 'actuation="disable"', "disabling the flag actuation"),
    ("actuator", '<motor name="a" site="tip" refsite="top"/>', "actuator 'a', which has a refsite"),
    ("actuator", '<adhesion body="arm" ctrlrange="0 1"/>', "whose trntype is body"),
    ("actuator", '<muscle joint="hinge" lengthrange="0 1"/>', "whose dyntype is muscle"),
    ("actuator", '<motor joint="hinge" damping="1 2"/>', "actuator 0, which has nonlinear damping"),
    ("sensor", '<clock name="s"/>', "sensor 's', whose type is clock"),
    ("sensor", '<rangefinder camera="eye"/>', "sensor 0, which refers to a camera"),
    ("sensor", '<framepos objtype="camera" objname="eye"/>', "which refers to a camera"),
    (
        "sensor",
        '<insidesite site="top" objtype="geom" objname="ball" enclosed="true"/>',
        "enclosed",
    ),
    (
        "more",
        '<contact><pair geom1="skin" geom2="ball" adhesion="1"/></contact>',
        "pair 0, which has",
    ),
    (
        "more",
        TENDON.format('armature="1"', ""),
        "tendon 't', which has a spatial path and armature",
    ),
    ("more", TENDON.format('stiffness="1 2"', ""), "tendon 't', which has a nonlinear spring"),
    (
        "more",
        TENDON.format('stiffness="1"', '<site site="core" capstan="1"/>'),
        "which has capstan friction",
    ),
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
    monkeypatch.setattr(precision, "MOST_LEVERAGE", np.inf)
    monkeypatch.setattr(precision, "HARMLESS_LEVERAGE", np.inf)
    assert error(boom()) > 1


FINGER = '<geom type="capsule" fromto="{0} 0 0 {0}.01 0 0" size="0.003"/>'


@pytest.mark.parametrize(
    ("joints", "at", "executor"),
    [
        ('<joint type="slide" axis="1 0 0" range="0 9"/><joint name="finger"/>', 0, "exact"),
        ('<joint type="slide" axis="1 0 0"/><joint name="finger"/>', 0, "exact"),
        ('<joint name="finger" pos="9 0 0"/>', 9, "exact"),
        ('<joint name="finger" type="ball" pos="9 0 0"/>', 9, "exact"),
        ('<joint type="slide" axis="1 0 0" range="0 0.2"/><joint name="finger"/>', 0, "vector"),
    ],
)
def test_slides_and_anchors_count_toward_the_distance_from_the_root(joints, at, executor):
    spec = mujoco.MjSpec.from_string(f"""<mujoco><worldbody><body><joint/><geom size="0.2"/>
        <body>{joints}{FINGER.format(at)}</body></body></worldbody></mujoco>""")
    batch = Batch(spec.compile(), 1)
    assert batch.executor == executor and (
        executor == "vector" or "'finger'" in batch.executor_reason
    )


def test_a_slide_from_the_world_takes_the_root_along():
    spec = mujoco.MjSpec.from_string(f"""<mujoco><worldbody><body><joint type="slide"/><joint/>
        {FINGER.format(0)}</body></worldbody></mujoco>""")
    assert Batch(spec.compile(), 1).executor == "vector"


@pytest.mark.parametrize(
    ("balls", "executor"), [(3, "vector"), (10, "vector"), (16, "exact"), (200, "exact")]
)
def test_auto_leaves_a_large_heap_to_exact_though_vector_can_take_it(worlds, balls, executor):
    places = np.argwhere(np.ones((6, 6, 6)))[:balls] * 0.09 + 0.04
    heap = model(
        world="".join(
            f'<body pos="{x} {y} {z}"><freejoint/><geom size="0.05"/></body>' for x, y, z in places
        )
    )
    batch = Batch(heap, 1)
    assert batch.executor == executor and (executor == "vector" or "heap" in batch.executor_reason)
    if balls < 20:
        qvel = np.random.default_rng(0).normal(0, 0.1, (20, heap.nv))
        worlds.assert_follows(
            worlds.both(
                heap, {"qpos": np.tile(np.float32(heap.qpos0), (20, 1)), "qvel": np.float32(qvel)}
            )
        )


def test_the_ellipsoid_fluid_model_is_refused_only_in_a_fluid():
    parts = {"geom": 'fluidshape="ellipsoid"'}
    assert "ellipsoid fluid" in Batch(model(option='density="1"', **parts), 1).executor_reason
    with pytest.raises(UnsupportedError, match=r"opt\.density"):
        Batch(model(**parts), 1, "vector").expand("opt.density")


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
        if support.is_inert(field) or (field in used and field not in FILTER_FIELDS):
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
    *(
        "cap_",
        "wrap_capstan",
        "tendon_capadr",
        "tendon_tensionref",
        "flex",
        "efm",
        "plugin",
        "flg_",
    ),
    *("oct_", "geom_fluid", "jnt_springyield", "tendon_springyield"),
    *("body_plugin", "geom_plugin", "actuator_plugin", "sensor_plugin", "sensor_history"),
    *("actuator_history", "actuator_ctrlspec"),
    *("opt.o_", "opt.sdf_", "opt.sleep_", "opt.noslip_tolerance"),
)
OF_COLLIDERS = ("mesh_", "hfield_", "opt.ccd_")
NOT_PHYSICS = (
    *("skin_", "tex_", "text_", "tuple_", "name", "paths", "signature", "buffer", "vis", "stat"),
    *("opt.jacobian", "opt.ls_tolerance", "bvh_", "body_bvh", "B_", "M_", "D_", "map", "dof_Madr"),
)
STRUCTURE = {
    *("opt.solver", "body_mocapid", "jnt_type", "wrap_type", "wrap_objid"),
    *("tendon_type", "tendon_adr", "tendon_num", "eq_obj1id", "eq_obj2id", "eq_objtype"),
    *("pair_geom1", "pair_geom2", "pair_signature"),
    *("actuator_actadr", "actuator_actnum", "actuator_actearly"),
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
    checked |= {
        f"opt.{name}"
        for name in (*support._OPTION_CHOICES, *support._ZERO_OPTIONS, *support._CONVERGED)
    }
    left = fields - checked - STRUCTURE - {*DERIVED, *library.load_core().fields}
    ignored = OF_REFUSED_FEATURES + OF_COLLIDERS + NOT_PHYSICS
    assert {f for f in left if not support.is_inert(f) and not f.startswith(ignored)} == set()


def test_values_given_for_each_simulation_are_checked_too():
    plain = model()
    for rows, cause in (
        ({"geom_adhesion": [[0, 0, 0], [0, 0, 1]]}, "geom 'ball', which has adhesion"),
        ({"geom_type": [[0, 2, 2], [0, 8, 2]]}, "geom 'skin', whose type is sdf"),
        ({"opt.cone": [0, 1]}, "a different opt.cone"),
    ):
        assert cause in Batch(plain, 2, rows=rows).executor_reason
    batch = Batch(plain, 2, "vector", rows={"geom_condim": [[3, 3, 3], [1, 1, 1]]})
    with pytest.raises(ValueError, match="read-only"):
        batch.expand("geom_condim")[:] = 4
    with pytest.raises(UnsupportedError, match="geom_adhesion"):
        RoutedBatch(VariantPools.single(plain), [0, 0], "vector").write("geom_adhesion", None, 1)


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
