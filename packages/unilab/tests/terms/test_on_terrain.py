"""Envs on a terrain: heights against MuJoCo's rays, starts, the terms that it bears on, levels."""

import json
from collections import Counter
from math import exp

import mujoco
import numpy as np
import pytest
import torch

from unilab.base.errors import ConfigError
from unilab.config.loading import as_tree, load_config
from unilab.config.stored import evaluation_config
from unilab.terms import observations, rewards, terminations
from unilab.terms.scores import FallRate
from unilab.training.evaluation import evaluate
from unilab.viewing.stages import EnvCount, stage_demo
from unisim._scene.compiled import compile_scene

TERRAIN = "env.scene.ground.terrain"
EVERY_LEVEL = "env.curriculum.terrain_levels=null"
STILL = [
    "env.events.reset_joints_by_offset=null",
    "env.events.reset_root_state_uniform.params.yaw=[0,0]",
]
# Treads of 2 m from x = -5 on, at heights of 0, 0.5, 1, 0.5 and 0.
TERRACES = f"{TERRAIN}={{levels:1,tile_size:10,stairs:{{height:[0.5,0.5],width:2}}}}"


def rays(env, points):
    """The ground's height under each of `points` (..., 2), by mj_ray in the compiled scene."""
    model = compile_scene(env.plan).pools.pools[0].model
    data = mujoco.MjData(model)
    data.qpos[2] = 100  # the robot is out of the way
    mujoco.mj_kinematics(model, data)
    starts = [np.array([x, y, 10.0]) for x, y in np.asarray(points).reshape(-1, 2)]
    depths = [mujoco.mj_ray(model, data, at, [0, 0, -1], None, True, -1, None) for at in starts]
    return 10 - np.reshape(depths, np.shape(points)[:-1])


def put(env, *positions):
    robot = env.scene["robot"]
    everyone = torch.ones(env.num_envs, dtype=torch.bool)
    robot.write_root_pose(everyone, torch.tensor(positions), robot.root_quat_w)
    env.transaction.commit()


def test_heights_are_those_of_mujocos_rays_on_and_off_the_map(make):
    env = make("go2_rough", f"{TERRAIN}.slopes.angle_deg=[0,45]", envs=1)
    points = (2 * torch.rand(4000, 2, generator=env.rng) - 1) * torch.tensor([26, 18])
    truth = rays(env, points)
    assert (truth > 0.01).mean() > 0.5 and (truth == 0).any()
    np.testing.assert_allclose(env.scene.terrain.height(*points.T), truth, atol=2e-5)
    wild = torch.tensor([torch.nan, torch.inf, -1e30])
    assert not env.scene.terrain.height(wild, wild.flip(0)).any()


@pytest.mark.parametrize("bodies", [(), ("RR_foot", "FL_foot")])
def test_the_height_scan_is_level_and_turns_with_the_heading(make, bodies):
    tilted = "env.events.reset_root_state_uniform.params={roll:[0.3,0.3],pitch:[-0.4,0.4]}"
    env = make("go2_rough", EVERY_LEVEL, tilted, envs=8)
    robot = env.scene["robot"]
    scan = observations.HeightScan(env, (-0.2, 0.6), (0.1, 0.3), (3, 2), bodies)(env)
    w, x, y, z = robot.root_quat_w.double().numpy().T
    heading = np.exp(1j * np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z)))
    pos = robot.body_pos_w[:, robot.ids("body", bodies or "base_link")].numpy()
    grid = [complex(ahead, left) for ahead in (-0.2, 0.2, 0.6) for left in (0.1, 0.3)]
    at = (pos[..., 0] + 1j * pos[..., 1])[..., None] + heading[:, None, None] * grid
    truth = pos[..., 2:] - rays(env, np.stack([at.real, at.imag], axis=-1))
    assert np.ptp(truth, axis=2).max() > 0.1
    np.testing.assert_allclose(scan, truth.reshape(8, -1), atol=2e-5)


def test_on_flat_ground_the_height_scan_is_the_roots_height(make):
    env = make("go2_walk", "env.observations.critic.terms.height_scan={}")
    assert env.observations["critic"][:, -77:].unique().tolist() == pytest.approx([0.34])


