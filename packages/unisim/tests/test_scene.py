"""What the MuJoCo adapter makes of model files: options, actuators, names, encodings and room."""

import re
import shutil

import mujoco
import numpy as np
import pytest

import unisim
from unisim import (
    ActuatorPlan,
    EntityPlan,
    GroundPlan,
    PhysicsOptions,
    PlanError,
    Reading,
    ResetTerm,
    ScenePlan,
    SensorPlan,
    SourceError,
    create_backend,
)
from unisim._scene.compiled import compile_scene

LEG = """<mujoco><compiler angle="radian"/>{option}<worldbody>{world}
  <body name="cuisse_é" pos="0 0 1">
    <joint name="hip" axis="0 1 0" armature="0.07"/><geom size="0.1" pos="0.3 0 0"/>
    <body pos="0.5 0 0"><joint name="knee" axis="0 1 0"/><geom size="0.1" pos="0.3 0 0"/></body>
  </body></worldbody>
  <actuator>
    <position name="knee_servo" joint="knee" kp="12" kv="3" forcerange="-7 7"/>
    <motor name="hip_motor" joint="hip" gear="10" ctrlrange="-2 2"/>
  </actuator>
</mujoco>"""
TETRAHEDRON = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


@pytest.fixture(autouse=True)
def leaves_no_log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    assert not (tmp_path / "MUJOCO_LOG.TXT").exists()


@pytest.fixture
def leg(tmp_path):
    def write(name="leg", option="", world="", **entity):
        (path := tmp_path / f"{name}.xml").write_text(LEG.format(option=option, world=world))
        return EntityPlan(name, path, **entity)

    return write


def compiled(*entities, **plan):
    scene = compile_scene(ScenePlan(1, entities, **plan))
    return scene.pools.pools[0].model, scene


def test_pitfall_13_an_unset_option_keeps_the_files_value(leg):
    option = (
        '<option timestep="0.003" cone="elliptic" impratio="30">'
        '<flag eulerdamp="disable"/></option>'
    )
    model, scene = compiled(leg(option=option))
    assert (model.opt.timestep, model.opt.impratio) == (0.003, 30)
    assert model.opt.cone == mujoco.mjtCone.mjCONE_ELLIPTIC
    assert model.opt.disableflags == mujoco.mjtDisableBit.mjDSBL_EULERDAMP
    assert scene.notes == ()


def test_pitfall_13_lost_options_are_reported(leg):
    first = leg("first", '<option cone="elliptic" impratio="30"/>')
    second = leg("second", '<option impratio="5" iterations="7"/>', pos=(0, 3, 1))
    model, scene = compiled(first, second, physics=PhysicsOptions(cone="pyramidal"))
    assert (model.opt.cone, model.opt.impratio, model.opt.iterations) == (0, 30, 7)
    assert scene.notes == (
        "physics options of first that are not used: cone=elliptic (the scene has pyramidal)",
        "physics options of second that are not used: impratio=5.0 (the scene has 30.0)",
    )


def test_pitfall_13_an_unset_actuator_value_keeps_the_files(leg):
    plans = (ActuatorPlan(("hip",), stiffness=50), ActuatorPlan(("knee",), damping=1))
    model, _ = compiled(leg(actuators=plans))
    hip, knee = model.actuator("leg/hip_motor"), model.actuator("leg/knee_servo")
    assert hip.biasprm[:3].tolist() == [0, -50, 0]
    assert hip.forcerange.tolist() == [-20, 20]  # its control range times its gear
    assert not hip.ctrllimited and hip.gear[0] == 1
    assert knee.biasprm[:3].tolist() == [0, -12, -1] and knee.forcerange.tolist() == [-7, 7]
    assert model.dof_armature[0] == 0.07


def test_a_servo_becomes_a_torque_motor(leg):
    model, scene = compiled(leg(actuators=(ActuatorPlan(("knee",), "torque", armature=0.5),)))
    data = mujoco.MjData(model)
    data.qpos[1], data.ctrl[0] = 1.0, 3.0
    mujoco.mj_forward(model, data)
    assert data.qfrc_actuator[1] == 3.0 and model.dof_armature[1] == 0.5
    assert scene.layout.entities["leg"].actuators[0].kind == "torque"


@pytest.mark.parametrize(
    ("plans", "message"),
    [
        ([ActuatorPlan(("kne",))], "no joint matches 'kne' in leg; closest: knee"),
        ([ActuatorPlan(("*",))], r"'\.\*' stands for any text"),
        (
            [ActuatorPlan(("hip",))],
            "'hip' of leg has no position servo in its file; set its stiffness",
        ),
        ([ActuatorPlan(("knee",)), ActuatorPlan(("k.*",))], "in two actuator groups"),
        ([ActuatorPlan(("knee",), "torque", stiffness=1)], "no stiffness or damping"),
    ],
)
def test_a_wrong_actuator_is_named(leg, plans, message):
    with pytest.raises(PlanError, match=message):
        compiled(leg(actuators=tuple(plans)))


