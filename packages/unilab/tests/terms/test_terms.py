"""Stock terms against values worked by hand, or against the simulation by another route."""

from math import cos, exp, pi, sin

import pytest
import torch

from unilab.envs.term_lookup import KINDS
from unilab.terms import observations, rewards, terminations

STILL = [
    "env.events.randomize_encoder_bias=null",
    "env.events.reset_joints_by_offset=null",
    "env.events.reset_root_state_uniform.params.yaw=[0,0]",
]
FEW_TOOLS = "env.fixed_model_variants.generate.count=6"


@pytest.fixture
def tilted(make):
    """A Go2 in the air, turned 90° left and rolled 30°, moving along the world's y axis."""
    return make(
        "go2_walk",
        "env.events.randomize_encoder_bias=null",
        "env.events.reset_joints_by_offset.params={position:[0.1,0.1],velocity:[2,2]}",
        f"env.events.reset_root_state_uniform.params="
        f"{{z:[1,1],yaw:[{pi / 2},{pi / 2}],roll:[{pi / 6},{pi / 6}]}}",
        "env.events.go={func:push_by_setting_velocity,mode:reset,params:{y:[1,1],z:[2,2],roll:[3,3],yaw:[0.5,0.5]}}",
        "env.commands.velocity.params={forward:[0.7,0.7],sideways:[0.6,0.6],yaw:[1,1]}",
        envs=1,
    )


