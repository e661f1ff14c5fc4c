"""The comparison of a scene with its files: silent on sound scenes, and loud on planted faults."""

import runpy
from pathlib import Path

import mujoco
import pytest

import unilab
from unisim import (
    ActuatorPlan,
    EntityPlan,
    GroundPlan,
    PhysicsOptions,
    ScenePlan,
    compare_with_files,
)
from unisim._scene.assembly import SceneBuilder

ROOT = Path(__file__).parents[1]
RANDOM = runpy.run_path(str(ROOT / "packages/mjbatch-uni/tests/vector/random_models.py"))

ARM = """<mujoco><compiler angle="radian"/><worldbody><geom name="floor" type="plane" size="0 0 1"/>
  <body name="trunk" pos="0 0 .3"><freejoint/><geom name="hull" size=".1"/>
    <site name="s" pos=".1 0 0"/>
    <body name="upper" pos=".2 0 0"><joint name="hip" axis="0 1 0" range="-1 1" armature=".01"/>
      <geom name="thigh" size=".04" pos=".1 0 0"/>
      <body name="lower" pos=".2 0 0"><joint name="knee" axis="0 1 0"/>
        <geom name="shin" size=".04" pos=".1 0 0"/><site name="e"/></body></body></body></worldbody>
  <tendon><fixed name="band" stiffness="2">
    <joint joint="hip" coef="1"/><joint joint="knee" coef="2"/></fixed></tendon>
  <equality><joint joint1="knee" joint2="hip" solref=".1 1"/></equality>
  <actuator><position name="hip" joint="hip" kp="9" kv=".3" forcerange="-4 4"/>
    <motor name="knee" joint="knee" gear="3" ctrlrange="-1 1"/>
    <general joint="knee" gainprm="0" biastype="affine" biasprm="0"/></actuator>
  <keyframe><key name="home" qpos="0 0 .3 1 0 0 0 .5 .5"/></keyframe></mujoco>"""


def differences(source, ground=None, joint_pos=None, **entity):
    physics = PhysicsOptions(integrator="implicitfast" if "actuators" in entity else None)
    plan = ScenePlan(1, (EntityPlan("r", source, **entity),), ground=ground, physics=physics)
    return compare_with_files(plan, {"r": joint_pos or {}})


def unexplained(found):
    return [str(d) for d in found if d.verdict == "unexplained" or d.kind == "file"]


@pytest.fixture
def arm(tmp_path):
    (tmp_path / "arm.xml").write_text(ARM)
    return tmp_path / "arm.xml"


PLANTED = {
    "body upper: mass": lambda s: setattr(s.geom("r/thigh"), "density", 1010),
    "body lower: inertia": lambda s: setattr(s.geom("r/shin"), "typeinertia", 1),
    "joint hip: armature": lambda s: setattr(s.joint("r/hip"), "armature", 0),
    "joint hip: limits": lambda s: setattr(s.joint("r/hip"), "range", [-1, 0.9]),
    "joint knee: axis": lambda s: setattr(s.joint("r/knee"), "axis", [0, -1, 0]),
    "bodies lower with trunk: collision": lambda s: s.add_exclude("", "r/trunk", "r/lower"),
    "bodies ground with lower: collision": lambda s: setattr(s.geom("ground"), "contype", 0)
    or setattr(s.geom("ground"), "conaffinity", 0),
    "geom shin: friction": lambda s: setattr(s.geom("r/shin"), "friction", [0.5, 0.005, 1e-4]),
    "actuator knee: force": lambda s: setattr(s.actuator("r/knee"), "ctrllimited", 0),
    "actuator knee: gear": lambda s: setattr(s.actuator("r/knee"), "gear", [1, 0, 0, 0, 0, 0]),
    "equality knee to hip: presence": lambda s: s.delete(s.equalities[0]),
    "tendon band: stiffness": lambda s: s.tendon("r/band").stiffness.fill(0),
    "option density": lambda s: setattr(s.option, "density", 1.2),
    # No listed fact covers a tendon without a name, so only the rollout can show this one.
    "joint hip, knee: motion": lambda s: s.add_tendon(damping=[5, 0, 0]).wrap_joint("r/knee", 1),
}  # fmt: skip


