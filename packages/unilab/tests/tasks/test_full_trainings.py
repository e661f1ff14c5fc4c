"""Each task, trained by the real command with its own budget, reaches its scores.

To hold another learner, backend or task to its scores, add a row to `TRAININGS`.
"""

import json
import subprocess
import sys
from math import inf
from pathlib import Path

import pytest
from unitree_controller import Controller, Robot, armature_of

from unilab.config.builtin import robot_files

pytestmark = pytest.mark.slow

# A score's name, and the range that it must lie in. "families.*." stands for every family.
WALKS = {
    "velocity_error": (0, 0.15),
    "yaw_rate_error": (0, 0.15),
    "fall_rate": (0, 0.02),
    "foot_lift": (0.05, inf),
}
STRIDES = WALKS | {
    "velocity_error": (0, 0.2),
    "yaw_rate_error": (0, 0.25),
    "alternating_steps": (0.95, 1),
}
CLIMBS = {"velocity_error": (0, 0.25), "fall_rate": (0, 0.05)}
TRACKS = {"completion_rate": (0.99, 1), "body_position_error": (0, 0.08)}
BALANCES = {"upright_share": (0.7, 1)}
LIFTS = {"success_rate": (0.95, 1)}
LIFTS_EVERY_FAMILY = LIFTS | {"families.*.success_rate": (0.9, 1)}
NINE_IN_TEN = {"success_rate": (0.9, 1)}

AS_TRAINED = ""
ON_EXACT = "sim.options.executor=exact"
UNSEEN = "env.fixed_model_variants.generate={count:60,seed:1}"
VENDORS_GO2 = "env.scene.entities.robot.source=ROBOTS/go2/go2.xml"

# The overrides of a training, and for the overrides of each evaluation, its scores.
TRAININGS = {
    **{f"task=cartpole algo={algo}": {AS_TRAINED: BALANCES} for algo in ("ppo", "appo", "sac")},
    **{f"training.seed={seed}": {AS_TRAINED: WALKS, ON_EXACT: WALKS} for seed in range(3)},
    **{f"task=go2_walk algo={algo}": {AS_TRAINED: WALKS} for algo in ("appo", "sac")},
    f"task=go2_walk {VENDORS_GO2}": {AS_TRAINED: WALKS},
    "task=g1_walk": {ON_EXACT: STRIDES},
    "task=g1_track": {ON_EXACT: TRACKS},
    "task=go2_rough": {ON_EXACT: CLIMBS},
    "task=tool_lift": {
        ON_EXACT: LIFTS_EVERY_FAMILY | {"success_rate": (0.99, 1)},
        UNSEEN: LIFTS_EVERY_FAMILY,
    },
    "task=tool_place": {f"{ON_EXACT} {UNSEEN.replace('60', '600')}": NINE_IN_TEN},
    "task=hand_reorient": {ON_EXACT: {"goals_in_a_row": (3, inf)}},
    "task=EXAMPLES/drawer.yaml": {ON_EXACT: NINE_IN_TEN},
    "task=hand_turn": {ON_EXACT: {"success_rate": (0.95, 1)}, UNSEEN: NINE_IN_TEN},
}


