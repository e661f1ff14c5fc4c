"""The tracking terms, and `g1_track` with its clip."""

import json
import runpy
import shutil
from math import cos, exp, sin
from pathlib import Path

import mujoco
import numpy as np
import onnxruntime
import pytest
import torch

from unilab.base.errors import ConfigError
from unilab.base.rotations import quat_from_euler, quat_mul, quat_to_matrix
from unilab.config.builtin import ROBOTS
from unilab.runs.run_folder import RunFolder
from unilab.terms.motion.errors import tracking_errors
from unilab.terms.motion.rewards import track_motion
from unilab.terms.motion.scores import AnchorPositionError, BodyPositionError, CompletionRate
from unilab.training.evaluation import evaluate
from unilab.viewing.stages import EnvCount, stage_demo, stage_run

SHIPPED = ROBOTS.parent / "motions/g1_exercise.npz"
MOTION = "env.commands.motion.params"
EXACTLY = f"{MOTION}={{joint_noise:0,rotation_noise:0,velocity_noise:0}}"
FROM_START = f"{MOTION}.from_start=true"


def rest(env):
    return torch.zeros(env.num_envs, env.action_dim)


@pytest.fixture
def states():
    """Of four bodies in one env."""
    states = torch.randn(1, 4, 13, generator=torch.Generator().manual_seed(0))
    states[..., 3:7] /= states[..., 3:7].norm(dim=2, keepdim=True)
    return states


def squares(errors):
    return {name: pytest.approx(float(v), abs=1e-5) for name, v in errors.squares.items()}


def test_drift_and_heading_count_against_the_anchor_alone(states):
    turn, moved = quat_from_euler(torch.tensor([0, 0, 2.5])), states.clone()
    moved[..., :3] = (states[..., :3] - states[:, :1, :3]) @ quat_to_matrix(turn).T
    moved[..., :3] += states[:, :1, :3] + torch.tensor([0.3, 0.4, 0])
    moved[..., 3:7] = -quat_mul(turn, states[..., 3:7])
    found = squares(tracking_errors(moved, states))
    assert found == dict.fromkeys(found, 0) | {"anchor_position": 0.25, "anchor_rotation": 6.25}


def test_the_bodies_errors_are_means_of_squares(states):
    actual = states.clone()
    actual[..., 2] -= 0.1
    actual[0, 1, 0] += 0.2
    actual[0, 2, 3:7] = quat_mul(states[0, 2, 3:7], torch.tensor([cos(0.3), sin(0.3), 0, 0]))
    actual[0, 3, 7:] += torch.tensor([1, 0, 1, 0, 4, 0])
    errors = tracking_errors(actual, states)
    assert squares(errors) == {
        "anchor_position": 0.01,
        "anchor_rotation": 0,
        "body_position": 0.01 + 0.04 / 4,
        "body_rotation": 0.36 / 4,
        "body_linear_velocity": 2 / 4,
        "body_angular_velocity": 16 / 4,
    }
    assert errors.heights[:, 0].tolist() == pytest.approx([0.1] * 4, abs=1e-6)
    assert errors.offsets.norm(dim=0)[:, 0].tolist() == pytest.approx([0, 0.2, 0, 0], abs=1e-5)


@pytest.fixture
def turning(convert, pirouette):
    """The override for a clip of 0.4 s whose root moves and turns."""
    np.savetxt("turn.csv", pirouette(1 + np.arange(21) / 50))
    convert("turn.csv", "--fps", 50, "--quat-order", "wxyz")
    return f"{MOTION}.motion_file=out.npz"


def test_a_reset_puts_the_simulated_robot_into_a_frame_with_its_velocities(make, turning):
    env = make("g1_track", EXACTLY, envs=16)
    assert len(env.commands["motion"].frame.unique()) > 8
    for each in (env, make("g1_track", EXACTLY, turning, envs=16)):
        motion = each.commands["motion"]
        assert torch.equal(motion.value, motion.clip_joints[motion.frame])
        motion.frame -= 1
        errors = {name: float(v.max().sqrt()) for name, v in motion.errors().squares.items()}
        assert max(errors["anchor_position"], errors["body_position"]) < 1e-5
        assert max(errors["anchor_rotation"], errors["body_rotation"]) < 2e-3
        assert errors["body_linear_velocity"] < 0.01 and errors["body_angular_velocity"] < 0.02