def test_pitfall_11_an_explicit_list_keeps_its_order():
    names = ["a_1", "b[0]", "a_2", "c"]
    assert unisim.match_names(["c", "b[0]", "a_.*", "a_1"], names, "joint", "robot") == [3, 1, 0, 2]


def test_pitfall_15_unnamed_parts_are_sensed_through_their_body(leg):
    sensor = SensorPlan("low", "clearance", "leg", bodies=(".*",))
    plan = ScenePlan(1, (leg(),), ground=GroundPlan(), sensors=(sensor,))
    with create_backend("mujoco", plan) as backend:
        frame = backend.watch([Reading.SENSORS])
        assert [body.name for body in backend.layout.entities["leg"].bodies] == [
            "cuisse_é",
            "body_1",
        ]
    np.testing.assert_allclose(frame.data, [0.9, 0.9], atol=1e-6)


def test_a_files_floor_gives_way_to_the_ground(leg):
    entity = leg(world='<geom type="plane" size="1 1 1" pos="0 0 0.5"/>')
    model, scene = compiled(entity, ground=GroundPlan(0.3))
    assert model.geom_type.tolist().count(mujoco.mjtGeom.mjGEOM_PLANE) == 1
    assert model.geom("ground").friction[0] == 0.3
    assert "floor in leg.xml is replaced" in scene.notes[0]
    assert compiled(entity)[0].geom_pos[0].tolist() == [0, 0, 0.5]


def test_loose_parts_of_a_fixed_model_move_together(leg):
    model, _ = compiled(leg(world='<geom name="post" size="0.1"/>', pos=(5, 0, 0)))
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    assert data.geom("leg/post").xpos.tolist() == [5, 0, 0]
    assert data.body("leg/cuisse_é").xpos.tolist() == [5, 0, 1]


@pytest.mark.parametrize(
    ("name", "encoding", "newline"),
    [
        ("leg.xml", "utf-8-sig", "\r\n"),
        ("LEG.XML", "utf-16", "\r\n"),
        ("jambe (é) [v2] ${x}/leg.mjcf", "cp1252", "\n"),
    ],
)
def test_a_model_reads_the_same_however_it_was_saved(leg, tmp_path, name, encoding, newline):
    clean = leg("clean")
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    path.write_text(clean.source.read_text(), encoding=encoding, newline=newline)
    assert compiled(EntityPlan("clean", path))[1].layout == compiled(clean)[1].layout


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no XML"),
        ("<sdf/>", "starts with <sdf>; a model must be MJCF"),
        ("<mujoco/>", "has no bodies"),
        ('<mujoco><worldbody><geom size="big"/></worldbody></mujoco>', "size.*line 1"),
        ('<mujoco><include file="gone.xml"/></mujoco>', "gone.xml"),
        (
            '<mujoco><asset><mesh file="gone.stl"/></asset><worldbody>'
            '<geom type="mesh" mesh="gone"/></worldbody></mujoco>',
            "gone.stl",
        ),
    ],
)
def test_a_broken_model_is_named(tmp_path, content, message):
    (path := tmp_path / "robot.xml").write_text(content)
    with pytest.raises(SourceError, match=message) as caught:
        compiled(EntityPlan("robot", path))
    assert str(path) in str(caught.value) and "\n" not in str(caught.value)


def test_pitfall_5_running_out_of_room_gives_the_value_to_set(tmp_path):
    boxes = '<body pos="0 0 0.04"><freejoint/><geom type="box" size=".05 .05 .05"/></body>' * 20
    (path := tmp_path / "pile.xml").write_text(f"<mujoco><worldbody>{boxes}</worldbody></mujoco>")
    plan, memory_mb, attempts = ScenePlan(2, (EntityPlan("pile", path),), ground=GroundPlan()), 1, 0
    for attempts in range(1, 5):  # noqa: B007
        try:
            with create_backend("mujoco", plan, {"memory_mb": memory_mb}) as backend:
                backend.step(np.zeros((2, 0), np.float32))
            break
        except unisim.OutOfRoomError as error:
            memory_mb = int(re.search(r"set sim.options.memory_mb=(\d+)", str(error))[1])
    assert 1 < attempts < 4


