"""URDF as vendors ship it: pitfall 14, and what else their files hold."""

import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
import pytest

from unisim import (
    ActuatorPlan,
    Constant,
    EntityPlan,
    GroundPlan,
    PlanError,
    ScenePlan,
    SensorPlan,
    SourceError,
    bundle_sources,
    inspect_model,
)
from unisim._formats.collada import read_collada
from unisim._scene.assembly import SceneBuilder
from unisim._scene.compiled import compile_scene

WEDGE = "v 0 0 0\nv {0} 0 0\nv 0 {0} 0\nv 0 0 {0}\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
BALL = '<sphere radius="0.05"/>'
LIMIT = '<axis xyz="0 1 0"/><limit lower="-1" upper="2" effort="7" velocity="9"/>'


def shape(tag, geometry):
    geometry = geometry if geometry[0] == "<" else f'<mesh filename="{geometry}"/>'
    return f"<{tag}><geometry>{geometry}</geometry></{tag}>"


def link(name, mass=1, collision=BALL, visual=None, inertia=(0.01, 0.01, 0.01)):
    moments = 'ixx="{}" iyy="{}" izz="{}" ixy="0" ixz="0" iyz="0"'.format(*inertia)
    parts = [
        mass and f'<inertial><mass value="{mass}"/><inertia {moments}/></inertial>',
        collision and shape("collision", collision),
        visual and shape("visual", visual),
    ]
    return f'<link name="{name}">{"".join(filter(None, parts))}</link>\n'


def joint(name, parent, child, kind="revolute", more=LIMIT):
    ends = f'<parent link="{parent}"/><child link="{child}"/><origin xyz="0 0 -0.2"/>'
    return f'<joint name="{name}" type="{kind}">{ends}{more}</joint>\n'


LEG = link("trunk", 5) + link("leg", 2) + joint("hip", "trunk", "leg")


@pytest.fixture
def put(tmp_path):
    def put_file(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return put_file


@pytest.fixture
def urdf(put):
    return lambda body: put("ws/bot/urdf/bot.urdf", f'<robot name="bot">\n{body}</robot>\n')


def build(path, visuals=False, **settings):
    builder = SceneBuilder(ScenePlan(1, (EntityPlan("robot", path, **settings),)), visuals)
    return builder.build().compile(), builder.notes


def mesh_sizes(model):
    """The shortest edge of each geom's wedge."""
    corners = [model.mesh_vert[model.mesh_vertadr[mesh] :][:4] for mesh in model.geom_dataid]
    edges = [np.linalg.norm(each[:, None] - each, axis=2) for each in corners]
    return [round(float(each[each > 0].min()), 4) for each in edges]


@pytest.mark.parametrize(
    ("named", "lies_at"),
    [
        ("package://bot/meshes/a.obj", "ws/bot/meshes/a.obj"),
        ("package://parts/meshes/a.obj", "ws/parts/meshes/a.obj"),
        ("package://renamed_since/meshes/a.obj", "ws/bot/meshes/a.obj"),
        ("package://parts/a.obj", "ros1/src/parts/a.obj"),
        ("package://parts/a.obj", "ros2/share/parts/a.obj"),
        ("file://$(find bot)/meshes/a.obj", "ws/bot/meshes/a.obj"),
        ("file://TMP/far%20away/a.obj", "far away/a.obj"),
        ("a.obj", "ws/bot/urdf/a.obj"),
        ("../meshes/é &amp; a.obj", "ws/bot/meshes/é & a.obj"),
        ("meshes/a.obj", "ws/bot/meshes/a.obj"),
        ("..\\meshes\\a.OBJ", "ws/bot/meshes/a.obj"),
        ("../meshes/a.dae", "ws/bot/meshes/a.obj"),
    ],
)
def test_pitfall_14_package_and_relative_paths_resolve_also_in_a_moved_copy(
    urdf, put, tmp_path, monkeypatch, named, lies_at
):
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(tmp_path / "ros1/src"))
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "ros2"))
    mesh = put(lies_at, WEDGE.format(0.3))
    named = named.replace("TMP", str(tmp_path))
    path = urdf(link("trunk", collision=named, visual=named))
    assert mesh_sizes(build(path)[0]) == [0.3]

    (copy,) = bundle_sources([path], tmp_path / "run")
    moved = (tmp_path / "run").rename(tmp_path / "moved") / copy.relative_to(tmp_path / "run")
    mesh.unlink()
    shutil.rmtree(tmp_path / "ws")
    model, notes = build(moved, visuals=True)
    assert mesh_sizes(model) == [0.3, 0.3] and not notes


