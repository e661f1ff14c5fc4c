"""The stand-alone example walks Unitree's own model with the shipped policy, exported."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch

from unilab.runs.checkpoints import checkpoints_in
from unilab.viewing.demos import read_demo

EXAMPLE = Path(__file__).parents[4] / "examples/walk_go2.py"


def walk(robot, velocity, within):
    command = [sys.executable, EXAMPLE, "run/policy.onnx", robot, "--velocity", *map(str, velocity)]
    result = json.loads(subprocess.check_output(command))
    assert result["seconds"] == 20 and result["lowest_height"] > 0.25
    np.testing.assert_allclose(result["mean_velocity"], velocity, atol=within)
    return result


def test_it_walks_for_20_s_at_the_commanded_speed(cli, quick, robots):
    assert cli("train", "task=go2_walk", *quick, "training.run_dir=run")[0] == 0
    path = checkpoints_in(Path("run/checkpoints"))[-1]
    checkpoint = torch.load(path)
    checkpoint["learner"]["actor"] = read_demo("go2_walk").actor
    torch.save(checkpoint, path)
    assert cli("export", "run")[0] == 0

    robot = robots / "go2/go2.xml"
    assert walk(robot, (0.6, 0, 0), within=0.12)["position"][0] > 9

    # Unitree's feet also resist rolling and twisting. Without that, as in training, little is lost.
    Path("assets").symlink_to(robot.with_name("assets"))
    Path("go2.xml").write_text(robot.read_text().replace('condim="6"', 'condim="3"'))
    walk("go2.xml", (-0.4, 0.3, 0.5), within=0.06)


def test_it_needs_only_mujoco_onnxruntime_and_numpy():
    imported = set(re.findall(r"^\s*(?:import|from) (\w+)", EXAMPLE.read_text(), re.MULTILINE))
    assert imported - sys.stdlib_module_names == {"mujoco", "onnxruntime", "numpy"}


def test_a_wrong_robot_file_gets_a_message(cli, quick, write):
    assert cli("train", "task=go2_walk", *quick, "training.run_dir=run")[0] == 0
    for robot, message in [
        ("absent.xml", "unitree_mujoco"),
        (EXAMPLE.with_name("pup.urdf"), "is no MJCF file"),
        (write("empty.xml", "<mujoco/>"), "has no motor on"),
    ]:
        command = [sys.executable, EXAMPLE, "run/policy.onnx", robot]
        ended = subprocess.run(command, capture_output=True, text=True)
        assert ended.returncode and message in ended.stderr and "Traceback" not in ended.stderr
