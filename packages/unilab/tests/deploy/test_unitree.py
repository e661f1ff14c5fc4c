"""Unitree's folder, read by a controller that shares nothing with the code that wrote it."""

import re
from pathlib import Path

import mujoco
import numpy as np
import pytest
import torch
import yaml
from unitree_controller import Controller, Robot

import unilab
from unilab.config.builtin import robot_files
from unilab.runs.checkpoints import checkpoints_in

LEGS = ("FR", "FL", "RR", "RL")
SDK = [f"{leg}_{part}_joint" for leg in LEGS for part in ("hip", "thigh", "calf")]
TERMS = "env.observations.actor.terms"

# No two lists of joints agree, the rear hips have no action, and one number moves the front ones.
SCRAMBLED = """
defaults: [go2_walk]
env:
  actions:
    joint_position:
      {delay_s: null, params: {joints: ["R._calf_joint", ".*_thigh_joint", "F._calf_joint"]}}
    hips: {func: joint_position, params: {joints: "F._hip_joint", scale: 0.2, centre: {".*": 0.1}}}
  commands:
    velocity: {resample_s: [0.06, 0.1], params: {standing: 0.5}}
  observations:
    actor:
      terms:
        base_ang_vel: {noise: 0, bias: 0, scale: 0.25, clip: [-0.2, 0.3]}
        projected_gravity: {noise: 0, bias: 0}
        joint_pos_rel: {noise: 0, history: 3, params: {joints: ["RL.*", "FR.*"]}}
        joint_vel: {noise: 0, scale: 0.05, params: {joints: ".*_calf_joint"}}
        more_pos: {func: joint_pos_rel, history: 3, params: {joints: FL_hip_joint}}
        last_action: {history: 2}
        velocity: {history: 3, scale: 2}
        gait: {history: 2}
  events: {randomize_encoder_bias: null}
algo: {symmetry: false}
"""


def in_order(order, name="sdk.xml"):
    """The built-in Go2 with its motors renumbered."""
    text = robot_files()["go2"].read_text()
    motors = {
        re.search(r'joint="(\w+)"', m)[1]: m for m in re.findall("<motor [^>]*joint=.*", text)
    }
    listed = "".join(motors[joint] for joint in order)
    text = re.sub("(?s)<actuator>.*</actuator>", f"<actuator>{listed}</actuator>", text)
    Path(name).write_text(text)
    return Path(name)


def test_the_go2s_folder_has_the_formats_keys_in_its_orders(cli, walker):
    assert cli("export", "run", "--format", "unitree", "--out", "out")[:2] == (0, "out\n")
    controller = Controller(Path("out"))
    settings, (given,) = controller.settings, controller.policy.get_inputs()
    assert (given.name, given.shape) == ("obs", [1, 47])
    assert controller.policy.get_outputs()[0].shape == [1, 12]
    assert settings["joint_ids_map"] == [3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8]
    assert (settings["stiffness"], settings["damping"]) == ([20, 20, 40] * 4, [1, 1, 2] * 4)
    assert settings["step_dt"] == 0.02
    assert settings["commands"]["base_velocity"]["ranges"] == {
        "lin_vel_x": [-1, 1],
        "lin_vel_y": [-0.5, 0.5],
        "ang_vel_z": [-1, 1],
        "heading": None,
    }
    first = checkpoints_in(Path("run/checkpoints"))[0]
    assert unilab.load(first).export(format="unitree").name == f"unitree_{first.stem}"
    assert "&" not in Path("out/params/deploy.yaml").read_text()  # no aliases