@pytest.mark.parametrize("named", ["meshes/a.obj", "a.obj", "package://gone/deep/a.obj"])
def test_a_meshdir_counts_once_whether_or_not_the_file_names_repeat_it(urdf, put, named):
    put("ws/bot/urdf/meshes/a.obj", WEDGE.format(0.3))
    path = urdf('<mujoco><compiler meshdir="meshes"/></mujoco>' + link("trunk", collision=named))
    assert mesh_sizes(build(path)[0]) == [0.3]


def test_meshes_of_one_name_in_two_folders_or_at_two_scales_stay_apart(urdf, put):
    put("ws/bot/collision/a.obj", WEDGE.format(0.3))
    put("ws/bot/visual/a.obj", WEDGE.format(0.4))
    doubled = '<mesh filename="../collision/a.obj" scale="2 2 2"/>'
    trunk = link("trunk", collision="../collision/a.obj", visual="../visual/a.obj")
    path = urdf(trunk + link("leg", collision=doubled) + joint("hip", "trunk", "leg"))
    model, _ = build(path, visuals=True)
    assert dict(zip(mesh_sizes(model), model.geom_contype, strict=True)) == {0.3: 1, 0.4: 0, 0.6: 1}
    assert model.geom_group[:2].max() == 3 and model.geom_group[2] == 0  # the leg has no visual


def test_pitfall_14_missing_collision_meshes_are_listed_with_where_they_were_sought(urdf, tmp_path):
    parts = link("trunk", collision="package://bot/meshes/a.stl") + link("leg", collision="b.stl")
    with pytest.raises(SourceError) as error:
        build(urdf(parts + joint("hip", "trunk", "leg")))
    lines = [line.strip() for line in str(error.value).splitlines()]
    for name, folder in (("package://bot/meshes/a.stl", "meshes"), ("b.stl", "urdf")):
        assert lines[lines.index(name) + 1 :][:2] == ["sought in:", f"{tmp_path}/ws/bot/{folder}"]


COLLADA = """<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><unit name="millimetre" meter="0.001"/><up_axis>Y_UP</up_axis></asset>
<library_geometries><geometry id="g"><mesh>
<source id="p"><float_array id="a" count="12">0 0 0 100 0 0 0 200 0 0 0 300</float_array>
<technique_common><accessor source="#a" count="4" stride="3"><param name="X" type="float"/>
<param name="Y" type="float"/><param name="Z" type="float"/></accessor></technique_common></source>
<vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
<triangles count="2"><input semantic="VERTEX" source="#v" offset="0"/><p>0 2 1 0 1 3</p></triangles>
<polylist count="2"><input semantic="VERTEX" source="#v" offset="0"/><vcount>3 3</vcount>
<p>0 3 2 1 2 3</p></polylist></mesh></geometry></library_geometries>
<library_visual_scenes><visual_scene id="s"><node><translate>0 0 1000</translate>
<instance_geometry url="#g"><bind_material><technique_common>
<instance_material symbol="m" target="#gone"/></technique_common></bind_material>
</instance_geometry></node></visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#s"/></scene></COLLADA>"""


