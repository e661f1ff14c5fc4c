"""`init` does not guess against what the file says."""

from pathlib import Path

import mujoco
import pytest
import torch
import yaml
from pytest import approx

from unilab.base.errors import DivergenceError
from unisim import guess_robot

WHEEL = """<body name="{0}" pos="{1}"><joint name="{0}" axis="0 1 0"/>
    <geom type="cylinder" size=".05 .01" zaxis="0 1 0"/></body>"""
CART = f"""<body name="cart" pos="0 0 .05"><freejoint/><geom type="box" size=".1 .06 .02"/>
    <geom size=".02" pos="-.08 0 -.03" condim="1" priority="1"/>
    {WHEEL.format("left", ".05 .08 0")}{WHEEL.format("right", ".05 -.08 0")}</body>"""
LEG = """<body pos="{1}"><joint name="{0}_hip" axis="0 1 0" range="-1 2"/>
    <geom type="capsule" size=".02" fromto="0 0 0 0 0 -.2"/><body name="{0}" pos="0 0 -.2">
    <joint name="{0}_knee" axis="0 1 0" range="-2.5 0"/>
    <geom type="capsule" size=".02" fromto="0 0 0 0 0 -.2"/>{2}</body></body>"""
CORNERS = {"fl": ".2 .1 0", "fr": ".2 -.1 0", "hl": "-.2 .1 0", "hr": "-.2 -.1 0"}


def dog(wheels=False):
    ends = {name: WHEEL.format(f"{name}_wheel", "0 0 -.2") * wheels for name in CORNERS}
    legs = "".join(LEG.format(name, at, ends[name]) for name, at in CORNERS.items())
    return f'<body pos="0 0 .5"><freejoint/><geom type="box" size=".2 .06 .04"/>{legs}</body>'


def arm(hand, last="wrist"):
    link = '<body pos="{}"><joint name="{}" axis="{}"/>'
    link += '<geom type="capsule" size=".01" fromto="0 0 0 .1 0 0"/>'
    joints = [
        ("0 0 .3", "pan", "0 0 1"),
        *((".1 0 0", n, "0 1 0") for n in ("lift", "elbow", last)),
    ]
    return "".join(link.format(*each) for each in joints) + hand + "</body>" * 4


@pytest.fixture
def model(write):
    text = '<mujoco><compiler angle="radian"/><worldbody>{}</worldbody>{}</mujoco>'
    return lambda bodies, rest="", name="r.xml": write(name, text.format(bodies, rest))


@pytest.fixture
def init(cli):
    def write_task(source):
        assert cli("init", source, "--out", "out")[0] == 0
        (task,) = Path("out").glob("*.yaml")
        return task, yaml.safe_load(task.read_text())["env"]

    return write_task


def test_a_files_own_servos_are_kept_and_only_the_rest_are_guessed(model):
    servos = "".join(
        f'<position joint="{leg}_hip" kp="77"/><motor joint="{leg}_knee"/>' for leg in CORNERS
    )
    guess = guess_robot(model(dog(), f"<actuator>{servos}</actuator>"))
    guessed = {joint for group in guess.entity.actuators for joint in group.joints}
    assert guessed == {f"{leg}_knee" for leg in CORNERS} and len(guess.joints) == 8


@pytest.mark.parametrize(
    ("bodies", "actions"), [(CART, 2), (dog(wheels=True), 12)], ids=["cart", "dog"]
)
def test_a_wheeled_robot_gets_a_task_in_which_it_rolls(model, init, make, bodies, actions):
    task, written = init(model(bodies))
    assert task.name == "drive.yaml" and not written["scene"]["entities"]["robot"].get(
        "fit_primitives"
    )
    env = make(task, *(f"env.events.{name}=null" for name in written["events"]), envs=1)
    assert env.action_dim == actions
    action = torch.zeros(1, actions)
    for step in range(75):
        action[:, -len(env.actions.terms["joint_velocity"].actuators) :] = min(1, step / 40)
        assert not env.step(action).terminated
    speed = 0.05 * written["actions"]["joint_velocity"]["params"]["scale"]
    assert float(env.scene["robot"].root_lin_vel_b[0, 0]) == approx(speed, rel=0.15)