def plant(monkeypatch, change):
    build = SceneBuilder.build

    def spoilt(self, variant=None):
        change(scene := build(self, variant))
        return scene

    monkeypatch.setattr(SceneBuilder, "build", spoilt)


@pytest.mark.parametrize("line", PLANTED)
def test_a_planted_change_is_reported_with_its_part(arm, monkeypatch, line):
    assert not unexplained(differences(arm, GroundPlan()))
    plant(monkeypatch, PLANTED[line])
    part, _, quantity = line.partition(": ")
    kind, _, names = part.partition(" ")
    assert [
        d
        for d in differences(arm, GroundPlan())
        if (d.verdict, d.kind) == ("unexplained", kind)
        and set(names.split(", ")) <= set(d.parts)
        and quantity in d.quantity.replace("several values", quantity)
    ]


def test_a_change_that_the_task_asks_for_explains_only_the_value_asked(arm, monkeypatch):
    servo = (ActuatorPlan(("hip",), stiffness=20, armature=0.02),)
    found = differences(arm, actuators=servo, self_collision=False, joint_pos={"hip|knee": 0.5})
    assert {(d.kind, d.verdict) for d in found} == {
        (k, "asked") for k in ("joint", "actuator", "bodies", "option")
    }
    plant(
        monkeypatch,
        lambda scene: (
            scene.actuator("r/hip").forcerange.fill(0)
            or setattr(scene.actuator("r/hip"), "forcelimited", 0)
        ),
    )
    assert "not as the task states" in " ".join(unexplained(differences(arm, actuators=servo)))


def test_a_keyframe_that_the_task_passes_over_is_reported(arm):
    (line,) = differences(arm, joint_pos={"hip": 0.5})
    assert (line.parts, line.verdict) == (("knee",), "known") and "'home'" in str(line)


SET_UPS = [
    {},
    {
        "ground": GroundPlan(0.4),
        "pos": (0.1, 0, 1),
        "quat": (0.8, 0, 0.6, 0),
        "self_collision": False,
    },
    {"ground": GroundPlan(), "base": "fixed"},
]


@pytest.mark.parametrize("seed", range(16))
def test_random_models_differ_in_nothing_unexplained(seed, tmp_path):
    kind = RANDOM["RandomModel" if seed < 8 else "RandomMachine"]
    (tmp_path / "m.xml").write_text(kind(seed, None).xml)
    assert differences(tmp_path / "m.xml") == ()
    for set_up in SET_UPS[1:]:
        assert not unexplained(differences(tmp_path / "m.xml", **set_up))


def test_vendors_files_and_public_scenes_differ_in_nothing_unexplained(robots):
    files = [
        *robots.glob("*/*.xml"),
        *robots.glob("*/*.urdf"),
        *robots.parent.glob("zoo/*/scene.xml"),
    ]
    assert files
    for file in sorted(files):
        servos = (ActuatorPlan((".*",), stiffness=30, no_load_speed=20, stall_effort=9),)
        for set_up in (SET_UPS[1], {"actuators": servos} if file.suffix == ".urdf" else {}):
            assert not unexplained(differences(file, **set_up)), file


@pytest.mark.parametrize("task", ["cartpole", "go2_rough", "g1_track", "tool_lift", "hand_turn"])
def test_built_in_tasks_differ_in_nothing_unexplained(task):
    few = ["env.fixed_model_variants.generate.count=3"] * (task in ("tool_lift", "hand_turn"))
    with unilab.make(task, ["env.num_envs=3", *few]) as env:
        assert not unexplained(compare_with_files(env.plan, variants=3))


def test_a_file_is_held_to_mujoco_itself(arm):
    """The reference is not our own reading: a repair of ours shows, with its cause."""
    urdf = arm.with_suffix(".urdf")
    urdf.write_text("""<robot><link name="a"><inertial><mass value="1"/>
        <inertia ixx="1" iyy="1" izz="3" ixy="0" ixz="0" iyz="0"/></inertial></link></robot>""")
    with pytest.raises(ValueError, match="inertia"):
        mujoco.MjModel.from_xml_path(str(urdf))
    assert {(d.quantity, d.verdict) for d in differences(urdf)} == {
        ("base", "known"),
        ("inertia", "known"),
    }
