"""Whatever a variant states, its env behaves like that variant's own compiled scene."""

import gc
import weakref

import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mjbatch import RoutedBatch, VariantError, pool_variants
from mjbatch.variants import pooling

ROBOT = """
<mujoco>
  <default><geom friction="{friction}"/></default>
  <worldbody>
    <body name="{root}" pos="0 0 {height}" euler="0 0 {yaw}">
      <freejoint name="{root}_free"/>
      {before}
      <geom name="trunk" type="box" size="0.06 0.04 0.02" mass="{mass}"/>
      <site name="imu"/>
      <body name="thigh" pos="0.06 0 0" gravcomp="{gravcomp}">
        <joint name="{hip}" type="{hip_type}" axis="{axis}" range="-{range} {range}" ref="{ref}"
               damping="{damping}" armature="0.01"/>
        <geom type="capsule" fromto="0 0 0 {length} 0 0" size="0.012"/>
        <geom name="pulley" type="cylinder" size="0.02 0.01" pos="{length} 0 0" euler="90 0 0"/>
        <site name="side" pos="{length} 0 0.05"/>
        <body name="shin" pos="{length} 0 0">
          <joint name="knee" axis="0 1 0" damping="0.05" armature="0.01"/>
          <geom name="foot" type="capsule" fromto="0 0 0 0.08 0 0" size="0.01"/>
          <site name="toe" pos="0.08 0 0" size="{toe}"/>
          {on_shin}
        </body>
      </body>
    </body>
  </worldbody>
  <contact>
    <pair geom1="trunk" geom2="foot" margin="{margin}"/>
    <exclude body1="{root}" body2="{excluded}"/>
  </contact>
  <tendon>
    <spatial name="cable" stiffness="20">
      <site site="imu"/><geom geom="pulley" sidesite="side"/><site site="toe"/>
    </spatial>
    <fixed stiffness="0.1"><joint joint="knee" coef="{coef}"/></fixed>
  </tendon>
  <equality>{equality}</equality>
  <actuator>
    <position name="hip" joint="{driven}" kp="{kp}" dampratio="1" ctrlrange="-1 {ctrl}"/>
    <motor name="{motor}" joint="knee" gear="{gear}" {limit}/>
  </actuator>
  <sensor>
    <touch name="touch" site="toe"/>
    <framepos name="foot" objtype="geom" objname="foot" reftype="xbody" refname="{root}"/>
    {sensor}
  </sensor>
  <keyframe><key name="home" qpos="0 0 {height} 1 0 0 0 {ref} 0"/></keyframe>
</mujoco>
"""
USUAL = {
    "root": "base",
    "hip": "hip",
    "hip_type": "hinge",
    "driven": "hip",
    "motor": "knee",
    "height": 0.1,
    "yaw": 0,
    "mass": 1,
    "length": 0.1,
    "friction": 1,
    "toe": 0.02,
    "axis": "0 1 0",
    "range": 60,
    "ref": 0,
    "damping": 0.1,
    "gravcomp": 0,
    "margin": 0,
    "kp": 3,
    "ctrl": 1,
    "gear": 0.5,
    "coef": 1,
    "excluded": "thigh",
    **dict.fromkeys(["before", "on_shin", "equality", "sensor", "limit"], ""),
}
WELDED = '<body name="shoe" pos="0.05 0 0"><geom size="0.02"/><site name="heel"/></body>'


def robot(**changes):
    return mujoco.MjSpec.from_string(ROBOT.format(**USUAL | changes))


def column(columns, name):
    return [each.name for each in columns].index(name)


@pytest.mark.contract
def test_v18_tools_share_one_model_and_follow_their_own_scenes(kit):
    assert len(kit.check([kit.tool(seed) for seed in range(24)]).pools) == 1


@pytest.mark.parametrize(
    "change",
    [
        {"root": "pelvis"},
        {"height": 0.2, "yaw": 30},
        {"mass": 2.5, "friction": 0.3},
        {"length": 0.16, "toe": 0.001},
        {"axis": "0 1 1", "range": 5, "ref": 3, "damping": 0.4},
        {"kp": 9, "ctrl": 0.1, "gear": 1.5, "limit": 'forcerange="-0.05 0.05"'},
        {"coef": 3, "margin": 0.2},
        {"before": '<geom size="0.035"/><site name="extra"/>'},
        {"on_shin": '<geom size="0.03" pos="0.08 0 0" priority="1" solref="0.03 0.7"/>'},
        {"on_shin": '<geom size="0.03" contype="0" conaffinity="0"/>'},
    ],
    ids=lambda change: "+".join(change),
)
def test_a_robots_values_vary_inside_a_pool(kit, change):
    for specs in ([robot(), robot(**change)], [robot(**change), robot()]):
        assert len(kit.check(specs).pools) == 1