def test_a_bundle_stands_alone(tmp_path):
    home = tmp_path / "my robot"
    for name in ("model/parts", "meshes", "else&where"):
        (home / name).mkdir(parents=True)
    for name in ("meshes/near.obj", "else&where/far.obj", "meshes/unused.obj"):
        (home / name).write_text(TETRAHEDRON)
    (home / "model/parts/body.xml").write_text(
        f'<mujoco><asset><mesh file="near.obj"/><mesh file="{home}/else&amp;where/far.obj"/>'
        '<mesh file="lost.obj"/></asset><worldbody><body><freejoint/>'
        '<geom type="mesh" mesh="near"/>'
        '<geom type="mesh" mesh="far"/><geom type="mesh" mesh="lost" contype="0" conaffinity="0"/>'
        '<inertial pos="0 0 0" mass="3" diaginertia="1 1 1"/></body></worldbody></mujoco>'
    )
    (source := home / "model/robot.xml").write_text(
        '<mujoco><compiler meshdir="../meshes"/><!-- <include file="old.xml"/> -->'
        '<include file="parts/body.xml"/></mujoco>'
    )
    (copy,) = unisim.bundle_sources([source], tmp_path / "bundle")
    shutil.rmtree(home)
    moved = (tmp_path / "bundle").rename(tmp_path / "moved")
    model, _ = compiled(EntityPlan("robot", moved / copy.relative_to(tmp_path / "bundle")))
    assert model.nmesh == 2 and not list(moved.rglob("unused.obj"))


def test_unitrees_go2_trains_without_its_visual_meshes(robots):
    servos = (ActuatorPlan((".*",), stiffness=35, damping=0.5),)
    model, scene = compiled(EntityPlan("robot", robots / "go2/go2.xml", actuators=servos))
    assert model.nmesh == 0
    assert scene.default(ResetTerm.BODY_MASS).sum() == pytest.approx(15.206, abs=1e-3)
    assert model.actuator("robot/FL_calf").forcerange.tolist() == [-45.43, 45.43]
    assert (
        scene.layout.sensors["robot/imu_gyro"].stop - scene.layout.sensors["robot/imu_gyro"].start
        == 3
    )


def test_a_failing_renderer_is_an_error_that_names_the_fix(leg, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "no_such_back_end")
    with pytest.raises(unisim.RenderError, match=r"libosmesa6(.|\n)*no_such_back_end"):
        unisim.Playback(ScenePlan(1, (leg(),)), [0])


def edited(entity, old, new):
    entity.source.write_text(entity.source.read_text().replace(old, new))
    return entity


def test_the_sleep_flag_is_dropped_with_a_note(leg):
    model, scene = compiled(leg(option='<option><flag sleep="enable" energy="enable"/></option>'))
    assert model.opt.enableflags == mujoco.mjtEnableBit.mjENBL_ENERGY and "sleep" in scene.notes[0]


@pytest.mark.parametrize("plan", [{"kind": "torque"}, {"stiffness": 5}])
def test_a_motor_that_loses_its_gear_keeps_its_rotor(leg, plan):
    entity = leg(actuators=(ActuatorPlan(("hip",), **plan),))
    edited(entity, 'gear="10"', 'gear="10" armature="0.02" damping="0.03"')
    found = []
    for model in (compiled(entity)[0], mujoco.MjModel.from_xml_path(str(entity.source))):
        (data := mujoco.MjData(model)).qvel = 1
        mujoco.mj_forward(model, data)
        found.append(data.qacc)
    np.testing.assert_allclose(*found)


def test_a_servo_that_integrates_is_no_position_servo_until_the_task_makes_it_one(leg):
    change = ("<position", '<intvelocity actrange="-1 1"')
    assert compiled(edited(leg(), *change))[1].layout.entities["leg"].actuators[0].kind == "other"
    servo = leg(actuators=(ActuatorPlan(("knee",), stiffness=5),))
    model, scene = compiled(edited(servo, *change))
    assert model.na == 0 and scene.layout.entities["leg"].actuators[0].kind == "position"


def test_a_fixed_robot_may_have_a_mocap_target_and_keyframes(leg):
    world = '<body name="target" mocap="true" pos="1 0 0"><geom size="0.1"/></body>'
    model, scene = compiled(leg(option="<keyframe><key/></keyframe>", world=world, pos=(5, 0, 0)))
    mujoco.mj_kinematics(model, data := mujoco.MjData(model))
    assert data.body("leg/target").xpos.tolist() == [6, 0, 0] and not scene.notes


def test_playback_draws_a_mocap_body_where_it_is_put_though_its_group_is_hidden(tmp_path, opengl):
    ball = '<body><geom size=".2" group="3" rgba="1 0 0 1"/></body>'
    (source := tmp_path / "ball.xml").write_text(f"<mujoco><worldbody>{ball}</worldbody></mujoco>")
    plan = ScenePlan(2, (EntityPlan("ball", source, base="mocap"),))
    poses = np.array([[[0, 0, z, 1, 0, 0, 0]] for z in (0.6, 0.0)])
    with unisim.Playback(plan, [0, 1], 80, 60) as playback:
        pictures = playback.render(np.zeros((2, 0)), mocap=poses).astype(int)
    high, low = (np.nonzero(each[..., 0] > 2 * each[..., 1])[0].mean() for each in pictures)
    assert high < 25 and low > 35