def test_the_controller_sends_the_envs_own_targets_whatever_the_orders(quick, write):
    stiffer = "env.scene.entities.robot.actuators.legs.stiffness={RR_hip_joint:27}"
    run = unilab.train(write("task.yaml", SCRAMBLED), [*quick, stiffer])
    path = checkpoints_in(run.path / "checkpoints")[-1]
    checkpoint, rng = torch.load(path), torch.Generator().manual_seed(0)
    for name, weights in checkpoint["learner"]["actor"].items():
        if name.endswith("weight"):  # so that every input matters
            weights.normal_(0, 0.15, generator=rng)
    torch.save(checkpoint, path)
    order = np.random.default_rng(0).permutation(SDK).tolist()
    controller = Controller(run.export("out", format="unitree", model=in_order(order)))
    assert controller.settings["stiffness"][order.index("RR_hip_joint")] == 27

    often = ["resample_s=[0.06,0.1]", "params.standing=0.5"]
    settings = ["env.episode_length_s=5", *(f"env.commands.velocity.{each}" for each in often)]
    with run.make(["eval.episodes=1", *settings]) as env:
        policy, seen, robot = run.policy(), env.reset(), env.scene["robot"]
        places, rests = [robot.joint_names.index(name) for name in order], []
        controller.start(env.commands["gait"].phase.item() / (2 * np.pi) - 0.02 * frequency(env))
        for _ in range(25):
            command = env.commands["velocity"].value[0].numpy()
            imu = robot.root_ang_vel_b[0].numpy(), robot.projected_gravity_b[0].numpy()
            joints = robot.joint_pos[0, places].numpy(), robot.joint_vel[0, places].numpy()
            sent = controller.targets(*imu, command, *joints)
            rests.append(not command.any())
            seen = env.step(policy(seen)).observations
            columns = {each.joint: each.column for each in robot.layout.actuators}
            expected = env.actions._control[0, [columns[name] for name in order]]
            np.testing.assert_allclose(sent, expected, atol=1e-4)
    assert any(rests) and not all(rests)


def frequency(env):
    return env.cfg.commands["gait"].params["frequency_hz"]


def test_the_shipped_policy_walks_and_stands_on_unitrees_file(walker, robots):
    controller = Controller(walker.export(format="unitree"))
    made = Robot(robots / "go2/go2.xml", controller).held_commands()
    assert made["forward"] == pytest.approx(0.6, rel=0.15)
    assert made["yaw"] == pytest.approx(0.5, rel=0.15)
    assert made["veer"] < 0.05 and made["fidget"] < 0.1 and made["drift"] < 0.02


def test_the_g1s_motors_are_numbered_as_in_unitrees_file(quick, robots):
    run = unilab.train("g1_walk", [*quick, "training.max_env_steps=64"])
    file = robots / "g1/g1_29dof.xml"
    known, read = (
        yaml.safe_load(
            (run.export(out, format="unitree", model=m) / "params/deploy.yaml").read_text()
        )
        for out, m in (("a", None), ("b", file))
    )
    assert known == read and sorted(known["joint_ids_map"]) == list(range(29))
    knee = mujoco.MjModel.from_xml_path(str(file)).actuator("right_knee_joint").id
    assert known["stiffness"][knee] == 99


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({f"{TERMS}.base_lin_vel": {}}, f"{TERMS}.base_lin_vel"),
        ({f"{TERMS}.again": {"func": "joint_vel", "scale": 2}}, f"{TERMS}.again"),
        ({f"{TERMS}.gait.history": 2}, f"{TERMS}.gait"),
        ({"env.actions.joint_position.params.smoothing": 0.5}, "env.actions.joint_position"),
        ({"env.actions.joint_position.params.clip": 2}, "`clip`"),
    ],
)
def test_what_the_controller_cannot_run_is_refused_by_name(cli, quick, change, named):
    short = dict(each.split("=") for each in quick) | {"training.max_env_steps": 64}
    unilab.train(
        "go2_walk",
        {k: yaml.safe_load(str(v)) for k, v in short.items()}
        | change
        | {"training.run_dir": "run"},
    )
    code, _, errors = cli("export", "run", "--format", "unitree", "--out", "out")
    assert code == 2 and named in errors and not Path("out").exists()


def test_another_kind_of_task_or_robot_is_refused(cli, quick, walker):
    unilab.train("cartpole", [*quick, "training.run_dir=pole"])
    assert "it is for walking" in cli("export", "pole", "--format", "unitree")[2]
    errors = cli("export", "run", "--format", "unitree", "--model", in_order(SDK[1:]))[2]
    assert "has a motor on FR_hip_joint" in errors
    errors = cli("export", "run", "--format", "unitree", "--model", in_order(SDK[::-1]))[2]
    assert "otherwise than Unitree's SDK" in errors
    assert "for the format unitree" in cli("export", "run", "--model", "sdk.xml")[2]