def test_a_collada_mesh_has_its_unit_and_its_nodes_place_and_needs_its_extra(
    urdf, put, tmp_path, monkeypatch
):
    pytest.importorskip("collada", reason="needs the extra 'collada'")
    put("ws/bot/a.dae", COLLADA)
    path = urdf(link("trunk", collision="package://bot/a.dae", visual="../a.dae"))
    (copy,) = bundle_sources([path], tmp_path / "run")
    for unit in ("0,001", "mm", "0"):
        put("ws/bot/b.dae", re.sub(r'meter="[^"]*"', f'meter="{unit}"', COLLADA))
        with pytest.raises(SourceError, match=f'meter="{unit}">, so its size is not known'):
            read_collada(path.parents[1] / "b.dae")
    put("ws/bot/a.dae", COLLADA[:500])
    model, notes = build(copy, visuals=True)
    mujoco.mj_forward(model, data := mujoco.MjData(model))
    corners = model.mesh_vert @ data.geom_xmat[0].reshape(3, 3).T + data.geom_xpos[0]
    assert [*corners.min(0), *corners.max(0)] == pytest.approx([0, 0, 1, 0.1, 0.2, 1.3], abs=1e-6)
    assert (model.ngeom, model.nmeshface, notes) == (2, 4, [])

    with pytest.raises(SourceError, match=r"a\.dae holds no readable mesh"):
        build(path)
    assert "cannot be read" in build(urdf(link("trunk", visual="../a.dae")), visuals=True)[1][0]
    monkeypatch.setitem(sys.modules, "collada", None)
    with pytest.raises(SourceError, match=r"a\.dae\); put an OBJ or STL.*\.\[collada\]"):
        build(copy)


@pytest.mark.parametrize(
    ("name", "content", "said", "said_in_training"),
    [
        ("a.stl", None, "are missing", True),
        ("a.glb", "glTF", "are not OBJ or STL", True),
        ("a.stl", "solid cut short", "cannot be read", False),
        ("a.obj", "", "cannot be read", False),
    ],
)
def test_pitfall_14_missing_or_unreadable_visual_meshes_only_warn(
    urdf, put, name, content, said, said_in_training
):
    if content is not None:
        put(f"ws/bot/urdf/{name}", content)
    path = urdf(link("trunk", visual=name))
    model, notes = build(path, visuals=True)
    assert len(notes) == 1 and f"{said} ({name})" in notes[0]
    assert model.geom_group.tolist() == [0]  # the collision shape is drawn
    assert build(path)[1] == (notes if said_in_training else [])
    assert any(said in each.problem for each in inspect_model(path).problems)


WORLD = '<link name="world"/>'


@pytest.mark.parametrize(
    ("mount", "base", "floats"),
    [
        ("", None, True),
        ("", "fixed", False),
        (link("footprint", 0, None) + joint("m", "footprint", "trunk", "fixed"), None, True),
        (WORLD + joint("m", "world", "trunk", "fixed"), None, False),
        (WORLD + joint("m", "world", "trunk", "fixed"), "floating", True),
        (WORLD + joint("m", "world", "trunk", "floating", ""), None, True),
    ],
)
def test_pitfall_14_a_floating_base_keeps_its_trunk(urdf, mount, base, floats):
    model, notes = build(urdf(LEG + mount), base=base)
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    assert model.body("robot/trunk").mass == 5 and model.body_mass.sum() == 7 and not notes
    assert data.qacc[:-1].tolist() == pytest.approx([0, 0, -9.81, 0, 0, 0] if floats else [])


def test_a_robot_that_is_hinged_to_the_world_cannot_float(urdf):
    with pytest.raises(PlanError, match=r"cannot float.*trunk"):
        build(urdf(LEG + WORLD + joint("m", "world", "trunk")), base="floating")


def test_pitfall_14_actuators_come_from_the_task_and_the_files_effort_caps_them(urdf):
    unfilled = LIMIT.replace('effort="7"', 'effort="0"')
    transmission = '<transmission name="t"><joint name="hip"/><actuator name="m"/></transmission>'
    path = urdf(LEG + link("shin") + joint("knee", "leg", "shin", more=unfilled) + transmission)
    assert build(path)[0].nu == 0

    servos = (ActuatorPlan(("knee", "hip"), stiffness=100),)
    scene = compile_scene(ScenePlan(1, (EntityPlan("robot", path, actuators=servos),)))
    assert [each.joint for each in scene.layout.entities["robot"].actuators] == ["knee", "hip"]
    assert scene.constant(Constant.EFFORT_RANGE)[0, :, 1].tolist() == [np.inf, 7]
    data = mujoco.MjData(model := scene.pools.pools[0].model)
    data.ctrl = 1
    mujoco.mj_forward(model, data)
    assert data.qfrc_actuator[6:].tolist() == [7, 100]