@pytest.mark.contract
@pytest.mark.parametrize(
    "change",
    [
        {"on_shin": WELDED},
        {"excluded": "shin"},
        {"equality": '<joint joint1="hip" joint2="knee"/>'},
        {"gravcomp": 1},
    ],
    ids=lambda change: "+".join(change),
)
def test_v18_another_topology_is_routed_to_another_pool(kit, change):
    pools = kit.check([robot(), robot(**change), robot(mass=2), robot(root="b", mass=3, **change)])
    assert [pool.variants.tolist() for pool in pools.pools] == [[0, 2], [1, 3]]


@pytest.mark.parametrize("seed", range(8))
def test_random_catalogs_follow_their_own_scenes(kit, seed):
    rng = np.random.default_rng(seed)
    specs = [kit.tool(int(each)) for each in rng.integers(100, 10_000, 6)]
    for spec in specs:
        for _ in range(rng.integers(3)):
            parent = spec.bodies[rng.integers(1, len(spec.bodies))]
            child = parent.add_body(pos=rng.uniform(-0.03, 0.03, 3))
            for _ in range(rng.integers(3)):
                child.add_geom(size=[rng.uniform(0.01, 0.04), 0, 0], margin=rng.uniform(0, 0.002))
                child.add_site()
    pools = kit.check(specs)
    counts = [kit.own_model(spec).ngeom for spec in specs]
    assert sum(geom.present.astype(int) for geom in pools.geoms).tolist() == counts


@settings(derandomize=True, deadline=None, database=None, max_examples=12)
@given(
    st.lists(st.tuples(st.integers(1, 9), st.booleans(), st.booleans()), min_size=1, max_size=5),
    st.lists(st.integers(0, 59), min_size=1, max_size=6),
)
def test_an_env_follows_its_variant_in_any_catalog_and_assignment(kit, catalog, draws):
    specs = [
        robot(mass=mass, on_shin=WELDED * shod, gravcomp=int(light))
        for mass, shod, light in catalog
    ]
    pools, assignment = kit.pool(specs), np.array(draws) % len(specs)
    assert sorted(v for pool in pools.pools for v in pool.variants) == list(range(len(specs)))
    assert len(pools.pools) == len({entry[1:] for entry in catalog})
    batch = RoutedBatch(pools, assignment, "exact", num_threads=1)
    kit.assert_follows(batch, [kit.own_model(specs[variant]) for variant in assignment])


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ({"hip": "waist", "driven": "waist"}, "joint 1 is hinge 'waist', against hinge 'hip'"),
        ({"hip_type": "slide"}, "joint 1 is slide 'hip', against hinge 'hip'"),
        ({"on_shin": '<joint name="roll"/>'}, "joint 3 is hinge 'roll', against missing"),
        ({"driven": "knee"}, "actuator 0 is 'hip' on 'knee', against 'hip' on 'hip'"),
        ({"motor": "drive"}, "actuator 1 is 'drive' on 'knee'"),
        ({"sensor": '<gyro name="spin" site="imu"/>'}, r"sensor 2 is gyro\[3\] 'spin' on 'imu'"),
        ({"mass": -1}, "does not compile"),
    ],
)
def test_a_refusal_names_the_variant_and_the_difference(kit, change, difference):
    with pytest.raises(VariantError, match=f"variant 'v1' .*{difference}"):
        kit.pool([robot(), robot(**change)])


def test_bad_catalogs_are_refused(kit):
    with pytest.raises(VariantError, match="no variants"):
        kit.pool([])
    with pytest.raises(VariantError, match="two variants are named 'a'"):
        pool_variants([("a", robot()), ("a", robot())], kit.scene, prefix="it/")
    with pytest.raises(VariantError, match="'v0' must have at least one body"):
        kit.pool([mujoco.MjSpec()])
    with pytest.raises(VariantError, match="'v1' has an inner body named 'root'"):
        kit.pool([robot(), robot(root="other", on_shin='<body name="root"/>')])
    with pytest.raises(ValueError, match="with the prefix 'other/'"):
        pool_variants([("a", robot())], kit.scene, prefix="other/")


