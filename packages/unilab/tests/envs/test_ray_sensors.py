"""Depth cameras and lidars on a box that flies over the ground."""

from math import radians, tan

import numpy as np
import pytest
import torch

import unilab
from unilab.base.errors import ConfigError

DRONE = """<mujoco><worldbody><body name="drone" pos="0 0 2"><freejoint/>
  <geom type="box" size="0.1 0.1 0.1"/><site name="belly" pos="0 0 -0.2" euler="0 90 0"/>
  <body><joint name="rotor"/><geom size="0.05" pos="0.5 0.5 0"/></body>
</body></worldbody><actuator><motor joint="rotor"/></actuator></mujoco>"""
DOWN = {"pattern": "grid", "resolution": [1, 1], "site": "belly"}


@pytest.fixture(params=["vector", "exact"])
def sensing(request, write, make):
    def build(sensor, *overrides, envs=2):
        scene = {
            "ground": {},
            "entities": {"robot": {"source": str(write("drone.xml", DRONE))}},
            "ray_sensors": {"eye": sensor},
        }
        env = {
            "scene": scene,
            "substeps": 1,
            "physics": {"timestep_s": 0.02},
            "actions": {"joint_torque": {}},
            "observations": {"actor": {"terms": {"sensor": {"params": {"name": "eye"}}}}},
        }
        executor = f"sim.options.executor={request.param}"
        return make(write("drone.yaml", {"env": env}), executor, *overrides, envs=envs)

    return build


def fall(env, steps):
    """What is seen after each step, and the belly's height then: (steps + 1, envs) each."""
    rows = []
    for _ in range(steps + 1):
        rows.append((env.observations["actor"][:, 0], env.scene["robot"].root_pos_w[:, 2] - 0.2))
        env.step(torch.zeros(env.num_envs, 1))
    return map(torch.stack, zip(*rows, strict=True))


def test_a_pinhole_reads_depth_with_its_top_row_first_and_its_range_beyond(sensing):
    camera = {"pattern": "pinhole", "resolution": [4, 3], "pos": [1, 0, 0], "range": [0.1, 9]}
    image = sensing(camera | {"fov_deg": [90, 60]}).observations["actor"][0].view(4, 3)
    np.testing.assert_allclose(image, np.outer([9, 9, 2 / 0.25, 2 / 0.75], [1] * 3), atol=1e-4)


def test_a_lidar_reads_distance_from_the_left_and_sees_its_own_robot_beyond_its_nearest(sensing):
    lidar = {"pattern": "spinning", "resolution": [1, 4], "range": [0.2, 3]}
    seen = sensing(lidar).observations["actor"][0]
    np.testing.assert_allclose(seen, [3, 0.5**0.5 - 0.05, 3, 3], atol=1e-4)
    blinded = sensing(lidar | {"range": [0, 3]}).observations["actor"][0]
    np.testing.assert_allclose(blinded, 0.1 * 2**0.5, atol=1e-4)


@pytest.mark.parametrize("level", [False, True])
def test_a_grid_tilts_with_its_mount_unless_it_is_level(sensing, level):
    grid = {"pattern": "grid", "resolution": [2, 1], "rpy_deg": [0, 90, 0], "level": level}
    tilt = "env.events.reset_root_state_uniform={mode:reset,params:{pitch:[0.3,0.3],yaw:[1,1]}}"
    seen = sensing(grid, tilt).observations["actor"][0]
    tilted = 2 / np.cos(0.3) + np.array([-0.25, 0.25]) * tan(0.3)
    np.testing.assert_allclose(seen, [2, 2] if level else tilted, atol=1e-4)


def test_a_capture_is_held_until_the_next_and_arrives_late(sensing):
    seen, height = fall(sensing(DOWN | {"rate_hz": 20}), 10)
    torch.testing.assert_close(seen, height[[0, 0, 0, 3, 3, 5, 5, 5, 8, 8, 10]])
    seen, height = fall(sensing(DOWN | {"rate_hz": 20, "delay_s": 0.08}), 14)
    torch.testing.assert_close(seen, height[[0] * 4 + [0, 0, 0, 3, 3, 5, 5, 5, 8, 8, 10]])