def test_a_link_behind_a_fixed_joint_keeps_its_name_and_weighs_what_the_file_says(urdf):
    path = urdf(LEG + link("foot", 0) + joint("ankle", "leg", "foot", "fixed"))
    sensor = SensorPlan("feet", "clearance", "robot", bodies=("foot",))
    plan = ScenePlan(1, (EntityPlan("robot", path, pos=(0, 0, 1)),), ground=GroundPlan())
    model = compile_scene(replace(plan, sensors=(sensor,))).pools.pools[0].model
    mujoco.mj_forward(model, data := mujoco.MjData(model))
    assert data.sensordata == pytest.approx([1 - 0.4 - 0.05]) and model.body_mass.sum() == 7


def test_a_mimic_joint_follows_its_leader(urdf):
    mimic = LIMIT + '<mimic joint="hip" multiplier="-0.5" offset="0.1"/>'
    path = urdf(LEG + link("shin") + joint("knee", "leg", "shin", more=mimic))
    servo = ActuatorPlan(("hip",), stiffness=200, damping=10)
    model, _ = build(path, base="fixed", actuators=(servo,))
    data = mujoco.MjData(model)
    data.ctrl = 0.8
    mujoco.mj_step(model, data, 1500)
    assert data.qpos[0] > 0.7 and data.qpos[1] == pytest.approx(0.1 - 0.5 * data.qpos[0], abs=0.01)
    assert [each.follows for each in inspect_model(path).joints] == [None, "hip"]


def test_impossible_inertias_and_moving_links_without_mass_are_mended_aloud(urdf):
    links = link("trunk", inertia=(1, 1, 4)) + link("gimbal", 0, None) + link("leg", 0)
    model, notes = build(urdf(links + joint("a", "trunk", "gimbal") + joint("b", "gimbal", "leg")))
    assert model.body("robot/trunk").inertia == pytest.approx([10 / 3, 5 / 3, 5 / 3], abs=1e-3)
    assert model.body_mass[2:] == pytest.approx([0.001, 1000 * 4 / 3 * np.pi * 0.05**3])
    assert "inertia of trunk" in notes[0] and "no mass for gimbal, leg" in notes[1]