def test_obstacles_are_left_out_of_a_task_for_flat_ground(model, init, make):
    scenery = '<geom name="wall" type="box" size=".1 9 1" pos="1 0 0"/>'
    scenery += '<body pos="2 0 1"><freejoint/><geom size=".1"/></body>'
    sensor = '<sensor><distance geom1="wall" body2="cart"/></sensor>'
    task, written = init(model(scenery + CART, sensor))
    assert written["scene"]["entities"]["robot"]["scenery"] is False
    assert [body.name for body in make(task).scene["robot"].layout.bodies] == [
        "cart",
        "left",
        "right",
    ]


JAW = '<body pos=".03 0 .03"><joint name="j5" axis="0 1 0"/>'
JAW += '<geom type="capsule" size=".005" fromto="0 0 0 .07 0 0"/></body>'


@pytest.mark.parametrize(
    ("hand", "joints", "tip"),
    [
        (JAW, 4, (0.11, 0, 0)),
        (JAW + '<site name="tcp" pos=".09 0 .01"/>', 4, (0.09, 0, 0.01)),
        (JAW.replace(".03 0 .03", ".1 0 0"), 5, (0.075, 0, 0)),  # one more link, and no jaw
    ],
)
def test_the_tip_is_on_the_hand_and_not_on_its_jaw(model, hand, joints, tip):
    guess = guess_robot(model(arm(hand)))
    assert len(guess.joints) == joints and list(guess.tips.values()) == [approx(tip, abs=0.004)]


def test_goals_are_above_the_files_floor(model, init, make):
    task, _ = init(model('<geom type="plane" size="0 0 1" pos="0 0 .2"/>' + arm("")))
    heights = make(task, envs=256).commands["goals"].value[:, 2]
    assert heights.min() > 0.2 and heights.std() > 0.03


def test_a_keyframe_is_taken_with_its_ball_joints_and_attached_parts(model, init, make):
    hand = (
        '<body name="palm"><joint name="curl" axis="0 1 0"/><geom size=".01" pos=".05 0 0"/></body>'
    )
    model(hand, '<keyframe><key name="home" qpos=".7"/></keyframe>', "hand.xml")
    parts = """<body name="rod"><joint name="ball" type="ball"/><geom size=".01"/></body>
        <frame pos=".1 0 0"><attach model="hand" body="palm" prefix="hand/"/></frame>"""
    rest = """<asset><model name="hand" file="hand.xml"/></asset>
        <keyframe><key name="home" qpos=".1 .2 .3 .4 .6 0 .8 0"/></keyframe>"""
    source = model(arm(parts), rest)
    assert mujoco.MjModel.from_xml_path(str(source)).nkey == 2
    env = make(init(source)[0])
    qpos = env.backend.snapshot()["qpos"][0]
    assert qpos.tolist() == approx([0.1, 0.2, 0.3, 0.4, 0.6, 0, 0.8, 0, 0.7])


@pytest.mark.parametrize(
    "name", [r"a\${oc.env:HOME}", r"a\\${oc.env:HOME}", "${oc.env:HOME}", "???"]
)
def test_a_joints_name_stays_text(model, init, make, name):
    env = make(init(model(arm("", last=name)))[0])
    assert env.actions.terms["hinges"].actuators[-1].joint == name


def test_a_strong_servo_on_a_light_link_gets_a_rotor_and_so_comes_to_rest(model, init, make):
    names = ("pan", "lift", "elbow", "wrist")
    servos = "".join(f'<position joint="{n}" kp="800" kv="80" forcerange="-20 20"/>' for n in names)
    task, _ = init(model(arm(""), f"<actuator>{servos}</actuator>"))

    def last_speed(*overrides):
        env = make(task, *overrides, envs=1)
        for _ in range(60):
            env.step(torch.ones(1, 4))
        return env.scene["robot"].joint_vel.abs().max()

    assert last_speed() < 0.01
    with pytest.raises(DivergenceError):
        last_speed("env.scene.entities.robot.actuators.group_1=null")