@pytest.mark.parametrize(
    ("term", "params", "expected"),
    [
        (observations.base_lin_vel, {}, [1, 2 * sin(pi / 6), 2 * cos(pi / 6)]),
        (observations.base_ang_vel, {}, [3, 0, 0.5]),
        (observations.projected_gravity, {}, [0, -sin(pi / 6), -cos(pi / 6)]),
        (observations.root_up_w, {}, [sin(pi / 6), 0, cos(pi / 6)]),
        (observations.root_vel_w, {}, [0, 1, 2, 0.5 * sin(pi / 6), 3, 0.5 * cos(pi / 6)]),
        (observations.base_height, {}, [1.34]),
        (observations.joint_pos_sin_cos, {"joints": ("FL_thigh_joint",)}, [sin(0.9), cos(0.9)]),
        (rewards.track_linear_velocity, {"std": 0.5}, [exp(-1)]),
        (rewards.track_angular_velocity, {"std": 0.25}, [exp(-4)]),
        (rewards.vertical_speed_l2, {}, [3]),
        (rewards.roll_pitch_rate_l2, {}, [9]),
        (rewards.flat_orientation_l2, {}, [0.25]),
        (rewards.base_height_l2, {"height": 0.34}, [1]),
        (rewards.joint_deviation_l2, {}, [0.12]),
        (rewards.joint_vel_l2, {"joints": (".*_hip_joint",)}, [16]),
        (rewards.joint_pos_limits, {"margin": 1.0, "joints": ("FL_hip_joint",)}, [1 - 0.9472]),
        (terminations.bad_orientation, {"limit_deg": 29}, [True]),
        (terminations.bad_orientation, {"limit_deg": 31}, [False]),
        (terminations.root_strayed, {"distance": 0.9}, [True]),
        (terminations.joint_pos_outside, {"range": (-1.45, 1)}, [False]),
        (terminations.joint_pos_outside, {"range": (-1.35, 1)}, [True]),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_worked_by_hand(tilted, term, params, expected):
    assert term(tilted, **params).flatten().tolist() == pytest.approx(expected, abs=1e-5)


def test_the_reward_is_the_weighted_sum_times_the_step_and_has_a_floor(make):
    only = (
        "env.rewards={upright:null,centred:null,calm:null,"
        "action_l2:{weight:-2},action_rate_l2:{weight:1}}"
    )
    env, floored = (
        make("cartpole", only, envs=1),
        make("cartpole", only, "env.min_reward=-3", envs=1),
    )
    for each, expected in ((env, [-1, -14]), (floored, [-1, -3])):
        earned = [float(each.step(torch.tensor([[action]])).reward) for action in (1.0, 3.0)]
        assert earned == pytest.approx([rate * 0.02 for rate in expected])


def test_the_gait_reward_wants_diagonal_feet_up_in_turn(make):
    env = make("go2_walk", *STILL, envs=1)
    height = float(env.scene.clearance("feet")[0, 0])
    env.commands["gait"].value[:] = torch.tensor([1.0, 0.0])
    error = 2 * (height - 0.08) ** 2 + 2 * height**2
    reward = rewards.feet_gait(env, "feet", (0, 0.5, 0.5, 0), height=0.08, std=0.1)
    assert float(reward) == pytest.approx(exp(-error / 0.01), abs=1e-5)


def test_air_time_is_paid_at_touchdown_and_contacts_are_counted(make):
    env = make(
        "go2_walk",
        *STILL,
        "env.scene.entities.robot.pos=[0,0,0.78]",  # 0.44 m to fall, which takes 0.3 s
        "env.scene.sensors.soles={kind:contact_force,geoms:[FL,FR,RL,RR]}",
        "env.rewards.feet_air_time={weight:1,params:{sensor:soles,threshold_s:0.1}}",
        envs=1,
    )
    paid, touching = [], []
    for _ in range(17):
        env.step(torch.zeros(1, 12))
        paid.append(float(env.rewards.rates[-1]) * env.step_dt)
        touching.append(int(rewards.undesired_contacts(env, "soles")))
    assert (
        touching[:14] == [0] * 14
        and touching[-1] == 4
        and terminations.illegal_contact(env, "soles")
    )
    assert not any(paid[:14]) and sum(paid) == pytest.approx(4 * 0.2, abs=0.09)


def test_a_torque_action_accelerates_the_cart(make):
    env = make(
        "cartpole",
        "env.physics.gravity=[0,0,0]",
        "env.events.reset_pole.params={position:[1.5708,1.5708],velocity:[0,0]}",
        envs=1,
    )
    env.step(torch.tensor([[5.0]]))  # clipped to 1, which is 10 N on 1.1 kg
    assert float(env.scene["robot"].joint_vel[0, 0]) == pytest.approx(10 / 1.1 * 0.02, rel=0.01)


def test_a_position_target_is_clipped_smoothed_and_kept_within_limits(make):
    params = (
        "env.actions.joint_position.params="
        "{joints:FL_hip_joint,scale:2,clip:1,smoothing:0.75,within_limits:true}"
    )
    env = make("go2_walk", *STILL, params, envs=2)
    env.step(torch.tensor([[0.2], [-9.0]]))
    assert env.actions.terms["joint_position"].target[:, 0].tolist() == pytest.approx(
        [0.1, -1.0472 / 4]
    )


def test_the_ik_jacobian_matches_finite_differences(make):
    env = make("tool_lift", FEW_TOOLS, envs=6)
    robot, everyone = env.scene["robot"], torch.ones(6, dtype=torch.bool)
    pose = robot.joint_pos[:1].expand(6, -1).clone()
    robot.write_joint_state(everyone, pose, 0 * pose)
    env.transaction.commit()
    jacobian, before = env.actions.terms["arm"].jacobian()[0], robot.site_pose_w("tcp")[0].clone()
    axes = robot.site_matrix_w("tcp").clone()
    robot.write_joint_state(everyone, pose + 1e-3 * torch.eye(6, 8), 0 * pose)
    env.transaction.commit()
    turn = (robot.site_matrix_w("tcp") @ axes.mT)[:, [2, 0, 1], [1, 2, 0]]
    measured = torch.cat([robot.site_pose_w("tcp")[0] - before, turn], dim=1).T / 1e-3
    assert torch.allclose(jacobian, measured, atol=3e-3)


@pytest.mark.parametrize("frame", ["site", "world"])
def test_ik_moves_the_site_the_way_it_is_told(make, frame):
    env = make(
        "tool_lift",
        FEW_TOOLS,
        f"env.actions.arm.params={{frame:{frame},keep_z_along:null}}",
        envs=6,
    )
    robot = env.scene["robot"]
    start, axes = robot.site_pose_w("tcp")[0].clone(), robot.site_matrix_w("tcp").clone()
    for _ in range(5):
        env.step(torch.tensor([[0, 1.0, 0, 0, 0, 0, 1]]).expand(6, -1))
    moved = robot.site_pose_w("tcp")[0] - start
    along = (moved * (axes[..., 1] if frame == "site" else torch.tensor([0, 1.0, 0]))).sum(1)
    assert (along > 0.03).all() and (along > 0.98 * moved.norm(dim=1)).all()
    assert torch.allclose(robot.site_matrix_w("tcp"), axes, atol=0.03)


def test_tools_start_at_rest_on_the_table_in_many_poses(make):
    env = make("tool_lift", "env.fixed_model_variants.generate.count=24", envs=48)
    tool = env.scene["tool"]
    pos, axes = tool.root_pos_w.clone(), tool.root_matrix_w.clone()
    assert axes[:, 0, 0].std() > 0.5 and axes[:, 2, 2].std() > 0.3
    for _ in range(25):
        env.step(torch.tensor([[0, 0, 0, 0, 1.0]]).expand(48, -1))
    assert (tool.root_pos_w - pos).norm(dim=1).max() < 2e-3
    assert (tool.root_matrix_w - axes).abs().max() < 0.03


def test_curricula_ease_the_task_and_then_let_go(make):
    env = make(
        "go2_walk",
        "env.curriculum.ramp_reward_weight.params={reward:action_rate_l2,env_steps:640,start:0.5}",
        "env.curriculum.widen_velocity_commands.params={start:0.1,error:0.5,growth_per_s:5}",
        envs=64,
    )
    weight = list(env.rewards.terms).index("action_rate_l2")
    full = env.cfg.rewards["action_rate_l2"].weight
    assert env.commands["velocity"].value.abs().max() <= 0.1
    levels = []
    for _ in range(12):
        levels.append(float(env.rewards.weights[weight]) / full)
        env.step(torch.zeros(64, 12))
    assert levels == pytest.approx([0.5 + 0.05 * step for step in range(11)] + [1])
    env.reset()
    assert env.commands["velocity"].value.abs().max() > 0.9
    assert env.pop_log()["curriculum/widen_velocity_commands"] == 1


def test_commands_that_are_not_followed_do_not_widen(make):
    env = make(
        "go2_walk", "env.curriculum.widen_velocity_commands.params={start:0.5,error:0.01}", envs=16
    )
    for _ in range(10):
        env.step(torch.zeros(16, 12))
    assert env.pop_log()["curriculum/widen_velocity_commands"] == 0.5


def test_every_stock_term_is_described():
    stock = [term for kind in KINDS.values() for term in kind.stock.values()]
    assert len(stock) > 50 and all(term.__doc__ for term in stock)