def test_without_self_collision_a_robot_still_meets_everything_else(urdf):
    wide = '<sphere radius="0.3"/>'
    path = urdf(LEG.replace(BALL, wide) + link("shin", 1, wide) + joint("knee", "leg", "shin"))

    def touching(self_collision):
        robots = [EntityPlan(name, path, self_collision=self_collision) for name in "ab"]
        model = SceneBuilder(ScenePlan(1, tuple(robots)), False).build().compile()
        mujoco.mj_forward(model, data := mujoco.MjData(model))
        owners = np.array([model.body(body).name[0] for body in model.geom_bodyid])
        return {"".join(sorted(pair)) for pair in owners[data.contact.geom]}

    assert touching(True) == {"aa", "ab", "bb"} and touching(False) == {"ab"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    unbound = "<gazebo><sensor:camera a='${HOME}'/></gazebo><!-- ---- <xacro:old a='${b}'/> -->"
    head = '<!-- © -->\n<?xml version="1.0" encoding="utf-8"?>\n<robot xmlns:xacro="http://ros.org/xacro">'
    text = f"{head}{LEG.replace('leg', 'jambé')}{unbound}</robot>"
    (path := tmp_path / "mon robot é.xml").write_text(text, encoding, newline="\r\n")
    assert build(path)[0].body("robot/jambé").mass == 2


@pytest.mark.parametrize(
    ("limit", "limits", "effort"),
    [
        ('upper="2" effort="7"', (0, 2), 7),
        ('lower="-1" effort="0"', (-1, 0), None),
        ('lower="0" upper="0"', None, None),
        ('lower="-inf" upper="inf" effort="inf"', None, None),
    ],
)
def test_a_limit_that_is_left_out_is_zero_and_an_infinite_one_is_none(urdf, limit, limits, effort):
    (hip,) = inspect_model(urdf(LEG.replace('lower="-1" upper="2" effort="7"', limit))).joints
    assert (hip.range, hip.effort_limit) == (limits, effort)


def test_a_robot_may_float_from_an_empty_link_but_not_from_a_real_one(urdf):
    floating = LEG + joint("base", "odom", "trunk", "floating", "")
    report = inspect_model(urdf(link("odom", 0, None) + floating))
    assert report.floating_base and [body.name for body in report.bodies] == ["trunk", "leg"]
    with pytest.raises(SourceError, match="free joint"):
        build(urdf(link("odom") + floating))


def test_a_mesh_from_windows_or_macos_is_found_and_all_its_objects_count(urdf, put):
    second = WEDGE.format(0.3).partition("f")[0] + "f 5 7 6\nf 5 6 8\nf 5 8 7\nf 6 7 8\n"
    put("ws/bot/meshes/cle\u0301.obj", f"o small\n{WEDGE.format(0.1)}o large\n{second}")
    model, notes = build(urdf(link("trunk", collision="package://bot/Meshes/Clé.OBJ")))
    assert (model.nmeshface, notes) == (8, [])


def test_a_xacro_file_gets_the_command_that_expands_it(put):
    path = put("my bot.urdf.xacro", '<robot><xacro:include filename="leg.xacro"/></robot>')
    with pytest.raises(SourceError) as error:
        build(path)
    assert f"`xacro '{path}' -o '{path.parent}/my bot.urdf'`" in str(error.value)
    put("my bot.urdf", "")
    with pytest.raises(SourceError, match=r"my bot_expanded\.urdf"):
        build(path)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (LEG.replace('"2"/>', '"2,5"/>'), "link 'leg' has <mass value=\"2,5\">; write a number"),
        (LEG.replace("0 0 -0.2", "0 nan 0"), "joint 'hip' has <origin xyz"),
        (LEG.replace('"2"/>', '"-2"/>'), "link 'leg' has a mass of -2"),
        (LEG.replace('child link="leg', 'child link="lag'), "'lag'.*closest: leg"),
        (LEG.replace("revolute", "revolut"), "joint 'hip'.*closest: revolute"),
        (LEG.replace('lower="-1"', 'lower="3"'), "'hip' has a lower limit of 3, above its upper"),
        (LEG.replace("leg", "world"), "'world' must be the root"),
        (LEG + link("leg"), "2 links are called 'leg'"),
        (LEG + link("loose"), "'trunk', 'loose' are not joined"),
        (LEG + joint("again", "trunk", "leg"), "child of two joints"),
        (LEG + joint("back", "leg", "trunk"), "its own ancestor"),
        (LEG.replace(LIMIT, LIMIT + '<mimic joint="hop"/>'), "'hip' mimics 'hop'"),
        (LEG + "<link>", "line 5: broken XML"),
        ("", "0 links"),
        ("".join(f'<link name="{n}"/>' for n in range(1001)), "1001 links"),
        (f'<link name="a">{"<a>" * 5000}{"</a>" * 5000}</link>', "nested over"),
    ],
    ids=lambda value: value[:20] if "<link" not in value else "",
)
def test_a_broken_file_is_refused_by_name(urdf, body, message):
    with pytest.raises(SourceError, match=f"bot.urdf.*{message}"):
        build(urdf(body))


def test_the_g1s_urdf_is_the_robot_of_its_mjcf(robots: Path):
    urdf, mjcf = (build(robots / f"g1/g1_29dof.{suffix}")[0] for suffix in ("urdf", "xml"))
    names = [mjcf.joint(index).name for index in range(1, mjcf.njnt)]
    inertias = []
    for model in (urdf, mjcf):
        data, matrix = mujoco.MjData(model), np.zeros((model.nv, model.nv))
        for index, name in enumerate(names):
            data.joint(name).qpos = np.sin(index)
        mujoco.mj_forward(model, data)
        for column, unit in zip(matrix, np.eye(model.nv), strict=True):
            mujoco.mj_mulM(model, data, column, unit)
        dofs = [*range(6), *(model.joint(name).dofadr[0] for name in names)]
        inertias.append(matrix[np.ix_(dofs, dofs)])
    assert inertias[0] == pytest.approx(inertias[1], abs=1e-3)


def place_of(model, body):
    mujoco.mj_kinematics(model, data := mujoco.MjData(model))
    return data.body(f"robot/{body}")