def unilab(*arguments):
    command = [sys.executable, "-m", "unilab", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def values(result, name):
    if name.startswith("families.*."):
        score = name.rpartition(".")[2]
        return {f"{family} {score}": row[score] for family, row in result["families"].items()}
    return {name: result[name]}


@pytest.mark.parametrize("training", TRAININGS)
def test_a_full_training_reaches_its_scores(training, request):
    robots = str(request.getfixturevalue("robots")) if "ROBOTS" in training else ""
    examples = str(Path(__file__).parents[4] / "examples")
    overrides = [
        o.replace("ROBOTS", robots).replace("EXAMPLES", examples) for o in training.split()
    ]
    unilab("train", *overrides, "training.run_dir=run")
    for evaluation, wanted in TRAININGS[training].items():
        if evaluation == AS_TRAINED:
            result = json.loads(Path("run/summary.json").read_text())["eval"]
        else:
            result = json.loads(unilab("eval", "run", "--json", *evaluation.split()))
        missed = {
            label: value
            for name, (low, high) in wanted.items()
            for label, value in values(result, name).items()
            if not low <= value <= high
        }
        assert not missed, evaluation


@pytest.mark.parametrize(
    ("task", "file", "within", "late_falls"),
    [("go2_walk", "go2/go2.xml", 0.15, 0.05), ("g1_walk", "g1/g1_29dof.xml", 0.25, None)],
)
def test_the_unitree_export_walks_on_the_vendors_file(robots, task, file, within, late_falls):
    unilab("train", f"task={task}", "training.run_dir=run")
    unilab("export", "run", "--format", "unitree", "--out", "out")
    rotors = armature_of(robot_files()["g1"]) if task == "g1_walk" else None
    robot = Robot(robots / file, Controller(Path("out")), rotors)
    made = robot.held_commands()
    assert (made["forward"], made["yaw"]) == pytest.approx((0.6, 0.5), rel=within)
    assert made["veer"] < 0.05 and made["fidget"] < 0.1 and made["drift"] < 0.02
    assert robot.fall_rate(0.02, 100) <= 0.01
    assert late_falls is None or robot.fall_rate(0.04, 100) <= late_falls


def test_a_g1_follows_ten_seconds_of_a_real_dance(robots):
    unilab("motion", "convert", str(robots / "motions/g1_dance.csv"), "--frames", "300", "599")
    clip = "env.commands.motion.params.motion_file=g1_dance.npz"
    unilab("train", "task=g1_track", clip, "training.run_dir=run")
    result = json.loads(unilab("eval", "run", "--json", ON_EXACT))
    assert all(low <= result[name] <= high for name, (low, high) in TRACKS.items()), result


def test_from_the_makers_urdf_a_go2_walks_with_no_edit(robots):
    unilab("init", str(robots / "go2/go2.urdf"))
    unilab("train", "task=go2_walk/walk.yaml", "training.run_dir=run")
    result = json.loads(unilab("eval", "run", "--json", ON_EXACT))
    assert all(low <= result[name] <= high for name, (low, high) in WALKS.items()), result


TRAVELS = {"velocity_error": (0, 0.2), "yaw_rate_error": (0, 0.2), "fall_rate": (0, 0.05)}


@pytest.mark.parametrize(
    ("scene", "wanted"),
    [("go2w", TRAVELS), ("spot", TRAVELS), ("so101", {"goals_reached": (0.9, 1)})],
)
def test_a_public_scene_learns_with_no_edit(robots, scene, wanted):
    unilab("init", str(robots.parent / "zoo" / scene / "scene.xml"), "--out", "task")
    (task,) = Path("task").glob("*.yaml")
    unilab("train", f"task={task}", "training.run_dir=run")
    result = json.loads(unilab("eval", "run", "--json", ON_EXACT))
    assert all(low <= result[name] <= high for name, (low, high) in wanted.items()), result


@pytest.mark.parametrize("scene", ["so101", "xarm7"])
def test_a_public_arm_picks_with_no_edit(robots, scene):
    unilab("init", str(robots.parent / "zoo" / scene / "scene.xml"), "--task", "pick")
    unilab("train", "task=scene_pick/pick.yaml", "training.run_dir=run")
    assert json.loads(unilab("eval", "run", "--json", ON_EXACT))["success_rate"] >= 0.9


def test_a_teacher_and_its_student_with_a_camera_cross_each_obstacle():
    unilab("train", "task=go2_course", "training.run_dir=teacher")
    unilab("train", "task=go2_depth", "algo.teacher=teacher", "training.run_dir=student")
    for run in ("teacher", "student"):
        kinds = json.loads(unilab("eval", run, "--json", ON_EXACT, "eval.episodes=1024"))["terrain"]
        assert all(kinds[kind]["success_rate"] >= 0.9 for kind in ("stairs", "gaps")), kinds