def test_rewards_terminations_and_scores_of_a_robot_that_is_out_of_place(make):
    env = make("g1_track", EXACTLY, FROM_START, envs=3)
    robot, everyone = env.scene["robot"], torch.ones(3, dtype=torch.bool)
    shifts = torch.tensor([[0.3, 0, 0], [0, 0, 0.24], [0, 0, 0.26]])
    robot.write_root_pose(everyone, robot.root_pos_w + shifts, robot.root_quat_w)
    env.transaction.commit()
    assert track_motion(env, "anchor_position", 0.3)[0] == pytest.approx(exp(-1), abs=1e-3)
    assert track_motion(env, "body_position", 0.24)[:2].tolist() == pytest.approx(
        [1, exp(-1)], abs=1e-3
    )
    assert env.terminations.terms["motion_lost"](env).tolist() == [False, False, True]
    with env.state.owned_by("drift"):
        assert AnchorPositionError(env).measure(env).tolist() == pytest.approx(
            [0.3, 0.24, 0.26], abs=1e-3
        )

    before, pose = robot.body_pos_w.clone(), robot.joint_pos.clone()
    pose[:, robot.ids("joint", "left_knee_joint")] += 1  # which moves one of 13 bodies, the foot
    robot.write_joint_state(everyone, pose, robot.joint_vel)
    env.transaction.commit()
    moved = (robot.body_pos_w - before)[0, robot.find_one("body", "left_ankle_roll_link")].norm()
    assert BodyPositionError(env).measure(env).tolist() == pytest.approx(
        [float(moved) / 13] * 3, abs=5e-4
    )


def test_the_end_of_the_clip_truncates_and_only_a_whole_episode_completes(make, turning):
    env = make("g1_track", EXACTLY, FROM_START, turning, envs=3)
    score, running = CompletionRate(env), torch.ones(3, dtype=torch.bool)
    env.commands["motion"].frame[2] += 1
    ends = {}
    for count in range(1, 21):
        if count == 20:
            lifted = env.scene["robot"].root_pos_w + torch.tensor([0, 0, 0.5])
            env.scene["robot"].write_root_pose(
                torch.arange(3) == 1, lifted, env.scene["robot"].root_quat_w
            )
            env.transaction.commit()
        step = env.step(rest(env), lambda: score.update(env, running))
        for index in (step.terminated | step.truncated).nonzero()[:, 0].tolist():
            ends[index], running[index] = (count, bool(step.truncated[index])), False
    assert ends == {0: (20, True), 1: (20, False), 2: (19, True)}
    assert [score.result(torch.tensor([index])) for index in range(3)] == [1, 0, 0]


def test_episodes_start_before_failures_and_a_checkpoint_remembers_them(make):
    def share_before_frame_200(env):
        starts = []
        for _ in range(20):
            env.reset()
            starts.append(env.commands["motion"].frame - 1)
        return float(torch.cat(starts).sub(162).abs().le(38).float().mean())

    env, other = make("g1_track", envs=32), make("g1_track", envs=32)
    motion, robot = env.commands["motion"], env.scene["robot"]
    assert share_before_frame_200(env) == pytest.approx(0.22, abs=0.06)
    motion.frame.fill_(200)
    robot.write_root_pose(torch.arange(32) < 5, robot.root_pos_w + 1, robot.root_quat_w)
    env.transaction.commit()
    assert env.step(rest(env)).terminated.sum() == motion.failures[200] >= 5
    assert other.load_state_dict(env.state_dict())
    assert torch.equal(other.step(rest(env)).reward, env.step(rest(env)).reward)
    assert share_before_frame_200(other) == pytest.approx(0.5 + 0.22 / 2, abs=0.06)


def test_mistakes_in_the_terms_are_named(make):
    for override, problem in [
        (f"{MOTION}.motion_file=absent.npz", "absent.npz: there is no such file"),
        (f"{MOTION}.motion_file={__file__}", "unilab motion convert"),
        (f"{MOTION}.anchor=torso", "closest: torso_link"),
        (f"{MOTION}.bodies=torso_link", "only the anchor"),
        (f"{MOTION}.bodies=pelvis", "left_ankle_roll_link is not tracked"),
    ]:
        with pytest.raises(ConfigError, match=problem):
            make("g1_track", override)


def test_playing_the_clip_without_a_policy_fails():
    with stage_demo("g1_track", ["training.threads=1"], EnvCount(8, 8)) as show:
        assert evaluate(show.cfg, show.env, lambda _: rest(show.env))["completion_rate"] == 0