def test_episodes_start_just_above_their_own_tile_and_others_stay(make):
    env = make("go2_rough", EVERY_LEVEL, STILL[0], envs=96)
    terrain, robot = env.scene.terrain, env.scene["robot"]
    assert Counter(terrain.kind_of_env) == {"stairs": 60, "slopes": 12, "rough": 12, "blocks": 12}
    level, strip = ((robot.root_pos_w[:, :2] + torch.tensor([24, 16])) // 8).long().T
    assert [terrain.plan.strips[index].kind for index in strip] == terrain.kind_of_env
    assert torch.equal(level, terrain.level) and level.bincount().tolist() == [16] * 6
    lowest = env.scene.clearance("feet").amin(1)
    assert lowest.min() >= 0 and lowest.median() < 0.07 and lowest.max() < 0.17

    before = robot.root_pos_w.clone()
    env.reset(torch.arange(96) < 48)
    assert (robot.root_pos_w != before).any(1).tolist() == [True] * 48 + [False] * 48


def test_heights_count_from_the_ground_underneath(make):
    flat, env = make("go2_walk", *STILL, envs=3), make("go2_walk", TERRACES, *STILL, envs=3)
    put(env, (0, 0, 1.34), (-2, 3, 0.6), (7, 0, 0.34))
    put(flat, (0, 0, 0.34), (0, 0, 0.1), (0, 0, 0.34))
    for term in (
        observations.base_height,
        lambda env: observations.sensor(env, "feet"),
        lambda env: rewards.base_height_l2(env, 0.3),
        lambda env: terminations.root_height_below(env, 0.15),
    ):
        torch.testing.assert_close(term(env), term(flat))
    falls = FallRate(env, 0.15)
    env.terminations.truncated = torch.ones(3, dtype=torch.bool)
    falls.update(env, env.terminations.truncated)
    assert [falls.result(torch.tensor([index])) for index in range(3)] == [0, 1, 0]
    env.reset()
    assert not terminations.root_strayed(env, 0.6).any()


def test_a_swinging_foot_is_asked_to_clear_the_step_within_reach(make):
    env = make("go2_walk", TERRACES, *STILL, envs=1)
    put(env, (-1.25, 0, 0.84))  # the front feet are 7 cm from a riser of 0.5 m
    env.commands["gait"].value[:] = torch.tensor([1.0, 0.0])
    gap = float(env.scene.clearance("feet")[0, 0])
    for reach, front in ((0.05, 0.08), (0.1, 0.58)):
        squares = (gap - front) ** 2 + 2 * gap**2 + (gap - 0.08) ** 2
        reward = rewards.feet_gait(env, "feet", (0, 0.5, 0.5, 0), std=1.0, reach=reach)
        assert float(reward) == pytest.approx(exp(-squares), abs=1e-5)


def test_leaving_the_tile_truncates_the_episode(make):
    env = make("go2_rough", envs=3)
    offsets = torch.tensor([[3.4, -3.4], [3.6, 0], [0, -3.6]])
    put(env, *((x, y, 2.0) for x, y in (env.scene.terrain.centre + offsets).tolist()))
    step = env.step(torch.zeros(3, env.action_dim))
    assert step.truncated.tolist() == [False, True, True] and not step.terminated.any()


def test_levels_follow_each_envs_progress_and_falls(make):
    forward = "env.commands.velocity.params={forward:[1,1],sideways:[0,0]}"
    cases = [  # speed, whether it fell, whether its episode ended, and its next level
        (0.75, 0, 1, 3),
        (0.5, 0, 1, 2),
        (0.3, 0, 1, 1),
        (1.0, 1, 1, 1),
        (1.0, 0, 0, 2),
    ]
    env = make("go2_rough", forward, *STILL, envs=len(cases))
    speed, fell, ended, wanted = torch.tensor(cases).T
    term, terrain = env.curriculum.terms["terrain_levels"], env.scene.terrain
    assert not terrain.level.any()
    everyone = torch.ones(len(cases), dtype=torch.bool)
    velocity = speed[:, None] * torch.tensor([1, 0, 0])
    env.scene["robot"].add_root_velocity(everyone, velocity, 0 * velocity)
    env.transaction.commit()
    env.terminations.terminated = fell.bool()
    terrain.level.fill_(2)
    assert float(term(env, ended.bool())) == pytest.approx(1.8)
    assert terrain.level.tolist() == wanted.tolist()

    from_the_top = set()
    for _ in range(60):
        terrain.level.copy_(torch.tensor([5, 0, 0, 0, 0]))
        term(env, ended.bool())
        from_the_top.add(int(terrain.level[0]))
        assert not terrain.level[1:].any()
    assert from_the_top == set(range(6))


def test_a_checkpoint_keeps_the_levels_or_with_other_envs_their_mean(make):
    env = make("go2_rough", "env.episode_length_s=0.1")
    env.scene.terrain.level.copy_(torch.tensor([5, 2, 4, 1]))
    env.reset()
    action = torch.zeros(4, env.action_dim)
    env.step(action)
    saved = env.state_dict()
    twin, larger = make("go2_rough", "env.episode_length_s=0.1"), make("go2_rough", envs=6)
    assert twin.load_state_dict(saved) and not larger.load_state_dict(saved)
    assert twin.scene.terrain.level.tolist() == [5, 2, 4, 1]
    assert larger.scene.terrain.level.tolist() == [3] * 6
    for _ in range(8):
        assert torch.equal(*(each.step(action).observations["critic"] for each in (env, twin)))


def test_the_evaluation_is_on_stairs_and_slopes_throughout_and_standing_still_fails_it():
    with stage_demo("go2_rough", ["env.episode_length_s=8"], EnvCount(32, 32)) as show:
        env, rises = show.env, []

        def watched(seen):
            feet = env.scene.sensor_pos_w("feet")
            heights = env.scene.terrain.height(feet[..., 0], feet[..., 1])
            rises.append(heights.amax(1) - heights.amin(1))
            return show.policy(seen)

        assert evaluate(show.cfg, env, watched)["velocity_error"] < 0.25
        assert (torch.stack(rises) > 0.05).float().mean() > 0.8
    with stage_demo("go2_rough", ["env.episode_length_s=2"], EnvCount(32, 32)) as show:
        still = evaluate(show.cfg, show.env, lambda seen: 0 * show.policy(seen))
    assert still["velocity_error"] > 0.5

    ground = evaluation_config(as_tree(load_config(["task=go2_rough"])), None).env.scene.ground
    assert ground.terrain.tile_size / 2 - 2 > 20 * np.hypot(1, 0.5)


def test_a_flat_run_is_scored_on_each_kind_of_a_terrain(cli, quick):
    cli("train", *quick, "training.run_dir=run")
    terrain = f"{TERRAIN}={{stairs:{{}},rough:{{share:3}}}}"
    kinds = json.loads(cli("eval", "run", terrain, "--json")[1])["terrain"]
    assert {kind: row["episodes"] for kind, row in kinds.items()} == {"stairs": 1, "rough": 3}
    assert "By terrain:" in cli("eval", "run", terrain)[1]


@pytest.mark.parametrize(
    ("task", "override", "message"),
    [
        ("go2_walk", f"{TERRAIN}={{}}", "one of stairs, slopes, rough, blocks, gaps, stones"),
        ("go2_walk", f"{TERRAIN}.stair={{}}", "closest: stairs"),
        ("go2_rough", f"{TERRAIN}.stairs.height=[2,12]", "less than or equal to 2"),
        ("go2_rough", f"eval.{TERRAIN}.tile_size=1e9", "in eval.env: .* the most is 1,000"),
        ("go2_rough", f"{TERRAIN}=null", "left_tile: it needs a terrain"),
        ("go2_rough", "env.terminations.left_tile.params.margin=3", "where episodes start"),
        ("cartpole", f"{TERRAIN}.stairs={{}}", "no entity that can be put on it"),
    ],
)
def test_a_mistake_is_named(make, task, override, message):
    with pytest.raises(ConfigError, match=message):
        make(task, override)
