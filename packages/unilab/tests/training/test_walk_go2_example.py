"""The stand-alone example walks Unitree's own model with the shipped policy, exported."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

EXAMPLE = Path(__file__).parents[4] / "examples/walk_go2.py"


# It runs where only mujoco, onnxruntime and numpy are installed.
ALONE = """
import runpy, sys
sys.modules.update(dict.fromkeys(["unilab", "unisim", "mjbatch", "torch", "yaml"]))
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def walk(robot, velocity, within, run="run", turning=0):
    arguments = [EXAMPLE, f"{run}/policy.onnx", robot, "--velocity", *map(str, velocity)]
    result = json.loads(subprocess.check_output([sys.executable, "-c", ALONE, *arguments]))
    assert result["seconds"] == 20 and result["lowest_height"] > 0.25
    np.testing.assert_allclose(
        result["mean_velocity"], np.add(velocity, (0, 0, turning)), atol=within
    )
    return result


def test_it_walks_for_20_s_at_the_commanded_speed_and_stands(walker, robots):
    walker.export()
    robot = robots / "go2/go2.xml"
    assert walk(robot, (0.6, 0, 0), within=0.09)["position"][0] > 9
    walk(robot, (-0.4, 0.3, 0.5), within=0.12)
    walk(robot, (0, 0, 0), within=0.01)


def test_it_carries_a_memory(remembering_walker, robots):
    remembering_walker.export()
    walk(robots / "go2/go2.xml", (0.5, 0, 0), within=0.15, run="memory", turning=0.45)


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
