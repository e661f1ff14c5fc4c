"""`init --task pick` measures the gripper, and writes a task in which a script can pick."""

from math import cos, sin
from pathlib import Path

import pytest
import torch
from pytest import approx

from unilab.terms.objects.observations import relative_position, turn_to_align
from unilab.terms.objects.rewards import holding, placing
from unisim import guess_picking

LINK = '<body pos="{}"><joint name="{}" axis="{}" range="-2.6 2.6"/><geom size=".01" mass=".1"/>'
JOINTS = [
    ("0 0 .1", "pan", "0 0 1"),
    ("0 0 .02", "lift", "0 1 0"),
    (".15 0 0", "elbow", "0 1 0"),
    (".15 0 0", "wrist", "0 1 0"),
    (".03 0 0", "roll", "1 0 0"),
]
PAD = '<geom type="box" size=".03 .008 .004" pos=".03 0 {}" mass=".02"/>'
SLIDES = "".join(
    f'<body name="{name}" pos=".03 0 0"><joint name="{name}" type="slide" axis="0 0 1" '
    f'range="{limits}"/>{PAD.format(side)}</body>'
    for name, limits, side in (("up", "0 .03", 0.004), ("down", "-.03 0", -0.004))
)
JAW = (
    f'<body name="thumb" pos=".03 0 0">{PAD.format(-0.004)}</body><body name="jaw" pos=".03 0 0">'
    f'<joint name="jaw" axis="0 -1 0" range="0 2"/>{PAD.format(0.004)}</body>'
)
BAR = "".join(f"v {x} {y} {z}\n" for x in (0, "{0}") for y in (0, "{1}") for z in (0, "{1}"))
BAR += "f 1 2 4 3\nf 5 7 8 6\nf 1 5 6 2\nf 3 4 8 7\nf 1 3 7 5\nf 2 6 8 4\n"


@pytest.fixture
def arm(write):
    def write_arm(fingers, base='euler="0 0 0"', floor=""):
        links = "".join(LINK.format(*each) for each in JOINTS) + fingers + "</body>" * 5
        bodies = f'{floor}<body name="base" {base}>{links}</body>'
        return write(
            "arm.xml", f'<mujoco><compiler angle="radian"/><worldbody>{bodies}</worldbody></mujoco>'
        )

    return write_arm


def test_fingers_that_slide_apart_are_measured(arm):
    floor = '<geom type="plane" size="1 1 1" pos="0 0 .7"/>'
    guess = guess_picking(arm(SLIDES, 'pos="1 2 .7" euler="0 0 1.5708"', floor))
    assert guess.travel == {"up": approx((0, 0.03)), "down": approx((0, -0.03))}
    assert set(guess.fingers) == {"up", "down"} and guess.opening_m == approx(0.06, abs=1e-3)
    assert guess.robot.entity.sites[0].pos == approx((0.084, 0, 0), abs=1e-3)
    assert guess.reach_m == approx(0.414, abs=0.005) and guess.robot.entity.pos == (1, 2, 0)
    assert guess.left == (-1, 0) and guess.centre[0] == approx(1) and 2.1 < guess.centre[1] < 2.3


def test_a_hinged_jaw_opens_to_45_degrees_at_most(arm):
    guess = guess_picking(arm(JAW))
    assert guess.travel == {"jaw": approx((0, 0.7))} and set(guess.fingers) == {"thumb", "jaw"}
    assert guess.opening_m == approx(0.06 * sin(0.7), abs=0.005 / cos(0.7))


def picked(env):
    """The share of envs in which a script, with the task's actions, puts the cube in the bin."""
    step, size = env.cfg.actions["arm"].params["translation_m"], 0.06
    above, held = torch.tensor([0, 0, size]), None
    for time in range(115):
        action = torch.ones(env.num_envs, env.action_dim)
        move = relative_position(env, "object", "robot/grip") - above * (time < 20)
        action[:, 3] = 5 * turn_to_align(env, "object", "robot/grip", {"x": 4, "y": 4})[:, 2]
        if time >= 40:
            move = relative_position(env, "bin/above", "robot/grip", "object")
            move = move if time >= 60 else -0.5 * step * above / size * (time >= 50) + 0 * move
            action[:, 3], action[:, 4:] = 0, -1 if time < 95 else 1
        action[:, :3] = (move / step).clamp(-0.7, 0.7)
        env.step(action)
        held = holding(env, "grip") if time == 90 else held
    return float((held * placing(env, "object", "bin/inside", "touch")).mean())


@pytest.mark.parametrize("source", ["builtin:arm", "without motors", "so101", "xarm7"])
def test_a_script_picks_the_cube_in_the_task_as_written(cli, make, arm, request, source):
    if source == "without motors":
        source = arm(SLIDES)
    elif ":" not in source:
        source = request.getfixturevalue("robots").parent / "zoo" / source / "scene.xml"
    assert cli("init", source, "--task", "pick", "--out", "out")[0] == 0
    env = make("out/pick.yaml", "env.episode_length_s=9", envs=16)
    assert env.backend.info.executor == "vector" and picked(env) >= 0.75


def test_a_folder_of_meshes_in_millimetres_trains(cli, arm, write, quick):
    for name, text in (
        ("a", BAR.format(60, 20)),
        ("b", BAR.format(90, 25)),
        ("c", BAR.format(200, 200)),
    ):
        write(f"mes pièces [1]/{name}.OBJ", text)
    code, out, _ = cli("init", arm(SLIDES), "--task", "pick", "--objects", "mes pièces [1]")
    assert code == 0 and "3 files in millimetres" in out and "such as c." in " ".join(out.split())
    assert cli("train", "task=arm_pick/pick.yaml", *quick, "training.run_dir=run")[0] == 0
    assert "success_rate" in cli("eval", "run", "--json")[1]
    assert len(list(Path("run/sources").rglob("*.OBJ"))) == 3


@pytest.mark.parametrize(
    ("fingers", "files", "message"),
    [
        ("", None, "has no gripper after its joint 'roll'"),
        (SLIDES, {}, "is not a folder"),
        (SLIDES, {"notes.txt": ""}, "has no .xml, .urdf, .stl, .obj file"),
        (SLIDES, {"a.obj": "", "b.stl": ""}, "both .stl and .obj"),
        (SLIDES, {"a.obj": BAR.format(60, 20), "b.obj": BAR.format(0.06, 0.02)}, "all in metres"),
        (SLIDES, {"a.obj": BAR.format(0.4, 0.4)}, "the gripper opens to 0.060 m"),
    ],
    ids=["no gripper", "no folder", "no meshes", "two kinds", "two units", "too large"],
)
def test_what_cannot_be_picked_is_refused(cli, arm, write, fingers, files, message):
    for name, text in (files or {}).items():
        write(f"parts/{name}", text)
    objects = [] if files is None else ["--objects", "parts"]
    code, _, error = cli("init", arm(fingers), "--task", "pick", *objects, "--out", "out")
    assert code == 2 and message in error and not Path("out").exists()