@pytest.mark.parametrize("quat", [(0.5, 0.5, 0.5, -0.5), (1, 0, 1, 0), (0.9, -0.1, 0.3, 0.2)])
def test_an_origin_may_turn_by_a_quaternion(urdf, quat):
    turned = 'quat_xyzw="{1} {2} {3} {0}" xyz'.format(*quat)
    found = place_of(build(urdf(LEG.replace("origin xyz", f"origin {turned}")))[0], "leg")
    assert abs(found.xquat @ quat) == pytest.approx(np.linalg.norm(quat), abs=1e-12)
    with pytest.raises(SourceError, match="in one way"):
        build(urdf(LEG.replace("origin xyz", f'origin rpy="1 0 0" {turned}')))


@pytest.mark.parametrize(
    ("kind", "toe"),
    [
        ("revolute", (-0.2 * np.sin(0.3), 0, -0.2 - 0.2 * np.cos(0.3))),
        ("prismatic", (0, 0.3, -0.4)),
    ],
)
def test_equal_limits_lock_a_joint_there(urdf, kind, toe):
    leg = LEG.replace('lower="-1" upper="2"', 'lower="0.3" upper="0.3"').replace("revolute", kind)
    model, _ = build(urdf(leg + link("toe") + joint("t", "leg", "toe", "fixed", "")), base="fixed")
    np.testing.assert_allclose(place_of(model, "toe").xpos, toe, atol=1e-9)
    (data := mujoco.MjData(model)).qfrc_applied = 1
    mujoco.mj_step(model, data, 500)
    assert data.qpos[0] == pytest.approx(0.3, abs=0.005)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('lower="-1" upper="2"', 'lower="-90" upper="90"', "hip: the limits look like degrees"),
        ('lower="-1" upper="2"', 'lower="0" upper="0"', "hip: limits from 0 to 0"),
        ("revolute", "planar", "hip: a planar joint's limits are not used"),
        ("</joint>", "</joint><mujoco><actuator/><option/></mujoco>", "<actuator> in the <mujoco>"),
    ],
)
def test_what_is_not_taken_at_its_word_gets_a_note(urdf, old, new, said):
    (note,) = build(urdf(LEG.replace(old, new)))[1]
    assert said in note


def test_a_robot_may_float_below_several_empty_links(urdf):
    turned = joint("m", "map", "odom", "fixed", "").replace("0 0 -0.2", '1 0 0" rpy="0 1.5707963 0')
    frames = link("map", 0, None) + link("odom", 0, None) + turned
    model, _ = build(urdf(frames + LEG + joint("base", "odom", "trunk", "floating", "")))
    np.testing.assert_allclose(model.qpos0[:7], [0.8, 0, 0, 0.5**0.5, 0, 0.5**0.5, 0], atol=1e-6)


def test_a_rounded_plate_or_rod_keeps_its_inertia(urdf):
    for moments in ((1e-4, 1e-2, 1.02e-2), (0, 1e-2, 1e-2)):
        model, (note,) = build(urdf(link("trunk", inertia=moments)))
        np.testing.assert_allclose(np.sort(model.body_inertia[1]), moments, atol=4e-5)
        assert "no real body" in note


def test_a_mimic_joint_bears_a_load(urdf):
    fingers = link("palm") + link("a", 0.05, None) + link("b", 0.05, None)
    fingers += joint("a", "palm", "a", "prismatic")
    fingers += joint("b", "palm", "b", "prismatic", LIMIT + '<mimic joint="a"/>')
    data = mujoco.MjData(model := build(urdf(fingers), base="fixed")[0])
    data.qfrc_applied = 12, -12
    mujoco.mj_step(model, data, 300)
    assert 0 < data.qpos[0] - data.qpos[1] < 1e-3


def test_a_mesh_that_is_taken_from_another_package_gets_a_note(urdf, put):
    put("ws/bot/meshes/a.obj", WEDGE.format(0.1))
    links = [link(name, collision=f"package://{name}/meshes/a.obj") for name in ("bot", "hand")]
    (note,) = build(urdf("".join(links) + joint("wrist", "bot", "hand")))[1]
    assert "hand was not found" in note