def test_each_episode_draws_its_delay_and_starts_with_a_fresh_capture(sensing):
    env = sensing(DOWN | {"delay_s": [0.02, 0.06]}, envs=60)
    seen, height = fall(env, 8)
    assert set((8 - (height - seen[-1]).abs().argmin(0)).tolist()) == {1, 2, 3}
    before, first = env.observations["actor"], torch.arange(60) == 0
    after = env.reset(first)["actor"]
    assert after[0] == pytest.approx(1.8) and torch.equal(after[1:], before[1:])


def test_noise_and_dropout_and_a_checkpoint_repeats_them(sensing):
    faulty = DOWN | {"resolution": [50, 50], "noise_std": 0.02, "dropout": 0.1, "delay_s": [0, 0.1]}
    env, twin = sensing(faulty | {"rate_hz": 15}), sensing(faulty | {"rate_hz": 15})
    seen = env.observations["actor"]
    assert (seen == 0).float().mean() == pytest.approx(0.1, abs=0.02)
    assert (seen[seen > 0] - 1.8).square().mean().sqrt() == pytest.approx(0.02, rel=0.05)
    fall(env, 4)
    assert twin.load_state_dict(env.state_dict())
    assert torch.equal(next(fall(env, 9)), next(fall(twin, 9)))


def test_the_viewer_is_given_the_hits_and_the_picture(sensing):
    camera = {"pattern": "pinhole", "resolution": [2, 2], "pos": [1, 0, 0], "fov_deg": [120, 90]}
    sensor = sensing(camera).scene.ray_sensors["eye"]
    ahead = 2 / (tan(radians(60)) / 2)
    hits = [marker.pos for marker in sensor.markers()[1] if marker.tip is None]
    np.testing.assert_allclose(
        hits, [(1 + ahead, ahead / 2, 0), (1 + ahead, -ahead / 2, 0)], atol=1e-4
    )
    sky, ground = sensor.picture("eye", 0).pixels[:, 0]
    assert sky == pytest.approx(0.1) and sky < ground < 1


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"site": "bely"}, "eye.*belly"),
        ({"range": [2, 1]}, "nearest first"),
        ({"fov_deg": [10, 10]}, "a grid pattern has no fov_deg"),
        ({"resolution": [1000, 1000]}, "the limit is 65,536 rays"),
        ({"resolution": [200, 200], "delay_s": 900}, "over 4 GB"),
    ],
)
def test_a_wrong_sensor_is_refused(sensing, change, words):
    with pytest.raises(ConfigError, match=words):
        sensing(DOWN | change)


def test_rays_find_gaps_and_stones_where_terms_do_and_episodes_start_on_the_landing():
    scan = "{pattern:grid,resolution:[31,29],size:[7,5],pos:[0,0,1],rpy_deg:[0,90,0],level:true}"
    terrain = "{levels:1,gaps:{gap:[0.2,0.2]},stones:{gap:[0.1,0.1],depth:0.3}}"
    given = [f"env.scene.ray_sensors.scan={scan}", f"env.scene.ground.terrain={terrain}"]
    with unilab.make("go2_walk", [*given, "env.num_envs=16"]) as env:
        ground, robot = env.scene.terrain, env.scene["robot"]
        feet = env.scene.sensor_pos_w("feet")
        under_feet = ground.height(feet[..., 0], feet[..., 1])
        torch.testing.assert_close(under_feet, torch.tensor([[0.4] * 4, [0.3] * 4] * 8))
        markers = env.scene.ray_sensors["scan"].markers()
        x, y, z = torch.tensor([m.pos for own in markers for m in own if m.tip is None]).T
        off_robot = z < robot.root_pos_w[:, 2].min() - 0.2
        assert ((ground.height(x, y) - z)[off_robot].abs() < 1e-4).float().mean() > 0.995
        along = torch.arange(-4, 4, 0.01) + 0.005
        is_gap = ground.height(along, torch.full_like(along, -4.0)) == 0
        kinds, lengths = is_gap.unique_consecutive(return_counts=True)
        assert set(lengths[1:-1][kinds[1:-1]].tolist()) == {20}
        assert all(100 <= n <= 150 or n == 200 for n in lengths[1:-1][~kinds[1:-1]].tolist())