def sensing(kit, objtype, name):
    def scene(entity):
        spec = kit.scene(entity)
        spec.add_sensor(type=mujoco.mjtSensor.mjSENS_FRAMEPOS, objtype=objtype, objname=name)
        return spec

    return scene


def test_a_pinned_geom_keeps_its_name_wherever_it_lies(kit):
    orders = [["grip"], ["a", "b", "grip"], ["grip", "c"]]
    specs = [kit.tool(seed, ["mesh"] * len(names), names) for seed, names in enumerate(orders)]
    scene = sensing(kit, mujoco.mjtObj.mjOBJ_GEOM, "it/grip")
    assert len(kit.check(specs, scene, pinned="grip".__eq__).pools) == 1
    with pytest.raises(VariantError, match=r"'v3' does not compile in the scene.*it/grip"):
        kit.pool([*specs, kit.tool(3)], scene, pinned="grip".__eq__)


def test_a_sensor_of_the_scene_cannot_name_a_body_that_a_variant_lacks(kit):
    specs = [robot(on_shin=WELDED), robot(on_shin=WELDED.replace("shoe", "boot"))]
    assert len(kit.pool(specs).pools) == 1
    with pytest.raises(VariantError, match="'shoe', which variant 'v1' calls 'boot'"):
        kit.pool(specs, sensing(kit, mujoco.mjtObj.mjOBJ_BODY, "it/shoe"))


def obj_text(kit, seed):
    vertices = kit.gem(np.random.default_rng(seed)).reshape(-1, 3)
    lines = ["v {} {} {}".format(*vertex) for vertex in vertices]
    return "\n".join(lines + ["f {} {} {}".format(*f + 1) for f in np.reshape(kit.faces, (-1, 3))])


def mesh_xml(mesh="", frame=""):
    return f"""<mujoco><compiler meshdir="my meshes"/>
      <asset><mesh name="m" file="é.obj" {mesh}/></asset>
      <worldbody><frame {frame}><body pos="0 0 0.2"><freejoint/><geom type="mesh" mesh="m"/></body>
      </frame></worldbody></mujoco>"""


@pytest.mark.contract
def test_v18_meshes_are_shared_by_content_not_by_name(kit, tmp_path):
    specs = []
    cases = [(0, ""), (1, ""), (1, ""), (1, 'scale="1 2 -1"'), (2, 'refpos="0 0 0.01"')]
    for index, (seed, attributes) in enumerate(cases):
        folder = tmp_path / str(index)
        (folder / "my meshes").mkdir(parents=True)
        (folder / "my meshes" / "é.obj").write_text(obj_text(kit, seed))
        (folder / "tool.xml").write_text(mesh_xml(attributes), encoding="utf-8")
        specs.append(mujoco.MjSpec.from_file(str(folder / "tool.xml")))
    for seed in (2, 3):
        assets = {"my meshes/é.obj": obj_text(kit, seed).encode()}
        specs.append(mujoco.MjSpec.from_string(mesh_xml(), assets=assets))
    (pool,) = kit.check(specs).pools
    assert pool.model.nmesh == 5  # One file is a copy, and refpos only moves the geom.
    assert (pool.model.mesh_graphadr >= 0).all()


def test_a_mesh_resized_by_a_frame_keeps_its_size(kit):
    assets = {"my meshes/é.obj": obj_text(kit, 0).encode()}
    frames = ["", 'scale="1.5"', 'scale="0.7"']
    specs = [mujoco.MjSpec.from_string(mesh_xml(frame=f), assets=assets) for f in frames]
    assert len(kit.check(specs).pools) == len(kit.check(specs[::-1]).pools) == 1


def test_meshes_that_came_by_attachment_are_pooled(kit, tmp_path):
    specs = []
    for seed in range(3):
        (tmp_path / str(seed) / "my meshes").mkdir(parents=True)
        (tmp_path / str(seed) / "my meshes" / "é.obj").write_text(obj_text(kit, seed))
        (path := tmp_path / str(seed) / "tool.xml").write_text(mesh_xml(), encoding="utf-8")
        specs.append(holder := mujoco.MjSpec())
        part = mujoco.MjSpec.from_file(str(path))
        holder.attach(part, prefix="part/", frame=holder.worldbody.add_frame())
    assert len(kit.check(specs).pools) == 1