def test_the_shipped_clip_is_the_generated_one_and_can_be_balanced(g1):
    made = runpy.run_path(str(Path(__file__).parents[4] / "tools/make_clip.py"))["exercise"]()
    with np.load(SHIPPED) as clip:
        parts = clip["body_pos_w"][:, 0], clip["body_quat_w"][:, 0], clip["joint_pos"]
    qpos, dt = np.hstack(parts).astype(float), 1 / made.fps
    np.testing.assert_allclose(qpos, made.qpos, atol=1e-4)
    assert ((g1.jnt_range[1:, 0] < qpos[:, 7:]) & (qpos[:, 7:] < g1.jnt_range[1:, 1])).all()

    # The centre of pressure, from the whole robot's momentum, lies between the soles that stand.
    data, rows = mujoco.MjData(g1), []
    for before, data.qpos, after in zip(qpos, qpos[1:], qpos[2:], strict=False):
        mujoco.mj_differentiatePos(g1, data.qvel, 2 * dt, before, after)
        mujoco.mj_forward(g1, data)
        mujoco.mj_subtreeVel(g1, data)
        assert not data.ncon  # there is no floor here, so it does not touch itself
        feet = [data.site(f"{side}_foot").xpos.copy() for side in ("left", "right")]
        momentum = data.subtree_com[1], data.subtree_linvel[1], data.subtree_angmom[1]
        rows.append(np.stack([*momentum, *feet]))
    centre, speed, spin, *feet = np.swapaxes(rows, 0, 1)
    force = g1.body_subtreemass[1] * (np.gradient(speed, dt, axis=0) - g1.opt.gravity)
    moment = np.gradient(spin, dt, axis=0) + np.cross(centre, force)
    pressure = np.stack([-moment[:, 1], moment[:, 0]], axis=1) / force[:, 2:]
    feet = np.array(feet)
    standing = np.where(feet[..., 2:] < 0.002, feet[..., :2], np.nan)
    half_sole = [0.085, 0.025]
    assert (pressure > np.nanmin(standing, axis=0) - half_sole).all()
    assert (pressure < np.nanmax(standing, axis=0) + half_sole).all()
    assert (feet[..., 2].max(axis=1) > 0.15).all() and np.ptp(qpos[:, 2]) > 0.15


def test_a_run_keeps_its_clip_and_its_contract_rebuilds_what_the_policy_sees_and_does(
    cli, quick, write, turning, g1, monkeypatch
):
    task = {
        "defaults": ["g1_track"],
        "env": {"commands": {"motion": {"params": {"motion_file": "a.npz"}}}},
    }
    clip_file = shutil.move("out.npz", write("project/turn.yaml", task).with_name("a.npz"))
    assert cli("train", "task=project/turn.yaml", *quick, "training.run_dir=run")[0] == 0
    Path(clip_file).unlink()
    run = RunFolder.open(Path("run").rename("moved"))
    policy = onnxruntime.InferenceSession("moved/policy.onnx")
    contract = json.loads(policy.get_modelmeta().custom_metadata_map["unilab"])
    assert contract["commands"]["motion"]["params"]["motion_file"] == "a.npz"
    clip = {key: np.array(value) for key, value in contract["commands"]["motion"]["clip"].items()}
    terms, (action,) = contract["observations"], contract["actions"]

    noiseless = [f"env.observations.actor.terms.{term['name']}.noise=0" for term in terms]
    with stage_run(run, noiseless, EnvCount(1, 1)) as show:
        env, data, steps, controls = show.env, mujoco.MjData(g1), 5, []
        for _ in range(steps):
            env.step(last := env.randn(env.action_dim) / 4)
        seen, physics = env.observations["actor"][0], env.backend.snapshot()
        monkeypatch.setattr(env.bridge, "step", controls.append)
        env.step(last)
    data.qpos, data.qvel = physics["qpos"][0], physics["qvel"][0]
    mujoco.mj_kinematics(g1, data)
    now = {key: rows[steps + 1] for key, rows in clip.items() if rows.ndim == 2}
    anchor, root, wanted = (
        data.body(str(clip["anchor"])),
        data.body(1).xmat.reshape(3, 3),
        np.zeros(9),
    )
    axes = anchor.xmat.reshape(3, 3)
    mujoco.mju_quat2Mat(wanted, now["anchor_quat_w"])
    values = {
        "generated_commands": np.r_[now["joint_pos"], now["joint_vel"]],
        "motion_anchor_pos_b": axes.T @ (now["anchor_pos_w"] - anchor.xpos),
        "motion_anchor_ori_b": (axes.T @ wanted.reshape(3, 3)).T[:2].ravel(),
        "motion_anchor_vel_b": np.r_[
            now["anchor_lin_vel_w"] @ axes, now["anchor_ang_vel_w"] @ axes
        ],
        "base_lin_vel": root.T @ data.qvel[:3],
        "base_ang_vel": data.qvel[3:6],
        "projected_gravity": -root[2],
        "motion_joint_error": now["joint_pos"] - data.qpos[7:],
        "joint_vel": data.qvel[6:],
        "last_action": last[0].numpy(),
    }
    names = clip["joint_names"].tolist()
    for term in terms:
        value = values[term["func"]]
        if "joint_names" in term:
            value = value[[names.index(name) for name in term["joint_names"]]]
        np.testing.assert_allclose(seen[term["start"] :][: term["size"]], value, atol=1e-4)

    targets = now["joint_pos"] + action["params"]["lead_s"] * now["joint_vel"]
    for name, number in zip(action["actuators"]["joint_names"], last[0].tolist(), strict=False):
        targets[names.index(name)] += action["params"]["scale"] * number
    np.testing.assert_allclose(controls[0][0], targets, atol=1e-5)


def test_a_clip_is_refused_on_a_terrain(make):
    with pytest.raises(ConfigError, match="flat ground"):
        make("g1_track", "env.scene.ground.terrain={stairs:{}}")