def test_height_fields_stay_with_their_variants(kit):
    xml = """<mujoco>
      <asset><hfield name="h" nrow="2" ncol="2" size="1 1 {} 0.1" elevation="0 1 0 1"/></asset>
      <worldbody><body pos="0 0 0.1"><geom type="hfield" hfield="h"/></body></worldbody>
      </mujoco>"""
    kit.check([mujoco.MjSpec.from_string(xml.format(height)) for height in (0.1, 0.2)])


def test_rows_hold_what_differs_and_nothing_else(kit):
    assert kit.pool([robot(), robot()]).pools[0].rows == {}
    assert set(kit.pool([robot(), robot(friction=0.4)]).pools[0].rows) == {"geom_friction"}


def test_defaults_are_those_of_each_variants_own_scene(kit):
    specs = [robot(), robot(on_shin=WELDED, kp=7), robot(length=0.2, height=0.3, ref=4)]
    pools = kit.pool(specs)
    for index, spec in enumerate(specs):
        model = kit.own_model(spec)
        for field in ("qpos0", "dof_invweight0", "actuator_biasprm", "key_qpos", "tendon_length0"):
            np.testing.assert_array_equal(pools.default(field)[index], getattr(model, field))
        for name in ("it/shin", "ball"):
            found = pools.default("body_subtreemass")[index, column(pools.bodies, name)]
            assert found == model.body(name).subtreemass
    np.testing.assert_array_equal(pools.default("opt.gravity"), [[0, 0, -9.81]] * 3)
    with pytest.raises(ValueError, match="closest: body_mass"):
        pools.default("body_mas")


def test_columns_name_what_all_variants_have_and_hide_the_slots(kit):
    names = [["grip"], ["head", "grip"], ["a", "b", "grip"]]
    pools = kit.pool([kit.tool(seed, ["box"] * len(n), n) for seed, n in enumerate(names)])
    assert [body.name for body in pools.bodies] == ["world", "paddle", "it/root", "ball"]
    assert pools.joint_bodies == (1, 2, 3)
    assert [(geom.name, geom.present.tolist()) for geom in pools.geoms if geom.body == 2] == [
        ("it/grip", [True, True, True]),
        ("it/", [False, True, True]),
        ("it/", [False, False, True]),
    ]
    sizes = pools.default("geom_size")
    grip = column(pools.geoms, "it/grip")
    np.testing.assert_array_equal(sizes[2, grip], kit.tool(2, ["box"] * 3).geoms[2].size)
    assert not sizes[0, grip + 1 : grip + 3].any()
    assert pools.missing("geom", "it/head") == ("v0", "v2")
    assert pools.missing("geom", "it/grip") == ()
    assert pools.pools[0].model.body(2).name == "it/root"


def test_a_root_keeps_the_name_that_all_variants_give_it(kit):
    assert kit.pool([robot(), robot(mass=2)]).bodies[2].name == "it/base"


def test_the_given_specs_are_left_unchanged(kit):
    specs = [robot(), robot(root="other")]
    before = [spec.to_xml() for spec in specs]
    kit.pool(specs)
    assert [spec.to_xml() for spec in specs] == before


def test_a_pool_holds_a_bounded_number_of_meshes(kit, monkeypatch):
    monkeypatch.setattr(pooling, "MAX_POOL_MESHES", 4)
    pools = kit.check([kit.tool(seed, ["mesh", "mesh"]) for seed in range(5)])
    assert [pool.variants.tolist() for pool in pools.pools] == [[0, 1], [2, 3], [4]]


@pytest.mark.contract
def test_v19_600_tools_never_mean_many_live_models_or_specs(kit, monkeypatch):
    made, most_alive, compile_spec = [], 0, mujoco.MjSpec.compile

    def watched_compile(spec):
        model = compile_spec(spec)
        made.extend([weakref.ref(spec), weakref.ref(model)])
        return model

    def tools():
        nonlocal most_alive
        for seed in range(600):
            if seed % 100 == 99:
                gc.collect()
                most_alive = max(most_alive, sum(ref() is not None for ref in made))
            yield kit.tool(seed)

    monkeypatch.setattr(mujoco.MjSpec, "compile", watched_compile)
    pools = kit.pool(tools())
    batch = RoutedBatch(pools, np.arange(1200) % 600, num_threads=1)
    gc.collect()
    assert len(made) == 2 * 601
    assert most_alive <= 4
    assert [ref() for ref in made if ref() is not None] == [pools.pools[0].model]
    assert len(np.unique(batch.read("body_mass")[:, 2])) == 600
